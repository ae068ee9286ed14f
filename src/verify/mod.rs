//! The checks behind `pass`. They see a kernel only as a [`Subject`], so they are the same code
//! for every backend and are tested without a GPU.

mod bound;
mod compare;
mod diagnose;
mod exactness;
mod examiner;
mod host_matrices;
mod ledger;
mod passes;
mod precision;
mod prepared;
mod reference;
mod save;
mod subject;
mod trial;
mod window;

pub use diagnose::hygiene::explain_fault;
pub use examiner::{Brief, Examiner};
pub use host_matrices::HostMatrices;
pub use passes::Passes;
pub use prepared::{Prepared, Scope, prepare, prepared_size};
pub use subject::{Image, Matrices, Pipeline, Subject};
pub use trial::TrialKind;
