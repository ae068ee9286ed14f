//! `cpu-naive`: the triple loop, on one core.

use super::CpuProgram;
use super::call::{self, Call, Method};
use crate::backend::{Backend, BackendSpec, LaunchPlan, PlanRequest};
use crate::host::product::{Patch, Scalar, sums};
use crate::outcome::PointError;
use crate::problem::{Bytes, Size};

pub struct CpuNaive;

impl Backend for CpuNaive {
    fn spec(&self) -> BackendSpec<'_> {
        BackendSpec::cpu("cpu-naive")
    }

    fn plan(&self, PlanRequest { problem, .. }: PlanRequest) -> Result<LaunchPlan, PointError> {
        let (Size { m, n, k }, width) = (problem.size, Bytes::from(call::sum_dtype(problem.precision).bytes(1)));
        Ok(LaunchPlan { workspace: width * (m + n) * k + width * m * n, ..CpuProgram::Naive.plan("naive") })
    }
}

impl Method for CpuNaive {
    fn multiply<T: Scalar>(&self, call: Call) {
        let (dtype, k) = (call.c.dtype, call.factors[0].terms());
        let [lines, across] = call.factors.map(|factor| factor.vectors());
        for (batch, out) in call::view(&call.c, call.c_bytes, dtype.bytes(1)).outer_iter_mut().enumerate() {
            // The converted copies keep the operands' memory order, so the loop keeps a naive GEMM's poor locality.
            let (patch, convert) =
                (Patch { batch, lines: 0..lines, across: 0..across }, call::input::<T>(call.is_tf32));
            let sums = sums(&call.factors, &patch, k, convert, |a, b, mut sums| {
                for ((i, j), total) in sums.indexed_iter_mut() {
                    *total = (0..k).fold(T::zero(), |sum, l| sum + a[[i, l]] * b[[l, j]]);
                }
            });
            call::store(dtype, call.epilogue, &sums, out);
        }
    }
}
