//! Waiting for a device as a future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, process, thread};

use futures_channel::oneshot;

use super::Event;
use crate::error::{Error, Result};

/// A future for work that is already queued.
///
/// It needs no particular executor: a thread sleeps in the driver and wakes the task. It borrows
/// nothing, so it can be dropped or forgotten, and the device's work still runs.
#[must_use = "the work runs anyway, but its errors are lost unless this is awaited"]
pub struct Pending<T> {
    outcome: oneshot::Receiver<Result<T>>,
    /// The process that has the thread. `fork` copies the future, but not that.
    process: u32,
}

impl<T: Send + 'static> Pending<T> {
    /// Calls `finish` once the event is reached: on another thread, unless the device is a CPU.
    pub(crate) fn after(
        event: Result<Event>,
        finish: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Self {
        let event = match event {
            Ok(event) if event.device.context().immediate => return Self::ready(finish()),
            Ok(event) if event.device.context().process == process::id() => event,
            Ok(_) => return Self::ready(Err(forked())),
            Err(error) => return Self::ready(Err(error)),
        };
        let wait = move || event.synchronize().and_then(|()| finish());
        let (sender, outcome) = oneshot::channel();
        // A pool would queue the wait for ever if it had no thread, or had lost them all to `fork`.
        let waiter = thread::Builder::new().name("tilekit-wait".into());
        match waiter.spawn(move || _ = sender.send(wait())) {
            Ok(_) => Self { outcome, process: process::id() },
            Err(error) => Self::ready(Err(Error::unsupported(format!(
                "no thread can start to wait for the device ({error}); use the call that blocks"
            )))),
        }
    }

    fn ready(result: Result<T>) -> Self {
        let (sender, outcome) = oneshot::channel();
        _ = sender.send(result);
        Self { outcome, process: process::id() }
    }
}

fn forked() -> Error {
    Error::unsupported("the device was opened before `fork`, and its driver serves only the parent")
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let finished = |_| Err(Error::unsupported("this future has already finished"));
        match Pin::new(&mut self.outcome).poll(cx) {
            Poll::Pending if self.process != process::id() => Poll::Ready(Err(forked())),
            polled => polled.map(|sent| sent.unwrap_or_else(finished)),
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
