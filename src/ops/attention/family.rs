//! The kernels around one functor, and those of the built-in op, which has one for each width.

use std::marker::PhantomData;

use super::decode;
use super::fused::ScoreFn;
use super::host::AttentionHost;
use super::plan::PIECE_WORDS;
use super::problem::{AttentionRowArgs, AttentionTileArgs};
use super::staged::StagedDecode;
use super::tiles::{Instance, PORTABLE, ServingTiles};
use super::widths::{LATENT_WIDTH, ROTARY_WIDTH, UNEVEN_WIDTH};
use crate::prelude::*;
use crate::{Pipelined, TilePolicy};

#[derive(Clone, Copy)]
pub enum RowKernel {
    /// The tuned one, which only the built-in op has.
    Decode,
    Staged,
    Host,
    Merge,
}

/// What the routes launch. A policy is `None` if the device has no code for it.
pub trait Family: Copy {
    type Element: Float;
    type Options<'a>: KernelArgs;

    fn policy(self, instance: Instance, device: &Device) -> Option<TilePolicy>;

    fn staged_policy(self, device: &Device) -> Option<TilePolicy>;

    fn launch_tiles<'a>(
        self,
        stream: &Stream,
        instance: Instance,
        args: AttentionTileArgs<'a, Self::Options<'a>, Self::Element>,
    ) -> Result<()>;

    fn launch_rows<'a>(
        self,
        stream: &Stream,
        kernel: RowKernel,
        args: AttentionRowArgs<'a, Self::Options<'a>, Self::Element>,
    ) -> Result<()>;
}

pub struct Around<F>(PhantomData<fn() -> F>);

impl<F> Around<F> {
    pub const ALL: Self = Self(PhantomData);
}

impl<F> Clone for Around<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Around<F> {}

impl<F: ScoreFn> Family for Around<F> {
    type Element = F::Element;
    type Options<'a> = F::Args<'a>;

    fn policy(self, instance: Instance, device: &Device) -> Option<TilePolicy> {
        Pipelined::<ServingTiles<F>>::policy(instance.pipeline, device)
    }

    fn staged_policy(self, device: &Device) -> Option<TilePolicy> {
        Pipelined::<StagedDecode<F>>::policy(PORTABLE, device)
    }

    fn launch_tiles<'a>(
        self,
        stream: &Stream,
        instance: Instance,
        args: AttentionTileArgs<'a, F::Args<'a>, F::Element>,
    ) -> Result<()> {
        Pipelined::<ServingTiles<F>>::launch_variant(stream, args, instance.pipeline)
    }

    fn launch_rows<'a>(
        self,
        stream: &Stream,
        kernel: RowKernel,
        args: AttentionRowArgs<'a, F::Args<'a>, F::Element>,
    ) -> Result<()> {
        match kernel {
            RowKernel::Decode => unreachable!("only a dense outline has that route"),
            RowKernel::Staged => {
                Pipelined::<StagedDecode<F>>::launch_variant(stream, args, PORTABLE)
            }
            RowKernel::Host => AttentionHost::<F>::launch(stream, args),
            RowKernel::Merge => AttentionMerge::<F>::launch(stream, args),
        }
    }
}

/// For heads of up to this width.
#[derive(Clone, Copy)]
pub struct BuiltIn<T>(pub usize, pub PhantomData<T>);

/// Evaluates `$body` with `$own` as the kernels of that width.
macro_rules! at_width {
    ($width:expr, |$own:ident| $body:expr) => {
        at_width!($width, $own, $body; 32, 64, 128, 192, 256, 576)
    };
    ($width:expr, $own:ident, $body:expr; $($each:literal),*) => {
        match $width {
            $($each => {
                let $own = Around::<UnchangedScores<T, $each>>::ALL;
                $body
            })*
            _ => unreachable!("`narrowest` gives only these"),
        }
    };
}

impl<T: Float> Family for BuiltIn<T> {
    type Element = T;
    type Options<'a> = ();

    fn policy(self, instance: Instance, device: &Device) -> Option<TilePolicy> {
        if instance.is_tuned {
            return instance.tuned_policy::<T>(device);
        }
        at_width!(self.0, |own| own.policy(instance, device))
    }

    fn staged_policy(self, device: &Device) -> Option<TilePolicy> {
        at_width!(self.0, |own| own.staged_policy(device))
    }

    fn launch_tiles<'a>(
        self,
        stream: &Stream,
        instance: Instance,
        args: AttentionTileArgs<'a, (), T>,
    ) -> Result<()> {
        if instance.is_tuned {
            return instance.launch_tuned(stream, args);
        }
        at_width!(self.0, |own| own.launch_tiles(stream, instance, args))
    }

    fn launch_rows<'a>(
        self,
        stream: &Stream,
        kernel: RowKernel,
        args: AttentionRowArgs<'a, (), T>,
    ) -> Result<()> {
        match kernel {
            RowKernel::Decode => decode::launch(stream, args, self.0),
            _ => at_width!(self.0, |own| own.launch_rows(stream, kernel, args)),
        }
    }
}

#[functor(
    source = "device/ops/attention/unchanged.hpp",
    (T, WIDTH) = [
        (f16, 32), (f16, 64), (f16, 128), (f16, 192), (f16, 256), (f16, 576),
        (bf16, 32), (bf16, 64), (bf16, 128), (bf16, 192), (bf16, 256), (bf16, 576),
        (f32, 32), (f32, 64), (f32, 128), (f32, 256)
    ]
)]
struct UnchangedScores<T, const WIDTH: u32>;

// SAFETY: it does nothing.
unsafe impl<T: Float, const WIDTH: u32> ScoreFn for UnchangedScores<T, WIDTH> {
    type Args<'a> = ();
    type Element = T;

    fn validate(_args: &(), _shape: [usize; 4]) -> Result<()> {
        Ok(())
    }
}

#[kernel(
    source = "tilekit/attention/merge.hpp",
    functor = "tilekit::skeletons::attention::Merge",
    skeleton = ScoreFn,
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH],
    max_threads = 256, min_blocks = 1
)]
struct AttentionMerge<F>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones, with partials for each row and split, which
// the kernel before has written. The block is whole warps, and one with no row returns. `ScoreFn` vouches for the
// functor, which was validated.
unsafe impl<F: ScoreFn> TiledKernel for AttentionMerge<F> {
    type Args<'a> = AttentionRowArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(4 * device.wave_size)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(4).grid_covering(args.matrices as usize * args.rows[0] as usize)
    }
}
