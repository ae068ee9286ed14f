//! The least time in which a GPU can compute a product. A shorter one means that work has escaped the timer.

use super::{Architecture, Gpu, MemoryKind};
use crate::problem::{CacheState, Distribution, Offsets, Problem, Role};
use crate::text::rounded;

/// How far a card may be above its nominal rates: by its boost clock, by overclocking, or by Strassen's method.
const BANDWIDTH_MARGIN: f64 = 1.3;
const ARITHMETIC_MARGIN: f64 = 2.0;

impl Gpu {
    /// Explains why one call cannot have taken only `ms`. Returns None if it can.
    pub fn why_too_fast(&self, problem: &Problem, cache: CacheState, ms: f64) -> Option<String> {
        let limits = [
            (
                self.least_memory_ms(problem, cache),
                BANDWIDTH_MARGIN,
                "moving the matrices at the memory's full bandwidth",
            ),
            (self.least_arithmetic_ms(problem), ARITHMETIC_MARGIN, "the arithmetic on the GPU's fastest unit"),
        ];
        // With alpha 0, BLAS computes no product.
        let is_beaten =
            |(least, margin, _): &(f64, f64, _)| problem.alpha != 0.0 && least.is_finite() && ms * margin < *least;
        let (least, _, work) = limits.into_iter().find(is_beaten)?;
        Some(format!("a call took {} ms, but {work} takes {} ms", rounded(ms, 3), rounded(least, 3)))
    }

    fn least_memory_ms(&self, problem: &Problem, cache: CacheState) -> f64 {
        // The driver does not know the bandwidth of the host's memory.
        if matches!(self.memory_kind, MemoryKind::Integrated) {
            return 0.0;
        }
        let [a, b, c] = Role::MATRICES.map(|role| {
            let storage = problem.storage(role);
            (storage.dtype.bytes(storage.line_len()) * storage.lines() * problem.batch) as f64
        });
        // The matrix of an empty group is not read.
        let b = b * Offsets(&problem.offsets()).cut(0, 0..problem.size.m).count() as f64;
        // Where one operand is 0, a kernel need not read the other.
        let read = if is_dense(problem) { a + b } else { a.min(b) } + if problem.reads_c() { c } else { 0.0 };
        let l2 = self.l2.0 as f64;
        // Some of C may still be in L2 when the call ends.
        let moved = if cache == CacheState::Cold { read + (c - l2).max(0.0) } else { read + c - 2.0 * l2 };
        moved / self.memory_gb_per_s / 1e6
    }

    fn least_arithmetic_ms(&self, problem: &Problem) -> f64 {
        let capability = self.own_capability.unwrap_or(self.capability);
        let architecture = Architecture::nearest(capability);
        if architecture.capability != capability || !is_dense(problem) {
            return 0.0;
        }
        let rates = architecture.rates;
        // Before tensor cores, four 8-bit products take the place of one in f32.
        let fastest = (4 * rates.f32).max(2 * rates.f16).max(rates.fp8).max(rates.i8);
        problem.flops() / (fastest * self.multiprocessors) as f64 / self.clock_mhz / 1e3
    }
}

/// Whether the inputs are sure to leave a kernel no terms to skip.
fn is_dense(problem: &Problem) -> bool {
    [&problem.inputs.a, &problem.inputs.b].into_iter().all(|side| {
        !matches!(side, Distribution::Identity | Distribution::File(_))
            && side.range(problem.precision.input()) != [0.0; 2]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::problem::{Bytes, Inputs, Precision, Size};

    #[test]
    fn only_a_time_that_the_card_cannot_reach_is_refused() {
        let gpu = Gpu { l2: Bytes::mib(50), ..Device::typical_gpu(90).gpu.unwrap() };
        let [square, thin] = [8192, 1].map(|m| Problem::new(Size::new(m, 8192, 8192), Precision::Bf16));
        let sparse = Problem { inputs: Inputs::all(Distribution::Identity), ..thin.clone() };
        for (problem, cache, ms, words) in [
            (&square, CacheState::Cold, 0.5, None),
            (
                &square,
                CacheState::Cold,
                0.2,
                Some("a call took 0.2 ms, but the arithmetic on the GPU's fastest unit takes 0.514 ms"),
            ),
            (&thin, CacheState::Cold, 0.04, None),
            (
                &thin,
                CacheState::Cold,
                0.02,
                Some("a call took 0.02 ms, but moving the matrices at the memory's full bandwidth takes 0.04 ms"),
            ),
            (&thin, CacheState::Hot, 0.02, None),
            (&Problem { alpha: 0.0, ..square.clone() }, CacheState::Cold, 0.01, None),
            (&sparse, CacheState::Cold, 0.003, None),
        ] {
            assert_eq!(gpu.why_too_fast(problem, cache, ms).as_deref(), words);
        }
        assert_eq!(Gpu::default().why_too_fast(&square, CacheState::Cold, 1e-6), None);
    }
}
