use custom_op::scaled_gate::{ScaledGate, ScaledGateOptions};
use tilekit::bf16;
use tilekit::ops::{FusedConv, FusedConvArgs, FusedGemm, FusedGemmArgs, Windows};
use tilekit::testing::*;

#[test]
fn sanitized_the_scaled_gate_matches_its_reference() {
    let property = Property::new().cases(8).variants_due(|variant, _| variant.name() == "portable");
    property.check([lengths(1..=40), lengths(1..=140), lengths(1..=70)], |case, [m, n, k]| {
        let a = case.input::<bf16>("a", rows([2, m, k]), Values::within(-1.0..=1.0));
        let b = case.input::<bf16>("b", strided([k, n]), Values::within(-1.0..=1.0));
        let gate = case.input::<bf16>("gate", rows([2, m, n]), Values::within(-4.0..=4.0));
        let by_row = case.input::<f32>("row_scales", packed([2 * m]), Values::within(0.5..=2.0));
        let by_col = case.input::<f32>("column_scales", packed([n]), Values::within(0.5..=2.0));
        let c = case.output::<bf16>("c", rows([2, m, n]), |at| {
            let product = (0..k).map(|i| a.at([at[0], at[1], i]) * b.at([i, at[2]])).sum::<Real>();
            let silu = gate.at(at) / ((-gate.at(at)).exp() + 1.0);
            product * by_row.at([at[0] * m + at[1]]) * by_col.at([at[2]]) * silu
        });
        case.launch::<FusedGemm<ScaledGate>>(|on| {
            let (row_scales, column_scales) = (on.slice(&by_row), on.slice(&by_col));
            let options = ScaledGateOptions { row_scales, column_scales, gate: on.view(&gate) };
            FusedGemmArgs::new(options, on.view(&a), on.view(&b), on.view_mut(&c))
        })
    });
}

#[test]
fn sanitized_it_ends_a_convolution_too() {
    let property = Property::new().cases(8).variants_due(|variant, _| variant.name() == "portable");
    property.check(
        ([lengths(1..=40), lengths(1..=20)], 1..=3usize, proptest::bool::ANY),
        |case, ([len, n], taps, is_depthwise)| {
            let (groups, each) = if is_depthwise { (n, 1) } else { (1, 16) };
            let x = case.input::<bf16>(
                "x",
                packed([2, len, groups * each]),
                Values::within(-1.0..=1.0),
            );
            let weights =
                case.input::<bf16>("weights", packed([n, taps, each]), Values::within(-1.0..=1.0));
            let gate = case.input::<bf16>("gate", rows([2, len, n]), Values::within(-4.0..=4.0));
            let by_row =
                case.input::<f32>("row_scales", packed([2 * len]), Values::within(0.5..=2.0));
            let by_col = case.input::<f32>("column_scales", packed([n]), Values::within(0.5..=2.0));
            let y = case.output::<bf16>("y", packed([2, len, n]), |at| {
                let terms = (0..taps.min(len - at[1]) * each).map(|i| {
                    x.at([at[0], at[1] + i / each, at[2] % groups + i % each])
                        * weights.at([at[2], i / each, i % each])
                });
                let silu = gate.at(at) / ((-gate.at(at)).exp() + 1.0);
                terms.sum::<Real>() * by_row.at([at[0] * len + at[1]]) * by_col.at([at[2]]) * silu
            });
            case.launch::<FusedConv<ScaledGate>>(|on| {
                let (row_scales, column_scales) = (on.slice(&by_row), on.slice(&by_col));
                let options = ScaledGateOptions { row_scales, column_scales, gate: on.view(&gate) };
                let windows = Windows::new([taps]).uneven_padding([0], [taps - 1]);
                FusedConvArgs::new(
                    options,
                    windows,
                    on.view(&x),
                    on.view(&weights),
                    on.view_mut(&y),
                )
                .groups(groups)
            })
        },
    );
}
