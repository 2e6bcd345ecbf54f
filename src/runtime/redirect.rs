//! Standing device copies in for an op's arguments, as `run` and the tuner do.
//!
//! The arguments are left as they are. The stream that the op is given translates each address, so
//! a composite op can slice its arguments and pass them on as usual.

use std::ops::Range;
use std::sync::Arc;

use super::region::{Place, Region};
use super::{Buffer, Slice, SliceMut, Stream};
use crate::backend::ALLOCATION_ALIGNMENT;
use crate::error::Result;

struct Redirect {
    original: Range<usize>,
    on_device: bool,
    written: bool,
    /// `None` where the device works on the original.
    copy: Option<Buffer<u8>>,
}

impl Redirect {
    /// A copy keeps the original's alignment, which a launch policy may have looked at.
    fn padding(&self) -> usize {
        self.original.start % ALLOCATION_ALIGNMENT
    }

    fn copied_bytes(&self) -> Option<Slice<'_, u8>> {
        self.copy.as_ref()?.slice(self.padding()..).ok()
    }
}

/// Disjoint ranges of memory, each with its copy on a device.
#[derive(Default)]
pub(crate) struct Redirects(Vec<Redirect>);

impl Redirects {
    /// Notes a region. Inputs that overlap share a copy.
    pub fn add(&mut self, region: &Region<'_>) {
        let (mut original, mut written) = (region.bytes(), region.writable);
        if original.is_empty() {
            return;
        }
        let on_device = region.place.owner.is_some();
        self.0.retain(|other| {
            let apart = other.on_device != on_device
                || other.original.end <= original.start
                || original.end <= other.original.start;
            if !apart {
                original =
                    original.start.min(other.original.start)..original.end.max(other.original.end);
                written |= other.written;
            }
            apart
        });
        self.0.push(Redirect { original, on_device, written, copy: None });
    }

    /// Copies the ranges to the device, outputs too, as a kernel may read or skip their elements.
    /// Gives a stream on which the copies stand in for them.
    ///
    /// # Safety
    /// The added regions are the host's, and stay borrowed while that stream is in use.
    pub unsafe fn copy_in(mut self, stream: &Stream) -> Result<Stream> {
        let device = stream.device();
        let works_in_place = device.context().immediate && !device.info().checked;
        if !works_in_place {
            self.allocate(stream)?;
        }
        for redirect in &self.0 {
            if let Some(copy) = redirect.copied_bytes() {
                let copy = SliceMut::exclusive(copy);
                // SAFETY: the original is borrowed and as long as the copy, which nothing else has.
                unsafe { stream.copy_with_host(copy.region(), redirect.original.start) }?;
            }
        }
        Ok(self.install(stream))
    }

    /// Makes room for the copies, and leaves it unwritten.
    pub(super) fn allocate(&mut self, stream: &Stream) -> Result<()> {
        self.0.iter_mut().try_for_each(|redirect| {
            let len = redirect.padding().saturating_add(redirect.original.len());
            redirect.copy = Some(stream.scratch(len)?);
            Ok(())
        })
    }

    pub(super) fn install(self, stream: &Stream) -> Stream {
        let mut redirected = stream.alias();
        redirected.redirects = Some(Arc::new(self));
        redirected
    }

    /// Waits for a stream from [`copy_in`](Self::copy_in), and copies the outputs back.
    ///
    /// # Safety
    /// The added regions are still borrowed.
    pub unsafe fn copy_out(stream: &Stream) -> Result<()> {
        stream.synchronize()?;
        for redirect in stream.redirects.iter().flat_map(|table| &table.0) {
            if let Some(copy) = redirect.copied_bytes().filter(|_| redirect.written) {
                // SAFETY: a written range is borrowed exclusively, and is as long as its copy.
                unsafe { stream.copy_with_host(copy.region(), redirect.original.start) }?;
            }
        }
        Ok(())
    }

    pub(super) fn find<'a>(&'a self, region: &Region<'a>) -> Option<Place<'a>> {
        let (bytes, on_device) = (region.bytes(), region.place.owner.is_some());
        if bytes.is_empty() {
            return (!on_device).then_some(region.place);
        }
        let redirect = self.0.iter().find(|redirect| {
            redirect.on_device == on_device
                && redirect.original.start <= bytes.start
                && bytes.end <= redirect.original.end
        })?;
        let offset = (region.place.address - redirect.original.start) as isize;
        Some(redirect.copied_bytes().map_or(region.place, |copy| copy.place.offset::<u8>(offset)))
    }
}
