//! Tiled matrix products on the CPU, parallelised with rayon. Panels of A and B are converted to the compute type on
//! demand, so the extra memory is a few tiles for any size and data type.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, ArrayViewMut3, Axis, LinalgScalar, ShapeBuilder, s};
use num_complex::{Complex32, Complex64};

use rayon::prelude::*;

use crate::problem::{ByRole, Layout, Offsets, Place, Problem, Quantized, Role, Storage, Value};

/// A type to multiply and sum in.
pub trait Scalar: LinalgScalar + bytemuck::Pod + Send + Sync {
    fn from_value(value: Value) -> Self;
    fn value(self) -> Value;
}

macro_rules! scalar {
    ($type:ty, $from:expr, $into:expr) => {
        impl Scalar for $type {
            #[inline(always)]
            fn from_value(value: Value) -> Self {
                $from(value)
            }

            #[inline(always)]
            fn value(self) -> Value {
                $into(self)
            }
        }
    };
}

scalar!(f32, |z: Value| z.re as f32, |x: f32| Value::from(f64::from(x)));
scalar!(f64, |z: Value| z.re, Value::from);
scalar!(Complex32, |z: Value| Complex32::new(z.re as f32, z.im as f32), |z: Complex32| Value::new(
    z.re.into(),
    z.im.into()
));
scalar!(Complex64, Value::from, Value::from);

/// Where the elements of A or B come from.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a product has only two, and they are copied")]
pub enum Source<'a> {
    Stored(&'a [u8]),
    /// The elements are not stored. They are generated from the seed each time they are read.
    Generated(&'a Problem, Role),
    /// The elements are multiplied by their scales each time they are read, and are f64.
    Quantized(Quantized<'a>),
}

/// One operand of a product, seen as vectors of k terms: the rows of op(A), or the columns of op(B).
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    /// The operand's layout, transposed if necessary so that each row is one vector.
    pub storage: Storage,
    pub source: Source<'a>,
    /// For the A of a product with groups, which matrix of B each row is multiplied by.
    pub offsets: Offsets<'a>,
}

impl<'a> Factor<'a> {
    pub fn stored_as(storage: Storage, bytes: &'a [u8]) -> Self {
        Self { storage, source: Source::Stored(bytes), offsets: Offsets::default() }
    }

    /// The two operands of `problem`. The first has one vector for each line of C, so it is A if C is row-major, and B
    /// if C is column-major.
    pub fn pair(problem: &Problem, tensors: &ByRole<&'a [u8]>) -> [Self; 2] {
        Self::sides(problem).map(|(role, storage)| {
            let ends = tensors.get(Role::Offsets).filter(|_| role == Role::A);
            let offsets = Offsets(ends.map_or(&[], |bytes| &bytemuck::cast_slice(bytes)[..problem.matrices(Role::B)]));
            match Quantized::new(problem, role, tensors) {
                Some(it) => Self { storage: it.storage(), source: Source::Quantized(it), offsets },
                None => Self { offsets, ..Self::stored_as(storage, tensors[role]) },
            }
        })
    }

    /// Like [`Self::pair`], but the elements are generated on demand and not stored. The product has no scales or groups.
    pub fn generated(problem: &'a Problem) -> [Self; 2] {
        let generated =
            |(role, storage)| Self { source: Source::Generated(problem, role), ..Self::stored_as(storage, &[]) };
        Self::sides(problem).map(generated)
    }

    /// The role of each side, and its storage with a row for each vector.
    pub fn sides(problem: &Problem) -> [(Role, Storage); 2] {
        problem.restated(Layout::Row).1.map(|role| (role, problem.by_vectors(role)))
    }

    pub fn vectors(&self) -> usize {
        self.storage.rows
    }

    /// The operand's bytes. The slice is empty unless they are stored as they are multiplied.
    pub fn stored(&self) -> &'a [u8] {
        if let Source::Stored(bytes) = self.source { bytes } else { &[] }
    }

    pub fn terms(&self) -> usize {
        self.storage.cols
    }

    /// The bytes of `count` consecutive elements from `place` on. Those that are not stored are written to the buffer `made`.
    fn bytes<'b>(&'b self, place: Place, count: usize, made: &'b mut Vec<f64>) -> &'b [u8] {
        let (first, dtype) = (self.storage.index(place), self.storage.dtype);
        match self.source {
            Source::Stored(bytes) => &bytes[dtype.bytes(first)..][..dtype.bytes(count)],
            Source::Generated(problem, role) => {
                made.resize(dtype.bytes(count).div_ceil(size_of::<f64>()), 0.0);
                let bytes = &mut bytemuck::cast_slice_mut(made)[..dtype.bytes(count)];
                problem.generate_from(role, first, bytes);
                bytes
            }
            Source::Quantized(quantized) => {
                made.resize(count, 0.0);
                quantized.decode(place, made);
                bytemuck::cast_slice(made)
            }
        }
    }

    /// Copies the vectors with the indices `picks` into contiguous memory, for a caller that reads them many times.
    pub fn gather(&self, picks: &[usize]) -> (Storage, Vec<u8>) {
        let storage = Storage { rows: picks.len(), pad: 0, by_rows: true, ..self.storage };
        let (width, mut bytes) = (storage.dtype.bytes(1), vec![0; storage.bytes().length()]);
        bytes.par_chunks_mut(width).enumerate().for_each_init(Vec::new, |made, (i, element)| {
            let (vector, col) = (i / storage.cols, i % storage.cols);
            let place = Place { batch: vector / picks.len(), row: picks[vector % picks.len()], col };
            element.copy_from_slice(self.bytes(place, 1, made));
        });
        (storage, bytes)
    }

    /// Copies a range of terms of a range of vectors, converted to `T`. The copy keeps the operand's memory order.
    pub fn panel<T: Scalar>(
        &self,
        batch: usize,
        vectors: Range<usize>,
        terms: Range<usize>,
        convert: impl Fn(Value) -> T,
    ) -> Array2<T> {
        let storage = self.storage;

        let mut made = Vec::new();
        let mut read = |place: Place, into: &mut [T]| {
            let bytes = self.bytes(place, into.len(), &mut made);
            storage.dtype.decode(bytes, |i, value| into[i] = convert(storage.as_stored(value)));
        };
        let mut values = vec![T::zero(); vectors.len() * terms.len()];
        if storage.by_rows {
            for (i, line) in values.chunks_mut(terms.len()).enumerate() {
                read(Place { batch, row: vectors.start + i, col: terms.start }, line);
            }
        } else {
            for (col, line) in terms.clone().zip(values.chunks_mut(vectors.len())) {
                read(Place { batch, row: vectors.start, col }, line);
            }
        }
        let shape = (vectors.len(), terms.len()).set_f(!storage.by_rows);
        Array2::from_shape_vec(shape, values).expect("the shape has as many elements as the panel")
    }
}

