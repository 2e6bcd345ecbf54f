//! `run` on host data.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

#[test]
fn host_slices_at_any_offset_and_their_neighbours() -> Result<()> {
    let x: Vec<u8> = (0..=255).cycle().take(700).collect();
    for (device, offset) in devices().iter().flat_map(|it| [(it, 0), (it, 1), (it, 13)]) {
        let mut y = vec![0xee; 700];
        let (a, b, c) = (&x[offset..][..600], &x[5..605], &mut y[2 * offset..][..600]);
        VectorMul::run_on(device, VectorMulArgs::new(a, b, c))?;
        let products: Vec<_> = a.iter().zip(b).map(|(a, b)| a.wrapping_mul(*b)).collect();
        assert_eq!(y, [vec![0xee; 2 * offset], products, vec![0xee; 100 - 2 * offset]].concat());
    }
    Ok(())
}

/// Doubles the first row of a matrix into the last, and skips the others.
struct DoubleIntoLastRow;

#[derive(OpArgs)]
struct DoubleIntoLastRowArgs<'a> {
    matrix: SliceMut<'a, i32>,
    cols: usize,
}

impl Launch for DoubleIntoLastRow {
    type Arguments<'a> = DoubleIntoLastRowArgs<'a>;

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, _variant: Variant) -> Result<()> {
        let last_start = args.matrix.len() - args.cols;
        let (others, last) = args.matrix.split_at(last_start)?;
        let first = others.as_slice().slice(..args.cols)?;
        VectorAdd::launch(stream, VectorAddArgs::new(first, first, last))
    }
}

#[test]
fn outputs_that_an_op_reads_or_skips_are_preserved() -> Result<()> {
    for device in devices() {
        let mut matrix = [1, 2, 3, 4, 5, 6];
        let args = DoubleIntoLastRowArgs { matrix: (&mut matrix).into(), cols: 2 };
        DoubleIntoLastRow::run_on(device, args)?;
        assert_eq!(matrix, [1, 2, 3, 4, 2, 4], "on {device}");
    }
    Ok(())
}

struct CopyView;

#[derive(OpArgs)]
struct CopyViewArgs<'a> {
    x: View<'a, i32>,
    y: ViewMut<'a, i32>,
}

impl Launch for CopyView {
    type Arguments<'a> = CopyViewArgs<'a>;

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, _variant: Variant) -> Result<()> {
        stream.copy(args.y, args.x)
    }
}

#[test]
fn the_gaps_of_a_strided_output_are_preserved() -> Result<()> {
    for device in devices() {
        let (source, mut target) = ([1, 2, 3, 4], [-1, -2, -3, -4, -5, -6, -7, -8]);
        let (x, y) = (source.view([2, 2])?.t(), target.view_mut([2, 4])?.narrow(1, 1..3)?.flip(0)?);
        CopyView::run_on(device, CopyViewArgs { x, y })?;
        assert_eq!(target, [-1, 2, 4, -4, -5, 1, 3, -8], "on {device}");
    }
    Ok(())
}

#[test]
fn empty_outputs_are_no_work() -> Result<()> {
    let (none, mut out) = ([0.0f32; 0], [0.0f32; 0]);
    for device in devices() {
        VectorAdd::run_on(device, VectorAddArgs::new(&none, &none, &mut out))?;
        VectorMul::run_on(device, VectorMulArgs::new(&none, &none, &mut out))?;
        ScalarAdd::run_on(device, ScalarAddArgs::new(&none, 1.0, &mut out))?;
        Fill::run_on(device, FillArgs::new(1.0, &mut out))?;
        Iota::run_on(device, IotaArgs::new(&mut out))?;
        let args = VectorAddArgs::new(&none, &none, &mut out);
        assert_eq!(VectorAdd::plan(device, &args, Geometry::new())?.grid.count(), 0);
    }
    Ok(())
}
