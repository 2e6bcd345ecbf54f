//! Max and average pooling.

use std::marker::PhantomData;

use super::windows::{AnyWindows, WindowAxis, Windows, raised};
use crate::Checked;
use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::check_same_shape;
use crate::ops::padding::lies_in_packs;
use crate::prelude::*;

/// What [`Pool`] makes of a window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
#[non_exhaustive]
pub enum Pooling {
    /// Its greatest element. A NaN wins, and the padding does not count.
    Max,
    /// Its mean, in which the padding counts as zeros, as it does in PyTorch.
    Average,
    /// The mean of those of its elements that are the input's.
    AverageInside,
}

/// Max or average pooling of floats, along one to three axes.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut y, windows) = ([2.0f32, 4.0, 6.0], [0.0; 2], Windows::new([2]).stride([2]).ceil_mode());
/// Pool::run(PoolArgs::new(Pooling::Average, windows, x.view([1, 3, 1])?, y.view_mut([1, 2, 1])?))?;
/// assert_eq!(y, [3.0, 6.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Pool<T>(PhantomData<fn() -> T>);

/// The arguments of [`Pool`].
#[derive(Debug, OpArgs)]
pub struct PoolArgs<'a, T: Float> {
    pooling: Pooling,
    windows: AnyWindows,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    indices: Option<ViewMut<'a, i64>>,
}

impl<'a, T: Float> PoolArgs<'a, T> {
    /// `x` and `y` are `[images, …, channels]`, with the windows' axes between, at any strides.
    pub fn new<const AXES: usize>(
        pooling: Pooling,
        windows: Windows<AXES>,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { pooling, windows: windows.erased(), x: x.into(), y: y.into(), indices: None }
    }

    /// Also stores where each greatest element is, as its pixel's row-major index in the image: the first of
    /// equals, or -1 for a window of padding alone. It has the shape of `y`.
    pub fn indices(self, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        Self { indices: Some(indices.into()), ..self }
    }

    fn check(&self) -> Result<[WindowAxis; 3]> {
        if let Some(indices) = &self.indices {
            if self.pooling != Pooling::Max {
                return Err(Error::invalid_argument("indices", "are for `Pooling::Max` alone"));
            }
            check_same_shape(("indices", indices.shape()), ("y", self.y.shape()))?;
        }
        self.windows.check(
            self.x.shape(),
            self.y.shape(),
            self.x.shape().last().copied().unwrap_or(0),
        )
    }
}

impl<T: Float> Launch for Pool<T> {
    type Arguments<'a> = PoolArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let (axes, shape @ [.., channels]) = (args.check()?, raised::<5>(args.y.shape()));
        let (x, y) = (args.x.reshape(raised::<5>(args.x.shape()))?, args.y.reshape(shape)?);
        let pack_len = PACK_BYTES / size_of::<T>();
        // Indices are most of the traffic, and are stored best by a thread each.
        let in_packs = args.indices.is_none()
            && channels.is_multiple_of(pack_len)
            && lies_in_packs(&x)
            && lies_in_packs(&y.as_view());
        let args = PoolWindowsArgs {
            tasks: y.len() / if in_packs { pack_len } else { 1 },
            pixels: shape[1..4].iter().product(),
            channels_are_inner: y.strides()[4].unsigned_abs() <= y.strides()[3].unsigned_abs(),
            is_average: args.pooling != Pooling::Max,
            counts_padding: args.pooling == Pooling::Average,
            axes,
            x,
            y,
            indices: args.indices.map(|it| it.reshape(shape)).transpose()?,
        };
        match in_packs {
            true => PoolWindows::<T, 1>::launch(stream, args),
            false => PoolWindows::<T, 0>::launch(stream, args),
        }
    }
}

#[derive(KernelArgs)]
struct PoolWindowsArgs<'a, T: Element> {
    tasks: usize,
    /// Of one image of the output.
    pixels: usize,
    channels_are_inner: bool,
    is_average: bool,
    counts_padding: bool,
    axes: [WindowAxis; 3],
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    indices: Option<ViewMut<'a, i64>>,
}

#[kernel(source = "device/ops/conv/pool.hpp", T = [f32, f16, bf16, f64], IN_PACKS = [0, 1], max_threads = 256, min_blocks = 3)]
struct PoolWindows<T, const IN_PACKS: u32>;

// SAFETY: only `dispatch` makes the arguments, with five axes that fit the windows. A thread has its own outputs, and
// reads only the taps that lie in `x`.
unsafe impl<T: Element, const IN_PACKS: u32> TiledKernel for PoolWindows<T, IN_PACKS> {
    type Args<'a> = PoolWindowsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.tasks)
    }
}
