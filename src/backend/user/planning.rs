//! Plans a point for a user's kernel: checks that the kernel supports the problem, and works out its build and grid.

use std::sync::Arc;

use super::arguments::ArgumentList;
use super::entry::{Entry, Image};
use super::program::{EntryPoint, UserProgram};
use super::{
    ACTIVATION, Argument, Code, Definition, Expression, Geometry, PythonCall, TYPE_NAMES, UserKernel, Variables,
    python_plan, python_spec,
};
use crate::backend::launch_plan::{GpuProgram, Program};
use crate::backend::{Backend, BackendSpec, KernelTraits, LaunchPlan, PlanRequest, Processor};
use crate::cuda::compile::{Build, SourceKind, names_in};
use crate::cuda::driver::LaunchConfig;
use crate::outcome::PointError;
use crate::problem::{Bytes, DType, Op, Precision, Problem, Role, Transpose, axes};
use crate::text::number;
use crate::verify::KernelKind;

/// The largest k for a kernel that accumulates in f16. With a larger k, a sum of random signs may exceed the integers
/// that f16 holds exactly, and the exactness check would fail a correct kernel.
const DEEPEST_F16_SUM: usize = 65_536;

/// The most blocks in a cluster. More than 8 are not portable.
const LARGEST_CLUSTER: usize = 16;

pub struct UserBackend(pub UserKernel);

fn cpp_type(dtype: DType) -> &'static str {
    match dtype {
        DType::F64 => "double",
        DType::F32 => "float",
        DType::F16 => "__half",
        DType::Bf16 => "__nv_bfloat16",
        DType::E4m3 => "__nv_fp8_e4m3",
        DType::E5m2 => "__nv_fp8_e5m2",
        DType::I8 => "signed char",
        DType::U8 | DType::E8m0 => "unsigned char",
        DType::I32 => "int",
        DType::Cf32 => "float2",
        DType::Cf64 => "double2",
    }
}

/// `text` with each parameter replaced by its value, and each of [`TYPE_NAMES`] by its C++ type.
fn substitute(text: &str, Variables { problem, params, .. }: Variables) -> String {
    let dtypes = [problem.precision.input(), problem.output, problem.accumulator()];
    let mut result = text.to_owned();
    for range in names_in(text).collect::<Vec<_>>().into_iter().rev() {
        let name = &text[range.clone()];
        let as_type = || TYPE_NAMES.iter().position(|known| *known == name).map(|at| cpp_type(dtypes[at]));
        result.replace_range(range, params.0.get(name).map(String::as_str).or_else(as_type).unwrap_or(name));
    }
    result
}

