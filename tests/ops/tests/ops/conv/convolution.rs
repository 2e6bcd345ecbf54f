//! `Conv`. The inputs are small integers, so every sum is exact.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::harness::*;

#[derive(Debug, Clone, Copy)]
struct Drawn<const N: usize> {
    axes: [Axis; N],
    images: usize,
    groups: usize,
    /// The channels and the filters of a group.
    each: [usize; 2],
    lies: [Lie; 3],
    /// Whether it has a beta, a bias, an activation and a residual.
    has_epilogue: bool,
}

fn plain(axes: [Axis; 2], groups: usize, each: [usize; 2], has_epilogue: bool) -> Drawn<2> {
    Drawn { axes, images: 2, groups, each, lies: [Lie::ChannelsLast; 3], has_epilogue }
}

fn conv<T: Float, const N: usize>(case: &mut Case<'_>, drawn: &Drawn<N>) -> Outcome {
    let Drawn { axes, images, groups, each: [channels, filters], lies, has_epilogue } = *drawn;
    let small = || Values::<T>::integers(-2..=2);
    let x = case.input(
        "x",
        lies[0].of(&shape(images, &axes.map(|it| it.len), groups * channels)),
        small(),
    );
    let weights = case.input(
        "weights",
        lies[1].of(&shape(groups * filters, &axes.map(|it| it.kernel), channels)),
        small(),
    );
    let of_y = shape(images, &axes.map(|it| it.outputs(false)), groups * filters);
    let (bias, old) =
        (case.input("bias", packed([groups * filters]), small()), case.array(&of_y, small()));
    let residual = case.input("residual", lies[0].of(&of_y), small());
    let index = |first: usize, rest: &[usize], lens: [usize; N]| {
        rest.iter().zip(lens).fold(first, |all, (at, len)| all * len + at)
    };
    let [all_x, all_weights] =
        [&x, &weights].map(|it| Vec::from_iter(it.as_slice().iter().map(|&it| wide(it))));
    let windows_of = Array::from_fn(&of_y[1..=N], |output| taps(axes, output));
    let y = case.in_place::<T>("y", lies[2].of(&of_y), &old, |at| {
        let (filter, mut sum) = (at[N + 1], 0.0);
        for (tap, pixel) in &windows_of[&at[1..=N]] {
            let Some(pixel) = pixel else { continue };
            let own = &all_x[(index(at[0], pixel, axes.map(|it| it.len)) * groups
                + filter / filters)
                * channels..];
            let other = &all_weights[index(filter, tap, axes.map(|it| it.kernel)) * channels..];
            sum += (0..channels).map(|i| own[i] * other[i]).sum::<f64>();
        }
        if has_epilogue {
            sum = (sum + 2.0 * wide(old[at]) + wide(bias[[filter]])).max(0.0) + wide(residual[at]);
        }
        Real::from(float::<T>(sum))
    });
    case.launch::<Conv<T>>(|on| {
        let args = ConvArgs::new(windows(axes), on.view(&x), on.view(&weights), on.view_mut(&y))
            .groups(groups);
        match has_epilogue {
            true => args
                .beta(2.0)
                .bias(on.slice(&bias))
                .activation(Activation::Relu)
                .residual(on.view(&residual)),
            false => args,
        }
    })
}

fn on_axes<T: Float, const N: usize>() {
    let lie = || proptest::sample::select(Lie::ALL);
    let each = proptest::prop_oneof![
        Just([1, 1]),
        [lengths(0..=12), lengths(0..=9)],
        [lengths(1..=70), lengths(1..=3)]
    ];
    let cases = (
        [(); N].map(|()| Axis::any()),
        [0..=2usize, 1..=3],
        each,
        [lie(), lie(), lie()],
        proptest::bool::ANY,
    );
    with_any_variants().cases(16).check(
        cases,
        |case, (axes, [images, groups], each, lies, has_epilogue)| {
            conv::<T, N>(case, &Drawn { axes, images, groups, each, lies, has_epilogue })
        },
    );
}

for_types!(any_geometry_and_layout_is_exact: f32 f16 bf16);
fn any_geometry_and_layout_is_exact<T: Float>() {
    on_axes::<T, 1>();
    on_axes::<T, 2>();
}

