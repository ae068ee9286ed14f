//! The axes of a problem besides its size. Each is defined here, once: its keys in a job file, its values,
//! its schema, its CSV column and `--only` filter, its line in a point's id, and its label in tables.
//!
//! A new axis needs a field in [`Problem`], an entry in [`ALL`], and a last field in `results::Row`. Every
//! backend then skips the points that use it, until the backend lists it among its axes.

use super::axis::AxisTexts;
use super::spellings::{LAYOUTS, OUTPUTS, PRECISIONS, TRUTHS, parse_precision, parse_transpose};
use super::{Axis, AxisValue, DType, Domain, Fusion, Groups, Precision, Problem, Scales, Size, Syntax, Weights};
use crate::text::{choose, number};

/// Every axis, in the order in which a job's values are combined and an id is made. That order must not change.
pub static ALL: &[&Axis] = &[
    &PRECISION, &SCALES, &OUTPUT, &LAYOUT, &TRANSPOSE, &ALPHA, &BETA, &BATCH, &PAD, &INPUT, &SEED, &IN_PLACE,
    &EPILOGUE, &WEIGHTS, &GROUPS,
];

/// The axes of a plain BLAS GEMM, which every backend supports. A new axis is not added to this list.
pub static BLAS: &[&Axis] =
    &[&PRECISION, &OUTPUT, &LAYOUT, &TRANSPOSE, &ALPHA, &BETA, &BATCH, &PAD, &INPUT, &SEED, &IN_PLACE];

/// The axes of a backend that also has biases and activations.
pub static FUSED: &[&Axis] =
    &[&PRECISION, &OUTPUT, &LAYOUT, &TRANSPOSE, &ALPHA, &BETA, &BATCH, &PAD, &INPUT, &SEED, &IN_PLACE, &EPILOGUE];

/// The axes of a backend that also has biases, activations and scales.
pub static SCALED: &[&Axis] = &[
    &PRECISION, &SCALES, &OUTPUT, &LAYOUT, &TRANSPOSE, &ALPHA, &BETA, &BATCH, &PAD, &INPUT, &SEED, &IN_PLACE, &EPILOGUE,
];

/// The precision is the first axis, because setting it resets all other axes to that precision's defaults.
pub static PRECISION: Axis = Axis {
    column: "precision",
    keys: &["precisions", "precision"],
    plural: "precisions",
    description: "The type of A and B",
    domain: Domain::Word {
        syntax: || Syntax::one_of(PRECISIONS),
        parse: |text| {
            Ok(AxisValue::new(parse_precision(text)?, |problem, it| *problem = Problem::new(problem.size, it)))
        },
    },
    cell: |problem| problem.precision.to_string(),
    texts: AxisTexts {
        id: |problem, _| format!("precision={}\n", problem.precision),
        filter: |text| Ok(parse_precision(text)?.to_string()),
        ..AxisTexts::DEFAULT
    },
};

pub static OUTPUT: Axis = Axis {
    column: "output",
    keys: &["output", "outputs"],
    plural: "outputs",
    description: "The type of C, where it would have 16 bits",
    domain: Domain::Word {
        syntax: || Syntax::one_of(OUTPUTS),
        parse: |text| {
            Ok(AxisValue::new(choose("output", text, OUTPUTS)?, |problem, is_f32| {
                if is_f32 && problem.output.bits() == 16 {
                    problem.output = DType::F32;
                }
            }))
        },
    },
    cell: |problem| problem.output.to_string(),
    texts: AxisTexts { label: |_, cell| format!("to {cell}"), ..AxisTexts::DEFAULT },
};

pub static LAYOUT: Axis = Axis {
    column: "layout",
    keys: &["layouts", "layout"],
    plural: "layouts",
    description: "Row- or column-major",
    domain: Domain::Word {
        syntax: || Syntax::one_of(LAYOUTS),
        parse: |text| Ok(AxisValue::new(choose("layout", text, LAYOUTS)?, |problem, it| problem.layout = it)),
    },
    cell: |problem| problem.layout.to_string(),
    texts: AxisTexts { label: |_, cell| cell.into(), ..AxisTexts::DEFAULT },
};

pub static TRANSPOSE: Axis = Axis {
    column: "transpose",
    keys: &["transposes", "transpose"],
    plural: "transposes",
    description: "n, t or c for A, then for B",
    domain: Domain::Word {
        syntax: || Syntax::Pattern("^[ntcNTC]{2}$"),
        parse: |text| Ok(AxisValue::new(parse_transpose(text)?, |problem, it| problem.transpose = it)),
    },
    cell: |problem| problem.transpose.to_string(),
    texts: AxisTexts { label: |_, cell| cell.into(), ..AxisTexts::DEFAULT },
};

pub static ALPHA: Axis = Axis {
    column: "alpha",
    keys: &["alpha", "alphas"],
    plural: "alphas",
    description: "C = alpha op(A) op(B) + beta C",
    domain: Domain::Real { set: |problem, it| problem.alpha = it },
    cell: |problem| number(problem.alpha),
    texts: AxisTexts {
        id: |problem, axis| axis.id_line(problem, |problem| problem.alpha.to_bits()),
        filter: real_filter,
        ..AxisTexts::DEFAULT
    },
};

pub static BETA: Axis = Axis {
    column: "beta",
    keys: &["beta", "betas"],
    plural: "betas",
    description: "C = alpha op(A) op(B) + beta C",
    domain: Domain::Real { set: |problem, it| problem.beta = it },
    cell: |problem| number(problem.beta),
    texts: AxisTexts {
        id: |problem, axis| axis.id_line(problem, |problem| problem.beta.to_bits()),
        filter: real_filter,
        ..AxisTexts::DEFAULT
    },
};

