//! Parses one item of a kernel's `args`.

use crate::backend::user::{Argument, Expression, TmaArgument};
use crate::problem::Role;
use crate::text::quoted;

fn matrix(text: &str) -> Option<Role> {
    Role::MATRICES.into_iter().find(|role| role.to_string().eq_ignore_ascii_case(text.trim()))
}

/// Splits at the commas that are outside all brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

/// `is_variable` says that `text` is a name of the job's own, which comes before those of the runner. `expression` parses
/// an expression, and is told whether that may use alpha and beta.
pub fn parse(
    text: &str,
    is_variable: bool,
    expression: impl Fn(&str, bool) -> Result<Expression, String>,
) -> Result<Argument, String> {
    let tensor = matrix(text).or(Role::EXTRAS.into_iter().find(|role| role.name() == text));
    match (tensor, text.strip_prefix("tma").and_then(|rest| rest.trim_start().strip_prefix('('))) {
        (Some(role), _) if !is_variable => Ok(Argument::Matrix(role)),
        _ if !is_variable && text == "workspace" => Ok(Argument::Workspace),
        (_, Some(rest)) => {
            let example =
                "Write \"tma(a, BM, BK, 128)\", in quotes: the matrix, the box's two sides, and the swizzle's bytes";
            let malformed = || format!("{} is not a whole TMA descriptor. {example}", quoted(text));
            let (role, first, second, swizzle) = match items(rest.strip_suffix(')').ok_or_else(malformed)?)[..] {
                [role, first, second] => (role, first, second, "0"),
                [role, first, second, swizzle] => (role, first, second, swizzle),
                _ => return Err(malformed()),
            };
            let (role, sides) =
                (matrix(role).ok_or_else(malformed)?, [expression(first, false)?, expression(second, false)?]);
            Ok(Argument::TensorMap(TmaArgument { role, sides, swizzle_bytes: expression(swizzle, false)? }))
        }
        _ => expression(text, true).map(Argument::Number),
    }
}
