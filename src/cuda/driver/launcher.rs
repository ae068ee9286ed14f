//! Loads and calls a user's launcher: a host function in a shared library, which launches its own kernels.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::path::Path;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::{Address, Context};
use crate::cuda::compile::{Binary, LAUNCHER_SYMBOL, PREPARE_SYMBOL};
use crate::host::linux::SharedMemory;
use crate::outcome::PointError;
use crate::problem::{LaunchArgs, Params, Problem, Role, Tensor, axes};

/// `runner_gemm` in kernels/user/runner.h. Fields are only ever appended.
#[repr(C)]
struct Gemm {
    size: usize,
    stream: *mut c_void,
    matrices: [Address; 3],
    extents: [usize; 3],
    leading: [usize; 3],
    batch: usize,
    strides: [usize; 3],
    scalars: [f64; 2],
    words: [*const c_char; 5],
    workspace: Address,
    workspace_bytes: usize,
    bias: Address,
    epilogue: *const c_char,
    quantization: [Address; 4],
    offsets: Address,
    groups: usize,
    group_size: usize,
    forms: [*const c_char; 2],
}

type HostFunction = unsafe extern "C" fn(*const Gemm) -> i32;

/// This frame has no unwind information, so a C++ exception finds no handler. The C++ runtime then prints its text and
/// aborts. If it found Rust's handler, that would abort without the text.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn call_without_handlers(gemm: *const Gemm, function: HostFunction) -> i32 {
    std::arch::naked_asm!("push rbp", "call rsi", "pop rbp", "ret")
}

/// Here only a launcher that the runner has built shows the text of an exception, since its wrapper is `noexcept`.
#[cfg(not(target_arch = "x86_64"))]
unsafe fn call_without_handlers(gemm: *const Gemm, function: HostFunction) -> i32 {
    // SAFETY: the caller vouches for both.
    unsafe { function(gemm) }
}

#[derive(Clone, Copy)]
pub struct Launcher {
    launch: HostFunction,
    prepare: Option<HostFunction>,
}

thread_local! {
    /// The loaded launchers, by the hash of their library. No library is ever unloaded, because the CUDA runtime that
    /// is linked into it would not survive unloading.
    static LOADED: RefCell<HashMap<u128, Launcher>> = RefCell::default();
}

impl Launcher {
    pub fn open(path: &Path, symbol: &str, prepare: Option<&str>) -> Result<Self, PointError> {
        let refused = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
            let hint = if cause.contains("undefined symbol")
                && [Some(symbol), prepare].into_iter().flatten().any(|it| cause.ends_with(it))
            {
                ". In a library it must be extern \"C\""
            } else {
                ""
            };
            PointError::Error(format!("cannot load the launcher: {cause}{hint}"))
        };
        // SAFETY: this runs the user's code, as the job file asks. If that code crashes, only this worker is lost.
        unsafe {
            // The driver's functions become visible to the launcher, so that it need not link them.
            std::mem::forget(Library::open(Some("libcuda.so.1"), RTLD_NOW | RTLD_GLOBAL));
            let library = Box::leak(Box::new(Library::open(Some(path), RTLD_NOW).map_err(refused)?));
            let function = |symbol: &str| library.get(symbol).map(|function| *function).map_err(refused);
            Ok(Self { launch: function(symbol)?, prepare: prepare.map(function).transpose()? })
        }
    }

    pub fn load(binary: &Binary, has_prepare: bool) -> Result<Self, PointError> {
        let hash = xxhash_rust::xxh3::xxh3_128(&binary.image);
        LOADED.with_borrow_mut(|loaded| {
            if let Some(&launcher) = loaded.get(&hash) {
                return Ok(launcher);
            }
            let (file, ()) = SharedMemory::new(binary.image.len().into(), |bytes| bytes.copy_from_slice(&binary.image))
                .map_err(|error| PointError::Error(format!("cannot load the launcher: {error}")))?;
            // The dynamic loader identifies a library by its path. This path names a file descriptor, and descriptor
            // numbers are reused, so a prefix of `/.` and `//.` makes each library's path unique.
            let detour: String =
                format!("{:b}", loaded.len() + 1).chars().map(|bit| if bit == '1' { "/." } else { "//." }).collect();
            let launcher = Self::open(
                Path::new(&format!("{detour}{}", file.path().display())),
                LAUNCHER_SYMBOL,
                has_prepare.then_some(PREPARE_SYMBOL),
            )?;
            Ok(*loaded.entry(hash).or_insert(launcher))
        })
    }

    pub fn bind(self, problem: &Problem, params: &Params, workspace: (Address, usize)) -> BoundLauncher {
        let words: [&dyn ToString; 5] =
            [&problem.precision, &problem.output, &problem.layout, &problem.transpose, params];
        let words = words.map(|word| CString::new(word.to_string()).unwrap_or_default());
        let forms = [&axes::EPILOGUE, &axes::SCALES, &axes::WEIGHTS];
        let forms = forms.map(|axis| CString::new((axis.cell)(problem)).unwrap_or_default());
        BoundLauncher { forms, launcher: self, problem: problem.clone(), words, workspace }
    }
}

