//! A user's own kernel, as the job file describes it.

mod expression;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use expression::{Expression, names_in};
pub use source::{Source, hash_file};

use crate::gemm::{Layout, Operand, Params, Precision, Problem, Transpose};

/// The names of numbers that expressions may use, besides the kernel's parameters.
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

/// Words that stand for the C++ types of the point's precision, in an entry or as a macro's value.
pub const TYPE_NAMES: [&str; 3] = ["input_t", "output_t", "scalar_t"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserKernel {
    pub name: String,
    pub code: Code,
    /// The kernel or the launcher, perhaps with template arguments.
    pub function: String,
    /// None for a launcher.
    pub launch: Option<Geometry>,
    /// None for a launcher that honours everything.
    pub args: Option<Vec<Argument>>,
    pub defines: Vec<(String, Definition)>,
    pub requires: Vec<Expression>,
    pub precisions: Vec<Precision>,
    pub layouts: Vec<Layout>,
    pub transposes: Vec<Transpose>,
    pub sums_in_f16: bool,
    pub needs_zeroed_c: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    Source(Arc<Source>),
    /// A shared library, with a hash of its bytes.
    Library(PathBuf, u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Geometry {
    /// One to three extents each.
    pub grid: Vec<Expression>,
    pub block: Vec<Expression>,
    pub shared_bytes: Option<Expression>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Matrix(Operand),
    Number(Expression),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Definition {
    Number(Expression),
    /// A type or another word, as it stands.
    Word(String),
}

impl UserKernel {
    /// Whether the kernel is told a variable in some way.
    pub fn is_told(&self, variable: &str) -> bool {
        let Some(args) = &self.args else { return true };
        let args = args.iter().filter_map(|arg| if let Argument::Number(number) = arg { Some(number) } else { None });
        let defines = self
            .defines
            .iter()
            .filter_map(|(_, it)| if let Definition::Number(number) = it { Some(number) } else { None });
        // A batch can come as the grid's depth alone.
        let grid = self.launch.iter().flat_map(|launch| &launch.grid).filter(|_| variable == "batch");
        args.chain(defines).chain(grid).any(|expression| expression.uses(variable))
    }

    /// All that the job file says of it, without anything that depends on the machine or the source.
    pub fn description(&self) -> String {
        let options = if let Code::Source(source) = &self.code { &source.options[..] } else { &[] };
        let code = Code::Library(PathBuf::new(), 0);
        format!("{:?}", (postcard::to_stdvec(&Self { code, ..self.clone() }).unwrap_or_default(), options))
    }
}

/// The values that expressions see at one point.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub problem: &'a Problem,
    pub params: &'a Params,
    /// Alpha and beta of this call. The probes have their own.
    pub scalars: [f64; 2],
}

impl<'a> Scope<'a> {
    pub fn new(problem: &'a Problem, params: &'a Params) -> Self {
        Self { problem, params, scalars: problem.scalars() }
    }

    fn value(&self, name: &str) -> Result<f64, String> {
        if let Some(text) = self.params.0.get(name) {
            let number =
                [("true", 1.0), ("false", 0.0)].iter().find(|(word, _)| word == text).map(|(_, number)| *number);
            return number.or(text.parse().ok()).ok_or_else(|| format!("{name} is `{text}`, which is not a number"));
        }
        let problem = self.problem;
        let [a, b, c] = Operand::ALL.map(|operand| problem.storage(operand));
        let stride = |storage: crate::gemm::Storage| storage.lines() as f64 * storage.ld() as f64;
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
            a.format.width(),
        ]
        .map(|count| count as f64);
        let [alpha, beta] = self.scalars;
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

    /// "m = 100, BM = 16", for the names in an expression.
    pub fn explain(&self, expression: &Expression) -> String {
        let mut pairs: Vec<String> = Vec::new();
        for name in expression.names() {
            let pair = self.value(name).map(|value| format!("{name} = {}", crate::gemm::number(value)));
            pairs.extend(pair.ok().filter(|pair| !pairs.contains(pair)));
        }
        if pairs.is_empty() { String::new() } else { format!(" with {}", pairs.join(", ")) }
    }
}
