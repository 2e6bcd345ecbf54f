//! The CPU's kernel for a product with a few rows or columns. As C++, it is fast in any profile.

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Outline, Problem, Sizes};
use crate::ops::padding::padded_copy;
use crate::prelude::*;

/// With more, packing the operands pays.
pub const MAX_THIN_ROWS: usize = 4;
/// A shorter contiguous axis would leave the vector loops out.
const MIN_DENSE_LEN: usize = 16;
/// The rows of the wide operand that a thread takes.
pub const STRIP: usize = 256;

/// Whether `a` is the thin operand, or `None` if the kernel is not for this problem.
pub(super) fn is_a_thin(outline: &Outline, device: &Device) -> Option<bool> {
    let Sizes { m, n, .. } = outline.sizes;
    let wide = if m <= n { &outline.b } else { &outline.a };
    let dense_len = match (wide.shape(), wide.strides()) {
        ([.., len], [.., 1]) | ([.., len, _], [.., 1, _]) => *len,
        _ => 0,
    };
    let is_cpu = device.info().arch.starts_with("cpu");
    (is_cpu && m.min(n) <= MAX_THIN_ROWS && dense_len >= MIN_DENSE_LEN).then_some(m <= n)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    is_a_thin: bool,
) -> Result<()> {
    let Problem { a, b, c, sizes: sizes @ Sizes { batches, m, n, .. } } = problem;
    let pitch = Partials::pitch(sizes);
    let (thin, wide, steps) =
        if is_a_thin { (a, b, [m * pitch, pitch, 1]) } else { (b, a, [m * pitch, 1, pitch]) };
    let (mut partials, mut room) = (Partials::zeroed::<F::Input>(stream, sizes)?, None);
    let thin = padded_copy::<_, <F::Input as Float>::Wide>(stream, thin, &mut room)?;
    let sums = partials.bytes();
    let tasks = batches * m.max(n).div_ceil(STRIP);
    GemmThin::launch(stream, GemmThinArgs { tasks, steps, thin, wide, sums })?;
    partials.finish::<F>(stream, functor, c)
}

#[derive(KernelArgs)]
struct GemmThinArgs<'a, T: Element, Value: Element> {
    tasks: usize,
    /// In the sums: to the next matrix, the next row of `thin`, and the next of `wide`.
    steps: [usize; 3],
    thin: View<'a, Value>,
    wide: View<'a, T>,
    sums: SliceMut<'a, u8>,
}

#[kernel(
    source = "device/ops/gemm/thin.hpp",
    constants = [MAX_THIN_ROWS, STRIP],
    (T, Value) = [(f32, f32), (f64, f64), (f16, f32), (bf16, f32)],
    archs = ["cpu"],
    max_threads = 1
)]
struct GemmThin<T, Value>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, of which one has few rows and the
// other a stride of 1, and sums for its sizes. Each task writes its own strip of them.
unsafe impl<T: Element, Value: Element> TiledKernel for GemmThin<T, Value> {
    type Args<'a> = GemmThinArgs<'a, T, Value>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(1)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.tasks, block))
    }
}
