//! The kernels that keep a row in registers: for few rows, and for very short ones.

use super::formula::RowFn;
use super::operands::Operands;
use super::plan::{NARROW_ELEMENTS, NARROW_THREADS, RowPlan, Rows};
use crate::ops::axes::Axes;
use crate::prelude::*;

/// `plan` is that of [`FEW`](super::plan::FEW) for these operands and their axes.
pub fn enqueue<'a, F: RowFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
    axes: Axes<5>,
    plan: RowPlan,
    described: &Rows,
) -> Result<()> {
    let (line, others) = axes.split_off(0);
    let (rows, _) = others.split_off_last();
    // SAFETY: the kernel reads only the elements of each row.
    let read = |view| unsafe { View::span(view) };
    // SAFETY: and writes only those.
    let write = |view| unsafe { ViewMut::span(view) };
    let args = FewRowsArgs {
        cols: line.len as u32,
        rows: rows.len as u32,
        steps: rows.strides.map(|stride| stride as u32),
        x: read(operands.x),
        residual: operands.residual.map(read),
        functor,
        inverse_cols: (1.0 / line.len as f32, 1.0 / line.len as f64),
        y: operands.y.map(write),
        sum: operands.sum.map(write),
        second: operands.second.map(read),
        block: [plan.team, plan.teams],
    };
    match described.is_aligned {
        _ if described.narrow(stream.device().info()).is_some() => {
            FewRows::<F, 2, NARROW_THREADS>::launch(stream, args)
        }
        true => FewRows::<F, 0, 1024>::launch(stream, args),
        false => FewRows::<F, 1, 1024>::launch(stream, args),
    }
}

/// In the order of their use.
#[derive(KernelArgs)]
struct FewRowsArgs<'a, A, T: Element> {
    cols: u32,
    rows: u32,
    /// From one row to the next, for each operand in the order of the axes' strides.
    steps: [u32; 5],
    x: Slice<'a, T>,
    residual: Option<Slice<'a, T>>,
    functor: A,
    inverse_cols: (f32, f64),
    y: Option<SliceMut<'a, T>>,
    sum: Option<SliceMut<'a, T>>,
    second: Option<Slice<'a, T>>,
    block: [u32; 2],
}

/// The forms are few with all aligned, few, and narrow.
#[kernel(
    source = "tilekit/norm/few.hpp",
    functor = "tilekit::skeletons::rows::FewRows",
    skeleton = RowFn,
    constants = [NARROW_ELEMENTS],
    (FORM, THREADS) = [(0, 1024), (1, 1024), (2, 768)],
    max_threads = THREADS, min_blocks = 1
)]
struct FewRows<F, const FORM: u32, const THREADS: u32>;

// SAFETY: only `enqueue` makes the arguments, from rows that step forwards from the start of each slice,
// and a plan of this form for them, whose teams cover a row. `RowFn` vouches for the functor, which was
// validated.
unsafe impl<F: RowFn, const FORM: u32, const THREADS: u32> TiledKernel
    for FewRows<F, FORM, THREADS>
{
    type Args<'a> = FewRowsArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(args.block[0], args.block[1])
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.rows.div_ceil(block.y)))
    }
}
