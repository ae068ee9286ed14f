//! Loads CUDA modules, and launches their kernels.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use serde::{Deserialize, Serialize};

use super::context::Stream;
use super::{Context, DRIVER};
use crate::cuda::compile::Binary;
use crate::outcome::{KernelResources, PointError};

pub struct Module {
    handle: sys::CUmodule,
    parameter_bytes: HashMap<String, Vec<usize>>,
}

impl Module {
    pub fn load(binary: &Binary) -> Result<Rc<Self>, PointError> {
        let mut module = null_mut();
        // SAFETY: the image is a whole cubin, or PTX that ends in a NUL, as the compiler made it.
        unsafe { call!(DRIVER, cuModuleLoadData(&mut module, binary.image.as_ptr().cast())) }?;
        Ok(Rc::new(Self { handle: module, parameter_bytes: binary.parameter_bytes.clone() }))
    }

    /// Loads a kernel from a user's cubin or fatbin. The driver knows the sizes of its parameters from CUDA 12.4 on.
    pub fn function_in_file(path: &Path, name: &str) -> Result<Function, PointError> {
        let (mut module, mut handle, shown) = (null_mut(), null_mut(), path.display());
        let [file, symbol] =
            [path.as_os_str().as_bytes(), name.as_bytes()].map(|it| CString::new(it).unwrap_or_default());
        // SAFETY: the pointers are to live values, and the strings end in a NUL.
        unsafe {
            call!(DRIVER, cuModuleLoad(&mut module, file.as_ptr()))
                .map_err(|error| PointError::Compile(format!("{shown} is not a cubin for this GPU. {error}")))?;
            let module = Rc::new(Self { handle: module, parameter_bytes: HashMap::new() });
            call!(DRIVER, cuModuleGetFunction(&mut handle, module.handle, symbol.as_ptr())).map_err(|_| {
                PointError::Compile(format!(
                    "{shown} has no kernel {name}. `cuobjdump -symbols` lists the mangled names"
                ))
            })?;
            let (mut parameter_bytes, mut offset, mut bytes) = (Vec::new(), 0, 0);
            // The index past the last parameter is an invalid value.
            loop {
                match call!(DRIVER, cuFuncGetParamInfo(handle, parameter_bytes.len(), &mut offset, &mut bytes)) {
                    Ok(()) => parameter_bytes.push(bytes),
                    Err(PointError::Error(_)) => return Ok(Function { handle, parameter_bytes, _module: module }),
                    Err(other) => return Err(other),
                }
            }
        }
    }

    pub fn function(self: &Rc<Self>, name: &str) -> Result<Function, PointError> {
        let unknown = || PointError::Error(format!("the binary has no kernel named {name}"));
        let parameter_bytes = self.parameter_bytes.get(name).ok_or_else(unknown)?.clone();
        let (mut handle, name) = (null_mut(), CString::new(name).unwrap_or_default());
        // SAFETY: the module is loaded, and the name ends in a NUL.
        unsafe { call!(DRIVER, cuModuleGetFunction(&mut handle, self.handle, name.as_ptr())) }?;
        Ok(Function { handle, parameter_bytes, _module: self.clone() })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: each function keeps its module alive, so none is left.
        unsafe { call!(DRIVER, cuModuleUnload(self.handle)) }.ok();
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// None leaves the size of a cluster to the kernel itself.
    pub cluster: Option<[u32; 3]>,
}

impl LaunchConfig {
    pub fn linear(blocks: usize, threads: usize) -> Self {
        Self { grid: [blocks as u32, 1, 1], block: [threads as u32, 1, 1], shared_bytes: 0, cluster: None }
    }

    pub fn with_shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes as u32, ..self }
    }
}

pub struct Function {
    handle: sys::CUfunction,
    parameter_bytes: Vec<usize>,
    _module: Rc<Module>,
}

impl Function {
    pub fn parameter_bytes(&self) -> &[usize] {
        &self.parameter_bytes
    }

    fn attribute(&self, attribute: Attribute) -> Result<u32, PointError> {
        let mut value = 0;
        // SAFETY: the function is loaded, and the pointer is to a live integer.
        unsafe { call!(DRIVER, cuFuncGetAttribute(&mut value, attribute, self.handle)) }.map(|()| value as u32)
    }

