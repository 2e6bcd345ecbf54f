//! Numbers from a normal distribution.

use std::marker::PhantomData;

use super::draw::{NORMAL, Parameters, Philox};
use crate::Checked;
use crate::ops::checks::nearest;
use crate::prelude::*;

/// Fills a view with floats from a normal distribution.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut weights = [0f32; 1000];
/// Normal::run(NormalArgs::new(Philox::new(7), &mut weights).deviation(0.02))?;
/// assert!(weights.iter().all(|weight| weight.abs() < 0.1));
/// # Ok::<(), Error>(())
/// ```
pub struct Normal<T>(PhantomData<fn() -> T>);

/// The arguments of [`Normal`].
#[derive(Debug, OpArgs)]
pub struct NormalArgs<'a, T: Float> {
    generator: Philox<'a>,
    mean: f64,
    deviation: f64,
    y: ViewMut<'a, T>,
}

impl<'a, T: Float> NormalArgs<'a, T> {
    /// With a mean of 0 and a standard deviation of 1.
    pub fn new(generator: Philox<'a>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { generator, mean: 0.0, deviation: 1.0, y: y.into() }
    }

    /// Another mean.
    pub fn mean(self, mean: f64) -> Self {
        Self { mean, ..self }
    }

    /// Another standard deviation.
    pub fn deviation(self, deviation: f64) -> Self {
        Self { deviation, ..self }
    }
}

impl<T: Float> Launch for Normal<T> {
    type Arguments<'a> = NormalArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let NormalArgs { mean, deviation, .. } = *args;
        let is_finite = |value| num_traits::Float::is_finite(nearest::<T::Wide>(value));
        if !is_finite(mean) {
            return Err(Error::invalid_argument(
                "mean",
                format!("is {mean}; it must be finite as {}", T::Wide::NAME),
            ));
        }
        if !is_finite(deviation) || deviation < 0.0 {
            let problem =
                format!("is {deviation}; it must be finite as {}, and not negative", T::Wide::NAME);
            return Err(Error::invalid_argument("deviation", problem));
        }
        args.generator.check()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (NormalArgs { generator, mean, deviation, y }, _) = checked.into_parts();
        generator.fill::<T, NORMAL>(
            stream,
            Parameters { mean, deviation, ..Parameters::default() },
            y,
        )
    }
}
