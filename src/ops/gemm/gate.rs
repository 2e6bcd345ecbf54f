//! A gated activation by itself, for products that cannot fuse it.

use std::marker::PhantomData;

use super::linear::Activation;
use crate::Checked;
use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::check_same_shape;
use crate::prelude::*;

/// `y = activation(gate) * up`, of `f32`, `f16` or `bf16`, rounded once.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (both, mut y) = ([-1.0f32, 2.0, 3.0, 4.0], [0.0f32; 2]);
/// let (gate, up) = (both[..2].view([1, 2])?, both[2..].view([1, 2])?);
/// Gate::run(GateArgs::new(Activation::Relu, gate, up, y.view_mut([1, 2])?))?;
/// assert_eq!(y, [0.0, 8.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Gate<T>(PhantomData<fn() -> T>);

/// The arguments of [`Gate`].
#[derive(Debug, OpArgs)]
pub struct GateArgs<'a, T: Float>(GateRowsArgs<'a, T>);

impl<'a, T: Float> GateArgs<'a, T> {
    /// The three are matrices of one shape, at any strides.
    pub fn new(
        activation: Activation,
        gate: impl Into<View<'a, T>>,
        up: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self(GateRowsArgs { activation, gate: gate.into(), up: up.into(), y: y.into() })
    }
}

impl<T: Float> Launch for Gate<T> {
    type Arguments<'a> = GateArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        GateRows::<T>::validate(&args.0)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        GateRows::<T>::launch(stream, checked.into_parts().0.0)
    }
}

#[derive(Debug, KernelArgs)]
struct GateRowsArgs<'a, T: Element> {
    activation: Activation,
    gate: View<'a, T>,
    up: View<'a, T>,
    y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/gemm/gate.hpp", T = [f32, f16, bf16], max_threads = 256)]
struct GateRows<T>;

// SAFETY: `validate` checks the shapes, and each thread has its own pack of a row, which is clipped.
unsafe impl<T: Element> TiledKernel for GateRows<T> {
    type Args<'a> = GateRowsArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let shape = args.gate.shape();
        if shape.len() != 2 {
            return Err(Error::invalid_argument(
                "gate",
                format!("is {shape:?}; it must have two axes"),
            ));
        }
        check_same_shape(("up", args.up.shape()), ("gate", shape))?;
        check_same_shape(("y", args.y.shape()), ("gate", shape))
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(
            args.y.shape()[0] * args.y.shape()[1].div_ceil(PACK_BYTES / size_of::<T>()),
        )
    }
}
