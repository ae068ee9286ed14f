//! Checks a job's `args` against the parameters that the compiler found in a user's kernel, and packs their values.

use serde::{Deserialize, Serialize};

use super::{Argument, Expression, Variables};
use crate::cuda::compile::{Parameter, Type};
use crate::cuda::driver::TmaBox;
use crate::outcome::PointError;
use crate::problem::{DType, Precision, Problem, Role};
use crate::text::number;

/// What the job file says of a kernel's arguments.
#[derive(Clone, Serialize, Deserialize)]
pub struct ArgumentList {
    /// The kernel's name, for messages.
    pub function: String,
    pub arguments: Vec<Argument>,
    /// Whether the job lists the kernel's precisions.
    pub has_stated_precisions: bool,
    /// Whether the kernel takes a batch, so that its TMA descriptors have a third axis.
    pub has_batch_axis: bool,
}

/// An argument that suits its parameter.
pub enum Packed {
    /// A number, in the low bytes.
    Word(u128),
    Matrix(Role),
    Workspace,
    TensorMap {
        role: Role,
        tma_box: TmaBox,
        is_pointer: bool,
    },
}

fn shown(argument: &Argument) -> String {
    match argument {
        Argument::Matrix(role) => role.name(),
        Argument::Number(expression) => expression.to_string(),
        Argument::Workspace => "workspace".into(),
        Argument::TensorMap(map) => map.to_string(),
    }
}

/// Whether a pointer to `target` can point to elements of `dtype`. Vector types such as `float4` and raw integer words
/// could hold any element type, so they are accepted only if the job states the kernel's `precisions`.
fn suits(target: Type, dtype: DType, is_stated: bool) -> bool {
    let has_width = |size: u8| 8 * usize::from(size) == dtype.bits();
    match target {
        Type::Real(DType::F32) => dtype == DType::F32 || is_stated && dtype == DType::Cf32,
        Type::Real(DType::F64) => dtype == DType::F64 || is_stated && dtype == DType::Cf64,
        Type::Real(narrow) => narrow == dtype,
        Type::Class(size) => {
            has_width(size) && dtype.is_complex() || is_stated && 8 * usize::from(size) >= dtype.bits()
        }
        // Codes are bytes, and are mostly loaded as wider words.
        Type::Signed(size) => has_width(size) && dtype.is_integer() || dtype == DType::U8 || is_stated,
        Type::Unsigned(_) => matches!(dtype, DType::U8 | DType::E8m0) || is_stated,
        Type::Void | Type::Bits(_) => true,
    }
}

/// The format in which a floating-point or complex parameter is passed. None for a parameter of any other type.
fn float_dtype(it: Type, precision: Precision) -> Option<DType> {
    match it {
        Type::Real(dtype) => Some(dtype),
        Type::Class(8) if precision.is_complex() => Some(DType::Cf32),
        Type::Class(16) if precision.is_complex() => Some(DType::Cf64),
        _ => None,
    }
}

/// The bits of `value` for an integer parameter. None if the parameter's type cannot hold the value.
fn integer(it: Type, value: f64) -> Option<u128> {
    let range = match it {
        Type::Signed(size @ ..=8) => -(1i128 << (8 * size - 1))..1 << (8 * size - 1),
        Type::Unsigned(size @ ..=8) => 0..1 << (8 * size),
        _ => return None,
    };
    (value.fract() == 0.0 && range.contains(&(value as i128))).then_some(value as i128 as u128)
}

/// The type of a parameter of which only the size is known: floating point for alpha, beta and a number with a point.
fn assumed_type(size: u8, expression: &Expression, value: f64, problem: &Problem) -> Type {
    let precision = problem.precision;
    let has_point = expression.names().is_empty() && expression.to_string().contains('.');
    match size {
        _ if !has_point && (!expression.uses_scalars() || problem.accumulator().is_integer()) => {
            if value < 0.0 {
                Type::Signed(size)
            } else {
                Type::Unsigned(size)
            }
        }
        2 if precision.input().bits() == 16 => Type::Real(precision.input()),
        4 => Type::Real(DType::F32),
        8 if precision != Precision::Cf32 => Type::Real(DType::F64),
        _ => Type::Class(size),
    }
}

