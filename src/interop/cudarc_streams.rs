//! Streams as cudarc's.

use std::any::Any;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError};
use parking_lot::Mutex;

use crate::backend::DeviceName;
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::runtime::{Device, Stream};

impl Stream {
    /// A stream that queues its work on cudarc's, and keeps that alive. Keep the result: it holds
    /// the device open, and with it the kernels that are loaded.
    ///
    /// A context that is not the primary one is refused. So is the per-thread stream, which is
    /// another one on each thread; a [`scope`](Self::scope) on any other stream takes its slices.
    ///
    /// cudarc must not capture a graph on the stream while the result lives; use
    /// [`capture`](Self::capture).
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        let adopt = || {
            let device = open(stream.context(), "stream")?;
            // SAFETY: it is of the device's primary context, and is kept below.
            let ours = unsafe { Self::from_raw(&device, stream.cu_stream().cast()) }?;
            ours.twin().get_or_init(|| stream.clone());
            Ok(ours)
        };
        adopt().map_err(|error: Error| error.in_op("from_cudarc"))
    }

    /// This stream as cudarc's. What either library queues on it runs in one order.
    ///
    /// cudarc may keep the result for any time, so lending it a stream from
    /// [`Device::stream`] keeps that device open until the process ends.
    pub fn to_cudarc(&self) -> Result<Arc<CudaStream>> {
        let twin = self.ensure_twin().map_err(|error| error.in_op("to_cudarc"))?;
        Ok(twin.clone().downcast().expect("only this module makes twins"))
    }

    pub(super) fn cudarc_twin(&self) -> Result<&CudaStream> {
        Ok(self.ensure_twin()?.downcast_ref().expect("only this module makes twins"))
    }

    fn ensure_twin(&self) -> Result<&Arc<dyn Any + Send + Sync>> {
        let device = self.device();
        if device.info().platform != Platform::Cuda {
            return Err(Error::unsupported(format!("cudarc needs an NVIDIA card, not {device}")));
        }
        let handle = self.as_raw()?;
        if self.twin().get().is_none() && !self.is_adopted() {
            // SAFETY: our streams are of the primary context and last as long as their device,
            // which stays open. A `Scope` orders the uses of memory that both libraries see.
            let twin = unsafe { lasting_context(device)?.wrap_borrowed_stream(handle.cast()) };
            self.twin().get_or_init(|| twin);
        }
        self.twin().get().ok_or_else(|| {
            Error::unsupported(
                "the stream is from `from_raw`, and cudarc could outlive its handle; wrap the \
                 handle with cudarc, and call `from_cudarc`",
            )
        })
    }
}

/// The device that `argument`, which is of this context, is on.
pub(super) fn open(context: &CudaContext, argument: &str) -> Result<Device> {
    if !context.is_primary() {
        let problem = "is of a context that is not the primary one; use `CudaContext::new`";
        return Err(Error::invalid_argument(argument, problem));
    }
    Device::open_named(DeviceName { platform: Platform::Cuda, ordinal: context.ordinal() })
}

fn lasting_context(device: &Device) -> Result<Arc<CudaContext>> {
    static KEPT: Mutex<BTreeMap<usize, (Device, Arc<CudaStream>)>> = Mutex::new(BTreeMap::new());
    let mut kept = KEPT.lock();
    let (_, second_stream) = match kept.entry(device.name().ordinal) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let context = CudaContext::new(*entry.key()).map_err(failure("CudaContext::new"))?;
            // cudarc orders slices across streams only once it has made a stream itself.
            let stream = context.default_stream().fork().map_err(failure("CudaStream::fork"))?;
            entry.insert((device.clone(), stream))
        }
    };
    Ok(second_stream.context().clone())
}

pub(super) fn failure(call: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| Error::Driver { call, code: error.0 as i32, description: error.to_string() }
}
