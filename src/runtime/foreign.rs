//! Memory that another library owns, and ours in another library's hands.

use std::sync::Arc;

use super::DeviceCopy;
use super::allocation::{Allocation, Origin};
use super::guard;
use super::region::{Place, Region};
use super::{Device, Slice, Stream, Submission, View};
use crate::backend::ArgName;
use crate::error::{Error, Result};
use crate::layout::Layout;

/// Orders the uses of memory that another library owns, as an allocation does those of ours.
pub(crate) struct ForeignMemory(Arc<Allocation>);

impl ForeignMemory {
    /// For memory that goes back to its owner at a fixed time, so that no graph may keep it.
    pub fn borrowed(stream: &Stream) -> Self {
        Self(Allocation::foreign(stream.device(), stream.queue(), Origin::Borrowed))
    }

    /// For memory that is valid until `owner` is dropped, which is after all work on it has run.
    pub fn owned(stream: &Stream, owner: impl Send + Sync + 'static) -> Self {
        let origin = Origin::Foreign { _owner: Box::new(owner), waits: true };
        Self(Allocation::foreign(stream.device(), stream.queue(), origin))
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Puts `stream` after every use so far, and every later use after what is then on `stream`.
    pub fn gather_on(&self, stream: &Stream) -> Result<()> {
        if stream.device() != self.device() {
            return Err(stream.misplaced(ArgName::named("self"), Some(self.device())));
        }
        stream.follow(&self.0, true)
    }

    /// Drops the owner with no wait, unless a graph still keeps it.
    ///
    /// # Safety
    /// The owner keeps the memory from other uses until the work that is queued on it has run.
    pub unsafe fn release_at_once(self) {
        if let Some(mut allocation) = Arc::into_inner(self.0)
            && let Origin::Foreign { waits, .. } = &mut allocation.origin
        {
            *waits = false;
        }
    }

    /// # Safety
    /// The elements are valid on the device for as long as `self` says, and the library's earlier
    /// uses of them come before the stream that has `self` now.
    pub unsafe fn slice<T: DeviceCopy>(
        &self,
        name: &str,
        address: usize,
        len: usize,
    ) -> Result<Slice<'_, T>> {
        let place = self.place::<T>(name, address, &Layout::line(len.min(isize::MAX as usize)))?;
        Ok(Slice::new(place, len))
    }

    /// # Safety
    /// As for [`slice`](Self::slice).
    pub unsafe fn view<T: DeviceCopy>(
        &self,
        name: &str,
        address: usize,
        layout: Layout,
    ) -> Result<View<'_, T>> {
        Ok(View::new(self.place::<T>(name, address, &layout)?, layout))
    }

    fn place<T>(&self, name: &str, address: usize, layout: &Layout) -> Result<Place<'_>> {
        let (span, size, align) = (layout.span(), size_of::<T>() as isize, align_of::<T>());
        let fits = |offset: isize| address.checked_add_signed(offset.checked_mul(size)?);
        let problem = if span.is_empty() {
            // Libraries give any address for no elements.
            return Ok(Place::new(Some(&self.0), self.0.address));
        } else if address == 0 {
            "has elements, but a null address".into()
        } else if !address.is_multiple_of(align) {
            format!("is at {address:#x}, but its elements must be aligned to {align} bytes")
        } else if fits(span.start).and(fits(span.end)).is_none() {
            format!("is {layout} at {address:#x}, which reaches outside the address space")
        } else {
            return Ok(Place::new(Some(&self.0), address));
        };
        Err(Error::invalid_argument(name, problem))
    }
}

/// Our memory while another library queues work on it.
pub(crate) struct Loan {
    /// It keeps the memory, whatever becomes of the buffer.
    allocation: Option<Arc<Allocation>>,
    writes: bool,
    pub address: usize,
}

impl Loan {
    /// Orders `stream` after the uses that conflict with the region's.
    pub fn new(stream: &Stream, name: &'static str, region: Region<'_>) -> Result<Self> {
        stream.refuse_in_capture("a loan")?;
        let place = stream.locate(ArgName::named(name), &region)?;
        if guard::is_any_active() {
            stream.claim(ArgName::named(name), Region { place, ..region })?;
        }
        let Place { owner, address, .. } = place;
        let loan = Self { allocation: owner.cloned(), writes: region.writable, address };
        loan.renew(stream)?;
        if region.writable && !region.is_empty() {
            let bytes = region.bytes().len();
            stream.device().context().call(|backend| backend.note_written(address, bytes))?;
        }
        Ok(loan)
    }

    /// Makes `stream` a user again. A graph borrows nothing, so its replay may have taken that place.
    pub fn renew(&self, stream: &Stream) -> Result<()> {
        self.allocation.iter().try_for_each(|allocation| stream.follow(allocation, self.writes))
    }
}

impl Stream {
    fn follow(&self, allocation: &Arc<Allocation>, writes: bool) -> Result<()> {
        let mut submission = Submission::new(self);
        submission.add_allocation(allocation, writes);
        submission.ordered(|| self.device().context().check_healthy())
    }

    /// Does the ordering that a `Drop` owes. Where that fails, waiting for the device does as well.
    pub(crate) fn settle(&self, order: impl Fn() -> Result<()>) {
        self.device().context().settle(order);
    }
}
