//! Two products in one loop.

use tilekit::prelude::*;
use tilekit::{Pipelined, TileFn};

/// `y = silu(x · w1ᵀ) * (x · w2ᵀ)`, in one launch.
pub type GatedMlp<T> = Pipelined<GatedMlpTiles<T>>;

/// The operands of [`GatedMlp`].
#[derive(KernelArgs)]
pub struct GatedMlpArgs<'a, T: Element> {
    x: Tiled<'a, T>,
    w1: Tiled<'a, T>,
    w2: Tiled<'a, T>,
    y: TiledMut<'a, T>,
}

impl<'a, T: Element> GatedMlpArgs<'a, T> {
    /// `x` is `[.., m, k]`, `w1` and `w2` are `[.., n, k]`, and `y` is `[.., m, n]`.
    pub fn new(x: View<'a, T>, w1: View<'a, T>, w2: View<'a, T>, y: ViewMut<'a, T>) -> Self {
        Self { x: x.into(), w1: w1.into(), w2: w2.into(), y: y.into() }
    }
}

#[functor(source = "device/gated_mlp.hpp", T = [f16, bf16])]
pub struct GatedMlpTiles<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `y`.
unsafe impl<T: Element> TileFn for GatedMlpTiles<T> {
    type Args<'a> = GatedMlpArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let ([outer, inner, m, n], [.., k]) = (args.y.dims(), args.x.dims());
        args.x.check_dims("x", [outer, inner, m, k])?;
        args.w1.check_dims("w1", [outer, inner, n, k])?;
        args.w2.check_dims("w2", [outer, inner, n, k])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.y.dims()
    }
}
