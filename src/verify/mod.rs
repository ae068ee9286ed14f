//! The checks behind `pass`. They see a kernel only as a [`Subject`], so they are the same code
//! for every backend and are tested without a GPU.

mod bound;
mod compare;
mod diagnose;
mod exactness;
mod examiner;
mod host_matrices;
mod ledger;
mod precision;
mod prepared;
mod reference;
mod save;
mod subject;
mod trial;

pub use diagnose::hygiene::explain_fault;
pub use examiner::{Brief, Examiner};
pub use host_matrices::HostMatrices;
pub use prepared::{Prepared, prepare, prepared_size};
pub use subject::{Image, Matrices, Subject};
pub use trial::TrialKind;
