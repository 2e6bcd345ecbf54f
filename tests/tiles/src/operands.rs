use tilekit::prelude::*;
use tilekit::{TileFn, Tiling};

#[derive(KernelArgs)]
pub struct TwoProductsArgs<'a, T: Element> {
    pub a: TiledA<'a, T>,
    pub first: TiledB<'a, T>,
    pub second: TiledB<'a, T>,
    pub bias: Slice<'a, f32>,
    pub c: TiledMut<'a, f32>,
    pub lowered: u8,
    /// The tile and the cluster, if they are forced.
    pub tiling: Option<[usize; 4]>,
}

#[functor(source = "device/operands.hpp", T = [bf16])]
pub struct TwoProducts<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `c`.
unsafe impl<T: Element> TileFn for TwoProducts<T> {
    type Args<'a> = TwoProductsArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let ([outer, inner, m, n], [.., k]) = (args.c.dims(), args.a.dims());
        args.a.check_dims("a", [outer, inner, m, k])?;
        args.first.check_dims("first", [outer, inner, k, n])?;
        args.second.check_dims("second", [outer, inner, k, n])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }

    fn tiling(args: &Self::Args<'_>) -> Option<Tiling> {
        let [m, n, cluster_m, cluster_n] = args.tiling?;
        Some(Tiling { cluster_m, cluster_n, ..Tiling::new(m, n) })
    }
}

#[derive(KernelArgs)]
pub struct ShiftingArgs<'a, T: Element> {
    pub a: TiledA<'a, T>,
    pub b: TiledB<'a, T>,
    pub c: TiledMut<'a, f32>,
}

#[functor(source = "device/shifting.hpp", T = [bf16])]
pub struct Shifting<T>;

// SAFETY: it uses only the layer's copies, which take any coordinates, and each block stores its own tile.
unsafe impl<T: Element> TileFn for Shifting<T> {
    type Args<'a> = ShiftingArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }

    fn tiling(_args: &Self::Args<'_>) -> Option<Tiling> {
        Some(Tiling { shifts: true, ..Tiling::new(64, 64) })
    }
}
