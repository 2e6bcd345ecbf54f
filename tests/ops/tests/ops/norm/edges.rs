//! `LayerNorm` and `RmsNorm` of constant, huge and tiny rows.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// A row of `(base + step * pattern[col]) * unit`, all of which the element type holds exactly. So
/// the reference works on the small `pattern`, and neither overflows nor cancels.
#[derive(Clone, Copy)]
struct Row {
    base: f64,
    step: f64,
    unit: f64,
    pattern: fn(usize) -> f64,
}

const ORDINARY: Row =
    Row { base: 0.0, step: 1.0, unit: 1.0, pattern: |col| (col % 5) as f64 - 2.0 };

/// The normalized row, the mean, and the inverse deviation.
fn reference(row: Row, cols: usize, epsilon: f64, centres: bool) -> (Vec<f64>, f64, f64) {
    let mean = |term: &dyn Fn(usize) -> f64| {
        (0..cols).map(term).map(Real::from).sum::<Real>().value() / cols as f64
    };
    let middle = row.step * mean(&row.pattern);
    let centred = |col| row.step * (row.pattern)(col) + if centres { -middle } else { row.base };
    let deviation = mean(&|col| centred(col).powi(2)).sqrt();
    let inverse = match deviation {
        0.0 => 1.0 / epsilon.sqrt(),
        _ => 1.0 / deviation.hypot(epsilon.sqrt() / row.unit) / row.unit,
    };
    let root = deviation.hypot(epsilon.sqrt() / row.unit);
    let y = |col| if deviation == 0.0 { 0.0 } else { centred(col) / root };
    ((0..cols).map(y).collect(), (row.base + middle) * row.unit, inverse)
}

/// Within a few roundings of `size`. A zero, the greatest number and an overflow are exact.
fn near<T: Float>(value: f64, size: f64) -> Expected<T> {
    let [epsilon, least] = limits::<T::Wide>();
    if size == 0.0 || value >= wide(T::max_value()) {
        return Expected::exactly(float(value));
    }
    Real::from(value).within(24.0 * epsilon * size.max(least)).into()
}

/// In place, so that a slow path which read what another block has stored would show.
fn check<T: Float>(rows: &[Row], cols: usize, epsilon: f64, centres: bool) {
    let (shape, held) = ([rows.len(), cols], wide(float::<T::Wide>(epsilon)));
    let expected = Vec::from_iter(rows.iter().map(|&row| reference(row, cols, held, centres)));
    let old = Array::from_fn(shape, |at| {
        let row = rows[at[0]];
        float::<T>((row.base + row.step * (row.pattern)(at[1])) * row.unit)
    });
    with_any_variants().example(|case| {
        let x = case.in_place("x", packed(shape), &old, |at| {
            let (y, row) = (expected[at[0]].0[at[1]], rows[at[0]]);
            // A mean near zero is known to a rounding of the deviation.
            near::<T>(y, y.abs().max(if centres && row.base == 0.0 { 1.0 } else { 0.0 }))
        });
        let scales = case.output::<T::Wide>("scales", packed([rows.len()]), |at| {
            near::<T::Wide>(expected[at[0]].2, expected[at[0]].2)
        });
        if !centres {
            return case.launch::<RmsNorm<T>>(|on| {
                RmsNormArgs::in_place(on.view_mut(&x))
                    .epsilon(epsilon)
                    .inverse_rms(on.slice_mut(&scales))
            });
        }
        let means = case.output::<T::Wide>("means", packed([rows.len()]), |at| {
            let row = rows[at[0]];
            near::<T::Wide>(expected[at[0]].1, row.base.abs().max(row.step) * row.unit)
        });
        case.launch::<LayerNorm<T>>(|on| {
            let args = LayerNormArgs::in_place(on.view_mut(&x)).epsilon(epsilon);
            args.mean(on.slice_mut(&means)).inverse_deviation(on.slice_mut(&scales))
        })
    });
}

