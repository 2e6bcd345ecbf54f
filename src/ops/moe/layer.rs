//! A whole layer of gated experts.

use std::marker::PhantomData;

use super::combine::{CombineExperts, CombineExpertsArgs};
use super::sort::check_ids;
use super::{GroupedGemm, GroupedGemmArgs, SortByExpert, SortByExpertArgs, gated};
use crate::Checked;
use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::{check_same_shape, check_single};
use crate::ops::quant::tiling::VARIANTS;
use crate::ops::{Activation, QuantLinear};
use crate::prelude::*;

/// For each token, the sum over its chosen experts of `weight * (activation(x · gate) * (x · up)) · down`, in `f16`
/// or `bf16`.
///
/// The rows of `x` are gathered inside the first product. The hidden values and each expert's results are rounded to
/// the element type, and a token's are added in `f32` in the order of its choices.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, matrices) = ([bf16::from_f32(2.0)], [1.0, 3.0].map(bf16::from_f32));
/// let each = matrices.view([2, 1, 1])?; // Two experts, of width 1
/// let (ids, weights, mut bad, mut y) = ([1], [0.5], [0], [bf16::ZERO]);
/// let (ids, weights) = (ids.view([1, 1])?, weights.view([1, 1])?);
/// let experts = Experts { gate: each, up: each, down: each };
/// let args = MoeArgs::new(x.view([1, 1])?, experts, ids, weights, y.view_mut([1, 1])?, &mut bad);
/// Moe::run(args.activation(Activation::Relu))?;
/// assert_eq!(y[0].to_f32(), 0.5 * 6.0 * 6.0 * 3.0);
/// # Ok::<(), Error>(())
/// ```
pub struct Moe<T>(PhantomData<fn() -> T>);

/// The matrices of all experts, at any strides. Those that are stored as `[experts, out, in]` are passed as `.t()`.
#[derive(Debug, Clone, Copy, OpArgs)]
pub struct Experts<'a, T: Element> {
    /// `[experts, hidden, width]`.
    pub gate: View<'a, T>,
    /// The same.
    pub up: View<'a, T>,
    /// `[experts, width, hidden]`.
    pub down: View<'a, T>,
}

/// The arguments of [`Moe`].
#[derive(Debug, OpArgs)]
pub struct MoeArgs<'a, T: Float> {
    x: View<'a, T>,
    experts: Experts<'a, T>,
    ids: View<'a, i32>,
    weights: View<'a, f32>,
    y: ViewMut<'a, T>,
    bad_count: SliceMut<'a, i64>,
    activation: Activation,
}

impl<'a, T: Float> MoeArgs<'a, T> {
    /// `x` and `y` are `[tokens, hidden]`. `ids` and `weights` are `[tokens, top]`, as [`Route`](super::Route) makes
    /// them. An id of -1 is padding and adds nothing. Nor does any other that is no expert's, and those are added to the
    /// one element of `bad_count`.
    pub fn new(
        x: impl Into<View<'a, T>>,
        experts: Experts<'a, T>,
        ids: impl Into<View<'a, i32>>,
        weights: impl Into<View<'a, f32>>,
        y: impl Into<ViewMut<'a, T>>,
        bad_count: impl Into<SliceMut<'a, i64>>,
    ) -> Self {
        let (x, ids, weights, y) = (x.into(), ids.into(), weights.into(), y.into());
        Self {
            x,
            experts,
            ids,
            weights,
            y,
            bad_count: bad_count.into(),
            activation: Activation::Silu,
        }
    }

    /// Sets the gate's activation: `Silu`, which is the default, `GeluTanh` or `Relu`.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }
}

impl<T: Float> Launch for Moe<T> {
    type Arguments<'a> = MoeArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let (x, Experts { gate, up, down }) = (args.x.shape(), &args.experts);
        let (&[tokens, hidden], &[experts @ (1..), inner, width]) = (x, gate.shape()) else {
            let problem = format!(
                "is {x:?} and `gate` is {:?}; they must be [tokens, hidden] and [experts, hidden, width], with an expert",
                gate.shape()
            );
            return Err(Error::invalid_argument("x", problem));
        };
        if size_of::<T>() != 2 {
            return Err(Error::invalid_argument(
                "x",
                format!("is of {}, not f16 or bf16", T::NAME),
            ));
        }
        if inner != hidden
            || down.shape() != [experts, width, hidden]
            || hidden.max(width) > 1 << 30
        {
            let problem = format!(
                "is {x:?}, `gate` is {:?} and `down` is {:?}; those must be [experts, {hidden}, width] and \
                 [experts, width, {hidden}], each of up to 2³⁰",
                gate.shape(),
                down.shape()
            );
            return Err(Error::invalid_argument("x", problem));
        }
        check_same_shape(("up", up.shape()), ("gate", gate.shape()))?;
        check_same_shape(("y", args.y.shape()), ("x", x))?;
        check_ids(&args.ids, ("gate", experts))?;
        check_same_shape(("weights", args.weights.shape()), ("ids", args.ids.shape()))?;
        if args.ids.shape()[0] != tokens {
            let problem =
                format!("is {:?} and `x` is {x:?}; each token needs a row", args.ids.shape());
            return Err(Error::invalid_argument("ids", problem));
        }
        if args.activation == Activation::Gelu {
            return Err(Error::invalid_argument(
                "activation",
                "is `Gelu`; take `GeluTanh`, `Silu` or `Relu`",
            ));
        }
        check_single("bad_count", Some(args.bad_count.len()))
    }

    fn applies(variant: Variant, _args: &Self::Arguments<'_>, device: &Device) -> bool {
        gated::applies::<T>(variant, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let MoeArgs { x, experts, ids, weights, y, bad_count, activation } = args;
        let (rows, [count, hidden, width]) =
            (ids.len(), [0, 1, 2].map(|it| experts.gate.shape()[it]));
        let (mut sizes, mut tokens) = (stream.scratch(count)?, stream.scratch(rows)?);
        let mut places = stream.scratch(rows)?;
        let sort = SortByExpertArgs::new(ids, &mut sizes, &mut tokens, &mut places, bad_count);
        SortByExpert::launch(stream, sort)?;

        let [inner_pitch, pitch] =
            [width, hidden].map(|it| it.next_multiple_of(PACK_BYTES / size_of::<T>()));
        let mut inner = stream.scratch::<T>(rows * inner_pitch)?;
        // The last kernel reads whole packs.
        let mut outer =
            if pitch > hidden { stream.zeros(rows * pitch) } else { stream.scratch(rows * pitch) }?;
        if rows > 0 {
            let rows_of = (x, tokens.as_slice(), sizes.as_slice());
            let into = inner.view_mut([rows, inner_pitch])?.narrow(1, ..width)?;
            gated::enqueue(stream, rows_of, (&experts, activation), into, variant)?;
            let from = inner.view([rows, inner_pitch])?.narrow(1, ..width)?;
            let into = outer.view_mut([rows, pitch])?.narrow(1, ..hidden)?;
            let down = GroupedGemmArgs::fused(Default::default(), from, experts.down, &sizes, into);
            GroupedGemm::<QuantLinear<T, T, T>>::launch_variant(stream, down, variant)?;
        }
        let (rows, places) = (outer.as_slice(), places.as_slice());
        CombineExperts::launch(stream, CombineExpertsArgs { pitch, rows, places, weights, y })
    }
}
