//! What the CPU backends share: the accumulator type, the conversion of inputs, and the epilogue that stores C.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, ArrayViewMut3, ShapeBuilder, s};
use num_complex::{Complex32, Complex64};

use crate::backend::HostKernel;
use crate::host::product::{Factor, Patch, Scalar, Source, for_each_tile, share_out, sums};
use crate::problem::{DType, Epilogue, LaunchArgs, Precision, Problem, Role, Run, Storage, Value};

/// One product on the host, with C restated as row-major.
pub struct Call<'a> {
    pub factors: [Factor<'a>; 2],
    pub c: Storage,
    pub c_bytes: &'a mut [u8],
    pub epilogue: Epilogue,
    pub is_tf32: bool,
}

pub trait Method: Send + 'static {
    fn multiply<T: Scalar>(&self, call: Call);
}

/// The CPU's accumulator type. For i8 it is f64, in which the sums are exact.
pub fn sum_dtype(precision: Precision) -> DType {
    if precision == Precision::I8 { DType::F64 } else { precision.accumulator() }
}

pub fn kernel(problem: &Problem, method: impl Method) -> HostKernel {
    let dtype = sum_dtype(problem.precision);
    kernel_from(problem, move |call| match dtype {
        DType::F32 => method.multiply::<f32>(call),
        DType::Cf32 => method.multiply::<Complex32>(call),
        DType::Cf64 => method.multiply::<Complex64>(call),
        _ => method.multiply::<f64>(call),
    })
}

/// Like [`kernel`], for a function that has already chosen its accumulator type.
pub fn kernel_from(problem: &Problem, multiply: impl Fn(Call) + Send + 'static) -> HostKernel {
    let problem = problem.clone();
    HostKernel::new(move |LaunchArgs { mut tensors, epilogue }| {
        let (c, c_bytes) = (problem.storage(Role::C), std::mem::take(&mut tensors[Role::C]));
        let factors = Factor::pair(&problem, &tensors.map_mut(|bytes| &**bytes));
        multiply(Call { factors, c, c_bytes, epilogue, is_tf32: problem.precision == Precision::Tf32 });
    })
}

/// Returns the function that converts an input to the accumulator type. A CPU has no tf32, so the function emulates
/// tf32 rounding, and the error norms then include that rounding.
pub fn input<T: Scalar>(is_tf32: bool) -> impl Fn(Value) -> T + Copy + Sync {
    const DROPPED: u64 = (1 << (52 - 10)) - 1;
    const LARGEST: f64 = f64::from_bits((f32::MAX as f64).to_bits() & !DROPPED);
    move |value| match is_tf32 {
        true => T::from_value(
            f64::from_bits((value.re.clamp(-LARGEST, LARGEST).to_bits() + DROPPED.div_ceil(2)) & !DROPPED).into(),
        ),
        false => T::from_value(value),
    }
}

/// A view of C as batch x lines x items, without its padding. One element of C is `width` items of type `T`.
pub fn view<'a, T>(c: &Storage, items: &'a mut [T], width: usize) -> ArrayViewMut3<'a, T> {
    let shape = (c.batch, c.lines(), c.ld() * width);
    let padded = ArrayViewMut3::from_shape(shape.set_f(false), items).expect("C has the size of its storage");
    padded.slice_move(s![.., .., ..c.line_len() * width])
}

/// Applies the epilogue to a tile of sums, and stores it in C.
pub fn store<T: Scalar>(dtype: DType, epilogue: Epilogue, sums: &Array2<T>, mut out: ArrayViewMut2<u8>) {
    let mut old = [Value::ZERO; Run::LONGEST];
    for (sums, mut line) in sums.rows().into_iter().zip(out.rows_mut()) {
        let (sums, line) = sums.as_slice().zip(line.as_slice_mut()).expect("lines are contiguous");
        for (sums, bytes) in sums.chunks(Run::LONGEST).zip(line.chunks_mut(dtype.bytes(Run::LONGEST))) {
            if epilogue.reads_c() {
                dtype.decode(bytes, |i, value| old[i] = value);
            }
            dtype.encode(bytes, |i| epilogue.apply(sums[i].value(), old[i]));
        }
    }
}

impl Call<'_> {
    /// Whether A and B can be read as they are stored, as elements of the accumulator type `T`.
    pub fn is_native<T>(&self) -> bool {
        let is_native = |Factor { storage, source, offsets }: &Factor| {
            let is_plain = matches!(source, Source::Stored(_)) && offsets.0.is_empty();
            is_plain && storage.dtype.bytes(1) == size_of::<T>() && !storage.conjugated
        };
        !self.is_tf32 && self.factors.iter().all(is_native)
    }

    /// Alpha and beta.
    pub fn scalars<T: Scalar>(&self) -> [T; 2] {
        [self.epilogue.alpha, self.epilogue.beta].map(|x| T::from_value(x.into()))
    }

    /// A tile size of at most `largest` x `largest` that keeps rayon's threads evenly busy.
    pub fn even_tile(&self, largest: usize) -> [usize; 2] {
        share_out([self.c.batch, self.c.lines(), self.c.line_len()], largest, rayon::current_num_threads())
    }

    /// Like [`Self::in_tiles`], with tiles so large that converting the inputs takes little of the time.
    pub fn in_large_tiles<T: Scalar>(self, multiply: impl Fn(ArrayView2<T>, ArrayView2<T>, ArrayViewMut2<T>) + Sync) {
        let [height, length] = self.even_tile(512);
        self.in_tiles([height, length, 256], multiply);
    }

    /// Computes the whole product in tiles, in parallel on rayon. `multiply` accumulates the product of a panel of A
    /// and a panel of B into a tile of sums.
    pub fn in_tiles<T: Scalar>(
        self,
        [height, length, depth]: [usize; 3],
        multiply: impl Fn(ArrayView2<T>, ArrayView2<T>, ArrayViewMut2<T>) + Sync,
    ) {
        let (dtype, convert) = (self.c.dtype, input::<T>(self.is_tf32));
        for_each_tile(
            view(&self.c, self.c_bytes, dtype.bytes(1)),
            dtype.bytes(1),
            [height, length],
            |patch: Patch, out| {
                store(dtype, self.epilogue, &sums(&self.factors, &patch, depth, convert, &multiply), out);
            },
        );
    }
}
