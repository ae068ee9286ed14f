//! Compiling with NVRTC. It needs no GPU.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null_mut;

use cudarc::nvrtc::sys;

use super::api::{self, Api, text};
use super::{Binary, Build, Target, sources};
use crate::outcome::Trouble;

static NVRTC: Api = Api::new(|call, status| Trouble::Error(format!("{call} failed with NVRTC error {status}")));

/// Loads the library and gives its version.
pub(super) fn load(path: &Path) -> Result<String, String> {
    NVRTC.load(path)?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the pointers are to live integers.
    unsafe { call!(NVRTC, nvrtcVersion(&mut major, &mut minor)) }.map_err(|trouble| trouble.to_string())?;
    // NVRTC asks the loader for its companion by bare name, which fails off the loader's path unless it is loaded already.
    std::mem::forget(api::open(&path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))));
    Ok(format!("{major}.{minor}"))
}

/// The architecture to compile for: the GPU's own, or PTX of the newest before it that the compiler knows.
fn architecture(target: &Target) -> Result<String, Trouble> {
    let mut count = 0;
    // SAFETY: the list has room for as many architectures as NVRTC counts.
    let known = unsafe {
        call!(NVRTC, nvrtcGetNumSupportedArchs(&mut count))?;
        let mut known = vec![0; count as usize];
        call!(NVRTC, nvrtcGetSupportedArchs(known.as_mut_ptr()))?;
        known
    };
    let wanted = target.capability as i32;
    match known.into_iter().filter(|&known| known <= wanted).max() {
        Some(90) if wanted == 90 => Ok("sm_90a".into()),
        Some(exact) if exact == wanted => Ok(format!("sm_{exact}")),
        Some(older) => Ok(format!("compute_{older}")),
        None => Err(Trouble::Skip(format!("{} cannot compile for sm_{wanted}", target.nvrtc.version))),
    }
}

/// Strings as C takes them.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new<S: Into<Vec<u8>>>(strings: impl IntoIterator<Item = S>) -> Result<Self, Trouble> {
        let owned: Result<Vec<_>, _> = strings.into_iter().map(CString::new).collect();
        let owned = owned.map_err(|_| Trouble::Compile("the source or an option holds a NUL byte".into()))?;
        Ok(Self { pointers: owned.iter().map(|string| string.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> i32 {
        self.pointers.len() as i32
    }
}

/// Meant for a process that compiles once and ends: the program is not destroyed.
pub fn compile(build: &Build, target: &Target) -> Result<Binary, Trouble> {
    load(&target.nvrtc.path).map_err(Trouble::Error)?;
    let architecture = architecture(target)?;
    let options = Strings::new(build.options().into_iter().chain([format!("--gpu-architecture={architecture}")]))?;
    let main = Strings::new([sources::text(&build.source), &build.source])?;
    let names = Strings::new(sources::headers().map(|(name, _)| name))?;
    let texts = Strings::new(sources::headers().map(|(_, text)| text))?;
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: the strings outlive the calls, and each buffer has the size that NVRTC has just stated.
    unsafe {
        let (source, name) = (main.pointers[0], main.pointers[1]);
        call!(
            NVRTC,
            nvrtcCreateProgram(
                &mut program,
                source,
                name,
                names.count(),
                texts.pointers.as_ptr(),
                names.pointers.as_ptr()
            )
        )?;
        if let Err(trouble) = call!(NVRTC, nvrtcCompileProgram(program, options.count(), options.pointers.as_ptr())) {
            call!(NVRTC, nvrtcGetProgramLogSize(program, &mut size))?;
            let mut log = vec![0; size + 1];
            call!(NVRTC, nvrtcGetProgramLog(program, log.as_mut_ptr()))?;
            let log = text(&log);
            return Err(if log.trim().is_empty() { trouble } else { Trouble::Compile(log.trim().into()) });
        }
        let mut image: Vec<u8>;
        if architecture.starts_with("sm_") {
            call!(NVRTC, nvrtcGetCUBINSize(program, &mut size))?;
            image = vec![0; size];
            call!(NVRTC, nvrtcGetCUBIN(program, image.as_mut_ptr().cast()))?;
        } else {
            call!(NVRTC, nvrtcGetPTXSize(program, &mut size))?;
            image = vec![0; size];
            call!(NVRTC, nvrtcGetPTX(program, image.as_mut_ptr().cast()))?;
        }
        Ok(Binary { image })
    }
}
