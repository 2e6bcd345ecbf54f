//! A kernel whose tile the launch chooses. All values are whole, so sums are exact.

use tilekit::Pipelined;
use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::operands::*;

use crate::pipelines::everywhere;

type Op = Pipelined<TwoProducts<bf16>>;

/// Two matrices with aligned rows, or aligned columns.
fn lying([rows, cols]: [usize; 2], by_rows: bool) -> Placement {
    let [height, width] = [rows, cols].map(|len| len.next_multiple_of(8).max(8) as isize);
    let strides = if by_rows { [height * width, width, 1] } else { [height * width, 1, height] };
    packed([2, rows, cols]).strides(strides).offset(0)
}

fn check(
    case: &mut Case<'_>,
    [m, n, k]: [usize; 3],
    places: [Placement; 4],
    tiling: Option<[usize; 4]>,
) -> Outcome {
    let [a, first, second, c] = places;
    let mut whole = |name, place| case.input::<bf16>(name, place, Values::integers(-2..=2));
    let (a, first, second) = (whole("a", a), whole("first", first), whole("second", second));
    let bias = case.input::<f32>("bias", packed([n]), Values::integers(-99..=99));
    let [left, plus, minus] =
        [&a, &first, &second].map(|it| Vec::from_iter(it.as_slice().iter().map(|x| x.to_f32())));
    let c = case.output::<f32>("c", c, |at| {
        let right = |i: usize| (at[0] * k + i) * n + at[2];
        let term = |i| left[(at[0] * m + at[1]) * k + i] * (plus[right(i)] - 2.0 * minus[right(i)]);
        Real::from((0..k).map(term).sum::<f32>() + bias[[at[2]]])
    });
    case.launch::<Op>(|on| TwoProductsArgs {
        a: on.view(&a).into(),
        first: on.view(&first).into(),
        second: on.view(&second).into(),
        bias: on.slice(&bias),
        c: on.view_mut(&c).into(),
        lowered: 0,
        tiling,
    })
}

#[test]
fn any_strides_take_the_tile_that_the_pipeline_chooses() {
    let sizes = [lengths(1..=140), lengths(1..=140), lengths(0..=70)];
    everywhere().cases(6).check(sizes, |case, sizes @ [m, n, k]| {
        check(
            case,
            sizes,
            [[m, k], [k, n], [k, n], [m, n]].map(|[rows, cols]| strided([2, rows, cols])),
            None,
        )
    });
}

#[test]
fn sanitized_each_order_is_read_where_it_lies_and_no_store_passes_its_tile() {
    let sizes @ [m, n, k] = [150, 141, 72];
    // Whether each input lies by rows. Bs that differ are both read along k.
    for (by_rows, tiling) in [
        ([true, false, false], [48, 80, 2, 1]),
        ([true, true, true], [112, 64, 1, 2]),
        ([false, true, true], [128, 128, 2, 1]),
        ([false, false, true], [64, 128, 1, 1]),
    ] {
        let [a, first, second] = by_rows;
        let places =
            [lying([m, k], a), lying([k, n], first), lying([k, n], second), lying([m, n], true)];
        everywhere().example(|case| check(case, sizes, places.clone(), Some(tiling)));
    }
}

#[test]
fn sanitized_shifted_operands_are_zeros_past_their_edges_and_their_batch() {
    everywhere().example(|case| {
        let mut ones = |name, shape| {
            case.input::<bf16>(name, packed(shape).offset(0), Values::integers(1..=1))
        };
        let (a, b) = (ones("a", [2, 70, 67]), ones("b", [2, 70, 13]));
        let c = case.output::<f32>("c", packed([3, 69, 20]), |at| {
            if at[0] < 2 && at[1] < 67 && at[2] < 13 { 70.0 } else { 0.0 }
        });
        case.launch::<Pipelined<Shifting<bf16>>>(|on| ShiftingArgs {
            a: on.view(&a).t().into(),
            b: on.view(&b).into(),
            c: on.view_mut(&c).into(),
        })
    });
}

#[test]
fn a_store_from_within_a_tile_ends_with_that_tile() {
    let shape = [256, 64];
    everywhere().example(|case| {
        let mut ones = |name, shape| {
            case.input::<bf16>(name, packed(shape).offset(0), Values::integers(1..=1))
        };
        let (a, b) = (ones("a", [256, 8]), ones("b", [8, 64]));
        let bias = case.input::<f32>("bias", packed([64]), Values::integers(0..=0));
        let old = Array::from_fn(shape, |_| 5.0f32);
        let c = case.in_place("c", packed(shape).offset(0), &old, |at| {
            if at[0] % 128 < 8 { 5.0 } else { -8.0 }
        });
        case.launch::<Op>(|on| TwoProductsArgs {
            a: on.view(&a).into(),
            first: on.view(&b).into(),
            second: on.view(&b).into(),
            bias: on.slice(&bias),
            c: on.view_mut(&c).into(),
            lowered: 8,
            tiling: Some([128, 64, 1, 1]),
        })
    });
}

#[test]
fn a_tile_that_the_operands_do_not_allow_is_refused() -> Result<()> {
    let stream = Device::open("cpu-checked-sm90")?.stream()?;
    let (x, mut c) = (stream.zeros::<bf16>(64)?, stream.zeros::<f32>(64)?);
    let (x, bias) = (x.view([8, 8])?, stream.zeros::<f32>(8)?);
    for tiling in [[64, 16, 1, 1], [0, 64, 1, 1], [64, 192, 1, 1], [64, 64, 2, 2], [usize::MAX; 4]]
    {
        let (a, first, second, c) = (x.into(), x.into(), x.into(), c.view_mut([8, 8])?.into());
        let args = TwoProductsArgs {
            a,
            first,
            second,
            bias: bias.as_slice(),
            c,
            lowered: 0,
            tiling: Some(tiling),
        };
        let message = Op::launch(&stream, args).unwrap_err().to_string();
        assert!(message.contains("multiples of 16 × 64 up to 128 × 128"), "{message}");
    }
    Ok(())
}
