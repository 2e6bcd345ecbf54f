//! Checked arguments as the kernels take them, and the kernel that joins parts of the keys.

use super::args::{AttentionArgs, Causal};
use super::outline::Outline;
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// See task.hpp.
#[derive(KernelArgs)]
pub struct AttentionProblem<'a, T: Element> {
    all_heads: u32,
    heads: u32,
    /// The matrices that share a head of the keys.
    group: u32,
    rows: u32,
    queries: u32,
    keys: u32,
    /// Of the output.
    width: u32,
    parts: u32,
    pub scale: f32,
    pub is_causal: bool,
    ends_align: bool,
    key_lens: Option<Slice<'a, u32>>,
    partials: SliceMut<'a, f32>,
    pub q: View<'a, T>,
    pub k: View<'a, T>,
    pub v: View<'a, T>,
    pub out: ViewMut<'a, T>,
    pub bias: Option<View<'a, T>>,
    log_sum_exp: Option<ViewMut<'a, f32>>,
}

/// Calls `attend`, which launches a kernel over `parts` parts of the keys and gives the problem
/// back, and then joins the parts.
pub fn solve<'a, T: Float>(
    stream: &Stream,
    args: AttentionArgs<'a, T>,
    outline: &Outline,
    parts: usize,
    attend: impl FnOnce(AttentionProblem<'a, T>) -> Result<AttentionProblem<'a, T>>,
) -> Result<()> {
    let &Outline { all_heads, rows, keys, widths: [_, width], .. } = outline;
    let partial_len = if parts > 1 { all_heads * rows * parts * (width + 2) } else { 0 };
    let mut scratch = Scratch::new(partial_len, |len| stream.scratch(len))?;
    let (q, out) = (outline.view(args.q)?, outline.view_mut(args.out)?);
    let problem = attend(AttentionProblem {
        all_heads: all_heads as u32,
        heads: q.shape()[1] as u32,
        group: (q.shape()[1] / args.k.shape()[1]) as u32,
        rows: rows as u32,
        queries: args.q.shape()[2] as u32,
        keys: keys as u32,
        width: width as u32,
        parts: parts as u32,
        scale: args.scale,
        is_causal: args.causal.is_some(),
        ends_align: args.causal == Some(Causal::BottomRight),
        key_lens: args.key_lens,
        // SAFETY: the problem is dropped before `scratch`, by `attend` or below.
        partials: unsafe { scratch.lend(&out) },
        q,
        k: args.k,
        v: args.v,
        out,
        bias: args.bias.map(|bias| outline.view(bias)).transpose()?,
        log_sum_exp: args.log_sum_exp.map(|values| outline.view_mut(values)).transpose()?,
    })?;
    if parts > 1 { AttentionMerge::launch(stream, problem) } else { Ok(()) }
}

#[kernel(
    source = "tilekit/attention/merge.hpp",
    functor = "tilekit::detail::attention::Merge",
    T = [f32, f16, bf16],
    max_threads = 256
)]
struct AttentionMerge<T>;

// SAFETY: only `solve` makes the arguments, from checked ones, with partials for each row and part,
// which the kernel before has written. The block is whole waves, and one past the last row returns.
unsafe impl<T: Element> TiledKernel for AttentionMerge<T> {
    type Args<'a> = AttentionProblem<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(4 * device.wave_size)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(4).grid_covering(args.all_heads as usize * args.rows as usize)
    }
}