/// Between them they reach every variant, with rows that share a wave and rows that share a block.
fn widths<T>() -> [usize; 5] {
    [6, 768, 1536 / size_of::<T>() + 1, 2048 / size_of::<T>(), 36_000 / size_of::<T>() + 3]
}

/// The type's greatest power of two.
fn top<T: Float>() -> f64 {
    wide(T::max_value()) / (2.0 - wide(T::epsilon()))
}

for_types!(sanitized_constant_and_nearly_constant_rows: f32 f64 f16 bf16);
fn sanitized_constant_and_nearly_constant_rows<T: Float>() {
    let base = wide(float::<T>(10_000.1)) / 8192.0;
    let constant = Row { base, step: 0.0, unit: 8192.0, pattern: |col| f64::from(col == 3) };
    let nearly = Row { step: wide(T::epsilon()), ..constant };
    let greatest = Row { base: 2.0 - wide(T::epsilon()), unit: top::<T>(), ..constant };
    for cols in widths::<T>() {
        check::<T>(&[constant, ORDINARY], cols, 1e-5, true);
        check::<T>(&[greatest, nearly], cols, 1e-30, true);
    }
}

for_types!(sanitized_huge_and_tiny_rows: f32 f64 f16 bf16);
fn sanitized_huge_and_tiny_rows<T: Float>() {
    let signs = Row { pattern: |col| 1.0 - (col % 2 * 2) as f64, ..ORDINARY };
    // In turn the squares, the differences and the sum overflow.
    let squares = Row { unit: top::<T>().sqrt().log2().ceil().exp2() * 4.0, ..signs };
    let greatest = Row { step: 2.0 - wide(T::epsilon()), unit: top::<T>(), ..signs };
    let differences = Row { pattern: |col| if col == 1 { -1.0 } else { 1.0 }, ..greatest };
    let tiny = Row { unit: wide(T::min_positive_value()), ..ORDINARY };
    let subnormal = Row { unit: tiny.unit * wide(T::epsilon()), ..ORDINARY };
    for centres in [true, false] {
        for cols in widths::<T>() {
            check::<T>(&[ORDINARY, differences], cols, 1e-5, centres);
            check::<T>(&[tiny, squares], cols, 0.0, centres);
        }
        check::<T>(&[squares, greatest, ORDINARY, subnormal], 2, 0.0, centres);
    }
}

#[test]
fn a_hard_row_changes_no_bit_of_its_neighbour() -> Result<()> {
    for device in devices() {
        for cols in widths::<f32>() {
            let beside = |value: f32| {
                let row = (0..cols).map(|col| (col as f32).sin() + 0.3);
                let mut x = Vec::from_iter(row.chain(vec![value; cols]));
                LayerNorm::run_on(device, LayerNormArgs::in_place(x.view_mut([2, cols])?))?;
                Ok::<_, Error>(x)
            };
            assert!(beside(3e38)?[..cols] == beside(0.0)?[..cols], "{cols} columns on {device}");
        }
    }
    Ok(())
}

#[test]
fn an_infinity_is_no_huge_number() -> Result<()> {
    for device in devices() {
        let (x, mut y, mut mean) = ([f32::INFINITY, 1.0], [0.0; 2], [0.0]);
        LayerNorm::run_on(device, LayerNormArgs::new(&x, &mut y).mean(&mut mean))?;
        assert!(y.iter().all(|y| y.is_nan()) && mean == [f32::INFINITY], "{y:?}, {mean:?}");
        RmsNorm::run_on(device, RmsNormArgs::new(&x, &mut y))?;
        assert!(y[0].is_nan() && y[1] == 0.0, "{y:?}");
    }
    Ok(())
}

#[test]
fn an_epsilon_below_the_types_range_is_not_zero() -> Result<()> {
    for device in devices() {
        let mut y = [f32::NAN; 3];
        LayerNorm::run_on(device, LayerNormArgs::new(&[7.0; 3], &mut y).epsilon(1e-50))?;
        assert_eq!(y, [0.0; 3], "on {device}");
    }
    Ok(())
}
