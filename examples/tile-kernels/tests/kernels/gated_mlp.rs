use tile_kernels::{GatedMlp, GatedMlpArgs};
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::{placed, property};

fn check<T: Element>(
    case: &mut Case,
    [outer, inner, m, n, k]: [usize; 5],
    is_aligned: bool,
) -> Outcome {
    let mut input = |name, rows| {
        case.input::<T>(
            name,
            placed([outer, inner, rows, k], is_aligned),
            Values::within(-1.0..=1.0),
        )
    };
    let (x, w1, w2) = (input("x", m), input("w1", n), input("w2", n));
    let y = case.output::<T>("y", placed([outer, inner, m, n], is_aligned), |at| {
        let [gate, up] = [&w1, &w2].map(|w| {
            (0..k)
                .map(|i| x.at([at[0], at[1], at[2], i]) * w.at([at[0], at[1], at[3], i]))
                .sum::<Real>()
        });
        gate / ((-gate).exp() + 1.0) * up
    });
    case.launch::<GatedMlp<T>>(|on| {
        GatedMlpArgs::new(on.view(&x), on.view(&w1), on.view(&w2), on.view_mut(&y))
    })
}

#[test]
fn sanitized_gated_mlp_matches_its_formula() {
    let sizes = (1..=2usize, 1..=2usize, lengths(0..=140), lengths(0..=140), lengths(0..=80));
    property().cases(5).check(
        (sizes, proptest::bool::ANY, proptest::bool::ANY),
        |case, (sizes, is_aligned, is_f16)| {
            if is_f16 {
                check::<f16>(case, sizes.into(), is_aligned)
            } else {
                check::<bf16>(case, sizes.into(), is_aligned)
            }
        },
    );
}

/// More tiles than the checked Hopper has multiprocessors, and more steps than stages.
#[test]
fn sanitized_gated_mlp_reuses_its_blocks_and_stages() {
    property().example(|case| check::<bf16>(case, [1, 3, 9, 130, 330], true));
}

#[test]
fn gated_mlp_refuses_weights_of_two_shapes() -> Result<()> {
    let stream = Device::open("cpu")?.stream()?;
    let (input, mut y) = (stream.zeros::<f16>(32)?, stream.zeros::<f16>(16)?);
    let (x, w2) = (input.view([4, 8])?, input.view([2, 16])?);
    let error =
        GatedMlp::launch(&stream, GatedMlpArgs::new(x, x, w2, y.view_mut([4, 4])?)).unwrap_err();
    assert!(error.to_string().contains("`w2`"), "{error}");
    Ok(())
}
