//! `custom_op`'s gated norm as an op of candle, on the CPU and, with the feature `cuda`, on CUDA.

#[cfg(feature = "cuda")]
mod cuda;

use std::sync::LazyLock;

use candle_core::{self as candle, CpuStorage, CustomOp3, DType, Layout, Shape, Tensor, WithDType};
use custom_op::gated_norm::{GatedNorm, GatedNormOptions};
use tilekit::ops::{Rowwise, RowwiseArgs};
use tilekit::prelude::*;

/// `rms_norm(x) × weight × silu(gate)` along the last axis, in f32 or bf16. It has no gradient.
pub fn gated_norm(
    x: &Tensor,
    gate: &Tensor,
    weight: &Tensor,
    epsilon: f32,
) -> candle::Result<Tensor> {
    x.apply_op3(gate, &weight.contiguous()?, GatedNormOp { epsilon })
}

struct GatedNormOp {
    epsilon: f32,
}

/// `x`, `gate` and `weight`, each as all of its storage and its place in that.
type Operands<'a, Storage> = [(Storage, &'a Layout); 3];

fn view<'a, T: Element>((storage, layout): (Slice<'a, T>, &Layout)) -> Result<View<'a, T>> {
    let strides = Vec::from_iter(layout.stride().iter().map(|&stride| stride as isize));
    // An empty tensor may start past the end of its storage.
    storage.slice(layout.start_offset().min(storage.len())..)?.view_strided(layout.dims(), strides)
}

fn wrong_type<T>(found: DType) -> candle::Result<T> {
    candle::bail!("gated_norm: `x` holds {found:?}, not F32 or BF16")
}

impl GatedNormOp {
    fn args<'a, T: Float>(
        &self,
        [x, gate, weight]: Operands<'_, Slice<'a, T>>,
        y: SliceMut<'a, T>,
    ) -> Result<RowwiseArgs<'a, GatedNorm<T>>> {
        let not_packed = || Error::invalid_argument("weight", "is not contiguous");
        let weight = view(weight)?.to_slice().ok_or_else(not_packed)?;
        let options = GatedNormOptions { weight, epsilon: self.epsilon };
        Ok(RowwiseArgs::new(options, view(x)?, y.view_mut(x.1.dims())?).second(view(gate)?))
    }

    fn on_cpu<T: Float + WithDType>(
        &self,
        operands: Operands<'_, &CpuStorage>,
    ) -> candle::Result<CpuStorage> {
        // An open device keeps its kernels loaded.
        static CPU: LazyLock<Result<Device>> = LazyLock::new(|| Device::open("cpu"));
        let mut y = vec![T::zero(); operands[0].1.shape().elem_count()];
        let [x, gate, weight] = operands.map(|(storage, layout)| {
            candle::Result::Ok((Slice::from(storage.as_slice::<T>()?), layout))
        });
        let args = self.args([x?, gate?, weight?], (&mut y).into());
        // The CPU device works on host data where it lies.
        CPU.clone()
            .and_then(|cpu| Rowwise::<GatedNorm<T>>::run_on(&cpu, args?))
            .map_err(candle::Error::wrap)?;
        Ok(T::to_cpu_storage_owned(y))
    }
}

impl CustomOp3 for GatedNormOp {
    fn name(&self) -> &'static str {
        "gated_norm"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &Layout,
        gate: &CpuStorage,
        gate_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
    ) -> candle::Result<(CpuStorage, Shape)> {
        let operands = [(x, x_layout), (gate, gate_layout), (weight, weight_layout)];
        let y = match candle::backend::BackendStorage::dtype(x) {
            DType::F32 => self.on_cpu::<f32>(operands),
            DType::BF16 => self.on_cpu::<bf16>(operands),
            other => wrong_type(other),
        };
        Ok((y?, x_layout.shape().clone()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        x: &candle::CudaStorage,
        x_layout: &Layout,
        gate: &candle::CudaStorage,
        gate_layout: &Layout,
        weight: &candle::CudaStorage,
        weight_layout: &Layout,
    ) -> candle::Result<(candle::CudaStorage, Shape)> {
        let operands = [(x, x_layout), (gate, gate_layout), (weight, weight_layout)];
        let y = match candle::backend::BackendStorage::dtype(x) {
            DType::F32 => self.on_cuda::<f32>(operands),
            DType::BF16 => self.on_cuda::<bf16>(operands),
            other => wrong_type(other),
        };
        Ok((y?, x_layout.shape().clone()))
    }
}
