//! Checked arguments as the kernels take them, and the kernel that joins parts of the keys.

use bytemuck::Pod;

use super::args::{AttentionArgs, Causal};
use crate::layout::Layout;
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// Up to so many queries, the heads that share their keys are stacked into one matrix, so that the
/// keys are read once for all. No kernel's tile has fewer rows.
const MAX_STACKED_QUERIES: usize = 64;

/// The sizes from which a kernel is chosen.
pub struct Outline {
    /// The heads of `q` in each matrix.
    stack: usize,
    /// The matrices of all entries.
    pub all_heads: usize,
    pub rows: usize,
    pub keys: usize,
    /// The head sizes of `k` and of `v`.
    pub widths: [usize; 2],
    /// Whether the bias, if there is one, is contiguous along the keys.
    pub has_dense_bias: bool,
}

impl Outline {
    /// The arguments have been checked.
    pub fn of<T: Float>(args: &AttentionArgs<'_, T>) -> Self {
        let (q, v) = (args.q.shape(), args.v.shape());
        let (bias, queries) = (args.bias.as_ref().map(View::strides), q[2]);
        let statistics = args.log_sum_exp.as_ref().map(ViewMut::strides);
        let by_query = [Some(args.q.strides()), Some(args.out.strides()), bias, statistics];
        let joins = |strides: &[isize]| {
            queries == 1 || strides[2].checked_mul(queries as isize) == Some(strides[1])
        };
        let stacks = queries <= MAX_STACKED_QUERIES && by_query.into_iter().flatten().all(joins);
        let stack = if stacks && q[1] > v[1] { q[1] / v[1] } else { 1 };
        // A taller stack would pass the limit on a sequence.
        let stack = if stack < 1 << 20 { stack } else { 1 };
        Self {
            stack,
            all_heads: q[0] * q[1] / stack,
            rows: queries * stack,
            keys: v[2],
            widths: [q[3], v[3]],
            has_dense_bias: bias.is_none_or(|strides| strides[3] == 1 || v[2] == 1),
        }
    }

    /// The least of the head sizes that kernels are built for.
    pub fn width(&self) -> usize {
        self.widths[0].max(self.widths[1]).next_power_of_two().max(32)
    }

    /// The tiles of `rows` rows in each matrix, and the tasks that all their parts make.
    pub fn tasks(&self, rows: usize, parts: usize) -> Result<[u32; 2]> {
        let tiles = self.rows.div_ceil(rows);
        let count = self.all_heads * tiles * parts;
        if count >= 1 << 31 {
            let problem = format!("has {count} tiles of {rows} queries, and the limit is 2³¹ - 1");
            return Err(Error::invalid_argument("q", problem));
        }
        Ok([tiles as u32, count as u32])
    }

    fn stacked(&self, shape: &[usize], strides: &[isize]) -> Result<Layout> {
        let (mut own_shape, mut own_strides, rank) = ([1; 4], [0; 4], shape.len());
        own_shape[..rank].copy_from_slice(shape);
        own_strides[..rank].copy_from_slice(strides);
        own_shape[1..3].copy_from_slice(&[shape[1] / self.stack, self.rows]);
        own_strides[1] = if own_shape[1] > 1 { strides[1] * self.stack as isize } else { 0 };
        own_strides[2] = strides[if shape[2] == 1 { 1 } else { 2 }];
        Layout::strided(&own_shape, &own_strides)
    }

    fn view<'a, T: Pod>(&self, view: View<'a, T>) -> Result<View<'a, T>> {
        view.rearranged(self.stacked(view.shape(), view.strides())?)
    }

    fn view_mut<'a, T: Pod>(&self, view: ViewMut<'a, T>) -> Result<ViewMut<'a, T>> {
        let layout = self.stacked(view.shape(), view.strides())?;
        view.rearranged(layout)
    }
}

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
