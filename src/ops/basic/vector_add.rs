//! `c = a + b`.

use super::skeleton::{map_block, map_grid};
use crate::prelude::*;

/// `c[i] = a[i] + b[i]`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut c = [0.0f32; 3];
/// VectorAdd::run(VectorAddArgs::new(&[1.0, 2.0, 3.0], &[0.5; 3], &mut c))?;
/// assert_eq!(c, [1.5, 2.5, 3.5]);
/// # Ok::<(), Error>(())
/// ```
#[kernel(source = "device/ops/basic/vector_add.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64], max_threads = 1024)]
pub struct VectorAdd<T>;

/// The arguments of [`VectorAdd`].
#[derive(Debug, KernelArgs)]
pub struct VectorAddArgs<'a, T: Element> {
    a: Slice<'a, T>,
    b: Slice<'a, T>,
    c: SliceMut<'a, T>,
}

impl<'a, T: Element> VectorAddArgs<'a, T> {
    /// All three have one length.
    #[inline]
    pub fn new(
        a: impl Into<Slice<'a, T>>,
        b: impl Into<Slice<'a, T>>,
        c: impl Into<SliceMut<'a, T>>,
    ) -> Self {
        Self { a: a.into(), b: b.into(), c: c.into() }
    }
}

// SAFETY: `tilekit::map` stays below `c`'s length on any line of threads, and `validate` makes the
// inputs as long.
unsafe impl<T: Element> TiledKernel for VectorAdd<T> {
    type Args<'a> = VectorAddArgs<'a, T>;

    const BLOCKS: Blocks = Blocks::AnyLine;
    const GRIDS: Grids = Grids::AnyLength;

    #[inline]
    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("a", args.a.len()), ("c", args.c.len()))?;
        Error::check_same_len(("b", args.b.len()), ("c", args.c.len()))
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        map_block(device)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(map_grid(args.c.len(), size_of::<T>(), block, device))
    }
}
