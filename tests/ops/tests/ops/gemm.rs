//! `Gemm`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// How an operand lies.
#[derive(Debug, Clone, Copy)]
enum Lie {
    /// Row-major, with rows padded to aligned packs.
    Rows,
    /// The same by columns.
    Columns,
    /// And from an element past an aligned address.
    ShiftedColumns,
    Packed,
    Any,
}

impl Lie {
    fn of(self, batch: &[usize], rows: usize, cols: usize) -> Placement {
        let shape = [batch, &[rows, cols]].concat();
        let (inner, len) = match self {
            Self::Rows => ([cols.next_multiple_of(8), 1], rows * cols.next_multiple_of(8)),
            Self::Columns | Self::ShiftedColumns => {
                ([1, rows.next_multiple_of(8)], cols * rows.next_multiple_of(8))
            }
            Self::Packed => return packed(shape),
            Self::Any => return strided(shape),
        };
        let outer = (0..batch.len()).map(|axis| len * batch[axis + 1..].iter().product::<usize>());
        let strides = Vec::from_iter(outer.chain(inner).map(|stride| stride.max(1) as isize));
        packed(shape).strides(strides).offset(matches!(self, Self::ShiftedColumns).into())
    }
}

#[derive(Debug, Clone)]
struct Drawn {
    /// Of `c`, and whether `a` and `b` have each of its axes or are broadcast.
    batch: Vec<(usize, [bool; 2])>,
    sizes: [usize; 3],
    lies: [Lie; 3],
    /// The bits turn on alpha, beta, a bias and a residual. With the last, the value before the activation is stored too.
    options: u8,
    activation: Option<Activation>,
    /// In place of each variant.
    configuration: Option<&'static str>,
}

impl Drawn {
    fn plain(sizes: [usize; 3], lies: [Lie; 3]) -> Self {
        Self { batch: Vec::new(), sizes, lies, options: 0, activation: None, configuration: None }
    }
}

const ALIGNED: [Lie; 3] = [Lie::Rows, Lie::Columns, Lie::Rows];

fn products() -> impl Strategy<Value = Drawn> {
    let lie = || proptest::sample::select(&[Lie::Rows, Lie::Columns, Lie::Packed, Lie::Any][..]);
    let axis = (1..=3usize, [proptest::bool::ANY; 2]);
    let one = |sizes| (Just(Vec::new()), sizes);
    let extents = proptest::prop_oneof![
        one([lengths(0..=140), lengths(0..=140), lengths(0..=70)]),
        one([lengths(1..=20), lengths(1..=40), lengths(500..=700)]),
        (
            proptest::collection::vec(axis, 1..=3),
            [lengths(1..=9), lengths(1..=20), lengths(1..=40)]
        ),
    ];
    (extents, [lie(), lie(), lie()], 0..32u8).prop_map(|((batch, sizes), lies, options)| {
        let activation = (options >= 16).then_some(Activation::Relu);
        Drawn { batch, options, activation, ..Drawn::plain(sizes, lies) }
    })
}

