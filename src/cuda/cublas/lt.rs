//! GEMM through cuBLASLt, which is the only interface to cuBLAS's fp8 kernels and to its alternative algorithms.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Describe, cublasLtMatmulPreferenceAttributes_t as Prefer,
    cublasLtMatrixLayoutAttribute_t as Lay,
};

use super::explain;
use crate::cuda::api::Api;
use crate::cuda::driver::{Address, Buffer};
use crate::outcome::PointError;
use crate::problem::{Activation, DType, Fusion, Problem, Role, Scales};

pub static LT: Api = Api::new(explain);

/// A cuBLASLt handle. It is never destroyed.
pub struct Lt(sys::cublasLtHandle_t);

pub struct Matmul<'a> {
    lt: &'a Lt,
    operation: sys::cublasLtMatmulDesc_t,
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    preference: sys::cublasLtMatmulPreference_t,
    /// The scales of cuBLASLt's A and B.
    scales: [Role; 2],
    /// The heuristic's algorithms, with its best guess first.
    candidates: Vec<sys::cublasLtMatmulHeuristicResult_t>,
}

fn data_type(dtype: DType) -> sys::cudaDataType {
    // SAFETY: the two modules' enums are generated from one C declaration.
    unsafe { std::mem::transmute(super::data_type(dtype)) }
}

fn compute_type(problem: &Problem) -> sys::cublasComputeType_t {
    // SAFETY: the two modules' enums are generated from one C declaration.
    unsafe { std::mem::transmute(super::compute_type(problem)) }
}

/// The caller has refused the activations that cuBLASLt lacks.
fn epilogue(Fusion { has_bias, activation }: Fusion) -> u32 {
    use sys::cublasLtEpilogue_t as Epilogue;
    (match (has_bias, activation) {
        (false, Activation::Relu) => Epilogue::CUBLASLT_EPILOGUE_RELU,
        (false, Activation::Gelu) => Epilogue::CUBLASLT_EPILOGUE_GELU,
        (false, _) => Epilogue::CUBLASLT_EPILOGUE_DEFAULT,
        (true, Activation::Relu) => Epilogue::CUBLASLT_EPILOGUE_RELU_BIAS,
        (true, Activation::Gelu) => Epilogue::CUBLASLT_EPILOGUE_GELU_BIAS,
        (true, _) => Epilogue::CUBLASLT_EPILOGUE_BIAS,
    }) as u32
}

/// None for the default, which is also the only mode that a cuBLASLt before 12.8 knows.
fn scale_mode(scales: Scales, role: Role) -> Option<i32> {
    use sys::cublasLtMatmulMatrixScale_t as Mode;
    Some(match scales {
        Scales::None | Scales::Tensor => return None,
        Scales::Row => Mode::CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
        Scales::Block if role == Role::ScaleA => Mode::CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
        Scales::Block => Mode::CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F,
    } as i32)
}