pub static BATCH: Axis = Axis {
    column: "batch",
    keys: &["batch", "batches"],
    plural: "batches",
    description: "Products in a strided batch",
    domain: Domain::Whole { limits: 1..=Size::LIMIT as u64, set: |problem, it| problem.batch = it as usize },
    cell: |problem| problem.batch.to_string(),
    texts: AxisTexts::DEFAULT,
};

pub static PAD: Axis = Axis {
    column: "pad",
    keys: &["pad", "pads"],
    plural: "pads",
    description: "Elements added to each leading dimension",
    domain: Domain::Whole { limits: 0..=Size::LIMIT as u64, set: |problem, it| problem.pad = it as usize },
    cell: |problem| problem.pad.to_string(),
    texts: AxisTexts::DEFAULT,
};

pub static INPUT: Axis = Axis {
    column: "input",
    keys: &["inputs", "input"],
    plural: "inputs",
    description: "What the matrices hold",
    domain: Domain::Inputs,
    cell: |problem| problem.inputs.to_string(),
    texts: AxisTexts {
        id: |problem, _| problem.inputs.id_lines(&problem.plain().inputs),
        label: |_, cell| format!("({cell})"),
        ..AxisTexts::DEFAULT
    },
};

pub static SEED: Axis = Axis {
    column: "seed",
    keys: &["seed", "seeds"],
    plural: "seeds",
    description: "The same seed gives the same matrices everywhere",
    domain: Domain::Whole { limits: 0..=u64::MAX, set: |problem, it| problem.seed = it },
    cell: |problem| problem.seed.to_string(),
    texts: AxisTexts::DEFAULT,
};

pub static IN_PLACE: Axis = Axis {
    column: "in_place",
    keys: &["in_place"],
    plural: "values of in_place",
    description: "C overwrites A",
    domain: Domain::Word {
        syntax: || Syntax::Boolean,
        parse: |text| Ok(AxisValue::new(choose("truth value", text, TRUTHS)?, |problem, it| problem.in_place = it)),
    },
    cell: |problem| problem.in_place.to_string(),
    texts: AxisTexts { label: |_, _| "in place".into(), ..AxisTexts::DEFAULT },
};

pub static EPILOGUE: Axis = Axis {
    column: "epilogue",
    keys: &["epilogue", "epilogues"],
    plural: "epilogues",
    description: "A bias and an activation after the product",
    domain: Domain::Word {
        syntax: || Syntax::one_of(Fusion::SPELLINGS),
        parse: |text| {
            Ok(AxisValue::new(choose("epilogue", text, Fusion::SPELLINGS)?, |problem, it| problem.fusion = it))
        },
    },
    cell: |problem| problem.fusion.to_string(),
    texts: AxisTexts {
        label: |_, cell| cell.into(),
        filter: |text| Ok(choose("epilogue", text, Fusion::SPELLINGS)?.to_string()),
        ..AxisTexts::DEFAULT
    },
};

/// It comes before `output`, because it gives i8 a C of bf16.
pub static SCALES: Axis = Axis {
    column: "scales",
    keys: &["scales"],
    plural: "kinds of scales",
    description: "Which elements of 8-bit operands share an f32 scale",
    domain: Domain::Word {
        syntax: || Syntax::one_of(Scales::SPELLINGS),
        parse: |text| {
            Ok(AxisValue::new(choose("kind of scales", text, Scales::SPELLINGS)?, |problem, it| {
                problem.scales = it;
                if it != Scales::None && problem.precision == Precision::I8 {
                    problem.output = DType::Bf16;
                }
            }))
        },
    },
    cell: |problem| problem.scales.to_string(),
    texts: AxisTexts {
        label: |_, cell| format!("{cell} scales"),
        filter: |text| Ok(choose("kind of scales", text, Scales::SPELLINGS)?.to_string()),
        ..AxisTexts::DEFAULT
    },
};

pub static WEIGHTS: Axis = Axis {
    column: "weights",
    keys: &["weights"],
    plural: "kinds of weights",
    description: "A B of 4-bit weights: i4, u4, mxfp4 or nvfp4, or with a group size as in i4/32",
    domain: Domain::Word {
        syntax: || Syntax::Pattern("^(none|(i|u|u?int)4(/[0-9]+)?|(mx|nv)fp4)$"),
        parse: |text| Ok(AxisValue::new(Weights::parse(text)?, |problem, it| problem.weights = it)),
    },
    cell: |problem| Weights::name(problem.weights),
    texts: AxisTexts {
        label: |_, cell| format!("{cell} weights"),
        filter: |text| Weights::parse(text).map(Weights::name),
        ..AxisTexts::DEFAULT
    },
};

pub static GROUPS: Axis = Axis {
    column: "groups",
    keys: &["groups"],
    plural: "values of groups",
    description: "The number of matrices B among which the rows are dealt, or the rows of each as in 128+7+0+900",
    domain: Domain::Word {
        syntax: || Syntax::WholeOrPattern("^(none|[0-9]+( ?[+] ?[0-9]+)*)$"),
        parse: |text| Ok(AxisValue::new(Groups::parse(text)?, |problem, it| problem.groups = it)),
    },
    cell: |problem| Groups::name(problem.groups.as_ref()),
    texts: AxisTexts { filter: |text| Groups::parse(text).map(|it| Groups::name(it.as_ref())), ..AxisTexts::DEFAULT },
};

fn real_filter(text: &str) -> Result<String, String> {
    Ok(text.parse().map_or(text.into(), number))
}