/// A launcher together with the problem and the parameter strings of one point.
pub struct BoundLauncher {
    launcher: Launcher,
    problem: Problem,
    words: [CString; 5],
    /// The epilogue, the scales and the weights.
    forms: [CString; 3],
    workspace: (Address, usize),
}

impl BoundLauncher {
    pub fn has_prepare(&self) -> bool {
        self.launcher.prepare.is_some()
    }

    /// Calls the user's `prepare`, which is told only where B and what goes with it are.
    pub fn prepare(&self, context: &Context, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        let mut args = args.clone();
        for Tensor { role, .. } in self.problem.tensors().filter(|it| it.role.operand() != Role::B) {
            args.tensors[role] = 0;
        }
        self.launcher.prepare.map_or(Ok(()), |function| self.run(function, "`prepare`", context, &args))
    }

    /// Starts one product.
    pub fn call(&self, context: &Context, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        self.run(self.launcher.launch, "the launcher", context, args)
    }

    fn run(
        &self,
        function: HostFunction,
        name: &str,
        context: &Context,
        args: &LaunchArgs<Address>,
    ) -> Result<(), PointError> {
        let (size, batch, words) = (self.problem.size, self.problem.batch, &self.words);
        let storages = Role::MATRICES.map(|role| self.problem.storage(role));
        let address = |role| args.tensors.get(role).copied().unwrap_or(0);
        let [epilogue, forms @ ..] = self.forms.each_ref().map(|word| word.as_ptr());
        let gemm = Gemm {
            size: size_of::<Gemm>(),
            stream: context.stream.0.cast(),
            matrices: Role::MATRICES.map(|role| args.tensors[role]),
            extents: [size.m, size.n, size.k],
            leading: storages.map(|storage| storage.ld()),
            batch,
            strides: storages.map(|storage| storage.stride()),
            scalars: [args.epilogue.alpha, args.epilogue.beta],
            words: words.each_ref().map(|word| word.as_ptr()),
            workspace: self.workspace.0,
            workspace_bytes: self.workspace.1,
            bias: address(Role::Bias),
            epilogue,
            quantization: [Role::ScaleA, Role::ScaleB, Role::ZeroB, Role::GlobalScaleB].map(address),
            offsets: address(Role::Offsets),
            groups: self.problem.group_count(),
            group_size: self.problem.group_size(),
            forms,
        };
        // SAFETY: the struct and its strings outlive the call, and the signature is the documented one.
        match unsafe { call_without_handlers(&gemm, function) } {
            0 => Ok(()),
            -1 => Err(PointError::Skip(format!("{name} does not support this point"))),
            status => Err(PointError::Error(format!(
                "{name} returned {status}; as a CUDA error, that is: {}",
                super::status::describe_status(status as u32)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::Gemm;

    #[test]
    fn the_struct_has_the_released_layout_of_runner_h() {
        let fields = [
            ("stream", offset_of!(Gemm, stream), 8),
            ("a", offset_of!(Gemm, matrices), 16),
            ("m", offset_of!(Gemm, extents), 40),
            ("lda", offset_of!(Gemm, leading), 64),
            ("batch", offset_of!(Gemm, batch), 88),
            ("stride_a", offset_of!(Gemm, strides), 96),
            ("alpha", offset_of!(Gemm, scalars), 120),
            ("precision", offset_of!(Gemm, words), 136),
            ("workspace", offset_of!(Gemm, workspace), 176),
            ("workspace_bytes", offset_of!(Gemm, workspace_bytes), 184),
            ("bias", offset_of!(Gemm, bias), 192),
            ("epilogue", offset_of!(Gemm, epilogue), 200),
            ("scale_a", offset_of!(Gemm, quantization), 208),
            ("offsets", offset_of!(Gemm, offsets), 240),
            ("groups", offset_of!(Gemm, groups), 248),
            ("group_size", offset_of!(Gemm, group_size), 256),
            ("scales", offset_of!(Gemm, forms), 264),
        ];
        let header = crate::cuda::compile::embedded::text("user/runner.h");
        let mut source = format!(
            "#include <stddef.h>\n{header}\n_Static_assert(sizeof(runner_gemm) == {}, \"size\");\n",
            size_of::<Gemm>()
        );
        for (name, offset, released) in fields {
            assert_eq!(offset, released, "{name}");
            source += &format!("_Static_assert(offsetof(runner_gemm, {name}) == {offset}, \"{name}\");\n");
        }
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        std::fs::write(file.path(), source).unwrap();
        assert!(std::process::Command::new("cc").arg("-fsyntax-only").arg(file.path()).status().unwrap().success());
    }
}
