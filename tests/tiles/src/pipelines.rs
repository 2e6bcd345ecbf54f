use tilekit::TileFn;
use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct OrdersArgs<'a, T: Element> {
    pub a: Tiled<'a, T>,
    pub b: Tiled<'a, T>,
    pub row_scales: Slice<'a, f32>,
    pub bias: Slice<'a, f32>,
    pub residual: Tiled<'a, f32>,
    pub c: TiledMut<'a, f32>,
}

#[derive(KernelArgs)]
pub struct ChainArgs<'a, T: Element> {
    pub a: Tiled<'a, T>,
    pub b: Tiled<'a, T>,
    pub w: Tiled<'a, T>,
    pub out: TiledMut<'a, f32>,
    pub row_max: TiledMut<'a, f32>,
    pub column_sums: TiledMut<'a, f32>,
}

#[functor(source = "device/pipelines.hpp", (T, FORM) = [(bf16, 0), (f16, 1), (f32, 1)])]
pub struct Orders<T, const FORM: u32>;

// SAFETY: it uses only the layer's copies, and each block stores its own part of each output.
unsafe impl<T: Element, const FORM: u32> TileFn for Orders<T, FORM> {
    type Args<'a> = OrdersArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let ([outer, inner, m, n], [.., rows, cols]) = (args.c.dims(), args.a.dims());
        let (a, b) =
            if FORM.is_multiple_of(2) { ([m, cols], [cols, n]) } else { ([rows, m], [n, rows]) };
        args.a.check_dims("a", [outer, inner, a[0], a[1]])?;
        args.b.check_dims("b", [outer, inner, b[0], b[1]])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }
}

#[functor(source = "device/pipelines.hpp", functor = "Orders", archs = ["cpu"], (T, FORM) = [(f16, 2), (f16, 3)])]
pub struct OrdersOnRdna<T, const FORM: u32>;

// SAFETY: it uses only the layer's copies, and each block stores its own part of each output.
unsafe impl<T: Element, const FORM: u32> TileFn for OrdersOnRdna<T, FORM> {
    type Args<'a> = OrdersArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Orders::<T, FORM>::validate(args)
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }
}

#[functor(source = "device/pipelines.hpp", (T, FORM) = [(f16, 0), (bf16, 1), (f32, 0)])]
pub struct Chain<T, const FORM: u32>;

// SAFETY: it uses only the layer's copies, and each block stores its own part of each output.
unsafe impl<T: Element, const FORM: u32> TileFn for Chain<T, FORM> {
    type Args<'a> = ChainArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let [outer, inner, m, _] = args.a.dims();
        args.out.check_dims("out", [outer, inner, m, 64])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.out.dims()
    }
}

#[functor(source = "device/pipelines.hpp", functor = "Chain", archs = ["cpu"], (T, FORM) = [(f16, 2), (f16, 3)])]
pub struct ChainOnRdna<T, const FORM: u32>;

// SAFETY: it uses only the layer's copies, and each block stores its own part of each output.
unsafe impl<T: Element, const FORM: u32> TileFn for ChainOnRdna<T, FORM> {
    type Args<'a> = ChainArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Chain::<T, FORM>::validate(args)
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.out.dims()
    }
}

#[derive(KernelArgs)]
pub struct HeldArgs<'a, T: Element> {
    pub a: Tiled<'a, T>,
    pub b: Tiled<'a, T>,
    pub w: Tiled<'a, T>,
    pub out: TiledMut<'a, f32>,
}

#[functor(source = "device/pipelines.hpp", T = [bf16])]
pub struct Held<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `out`.
unsafe impl<T: Element> TileFn for Held<T> {
    type Args<'a> = HeldArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.out.dims()
    }
}

#[derive(KernelArgs)]
pub struct NextArgs<'a, T: Element> {
    pub x: Tiled<'a, T>,
    pub out: TiledMut<'a, f32>,
}

#[functor(source = "device/pipelines.hpp", T = [f16])]
pub struct LeakyNext<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `out`.
unsafe impl<T: Element> TileFn for LeakyNext<T> {
    type Args<'a> = NextArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.out.dims()
    }
}

#[kernel(source = "device/pipelines.hpp", archs = ["cpu"], max_threads = 1)]
pub struct Pictures;

// SAFETY: one thread writes the four pictures, which `validate` has room for.
unsafe impl TiledKernel for Pictures {
    type Args<'a> = SliceMut<'a, u32>;

    fn validate(cells: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("cells", cells.len()), ("the pictures", 4 * 256))
    }

    fn grid_size(_: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}
