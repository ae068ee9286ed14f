//! A user's own kernel as a backend: its description in the job file, its plan, and how it is called.

mod arguments;
mod description;
mod entry;
mod expression;
mod planning;
mod prepare_times;
mod program;
mod python;
mod tma;
mod variables;

pub use description::{Additions, Argument, Code, Definition, Geometry, TYPE_NAMES, UserKernel};
pub use expression::Expression;
pub(super) use planning::UserBackend;
pub use program::LauncherId;
pub(super) use program::UserProgram;
pub use python::{PythonCall, PythonOnHost, PythonSource};
pub(super) use python::{python_plan, python_spec};
pub use tma::TmaArgument;
use variables::Variables;
pub use variables::{ACTIVATION, LATER_VARIABLES, VARIABLES, parameter_number};