    /// Checks that the compiled kernel can be launched with this configuration, and opts in to its dynamic shared
    /// memory. Returns the kernel's registers and shared memory. If the kernel does not fit, the point is skipped.
    pub fn reserve(&self, launch: LaunchConfig, context: &Context) -> Result<KernelResources, PointError> {
        let registers = self.attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
        let shared_bytes = self.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? + launch.shared_bytes;
        let (threads, limits) = (launch.block.iter().product::<u32>(), context.gpu.limits);
        let most = self.attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        if threads > most {
            return Err(PointError::Skip(format!(
                "needs {threads} threads per block; with {registers} registers each, of {} per block, and its launch bounds, the kernel can have {most}",
                limits.registers_per_block
            )));
        }
        limits.check_shared(shared_bytes as usize).map_err(PointError::Skip)?;
        let dynamic = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded.
        unsafe { call!(DRIVER, cuFuncSetAttribute(self.handle, dynamic, launch.shared_bytes as i32)) }?;
        if launch.cluster.is_some_and(|cluster| cluster.iter().product::<u32>() > 8) {
            let allowed = Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
            // SAFETY: the function is loaded.
            unsafe { call!(DRIVER, cuFuncSetAttribute(self.handle, allowed, 1)) }?;
        }
        Ok(KernelResources { registers, shared_bytes })
    }

    /// Queues a launch. `arguments` holds the bytes of each of the kernel's parameters. The kernel may do anything on
    /// the device, but a fault affects only this worker process.
    pub fn launch(&self, stream: &Stream, config: LaunchConfig, arguments: &[&[u8]]) -> Result<(), PointError> {
        self.launch_with(stream, config, arguments, Vec::new())
    }

    /// Like [`Function::launch`], but with programmatic dependent launch: the blocks may start as soon
    /// as the previous kernel allows.
    pub(super) fn launch_with_pdl(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        arguments: &[&[u8]],
    ) -> Result<(), PointError> {
        // SAFETY: zero is a valid value for every field.
        let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attribute.value.programmaticStreamSerializationAllowed = 1;
        self.launch_with(stream, config, arguments, vec![attribute])
    }

    fn launch_with(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        arguments: &[&[u8]],
        mut attributes: Vec<sys::CUlaunchAttribute>,
    ) -> Result<(), PointError> {
        check_arguments(&self.parameter_bytes, arguments)?;
        if let Some([x, y, z]) = config.cluster {
            // SAFETY: zero is a valid value for every field.
            let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            (attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z) = (x, y, z);
            attributes.push(attribute);
        }
        let mut pointers: Vec<*mut c_void> = arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let config = sys::CUlaunchConfig {
            gridDimX: config.grid[0],
            gridDimY: config.grid[1],
            gridDimZ: config.grid[2],
            blockDimX: config.block[0],
            blockDimY: config.block[1],
            blockDimZ: config.block[2],
            sharedMemBytes: config.shared_bytes,
            hStream: stream.0,
            attrs: if attributes.is_empty() { null_mut() } else { attributes.as_mut_ptr() },
            numAttrs: attributes.len() as u32,
        };
        // SAFETY: there is an argument for each parameter, and none is shorter than what the driver reads. The
        // driver copies them and the attributes before it returns, and does not write to them.
        unsafe { call!(DRIVER, cuLaunchKernelEx(&config, self.handle, pointers.as_mut_ptr(), null_mut())) }
    }
}

/// Refuses missing, extra or short arguments. The driver cannot check them: it reads as many bytes as the kernel's
/// parameters have.
fn check_arguments(parameter_bytes: &[usize], arguments: &[&[u8]]) -> Result<(), PointError> {
    let given = || arguments.iter().map(|bytes| bytes.len());
    if arguments.len() == parameter_bytes.len() && given().zip(parameter_bytes).all(|(given, &read)| given >= read) {
        return Ok(());
    }
    let given: Vec<usize> = given().collect();
    Err(PointError::Error(format!(
        "the kernel's parameters have {parameter_bytes:?} bytes, and its arguments {given:?}"
    )))
}

#[cfg(test)]
mod tests {
    use super::check_arguments;

    #[test]
    fn a_missing_or_short_argument_is_refused_before_the_driver_reads_it() {
        assert_eq!(check_arguments(&[8, 4], &[&[0; 8], &[0; 16]]), Ok(()));
        for arguments in [&[&[0u8; 8][..]][..], &[&[0; 8], &[0; 3]], &[&[0; 8], &[0; 4], &[0; 4]]] {
            assert!(check_arguments(&[8, 4], arguments).is_err(), "{arguments:?}");
        }
    }
}
