//! What inputs hold.

use std::ops::RangeInclusive;

use fastrand::Rng;
use num_traits::NumCast;
use proptest::strategy::Strategy;

use super::format::{Format, from_bits, same_bits, to_f64};
use super::item::{Item, Number, with_type};
use super::recipe::Recipe;
use super::shrink::Drawn;
use crate::element::Element;

/// How an input's elements are drawn. They shrink to small whole numbers.
#[derive(Debug, Clone)]
pub struct Values<T> {
    kind: Kind<T>,
    specials: Vec<T>,
}

#[derive(Debug, Clone)]
enum Kind<T> {
    Any,
    /// Integers are whole in any case.
    Within {
        low: f64,
        high: f64,
        whole: bool,
    },
    Made(fn(&mut dyn FnMut() -> f64) -> T),
    Given(Vec<T>),
}

impl<T: Item> Values<T> {
    /// Any bits, with the [`special_values`] among them: for copies and single operations.
    pub fn any() -> Self {
        Self { kind: Kind::Any, specials: special_values() }
    }

    /// Evenly spread over a range: for sums, which must not overflow. An unsigned type leaves out the
    /// part below zero. A range that holds 0 and normal numbers gives 0 for a subnormal one, which
    /// some matrix instructions would flush.
    #[track_caller]
    pub fn within(range: RangeInclusive<f64>) -> Self {
        Self::spread(*range.start(), *range.end(), false)
    }

    /// Whole numbers in a range. Their sums are exact, and they make ties.
    #[track_caller]
    pub fn integers(range: RangeInclusive<i32>) -> Self {
        Self::spread((*range.start()).into(), (*range.end()).into(), true)
    }

    /// These elements, in row-major order.
    pub fn given(elements: impl Into<Vec<T>>) -> Self {
        Self { kind: Kind::Given(elements.into()), specials: Vec::new() }
    }

    /// What `make` builds from seeded numbers between 0 and 1, for a struct whose fields have ranges of their own.
    pub fn made(make: fn(&mut dyn FnMut() -> f64) -> T) -> Self {
        Self { kind: Kind::Made(make), specials: Vec::new() }
    }

    /// In half of the cases, puts some of these among the others: anything from one to most.
    pub fn with(mut self, specials: impl IntoIterator<Item = T>) -> Self {
        self.specials.extend(specials);
        self
    }

    #[track_caller]
    fn spread(low: f64, high: f64, whole: bool) -> Self {
        for number in Number::of::<T>() {
            with_type!(number, E => _ = range_of::<E>(low, high, whole));
        }
        Self { kind: Kind::Within { low, high, whole }, specials: Vec::new() }
    }

    pub(super) fn are_given(&self) -> bool {
        matches!(self.kind, Kind::Given(_))
    }

    #[track_caller]
    pub(super) fn draw(&self, len: usize, recipe: Recipe) -> Vec<T> {
        let mut rng = Rng::with_seed(!recipe.seed);
        let mut special_rng = rng.fork();
        let mut elements = match self.kind {
            Kind::Given(ref given) => {
                assert!(given.len() == len, "{} values are given for {len} elements", given.len());
                given.clone()
            }
            Kind::Made(make) => (0..len).map(|_| make(&mut || rng.f64())).collect(),
            _ => {
                let mut elements = vec![T::zeroed(); len];
                for number in Number::of::<T>() {
                    with_type!(number, E => {
                        let drawn = numbers::<E, T>(&self.kind, len, recipe.random_values, &mut rng);
                        elements.iter_mut().zip(drawn).for_each(|(item, value)| number.set(item, value));
                    });
                }
                elements
            }
        };
        if recipe.special_values && len > 0 && !self.specials.is_empty() {
            let count = [1, len.div_ceil(16), 2 * len][special_rng.usize(..3)];
            for _ in 0..count {
                let special = self.specials[special_rng.usize(..self.specials.len())];
                elements[special_rng.usize(..len)] = special;
            }
        }
        elements
    }
}

