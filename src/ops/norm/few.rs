//! The kernel for few rows, whose time is a few trips to memory.

use super::formula::RowFn;
use super::operands::Operands;
use super::plan::RowPlan;
use crate::ops::axes::Axes;
use crate::prelude::*;

/// `plan` is that of [`FEW`](super::plan::FEW) for these operands and their axes.
pub fn enqueue<'a, F: RowFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
    axes: Axes<5>,
    plan: RowPlan,
    is_aligned: bool,
) -> Result<()> {
    let (line, others) = axes.split_off(0);
    let (rows, _) = others.split_off_last();
    // SAFETY: the kernel reads only the elements of each row.
    let read = |view| unsafe { View::span(view) };
    // SAFETY: and writes only those.
    let write = |view| unsafe { ViewMut::span(view) };
    let args = FewRowsArgs {
        cols: line.len as u32,
        steps: rows.strides.map(|stride| stride as u32),
        x: read(operands.x),
        residual: operands.residual.map(read),
        functor,
        inverse_cols: (1.0 / line.len as f32, 1.0 / line.len as f64),
        y: write(operands.y),
        sum: operands.sum.map(write),
        second: operands.second.map(read),
        rows: rows.len as u32,
        threads: plan.team,
    };
    match is_aligned {
        true => FewRows::<F, true>::launch(stream, args),
        false => FewRows::<F, false>::launch(stream, args),
    }
}

/// In the order of their use.
#[derive(KernelArgs)]
struct FewRowsArgs<'a, A, T: Element> {
    cols: u32,
    /// From one row to the next, for each operand in the order of the axes' strides.
    steps: [u32; 5],
    x: Slice<'a, T>,
    residual: Option<Slice<'a, T>>,
    functor: A,
    inverse_cols: (f32, f64),
    y: SliceMut<'a, T>,
    sum: Option<SliceMut<'a, T>>,
    second: Option<Slice<'a, T>>,
    rows: u32,
    threads: u32,
}

#[kernel(
    source = "tilekit/norm/few.hpp",
    functor = "tilekit::skeletons::rows::FewRows",
    skeleton = RowFn,
    ALIGNED = [true, false],
    max_threads = 1024, min_blocks = 1
)]
struct FewRows<F, const ALIGNED: bool>;

// SAFETY: only `enqueue` makes the arguments, from rows of whole packs that step forwards from the
// start of each slice and are as aligned as the instance says, with a thread for each pack. `RowFn`
// vouches for the functor, which was validated.
unsafe impl<F: RowFn, const ALIGNED: bool> TiledKernel for FewRows<F, ALIGNED> {
    type Args<'a> = FewRowsArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.threads)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.rows))
    }
}