/// Checks each argument against its parameter, and converts the numbers.
pub fn pack(list: &ArgumentList, parameters: &[Parameter], variables: Variables) -> Result<Vec<Packed>, PointError> {
    let (arguments, name, problem) = (&list.arguments, &list.function, variables.problem);
    let mismatch = |what: String| {
        let types: Vec<String> = parameters.iter().map(Parameter::to_string).collect();
        let given: Vec<String> = arguments.iter().map(shown).collect();
        PointError::Error(format!("{what}: {name} takes ({}), and `args` is [{}]", types.join(", "), given.join(", ")))
    };
    if arguments.len() != parameters.len() {
        return Err(mismatch(format!("`args` has {} values for {} parameters", arguments.len(), parameters.len())));
    }
    let one = |(position, (argument, &parameter)): (usize, (&Argument, &Parameter))| {
        let unfit =
            || mismatch(format!("argument {} is {}, but the parameter is {parameter}", position + 1, shown(argument)));
        // In PTX and in a cubin, any parameter of 8 bytes may be a pointer.
        let as_pointer =
            if parameter == Parameter::Value(Type::Bits(8)) { Parameter::Pointer(Type::Void) } else { parameter };
        let expression = match (argument, as_pointer) {
            (Argument::Workspace, Parameter::Pointer(_)) => return Ok(Packed::Workspace),
            (
                Argument::TensorMap(map),
                Parameter::Value(Type::Class(128) | Type::Bits(128))
                | Parameter::Pointer(Type::Class(128) | Type::Void),
            ) => {
                let (tma_box, is_pointer) =
                    (map.evaluate(variables, list.has_batch_axis)?, matches!(as_pointer, Parameter::Pointer(_)));
                return Ok(Packed::TensorMap { role: map.role, tma_box, is_pointer });
            }
            (Argument::Matrix(role), Parameter::Pointer(target)) => {
                let dtype = problem.storage(*role).dtype;
                let cure = match target {
                    Type::Real(DType::F32) if *role == Role::C && dtype.bits() == 16 => {
                        ". For a C of f32, give the job `output: f32`"
                    }
                    Type::Real(_) if !dtype.is_complex() => "",
                    _ => ". If that is meant, state the kernel's `precisions`",
                };
                let skip = || {
                    PointError::Skip(format!(
                        "{name} takes {role} as {parameter}, and its elements are {dtype} here{cure}"
                    ))
                };
                return if suits(target, dtype, list.has_stated_precisions) {
                    Ok(Packed::Matrix(*role))
                } else {
                    Err(skip())
                };
            }
            (Argument::Matrix(_), Parameter::Value(Type::Class(128))) => {
                let cure = format!("For a CUtensorMap, write \"tma({}, ROWS, COLUMNS)\"", shown(argument));
                return Err(PointError::Error(format!("{}. {cure}", unfit())));
            }
            (Argument::Number(expression), _) => expression,
            _ => return Err(unfit()),
        };
        let value = variables.evaluate(expression).map_err(PointError::Error)?;
        let is_scalar = expression.uses_scalars();
        let cannot_hold = || {
            PointError::Skip(format!("{name} takes {expression} as {parameter}, which cannot hold {}", number(value)))
        };
        let typed = match parameter {
            Parameter::Value(Type::Bits(size)) => Parameter::Value(assumed_type(size, expression, value, problem)),
            typed => typed,
        };
        let word = match typed {
            // A literal 0 is a null pointer, for a bias or the like.
            Parameter::Pointer(_) if value == 0.0 && expression.names().is_empty() => Ok(0),
            Parameter::Pointer(_) => Err(unfit()),
            // Alpha or beta in an integer parameter usually means that two arguments are swapped. A whole value such as
            // 1 would fit and hide the mistake, so it is refused too.
            Parameter::Value(Type::Signed(_) | Type::Unsigned(_))
                if is_scalar && !problem.accumulator().is_integer() =>
            {
                Err(unfit())
            }
            Parameter::Value(Type::Signed(_) | Type::Unsigned(_)) if value.fract() != 0.0 => Err(PointError::Error(
                format!("the argument `{expression}` is {}. {}", number(value), expression.rounding_advice()),
            )),
            Parameter::Value(it @ (Type::Signed(_) | Type::Unsigned(_))) => integer(it, value).ok_or_else(cannot_hold),
            Parameter::Value(it) => {
                let (dtype, mut word) = (float_dtype(it, problem.precision).ok_or_else(unfit)?, 0u128);
                dtype.set(bytemuck::bytes_of_mut(&mut word), 0, value.into());
                // A rounded alpha or beta would make a correct kernel fail its checks.
                if is_scalar && dtype.round(value.into()).re != value { Err(cannot_hold()) } else { Ok(word) }
            }
        };
        word.map(Packed::Word)
    };
    let packed: Vec<_> = arguments.iter().zip(parameters).enumerate().map(one).collect();
    // A mistake in `args` is reported in preference to any reason to skip the point.
    let error =
        packed.iter().find_map(|result| result.as_ref().err().filter(|error| matches!(error, PointError::Error(_))));
    error.cloned().map_or_else(|| packed.into_iter().collect(), Err)
}