fn listed<T: ToString>(values: &[T]) -> String {
    values.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// Evaluates an expression that must give a whole number of at least `least`. `what` names the expression in errors.
fn count(variables: Variables, what: &str, expression: &Expression, least: f64) -> Result<usize, PointError> {
    let value = variables.evaluate(expression).map_err(PointError::Error)?;
    let cure = match () {
        () if value.fract() != 0.0 && what == "grid" => {
            format!("{}, or leave such sizes out with `requires`", expression.rounding_advice())
        }
        () if value.fract() != 0.0 => expression.rounding_advice(),
        () if value < least => format!("It must be at least {least}"),
        () => return Ok(value as usize),
    };
    Err(PointError::Error(format!(
        "{what} `{expression}` is {}{}. {cure}",
        number(value),
        variables.explain(expression)
    )))
}

fn launch_config(
    geometry: &Geometry,
    cluster: &[Expression],
    variables: Variables,
    request: PlanRequest,
) -> Result<LaunchConfig, PointError> {
    let limits = request.device.gpu.as_ref().map(|gpu| gpu.limits).unwrap_or_default();
    let extents = |what, expressions: &[Expression]| {
        let mut extents = [1; 3];
        for (extent, expression) in extents.iter_mut().zip(expressions) {
            *extent = count(variables, what, expression, 1.0)?;
        }
        Ok(extents)
    };
    let (block, grid) = (extents("block", &geometry.block)?, extents("grid", &geometry.grid)?);
    let cluster = Some(extents("cluster", cluster)?).filter(|cluster| *cluster != [1; 3]);
    if let Some((i, blocks)) = cluster.into_iter().flatten().enumerate().find(|&(i, blocks)| grid[i] % blocks != 0) {
        return Err(PointError::Error(format!(
            "the grid has {} blocks along {}, which is no multiple of the cluster's {blocks}. Round the grid up, or leave such sizes out with `requires`",
            grid[i],
            ["x", "y", "z"][i]
        )));
    }
    let shared = geometry.shared_bytes.as_ref().map_or(Ok(0), |bytes| count(variables, "shared_bytes", bytes, 0.0))?;
    let axes = ["x", "y", "z"].into_iter().enumerate().flat_map(|(i, axis)| {
        [
            (block[i], format!("threads along the block's {axis}"), limits.block[i]),
            (grid[i], format!("blocks along the grid's {axis}"), limits.grid[i]),
        ]
    });
    let threads =
        (block.into_iter().fold(1, usize::saturating_mul), "threads per block".into(), limits.threads_per_block);
    let shared_memory = (shared, "bytes of shared memory per block".into(), limits.shared_per_block);
    let has_clusters = request.device.gpu.as_ref().is_some_and(|gpu| gpu.capability >= 90);
    let clustered = cluster.into_iter().flatten().fold(1, usize::saturating_mul);
    let clustered = (clustered, "blocks per cluster".into(), if has_clusters { LARGEST_CLUSTER } else { 1 });
    let mut needs = [threads, shared_memory, clustered].into_iter().chain(axes);
    match needs.find(|(needed, _, most)| needed > most) {
        Some((needed, what, most)) => {
            Err(PointError::Skip(format!("needs {needed} {what}; this device allows {most}")))
        }
        None => Ok(LaunchConfig {
            grid: grid.map(|it| it as u32),
            block: block.map(|it| it as u32),
            shared_bytes: shared as u32,
            cluster: cluster.map(|cluster| cluster.map(|it| it as u32)),
        }),
    }
}

impl UserBackend {
    /// The reason why the kernel does not support this problem, or None if it does.
    fn skip_reason(&self, problem: &Problem) -> Option<String> {
        let (kernel, name) = (&self.0, &self.0.name);
        let plain = |op| if op == Op::C && !problem.precision.is_complex() { Op::T } else { op };
        let is_same =
            |it: &Transpose| (plain(it.a), plain(it.b)) == (plain(problem.transpose.a), plain(problem.transpose.b));
        let precisions = kernel.precisions.as_deref().unwrap_or(&Precision::ALL);
        let stated = [
            (precisions.contains(&problem.precision), "precisions", listed(precisions)),
            (kernel.layouts.contains(&problem.layout), "layouts", listed(&kernel.layouts)),
            (kernel.transposes.iter().any(is_same), "transposes", listed(&kernel.transposes)),
        ];
        if let Some((_, key, values)) = stated.into_iter().find(|(is_listed, ..)| !is_listed) {
            return Some(format!("{name} is for the {key} {values}. If it can do more, add to its `{key}`"));
        }
        let carriers: [(&str, f64, f64, &[&str]); 4] = [
            ("alpha", problem.alpha, 1.0, &["alpha"]),
            ("beta", problem.beta, 0.0, &["beta"]),
            ("pad", problem.pad as f64, 0.0, &["lda", "ldb", "ldc"]),
            ("batch", problem.batch as f64, 1.0, &["batch"]),
        ];
        for (what, value, plain, names) in carriers {
            if let Some(absent) = names.iter().find(|variable| value != plain && !kernel.receives(variable)) {
                return Some(format!("{what} is {}, and the `args` of {name} have no {absent}", number(value)));
            }
        }
        if let Some(reason) = self.mismatched_form(problem) {
            return Some(reason);
        }
        let has_f16_sums = problem.precision == Precision::F16 || problem.precision.is_fp8();
        match kernel.sums_in_f16 {
            true if !has_f16_sums => Some(format!("{name} sums in f16, which suits only f16, e4m3 and e5m2")),
            true if problem.size.k > DEEPEST_F16_SUM => {
                Some(format!("sums in f16 can be checked up to k = {DEEPEST_F16_SUM}"))
            }
            _ => None,
        }
    }

    /// Explains why the kernel's `args` do not suit the problem's epilogue, scales, weights or groups.
    fn mismatched_form(&self, problem: &Problem) -> Option<String> {
        let (kernel, name, fusion) = (&self.0, &self.0.name, problem.fusion);
        let is_launcher = kernel.launch.is_none() && !matches!(kernel.code, Code::Python(_));
        let takes = |role| kernel.args.iter().flatten().any(|arg| arg.role() == Some(role));
        for role in Role::EXTRAS {
            let axis = match role {
                Role::Bias => &axes::EPILOGUE,
                Role::Offsets => &axes::GROUPS,
                Role::ScaleA => &axes::SCALES,
                Role::ScaleB if problem.precision.input().bits() == 8 => &axes::SCALES,
                _ => &axes::WEIGHTS,
            };
            let (key, value) = (axis.column, (axis.cell)(problem));
            match (problem.has(role), takes(role)) {
                (true, false) => {
                    return Some(format!("the job's `{key}` is {value}, and the `args` of {name} have no {role}"));
                }
                (false, true) if !is_launcher => {
                    return Some(format!("{name} takes {role}, and the job's `{key}` is {value}"));
                }
                _ => {}
            }
        }
        // A launcher from before there were epilogues has no `args`, or names neither.
        let takes_activation =
            !is_launcher || takes(Role::Bias) || kernel.args.is_some() && kernel.receives(ACTIVATION);
        (fusion.has_activation() && !takes_activation)
            .then(|| format!("the job's `epilogue` is {fusion}, and the `args` of {name} have no {ACTIVATION}"))
    }

    fn traits(&self, variables: Variables, config: Option<LaunchConfig>) -> KernelTraits {
        let kernel = &self.0;
        let in_grid = |name: &str| kernel.launch.iter().flat_map(|it| &it.grid).any(|extent| extent.uses(name));
        let numbers = variables.params.0.iter().filter_map(|(name, value)| {
            value.parse().ok().filter(|side: &usize| in_grid(name) || *side >= 4 && side.is_power_of_two())
        });
        let blocks = config.iter().map(|config| config.block).filter(|block| block[1] > 1);
        let tile_sides = numbers.chain(blocks.flatten().map(|side| side as usize)).collect();
        let kind = match (&kernel.code, config) {
            (Code::Python(_), _) => {
                let is_given_c = kernel.args.iter().flatten().any(|arg| matches!(arg, Argument::Matrix(Role::C)));
                KernelKind::Python { is_on_gpu: !kernel.additions.is_on_cpu, is_given_c }
            }
            (_, Some(_)) => KernelKind::Entry,
            (_, None) => KernelKind::Launcher,
        };
        KernelTraits { kind, tile_sides, sums_in_f16: kernel.sums_in_f16, zeroes_c: kernel.needs_zeroed_c }
    }

    fn build(&self, variables: Variables) -> Result<Option<Build>, PointError> {
        let kernel = &self.0;
        let Code::Source(source) = &kernel.code else { return Ok(None) };
        let function = substitute(&kernel.function, variables);
        let unit = if kernel.launch.is_some() {
            SourceKind::Kernel(source.clone(), function)
        } else {
            SourceKind::Launcher(
                source.clone(),
                function,
                kernel.additions.prepare.as_ref().map(|it| substitute(it, variables)),
            )
        };
        let is_template_argument = |name: &str| names_in(&kernel.function).any(|at| &kernel.function[at] == name);
        let mut defines: Vec<_> =
            variables.params.0.clone().into_iter().filter(|(name, _)| !is_template_argument(name)).collect();
        for (name, definition) in &kernel.defines {
            let value = match definition {
                Definition::Word(word) => substitute(word, variables),
                Definition::Number(expression) => {
                    variables.evaluate(expression).map_err(PointError::Error)?.to_string()
                }
            };
            defines.push((name.clone(), value));
        }
        Ok(Some(Build { source: unit, defines, assertions: Vec::new() }))
    }
}

impl Backend for UserBackend {
    fn spec(&self) -> BackendSpec<'_> {
        match self.0.code {
            Code::Python(_) if self.0.additions.is_on_cpu => python_spec(&self.0.name, Processor::Cpu),
            Code::Python(_) => python_spec(&self.0.name, Processor::Gpu),
            _ => BackendSpec { axes: axes::ALL, ..BackendSpec::gpu(&self.0.name) },
        }
    }

    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
        let sm_count = request.device.gpu.as_ref().map_or(0, |gpu| gpu.multiprocessors);
        let (kernel, variables) = (&self.0, Variables::new(request.problem, &request.variant.params, sm_count));
        self.skip_reason(request.problem).map_or(Ok(()), |reason| Err(PointError::Skip(reason)))?;
        for rule in &kernel.requires {
            if variables.evaluate(rule).map_err(PointError::Error)? == 0.0 {
                return Err(PointError::Skip(format!("requires {rule}, which is not so{}", variables.explain(rule))));
            }
        }
        let (additions, function) = (&kernel.additions, substitute(&kernel.function, variables));
        let config =
            kernel.launch.as_ref().map(|it| launch_config(it, &additions.cluster, variables, request)).transpose()?;
        let has_batch_axis = kernel.receives("batch");
        for map in kernel.tensor_maps() {
            if let Some(gpu) = request.device.gpu.as_ref().filter(|gpu| gpu.capability < 90) {
                return Err(PointError::Skip(format!("TMA needs sm_90; this device is sm_{}", gpu.capability)));
            }
            map.evaluate(variables, has_batch_axis)?;
        }
        let workspace_bytes =
            additions.workspace_bytes.as_ref().map(|it| count(variables, "workspace_bytes", it, 0.0)).transpose()?;
        let (build, traits) = (self.build(variables)?, self.traits(variables, config));
        let (params, arguments, prepare) =
            (variables.params.clone(), kernel.args.clone().unwrap_or_default(), additions.prepare.clone());
        let entry = |image| {
            let (function, arguments, has_stated_precisions) =
                (kernel.function.clone(), arguments.clone(), kernel.precisions.is_some());
            let arguments = ArgumentList { function, arguments, has_stated_precisions, has_batch_axis };
            config.map(|config| EntryPoint::Kernel(Entry { image, config, arguments }))
        };
        let (entry_point, source_hash) = match &kernel.code {
            Code::Python(source) => {
                let (source_hash, source, compile_timeout) =
                    (Some(source.hash), Some(source.clone()), additions.compile_timeout);
                let call = PythonCall {
                    source,
                    function: kernel.function.clone(),
                    prepare,
                    arguments,
                    params,
                    sm_count,
                    compile_timeout,
                };
                return Ok(LaunchPlan {
                    source_hash,
                    traits,
                    ..python_plan(&kernel.function, call, kernel.needs_zeroed_c, request)?
                });
            }
            Code::Library(path, hash) => {
                (EntryPoint::InLibrary { path: path.clone(), symbol: kernel.function.clone(), prepare }, *hash)
            }
            Code::Cubin(path, hash) => (entry(Image::Cubin(path.clone(), *hash)).expect("a cubin has an entry"), *hash),
            Code::Source(source) => {
                let (build, has_prepare) = (build.as_ref().expect("a source has a build").id(), prepare.is_some());
                (entry(Image::Built(build)).unwrap_or(EntryPoint::Launcher { build, has_prepare }), source.hash)
            }
        };
        let program =
            UserProgram { entry_point, params, sm_count, needs_zeroed_c: kernel.needs_zeroed_c, workspace_bytes };
        Ok(LaunchPlan {
            source_hash: Some(source_hash),
            builds: build.into_iter().map(Arc::new).collect(),
            workspace: Bytes::from(workspace_bytes.unwrap_or(0)),
            traits,
            ..LaunchPlan::new(function, Program::Gpu(GpuProgram::User(Box::new(program))))
        })
    }
}
