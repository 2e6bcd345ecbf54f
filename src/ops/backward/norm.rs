//! The backward passes of the norms.

use std::marker::PhantomData;

use super::column_plan::VARIANTS;
use super::column_sums::{ColumnSumFn, ColumnSums, ColumnSumsArgs, Operands};
use crate::Checked;
use crate::ops::checks::check_one_each;
use crate::prelude::*;

/// The gradients of [`LayerNorm`](crate::ops::LayerNorm), from the statistics that it saved.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut dx, mut d_weight) = ([9.0f32; 2], [0.0; 2]);
/// let args = LayerNormBackwardArgs::new(&[1.0, 3.0], &[2.0], &[1.0], &[5.0, 7.0], &mut dx);
/// LayerNormBackward::run(args.weight_gradient(&mut d_weight))?;
/// assert_eq!((dx, d_weight), ([0.0; 2], [-5.0, 7.0]));
/// # Ok::<(), Error>(())
/// ```
pub struct LayerNormBackward<T>(PhantomData<fn() -> T>);

/// The gradients of [`RmsNorm`](crate::ops::RmsNorm), from the statistic that it saved.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut dx, mut d_weight) = ([0.0f32; 2], [0.0; 2]);
/// let args = RmsNormBackwardArgs::new(&[-4.0, 4.0], &[0.25], &[8.0, 8.0], &mut dx);
/// RmsNormBackward::run(args.weight_gradient(&mut d_weight))?;
/// assert_eq!((dx, d_weight), ([2.0; 2], [-8.0, 8.0]));
/// # Ok::<(), Error>(())
/// ```
pub struct RmsNormBackward<T>(PhantomData<fn() -> T>);

impl<'a, T: Float> LayerNormBackwardArgs<'a, T> {
    /// `x` is what was normalized, so with a residual the `sum`. `dy` and `dx` have its shape.
    pub fn new(
        x: impl Into<View<'a, T>>,
        mean: impl Into<Slice<'a, T::Wide>>,
        inverse_deviation: impl Into<Slice<'a, T::Wide>>,
        dy: impl Into<View<'a, T>>,
        dx: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self::on(Some(mean.into()), inverse_deviation.into(), [x.into(), dy.into()], dx.into())
    }

    /// Also stores the bias's gradient.
    pub fn bias_gradient(mut self, gradient: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        self.operands.sums[1] = Some(gradient.into());
        self
    }
}

impl<'a, T: Float> RmsNormBackwardArgs<'a, T> {
    /// `x` is what was normalized, so with a residual the `sum`. `dy` and `dx` have its shape.
    pub fn new(
        x: impl Into<View<'a, T>>,
        inverse_rms: impl Into<Slice<'a, T::Wide>>,
        dy: impl Into<View<'a, T>>,
        dx: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self::on(None, inverse_rms.into(), [x.into(), dy.into()], dx.into())
    }
}

macro_rules! norm_backward {
    ($op:ident, $args:ident, $is_centred:literal) => {
        #[doc = concat!("The arguments of [`", stringify!($op), "`].")]
        #[derive(Debug, OpArgs)]
        pub struct $args<'a, T: Float> {
            options: NormGradientOptions<'a, T, T::Wide>,
            operands: Operands<'a, T>,
        }

        impl<'a, T: Float> $args<'a, T> {
            fn on(
                mean: Option<Slice<'a, T::Wide>>,
                scale: Slice<'a, T::Wide>,
                [x, dy]: [View<'a, T>; 2],
                dx: ViewMut<'a, T>,
            ) -> Self {
                let operands = Operands { second: Some(dy), ..Operands::new(x, dx) };
                Self { options: NormGradientOptions { weight: None, mean, scale }, operands }
            }

            /// The forward pass's weight.
            pub fn weight(mut self, weight: impl Into<Slice<'a, T>>) -> Self {
                self.options.weight = Some(weight.into());
                self
            }

            /// Also stores the weight's gradient.
            pub fn weight_gradient(mut self, gradient: impl Into<SliceMut<'a, T::Wide>>) -> Self {
                self.operands.sums[0] = Some(gradient.into());
                self
            }

            /// Adds to `dx` the gradient that reaches `x` by the residual path.
            pub fn residual(mut self, gradient: impl Into<View<'a, T>>) -> Self {
                self.operands.third = Some(gradient.into());
                self
            }

            /// The same of a gradient that `dx` holds.
            pub fn accumulate(mut self) -> Self {
                self.operands.third = self.operands.old_y();
                self
            }

            /// Takes the rows along this axis, and not along the last.
            pub fn axis(mut self, axis: usize) -> Self {
                self.operands.axis = Some(axis);
                self
            }
        }

        impl<T: Float> Launch for $op<T> {
            type Arguments<'a> = $args<'a, T>;

            const VARIANTS: &'static [Variant] = VARIANTS;

            fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
                let names = ["dy", "residual", "dx", "weight_gradient", "bias_gradient"];
                let [rows, cols] = args.operands.check(names)?;
                NormGradient::<T, T::Wide, $is_centred>::validate(&args.options, rows, cols)
            }

            fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
                args.operands
                    .plan::<NormGradient<T, T::Wide, $is_centred>>(variant, device)
                    .is_some()
            }

            enqueue_through_launch!();

            fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
                let ($args { options, operands }, variant) = checked.into_parts();
                let args = ColumnSumsArgs { functor: options, operands };
                ColumnSums::<NormGradient<T, T::Wide, $is_centred>>::launch_variant(
                    stream, args, variant,
                )
            }
        }
    };
}

norm_backward!(LayerNormBackward, LayerNormBackwardArgs, 1);
norm_backward!(RmsNormBackward, RmsNormBackwardArgs, 0);

#[derive(Debug, KernelArgs)]
struct NormGradientOptions<'a, T: Element, S: Float> {
    weight: Option<Slice<'a, T>>,
    mean: Option<Slice<'a, S>>,
    scale: Slice<'a, S>,
}

#[functor(
    source = "device/ops/backward/norm.hpp",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)],
    IS_CENTRED = [0, 1]
)]
struct NormGradient<T, S, const IS_CENTRED: u32>;

// SAFETY: the functor reduces so often and stores, and `validate` checks each slice's length.
unsafe impl<T: Float, S: Float, const IS_CENTRED: u32> ColumnSumFn
    for NormGradient<T, S, IS_CENTRED>
{
    type Args<'a> = NormGradientOptions<'a, T, S>;
    type Element = T;

    const REDUCTIONS: u32 = 1 + IS_CENTRED * if size_of::<T>() == 2 { 1 } else { 2 };

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        let scale = if IS_CENTRED == 1 { "inverse_deviation" } else { "inverse_rms" };
        check_one_each("weight", options.weight.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("mean", options.mean.as_ref().map(Slice::len), rows, "rows")?;
        check_one_each(scale, Some(options.scale.len()), rows, "rows")
    }
}
