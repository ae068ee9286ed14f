//! Loads a Python function in a worker, and calls it.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::PythonSource;
use crate::backend::user::{Argument, Variables};
use crate::device::Python;
use crate::host::python::{Interpreter, Object, array_allocator};
use crate::outcome::PointError;
use crate::problem::{LaunchArgs, Params, Problem, Role};

/// The defaults of `compile_timeout`. An extension is mostly built on import. The first call has less time, since an
/// endless loop there takes all of it.
const IMPORT_TIMEOUT: Duration = Duration::from_secs(600);
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(90);

/// What a plan says of a Python function.
#[derive(Clone, Serialize, Deserialize)]
pub struct PythonCall {
    /// None for the backends `numpy` and `torch`, whose code is the runner's own.
    pub source: Option<PythonSource>,
    pub function: String,
    pub prepare: Option<String>,
    pub arguments: Vec<Argument>,
    /// The values of the variables that are not the problem's.
    pub params: Params,
    pub sm_count: usize,
    pub compile_timeout: Option<Duration>,
}

/// What a method of the Python class `Kernel` returns, unless that is None.
#[derive(Deserialize)]
enum Answer<T> {
    Value(T),
    Skip(String),
    Compile(String),
    Raised(String),
}

fn describe(problem: &Problem, role: Role) -> Value {
    let (storage, has_groups) = (problem.shown(role), problem.groups.is_some() && role.operand() == Role::B);
    let first =
        if matches!(role, Role::Bias | Role::Offsets) { 2 } else { usize::from(storage.batch == 1 && !has_groups) };
    let [row_step, col_step] = storage.steps();
    let (shape, strides) = ([storage.batch, storage.rows, storage.cols], [storage.stride(), row_step, col_step]);
    json!({
        "dtype": storage.dtype.to_string(),
        "shape": shape[first..],
        "strides": strides[first..],
        "bytes": storage.bytes().length(),
        "by_rows": storage.by_rows,
        "conjugated": storage.conjugated && storage.dtype.is_complex(),
    })
}

/// A parameter is a number or a truth value if it reads as one, and otherwise a string.
fn keyword(text: &str) -> Value {
    let is_scalar = |value: &Value| value.is_number() || value.is_boolean() || value.is_null();
    let spelled = if text == "None" { "null".into() } else { text.to_lowercase() };
    let spelled = if text.starts_with(|c: char| c.is_ascii_digit()) { spelled.replace('_', "") } else { spelled };
    serde_json::from_str(&spelled).ok().filter(is_scalar).unwrap_or_else(|| text.into())
}

fn encode(value: &Value) -> CString {
    CString::new(value.to_string()).expect("JSON has no NUL")
}

impl PythonCall {
    pub fn import_timeout(&self) -> Duration {
        self.compile_timeout.unwrap_or(IMPORT_TIMEOUT)
    }

    pub fn returns_result(&self) -> bool {
        !self.arguments.iter().any(|argument| matches!(argument, Argument::Matrix(Role::C)))
    }

    /// Imports the function's file. `stream` is the address of a GPU's stream, and None on the CPU.
    pub fn load(&self, problem: &Problem, python: &Python, stream: Option<usize>) -> Result<PythonKernel, PointError> {
        if let Some(source) = self.source.as_ref().filter(|source| !source.is_unchanged()) {
            let path = source.path.display();
            return Err(PointError::Raised(format!("{path} or a file that it uses was changed during the run")));
        }
        let is_positional = |name: &str| {
            self.arguments.iter().any(|argument| matches!(argument, Argument::Number(it) if it.to_string() == name))
        };
        let keywords = self.params.0.iter().filter(|(name, _)| !is_positional(name));
        let point = json!({
            "source": serde_json::to_value(&self.source).map_err(|error| PointError::Error(error.to_string()))?,
            "function": self.function,
            "prepare": self.prepare,
            "keywords": Map::from_iter(keywords.map(|(name, text)| (name.clone(), keyword(text)))),
            "tensors": Map::from_iter(problem.tensors().map(|it| (it.role.name(), describe(problem, it.role)))),
            "returns_result": self.returns_result(),
            "stream": stream,
            "allocator": array_allocator::handler_address(),
            "threads": rayon::current_num_threads(),
        });
        let object =
            Interpreter::get(python)?.import(c"runner_bridge.kernel")?.call(c"Kernel", Some(&encode(&point)))?;
        let (call, problem, library) = (self.clone(), problem.clone(), String::new());
        let mut kernel = PythonKernel { object, call, problem, library, fill: Cell::new(None) };
        kernel.library = kernel.ask(c"load", None)?.unwrap_or_default();
        Ok(kernel)
    }
}

