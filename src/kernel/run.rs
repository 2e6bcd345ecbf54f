//! Ops on host data.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Launch, OpArgs};
use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::runtime::{Device, Pending, Redirects, Stream};

/// The device of the first buffer among the arguments, else the best one.
pub(super) fn device_for(args: &dyn OpArgs) -> Result<Device> {
    let mut home = None;
    args.visit(ArgName::default(), &mut |_, region| {
        home = home.or(region.device());
        Ok(())
    })?;
    home.cloned().map_or_else(Device::shared_best, Ok)
}

/// Copies in and launches. The result is the stream that knows the copies.
fn start<L: Launch + ?Sized>(device: &Device, mut args: L::Arguments<'_>) -> Result<Stream> {
    L::check_arguments(&args).map_err(|error| error.in_op(L::op_name()))?;
    let stream = device.stream()?;
    stream.refuse_in_capture("run")?;
    let mut redirects = Redirects::default();
    args.visit(ArgName::default(), &mut |_, region| {
        if region.device().is_none() {
            redirects.add(&region);
        }
        Ok(())
    })?;
    // SAFETY: the arguments' borrows last through this call. Afterwards the stream is used only to
    // wait and to copy out, and a device that works on host memory in place has finished by then.
    let (stream, tagger) = unsafe { redirects.copy_in(&stream) }?.tagged();
    if !Redirects::are_in_place(device) {
        args.tag_outputs(tagger.for_host_data());
    }
    L::launch(&stream, args)?;
    Ok(stream)
}

pub(super) fn to_the_end<L: Launch + ?Sized>(
    device: &Device,
    args: L::Arguments<'_>,
) -> Result<()> {
    let stream = start::<L>(device, args)?;
    // SAFETY: the arguments' borrows last through this call.
    unsafe { Redirects::copy_out(&stream) }
}

/// The future of [`Launch::run_async`].
///
/// It needs no particular executor. Host memory is touched only inside the call and the last poll,
/// so the future can be dropped or forgotten; the outputs are then old or new, as the device goes.
#[must_use = "the outputs reach the host only when this is awaited"]
pub struct Running<'a> {
    state: Result<(Stream, Pending<()>)>,
    borrows: PhantomData<&'a mut ()>,
}

impl<'a> Running<'a> {
    pub(super) fn start<L: Launch + ?Sized>(device: Result<Device>, args: L::Arguments<'a>) -> Self
    where
        L::Arguments<'a>: 'a,
    {
        let state = device.and_then(|device| start::<L>(&device, args)).map(|stream| {
            let finished = stream.synchronize_async();
            (stream, finished)
        });
        Self { state, borrows: PhantomData }
    }
}

impl Future for Running<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let (stream, finished) = self.state.as_mut().map_err(|error| error.clone())?;
        // SAFETY: `self` holds the arguments' borrows.
        let copy_out = |()| unsafe { Redirects::copy_out(stream) };
        let outcome = ready!(Pin::new(finished).poll(cx)).and_then(copy_out);
        self.state = Err(Error::unsupported("this future has already finished"));
        Poll::Ready(outcome)
    }
}

impl fmt::Debug for Running<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").finish_non_exhaustive()
    }
}
