//! Encoding tensor maps.

use cudarc::driver::sys::{
    CUtensorMapDataType::*, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion::*, CUtensorMapSwizzle::*,
};

use super::driver::{Driver, call};
use crate::backend::{TENSOR_MAP_AXES, TensorMapFields};
use crate::error::Result;

/// `CUtensorMap`, at the strictest alignment that any toolkit asks for.
#[repr(C, align(128))]
struct Encoded([u8; 128]);

/// The card's context is bound.
pub fn encode(driver: &Driver, fields: &TensorMapFields) -> Result<[u8; 128]> {
    // A copy only moves bits, so integers stand for every type of their size.
    let element = match fields.element_size {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let swizzle = match fields.swizzle_bytes() {
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        128 => CU_TENSOR_MAP_SWIZZLE_128B,
        _ => CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    // Fetching ahead pays for rows that start on a cache line, and costs for others.
    let promotion = match (fields.address as u64 | fields.stride_bytes[1]) % 128 {
        0 => CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        _ => CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    };
    let mut encoded = Encoded([0; 128]);
    // SAFETY: each array has an entry for each axis, and the driver writes 128 aligned bytes.
    unsafe {
        call!(
            driver,
            cuTensorMapEncodeTiled(
                (&raw mut encoded).cast(),
                element,
                TENSOR_MAP_AXES as u32,
                fields.address as _,
                fields.shape.as_ptr(),
                fields.stride_bytes[1..].as_ptr(),
                fields.tile.as_ptr(),
                [1; TENSOR_MAP_AXES].as_ptr(),
                CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                promotion,
                CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )
    }?;
    // Bit 85 says that a tensor spans 128 KiB or more. Drivers up to CUDA 13.1 may set it for a
    // smaller one, which faults on Blackwell. Hopper ignores it.
    if driver.version <= 13010 && span_bytes(fields) < 128 << 10 {
        encoded.0[85 / 8] &= !(1 << (85 % 8));
    }
    Ok(encoded.0)
}

/// From the first byte to the last.
fn span_bytes(fields: &TensorMapFields) -> u64 {
    let steps = fields.shape.iter().zip(fields.stride_bytes).skip(1);
    let row = fields.shape[0] * fields.element_size as u64;
    row + steps.map(|(len, stride)| (len - 1) * stride).sum::<u64>()
}
