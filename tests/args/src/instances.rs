//! Generic kernels and functors, whose instances must not be taken for one another.

use tilekit::ops::ElementwiseFn;
use tilekit::prelude::*;

use crate::ONE;

#[derive(KernelArgs)]
pub struct RepeatArgs<'a, T: Element, const N: usize> {
    pub tag: u8,
    pub values: [T; N],
    pub out: SliceMut<'a, T>,
}

/// Fills `out` with `values` over and over, each backwards if `REVERSED`, plus `tag`.
#[kernel(
    source = "device/instances.hpp",
    functor = "echo::Repeat",
    (T, N) = [(bf16, 3), (f16, 3), (f64, 2)],
    REVERSED = [false, true],
    max_threads = N,
)]
pub struct Repeat<T, const N: usize, const REVERSED: bool>;

// SAFETY: each of the block's `N` threads writes every `N`th element of `out`, from its own index.
unsafe impl<T: Element, const N: usize, const REVERSED: bool> TiledKernel
    for Repeat<T, N, REVERSED>
{
    type Args<'a> = RepeatArgs<'a, T, N>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(ONE)
    }
}

/// It is built for a card that no test runs on.
#[kernel(source = "device/instances.hpp", archs = ["gfx908"])]
pub struct Elsewhere;

// SAFETY: it does nothing.
unsafe impl TiledKernel for Elsewhere {
    type Args<'a> = ();

    fn validate(_args: &()) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &(), _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(ONE)
    }
}

#[derive(KernelArgs)]
pub struct Table<'a> {
    pub offset: i8,
    pub entries: Slice<'a, i64>,
}

/// `entries[index] + offset`, or -1 past the table's end.
#[functor(source = "device/instances.hpp")]
pub struct LookUp;

// SAFETY: it tests the index against the table's length.
unsafe impl ElementwiseFn for LookUp {
    type Args<'a> = Table<'a>;
    type Inputs = (u8,);
    type Output = i64;
}
