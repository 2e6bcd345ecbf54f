//! What a reference says of one element.

use num_traits::NumCast;

use super::Real;
use super::format::{Format, same_bits, to_f64};
use super::item::{Item, Number, with_type};
use crate::element::Element;

/// What one element of an output must be.
///
/// A reference may return this, a `T` for [`exactly`](Self::exactly), or a [`Real`], which is
/// matched within its [`tolerance`](Real::tolerance).
#[derive(Debug, Clone, Copy)]
pub struct Expected<T>(pub(super) Rule<T>);

#[derive(Debug, Clone, Copy)]
pub(super) enum Rule<T> {
    Exactly(T),
    Bits(T),
    /// Of a number.
    Near {
        value: f64,
        tolerance: f64,
        is_near: fn(T, f64, f64) -> bool,
    },
    /// A value and a tolerance for each number.
    Fields {
        value: T,
        tolerance: T,
    },
    Untouched,
}

impl<T: Item> Expected<T> {
    /// This value, and if it is zero this sign. Any NaN matches a NaN.
    pub fn exactly(value: T) -> Self {
        Self(Rule::Exactly(value))
    }

    /// These bits, a NaN's too, as a copy keeps them.
    pub fn bits(value: T) -> Self {
        Self(Rule::Bits(value))
    }

    /// A struct whose numbers match these, in the order of its fields, each within its own
    /// [`tolerance`](Real::tolerance).
    #[track_caller]
    pub fn fields(reals: impl IntoIterator<Item = impl Into<Real>>) -> Self {
        let (reals, numbers) =
            (Vec::from_iter(reals.into_iter().map(Into::into)), Number::of::<T>());
        assert!(
            reals.len() == numbers.len(),
            "{} values are given for {} numbers",
            reals.len(),
            numbers.len()
        );
        let (mut value, mut tolerance) = (T::zeroed(), T::zeroed());
        for (number, real) in numbers.iter().zip(reals) {
            with_type!(number, E => {
                let Some(nearest) = <E as NumCast>::from(real.value()) else {
                    panic!("{} is no `{}`", real.value(), E::NAME);
                };
                let moved = (to_f64(nearest) - real.value()).abs();
                number.set(&mut value, nearest);
                number.set(&mut tolerance, <E as NumCast>::from(real.tolerance::<E>() + moved).unwrap_or_default());
            });
        }
        Self(Rule::Fields { value, tolerance })
    }

    /// What it held before the launch.
    pub fn untouched() -> Self {
        Self(Rule::Untouched)
    }

    /// Whether `found` is right, in an element that held `before`.
    pub(super) fn accepts(self, found: T, before: T) -> bool {
        match self.0 {
            Rule::Exactly(value) => {
                let matches = |number: &Number| {
                    with_type!(number, E => {
                        let [found, value]: [E; 2] = [&found, &value].map(|item| number.get(item));
                        same_bits(found, value) || (to_f64(found).is_nan() && to_f64(value).is_nan())
                    })
                };
                same_bits(found, value) || Number::of::<T>().iter().all(matches)
            }
            Rule::Fields { value, tolerance } => Number::of::<T>().iter().all(|number| {
                with_type!(number, E => {
                    let [found, value, tolerance] = [&found, &value, &tolerance].map(|item| to_f64::<E>(number.get(item)));
                    is_near::<E>(found, value, tolerance)
                })
            }),
            Rule::Bits(value) => same_bits(found, value),
            Rule::Untouched => same_bits(found, before),
            Rule::Near { value, tolerance, is_near } => is_near(found, value, tolerance),
        }
    }

    /// Continues "it should be".
    pub(super) fn describe(self, before: T) -> String {
        match self.0 {
            Rule::Exactly(value) => format!("{value:?}"),
            Rule::Bits(value) => format!("{value:?}, bit for bit"),
            Rule::Untouched => format!("left as {before:?}"),
            Rule::Near { value, .. } if !value.is_finite() => format!("{value:?}"),
            Rule::Near { value, tolerance, .. } if !tolerance.is_finite() => {
                format!("{value:?}, but the reference is too ill-conditioned there to bound")
            }
            Rule::Near { value, tolerance, .. } => format!("{value:?} ± {tolerance:.1e}"),
            Rule::Fields { value, tolerance } => format!("{value:?} ± {tolerance:?}"),
        }
    }
}

fn is_near<T: Element>(found: f64, value: f64, tolerance: f64) -> bool {
    if !value.is_finite() {
        return found == value || (found.is_nan() && value.is_nan());
    }
    let max = Format::of::<T>().map_or(f64::INFINITY, |format| format.max);
    let overflowed = found.is_infinite() && value * found.signum() + tolerance > max;
    tolerance.is_finite() && (overflowed || (found - value).abs() <= tolerance)
}

impl<T: Item> From<T> for Expected<T> {
    fn from(value: T) -> Self {
        Self::exactly(value)
    }
}

impl<T: Element> From<Real> for Expected<T> {
    fn from(real: Real) -> Self {
        let is_near = |found, value, tolerance| is_near::<T>(to_f64(found), value, tolerance);
        Self(Rule::Near { value: real.value(), tolerance: real.tolerance::<T>(), is_near })
    }
}

/// A function from an output's index to a `T`, a [`Real`] or an [`Expected`].
pub trait Reference<T>: FnMut(&[usize]) -> Self::Element {
    #[doc(hidden)]
    type Element: Into<Expected<T>>;
}

impl<T, E: Into<Expected<T>>, F: FnMut(&[usize]) -> E> Reference<T> for F {
    type Element = E;
}
