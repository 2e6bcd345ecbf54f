//! The strategies reach what they promise.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tilekit::prelude::*;
use tilekit::testing::proptest::strategy::ValueTree;
use tilekit::testing::proptest::test_runner::TestRunner;
use tilekit::testing::*;

use crate::harness::*;

fn sample<S: Strategy>(strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..1000).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[test]
fn lengths_reach_the_edges_and_stay_in_range() {
    let drawn = sample(lengths(0..=3000));
    for edge in [0, 1, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025, 3000] {
        assert!(drawn.contains(&edge), "{edge}");
    }
    for range in [0..=0, 5..=5, 40..=50, 0..=3000, usize::MAX - 1..=usize::MAX] {
        assert!(sample(lengths(range.clone())).iter().all(|len| range.contains(len)));
    }
    assert_eq!(sample(offsets()).iter().map(|it| it % 16).collect::<BTreeSet<_>>().len(), 16);
}

#[test]
fn shapes_reach_every_rank_and_any_axis_may_be_long() {
    let drawn = sample(shapes(0..=8, 4000));
    assert!(drawn.iter().all(|shape| shape.iter().product::<usize>() <= 4000));
    assert_eq!(drawn.iter().map(Vec::len).collect::<BTreeSet<_>>().len(), 9);
    assert!(drawn.iter().any(|shape| shape.contains(&0)));
    assert!(drawn.iter().any(|shape| shape.len() == 8 && shape.iter().all(|&len| len > 1)));
    let drawn = sample(non_empty_shapes(3..=3, 4000));
    assert!(drawn.iter().all(|shape| !shape.contains(&0)));
    assert!((0..3).all(|axis| drawn.iter().any(|shape| shape[axis] > 1024)));
    assert!(drawn.iter().any(|shape| shape.iter().all(|&len| len > 8)));
}

#[test]
fn strided_operands_come_in_every_kind() {
    let kinds = RefCell::new(BTreeSet::new());
    unchecked().cases(200).check(Just([3, 4, 5]), |case, shape| {
        let x = case.input::<u8>("x", strided(shape), Values::any());
        let y = case.output::<u8>("y", rows(shape), |at| x[at]);
        case.submit(|stream, on| {
            let (x, y) = (on.view(&x), on.view_mut(&y));
            assert_eq!(y.strides()[2], 1);
            kinds.borrow_mut().insert(match *x.strides() {
                [20, 5, 1] => "packed",
                [_, 16, 1] => "pitched",
                _ if x.strides().contains(&0) => "broadcast",
                _ if x.strides().iter().any(|&stride| stride < 0) => "reversed",
                [a, b, c] if a < b || b < c => "permuted",
                [_, _, 1] => "padded",
                _ => "stepped",
            });
            stream.copy(y, x)
        })
    });
    assert_eq!(kinds.borrow().len(), 7, "{kinds:?}");
}

#[test]
fn special_values_are_the_ends_of_each_type() {
    let halves: Vec<_> = special_values::<f16>().iter().map(|it| it.to_bits()).collect();
    for bits in [0, 0x8000, 1, 0x0400, 0x3c00, 0x7bff, 0x7c00, 0xfc00] {
        assert!(halves.contains(&bits), "{bits:#x}");
    }
    assert!(special_values::<bf16>().contains(&bf16::MIN_POSITIVE_SUBNORMAL));
    assert!(special_values::<f64>().contains(&5e-324));
    assert_eq!(special_values::<i32>(), [0, 1, -1, i32::MAX, i32::MIN]);
    assert!(sample(elements::<f32>()).iter().any(|it| it.is_nan()));
}
