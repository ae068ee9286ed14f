//! `Problem`: the size, precision, layout, transposes, scalars and inputs that define one GEMM.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, DType, Distribution, Epilogue, Fusion, Groups, Inputs, Precision, Role, Scales, Storage, Weights};
use crate::text::number;

/// op(A) is m x k, op(B) is k x n and C is m x n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Size {
    /// The limit of m, n, k, batch and pad. It keeps every amount of memory within [`Bytes`].
    pub const LIMIT: usize = 1_000_000_000_000;

    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}x{}x{}", self.m, self.n, self.k))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    Row,
    Col,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Row { "row" } else { "col" })
    }
}

/// What is done to a stored operand: nothing, transposition or conjugate transposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    N,
    T,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transpose {
    pub a: Op,
    pub b: Op,
}

impl Transpose {
    pub const NN: Self = Self { a: Op::N, b: Op::N };
}

impl fmt::Display for Transpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:?}{:?}", self.a, self.b).to_lowercase())
    }
}

/// C = alpha op(A) op(B) + beta C, with any scales, bias and activation, for each matrix of a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub size: Size,
    pub precision: Precision,
    /// The data type of C.
    pub output: DType,
    pub layout: Layout,
    pub transpose: Transpose,
    pub alpha: f64,
    pub beta: f64,
    pub batch: usize,
    /// Elements added to each leading dimension.
    pub pad: usize,
    pub inputs: Inputs,
    pub seed: u64,
    /// Whether C overwrites A.
    pub in_place: bool,
    pub fusion: Fusion,
    pub scales: Scales,
    pub weights: Option<Weights>,
    pub groups: Option<Groups>,
}

impl Problem {
    /// The problem with this size and precision, and with every other axis at its default.
    pub fn new(size: Size, precision: Precision) -> Self {
        Self {
            size,
            precision,
            output: precision.default_output(),
            layout: Layout::Row,
            transpose: Transpose::NN,
            alpha: 1.0,
            beta: 0.0,
            batch: 1,
            pad: 0,
            inputs: Inputs::default_for(precision),
            seed: 1,
            in_place: false,
            fusion: Fusion::default(),
            scales: Scales::None,
            weights: None,
            groups: None,
        }
    }

    /// The problem of the same size and precision, with every other axis at its default.
    pub fn plain(&self) -> Self {
        Self::new(self.size, self.precision)
    }

    /// Whether it is a product of BLAS, without an epilogue, scales or groups.
    pub fn is_blas(&self) -> bool {
        self.fusion.is_none() && !self.is_quantized() && self.groups.is_none()
    }

    /// The type of the sums, and of alpha and beta. Scales turn the sums of i8 into f32.
    pub fn accumulator(&self) -> DType {
        if self.is_quantized() { DType::F32 } else { self.precision.accumulator() }
    }

    /// The memory layout of a tensor that the problem has. Those of A and B are oriented as op(A) and op(B), and 4-bit
    /// weights have a row for every two terms. The bias is one row for the whole batch.
    pub fn storage(&self, role: Role) -> Storage {
        let Size { m, n, k } = self.size;
        let (dtype, rows, cols) = match role {
            Role::A => (self.precision.input(), m, k),
            Role::B if self.weights.is_some() => {
                let one =
                    Storage { rows: n, batch: self.matrices(role), pad: self.pad, ..Storage::row(DType::U8, k / 2) };
                return one.transposed();
            }
            Role::B => (self.precision.input(), k, n),
            Role::C => (self.output, m, n),
            Role::Bias => return Storage::row(self.output, n),
            Role::Offsets => return Storage::row(DType::I32, self.matrices(Role::B)),
            Role::ScaleA | Role::ScaleB | Role::ZeroB | Role::GlobalScaleB => {
                let storage = self.scale_grid(role).expect("the problem has this tensor").storage;
                return if role == Role::ScaleA { storage } else { storage.transposed() };
            }
        };
        let op = self.op(role);
        Storage {
            dtype,
            rows,
            cols,
            batch: self.matrices(role),
            pad: self.pad,
            by_rows: (self.layout == Layout::Row) == (op == Op::N),
            conjugated: op == Op::C && dtype.is_complex(),
        }
    }

    /// Restates the same product on the same memory in `layout`. Changing the layout transposes all three matrices, so
    /// A and B trade places. Also returns which of the original operands to pass as A and as B.
    pub fn restated(&self, layout: Layout) -> (Self, [Role; 2]) {
        if layout == self.layout {
            return (self.clone(), [Role::A, Role::B]);
        }
        let size = Size::new(self.size.n, self.size.m, self.size.k);
        let transpose = Transpose { a: self.transpose.b, b: self.transpose.a };
        (Self { size, layout, transpose, ..self.clone() }, [Role::B, Role::A])
    }

    /// Alpha and beta as a kernel receives them, rounded to the accumulator's type.
    pub fn epilogue(&self) -> Epilogue {
        let [alpha, beta] = [self.alpha, self.beta].map(|x| self.accumulator().round(x.into()).re);
        Epilogue { alpha, beta }
    }

