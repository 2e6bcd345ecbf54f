use tilekit::ops::{EpilogueFn, ReduceFn};
use tilekit::prelude::*;

#[functor(source = "device/functors.hpp")]
pub struct Narrowed;

// SAFETY: the functor touches no memory.
unsafe impl EpilogueFn for Narrowed {
    type Args<'a> = ();
    type Input = f32;
    type Output = f16;

    fn validate(_options: &(), _shape: &[usize]) -> Result<()> {
        Ok(())
    }
}

#[functor(source = "device/functors.hpp")]
pub struct PositiveSum;

// SAFETY: likewise.
unsafe impl ReduceFn for PositiveSum {
    type Args<'a> = ();
    type Input = f32;
    type Accumulator = f32;
    type Output = f32;
}