pub fn activate(activation: Option<Activation>, x: Real) -> Real {
    let sigmoid = |x: Real| Real::from(1.0) / ((-x).exp() + 1.0);
    let normal = |x: f64| (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0;
    match activation {
        None => x,
        Some(Activation::Relu) => x.max(0.0),
        Some(Activation::Gelu) => x * x.apply(normal, 4.0).within(2e-7),
        Some(Activation::GeluTanh) => x * sigmoid((x + x * x * x * 0.044715) * 1.5957691216057308),
        Some(_) => x * sigmoid(x),
    }
}

/// With `exact`, the inputs are small integers, so every sum is exact and so must the output be.
fn gemm<T: Float, O: Float>(case: &mut Case<'_>, drawn: &Drawn, exact: bool) -> Outcome {
    let Drawn { sizes: [m, n, k], lies, options, activation, .. } = *drawn;
    let batch = Vec::from_iter(drawn.batch.iter().map(|axis| axis.0));
    let own = |input: usize| {
        Vec::from_iter(drawn.batch.iter().map(|(len, has)| if has[input] { *len } else { 1 }))
    };
    fn values<T: Float>(exact: bool) -> Values<T> {
        if exact { Values::integers(-3..=3) } else { Values::within(-1.0..=1.0) }
    }
    let has = |option: u8| options >> option & 1 == 1;
    let (alpha, beta) = (if has(0) { -0.5 } else { 1.0 }, if has(1) { 2.0 } else { 0.0 });
    let a = case.input::<T>("a", lies[0].of(&own(0), m, k), values(exact));
    let b = case.input::<T>("b", lies[1].of(&own(1), k, n), values(exact));
    let bias = has(2).then(|| case.input::<O>("bias", packed([n]), values(exact)));
    let residual =
        has(3).then(|| case.input::<O>("residual", lies[0].of(&own(0), m, n), values(exact)));
    // Unless it is scaled and added, what `c` holds must not matter.
    let old = if has(1) { values(exact) } else { Values::<O>::any() };
    let old = case.array([&batch[..], &[m, n]].concat(), old);
    let reals = [a.reals(), b.reals()];
    let linear = |at: &[usize]| {
        let [row, col] = at[batch.len()..] else { unreachable!() };
        let matrix = |input: usize| {
            let axes = drawn.batch.iter().zip(at).filter(|((_, has), _)| has[input]);
            axes.fold(0, |index, ((len, _), at)| index * len + at)
        };
        let left = &reals[0].as_slice()[(matrix(0) * m + row) * k..][..k];
        let right = &reals[1].as_slice()[matrix(1) * k * n..];
        let mut y = (0..k).map(|i| left[i] * right[i * n + col]).sum::<Real>() * alpha;
        if has(1) {
            y = y + old.at(at) * beta;
        }
        let added = residual.as_ref().map(|it| it.as_slice()[(matrix(0) * m + row) * n + col]);
        (y + bias.as_ref().map_or(0.0.into(), |bias| bias.at([col])), added)
    };
    let results = Array::from_fn(old.shape(), linear);
    let expect = |y: Real| if exact { Expected::from(float::<O>(y.value())) } else { y.into() };
    let c = case.in_place::<O>("c", lies[2].of(&batch, m, n), &old, |at| {
        let (y, added) = results[at];
        expect(added.into_iter().fold(activate(activation, y), |y, term| y + term))
    });
    let before = has(3).then(|| {
        case.output::<O>("before", lies[0].of(&batch, m, n), |at| {
            // An exact zero may have either sign.
            let y = results[at].0;
            if exact { Real::from(float::<O>(y.value())) } else { y }
        })
    });
    fn typed<T: Float, O: Float, F: for<'m> Fn(&Memory<'m>) -> GemmArgs<'m, T, O>>(it: F) -> F {
        it
    }
    let args = typed::<T, O, _>(|on| {
        let mut args = GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c));
        if let Some(bias) = &bias {
            args = args.bias(on.slice(bias));
        }
        if let Some(activation) = activation {
            args = args.activation(activation);
        }
        if let Some(residual) = &residual {
            args = args.residual(on.view(residual));
        }
        if let Some(before) = &before {
            args = args.before_activation(on.view_mut(before));
        }
        args.alpha(alpha).beta(beta)
    });
    let Some(name) = drawn.configuration else { return case.launch::<Gemm<T, O>>(args) };
    let mut is_reached = false;
    let is_wanted = |variant: Variant| {
        is_reached |= variant.to_string() == name;
        variant.to_string() == name
    };
    case.launch_configurations::<Gemm<T, O>>(is_wanted, args)?;
    assert!(is_reached, "{name} does not apply");
    Ok(())
}

