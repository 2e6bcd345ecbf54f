//! Trials that succeed with one probability.

use std::marker::PhantomData;

use super::draw::{BERNOULLI, Parameters, Philox};
use crate::prelude::*;
use crate::{Checked, DataType};

/// Fills a view with `true` or 1 at a probability, and else with `false` or 0.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut kept = [false; 1000];
/// Bernoulli::run(BernoulliArgs::new(Philox::new(7), 0.9, &mut kept))?;
/// assert!((850..950).contains(&kept.iter().filter(|&&it| it).count()));
/// # Ok::<(), Error>(())
/// ```
pub struct Bernoulli<T>(PhantomData<fn() -> T>);

/// The arguments of [`Bernoulli`].
#[derive(Debug, OpArgs)]
pub struct BernoulliArgs<'a, T: Storage> {
    generator: Philox<'a>,
    probability: f64,
    y: ViewMut<'a, T>,
}

impl<'a, T: Storage> BernoulliArgs<'a, T> {
    /// The probability is rounded to a multiple of 2⁻³².
    pub fn new(generator: Philox<'a>, probability: f64, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { generator, probability, y: y.into() }
    }
}

impl<T: Storage> Launch for Bernoulli<T> {
    type Arguments<'a> = BernoulliArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        if !(0.0..=1.0).contains(&args.probability) {
            let problem = format!("is {}; it must be from 0 to 1", args.probability);
            return Err(Error::invalid_argument("probability", problem));
        }
        args.generator.check()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (BernoulliArgs { generator, probability, y }, _) = checked.into_parts();
        let threshold = (probability * 2f64.powi(32)).round() as u64;
        let one = match T::TYPE {
            DataType::F16 => f16::ONE.to_bits().into(),
            DataType::Bf16 => bf16::ONE.to_bits().into(),
            DataType::F32 => 1f32.to_bits().into(),
            DataType::F64 => 1f64.to_bits(),
            DataType::E4m3 => e4m3::from_f32(1.0).to_bits().into(),
            DataType::E5m2 => e5m2::from_f32(1.0).to_bits().into(),
            _ => 1,
        };
        with_word!(T, Word => {
            let parameters = Parameters { first: one as Word, threshold, ..Parameters::default() };
            // SAFETY: each element gets zeros, or the bits of its type's 1.
            generator.fill::<Word, BERNOULLI>(stream, parameters, unsafe { y.reinterpret() }?)
        })
    }
}