pub struct PythonKernel {
    object: Object,
    call: PythonCall,
    problem: Problem,
    /// The names and versions of its packages.
    pub library: String,
    /// If set, the next call's own allocations get guards, and start with this byte.
    pub fill: Cell<Option<u8>>,
}

impl PythonKernel {
    fn ask<T: DeserializeOwned>(&self, method: &CStr, request: Option<&CStr>) -> Result<Option<T>, PointError> {
        let answer = self.object.call(method, request)?;
        let Some(text) = answer.text() else { return Ok(None) };
        match serde_json::from_slice(text).map_err(|error| PointError::Error(format!("Python's answer: {error}")))? {
            Answer::Value(value) => Ok(Some(value)),
            Answer::Skip(message) => Err(PointError::Skip(message)),
            Answer::Compile(message) => Err(PointError::Compile(message)),
            Answer::Raised(message) => Err(PointError::Raised(message)),
        }
    }

    fn tell(&self, method: &CStr, request: Option<&CStr>) -> Result<(), PointError> {
        self.ask::<()>(method, request).map(drop)
    }

    pub fn first_call_timeout(&self) -> Duration {
        self.call.compile_timeout.unwrap_or(FIRST_CALL_TIMEOUT)
    }

    pub fn has_prepare(&self) -> bool {
        self.call.prepare.is_some()
    }

    /// Sets the arguments of the next call. The tensors must stay at these addresses until it has been collected.
    pub fn bind(&self, LaunchArgs { tensors, epilogue }: &LaunchArgs<u64>) -> Result<(), PointError> {
        let PythonCall { arguments, params, sm_count, .. } = &self.call;
        let variables = Variables { problem: &self.problem, params, sm_count: *sm_count, epilogue: *epilogue };
        let value = |argument: &Argument| match argument {
            Argument::Matrix(role) => Ok(Value::from(role.name())),
            Argument::Number(expression) => {
                let value = variables.evaluate(expression).map_err(PointError::Raised)?;
                let is_real = expression.uses_scalars() && !self.problem.accumulator().is_integer();
                Ok(if is_real || value.fract() != 0.0 { value.into() } else { (value as i64).into() })
            }
            Argument::Workspace | Argument::TensorMap(_) => unreachable!("the job file has refused these for Python"),
        };
        let call = json!({
            "addresses": Map::from_iter(tensors.iter().map(|(role, &address)| (role.name(), address.into()))),
            "args": arguments.iter().map(value).collect::<Result<Vec<_>, PointError>>()?,
            "fill": self.fill.take(),
        });
        self.tell(c"bind", Some(&encode(&call)))
    }

    /// Calls the user's `prepare` on the B that is bound.
    pub fn prepare(&self) -> Result<(), PointError> {
        self.tell(c"prepare", None)
    }

    /// If the function returns a result on a GPU that has C's layout, without padding, gives its address.
    pub fn call(&self) -> Result<Option<u64>, PointError> {
        self.ask(c"call", None)
    }

    /// Copies any other result that the function has returned to C.
    pub fn collect(&self) -> Result<(), PointError> {
        if self.call.returns_result() { self.tell(c"collect", None) } else { Ok(()) }
    }

    /// What the last call wrote beside the tensors that it had allocated.
    pub fn overrun(&self) -> Result<Option<String>, PointError> {
        self.ask(c"overrun", None)
    }
}

impl Drop for PythonKernel {
    fn drop(&mut self) {
        self.tell(c"close", None).ok();
    }
}
