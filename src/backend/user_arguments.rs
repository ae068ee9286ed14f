//! Fits a job's `args` to the parameters that the compiler found in the kernel.

use crate::cuda::{Address, Parameter, Type};
use crate::gemm::{Format, Operand, Precision, number};
use crate::outcome::Trouble;
use crate::user::{Argument, Scope, UserKernel};

fn shown(argument: &Argument) -> String {
    match argument {
        Argument::Matrix(operand) => operand.to_string().to_lowercase(),
        Argument::Number(expression) => expression.to_string(),
    }
}

/// Whether a pointer to `target` is meant for elements of `format`. Vectors and raw words can be
/// meant for any, so they count only where the job has stated the kernel's precisions.
fn suits(target: Type, format: Format, is_stated: bool) -> bool {
    let has_width = |size: u8| usize::from(size) == format.width();
    match target {
        Type::Real(Format::F32) => format == Format::F32 || is_stated && format == Format::Cf32,
        Type::Real(Format::F64) => format == Format::F64 || is_stated && format == Format::Cf64,
        Type::Real(narrow) => narrow == format,
        Type::Class(size) => has_width(size) && format.is_complex() || is_stated && usize::from(size) >= format.width(),
        Type::Signed(size) => has_width(size) && format.is_integer() || is_stated,
        Type::Unsigned(_) => is_stated,
        Type::Void => true,
    }
}

/// The format of a parameter that takes a real number.
fn float_format(it: Type, precision: Precision) -> Option<Format> {
    match it {
        Type::Real(format) => Some(format),
        Type::Class(8) if precision.is_complex() => Some(Format::Cf32),
        Type::Class(16) if precision.is_complex() => Some(Format::Cf64),
        _ => None,
    }
}

/// The bytes of `value` as an integer parameter, if it holds it.
fn integer(it: Type, value: f64) -> Option<u128> {
    let range = match it {
        Type::Signed(size @ ..=8) => -(1i128 << (8 * size - 1))..1 << (8 * size - 1),
        Type::Unsigned(size @ ..=8) => 0..1 << (8 * size),
        _ => return None,
    };
    (value.fract() == 0.0 && range.contains(&(value as i128))).then_some(value as i128 as u128)
}

/// Each argument's bytes, at the start of a word that is large enough for any.
pub fn pack(
    kernel: &UserKernel,
    parameters: &[Parameter],
    scope: Scope,
    addresses: [Address; 3],
) -> Result<Vec<u128>, Trouble> {
    let (arguments, name, problem) = (kernel.args.as_deref().unwrap_or_default(), &kernel.function, scope.problem);
    let mismatch = |what: String| {
        let types: Vec<String> = parameters.iter().map(Parameter::to_string).collect();
        let given: Vec<String> = arguments.iter().map(shown).collect();
        Trouble::Error(format!("{what}: {name} takes ({}), and `args` is [{}]", types.join(", "), given.join(", ")))
    };
    if arguments.len() != parameters.len() {
        return Err(mismatch(format!("`args` has {} values for {} parameters", arguments.len(), parameters.len())));
    }
    let one = |(position, (argument, &parameter)): (usize, (&Argument, &Parameter))| {
        let unfit =
            || mismatch(format!("argument {} is {}, but the parameter is {parameter}", position + 1, shown(argument)));
        let expression = match (argument, parameter) {
            (Argument::Matrix(operand), Parameter::Pointer(target)) => {
                let format = problem.storage(*operand).format;
                let cure = match target {
                    Type::Real(Format::F32) if *operand == Operand::C && format.width() == 2 => {
                        ". For a C of f32, give the job `output: f32`"
                    }
                    Type::Real(_) if !format.is_complex() => "",
                    _ => ". If that is meant, state the kernel's `precisions`",
                };
                let skip = || {
                    Trouble::Skip(format!(
                        "{name} takes {operand} as {parameter}, and its elements are {format} here{cure}"
                    ))
                };
                return if suits(target, format, kernel.precisions.is_some()) {
                    Ok(addresses[*operand as usize].into())
                } else {
                    Err(skip())
                };
            }
            (Argument::Matrix(_), _) => return Err(unfit()),
            (Argument::Number(expression), _) => expression,
        };
        let value = scope.evaluate(expression).map_err(Trouble::Error)?;
        let is_scalar = expression.uses("alpha") || expression.uses("beta");
        let cannot_hold =
            || Trouble::Skip(format!("{name} takes {expression} as {parameter}, which cannot hold {}", number(value)));
        match parameter {
            // A literal 0 is a null pointer, for a bias or the like.
            Parameter::Pointer(_) if value == 0.0 && expression.names().is_empty() => Ok(0),
            Parameter::Pointer(_) => Err(unfit()),
            // Whole values would slip through, and hide that two arguments have changed places.
            Parameter::Value(Type::Signed(_) | Type::Unsigned(_))
                if is_scalar && problem.precision != Precision::I8 =>
            {
                Err(unfit())
            }
            Parameter::Value(Type::Signed(_) | Type::Unsigned(_)) if value.fract() != 0.0 => Err(Trouble::Error(
                format!("the argument `{expression}` is {}. {}", number(value), expression.rounding_advice()),
            )),
            Parameter::Value(it @ (Type::Signed(_) | Type::Unsigned(_))) => integer(it, value).ok_or_else(cannot_hold),
            Parameter::Value(it) => {
                let (format, mut word) = (float_format(it, problem.precision).ok_or_else(unfit)?, 0u128);
                format.set(bytemuck::bytes_of_mut(&mut word), 0, value.into());
                // A rounded alpha would make a right kernel look wrong.
                if is_scalar && format.round(value.into()).re != value { Err(cannot_hold()) } else { Ok(word) }
            }
        }
    };
    let packed: Vec<_> = arguments.iter().zip(parameters).enumerate().map(one).collect();
    // A wrong list is reported before any reason to skip.
    let error =
        packed.iter().find_map(|result| result.as_ref().err().filter(|trouble| matches!(trouble, Trouble::Error(_))));
    error.cloned().map_or_else(|| packed.into_iter().collect(), Err)
}
