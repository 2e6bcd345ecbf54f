//! The built-in scans.

use std::marker::PhantomData;

use super::Reduction;
use super::scan_skeleton::{Operands, ScanFn, VARIANTS, enqueue, scan_options};
use crate::Checked;
use crate::prelude::*;

/// Running sums, products or extremes along one axis. The order of the operations is fixed, so a
/// result repeats bit for bit, at any address.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0; 4];
/// Scan::run(ScanArgs::new(&[1, 2, 3, 4], &mut y).exclusive())?;
/// assert_eq!(y, [0, 1, 3, 6]);
/// Scan::run(ScanArgs::new(&[1, 5, 3, 2], &mut y).reduction(Reduction::Max).reverse())?;
/// assert_eq!(y, [5, 5, 3, 2]);
/// # Ok::<(), Error>(())
/// ```
pub struct Scan<T>(PhantomData<fn() -> T>);

/// The arguments of [`Scan`].
#[derive(Debug, OpArgs)]
pub struct ScanArgs<'a, T: Element> {
    reduction: Reduction,
    operands: Operands<'a, T>,
}

impl<'a, T: Element> ScanArgs<'a, T> {
    /// Each element of `y` is the sum of `x` along the last axis, up to and including that index.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { reduction: Reduction::Sum, operands: Operands::new(x.into(), y.into()) }
    }

    /// The results replace `x`.
    pub fn in_place(x: impl Into<ViewMut<'a, T>>) -> Self {
        Self { reduction: Reduction::Sum, operands: Operands::in_place(x.into()) }
    }

    /// `Product`, `Min` or `Max`, in place of `Sum`.
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    scan_options!();

    /// `None` for a sum.
    fn operator(&self) -> Result<Option<ScanOperator>> {
        match self.reduction {
            Reduction::Sum => Ok(None),
            Reduction::Product => Ok(Some(ScanOperator::Product)),
            Reduction::Min => Ok(Some(ScanOperator::Min)),
            Reduction::Max => Ok(Some(ScanOperator::Max)),
            other => {
                let problem =
                    format!("is `{other:?}`; a scan takes `Sum`, `Product`, `Min` or `Max`");
                Err(Error::invalid_argument("reduction", problem))
            }
        }
    }
}

impl<T: Element> Launch for Scan<T> {
    type Arguments<'a> = ScanArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operator().and(args.operands.check()).map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.operands.applies(variant, device.info())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        match args.operator()? {
            None => enqueue::<RunningSum<T>>(stream, (), args.operands, variant),
            Some(operator) => enqueue::<RunningOther<T>>(stream, operator, args.operands, variant),
        }
    }
}

#[functor(source = "device/ops/reduce/scan.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct RunningSum<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ScanFn for RunningSum<T> {
    type Args<'a> = ();
    type Element = T;
}

#[derive(Clone, Copy, KernelArgs)]
enum ScanOperator {
    Product,
    Min,
    Max,
}

#[functor(source = "device/ops/reduce/scan_others.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct RunningOther<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ScanFn for RunningOther<T> {
    type Args<'a> = ScanOperator;
    type Element = T;
}
