//! The variables that the expressions of a user's kernel may use, and their values at a point.

use super::Expression;
use crate::problem::{Epilogue, Params, Problem, Role, Storage};
use crate::text::number;

/// The built-in variables. An expression may use these and the kernel's parameters.
pub const VARIABLES: [&str; 15] = [
    "m",
    "n",
    "k",
    "alpha",
    "beta",
    "lda",
    "ldb",
    "ldc",
    "batch",
    "stride_a",
    "stride_b",
    "stride_c",
    "trans_a",
    "trans_b",
    "element_bytes",
];

/// Unlike the names above, a parameter may take these for itself: the number of the GPU's multiprocessors, that of the
/// problem's activation, the number of groups, and the terms that share a scale.
pub const LATER_VARIABLES: [&str; 4] = ["sm_count", ACTIVATION, "groups", "group_size"];
pub const ACTIVATION: &str = "activation";

/// What a parameter's value is in an expression, or None if it is a word.
pub fn parameter_number(text: &str) -> Option<f64> {
    match text {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ => text.parse().ok(),
    }
}

/// The values of the variables at one point.
#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub problem: &'a Problem,
    pub params: &'a Params,
    pub sm_count: usize,
    /// Alpha and beta of this call. The probes use other values than the problem does.
    pub epilogue: Epilogue,
}

impl<'a> Variables<'a> {
    pub fn new(problem: &'a Problem, params: &'a Params, sm_count: usize) -> Self {
        Self { problem, params, sm_count, epilogue: problem.epilogue() }
    }

    fn value(&self, name: &str) -> Result<f64, String> {
        if let Some(text) = self.params.0.get(name) {
            return parameter_number(text).ok_or_else(|| format!("{name} is `{text}`, which is not a number"));
        }
        let problem = self.problem;
        if let Some(at) = LATER_VARIABLES.iter().position(|known| *known == name) {
            return Ok(
                [self.sm_count, problem.fusion.activation as usize, problem.group_count(), problem.group_size()][at]
                    as f64,
            );
        }
        let [a, b, c] = Role::MATRICES.map(|role| problem.storage(role));
        let stride = |storage: Storage| storage.lines() as f64 * storage.ld() as f64;
        let [m, n, k, lda, ldb, ldc, batch, trans_a, trans_b, width] = [
            problem.size.m,
            problem.size.n,
            problem.size.k,
            a.ld(),
            b.ld(),
            c.ld(),
            problem.batch,
            problem.transpose.a as usize,
            problem.transpose.b as usize,
            a.dtype.bytes(1),
        ]
        .map(|count| count as f64);
        let Epilogue { alpha, beta } = self.epilogue;
        let values =
            [m, n, k, alpha, beta, lda, ldb, ldc, batch, stride(a), stride(b), stride(c), trans_a, trans_b, width];
        VARIABLES
            .iter()
            .position(|known| *known == name)
            .map(|at| values[at])
            .ok_or_else(|| format!("{name} has no value"))
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<f64, String> {
        expression.evaluate(&|name| self.value(name))
    }

    /// The values of an expression's variables, for a message: " with m = 100, BM = 16". Empty if there are none.
    pub fn explain(&self, expression: &Expression) -> String {
        let mut pairs: Vec<String> = Vec::new();
        for name in expression.names() {
            let pair = self.value(name).map(|value| format!("{name} = {}", number(value)));
            pairs.extend(pair.ok().filter(|pair| !pairs.contains(pair)));
        }
        if pairs.is_empty() { String::new() } else { format!(" with {}", pairs.join(", ")) }
    }
}
