//! The backward passes of activations, plain and gated.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::checks::check_same_shape;
use crate::ops::{Activation, Zip, ZipArgs, ZipFn};
use crate::prelude::*;

/// `dx = dy · activation′(x)`, of floats. ReLU's derivative at 0 is 0.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut dx = [9.0f32; 2];
/// let args = ActivationBackwardArgs::new(Activation::Relu, &[-1.0, 1.0], &[3.0, 4.0], &mut dx);
/// ActivationBackward::run(args)?;
/// assert_eq!(dx, [0.0, 4.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct ActivationBackward<T>(PhantomData<fn() -> T>);

/// The arguments of [`ActivationBackward`].
#[derive(Debug, OpArgs)]
pub struct ActivationBackwardArgs<'a, T: Float> {
    activation: Activation,
    x: View<'a, T>,
    dy: View<'a, T>,
    dx: ViewMut<'a, T>,
}

impl<'a, T: Float> ActivationBackwardArgs<'a, T> {
    /// `x` is what the activation was applied to. The three have one shape.
    pub fn new(
        activation: Activation,
        x: impl Into<View<'a, T>>,
        dy: impl Into<View<'a, T>>,
        dx: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { activation, x: x.into(), dy: dy.into(), dx: dx.into() }
    }

    /// The results replace `dy`.
    pub fn in_place(
        activation: Activation,
        x: impl Into<View<'a, T>>,
        dy: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let dx = dy.into();
        // SAFETY: packs start where the output is aligned, so a thread reads only what it writes.
        Self::new(activation, x, unsafe { dx.alias() }, dx)
    }
}

impl<T: Float> Launch for ActivationBackward<T> {
    type Arguments<'a> = ActivationBackwardArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_same_shape(("dy", args.dy.shape()), ("x", args.x.shape()))?;
        check_same_shape(("dx", args.dx.shape()), ("x", args.x.shape()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (ActivationBackwardArgs { activation, x, dy, dx }, _) = checked.into_parts();
        Zip::<ActivationGradient<T>>::launch(stream, ZipArgs::new(activation, (x, dy), (dx,)))
    }
}

#[functor(source = "device/ops/backward/activation.hpp", T = [f32, f16, bf16, f64])]
struct ActivationGradient<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Float> ZipFn for ActivationGradient<T> {
    type Args<'a> = Activation;
    type Inputs = (T, T);
    type Outputs = (T,);
}

/// The gradients of `activation(gate) * up`, as [`Gate`](crate::ops::Gate) computes it, of floats.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut d_gate, mut d_up) = ([0.0f32], [0.0]);
/// let args = GateBackwardArgs::new(Activation::Relu, &[2.0], &[3.0], &[5.0], &mut d_gate, &mut d_up);
/// GateBackward::run(args)?;
/// assert_eq!((d_gate, d_up), ([15.0], [10.0]));
/// # Ok::<(), Error>(())
/// ```
pub struct GateBackward<T>(PhantomData<fn() -> T>);

/// The arguments of [`GateBackward`].
#[derive(Debug, OpArgs)]
pub struct GateBackwardArgs<'a, T: Float> {
    activation: Activation,
    gate: View<'a, T>,
    up: View<'a, T>,
    dy: View<'a, T>,
    d_gate: ViewMut<'a, T>,
    d_up: ViewMut<'a, T>,
}

impl<'a, T: Float> GateBackwardArgs<'a, T> {
    /// The five have one shape.
    pub fn new(
        activation: Activation,
        gate: impl Into<View<'a, T>>,
        up: impl Into<View<'a, T>>,
        dy: impl Into<View<'a, T>>,
        d_gate: impl Into<ViewMut<'a, T>>,
        d_up: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let (gate, up, dy) = (gate.into(), up.into(), dy.into());
        Self { activation, gate, up, dy, d_gate: d_gate.into(), d_up: d_up.into() }
    }
}

impl<T: Float> Launch for GateBackward<T> {
    type Arguments<'a> = GateBackwardArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let shapes = [args.up.shape(), args.dy.shape(), args.d_gate.shape(), args.d_up.shape()];
        let mut named = ["up", "dy", "d_gate", "d_up"].into_iter().zip(shapes);
        named.try_for_each(|own| check_same_shape(own, ("gate", args.gate.shape())))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (GateBackwardArgs { activation, gate, up, dy, d_gate, d_up }, _) = checked.into_parts();
        let args = ZipArgs::new(activation, (gate, up, dy), (d_gate, d_up));
        Zip::<GateGradient<T>>::launch(stream, args)
    }
}

#[functor(source = "device/ops/backward/activation.hpp", T = [f32, f16, bf16, f64])]
struct GateGradient<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Float> ZipFn for GateGradient<T> {
    type Args<'a> = Activation;
    type Inputs = (T, T, T);
    type Outputs = (T, T);
}
