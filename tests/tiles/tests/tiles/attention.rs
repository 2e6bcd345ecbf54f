//! Attention at RDNA's fragment layouts.

use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::attention::*;

fn matches_its_reference<const GENERATION: u32>() {
    let property = Property::new().cases(5).on([Device::open("cpu-checked").unwrap()]);
    property.check((lengths(40..=140), lengths(8..=32)), |case, (len, width)| {
        let shape = [1, 1, len, width];
        let x = case.input::<f16>("x", packed(shape), Values::within(-1.0..=1.0));
        let at = |row: usize, col: usize| x.at([0, 0, row, col]);
        let weights = Array::from_fn([len, len], |pair| {
            (0..width).map(|col| at(pair[0], col) * at(pair[1], col)).sum::<Real>().exp()
        });
        let out = case.output::<f16>("out", packed(shape), |place| {
            let seen = &weights.as_slice()[place[2] * len..][..=place[2]];
            let rounded = |weight: Real| weight.within(weight.value() / 2048.0);
            let terms = seen.iter().enumerate().map(|(key, &it)| rounded(it) * at(key, place[3]));
            terms.sum::<Real>() / seen.iter().sum::<Real>()
        });
        case.launch::<RdnaAttention<GENERATION>>(|on| RdnaAttentionArgs {
            x: on.view(&x),
            out: on.view_mut(&out),
        })
    });
}

#[test]
fn rdna_3s_layout_is_right() {
    matches_its_reference::<3>();
}

#[test]
fn rdna_4s_layout_is_right() {
    matches_its_reference::<4>();
}
