//! Numbers that are spread evenly over a range.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::draw::{INTEGERS, Parameters, Philox, UNIFORM};
use crate::Checked;
use crate::ops::interval::Interval;
use crate::prelude::*;

/// Fills a view with floats or integers that are spread evenly over a range.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut dice = [0u8; 100];
/// Uniform::run(UniformArgs::new(Philox::new(7), &mut dice).range(1..=6))?;
/// assert_eq!((dice.iter().min(), dice.iter().max()), (Some(&1), Some(&6)));
/// # Ok::<(), Error>(())
/// ```
pub struct Uniform<T>(PhantomData<fn() -> T>);

/// The arguments of [`Uniform`].
#[derive(Debug, OpArgs)]
pub struct UniformArgs<'a, T: Element> {
    generator: Philox<'a>,
    range: Interval<T>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Element> UniformArgs<'a, T> {
    /// Floats are from 0 up to 1, and integers are any.
    pub fn new(generator: Philox<'a>, y: impl Into<ViewMut<'a, T>>) -> Self {
        let range =
            if T::IS_FLOAT { Interval::new(T::zero()..T::one()) } else { Interval::new(..) };
        Self { generator, range, y: y.into() }
    }

    /// Another range. A float never has the value of its end.
    pub fn range(self, range: impl RangeBounds<T>) -> Self {
        Self { range: Interval::new(range), ..self }
    }
}

impl<T: Element> Launch for Uniform<T> {
    type Arguments<'a> = UniformArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.generator.check()?;
        if T::IS_FLOAT { args.range.floats().map(drop) } else { args.range.integers().map(drop) }
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (UniformArgs { generator, range, y }, _) = checked.into_parts();
        if T::IS_FLOAT {
            let ([first, second], _) = range.floats()?;
            let parameters = Parameters { first, second, ..Parameters::default() };
            return generator.fill::<T, UNIFORM>(stream, parameters, y);
        }
        with_word!(T, Word => {
            let [first, second] = range.integers()?.map(|end| end as Word);
            let parameters = Parameters { first, second, ..Parameters::default() };
            // SAFETY: any bits are an integer.
            generator.fill::<Word, INTEGERS>(stream, parameters, unsafe { y.reinterpret() }?)
        })
    }
}