/// The part of a range that `E` can hold, and whether only its whole numbers are drawn.
#[track_caller]
fn range_of<E: Element>(low: f64, high: f64, whole: bool) -> (f64, f64, bool) {
    let (least, whole) =
        (if E::NAME.starts_with('u') { low.max(0.0) } else { low }, whole || !E::IS_FLOAT);
    let (least, most) = if whole { (least.ceil(), high.floor()) } else { (least, high) };
    let holds = |end| <E as NumCast>::from(end).is_some_and(|it| to_f64(it).is_finite());
    assert!(
        least <= most && holds(least) && holds(most),
        "{low}..={high} is not a range of {}",
        E::NAME
    );
    (least, most, whole)
}

/// One number of each of `len` items.
fn numbers<E: Element, T>(kind: &Kind<T>, len: usize, is_random: bool, rng: &mut Rng) -> Vec<E> {
    let counting = |i: usize| (i % 100 + 1) as f64;
    let Kind::Within { low, high, whole } = *kind else {
        return (0..len)
            .map(|i| if is_random { draw_any(rng) } else { cast(counting(i)) })
            .collect();
    };
    let (low, high, whole) = range_of::<E>(low, high, whole);
    let value = |i| match (is_random, whole) {
        (true, true) => (low + rng.f64() * (high - low + 1.0)).floor().min(high),
        (true, false) => low + rng.f64() * (high - low),
        (false, _) => low + (counting(i) - low).rem_euclid((high - low).floor() + 1.0),
    };
    let least = Format::of::<E>().map_or(0.0, |format| format.min_normal);
    let flushes = low <= 0.0 && high >= 0.0 && high.max(-low) > least;
    let flushed = |x: f64| if flushes && x.abs() < least { 0.0 } else { x };
    (0..len).map(value).map(flushed).map(cast).collect()
}

/// For floats: both zeros, ones, infinities, largest values, smallest normals and smallest
/// subnormals, and NaN. For integers: 0, 1, all bits set, and both ends of the signed range. A struct has them in
/// all of its numbers at once.
pub fn special_values<T: Item>() -> Vec<T> {
    let numbers = Number::of::<T>();
    let count = |number: &Number| with_type!(number, E => special_numbers::<E>().len());
    let mut items = vec![T::zeroed(); numbers.iter().map(count).max().unwrap_or(0)];
    for number in numbers {
        with_type!(number, E => {
            let specials = special_numbers::<E>().into_iter().cycle();
            items.iter_mut().zip(specials).for_each(|(item, value)| number.set(item, value));
        });
    }
    items
}

fn special_numbers<T: Element>() -> Vec<T> {
    let Some(format) = Format::of::<T>() else {
        let sign = 1 << (8 * size_of::<T>() - 1);
        return [0, 1, u64::MAX, sign - 1, sign].map(from_bits).to_vec();
    };
    let least = format.min_normal * format.epsilon;
    let sizes = [0.0, 1.0, least, format.min_normal, format.max, f64::INFINITY];
    sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]).map(cast).collect()
}

/// A strategy for a scalar argument: any bits, and often one of the [`special_values`].
pub fn elements<T: Element>() -> impl Strategy<Value = T> + Clone {
    let draw = |rng: &mut Rng| match rng.u8(..4) {
        0 => rng.choice(special_values()).unwrap_or_default(),
        _ => draw_any(rng),
    };
    Drawn::new(draw, |&value| {
        [T::zero(), T::one()].into_iter().take_while(|&plain| !same_bits(plain, value)).collect()
    })
}

/// Floats with random bits are so far apart that their sums never round, so half are near 1.
fn draw_any<T: Element>(rng: &mut Rng) -> T {
    match Format::of::<T>() {
        Some(_) if rng.bool() => cast(rng.f64() * 8.0 - 4.0),
        _ => from_bits(rng.u64(..)),
    }
}

fn cast<T: Element>(value: f64) -> T {
    <T as NumCast>::from(value).expect("the value is within the type's range")
}
