//! Looking at and overriding a launch's geometry.

use runtime_tests::*;
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

fn line(grid: u32, block: u32) -> Geometry {
    Geometry::new().grid(Dim3::x(grid)).block(Dim3::x(block))
}

#[test]
fn the_plan_follows_the_block() -> Result<()> {
    let mut host = vec![0; 10_000];
    let args = IncrementArgs { x: (&mut host).into() };
    let plan = |geometry| Increment::plan(device(), &args, geometry).map(|plan| plan.to_string());
    assert_eq!(plan(Geometry::new())?, "grid(40), block(256)");
    assert_eq!(plan(Geometry::new().block(Dim3::x(100)))?, "grid(100), block(100)");
    assert_eq!(plan(Geometry::new().grid(Dim3::x(41)))?, "grid(41), block(256)");
    Ok(())
}

#[test]
fn what_a_kernel_does_not_allow_is_refused() -> Result<()> {
    let stream = stream();
    let (mut x, mut y) = (stream.zeros(100)?, stream.zeros(100)?);
    let mut launch =
        |geometry| Increment::launch_with(&stream, IncrementArgs { x: x.as_slice_mut() }, geometry);
    assert_says(launch(line(3, 32)), &["Increment: grid(3) is refused", "grid(4)"]);
    assert_says(launch(line(1, 1000)), &["`max_threads` is 512"]);
    assert_says(launch(Geometry::new().block(Dim3::xy(10, 10))), &["lines along x"]);
    assert_says(launch(Geometry::new().grid(Dim3::xy(1, 2))), &["grid(1, 2) is refused"]);
    [line(1, 100), line(100, 1), line(9, 32)].into_iter().try_for_each(launch)?;
    assert_eq!(stream.download(&x)?, [3; 100]);

    let args = RelayArgs { from: x.as_slice(), to: y.as_slice_mut() };
    assert_says(Relay::plan(device(), &args, line(1, 128)), &["only its own, block(256)"]);
    assert_says(Relay::plan(device(), &args, line(2, 256)), &["grid(1) alone"]);
    Ok(())
}

#[test]
fn sanitized_a_grid_stride_kernel_is_right_on_any_line() -> Result<()> {
    let stream = stream();
    let host: Vec<u32> = (0..1030).collect();
    let a = stream.upload(&host)?;
    for geometry in [line(1, 1), line(3, 7), line(2, 1024), line(50, 33)] {
        let mut c = stream.zeros(1029)?;
        VectorAdd::launch_with(
            &stream,
            VectorAddArgs::new(a.slice(1..)?, a.slice(..1029)?, &mut c),
            geometry,
        )?;
        assert!(stream.download(&c)?.into_iter().eq((0..1029).map(|i| 2 * i + 1)));
        let args = VectorAddArgs::new(a.slice(1..)?, a.slice(1..)?, &mut c);
        assert_says(VectorAdd::launch_with(&stream, args, line(0, 32)), &["grid(0) is refused"]);
    }
    Ok(())
}

#[test]
fn the_best_occupancy_fills_a_multiprocessor_with_an_allowed_block() -> Result<()> {
    let (mut x, mut y) = ([0; 100], [0; 100]);
    let block = Increment::best_occupancy_block(device(), &IncrementArgs { x: (&mut x).into() })?;
    let info = device().info();
    assert!(block.x <= 512 && block.x.is_multiple_of(info.wave_size));
    assert!(info.max_threads_per_multiprocessor.is_multiple_of(block.x), "{block}");
    let fixed = RelayArgs { from: (&x).into(), to: (&mut y).into() };
    assert_eq!(Relay::best_occupancy_block(device(), &fixed)?, Dim3::x(256));
    Ok(())
}
