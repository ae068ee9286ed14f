//! The macros and the fields of kernels/common/fused_epilogue.cuh, which adds scales, a bias and an activation to an
//! epilogue.

use super::{Field, Pointer, Shape, Struct};
use crate::cuda::compile::Build;
use crate::problem::{Activation, Role, Scales, WeightFormat};

/// One tensor that is broadcast over C, with the name of its field and of its C++ type.
struct Broadcast {
    names: [&'static str; 2],
    /// None if the epilogue does without it.
    role: Option<Role>,
    data: Pointer,
    is_per_vector: bool,
}

fn broadcasts(shape: &Shape) -> [Broadcast; 3] {
    let (form, format) = (shape.form, shape.form.weights.map(|weights| weights.format));
    let tensor = |names, role: Option<Role>, is_per_vector| Broadcast {
        names,
        role,
        data: role.map_or(Pointer::Null, Pointer::tensor),
        is_per_vector,
    };
    // The main loop applies block scales.
    let (has_scales, is_per_vector) = (matches!(form.scales, Scales::Tensor | Scales::Row), form.scales == Scales::Row);
    // Beside 4-bit weights, A has no scales, so a global scale takes their place.
    let of_a =
        has_scales.then_some(Role::ScaleA).or((format == Some(WeightFormat::Nvfp4)).then_some(Role::GlobalScaleB));
    let has_factors = format.is_some_and(WeightFormat::is_float);
    let of_b = tensor(["scale_b", "ScaleB"], (has_scales || has_factors).then_some(Role::ScaleB), is_per_vector);
    [
        tensor(["scale_a", "ScaleA"], of_a, is_per_vector),
        if has_factors { Broadcast { data: form.weight_factors, is_per_vector: true, ..of_b } } else { of_b },
        tensor(["bias", "Bias"], form.fusion.has_bias.then_some(Role::Bias), true),
    ]
}

pub fn is_needed(shape: &Shape) -> bool {
    shape.form.fusion.has_activation() || broadcasts(shape).iter().any(|it| it.role.is_some())
}

pub fn define(mut build: Build, shape: &Shape) -> Build {
    for Broadcast { names, role, is_per_vector, .. } in broadcasts(shape) {
        let extent = match role {
            None => "ABSENT",
            Some(_) if !is_per_vector => "PER_MATRIX",
            Some(role) => ["PER_ROW", "PER_COL"][shape.side_of(role)],
        };
        build = build.define(&names[0].to_uppercase(), extent);
    }
    let activation = match shape.form.fusion.activation {
        Activation::None => "NO_ACTIVATION".into(),
        activation => activation.to_string().to_uppercase(),
    };
    build.define("BIAS_TYPE", shape.c.dtype).define("ACTIVATION", activation)
}

pub fn fields(shape: &Shape) -> [(&'static str, Field); 3] {
    broadcasts(shape).map(|Broadcast { names: [field, name], role, data, is_per_vector }| {
        let side = role.map(|role| shape.sides[shape.side_of(role)]);
        let count = side.filter(|_| is_per_vector).map_or(1, |side| side.rows);
        // All groups share the scales of A, and all matrices share the bias.
        let has_matrices = role != Some(Role::Bias) && side.is_some_and(|side| side.batch > 1);
        let fields = [
            ("data", Field::Pointer(data)),
            ("matrix_step", Field::I64(if has_matrices { count } else { 0 })),
            ("count", Field::I64(count)),
        ];
        (field, Field::Struct(Struct::new(name, fields)))
    })
}
