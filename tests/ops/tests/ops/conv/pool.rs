//! `Pool`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::harness::*;

fn on_axes<T: Float, const N: usize>() {
    use proptest::sample::select;
    let pooling =
        select(&[Pooling::Max, Pooling::Max, Pooling::Average, Pooling::AverageInside][..]);
    let layout =
        proptest::prop_oneof![(Just(8), Just(Lie::ChannelsLast)), (0..=3usize, select(Lie::ALL))];
    let cases = ([(); N].map(|()| Axis::any()), pooling, layout, [proptest::bool::ANY; 2]);
    Property::new().cases(10).check(
        cases,
        |case, (axes, pooling, (channels, lie), [rounds_up, has_indices])| {
            let (lens, of_y) =
                (axes.map(|it| it.len), shape(2, &axes.map(|it| it.outputs(rounds_up)), channels));
            let values = Values::<T>::integers(-9..=-1).with([T::nan(), T::neg_infinity()]);
            let x = case.input("x", lie.of(&shape(2, &lens, channels)), values);
            let inside = |at: &[usize]| {
                let pixels = taps(axes, &at[1..=N]).into_iter().filter_map(|it| it.1);
                Vec::from_iter(pixels.map(|pixel| {
                    let index = pixel.iter().zip(lens).fold(0, |all, (at, len)| all * len + at);
                    (x[&shape(at[0], &pixel, at[N + 1])[..]], index as i64)
                }))
            };
            let greatest = |at: &[usize]| {
                let first = inside(at)
                    .into_iter()
                    .reduce(|a, b| if a.0.is_nan() || b.0 <= a.0 { a } else { b });
                first.unwrap_or((T::neg_infinity(), -1))
            };
            let y = case.output::<T>("y", lie.of(&of_y), |at| {
                let padded = |i: usize| {
                    let end = (axes[i].len + axes[i].padding[1]) as isize;
                    (0..axes[i].kernel).filter(|&tap| axes[i].place(at[1 + i], tap) < end).count()
                };
                let count = if pooling == Pooling::Average {
                    (0..N).map(padded).product()
                } else {
                    inside(at).len()
                };
                let mean = inside(at).iter().map(|it| wide(it.0)).sum::<f64>() / count as f64;
                if pooling == Pooling::Max {
                    Expected::from(greatest(at).0)
                } else {
                    (Real::from(mean) + 0.0).into()
                }
            });
            let indices = (has_indices && pooling == Pooling::Max)
                .then(|| case.output("indices", lie.of(&of_y), |at| greatest(at).1));
            case.launch::<Pool<T>>(|on| {
                let windows = if rounds_up { windows(axes).ceil_mode() } else { windows(axes) };
                let args = PoolArgs::new(pooling, windows, on.view(&x), on.view_mut(&y));
                indices.iter().fold(args, |args, it| args.indices(on.view_mut(it)))
            })
        },
    );
}

for_types!(sanitized_it_matches_its_reference: f32 f64 f16 bf16);
fn sanitized_it_matches_its_reference<T: Float>() {
    on_axes::<T, 1>();
    on_axes::<T, 2>();
    on_axes::<T, 3>();
}

#[test]
fn no_window_starts_in_the_padding_and_a_dilated_one_skips_it() -> Result<()> {
    let pairs = Windows::new([2]).stride([2]).ceil_mode();
    let cases: [(_, _, &[f32], &[f32]); 3] = [
        (Pooling::Max, pairs.padding([1]), &[-1.0, -2.0, -3.0], &[-1.0, -2.0]),
        (Pooling::Average, pairs, &[2.0, 4.0, 6.0], &[3.0, 6.0]),
        (
            Pooling::Max,
            Windows::new([2]).dilation([2]).padding([1]),
            &[9.0, 1.0, 2.0, 3.0],
            &[1.0, 9.0, 3.0, 2.0],
        ),
    ];
    for (device, (pooling, windows, x, due)) in
        devices().iter().flat_map(|device| cases.map(|it| (device, it)))
    {
        let [outputs] = windows.outputs([x.len()])?;
        let mut y = vec![0.0; outputs];
        Pool::run_on(
            device,
            PoolArgs::new(pooling, windows, x.view([1, x.len(), 1])?, y.view_mut([1, outputs, 1])?),
        )?;
        assert_eq!(y, due, "on {device}");
    }
    Ok(())
}

for_types!(the_mean_of_a_large_window_keeps_its_digits: f32 f16 bf16);
fn the_mean_of_a_large_window_keeps_its_digits<T: Float>() {
    let (x, mut y) = ([float::<T>(0.1)], [T::zero()]);
    let image = x.view([1]).unwrap().broadcast([1, 2048, 2048, 1]).unwrap();
    Pool::run(PoolArgs::new(
        Pooling::Average,
        Windows::new([2048; 2]),
        image,
        y.view_mut([1; 4]).unwrap(),
    ))
    .unwrap();
    assert!((wide(y[0]) - wide(x[0])).abs() < 2e-8, "{y:?}");
}
