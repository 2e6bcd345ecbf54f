//! `c = a · bᵀ`.

use tilekit::prelude::*;
use tilekit::{Pipelined, TileFn};

/// `a` is `[…, m, k]`, `b` is `[…, n, k]` and `c` is `[…, m, n]`, with up to two batch axes.
#[derive(KernelArgs)]
pub struct MatmulArgs<'a, T: Element> {
    pub a: Tiled<'a, T>,
    pub b: Tiled<'a, T>,
    pub c: TiledMut<'a, T>,
}

impl<'a, T: Element> MatmulArgs<'a, T> {
    pub fn new(a: View<'a, T>, b: View<'a, T>, c: ViewMut<'a, T>) -> Self {
        Self { a: a.into(), b: b.into(), c: c.into() }
    }
}

pub type Matmul<T> = Pipelined<MatmulTiles<T>>;

#[functor(source = "device/matmul.hpp", T = [f16, bf16])]
pub struct MatmulTiles<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `c`.
unsafe impl<T: Element> TileFn for MatmulTiles<T> {
    type Args<'a> = MatmulArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let ([outer, inner, m, n], [.., k]) = (args.c.dims(), args.a.dims());
        args.a.check_dims("a", [outer, inner, m, k])?;
        args.b.check_dims("b", [outer, inner, n, k])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }
}