fn on_each<T: Float, O: Float>(property: Property, cases: &[Drawn], exact: bool) {
    in_turn(property, cases, |case, drawn| gemm::<T, O>(case, drawn, exact));
}

fn is_due<T>(variant: Variant, device: &DeviceInfo) -> bool {
    match variant.name() {
        "hopper" if size_of::<T>() == 8 => runs_hopper::<f16>(device),
        "hopper" | "hopper-split" => runs_hopper::<T>(device),
        "few" => device.arch == "sm_90",
        // Where `few` runs, a split is seldom the quickest. `configurations` forces it.
        "portable-split" => !device.arch.starts_with("sm_"),
        "host" => device.id == "cpu",
        _ => true,
    }
}

fn every_variant<T: Float, O: Float>() {
    let all = |drawn| Drawn { options: 15, activation: Some(Activation::Relu), ..drawn };
    let cases = [
        all(Drawn::plain([70, 136, 72], ALIGNED)),
        Drawn::plain([17, 67, 133], [Lie::Columns, Lie::Packed, Lie::Packed]),
        all(Drawn::plain([3, 9, 4100], ALIGNED)),
        Drawn::plain([5, 35, 1096], ALIGNED),
        Drawn {
            batch: vec![(2, [true, false]), (2, [false, true])],
            ..Drawn::plain([2, 5, 4100], ALIGNED)
        },
    ];
    on_each::<T, O>(Property::new().variants_due(is_due::<T>), &cases, true);
}

fn sanitized_every_variant_is_exact_on_integers<T: Float>() {
    every_variant::<T, T>();
}
for_types!(sanitized_every_variant_is_exact_on_integers: f32 f64 f16 bf16);

fn sanitized_the_output_may_be_wide<T: Float>() {
    every_variant::<T, f32>();
}
for_types!(sanitized_the_output_may_be_wide: f16 bf16);

/// With a last block of each width, and from one pack of k to several steps.
fn sanitized_the_kernel_for_one_row_takes_every_option<T: Float>() {
    let shifted = [Lie::Rows, Lie::ShiftedColumns, Lie::Rows];
    let strided = [Lie::Rows, Lie::Columns, Lie::Any];
    let cases = [
        (1, 8, strided, 0),
        (6, 1032, strided, 15),
        (7, 12_296, strided, 2),
        (20, 2048, ALIGNED, 13),
        (5, 4104, shifted, 4),
    ];
    let cases = cases.map(|(n, k, lies, options)| Drawn {
        options,
        configuration: Some("few,m=1,n=4"),
        ..Drawn::plain([1, n, k], lies)
    });
    on_each::<T, T>(Property::new().on(hopper_devices()), &cases, true);
    on_each::<T, f32>(Property::new().on(hopper_devices()), &cases, true);
}
for_types!(sanitized_the_kernel_for_one_row_takes_every_option: f16 bf16);

fn any_layout_is_exact_on_integers<T: Float>() {
    with_any_variants().cases(24).check(products(), |case, drawn| gemm::<T, T>(case, &drawn, true));
}
for_types!(any_layout_is_exact_on_integers: f32 f64 f16 bf16);

fn it_matches_its_reference<T: Float>() {
    let property = with_any_variants().cases(8).seed(7);
    property.check(products(), |case, drawn| gemm::<T, T::Wide>(case, &drawn, false));
}
for_types!(it_matches_its_reference: f32 f64 f16 bf16);

fn each_activation_matches_its_reference<T: Float>() {
    use Activation::*;
    let cases = [Relu, Gelu, GeluTanh, Silu].map(|activation| Drawn {
        options: 12,
        activation: Some(activation),
        ..Drawn::plain([9, 70, 24], ALIGNED)
    });
    on_each::<T, T>(with_any_variants(), &cases, false);
}
for_types!(each_activation_matches_its_reference: f32 f64 f16 bf16);

