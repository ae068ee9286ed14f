//! The registry of all backends, looked up by name. To add a backend, add a line to [`Registry::new`].

use std::sync::Arc;

use super::user::{UserBackend, UserKernel};
use super::{Backend, builtin, cpu, vendor};
use crate::problem::Variant;

#[derive(Clone)]
pub struct Registry(Vec<Arc<dyn Backend>>);

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    pub fn new() -> Self {
        Self(vec![
            Arc::new(cpu::CpuNaive),
            Arc::new(cpu::CpuTiled),
            Arc::new(cpu::CpuSimd),
            Arc::new(builtin::CudaNaive),
            Arc::new(builtin::CudaTiled),
            Arc::new(builtin::CudaSimt),
            Arc::new(builtin::CudaMma),
            Arc::new(builtin::CudaWgmma),
            Arc::new(builtin::CudaSplit),
            Arc::new(builtin::CudaOzaki),
            Arc::new(builtin::CudaAuto),
            Arc::new(vendor::CublasBackend::Default),
            Arc::new(vendor::CublasBackend::Fastest),
            Arc::new(vendor::PythonBackend::Numpy),
            Arc::new(vendor::PythonBackend::Torch),
            #[cfg(feature = "simulation")]
            Arc::new(super::simulated::Simulated),
        ])
    }

    /// Adds the user's kernels from a job file.
    pub fn with(mut self, kernels: &[UserKernel]) -> Self {
        self.0.extend(kernels.iter().map(|kernel| Arc::new(UserBackend(kernel.clone())) as Arc<dyn Backend>));
        self
    }

    pub fn all(&self) -> impl Iterator<Item = &dyn Backend> {
        self.0.iter().map(|backend| &**backend)
    }

    /// The backend that a variant names. The variant must come from a job file that was read with this registry.
    pub fn of(&self, variant: &Variant) -> &dyn Backend {
        self.all().find(|backend| backend.spec().name == variant.backend).expect("job files name only known backends")
    }
}
