//! Evenly spaced values.

use std::marker::PhantomData;

use super::skeleton::{Elementwise, ElementwiseArgs, ElementwiseFn};
use crate::Checked;
use crate::prelude::*;

/// `y[i] = start + i * step`. Floats are computed in `f64`, so errors do not add up.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0.0f32; 3];
/// Iota::run(IotaArgs::new(&mut y).start(1.0).step(0.5))?;
/// assert_eq!(y, [1.0, 1.5, 2.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Iota<T>(PhantomData<fn() -> T>);

/// The arguments of [`Iota`].
#[derive(Debug, OpArgs)]
pub struct IotaArgs<'a, T: Element> {
    ramp: RampArgs<T>,
    y: SliceMut<'a, T>,
}

impl<'a, T: Element> IotaArgs<'a, T> {
    /// Counts 0, 1, 2 and so on.
    pub fn new(y: impl Into<SliceMut<'a, T>>) -> Self {
        Self { ramp: RampArgs { start: T::zero(), step: T::one() }, y: y.into() }
    }

    /// Sets the first value.
    pub fn start(mut self, start: T) -> Self {
        self.ramp.start = start;
        self
    }

    /// Sets the difference between neighbours.
    pub fn step(mut self, step: T) -> Self {
        self.ramp.step = step;
        self
    }
}

impl<T: Element> Launch for Iota<T> {
    type Arguments<'a> = IotaArgs<'a, T>;

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        Elementwise::<Ramp<T>>::launch(stream, ElementwiseArgs::new(args.ramp, (), args.y))
    }
}

#[derive(Debug, KernelArgs)]
struct RampArgs<T: Element> {
    start: T,
    step: T,
}

#[functor(source = "device/ops/basic/iota.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Ramp<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ElementwiseFn for Ramp<T> {
    type Args<'a> = RampArgs<T>;
    type Inputs = ();
    type Output = T;
}
