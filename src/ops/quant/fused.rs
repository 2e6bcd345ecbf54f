//! Row ops whose results are quantized on their way out.

use std::marker::PhantomData;

use super::code::{self, Code, CodeType};
use super::grain::as_matrix;
use super::row_formulas::{QuantizeRowOptions, RmsNormQuantizeRow, RowCodes, SiluMulQuantizeRow};
use crate::Checked;
use crate::ops::checks::{
    check_epsilon, check_one_each, check_same_shape, check_single, nearest_epsilon,
};
use crate::ops::{Cast, CastArgs, Rowwise, RowwiseArgs};
use crate::prelude::*;

/// [`RmsNorm`](crate::ops::RmsNorm) of `f16` or `bf16` and then [`Quantize`](super::Quantize) to 8 bits, with
/// no rounding between them and one read of `x`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut q, mut scale) = ([-4.0, 1.0].map(bf16::from_f32), [e4m3::default(); 2], [0.0f32]);
/// RmsNormQuantize::run(RmsNormQuantizeArgs::new(&x, &mut q, &mut scale))?;
/// assert_eq!(q.map(f32::from), [-448.0, 112.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct RmsNormQuantize<T, Q>(PhantomData<fn() -> (T, Q)>);

/// `silu(gate) * up` of `f16` or `bf16` and then [`Quantize`](super::Quantize) to 8 bits, with no rounding
/// between them.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let ([gate, up], mut q) = ([[20.0, 0.0], [3.0, 3.0]].map(|it| it.map(f16::from_f32)), [0i8; 2]);
/// SiluMulQuantize::run(SiluMulQuantizeArgs::given(&gate, &up, &mut q, &[2.0]))?;
/// assert_eq!(q, [30, 0]);
/// # Ok::<(), Error>(())
/// ```
pub struct SiluMulQuantize<T, Q>(PhantomData<fn() -> (T, Q)>);

/// What both have. It has one of `scales` and `scale`.
#[derive(Debug, OpArgs)]
struct Outputs<'a, T: Float, Q: Code> {
    weight: Option<Slice<'a, T>>,
    q: ViewMut<'a, Q>,
    scales: Option<SliceMut<'a, f32>>,
    scale: Option<Slice<'a, f32>>,
}

impl<'a, T: Float, Q: Code> Outputs<'a, T, Q> {
    fn found(q: ViewMut<'a, Q>, scales: SliceMut<'a, f32>) -> Self {
        Self { weight: None, q, scales: Some(scales), scale: None }
    }

    fn given(q: ViewMut<'a, Q>, scale: Slice<'a, f32>) -> Self {
        Self { weight: None, q, scales: None, scale: Some(scale) }
    }

    fn check(&self, input: (&str, &[usize]), weight: &str) -> Result<()> {
        if Q::TYPE == CodeType::I4 {
            return Err(Error::invalid_argument("q", "has 4 bits; this op makes codes of 8"));
        }
        if size_of::<T>() != 2 {
            return Err(Error::invalid_argument(
                input.0,
                format!("is of {}, not f16 or bf16", T::NAME),
            ));
        }
        check_single("scale", self.scale.as_ref().map(Slice::len))?;
        code::check_shape::<Q>(self.q.shape(), input)?;
        let [rows, cols] = as_matrix(input.0, input.1)?;
        check_one_each(weight, self.weight.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("scales", self.scales.as_ref().map(SliceMut::len), rows, "rows")
    }

    /// A formula's other outputs have no gaps, so codes that have some go through scratch memory.
    fn launch(
        mut self,
        stream: &Stream,
        epsilon: f32,
        formula: impl FnOnce(QuantizeRowOptions<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let mut q = code::bytes_of(self.q)?;
        let mut room = None;
        let dense = match q.reborrow().into_slice() {
            Some(own) => own,
            None => room.insert(stream.scratch(q.len())?).as_slice_mut(),
        };
        let scales = self.scales.as_mut().map(SliceMut::reborrow);
        let to = RowCodes { code: Q::TYPE, q: dense, scales, scale: self.scale };
        formula(QuantizeRowOptions { epsilon, weight: self.weight, to })?;
        room.map_or(Ok(()), |room| Cast::launch(stream, CastArgs::new(room.view(q.shape())?, q)))
    }
}

/// The arguments of [`RmsNormQuantize`].
#[derive(Debug, OpArgs)]
pub struct RmsNormQuantizeArgs<'a, T: Float, Q: Code> {
    x: View<'a, T>,
    residual: Option<View<'a, T>>,
    sum: Option<ViewMut<'a, T>>,
    accumulates: bool,
    epsilon: f32,
    outputs: Outputs<'a, T, Q>,
}

impl<'a, T: Float, Q: Code> RmsNormQuantizeArgs<'a, T, Q> {
    /// `x` and `q` have one shape, whose last axis is the row. It works out a scale for each row.
    pub fn new(
        x: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scales: impl Into<SliceMut<'a, f32>>,
    ) -> Self {
        Self::on(x.into(), Outputs::found(q.into(), scales.into()))
    }

