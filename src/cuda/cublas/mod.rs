//! Loads cuBLAS, and runs GEMM through `cublasGemmEx`, its strided batched form, or cuBLASLt.

mod lt;

use std::cell::{Cell, OnceCell};
use std::path::Path;
use std::ptr::null_mut;

use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasOperation_t as Operation, cudaDataType as DataType,
};

use crate::cuda::api::Api;
use crate::cuda::driver::{Address, Buffer, Context};
use crate::outcome::PointError;
use crate::problem::{Bytes, DType, LaunchArgs, Layout, Op, Precision, Problem, Role, Storage};
use lt::{Lt, Matmul};

static CUBLAS: Api = Api::new(explain);

/// The workspace size that the cuBLAS manual recommends for Hopper. Older GPUs need less.
pub const WORKSPACE: Bytes = Bytes::mib(32);

/// Whether an environment variable changes cuBLAS's arithmetic. Workers are started without such variables.
pub fn changes_arithmetic(variable: &str) -> bool {
    ["NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"].contains(&variable)
        || variable.starts_with("CUBLAS_EMULAT")
}

pub(super) fn explain(call: &'static str, status: u32) -> PointError {
    let name = match status {
        8 | 15 => {
            return PointError::Skip(format!(
                "cuBLAS has no kernel for this size, alignment and precision ({call}: not supported)"
            ));
        }
        3 => return PointError::Skip(format!("the device has run out of memory ({call})")),
        7 => "invalid value",
        13 => "execution failed",
        _ => "failed",
    };
    PointError::Error(format!("{call}: {name} (cuBLAS status {status})"))
}

/// Loads cuBLAS and the cuBLASLt in the same folder. Returns the version of cuBLAS.
pub fn load(path: &Path) -> Result<String, String> {
    let file = path.file_name().unwrap_or_default().to_string_lossy().replace("libcublas.", "libcublasLt.");
    let beside = path.with_file_name(&file);
    lt::LT.load(&beside).or_else(|error| lt::LT.load(Path::new(&file)).map_err(|_| error))?;
    CUBLAS.load(path)?;
    use sys::libraryPropertyType as Property;
    let parts = [Property::MAJOR_VERSION, Property::MINOR_VERSION, Property::PATCH_LEVEL].map(|property| {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { call!(CUBLAS, cublasGetProperty(property, &mut value)) }.map(|()| value.to_string())
    });
    parts.into_iter().collect::<Result<Vec<_>, _>>().map(|parts| parts.join(".")).map_err(|error| error.to_string())
}

pub(super) fn data_type(dtype: DType) -> DataType {
    match dtype {
        DType::F64 => DataType::CUDA_R_64F,
        DType::F32 => DataType::CUDA_R_32F,
        DType::F16 => DataType::CUDA_R_16F,
        DType::Bf16 => DataType::CUDA_R_16BF,
        DType::E4m3 => DataType::CUDA_R_8F_E4M3,
        DType::E5m2 => DataType::CUDA_R_8F_E5M2,
        DType::I8 => DataType::CUDA_R_8I,
        DType::U8 | DType::E8m0 => DataType::CUDA_R_8U,
        DType::I32 => DataType::CUDA_R_32I,
        DType::Cf32 => DataType::CUDA_C_32F,
        DType::Cf64 => DataType::CUDA_C_64F,
    }
}

pub(super) fn compute_type(problem: &Problem) -> Compute {
    match problem.precision {
        Precision::F64 | Precision::Cf64 => Compute::CUBLAS_COMPUTE_64F,
        Precision::Tf32 => Compute::CUBLAS_COMPUTE_32F_FAST_TF32,
        Precision::I8 => Compute::CUBLAS_COMPUTE_32I,
        _ => Compute::CUBLAS_COMPUTE_32F,
    }
}

pub(super) fn operation(op: Op, problem: &Problem) -> Operation {
    match op {
        Op::N => Operation::CUBLAS_OP_N,
        Op::C if problem.precision.is_complex() => Operation::CUBLAS_OP_C,
        Op::T | Op::C => Operation::CUBLAS_OP_T,
    }
}

/// A cuBLAS handle and its workspace. They are never destroyed.
pub struct Cublas {
    handle: sys::cublasHandle_t,
    stream: cudarc::driver::sys::CUstream,
    workspace: Buffer,
    lt: OnceCell<Lt>,
}

impl Cublas {
    /// The cuBLAS handle of this process, which is created on first use.
    pub fn of(context: &Context) -> Result<&'static Self, PointError> {
        thread_local!(static HANDLE: Cell<Option<&'static Cublas>> = const { Cell::new(None) });
        let cublas = match HANDLE.get() {
            Some(cublas) => cublas,
            None => Box::leak(Box::new(Self::open(context)?)),
        };
        HANDLE.set(Some(cublas));
        Ok(cublas)
    }

