use custom_op::gated_norm::{GatedNorm, GatedNormOptions};
use tilekit::bf16;
use tilekit::ops::{Rowwise, RowwiseArgs};
use tilekit::testing::*;

#[test]
fn sanitized_the_gated_norm_matches_its_reference() {
    let property =
        Property::new().cases(16).variants_due(|variant, _| variant.name() == "streamed");
    property.check((lengths(1..=5), lengths(1..=2500)), |case, (height, cols)| {
        let values = || Values::within(-4.0..=4.0);
        let x = case.input::<bf16>("x", rows([height, cols]), values());
        let z = case.input::<bf16>("z", strided([height, cols]), values());
        let weight = case.input::<bf16>("weight", packed([cols]), values());
        let scales = x.reals().reduce_lanes(1, |row| {
            (row.iter().map(|&x| x * x).sum::<Real>() / cols as f64 + 1e-6).rsqrt()
        });
        let y = case.output::<bf16>("y", rows([height, cols]), |at| {
            x.at(at) * scales[[at[0]]] * weight.at([at[1]]) * z.at(at) / ((-z.at(at)).exp() + 1.0)
        });
        case.launch::<Rowwise<GatedNorm<bf16>>>(|on| {
            let options = GatedNormOptions { weight: on.slice(&weight), epsilon: 1e-6 };
            RowwiseArgs::new(options, on.view(&x), on.view_mut(&y)).second(on.view(&z))
        })
    });
}
