//! Windows, tiles, reductions and scans, and a functor in the broadcast skeleton.

use tilekit::ops::{Broadcast, BroadcastArgs};
use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::layer::*;

fn composed(maps: &[u32]) -> u32 {
    let (factor, offset) = maps.iter().fold((1u16, 0u16), |(factor, offset), &map| {
        let (by, plus) = ((map >> 16) as u16, map as u16);
        (factor.wrapping_mul(by), offset.wrapping_mul(by).wrapping_add(plus))
    });
    u32::from(factor) << 16 | u32::from(offset)
}

#[test]
fn sanitized_reductions_and_scans_keep_the_order_of_their_threads() {
    for len in [1, 31, 32, 33, 63, 64, 65, 200, 1024] {
        // An odd factor loses no earlier value.
        let maps = Vec::from_iter((1..=len as u32).map(|i| i.wrapping_mul(0x9e37_79b9) | 1 << 16));
        Property::new().example(|case| {
            let x = case.input::<u32>("x", packed([len]), Values::given(maps.clone()));
            let y = case.output::<u32>("y", packed([8 * len]), |at| {
                let (i, group) = (at[0] / 8, at[0] / 64 * 8);
                match at[0] % 8 {
                    0 => composed(&maps[..i]),
                    1 => composed(&maps[..=i]),
                    2..=4 => composed(&maps),
                    5 => composed(&maps[group..len.min(group + 8)]),
                    6 => composed(&maps[group..=i]),
                    _ => (len * (len + 1) / 2) as u32,
                }
            });
            case.launch::<Compose>(|on| ComposeArgs { x: on.slice(&x), y: on.slice_mut(&y) })
        });
    }
}

#[test]
fn sanitized_tiles_are_right_at_any_size_and_strides() {
    let cases = (lengths(1..=140), lengths(1..=140), proptest::bool::ANY);
    Property::new().cases(16).check(cases, |case, (height, width, is_aligned)| {
        let unit = if is_aligned { 8 } else { 1 };
        let [height, width] = [height, width].map(|len| len.next_multiple_of(unit));
        let lie =
            |shape: [usize; 2]| if is_aligned { packed(shape).offset(0) } else { strided(shape) };
        let x = case.input::<bf16>("x", lie([width, height]), Values::integers(-99..=99));
        let z = case.input::<bf16>("z", lie([height, width]), Values::integers(-9..=9));
        let y =
            case.output::<bf16>("y", lie([height, width]), |at| x[[at[1], at[0]]] - z[at] - z[at]);
        case.launch::<TurnAndSubtract>(|on| TurnArgs {
            x: on.view(&x),
            z: on.view(&z),
            y: on.view_mut(&y),
        })
    });
}

#[test]
fn a_users_functor_broadcasts_inputs_of_mixed_types() {
    let property = Property::new().cases(12).variants_due(|variant, _| variant.name() == "lines");
    property.check((lengths(1..=80), lengths(1..=80)), |case, (height, width)| {
        let flag = case.input::<u8>("flag", strided([width]), Values::integers(0..=1));
        let yes = case.input::<f16>("yes", packed([width, height]), Values::integers(-9..=9));
        let no = case.input::<f32>("no", strided([height, 1]), Values::within(-1.0..=1.0));
        let y = case.output::<f32>("y", rows([height, width]), |at| match flag[[at[1]]] {
            0 => no[[at[0], 0]],
            _ => 3.0 * f32::from(yes[[at[1], at[0]]]),
        });
        case.launch::<Broadcast<Choose>>(|on| {
            let inputs = (on.view(&flag), on.view(&yes).t(), on.view(&no));
            BroadcastArgs::new(3.0, inputs, on.view_mut(&y))
        })
    });
}
