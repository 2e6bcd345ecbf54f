//! Cross-entropy's kernels. Only that op makes their arguments, with a slice's element for each row or class.

use crate::ops::RowFn;
use crate::prelude::*;

#[derive(Clone, Copy, KernelArgs)]
pub struct LossSettings<'a, S: Float> {
    pub smoothing: S,
    pub classes: S,
    pub scale: S,
    pub weights: Option<Slice<'a, S>>,
    /// Their sum, if there is smoothing.
    pub all_weights: Option<Slice<'a, S>>,
    /// Of a mean.
    pub divisor: Option<Slice<'a, S>>,
}

#[derive(KernelArgs)]
pub struct FindTargetsArgs<'a, T: Element, S: Float> {
    pub ignored: i64,
    pub logits: View<'a, T>,
    pub targets: Slice<'a, i64>,
    pub weights: Option<Slice<'a, S>>,
    pub bad_count: SliceMut<'a, i64>,
    /// Each row's target, or -1 if it does not count.
    pub classes: SliceMut<'a, i64>,
    pub target_weights: SliceMut<'a, S>,
    pub target_logits: SliceMut<'a, S>,
}

#[kernel(
    source = "device/ops/backward/cross_entropy_targets.hpp",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)],
    max_threads = 256
)]
pub struct FindTargets<T, S>;

// SAFETY: a thread has one row, and tests its target before it follows it.
unsafe impl<T: Element, S: Float> TiledKernel for FindTargets<T, S> {
    type Args<'a> = FindTargetsArgs<'a, T, S>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.classes.len())
    }
}

#[derive(KernelArgs)]
pub struct CrossEntropyOptions<'a, S: Float> {
    pub settings: LossSettings<'a, S>,
    pub classes: Option<Slice<'a, i64>>,
    pub target_weights: Option<Slice<'a, S>>,
    /// Each row's greatest logit, its sum of `exp(logit - peak)` less 1, and that of `weight · (peak - logit)`.
    pub peaks: Option<SliceMut<'a, S>>,
    pub rests: Option<SliceMut<'a, S>>,
    pub spreads: Option<SliceMut<'a, S>>,
}

impl<S: Float> CrossEntropyOptions<'_, S> {
    /// To ask which variants apply.
    pub fn empty() -> Self {
        let [smoothing, classes, scale] = [S::zero(); 3];
        let settings = LossSettings {
            smoothing,
            classes,
            scale,
            weights: None,
            all_weights: None,
            divisor: None,
        };
        Self {
            settings,
            classes: None,
            target_weights: None,
            peaks: None,
            rests: None,
            spreads: None,
        }
    }
}

#[functor(
    source = "device/ops/backward/cross_entropy_row.hpp",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)]
)]
pub struct CrossEntropyRow<T, S>;

// SAFETY: the functor reduces twice, refines, saves and stores.
unsafe impl<T: Float, S: Float> RowFn for CrossEntropyRow<T, S> {
    type Args<'a> = CrossEntropyOptions<'a, S>;
    type Element = T;

    const REDUCTIONS: u32 = 2;

    fn validate(_options: &Self::Args<'_>, _rows: usize, _cols: usize) -> Result<()> {
        Ok(())
    }
}

#[derive(KernelArgs)]
pub struct FinishLossesArgs<'a, T: Element, S: Float> {
    pub settings: LossSettings<'a, S>,
    pub classes: Slice<'a, i64>,
    pub target_weights: Slice<'a, S>,
    pub target_logits: Slice<'a, S>,
    pub peaks: Slice<'a, S>,
    pub rests: Slice<'a, S>,
    pub spreads: Slice<'a, S>,
    /// Each row's part of the loss.
    pub shares: SliceMut<'a, S>,
    pub losses: Option<SliceMut<'a, S>>,
    pub gradient: Option<ViewMut<'a, T>>,
}

#[kernel(
    source = "device/ops/backward/cross_entropy_losses.hpp",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)],
    max_threads = 256
)]
pub struct FinishLosses<T, S>;

// SAFETY: a thread has one row, whose class `FindTargets` has bounded.
unsafe impl<T: Element, S: Float> TiledKernel for FinishLosses<T, S> {
    type Args<'a> = FinishLossesArgs<'a, T, S>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.classes.len())
    }
}