    fn open(Context { libraries, stream, .. }: &Context) -> Result<Self, PointError> {
        let library = libraries.cublas.as_ref().map_err(|missing| PointError::Skip(missing.reason.clone()))?;
        load(&library.path).map_err(PointError::Error)?;
        let (mut handle, workspace) = (null_mut(), Buffer::new(WORKSPACE.length())?);
        // The default math mode never uses TF32 for f32. This flag forbids split-K reductions in a 16-bit output type.
        let math = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the stream and the workspace outlive the handle. The stream is set first, because setting a stream
        // resets the workspace.
        unsafe {
            call!(CUBLAS, cublasCreate_v2(&mut handle))?;
            call!(CUBLAS, cublasSetStream_v2(handle, stream.0.cast()))?;
            call!(CUBLAS, cublasSetWorkspace_v2(handle, workspace.address as *mut _, workspace.len))?;
            call!(CUBLAS, cublasSetMathMode(handle, math))?;
        }
        Ok(Self { handle, stream: stream.0, workspace, lt: OnceCell::new() })
    }

    /// Sets up a product. It uses cuBLASLt for fp8, or if `candidates` asks for more than one algorithm.
    pub fn plan(&self, problem: &Problem, candidates: usize) -> Result<Gemm<'_>, PointError> {
        let (problem, order) = problem.restated(Layout::Col);
        let mut matmul = None;
        if problem.precision.is_fp8() || candidates > 1 {
            let lt = match self.lt.get() {
                Some(lt) => lt,
                None => Lt::open().map(|lt| self.lt.get_or_init(|| lt))?,
            };
            matmul = Some(lt.plan(&problem, order, &self.workspace, candidates)?);
        }
        Ok(Gemm { cublas: self, storages: Role::MATRICES.map(|role| problem.storage(role)), problem, order, matmul })
    }
}

/// A product, restated as column-major for cuBLAS.
pub struct Gemm<'a> {
    cublas: &'a Cublas,
    problem: Problem,
    storages: [Storage; 3],
    order: [Role; 2],
    matmul: Option<Matmul<'a>>,
}

impl Gemm<'_> {
    pub fn candidates(&self) -> usize {
        self.matmul.as_ref().map_or(1, Matmul::candidates)
    }

    pub fn workspace(&self) -> (Address, usize) {
        (self.cublas.workspace.address, self.cublas.workspace.len)
    }

    /// Queues the product with algorithm number `candidate`. The tensors in `args` must match the planned problem.
    pub fn enqueue(&self, candidate: usize, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        let (problem, cublas) = (&self.problem, self.cublas);
        let [a, b, c] = [self.order[0], self.order[1], Role::C].map(|role| args.tensors[role] as *mut std::ffi::c_void);
        let held = [args.epilogue.alpha, args.epilogue.beta].map(|scalar| {
            let mut held = 0u128;
            problem.accumulator().set(bytemuck::bytes_of_mut(&mut held), 0, scalar.into());
            held
        });
        let [alpha, beta] = held.each_ref().map(|held| std::ptr::from_ref(held).cast());
        if let Some(matmul) = &self.matmul {
            matmul.set_addresses(|role| args.tensors.get(role).copied())?;
            // SAFETY: the scalars have the accumulator's type, and `Lt::plan` was given this workspace's size.
            return unsafe { matmul.enqueue(candidate, [a, b, c], [alpha, beta], &cublas.workspace, cublas.stream) };
        }
        let (compute, [op_a, op_b]) =
            (compute_type(problem), [problem.transpose.a, problem.transpose.b].map(|op| operation(op, problem)));
        let [m, n, k, batch] =
            [problem.size.m, problem.size.n, problem.size.k, problem.batch].map(|extent| extent as i64);
        let [(ta, lda, sa), (tb, ldb, sb), (tc, ldc, sc)] =
            self.storages.map(|storage| (data_type(storage.dtype), storage.ld() as i64, storage.stride() as i64));
        let (handle, algorithm) = (cublas.handle, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
        // SAFETY: alpha and beta are live and of the compute type. The other pointers are only used on the device.
        unsafe {
            if batch == 1 {
                call!(
                    CUBLAS,
                    cublasGemmEx_64(
                        handle, op_a, op_b, m, n, k, alpha, a, ta, lda, b, tb, ldb, beta, c, tc, ldc, compute,
                        algorithm
                    )
                )
            } else {
                call!(
                    CUBLAS,
                    cublasGemmStridedBatchedEx_64(
                        handle, op_a, op_b, m, n, k, alpha, a, ta, lda, sa, b, tb, ldb, sb, beta, c, tc, ldc, sc,
                        batch, compute, algorithm
                    )
                )
            }
        }
    }
}
