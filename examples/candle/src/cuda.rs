//! The op on candle's CUDA storage.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use candle_core::cuda::cudarc::driver::DeviceRepr;
use candle_core::cuda::{CudaDType, DeviceId};
use candle_core::{self as candle, CudaDevice, CudaStorage};
use custom_op::gated_norm::GatedNorm;
use tilekit::ops::Rowwise;
use tilekit::prelude::*;

use crate::{GatedNormOp, Operands};

/// The streams are kept, as each holds its device open and its kernels loaded.
fn stream_of(device: &CudaDevice) -> Result<Arc<Stream>> {
    static STREAMS: LazyLock<Mutex<HashMap<DeviceId, Arc<Stream>>>> = LazyLock::new(Mutex::default);
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = streams.get(&device.id()) {
        return Ok(stream.clone());
    }
    let theirs = device.cuda_stream();
    // `Device::new_cuda` works on the per-thread stream, which cannot be adopted. A scope on another
    // stream keeps the order with it.
    let stream = match theirs == theirs.context().per_thread_stream() {
        true => Device::open(&format!("cuda:{}", theirs.context().ordinal()))?.stream()?,
        false => Stream::from_cudarc(&theirs)?,
    };
    Ok(streams.entry(device.id()).or_insert(Arc::new(stream)).clone())
}

impl GatedNormOp {
    pub(crate) fn on_cuda<T: Float + CudaDType + DeviceRepr>(
        &self,
        operands: Operands<'_, &CudaStorage>,
    ) -> candle::Result<CudaStorage> {
        let (device, len) = (&operands[0].0.device, operands[0].1.shape().elem_count());
        let [x, gate, weight] = operands
            .map(|(storage, layout)| candle::Result::Ok((storage.as_cuda_slice::<T>()?, layout)));
        let inputs = [x?, gate?, weight?];
        // SAFETY: the op writes every element, and after an error nothing reads them.
        let mut y = unsafe { device.alloc::<T>(len) }?;
        let stream = stream_of(device).map_err(candle::Error::wrap)?;
        let launched = stream.scope(|scope| {
            let [x, gate, weight] =
                inputs.map(|(slice, layout)| Ok::<_, Error>((scope.borrow_cudarc(slice)?, layout)));
            let args = self.args([x?, gate?, weight?], scope.borrow_cudarc_mut(&mut y)?)?;
            Rowwise::<GatedNorm<T>>::launch(&stream, args)
        });
        launched.map_err(candle::Error::wrap)?;
        Ok(CudaStorage::wrap_cuda_slice(y, device.clone()))
    }
}