/// A rectangle in one matrix of C. `lines` indexes the first operand's vectors, and `across` the second operand's.
#[derive(Clone, Debug)]
pub struct Patch {
    pub batch: usize,
    pub lines: Range<usize>,
    pub across: Range<usize>,
}

/// Computes the dot products of a patch, `depth` terms at a time. `multiply` adds the product of two panels to them.
pub fn sums<T: Scalar>(
    [left, right]: &[Factor; 2],
    patch: &Patch,
    depth: usize,
    convert: impl Fn(Value) -> T,
    multiply: impl Fn(ArrayView2<T>, ArrayView2<T>, ArrayViewMut2<T>),
) -> Array2<T> {
    let mut sums = Array2::zeros((patch.lines.len(), patch.across.len()));
    for (matrix, lines) in left.offsets.cut(patch.batch, patch.lines.clone()) {
        let own = lines.start - patch.lines.start..lines.end - patch.lines.start;
        for start in (0..left.terms()).step_by(depth) {
            let terms = start..left.terms().min(start + depth);
            let a = left.panel(patch.batch, lines.clone(), terms.clone(), &convert);
            let b = right.panel(matrix, patch.across.clone(), terms, &convert);
            multiply(a.view(), b.t(), sums.slice_mut(s![own.clone(), ..]));
        }
    }
    sums
}

/// Adds `a b` to `c` with matrixmultiply's SIMD kernels.
pub fn multiply_simd<T: Scalar>(a: ArrayView2<T>, b: ArrayView2<T>, mut c: ArrayViewMut2<T>) {
    ndarray::linalg::general_mat_mul(T::one(), &a, &b, T::one(), &mut c);
}

/// Cuts `out` (batch x lines x items) into tiles and visits them in parallel. One element takes `width` items.
pub fn for_each_tile<T: Send + Sync>(
    mut out: ArrayViewMut3<T>,
    width: usize,
    [height, length]: [usize; 2],
    visit: impl Fn(Patch, ArrayViewMut2<T>) + Sync,
) {
    out.outer_iter_mut().into_par_iter().enumerate().for_each(|(batch, mut matrix)| {
        matrix.axis_chunks_iter_mut(Axis(0), height).into_par_iter().enumerate().for_each(|(i, mut band)| {
            band.axis_chunks_iter_mut(Axis(1), length * width).into_par_iter().enumerate().for_each(|(j, tile)| {
                let lines = i * height..i * height + tile.nrows();
                let across = j * length..j * length + tile.ncols() / width;
                visit(Patch { batch, lines, across }, tile);
            });
        });
    });
}

/// Chooses a tile size of at most `largest` x `largest`. The tile shrinks until the number of tiles keeps `threads`
/// threads evenly busy, or until its longer side is at most 64.
pub fn share_out(extent: [usize; 3], largest: usize, threads: usize) -> [usize; 2] {
    let [batch, lines, across] = extent;
    let mut parts = [lines.div_ceil(largest), across.div_ceil(largest)];
    loop {
        let tile = [lines.div_ceil(parts[0]), across.div_ceil(parts[1])];
        let (longer, count) = (usize::from(tile[1] > tile[0]), batch * parts[0] * parts[1]);
        if count * 20 >= count.next_multiple_of(threads) * 19 || tile[longer] <= 64 {
            return tile.map(|side| side.next_multiple_of(16));
        }
        parts[longer] += 1;
    }
}
