//! Reference arithmetic that derives its own tolerance.

use std::array::from_fn;
use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::format::{Format, to_f64};
use crate::element::Element;

/// The formats that a kernel computes in: `f64` for `f64` outputs, else `f32`.
const WORKING: [Format; 2] = [Format::F32, Format::F64];

/// An `f64` value, with a bound on how far a right kernel's may be from it.
///
/// A reference is written as its formula, and each operation adds its own rounding to the bound. So
/// a tolerance follows from the output's type, the length of each sum and any cancellation, for
/// each element apart. The kernel is taken to compute in `f32` (in `f64` for an `f64` output) and
/// to narrow once.
///
/// | Operation | Adds, in units of the working type's epsilon |
/// |---|---|
/// | `+`, `-`, `*`, `/`, `sqrt` | the result's size |
/// | `exp`, `ln`, `tanh`, `rsqrt` | 4 times the result's size |
/// | `sum` of `n` terms, in any order | `min(n / 2, 2 √n)` times the sum of the terms' sizes |
#[derive(Debug, Clone, Copy, Default)]
pub struct Real {
    value: f64,
    /// For each of [`WORKING`].
    errors: [f64; 2],
}

impl Real {
    fn exact(value: f64) -> Self {
        Self { value, errors: [0.0; 2] }
    }

    /// An infinity or a NaN is expected as it is, so it has no error to pass on.
    fn bounded(value: f64, error: impl FnMut(usize) -> f64) -> Self {
        if value.is_finite() { Self { value, errors: from_fn(error) } } else { Self::exact(value) }
    }

    /// The last term lets an intermediate result underflow.
    fn rounded(value: f64, ulps: f64, inherited: impl Fn(usize) -> f64) -> Self {
        Self::bounded(value, |i| {
            inherited(i) + ulps * WORKING[i].epsilon * value.abs() + WORKING[i].min_normal
        })
    }

    /// The value, computed in `f64`.
    pub fn value(self) -> f64 {
        self.value
    }

    /// How far an output of type `T` may be from the [`value`](Self::value).
    pub fn tolerance<T: Element>(self) -> f64 {
        let error = self.errors[usize::from(T::NAME == "f64")];
        error + Format::of::<T>().map_or(0.0, |it| it.rounding(self.value.abs() + error))
    }

    /// Any function that is monotonic near the value, which the kernel computes to within `ulps`.
    pub fn apply(self, function: impl Fn(f64) -> f64, ulps: f64) -> Self {
        let value = function(self.value);
        let moved = |by: f64| (function(self.value + by) - value).abs();
        Self::rounded(value, ulps, |i| moved(self.errors[i]).max(moved(-self.errors[i])))
    }

    /// For an intermediate result that the kernel keeps as a `T`.
    pub fn narrowed<T: Element>(self) -> Self {
        self.within(Format::of::<T>().map_or(1.0, |format| format.rounding(self.value.abs())))
    }

    /// Allows this much more error, for a kernel that approximates on purpose.
    pub fn within(self, error: f64) -> Self {
        Self::bounded(self.value, |i| self.errors[i] + error)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.apply(f64::sqrt, 1.0)
    }

    /// One over the square root.
    pub fn rsqrt(self) -> Self {
        self.apply(|x| x.sqrt().recip(), 4.0)
    }

    /// The exponential.
    pub fn exp(self) -> Self {
        self.apply(f64::exp, 4.0)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.apply(f64::ln, 4.0)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.apply(f64::tanh, 4.0)
    }

    /// The magnitude.
    pub fn abs(self) -> Self {
        Self { value: self.value.abs(), ..self }
    }

    /// The greater; NaN if either is.
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let value =
            if self.value.is_nan() || self.value > other.value { self } else { other }.value;
        Self::bounded(value, |i| self.errors[i].max(other.errors[i]))
    }

    /// The lesser; NaN if either is.
    pub fn min(self, other: impl Into<Self>) -> Self {
        -(-self).max(-other.into())
    }

    /// The sum of the first term, of the first two, and so on, each added in any order.
    pub fn prefix_sums(terms: impl IntoIterator<Item = Self>) -> impl Iterator<Item = Self> {
        terms.into_iter().scan(Total::default(), |total, term| {
            *total = total.with(term);
            Some(total.bound())
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Total {
    sum: Real,
    /// What rounding took from the sum. Without it the reference would be no better than a kernel
    /// that computes in `f64`.
    lost: f64,
    magnitude: f64,
    count: f64,
}

impl Total {
    fn with(self, term: Real) -> Self {
        let ([a, b], [c, d]) = (self.sum.errors, term.errors);
        let value = self.sum.value + term.value;
        let taken = value - self.sum.value;
        Self {
            sum: Real { value, errors: [a + c, b + d] },
            lost: self.lost + (self.sum.value - (value - taken)) + (term.value - taken),
            magnitude: self.magnitude + term.value.abs(),
            count: self.count + 1.0,
        }
    }

    /// The worst case grows with the count, and would hide a lost term of a long sum. Roundings
    /// mostly cancel, so the root of the count bounds them with a wide margin.
    fn bound(self) -> Real {
        let ulps = (self.count / 2.0).min(2.0 * self.count.sqrt());
        let lost = if self.sum.value.is_finite() { self.lost } else { 0.0 };
        Real::bounded(self.sum.value + lost, |i| {
            self.sum.errors[i] + ulps * WORKING[i].epsilon * self.magnitude
        })
    }
}

impl Sum for Real {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Total::default(), Total::with).bound()
    }
}

impl<'a> Sum<&'a Real> for Real {
    fn sum<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
        terms.copied().sum()
    }
}

/// It is exact, except that a kernel which computes in `f32` holds the nearest `f32`.
impl<T: Element> From<T> for Real {
    fn from(value: T) -> Self {
        let value = to_f64(value);
        Self::bounded(value, |i| if i == 0 { (f64::from(value as f32) - value).abs() } else { 0.0 })
    }
}

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self { value: -self.value, ..self }
    }
}

impl<R: Into<Real>> Add<R> for Real {
    type Output = Self;

    fn add(self, other: R) -> Self {
        let other = other.into();
        Self::rounded(self.value + other.value, 1.0, |i| self.errors[i] + other.errors[i])
    }
}

impl<R: Into<Real>> Sub<R> for Real {
    type Output = Self;

    fn sub(self, other: R) -> Self {
        self + -other.into()
    }
}

#[allow(clippy::suspicious_arithmetic_impl, reason = "the bound has a formula of its own")]
impl<R: Into<Real>> Mul<R> for Real {
    type Output = Self;

    fn mul(self, other: R) -> Self {
        let other = other.into();
        Self::rounded(self.value * other.value, 1.0, |i| {
            self.errors[i] * (other.value.abs() + other.errors[i])
                + other.errors[i] * self.value.abs()
        })
    }
}

#[allow(clippy::suspicious_arithmetic_impl, reason = "the bound has a formula of its own")]
impl<R: Into<Real>> Div<R> for Real {
    type Output = Self;

    fn div(self, other: R) -> Self {
        let other = other.into();
        let value = self.value / other.value;
        Self::rounded(value, 1.0, |i| {
            let least_divisor = (other.value.abs() - other.errors[i]).max(0.0);
            (self.errors[i] + other.errors[i] * value.abs()) / least_divisor
        })
    }
}