for_types!(sanitized_every_kernel_is_exact: f32 bf16);
fn sanitized_every_kernel_is_exact<T: Float>() {
    let dilated = Axis { dilation: 2, padding: [1, 3], ..Axis::same(5, 3) };
    let cases = [
        plain([Axis::same(3, 1); 2], 1, [24, 16], true),
        plain([Axis::same(6, 3), dilated], 19, [1, 1], true),
        plain([Axis { stride: 2, ..Axis::same(13, 7) }; 2], 1, [3, 10], true),
        plain([Axis::same(17, 2), Axis::same(9, 3)], 2, [12, 5], true),
        plain([Axis::same(30, 2), dilated], 1, [72, 8], false),
        // The posing device has four multiprocessors, so these take the wider tiles.
        plain([Axis::same(60, 1), Axis::same(8, 2)], 1, [16, 120], false),
        plain([Axis::same(28, 2), Axis::same(9, 1)], 1, [16, 250], true),
    ];
    let is_due = |variant: Variant, device: &DeviceInfo| {
        variant.name() != "hopper" || runs_hopper::<T>(device)
    };
    in_turn(Property::new().variants_due(is_due), &cases, conv::<T, 2>);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_many_tiles_of_each_width_are_exact() {
    std::thread::scope(|scope| {
        for filters in [64, 128, 256] {
            let drawn =
                plain([Axis::same(150, 3), Axis::same(110, 2)], 1, [16, filters], filters == 128);
            scope.spawn(move || in_turn(with_any_variants().on([gpu()]), &[drawn], conv::<f16, 2>));
        }
    });
}

#[test]
fn each_group_of_filters_sees_its_own_channels() -> Result<()> {
    for device in devices() {
        let (x, weights, mut y) = ([1.0f32, 2.0, 4.0, 8.0], [1.0; 12], [0.0; 6]);
        let (x, weights) = (x.view([1, 1, 1, 4])?, weights.view([6, 1, 1, 2])?);
        Conv::run_on(
            device,
            ConvArgs::new(Windows::new([1, 1]), x, weights, y.view_mut([1, 1, 1, 6])?).groups(2),
        )?;
        assert_eq!(y, [3.0, 3.0, 3.0, 12.0, 12.0, 12.0]);
    }
    Ok(())
}

#[test]
fn a_nan_stays_in_the_windows_that_hold_it() {
    with_any_variants().example(|case| {
        let values =
            Array::from_fn(
                [2, 4, 4, 16],
                |at| if at[..3] == [0, 3, 3] { f16::NAN } else { f16::ZERO },
            );
        let x = case.input("x", packed(values.shape()), Values::given(values.as_slice()));
        let weights = case.input::<f16>("weights", packed([1, 3, 3, 16]), Values::integers(1..=1));
        let y = case.output("y", packed([2, 4, 4, 1]), |at| {
            if at[0] == 0 && at[1] >= 2 && at[2] >= 2 { f16::NAN } else { f16::ZERO }
        });
        let windows = windows([Axis::same(4, 3); 2]);
        case.launch::<Conv<f16>>(|on| {
            ConvArgs::new(windows, on.view(&x), on.view(&weights), on.view_mut(&y))
        })
    });
}

#[test]
fn misfits_are_refused_with_their_numbers() {
    let run = |kernel: usize, each: usize, outputs: usize, groups: usize| {
        let (zeros, mut y) = ([0.0f32], [0.0; 64]);
        let (x, weights) = (
            zeros.view([1])?.broadcast([1, 4, 6])?,
            zeros.view([1])?.broadcast([6, kernel, each])?,
        );
        let y = y[..6 * outputs].view_mut([1, outputs, 6])?;
        Conv::run(ConvArgs::new(Windows::new([kernel]).padding([1]), x, weights, y).groups(groups))
    };
    assert_says(run(7, 6, 1, 1), &["span 7 elements", "has 4, or 6 with its padding"]);
    assert_says(run(3, 6, 4, 4), &["`groups` is 4", "6 channels"]);
    assert_says(run(3, 6, 4, 2), &["`weights` is [6, 3, 6]", "must be 3"]);
    assert_says(run(3, 6, 5, 1), &["`y` is [1, 5, 6]", "[1, 4, 6]"]);
    assert_says(Windows::new([2]).stride([0]).outputs([5]), &["the stride 0"]);
}

#[test]
fn an_infinite_weight_on_the_padding_gives_a_nan_in_every_variant() {
    with_any_variants().example(|case| {
        let x = case.input::<f32>("x", packed([1, 2, 2, 1]), Values::integers(1..=1));
        let weights = case.input(
            "weights",
            packed([1, 2, 2, 1]),
            Values::given([f32::INFINITY, 1.0, 1.0, 1.0]),
        );
        let y = case.output("y", packed([1, 2, 2, 1]), |at| {
            if at[1] * at[2] == 0 { f32::NAN } else { f32::INFINITY }
        });
        let windows = windows([Axis::same(2, 2); 2]);
        case.launch::<Conv<f32>>(|on| {
            ConvArgs::new(windows, on.view(&x), on.view(&weights), on.view_mut(&y))
        })
    });
}
