//! The other ways into an op than `launch`: `enqueue`, `applies` and the tuner.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;
use tilekit::timing::Timer;
use tilekit::tune::Tuner;

/// Calls `$check!(Op, arguments)` for each op on views. Its operands are `$x`, of 1 × 4, and `$y`.
macro_rules! each_op_on_views {
    ($check:ident, $stream:ident, $x:ident, $y:expr) => {
        let (square, first) = ($x.broadcast([4, 4])?, $stream.zeros::<i32>(1)?);
        $check!(Binary<f32>, BinaryArgs::new(Operator::Add, $x, $x, $y));
        $check!(Unary<f32>, UnaryArgs::new(Function::Exp, $x, $y));
        $check!(Cast<f32, f32>, CastArgs::new($x, $y));
        $check!(Transpose<f32>, TransposeArgs::new($x.t(), $y));
        $check!(Permute<f32>, PermuteArgs::new($x, [0, 1], $y));
        $check!(Gather<f32, i32>, GatherArgs::new($x, &first, $y));
        $check!(Reduce<f32, f32>, ReduceArgs::new(Reduction::Sum, $x.broadcast([2, 1, 4])?, $y).axis(0));
        $check!(Scan<f32>, ScanArgs::new($x, $y));
        $check!(Clamp<f32>, ClampArgs::new($x, 0.0, 1.0, $y));
        $check!(Sort<f32>, SortArgs::new($x, $y));
        $check!(Softmax<f32>, SoftmaxArgs::new($x, $y));
        $check!(LayerNorm<f32>, LayerNormArgs::new($x, $y));
        $check!(RmsNorm<f32>, RmsNormArgs::new($x, $y));
        $check!(Gemm<f32, f32>, GemmArgs::new($x, square, $y));
        let heads = $x.broadcast([1, 1, 1, 4])?;
        $check!(Attention<f32>, {
            let y: ViewMut<'_, f32> = $y;
            let shape = [1, 1, 1, y.len()];
            AttentionArgs::new(heads, heads, heads, y.reshape(shape)?)
        });
    };
}

#[test]
fn enqueue_refuses_the_arguments_that_launch_refuses() -> Result<()> {
    let stream = Device::best()?.stream()?;
    macro_rules! check {
        ($op:ty, $args:expr) => {
            let refusal = <$op>::launch(&stream, $args).expect_err(stringify!($op));
            for &variant in <$op>::VARIANTS {
                // Its answer means nothing for such arguments, but it must not panic.
                <$op>::applies(variant, &$args, stream.device());
                assert_eq!(<$op>::enqueue(&stream, $args, variant), Err(refusal.clone()));
            }
        };
    }
    let (floats, mut y) = (stream.zeros::<f32>(4)?, stream.zeros::<f32>(3)?);
    let x = floats.view([1, 4])?;
    each_op_on_views!(check, stream, x, y.view_mut([1, 3])?);
    check!(VectorAdd<f32>, VectorAddArgs::new(&floats, &floats, &mut y));
    check!(VectorMul<f32>, VectorMulArgs::new(&floats, &floats, &mut y));
    check!(ScalarAdd<f32>, ScalarAddArgs::new(&floats, 1.0, &mut y));
    let mut host = [0.0; 3];
    check!(Fill<f32>, FillArgs::new(1.0, &mut host));
    check!(Iota<f32>, IotaArgs::new(&mut host));

    let (halves, mut c) = (stream.zeros::<f16>(4)?, stream.zeros::<f16>(3)?);
    let (a, codes, mut bytes) = (halves.view([1, 4])?, stream.zeros::<i8>(16)?, stream.zeros(3)?);
    let (b, sizes) = (a.broadcast([4, 4])?, stream.upload(&[1])?);
    let weights = PackedWeights::new(&stream, Weights::int4(codes.view([4, 4])?, x, 32))?;
    type Plain = QuantLinear<f16, f16, f16>;
    check!(ScaledGemm<Plain>, ScaledGemmArgs::new(a, b, c.view_mut([1, 3])?));
    check!(PackedGemm<Plain>, PackedGemmArgs::new(a, &weights, c.view_mut([1, 3])?));
    let each = b.broadcast([1, 4, 4])?;
    check!(GroupedGemm<Plain>, GroupedGemmArgs::new(a, each, &sizes, c.view_mut([1, 3])?));
    check!(Quantize<f32, i8>, QuantizeArgs::new(x, bytes.view_mut([1, 3])?, &mut y, Grain::Row));

    let (six, two, mut z) = (stream.upload(&[6])?, stream.upload(&[2])?, stream.zeros(1)?);
    check!(Binary<i32>, BinaryArgs::new(Operator::Atan2, &six, &two, &mut z));
    check!(Reduce<i32, i32>, ReduceArgs::new(Reduction::Max, six.slice(..0)?, z.view_mut([])?));
    assert_eq!(stream.download(&z)?, [0]);
    Ok(())
}

#[test]
fn enqueue_takes_just_the_variants_that_apply() -> Result<()> {
    let stream = Device::best()?.stream()?;
    macro_rules! check {
        ($op:ty, $args:expr) => {
            let usable = <$op>::variants(stream.device(), &$args)?;
            for &variant in <$op>::VARIANTS.iter().chain([&Variant::portable("unknown")]) {
                let outcome = <$op>::enqueue(&stream, $args, variant);
                assert_eq!(outcome.is_ok(), usable.contains(&variant), "{}", stringify!($op));
                assert_eq!(outcome, <$op>::launch_variant(&stream, $args, variant));
            }
        };
    }
    let (floats, mut y) = (stream.zeros::<f32>(4)?, stream.zeros::<f32>(4)?);
    let x = floats.view([1, 4])?;
    each_op_on_views!(check, stream, x, y.view_mut([1, 4])?);
    check!(VectorAdd<f32>, VectorAddArgs::new(&floats, &floats, &mut y));
    check!(VectorMul<f32>, VectorMulArgs::new(&floats, &floats, &mut y));
    check!(ScalarAdd<f32>, ScalarAddArgs::new(&floats, 1.0, &mut y));
    check!(Fill<f32>, FillArgs::new(1.0, &mut y));
    check!(Iota<f32>, IotaArgs::new(&mut y));
    Ok(())
}

#[test]
fn every_op_can_be_tuned_at_any_stride_of_an_axis_that_takes_no_step() -> Result<()> {
    let tuner = Tuner::in_memory().timer(Timer::new().samples(1).warm_up(0)).progress(false);
    for (device, stride) in devices().iter().flat_map(|it| [(it, isize::MAX), (it, -isize::MAX)]) {
        let stream = device.stream()?;
        macro_rules! check {
            ($op:ty, $args:expr) => {
                let report = tuner.tune::<$op>(&stream, &$args)?;
                assert!(report.candidates.iter().all(|it| it.outcome.is_ok()), "{report}");
            };
        }
        let (floats, mut y) = (stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?, stream.zeros(4)?);
        let x = floats.as_slice().view_strided([1, 4], [stride, 1])?;
        each_op_on_views!(
            check,
            stream,
            x,
            y.as_slice_mut().view_strided_mut([1, 4], [stride, 1])?
        );
    }
    Ok(())
}
