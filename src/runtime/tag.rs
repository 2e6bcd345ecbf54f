//! Tying an op's outputs to the one stream on which copies stand in for them.
//!
//! The tuner gives an op a duplicate of its arguments, and `run` writes its copies back later. On
//! any other stream, or after the call, the op would reach the originals behind their backs.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Stream;
use super::region::Place;
use crate::backend::ArgName;
use crate::error::Error;

/// Names one stream, and is never used again. Only that stream admits memory that bears it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(NonZeroU64);

/// Puts a stream's tag on outputs.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Tagger {
    tag: Tag,
    on_device_too: bool,
}

impl Tagger {
    pub(super) fn apply(self, place: &mut Place<'_>) {
        // One that is tagged already has no copy of `run`'s, and stays refused.
        if self.on_device_too || (place.owner.is_none() && place.tag.is_none()) {
            place.tag = Some(self.tag);
        }
    }

    /// One that leaves the outputs in device memory alone.
    pub(crate) fn for_host_data(self) -> Self {
        Self { on_device_too: false, ..self }
    }
}

impl Stream {
    /// Another handle to this stream, and what ties outputs to that handle.
    pub(crate) fn tagged(&self) -> (Self, Tagger) {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let tag = Tag(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Ordering::Relaxed)));
        let mut stream = self.alias();
        stream.tag = Some(tag);
        (stream, Tagger { tag, on_device_too: true })
    }
}

#[cold]
pub(super) fn on_another_stream(name: ArgName) -> Error {
    let problem = "stands for a copy that the tuner or `run` has made, so it can be used only on \
                   the stream that `enqueue` is given, until that call returns";
    Error::invalid_argument(name.to_string(), problem)
}
