//! Streams as cudarc's.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError};
use parking_lot::Mutex;

use crate::backend::{DeviceName, cuda_failure};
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
            let device = Device::open_named(card_of(stream.context(), "stream")?)?;
            // SAFETY: it is of the device's primary context, and is kept below.
            let ours = unsafe { Self::from_raw(&device, stream.cu_stream().cast()) }?;
            ours.owner().get_or_init(|| stream.clone());
            Ok(ours)
        };
        adopt().map_err(|error: Error| error.in_op("from_cudarc"))
    }

    /// This stream as one of `context`'s. What either library queues on it runs in one order, and
    /// cudarc orders it with the other uses of that context's slices. As `new_stream` does, it
    /// waits for the card if the context has had no stream but the default ones.
    ///
    /// cudarc may keep the result for any time, so the device may stay open until the process ends.
    /// cudarc must not capture a graph on it; use [`capture`](Self::capture).
    pub fn to_cudarc(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
        let share = || {
            // SAFETY: it is dropped here, unless `lend` keeps the handle valid for it.
            let wrapped = unsafe { self.wrapped_in(context, "context") }?;
            match self.owner().get().and_then(|owner| owner.clone().downcast().ok()) {
                Some(original) if is_same(&original, &wrapped) => Ok(original),
                None if self.is_adopted() => Err(Error::unsupported(
                    "the stream is from `from_raw`, and cudarc could outlive its handle; wrap the \
                     handle with cudarc, and call `from_cudarc`",
                )),
                _ => lend(self, wrapped),
            }
        };
        share().map_err(|error| error.in_op("to_cudarc"))
    }

    /// The handle as a stream of `context`, which `argument` belongs to.
    ///
    /// # Safety
    /// The result is not used once the handle is invalid.
    pub(super) unsafe fn wrapped_in(
        &self,
        context: &Arc<CudaContext>,
        argument: &str,
    ) -> Result<Arc<CudaStream>> {
        let (here, there) = (self.device(), card_of(context, argument)?);
        if here.name() != there {
            let problem = format!("is on cuda:{}, but the stream is on {here}", there.ordinal);
            return Err(Error::invalid_argument(argument, problem));
        }
        // SAFETY: both are of the card's primary context, and the caller bounds the handle's use.
        Ok(unsafe { context.wrap_borrowed_stream(self.as_raw()?.cast()) })
    }
}

/// What must outlast cudarc's use of the streams that it was lent. It tells of no drop, so each
/// loan clears away those that have ended.
struct Lent {
    /// Each with what keeps its handle valid.
    streams: Vec<(Arc<CudaStream>, Arc<dyn Any + Send + Sync>)>,
    /// An idle stream of each context, as cudarc orders slices across streams only while it has one
    /// that it made itself.
    trackers: Vec<Arc<CudaStream>>,
}

/// Making a tracker and closing a device both wait for a card, so neither happens under the lock.
fn lend(ours: &Stream, wrapped: Arc<CudaStream>) -> Result<Arc<CudaStream>> {
    static LENT: Mutex<Lent> = Mutex::new(Lent { streams: Vec::new(), trackers: Vec::new() });
    let context = wrapped.context();
    let is_tracked =
        |lent: &Lent| lent.trackers.iter().any(|it| Arc::ptr_eq(it.context(), context));
    if !is_tracked(&LENT.lock()) {
        let tracker = context.new_stream().map_err(failure(ours.device(), "new_stream"))?;
        let mut lent = LENT.lock();
        // Two trackers of one context would keep each other for ever.
        if !is_tracked(&lent) {
            lent.trackers.push(tracker);
        }
    }
    let mut lent = LENT.lock();
    let ended = (
        Vec::from_iter(lent.streams.extract_if(.., |(it, _)| Arc::get_mut(it).is_some())),
        Vec::from_iter(lent.trackers.extract_if(.., |it| Arc::strong_count(it.context()) == 1)),
    );
    let known = lent.streams.iter().find(|(known, _)| is_same(known, &wrapped));
    let stream = known.map(|(known, _)| known.clone()).unwrap_or_else(|| {
        lent.streams.push((wrapped.clone(), ours.keeper()));
        wrapped
    });
    drop((lent, ended));
    Ok(stream)
}

/// Each `CudaContext::new` tracks its own slices, although all those of a card compare equal.
fn is_same(a: &Arc<CudaStream>, b: &Arc<CudaStream>) -> bool {
    a == b && Arc::ptr_eq(a.context(), b.context())
}

/// The card that `argument`, which is of this context, is on.
fn card_of(context: &CudaContext, argument: &str) -> Result<DeviceName> {
    if !context.is_primary() {
        let problem = "is of a context that is not the primary one; use `CudaContext::new`";
        return Err(Error::invalid_argument(argument, problem));
    }
    Ok(DeviceName { platform: Platform::Cuda, ordinal: context.ordinal() })
}

/// A kernel's crash may first show in a call of cudarc's, and poisons the device there too.
pub(super) fn failure(device: &Device, call: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| device.note_failure(cuda_failure(call, error.0))
}
