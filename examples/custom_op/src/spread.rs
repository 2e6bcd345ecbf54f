//! A fused reduction: the greatest element less the least, in one pass.

use tilekit::ops::ReduceFn;
use tilekit::prelude::*;

/// `Fold::<Spread>::launch(&stream, FoldArgs::new((), x, y).axis(0))`.
#[functor(source = "device/spread.hpp")]
pub struct Spread;

// SAFETY: the functor touches no memory.
unsafe impl ReduceFn for Spread {
    type Args<'a> = ();
    type Input = f32;
    type Accumulator = [f32; 2];
    type Output = f32;
}
