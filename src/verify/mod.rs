//! The checks behind `pass`. They see a kernel only as a [`KernelUnderTest`], so they are the same code
//! for every backend and are tested without a GPU.

mod bound;
mod buffer_pool;
mod check_cache;
mod compare;
mod device_checks;
mod diagnose;
mod exactness_probe;
mod fused_bound;
mod host_matrices;
mod index_probe;
mod job_inputs;
mod kernel_under_test;
mod one_sign_probe;
mod panel_view;
mod precision_probe;
mod prepared;
mod probes;
mod range;
mod reference;
mod save;
mod streamed;
mod subnormals;
mod test_case;
mod timed_calls;
mod variation;
mod verifier;

pub use bound::Bound;
pub use buffer_pool::BufferPool;
pub use device_checks::{DeviceChecks, DeviceTally, Formula};
pub use diagnose::hints::{KernelKind, with_hint};
pub use diagnose::memory_errors::explain_fault;
pub use host_matrices::HostMatrices;
pub use job_inputs::JobInputs;
pub use kernel_under_test::{Contents, KernelUnderTest, Matrices, Pipeline, Scratch};
pub use prepared::{ComputedOn, ReferenceScope, prepare, prepared_size};
#[cfg(feature = "simulation")]
pub use reference::simulated::SimulatedReference;
pub use reference::{DEPTH, ReferenceDevice, ReferenceShape, SEGMENT};
pub use save::FAILURE_FILES;
pub use streamed::StreamedVerifier;
pub use test_case::{Expected, TestCase, TestCaseKind};
pub use timed_calls::{Burst, TimedCalls};
pub use verifier::{Verifier, VerifyOptions};