impl Lt {
    pub fn open() -> Result<Self, PointError> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { call!(LT, cublasLtCreate(&mut handle)) }.map(|()| Self(handle))
    }

    /// Sets up a column-major problem, and asks the heuristic for up to `most` algorithms. `order` has the job's operands
    /// that are its A and B.
    pub fn plan(
        &self,
        problem: &Problem,
        order: [Role; 2],
        workspace: &Buffer,
        most: usize,
    ) -> Result<Matmul<'_>, PointError> {
        let scales = order.map(|role| if role == Role::A { Role::ScaleA } else { Role::ScaleB });
        let too_many = |_| PointError::Skip(format!("cuBLASLt takes a batch of at most {}", i32::MAX));
        let batch = i32::try_from(problem.batch).map_err(too_many)?;
        // Allows split-K reductions only in the compute type, so that partial sums are not rounded to the output type.
        let reductions = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
        let mut found = 0;
        // SAFETY: each attribute is passed with the type and size that the manual gives it. `Drop` frees
        // whichever descriptors were made, and an all-zero heuristic result is a valid empty one.
        let matmul = unsafe {
            let mut it = Matmul {
                lt: self,
                operation: null_mut(),
                layouts: [null_mut(); 3],
                preference: null_mut(),
                scales,
                candidates: vec![std::mem::zeroed(); most],
            };
            call!(
                LT,
                cublasLtMatmulDescCreate(&mut it.operation, compute_type(problem), data_type(problem.accumulator()))
            )?;
            let ops = [
                (Describe::CUBLASLT_MATMUL_DESC_TRANSA, problem.transpose.a),
                (Describe::CUBLASLT_MATMUL_DESC_TRANSB, problem.transpose.b),
            ];
            for (attribute, op) in ops {
                let transposed = super::operation(op, problem) as i32;
                call!(LT, cublasLtMatmulDescSetAttribute(it.operation, attribute, from_ref(&transposed).cast(), 4))?;
            }
            let (attribute, fused) = (Describe::CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue(problem.fusion));
            call!(LT, cublasLtMatmulDescSetAttribute(it.operation, attribute, from_ref(&fused).cast(), 4))?;
            let attributes = [Describe::CUBLASLT_MATMUL_DESC_A_SCALE_MODE, Describe::CUBLASLT_MATMUL_DESC_B_SCALE_MODE];
            for (attribute, role) in attributes.into_iter().zip(scales) {
                if let Some(mode) = scale_mode(problem.scales, role) {
                    call!(LT, cublasLtMatmulDescSetAttribute(it.operation, attribute, from_ref(&mode).cast(), 4))?;
                }
            }
            // The heuristic wants addresses for the scales, but does not read them.
            it.set_addresses(|role| (role != Role::Bias && problem.has(role)).then_some(workspace.address))?;
            for (layout, role) in it.layouts.iter_mut().zip(Role::MATRICES) {
                let storage = problem.storage(role);
                let (rows, cols, stride) = (storage.line_len() as u64, storage.lines() as u64, storage.stride() as i64);
                call!(
                    LT,
                    cublasLtMatrixLayoutCreate(layout, data_type(storage.dtype), rows, cols, storage.ld() as i64)
                )?;
                let (count, offset) =
                    (Lay::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, Lay::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
                call!(LT, cublasLtMatrixLayoutSetAttribute(*layout, count, from_ref(&batch).cast(), 4))?;
                call!(LT, cublasLtMatrixLayoutSetAttribute(*layout, offset, from_ref(&stride).cast(), 8))?;
            }
            call!(LT, cublasLtMatmulPreferenceCreate(&mut it.preference))?;
            let (room, schemes) =
                (Prefer::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, Prefer::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
            call!(LT, cublasLtMatmulPreferenceSetAttribute(it.preference, room, from_ref(&workspace.len).cast(), 8))?;
            call!(LT, cublasLtMatmulPreferenceSetAttribute(it.preference, schemes, from_ref(&reductions).cast(), 4))?;
            let [a, b, c] = it.layouts;
            call!(
                LT,
                cublasLtMatmulAlgoGetHeuristic(
                    self.0,
                    it.operation,
                    a,
                    b,
                    c,
                    c,
                    it.preference,
                    most as i32,
                    it.candidates.as_mut_ptr(),
                    &mut found
                )
            )?;
            it.candidates.truncate(found as usize);
            it
        };
        if found == 0 { Err(explain("cublasLtMatmulAlgoGetHeuristic", 15)) } else { Ok(matmul) }
    }
}

impl Matmul<'_> {
    pub fn candidates(&self) -> usize {
        self.candidates.len()
    }

    /// Sets the addresses of the bias and the scales, where `address` gives one.
    pub fn set_addresses(&self, address: impl Fn(Role) -> Option<Address>) -> Result<(), PointError> {
        let attributes = [
            (Role::Bias, Describe::CUBLASLT_MATMUL_DESC_BIAS_POINTER),
            (self.scales[0], Describe::CUBLASLT_MATMUL_DESC_A_SCALE_POINTER),
            (self.scales[1], Describe::CUBLASLT_MATMUL_DESC_B_SCALE_POINTER),
        ];
        for (address, attribute) in attributes.into_iter().filter_map(|(role, it)| Some((address(role)?, it))) {
            // SAFETY: the descriptor is live, and the attribute is a pointer.
            unsafe {
                call!(LT, cublasLtMatmulDescSetAttribute(self.operation, attribute, from_ref(&address).cast(), 8))
            }?;
        }
        Ok(())
    }

    /// # Safety
    /// Alpha and beta point to live values of the accumulator's type, and the workspace is at least as large as the
    /// size that was given to `Lt::plan`.
    pub unsafe fn enqueue(
        &self,
        candidate: usize,
        [a, b, c]: [*mut c_void; 3],
        [alpha, beta]: [*const c_void; 2],
        workspace: &Buffer,
        stream: cudarc::driver::sys::CUstream,
    ) -> Result<(), PointError> {
        let ([la, lb, lc], room) = (self.layouts, workspace.address as *mut c_void);
        // SAFETY: the descriptors are live; the rest is the caller's promise.
        unsafe {
            call!(
                LT,
                cublasLtMatmul(
                    self.lt.0,
                    self.operation,
                    alpha,
                    a,
                    la,
                    b,
                    lb,
                    beta,
                    c,
                    lc,
                    c,
                    lc,
                    &self.candidates[candidate].algo,
                    room,
                    workspace.len,
                    stream.cast()
                )
            )
        }
    }
}

impl Drop for Matmul<'_> {
    fn drop(&mut self) {
        // SAFETY: each descriptor that is not null was made by `plan`, and is not used again.
        unsafe {
            if !self.preference.is_null() {
                call!(LT, cublasLtMatmulPreferenceDestroy(self.preference)).ok();
            }
            for layout in self.layouts.into_iter().filter(|layout| !layout.is_null()) {
                call!(LT, cublasLtMatrixLayoutDestroy(layout)).ok();
            }
            if !self.operation.is_null() {
                call!(LT, cublasLtMatmulDescDestroy(self.operation)).ok();
            }
        }
    }
}
