//! The kernel for one filter a channel.

use super::problem::Problem;
use super::windows::WindowAxis;
use crate::ops::EpilogueFn;
use crate::ops::axes::PACK_BYTES;
use crate::ops::gemm::epilogue::reborrow;
use crate::ops::padding::in_whole_packs;
use crate::prelude::*;

/// The pixels of a line that one thread has.
const DEPTHWISE_RUN: usize = 4;

pub fn enqueue<F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'_>,
    mut problem: Problem<'_, F::Input, F::Output>,
) -> Result<()> {
    let (mut x_room, mut weights_room) = (None, None);
    let weights = problem.weights.reshape(&problem.weights.shape()[..3])?.permute([1, 2, 0])?;
    let runs = problem.y.shape()[2].div_ceil(DEPTHWISE_RUN);
    let args = DepthwiseArgs {
        runs: problem.y.shape()[0] * problem.y.shape()[1] * runs,
        runs_a_line: crate::divisor(runs),
        axes: problem.axes,
        x: in_whole_packs(stream, problem.x, &mut x_room)?,
        weights: in_whole_packs(stream, weights, &mut weights_room)?,
        c: problem.y.reborrow(),
        functor: reborrow::<F>(&mut functor),
    };
    Depthwise::<F>::launch(stream, args)
}

#[derive(KernelArgs)]
struct DepthwiseArgs<'a, A, T: Element, O: Element> {
    runs: usize,
    runs_a_line: [u32; 3],
    axes: [WindowAxis; 2],
    x: View<'a, T>,
    weights: View<'a, T>,
    c: ViewMut<'a, O>,
    functor: A,
}

#[kernel(
    source = "tilekit/conv/depthwise.hpp",
    functor = "tilekit::skeletons::conv::Depthwise",
    skeleton = EpilogueFn,
    constants = [DEPTHWISE_RUN],
    max_threads = 128
)]
struct Depthwise<F>;

// SAFETY: only `enqueue` makes the arguments, from a problem, with inputs in whole packs. A thread has its own
// outputs, which are clipped, and reads only the taps that lie in `x`. `EpilogueFn` vouches for the functor.
unsafe impl<F: EpilogueFn> TiledKernel for Depthwise<F> {
    type Args<'a> = DepthwiseArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.runs * (args.x.shape()[3] * size_of::<F::Input>() / PACK_BYTES))
    }
}
