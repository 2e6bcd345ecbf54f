//! Standing device copies in for an op's arguments, as `run` and the tuner do.
//!
//! The arguments are left as they are. The stream that the op is given translates each address, so
//! a composite op can slice its arguments and pass them on as usual.

use std::ops::Range;
use std::sync::Arc;

use super::region::{Place, Region};
use super::runs::Runs;
use super::{Buffer, Device, Slice, SliceMut, Stream};
use crate::backend::ALLOCATION_ALIGNMENT;
use crate::error::{Error, Result};

struct Redirect {
    original: Range<usize>,
    on_device: bool,
    /// What each region within it has borrowed, and whether it is written.
    members: Vec<(Runs, bool)>,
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

    /// Copies the host's elements to the device, or the written ones back.
    ///
    /// # Safety
    /// The members are host memory that is still borrowed, the written ones exclusively, and
    /// nothing else has the copy.
    unsafe fn transfer(&self, stream: &Stream, inward: bool) -> Result<()> {
        let moved = || self.members.iter().filter(|(_, written)| inward || *written);
        let Some(copy) = self.copied_bytes().filter(|_| moved().next().is_some()) else {
            return Ok(());
        };
        let region = if inward { SliceMut::exclusive(copy).region() } else { copy.region() };
        if !self.members.iter().any(|(runs, _)| runs.have_gaps()) {
            // SAFETY: the members fill the range, which is as long as the copy.
            return unsafe { stream.copy_with_host(region, self.original.start) };
        }
        // Another thread may be using the gaps, so only the elements are read or written.
        let mut staged = match inward {
            true => bytemuck::try_zeroed_vec(copy.len())
                .map_err(|()| Error::host_is_full(copy.len() as u128, "the heap is exhausted"))?,
            false => stream.download_packed(copy)?,
        };
        for (runs, _) in moved() {
            runs.for_each(|run| {
                let ours = staged[run.start - self.original.start..].as_mut_ptr();
                let theirs = std::ptr::with_exposed_provenance_mut::<u8>(run.start);
                let (to, from) = if inward { (ours, theirs) } else { (theirs, ours) };
                // SAFETY: the run is a member's, and lies within the range that `staged` mirrors.
                unsafe { to.copy_from_nonoverlapping(from, run.len()) };
            });
        }
        if inward {
            // SAFETY: it is as long as the copy.
            unsafe { stream.copy_with_host(region, staged.as_ptr().expose_provenance()) }?;
        }
        Ok(())
    }
}

/// Disjoint ranges of memory, each with its copy on a device.
#[derive(Default)]
pub(crate) struct Redirects(Vec<Redirect>);

impl Redirects {
    /// Notes a region. Inputs that overlap share a copy.
    pub fn add(&mut self, region: &Region<'_>) {
        let mut original = region.bytes();
        // The new stream will refuse one that is tied to another.
        if original.is_empty() || region.place.tag.is_some() {
            return;
        }
        let on_device = region.place.owner.is_some();
        let mut members = vec![(Runs::of(region), region.writable)];
        self.0.retain_mut(|other| {
            let apart = other.on_device != on_device
                || other.original.end <= original.start
                || original.end <= other.original.start;
            if !apart {
                original =
                    original.start.min(other.original.start)..original.end.max(other.original.end);
                members.append(&mut other.members);
            }
            apart
        });
        self.0.push(Redirect { original, on_device, members, copy: None });
    }

    /// Whether the device works on the host's memory itself.
    pub fn are_in_place(device: &Device) -> bool {
        device.context().immediate && !device.info().checked
    }

    /// Copies the ranges to the device, outputs too, as a kernel may read or skip their elements.
    /// Gives a stream on which the copies stand in for them.
    ///
    /// # Safety
    /// The added regions are the host's, and stay borrowed while that stream is in use.
    pub unsafe fn copy_in(mut self, stream: &Stream) -> Result<Stream> {
        if !Self::are_in_place(stream.device()) {
            self.allocate(stream)?;
        }
        // SAFETY: the caller's promise; the copies are new.
        self.0.iter().try_for_each(|redirect| unsafe { redirect.transfer(stream, true) })?;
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
        let mut redirects = stream.redirects.iter().flat_map(|table| &table.0);
        // SAFETY: the caller's promise; the work on the copies has run.
        redirects.try_for_each(|redirect| unsafe { redirect.transfer(stream, false) })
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
