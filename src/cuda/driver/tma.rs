//! TMA descriptors (`CUtensorMap`), which describe a matrix to Hopper's Tensor Memory Accelerator.

use cudarc::driver::sys::{self, CUtensorMapDataType as DataType};

use super::Address;
use super::DRIVER;
use crate::outcome::PointError;
use crate::problem::{DType, Storage};

pub struct TensorMap(sys::CUtensorMap);

/// What one copy moves.
#[derive(Clone, Copy)]
pub struct TmaBox {
    /// The elements of each line.
    pub along: u32,
    pub lines: u32,
    /// In bytes: 0, 32, 64 or 128.
    pub swizzle: u32,
    /// Whether the descriptor has a third axis, for the matrices of a batch.
    pub has_batch_axis: bool,
}

impl TensorMap {
    /// A descriptor for boxes of `lines` lines of `along` elements, with the 128-byte swizzle. The matrix's rows or columns
    /// must be aligned to 16 bytes. With `rounds_to_tf32`, TMA rounds f32 elements to tf32 as it copies them.
    pub fn new(
        address: Address,
        storage: &Storage,
        [along, lines]: [usize; 2],
        rounds_to_tf32: bool,
    ) -> Result<Self, PointError> {
        let dtype = storage.dtype;
        let data_type = match dtype.bits() {
            8 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            16 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            _ if rounds_to_tf32 => DataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
            _ => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        };
        let tma_box = TmaBox { along: along as u32, lines: lines as u32, swizzle: 128, has_batch_axis: true };
        Self::encode(address, storage, data_type, tma_box)
    }

    /// A descriptor for a user's kernel. It has the matrix's own type, which a reducing store needs.
    pub fn with_box(address: Address, storage: &Storage, tma_box: TmaBox) -> Result<Self, PointError> {
        let data_type = match storage.dtype {
            DType::F64 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
            DType::F32 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            DType::F16 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
            DType::Bf16 => DataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
            DType::I32 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
            DType::E4m3 | DType::E5m2 | DType::I8 | DType::U8 | DType::E8m0 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            DType::Cf32 | DType::Cf64 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        };
        Self::encode(address, storage, data_type, tma_box)
    }

    fn encode(address: Address, storage: &Storage, data_type: DataType, tma_box: TmaBox) -> Result<Self, PointError> {
        let swizzle = match tma_box.swizzle {
            32 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            _ => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        // Fetching 256 bytes at a time makes better use of device memory, but slows the loads of unaligned lines.
        let promotion = match storage.line_bytes().is_multiple_of(64) {
            true => sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            false => sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        };
        let extents = [storage.line_len(), storage.lines(), storage.batch].map(|extent| extent as u64);
        let strides = [storage.ld(), storage.stride()].map(|stride| storage.dtype.bytes(stride) as u64);
        let (sides, steps, mut map) = ([tma_box.along, tma_box.lines, 1], [1; 3], Self::unused());
        // SAFETY: the arrays have the lengths that a rank of 3 calls for, and the map is aligned by its type.
        unsafe {
            call!(
                DRIVER,
                cuTensorMapEncodeTiled(
                    &mut map.0,
                    data_type,
                    2 + u32::from(tma_box.has_batch_axis),
                    address as *mut _,
                    extents.as_ptr(),
                    strides.as_ptr(),
                    sides.as_ptr(),
                    steps.as_ptr(),
                    sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle,
                    promotion,
                    sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
                )
            )
        }?;
        Ok(map)
    }

    /// An all-zero placeholder, for a descriptor parameter that the kernel will not use.
    pub fn unused() -> Self {
        Self(sys::CUtensorMap { opaque: [0; 16] })
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.0.opaque)
    }
}