    /// Whether the answer depends on what C held before.
    pub fn reads_c(&self) -> bool {
        self.epilogue().reads_c()
    }

    pub fn flops(&self) -> f64 {
        let per_term = if self.precision.is_complex() { 8.0 } else { 2.0 };
        per_term * self.outputs() * self.size.k as f64
    }

    /// The number of elements of C.
    pub fn outputs(&self) -> f64 {
        self.size.m as f64 * self.size.n as f64 * self.batch as f64
    }

    /// The memory of all tensors.
    pub fn bytes(&self) -> Bytes {
        self.tensors().map(|tensor| tensor.storage.bytes()).sum()
    }

    /// The memory that A, B and C take on the device. For an in-place product, A and C count once.
    pub fn resident_bytes(&self) -> Bytes {
        self.bytes() - self.storage(Role::A).bytes() * usize::from(self.in_place)
    }

    /// Explains why C cannot overwrite A, or returns None if it can.
    fn in_place_error(&self) -> Option<String> {
        let (Size { n, k, .. }, input) = (self.size, self.precision.input());
        let reason = match () {
            () if !self.is_blas() => "the product has an epilogue, scales or groups".into(),
            () if n != k => format!("C has {n} columns and A {k}"),
            () if self.transpose.a != Op::N => "A is transposed".into(),
            () if self.output != input => format!("C is {} and A {input}", self.output),
            () if self.reads_c() => "beta is not 0, and there is no old C".into(),
            () => return None,
        };
        Some(format!("C cannot take the place of A: {reason}"))
    }

    /// The most that the terms which share their scales can add up to.
    fn largest_sum(&self) -> f64 {
        let largest =
            |side: &Distribution| side.range(self.precision.input()).into_iter().fold(0.0, |a, b| b.abs().max(a));
        self.group_size() as f64 * largest(&self.inputs.a) * largest(&self.inputs.b)
    }

    /// Explains why the scales, the weights and the groups do not suit the product, or returns None if they do.
    fn form_error(&self) -> Option<String> {
        let (Self { precision, layout, batch, .. }, Size { m, k, .. }) = (self, self.size);
        let (has_weights, has_groups) = (self.weights.is_some(), self.groups.is_some());
        let stated_rows = self.groups.as_ref().and_then(Groups::rows).unwrap_or(m);
        Some(match () {
            () if self.scales != Scales::None && precision.input().bits() != 8 => {
                format!("`scales` are for e4m3, e5m2 and i8, and not for {precision}")
            }
            () if has_weights && precision.input().bits() != 16 => {
                format!("4-bit `weights` go with an A of f16 or bf16, and not of {precision}")
            }
            () if *precision == Precision::I8 && self.is_quantized() && self.largest_sum() > DType::I32.max() => {
                "a sum may overflow i32 before it is scaled. Use smaller inputs, or `scales: block`".into()
            }
            () if has_weights && k % 2 == 1 => format!("two weights share a byte, so k must be even, and it is {k}"),
            () if has_groups && ![1, self.group_count()].contains(&self.inputs.b.matrices()) => {
                format!(
                    "there are {} groups, and {} has {} matrices",
                    self.group_count(),
                    self.inputs.b,
                    self.inputs.b.matrices()
                )
            }
            () if has_groups && *batch > 1 => format!("a product with `groups` has no batch, and batch is {batch}"),
            () if has_groups && *layout == Layout::Col => "`groups` need the row-major layout".into(),
            () if has_groups && m > i32::MAX as usize => {
                format!("the offsets of `groups` hold up to {} rows", i32::MAX)
            }
            () if stated_rows != m => format!("the groups have {stated_rows} rows in all, and m is {m}"),
            () => return None,
        })
    }

    /// Explains why no backend could run this problem, or returns None if the problem is valid.
    pub fn skip_reason(&self) -> Option<String> {
        if let Some(error) = self.form_error().or_else(|| self.in_place.then(|| self.in_place_error()).flatten()) {
            return Some(error);
        }
        let (accumulator, Self { precision, fusion, .. }) = (self.accumulator(), self);
        if precision.is_complex() && !fusion.is_none() || accumulator.is_integer() && fusion.activation.is_smooth() {
            return Some(format!("the epilogue {fusion} is not defined for {precision}"));
        }
        for (name, x) in [("alpha", self.alpha), ("beta", self.beta)] {
            let held = accumulator.round(x.into()).re;
            if !held.is_finite() || (held == 0.0) != (x == 0.0) || accumulator.is_integer() && held != x {
                let x = number(x);
                return Some(format!("{precision} takes {name} as {accumulator}, which cannot hold {x}"));
            }
        }
        self.tensors_read(self.epilogue()).filter(|it| Role::MATRICES.contains(&it.role)).find_map(|it| {
            match self.weights.filter(|_| it.role == Role::B) {
                Some(weights) => weights.format.skip_reason(&self.inputs.b),
                None => self.distribution(it.role).skip_reason(it.storage.dtype),
            }
        })
    }
}