fn ones_with_a_depth_of_133_give_133<T: Float>() {
    with_any_variants().cases(9).check(0..=8usize, |case, offset| {
        let mut ones = |name, shape: [usize; 2]| {
            case.input::<T>(name, packed(shape).offset(offset), Values::integers(1..=1))
        };
        let (a, b) = (ones("a", [5, 133]), ones("b", [133, 7]));
        let c = case.output::<T>("c", packed([5, 7]).offset(offset), |_| float::<T>(133.0));
        case.launch::<Gemm<T>>(|on| GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c)))
    });
}
for_types!(ones_with_a_depth_of_133_give_133: f32 bf16);

#[test]
fn with_no_depth_the_epilogue_still_applies() {
    let drawn = Drawn {
        options: 15,
        activation: Some(Activation::Relu),
        ..Drawn::plain([5, 19, 0], ALIGNED)
    };
    on_each::<bf16, bf16>(with_any_variants(), &[drawn], true);
}

fn with_an_alpha_of_0_the_inputs_are_not_read<T: Float>() {
    with_any_variants().cases(4).check(lengths(1..=600), |case, k| {
        let wild = || {
            Values::given(Vec::from_iter([T::nan(), T::infinity()].into_iter().cycle().take(2 * k)))
        };
        let (a, b) =
            (case.input("a", packed([2, k]), wild()), case.input("b", packed([k, 2]), wild()));
        let old = case.array([2, 2], Values::integers(5..=5));
        let c = case.in_place::<T>("c", packed([2, 2]), &old, |_| float::<T>(5.0));
        case.launch::<Gemm<T>>(|on| {
            GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c)).alpha(0.0).beta(1.0)
        })
    });
}
for_types!(with_an_alpha_of_0_the_inputs_are_not_read: f32 f64 f16 bf16);

#[test]
fn subnormal_inputs_count_but_on_gfx90a_and_the_device_that_emulates_it() {
    for device in devices() {
        let flushes = ["gfx90a", "cpu-checked-wave64"].contains(&&*device.info().arch);
        with_any_variants().on([device.clone()]).example(|case| {
            let a = case.input("a", packed([1, 1]), Values::given([f16::from_bits(1)]));
            let b = case.input("b", packed([1, 1]), Values::given([f16::from_f32(4096.0)]));
            let c = case.output::<f32>("c", packed([1, 1]), |_| {
                if flushes { 0.0 } else { 1.0f32 / 4096.0 }
            });
            case.launch::<Gemm<f16, f32>>(|on| {
                GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c))
            })
        });
    }
}

#[test]
fn an_f32_product_keeps_every_bit() {
    with_any_variants().example(|case| {
        let odd = 1.0 + f32::EPSILON;
        let a = case.input::<f32>("a", packed([1, 1]), Values::given([odd]));
        let b = case.input::<f32>("b", packed([1, 1]), Values::given([2.0]));
        let c = case.output::<f32>("c", packed([1, 1]), |_| 2.0 * odd);
        case.launch::<Gemm<f32>>(|on| GemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c)))
    });
}

#[test]
fn sanitized_tf32_is_taken_on_request_and_drops_13_bits() -> Result<()> {
    for device in hopper_devices() {
        let (stream, [m, n, k]) = (device.stream()?, [70, 45, 100]);
        let kept = |i: usize| (i * i % 11) as f32 - 4.5;
        let all =
            |len| Vec::from_iter((0..len).map(|i| f32::from_bits(kept(i).to_bits() | 0x1fff)));
        let (a, b, mut c) =
            (stream.upload(&all(m * k))?, stream.upload(&all(k * n))?, stream.zeros::<f32>(m * n)?);
        let (a, b, hopper) = (a.view([m, k])?, b.view([k, n])?, Variant::specialized("hopper"));
        assert!(
            !Gemm::variants(&device, &GemmArgs::new(a, b, c.view_mut([m, n])?))?.contains(&hopper)
        );
        Gemm::launch_variant(&stream, GemmArgs::new(a, b, c.view_mut([m, n])?).tf32(), hopper)?;
        let due =
            |at: usize| (0..k).map(|i| kept(at / n * k + i) * kept(i * n + at % n)).sum::<f32>();
        assert_eq!(stream.download(&c)?, Vec::from_iter((0..m * n).map(due)), "on {device}");
    }
    Ok(())
}