    /// With one known scale for all rows.
    pub fn given(
        x: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scale: impl Into<Slice<'a, f32>>,
    ) -> Self {
        Self::on(x.into(), Outputs::given(q.into(), scale.into()))
    }

    fn on(x: View<'a, T>, outputs: Outputs<'a, T, Q>) -> Self {
        Self { x, residual: None, sum: None, accumulates: false, epsilon: 1e-6, outputs }
    }

    /// Multiplies each column by its element.
    pub fn weight(mut self, weight: impl Into<Slice<'a, T>>) -> Self {
        self.outputs.weight = Some(weight.into());
        self
    }

    /// Sets what is added under the root. The default is 1e-6.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon: nearest_epsilon(epsilon), ..self }
    }

    /// Works on `x + residual`, rounded to the element type. It is broadcast to the shape of `x`.
    pub fn residual(self, residual: impl Into<View<'a, T>>) -> Self {
        Self { residual: Some(residual.into()), accumulates: false, ..self }
    }

    /// Also stores `x + residual`.
    pub fn sum(self, sum: impl Into<ViewMut<'a, T>>) -> Self {
        Self { sum: Some(sum.into()), accumulates: false, ..self }
    }

    /// Adds `x` to `total`, and works on the result: the residual and the sum in one place.
    pub fn accumulate(self, total: impl Into<ViewMut<'a, T>>) -> Self {
        Self { residual: None, sum: Some(total.into()), accumulates: true, ..self }
    }
}

impl<T: Float, Q: Code> Launch for RmsNormQuantize<T, Q> {
    type Arguments<'a> = RmsNormQuantizeArgs<'a, T, Q>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_epsilon(args.epsilon)?;
        if let Some(residual) = args.residual.filter(|it| it.broadcast(args.x.shape()).is_err()) {
            let problem = format!(
                "is {:?}, which does not broadcast to the {:?} of `x`",
                residual.shape(),
                args.x.shape()
            );
            return Err(Error::invalid_argument("residual", problem));
        }
        if let Some(sum) = &args.sum {
            let name = if args.accumulates { "total" } else { "sum" };
            check_same_shape((name, sum.shape()), ("x", args.x.shape()))?;
        }
        args.outputs.check(("x", args.x.shape()), "weight")
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let RmsNormQuantizeArgs { x, residual, mut sum, accumulates, epsilon, outputs } = args;
        outputs.launch(stream, epsilon, |options| {
            let mut args = RowwiseArgs::reading(options, x);
            if let Some(residual) = residual {
                args = args.residual(residual);
            }
            if let Some(sum) = sum.as_mut().map(ViewMut::reborrow) {
                args = if accumulates { args.accumulate(sum) } else { args.sum(sum) };
            }
            Rowwise::<RmsNormQuantizeRow<T>>::launch(stream, args)
        })
    }
}

/// The arguments of [`SiluMulQuantize`].
#[derive(Debug, OpArgs)]
pub struct SiluMulQuantizeArgs<'a, T: Float, Q: Code> {
    gate: View<'a, T>,
    up: View<'a, T>,
    outputs: Outputs<'a, T, Q>,
}

impl<'a, T: Float, Q: Code> SiluMulQuantizeArgs<'a, T, Q> {
    /// `gate`, `up` and `q` have one shape, whose last axis is the row. It works out a scale for each row.
    pub fn new(
        gate: impl Into<View<'a, T>>,
        up: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scales: impl Into<SliceMut<'a, f32>>,
    ) -> Self {
        Self { gate: gate.into(), up: up.into(), outputs: Outputs::found(q.into(), scales.into()) }
    }

    /// With one known scale for all rows.
    pub fn given(
        gate: impl Into<View<'a, T>>,
        up: impl Into<View<'a, T>>,
        q: impl Into<ViewMut<'a, Q>>,
        scale: impl Into<Slice<'a, f32>>,
    ) -> Self {
        Self { gate: gate.into(), up: up.into(), outputs: Outputs::given(q.into(), scale.into()) }
    }

    /// Also multiplies each column by its element, as SmoothQuant does.
    pub fn smooth(mut self, factors: impl Into<Slice<'a, T>>) -> Self {
        self.outputs.weight = Some(factors.into());
        self
    }
}

impl<T: Float, Q: Code> Launch for SiluMulQuantize<T, Q> {
    type Arguments<'a> = SiluMulQuantizeArgs<'a, T, Q>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_same_shape(("up", args.up.shape()), ("gate", args.gate.shape()))?;
        args.outputs.check(("gate", args.gate.shape()), "smooth")
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (SiluMulQuantizeArgs { gate, up, outputs }, _) = checked.into_parts();
        outputs.launch(stream, 0.0, |options| {
            let args = RowwiseArgs::reading(options, gate).second(up);
            Rowwise::<SiluMulQuantizeRow<T>>::launch(stream, args)
        })
    }
}
