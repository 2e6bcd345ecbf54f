//! Checked arguments as the kernels take them, and the kernel that joins the splits of the keys.

use super::args::{AttentionArgs, Causal, MAX_WIDTH};
use super::outline::Outline;
use super::tiling::Tiling;
use crate::prelude::*;

/// See head.hpp.
#[derive(Clone, Copy, KernelArgs)]
pub struct AttentionProblem<'a, T: Element> {
    heads: u32,
    /// The matrices that share a head of the keys.
    group: u32,
    rows: u32,
    queries: u32,
    keys: u32,
    scale: f32,
    /// Whether the top product makes the top score, so that the exponent can take the scale.
    folds_scale: bool,
    pub is_causal: bool,
    ends_align: bool,
    key_lens: Option<Slice<'a, u32>>,
    bias: Option<View<'a, T>>,
}

/// What each split leaves for each row of each matrix.
#[derive(KernelArgs)]
struct AttentionPartials<'a> {
    sums: TiledMut<'a, f32>,
    /// The top score, and the total weight or -1 for the slow path.
    statistics: TiledMut<'a, f32>,
}

#[derive(KernelArgs)]
pub struct AttentionTileArgs<'a, T: Element> {
    pub problem: AttentionProblem<'a, T>,
    q: Tiled<'a, T>,
    k: Tiled<'a, T>,
    v: Tiled<'a, T>,
    out: TiledMut<'a, T>,
    log_sum_exp: Option<TiledMut<'a, f32>>,
    partials: Option<AttentionPartials<'a>>,
}

impl<T: Element> AttentionTileArgs<'_, T> {
    /// Even a head of no elements has a log-sum-exp.
    pub fn extent(&self) -> [usize; 4] {
        let [batch, heads, rows, _] = self.out.dims();
        [batch, heads, rows, 1]
    }

    pub fn splits(&self) -> usize {
        self.partials.as_ref().map_or(1, |it| it.sums.dims()[1])
    }
}

pub fn enqueue<T: Float>(
    stream: &Stream,
    args: AttentionArgs<'_, T>,
    outline: &Outline,
    Tiling { instance, splits }: Tiling,
) -> Result<()> {
    let &Outline { all_heads, rows, keys, widths: [depth, width], .. } = outline;
    let (k, v, heads) = (args.k, args.v, all_heads / args.q.shape()[0]);
    let stacked = |cols| [args.q.shape()[0], heads, rows, cols];
    let (q, mut out) = (args.q.reshape(stacked(depth))?, args.out.reshape(stacked(width))?);
    let mut log_sum_exp = args.log_sum_exp.map(|it| it.reshape(stacked(1))).transpose()?;
    let problem = AttentionProblem {
        heads: heads as u32,
        group: (heads / k.shape()[1]) as u32,
        rows: rows as u32,
        queries: args.q.shape()[2] as u32,
        keys: keys as u32,
        scale: args.scale,
        folds_scale: args.bias.is_none() && (1e-20..1e20).contains(&args.scale),
        is_causal: args.causal.is_some(),
        ends_align: args.causal == Some(Causal::BottomRight),
        key_lens: args.key_lens,
        bias: args.bias.map(|bias| bias.reshape(stacked(keys))).transpose()?,
    };
    let mut attend = |partials| {
        let (q, k, v, out) = (q.into(), k.into(), v.into(), out.reborrow().into());
        let log_sum_exp = log_sum_exp.as_mut().map(|it| it.reborrow().into());
        instance.launch(stream, AttentionTileArgs { problem, q, k, v, out, log_sum_exp, partials })
    };
    if splits == 1 {
        return attend(None);
    }
    let (lines, each) = (all_heads * splits * rows, |cols| [all_heads, splits, rows, cols]);
    let mut scratch = stream.scratch(lines * (width + 2))?;
    let (sums, statistics) = scratch.as_slice_mut().split_at(lines * width)?;
    let (mut sums, mut statistics) = (sums.view_mut(each(width))?, statistics.view_mut(each(2))?);
    attend(Some(AttentionPartials {
        sums: sums.reborrow().into(),
        statistics: statistics.reborrow().into(),
    }))?;
    let (sums, statistics) = (sums.as_view(), statistics.as_view());
    let out = out.reborrow();
    let log_sum_exp = log_sum_exp.as_mut().map(ViewMut::reborrow);
    AttentionMerge::launch(
        stream,
        MergeArgs { problem, sums, statistics, out, log_sum_exp, q, k, v },
    )
}

#[derive(KernelArgs)]
struct MergeArgs<'a, T: Element> {
    problem: AttentionProblem<'a, T>,
    sums: View<'a, f32>,
    statistics: View<'a, f32>,
    out: ViewMut<'a, T>,
    log_sum_exp: Option<ViewMut<'a, f32>>,
    q: View<'a, T>,
    k: View<'a, T>,
    v: View<'a, T>,
}

#[kernel(
    source = "device/ops/attention/merge.hpp",
    functor = "attention::Merge",
    constants = [MAX_WIDTH],
    T = [f32, f16, bf16],
    max_threads = 256
)]
struct AttentionMerge<T>;

// SAFETY: only `enqueue` makes the arguments, from checked ones, with partials for each row and split,
// which the kernel before has written. The block is whole warps, and one past the last row returns.
unsafe impl<T: Element> TiledKernel for AttentionMerge<T> {
    type Args<'a> = MergeArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(4 * device.wave_size)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(4).grid_covering(args.sums.shape()[0] * args.sums.shape()[2])
    }
}