#[test]
fn a_graph_multiplies_what_the_buffers_hold_at_each_replay() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (mut a, b) = (stream.zeros::<bf16>(3 * 41)?, stream.upload(&[bf16::ONE; 41 * 2])?);
    let mut c = stream.zeros::<f32>(6)?;
    let graph = stream.capture(|stream| {
        Gemm::launch(stream, GemmArgs::new(a.view([3, 41])?, b.view([41, 2])?, c.view_mut([3, 2])?))
    })?;
    for value in [1.0, -2.0] {
        stream.write(&mut a, &[bf16::from_f32(value); 3 * 41])?;
        stream.replay(&graph)?;
        assert_eq!(stream.download(&c)?, [41.0 * value; 6]);
    }
    Ok(())
}

#[test]
fn mismatches_are_refused_with_both_shapes() {
    let zeros = vec![0.0f32; 128 * 96];
    let run = |a: &[usize], b: &[usize], c: &[usize], bias: usize, residual: &[usize]| {
        let view = |shape: &[usize]| zeros[..shape.iter().product()].view(shape);
        let mut output = vec![0.0f32; c.iter().product()];
        let args = GemmArgs::new(view(a)?, view(b)?, output.view_mut(c)?);
        Gemm::run(args.bias(&zeros[..bias]).residual(view(residual)?))
    };
    assert_says(
        run(&[128, 64], &[96, 32], &[128, 32], 32, &[1]),
        &["Gemm", "`a` is 128 × 64 and `b` is 96 × 32; the inner dimensions must match"],
    );
    assert_says(run(&[2, 3], &[3, 4], &[2, 5], 5, &[1]), &["`c` is 2 × 5", "2 × 3", "3 × 4"]);
    assert_says(run(&[3], &[3, 4], &[1, 4], 4, &[1]), &["`a` is [3]", "two axes"]);
    assert_says(run(&[2, 3], &[5, 3, 4], &[6, 2, 4], 4, &[1]), &["`b` is 5 × 3 × 4", "6 × 2 × 4"]);
    assert_says(run(&[2, 3], &[3, 4], &[2, 4], 3, &[1]), &["`bias` has 3 elements", "4 columns"]);
    assert_says(run(&[2, 3], &[3, 4], &[2, 4], 4, &[3, 4]), &["`residual` is [3, 4]", "[2, 4]"]);
    let (one, mut narrow) = (zeros[..1].view([1, 1]).unwrap(), [f16::ZERO]);
    let narrowed = Gemm::run(GemmArgs::new(one, one, narrow.view_mut([1, 1]).unwrap()));
    assert_says(narrowed, &["`c` is of f16"]);
}

#[test]
fn a_depth_that_no_memory_holds_is_an_error() -> Result<()> {
    fn refuses<T: Float>() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let (one, mut c) = (stream.zeros::<T>(1)?, stream.zeros::<T>(1)?);
        let a = one.view([1, 1])?.broadcast([1, 1 << 62])?;
        let args = GemmArgs::new(a, a.t(), c.view_mut([1, 1])?);
        let outcome = Gemm::launch_variant(&stream, args, Variant::portable("portable"));
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
        Ok(())
    }
    refuses::<f32>().and(refuses::<f64>()).and(refuses::<bf16>())
}

