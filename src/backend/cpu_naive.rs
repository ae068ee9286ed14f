//! `cpu-naive`: the triple loop, on one core.

use std::sync::Arc;

use ndarray::Array2;

use super::cpu::{self, Call, Method};
use super::{Backend, Kernel, Platform, Recipe, Request};
use crate::cuda::{Binary, Context};
use crate::gemm::{Bytes, Size};
use crate::host::product::Scalar;
use crate::outcome::Trouble;

pub struct CpuNaive;

impl Backend for CpuNaive {
    fn name(&self) -> &str {
        "cpu-naive"
    }

    fn platform(&self) -> Platform {
        Platform::Cpu
    }

    fn recipe(&self, Request { problem, .. }: Request) -> Result<Recipe, Trouble> {
        let (Size { m, n, k }, width) = (problem.size, Bytes::from(cpu::sum_format(problem.precision).width()));
        Ok(Recipe { kernel: "naive".into(), workspace: width * (m + n) * k + width * m * n, ..Recipe::default() })
    }

    fn load<'a>(&self, request: Request, _: &[Arc<Binary>], _: Option<&'a Context>) -> Result<Kernel<'a>, Trouble> {
        Ok(cpu::kernel(request.problem, Self))
    }
}

impl Method for CpuNaive {
    fn multiply<T: Scalar>(&self, call: Call) {
        let (format, k) = (call.c.format, call.factors[0].terms());
        for (batch, out) in cpu::view(&call.c, call.c_bytes, format.width()).outer_iter_mut().enumerate() {
            // Converted copies that keep the order of memory, and with it the loop's poor locality.
            let [a, b] = call
                .factors
                .map(|factor| factor.panel(batch, 0..factor.vectors(), 0..k, cpu::input::<T>(call.is_tf32)));
            let sums = Array2::from_shape_fn((a.nrows(), b.nrows()), |(i, j)| {
                (0..k).fold(T::zero(), |sum, l| sum + a[[i, l]] * b[[j, l]])
            });
            cpu::store(format, call.scalars, &sums, out);
        }
    }
}
