//! Poison, guards and shrinking.

use kit_tests::*;
use tilekit::testing::*;

use crate::harness::*;

fn line(flaw: CopyFlaw) -> impl FnOnce() {
    move || {
        unchecked()
            .check(lengths(0..=5000), |case, len| copy::<FlawedCopy>(case, packed([1, len]), flaw))
    }
}

fn matrix(place: fn(Vec<usize>) -> Placement, flaw: CopyFlaw) -> impl FnOnce() {
    move || {
        let test = |case: &mut Case<'_>, shape| copy::<FlawedCopy>(case, place(shape), flaw);
        unchecked().check(shapes(2..=2, 2000), test)
    }
}

#[test]
fn a_right_kernel_passes_everywhere() {
    Property::new().check(shapes(2..=2, 2000), |case, it| {
        copy::<FlawedCopy>(case, strided(it), CopyFlaw::None)
    });
}

#[test]
fn a_skipped_tail_shrinks_to_the_first_length_that_has_one() {
    let parts = ["`y[0, 32]` was never written", "1 of 33", "case: 33\n", "TILEKIT_SEED="];
    assert_reports(line(CopyFlaw::SkipsTheTail), &parts);
}

#[test]
fn writes_around_an_output_are_seen() {
    // What it writes there is the input's guard.
    assert_reports(
        line(CopyFlaw::WritesPastTheEnd),
        &["1 past the last element of `y`", "case: 1\n"],
    );
    assert_reports(
        line(CopyFlaw::WritesBeforeTheStart),
        &["0.0 was written 1 before the start of `y`"],
    );
}

#[test]
fn a_write_between_rows_is_seen() {
    assert_reports(matrix(rows, CopyFlaw::WritesBetweenRows), &["in a gap of `y`", "case: [2, 1]"]);
}

#[test]
fn a_write_to_an_input_is_seen() {
    assert_reports(line(CopyFlaw::WritesTheInput), &["written to the input `x[0, 0]`"]);
}

#[test]
fn reading_a_guard_or_the_poison_spoils_the_result() {
    assert_reports(line(CopyFlaw::ReadsPastTheEnd), &["`y[0, 0]` is NaN; it should be 1.0"]);
    assert_reports(line(CopyFlaw::ReadsTheOutput), &["`y[0, 0]`", "it should be 1.0"]);
}

#[test]
fn strides_offsets_and_special_values_stay_in_a_case_that_needs_them() {
    assert_reports(matrix(strided, CopyFlaw::AssumesPacked), &["2 elements wrong"]);
    assert_reports(line(CopyFlaw::AssumesAligned), &["x: f32 [1, 1], strides [1, 1], offset 1,"]);
    assert_reports(line(CopyFlaw::LosesTheSignOfZero), &["is 0.0; it should be -0.0"]);
}

#[test]
fn an_integer_that_equals_the_poison_must_still_be_written() {
    for value in 0..=u8::MAX {
        let nothing = |case: &mut Case<'_>| {
            case.output::<u8>("y", packed([1]), |_| value);
            case.submit(|_, _| Ok(()))
        };
        assert_reports(|| unchecked().example(nothing), &["never written"]);
    }
}

#[test]
fn untouched_elements_keep_their_values() {
    let clear_the_first = |case: &mut Case<'_>, cleared: usize| {
        let old = case.array::<i32>([4], Values::integers(1..=9));
        let x = case.in_place("x", packed([4]), &old, |at| match at {
            [0] => Expected::exactly(0),
            _ => Expected::untouched(),
        });
        case.submit(|stream, on| {
            stream.write(on.slice_mut(&x).slice_mut(..cleared)?, &vec![0; cleared])
        })
    };
    Property::new().example(|case| clear_the_first(case, 1));
    let parts = ["`x[1]` is 0; it should be left as 2"];
    assert_reports(|| unchecked().example(|case| clear_the_first(case, 2)), &parts);
}
