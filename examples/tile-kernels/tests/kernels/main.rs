//! Each kernel against its formula, in both pipelines, on every device.

mod flash_attention;
mod gated_mlp;
mod matmul;

use tilekit::testing::*;

/// `hopper` must get a case wherever it can run. From the PTX baseline a card has no such code.
fn property() -> Property {
    let from_ptx = std::env::var("CUDA_FORCE_PTX_JIT").is_ok_and(|value| value == "1");
    Property::new().variants_due(move |variant, device| {
        variant.is_portable() || (device.arch == "sm_90" && (device.checked || !from_ptx))
    })
}

/// Rows at multiples of 16 bytes, which TMA takes, or else any strides.
fn placed(shape: [usize; 4], is_aligned: bool) -> Placement {
    let [_, inner, rows, cols] = shape.map(|len| len.max(1) as isize);
    let pitch = (cols + 7) / 8 * 8;
    let aligned = packed(shape).strides([inner * rows * pitch, rows * pitch, pitch, 1]).offset(0);
    if is_aligned { aligned } else { strided(shape) }
}
