use custom_op::gated_norm::{GatedNorm, GatedNormOptions};
use tilekit::bf16;
use tilekit::ops::{Rowwise, RowwiseArgs};
use tilekit::testing::*;

fn gated_norm(
    case: &mut Case<'_>,
    [height, cols]: [usize; 2],
    lie: fn([usize; 2]) -> Placement,
) -> Outcome {
    let values = || Values::within(-4.0..=4.0);
    let x = case.input::<bf16>("x", lie([height, cols]), values());
    let z = case.input::<bf16>("z", lie([height, cols]), values());
    let weight = case.input::<bf16>("weight", packed([cols]).offset(0), values());
    let scales = x.reals().reduce_lanes(1, |row| {
        (row.iter().map(|&x| x * x).sum::<Real>() / cols as f64 + 1e-6).rsqrt()
    });
    let y = case.output::<bf16>("y", lie([height, cols]), |at| {
        x.at(at) * scales[[at[0]]] * weight.at([at[1]]) * z.at(at) / ((-z.at(at)).exp() + 1.0)
    });
    case.launch::<Rowwise<GatedNorm<bf16>>>(|on| {
        let options = GatedNormOptions { weight: on.slice(&weight), epsilon: 1e-6 };
        RowwiseArgs::new(options, on.view(&x), on.view_mut(&y)).second(on.view(&z))
    })
}

fn property() -> Property {
    Property::new().variants_due(|variant, _| variant.name() == "streamed")
}

#[test]
fn sanitized_the_gated_norm_matches_its_reference() {
    for lie in [rows, strided] {
        let shapes = [lengths(1..=5), lengths(1..=2500)];
        property().cases(8).check(shapes, |case, shape| gated_norm(case, shape, lie));
    }
}

#[test]
fn sanitized_short_odd_rows_and_few_aligned_ones_are_right() {
    for shape in [[70, 17], [3, 1072]] {
        property().example(|case| gated_norm(case, shape, |shape| packed(shape).offset(0)));
    }
}
