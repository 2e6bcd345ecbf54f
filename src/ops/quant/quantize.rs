//! From floats to narrow codes and their scales.

use std::marker::PhantomData;

use super::code::{self, Code, CodeType};
use super::grain::{Grain, as_matrix};
use super::row_formulas::{QuantizeRow, QuantizeRowOptions, RowCodes};
use super::strips::Quantizing;
use crate::Checked;
use crate::ops::checks::check_one_each;
use crate::ops::{Rowwise, RowwiseArgs};
use crate::prelude::*;

/// `q = x / scale`, rounded to nearest even and saturated, for `x` of `f32`, `f16` or `bf16`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut q, mut scales) = ([1.0f32, -254.0, 0.5, 63.5], [0i8; 4], [0.0f32; 2]);
/// Quantize::run(QuantizeArgs::new(x.view([2, 2])?, q.view_mut([2, 2])?, &mut scales, Grain::Row))?;
/// assert_eq!((q, scales), ([0, -127, 1, 127], [2.0, 0.5]));
/// # Ok::<(), Error>(())
/// ```
pub struct Quantize<T, Q>(PhantomData<fn() -> (T, Q)>);

#[derive(Debug, OpArgs)]
enum Scales<'a> {
    Given(View<'a, f32>),
    Found(ViewMut<'a, f32>),
}

/// The arguments of [`Quantize`].
#[derive(Debug, OpArgs)]
pub struct QuantizeArgs<'a, T: Float, Q: Code> {
    x: View<'a, T>,
    q: ViewMut<'a, Q>,
    scales: Scales<'a>,
    grain: Grain,
    smooth: Option<Slice<'a, T>>,
}

impl<'a, T: Float, Q: Code> QuantizeArgs<'a, T, Q> {
    /// Also works out the scales, of [`Grain::shape`]. Each takes the greatest magnitude among its elements
    /// to the greatest code, and is at least 2⁻¹²⁶.
    pub fn new(
        x: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scales: impl Into<ViewMut<'a, f32>>,
        grain: Grain,
    ) -> Self {
        Self { x: x.into(), q: q.into(), scales: Scales::Found(scales.into()), grain, smooth: None }
    }

    /// With scales that are known.
    pub fn given(
        x: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scales: impl Into<View<'a, f32>>,
        grain: Grain,
    ) -> Self {
        Self { x: x.into(), q: q.into(), scales: Scales::Given(scales.into()), grain, smooth: None }
    }

    /// First multiplies each column by its element, as SmoothQuant does.
    pub fn smooth(mut self, factors: impl Into<Slice<'a, T>>) -> Self {
        self.smooth = Some(factors.into());
        self
    }

    /// `x` with a row for each scale, if it can be seen so.
    fn rows(&self) -> Option<View<'a, T>> {
        match self.grain {
            Grain::Row => Some(self.x),
            Grain::Block(1, len @ 1..)
                if self.smooth.is_none() && self.x.shape().last()?.is_multiple_of(len) =>
            {
                self.x.reshape([self.x.len() / len, len]).ok()
            }
            _ => None,
        }
    }

    /// Gives the scales' shape.
    fn check(&self) -> Result<[usize; 2]> {
        let matrix = as_matrix("x", self.x.shape())?;
        code::check_shape::<Q>(self.q.shape(), ("x", self.x.shape()))?;
        check_one_each("smooth", self.smooth.as_ref().map(Slice::len), matrix[1], "columns")?;
        let given = match &self.scales {
            Scales::Given(view) => view.shape(),
            Scales::Found(view) => view.shape(),
        };
        self.grain.check(("scales", given), 1, matrix).map(|[_, rows, cols]| [rows, cols])
    }
}

/// A row formula, which reads each row once.
const ROWS: Variant = Variant::portable("rows");
/// Any grain: in one pass for short blocks of one row, and else in two.
const STRIPS: Variant = Variant::portable("strips");

impl<T: Float, Q: Code> Launch for Quantize<T, Q> {
    type Arguments<'a> = QuantizeArgs<'a, T, Q>;

    const VARIANTS: &'static [Variant] = &[ROWS, STRIPS];

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, _device: &Device) -> bool {
        let Scales::Found(scales) = &args.scales else { return variant == STRIPS };
        let are_slices =
            args.q.as_view().to_slice().is_some() && scales.as_view().to_slice().is_some();
        variant == STRIPS || (args.rows().is_some() && Q::TYPE != CodeType::I4 && are_slices)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let (shape, rows) = (args.check()?, args.rows());
        let QuantizeArgs { x, q, scales, grain, smooth } = args;
        let (q, strips) = (code::bytes_of(q)?, Quantizing { code: Q::TYPE, grain, x, smooth });
        match scales {
            Scales::Given(scales) => strips.with_given(stream, scales.reshape(shape)?, q),
            Scales::Found(scales) if variant == STRIPS => {
                strips.with_found(stream, scales.reshape(shape)?, q)
            }
            Scales::Found(scales) => {
                let (x, q) = rows.zip(q.into_slice()).expect("the variant applies");
                let to = RowCodes { code: Q::TYPE, q, scales: scales.into_slice(), scale: None };
                let options = QuantizeRowOptions { epsilon: 0.0, weight: smooth, to };
                Rowwise::<QuantizeRow<T>>::launch(stream, RowwiseArgs::reading(options, x))
            }
        }
    }
}