/// At sizes where a card takes wide tiles, clusters and several tiles in a block, a reference by
/// elements would be slow. These inputs repeat, so that the product has only 7 × 11 values.
///
/// It runs each variant, and gives how many configurations were `wanted` and ran too.
fn large_product<O: Float>(
    [batch, m, n, k]: [usize; 4],
    turned: [bool; 2],
    wanted: fn(&Variant) -> bool,
) -> Result<usize> {
    let stream = gpu().stream()?;
    let a = |matrix: usize, row: usize, i: usize| ((matrix + row + i * i) % 7) as f32 - 3.0;
    let b = |_: usize, col: usize, i: usize| ((col * 3 + i + i / 64) % 11) as f32 - 5.0;
    // Twice the ones in `c` and a residual are added.
    let expected = Array::from_fn([7, 11], |at| {
        let sum = (0..k).map(|i| a(0, at[0], i) * b(0, at[1], i)).sum::<f32>();
        float::<O>(f64::from(sum) + 2.0 + at[1] as f64)
    });
    let upload = |len, is_turned, element: &dyn Fn(usize, usize, usize) -> f32| {
        let at = |i: usize| if is_turned { (i % len, i / len % k) } else { (i / k % len, i % k) };
        let all = (0..batch * len * k).map(|i| element(i / (len * k), at(i).0, at(i).1));
        stream.upload(&Vec::from_iter(all.map(bf16::from_f32)))
    };
    let view = |buffer, len, is_turned| match is_turned {
        true => Buffer::<bf16>::view(buffer, [batch, k, len]).map(View::t),
        false => Buffer::view(buffer, [batch, len, k]),
    };
    let (left, right) = (upload(m, turned[0], &a)?, upload(n, turned[1], &b)?);
    let (left, right) = (view(&left, m, turned[0])?, view(&right, n, turned[1])?.t());
    let residual =
        stream.upload(&Vec::from_iter((0..n).map(|col| float::<O>((col % 11) as f64))))?;
    let mut c = stream.zeros::<O>(batch * m * n)?;
    let args = GemmArgs::new(left, right, c.view_mut([batch, m, n])?);
    let forced =
        Vec::from_iter(Gemm::configurations(stream.device(), &args)?.into_iter().filter(wanted));
    for variant in [Gemm::variants(stream.device(), &args)?, forced.clone()].concat() {
        Fill::launch(&stream, FillArgs::new(O::one(), &mut c))?;
        let args = GemmArgs::new(left, right, c.view_mut([batch, m, n])?);
        Gemm::launch_variant(&stream, args.beta(2.0).residual(&residual), variant)?;
        for (line, found) in stream.download(&c)?.chunks(n).enumerate() {
            let period = &expected.as_slice()[(line / m + line % m) % 7 * 11..][..11];
            let is_right = found.chunks(11).all(|found| found == &period[..found.len()]);
            assert!(is_right, "row {line} of {m} × {n} × {k}, turned {turned:?}, by {variant}");
        }
    }
    Ok(forced.len())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_large_products_are_exact_in_every_layout() -> Result<()> {
    for turned in [[false, false], [false, true], [true, false], [true, true]] {
        large_product::<bf16>([1, 2050, 2312, 328], turned, |_| false)?;
        large_product::<f32>([1, 130, 3001, 1032], turned, |_| false)?;
    }
    large_product::<bf16>([1, 130, 1001, 392], [false, false], |_| true)?;
    large_product::<bf16>([70_000, 2, 8, 16], [false, true], |_| false).map(drop)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_sanitized_clusters_that_take_several_tiles() -> Result<()> {
    large_product::<bf16>([1, 130, 1001, 72], [false, false], |_| false)?;
    // Each has over 150 pairs of tiles, and a card holds at most 72 clusters.
    let clustered = large_product::<bf16>([1, 2176, 2304, 1024], [false, false], |it| {
        let [m, n, down, across] =
            ["m", "n", "cluster-m", "cluster-n"].map(|label| it.setting(label));
        (m, n) == (Some(128), Some(128)) && (down == Some(2) || across == Some(2))
    })?;
    assert_eq!(clustered, if runs_hopper::<bf16>(gpu().info()) { 2 } else { 0 });
    Ok(())
}
