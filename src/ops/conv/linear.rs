//! The built-in convolution.

use std::marker::PhantomData;

use super::problem::Operands;
use super::skeleton::{self, VARIANTS};
use super::windows::Windows;
use crate::Checked;
use crate::ops::Activation;
use crate::ops::checks::nearest;
use crate::ops::gemm::linear::{Linear, LinearOptions};
use crate::prelude::*;

/// `y = activation(x ⋆ weights + beta · y + bias) + residual`, along one or two axes, in `f16`, `bf16` or `f32`.
///
/// As in every framework, the filters are not flipped. Sums are `f32`, and are rounded once.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, filter, mut y) = ([1.0f32, 4.0, 9.0, 16.0], [-1.0, 1.0], [0.0; 3]);
/// let (x, filter) = (x.view([1, 4, 1])?, filter.view([1, 2, 1])?);
/// Conv::run(ConvArgs::new(Windows::new([2]), x, filter, y.view_mut([1, 3, 1])?))?;
/// assert_eq!(y, [3.0, 5.0, 7.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Conv<T>(PhantomData<fn() -> T>);

/// The arguments of [`Conv`].
#[derive(Debug, OpArgs)]
pub struct ConvArgs<'a, T: Float> {
    options: LinearOptions<'a, T, T::Wide>,
    operands: Operands<'a, T, T>,
}

impl<'a, T: Float> ConvArgs<'a, T> {
    /// `x` is `[images, …, channels]`, `weights` is `[filters, …, channels of a group]` and `y` is `[images, …, filters]`,
    /// each with the windows' axes between, at any strides.
    pub fn new<const AXES: usize>(
        windows: Windows<AXES>,
        x: impl Into<View<'a, T>>,
        weights: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let (x, weights, y) = (x.into(), weights.into(), y.into());
        let operands = Operands { windows: windows.erased(), groups: 1, x, weights, y };
        Self { options: LinearOptions::new(), operands }
    }

    /// Cuts the channels and the filters into so many runs. Each run of filters sees only its own of channels.
    pub fn groups(mut self, groups: usize) -> Self {
        self.operands.groups = groups;
        self
    }

    /// Adds this multiple of what `y` holds, before the activation. At the default of 0 it is not read.
    pub fn beta(mut self, beta: f64) -> Self {
        self.options.set(|it| it.beta = nearest(beta));
        self
    }

    /// Adds its element to each filter's result.
    pub fn bias(mut self, bias: impl Into<Slice<'a, T>>) -> Self {
        self.options.set(|it| it.bias = Some(bias.into()));
        self
    }

    /// Sets the activation. By default there is none.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.options.set(|it| it.activation = Some(activation));
        self
    }

    /// Adds this after the activation. It is broadcast to the shape of `y`.
    pub fn residual(mut self, residual: impl Into<View<'a, T>>) -> Self {
        self.options.set_residual(residual.into(), self.operands.y.shape());
        self
    }
}

impl<T: Float> Launch for Conv<T> {
    type Arguments<'a> = ConvArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check()?;
        args.options.check_as(["y", "filters"], args.operands.y.shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies::<Linear<T, T, T::Wide>>(variant, &args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (ConvArgs { options, operands }, variant) = checked.into_parts();
        skeleton::enqueue::<Linear<T, T, T::Wide>>(stream, options, operands, variant)
    }
}
