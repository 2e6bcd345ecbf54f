//! A stretch of one stream's work, in which memory passes between libraries.

use std::cell::RefCell;
use std::fmt;

use crate::error::{Error, Result};
use crate::runtime::DeviceCopy;
use crate::runtime::{ForeignMemory, Loan, Region, Slice, SliceMut, Stream};

/// Whatever another library must do, when it is dropped, to have its memory back or let go of ours.
pub(super) trait Handback {}

impl<T> Handback for T {}

/// Borrows other libraries' memory, and lends them ours, inside [`Stream::scope`].
///
/// What it borrows goes into any op or copy, on any stream of the device, but into no graph.
pub struct Scope<'env> {
    pub(super) stream: &'env Stream,
    borrowed: ForeignMemory,
    lent: RefCell<Vec<Loan>>,
    handbacks: RefCell<Vec<Box<dyn Handback + 'env>>>,
}

impl Stream {
    /// Calls `work`, which may pass memory between tilekit and other libraries.
    ///
    /// When it ends, by a panic too, this stream follows every use that was queued in it, and each
    /// library's later uses of its own memory follow that. The host does not wait.
    pub fn scope<'env, R, E: From<Error>>(
        &'env self,
        work: impl FnOnce(&Scope<'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        self.refuse_in_capture("scope")?;
        let (lent, handbacks) = Default::default();
        work(&Scope { stream: self, borrowed: ForeignMemory::borrowed(self), lent, handbacks })
    }
}

impl<'env> Scope<'env> {
    /// `len` elements of the device's memory, as an input.
    ///
    /// # Safety
    /// The elements are values of `T` on the scope's device, and every earlier write of them is finished
    /// or comes before this point of the scope's stream. They are neither written nor freed until the
    /// work that is on that stream at the scope's end has run.
    pub unsafe fn borrow_raw<T: DeviceCopy>(
        &self,
        pointer: *const T,
        len: usize,
    ) -> Result<Slice<'_, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.borrow_at("pointer", pointer.expose_provenance(), len) }
    }

    /// `len` elements of the device's memory, as an output.
    ///
    /// # Safety
    /// As for [`borrow_raw`](Self::borrow_raw), with reads kept apart as writes are there.
    pub unsafe fn borrow_raw_mut<T: DeviceCopy>(
        &self,
        pointer: *mut T,
        len: usize,
    ) -> Result<SliceMut<'_, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.borrow_raw(pointer, len) }.map(SliceMut::exclusive)
    }

    /// The device address of a buffer or slice, for reads that are queued on the scope's
    /// [stream](Stream::as_raw) before the scope ends.
    pub fn lend_raw<T: DeviceCopy>(&self, slice: impl Into<Slice<'env, T>>) -> Result<*const T> {
        self.lend_region(slice.into().region()).map(std::ptr::with_exposed_provenance)
    }

    /// As [`lend_raw`](Self::lend_raw), for reads and writes.
    pub fn lend_raw_mut<T: DeviceCopy>(
        &self,
        slice: impl Into<SliceMut<'env, T>>,
    ) -> Result<*mut T> {
        self.lend_region(slice.into().region()).map(std::ptr::with_exposed_provenance_mut)
    }

    /// # Safety
    /// As for [`borrow_raw`](Self::borrow_raw).
    pub(super) unsafe fn borrow_at<T: DeviceCopy>(
        &self,
        name: &str,
        address: usize,
        len: usize,
    ) -> Result<Slice<'_, T>> {
        self.stream.refuse_in_capture("a loan")?;
        // A stream that has used an earlier borrow must wait again, for this one's writes.
        self.borrowed.gather_on(self.stream)?;
        // SAFETY: the caller's promise; the slice cannot leave the scope.
        unsafe { self.borrowed.slice(name, address, len) }
    }

    pub(super) fn lend_region(&self, region: Region<'_>) -> Result<usize> {
        let loan = Loan::new(self.stream, "slice", region)?;
        let address = loan.address;
        self.lent.borrow_mut().push(loan);
        Ok(address)
    }

    #[cfg(feature = "cudarc")]
    pub(super) fn at_the_end(&self, handback: impl Handback + 'env) {
        self.handbacks.borrow_mut().push(Box::new(handback));
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let (stream, lent) = (self.stream, self.lent.get_mut());
        stream.settle(|| self.borrowed.gather_on(stream));
        self.handbacks.get_mut().clear();
        stream.settle(|| lent.iter().try_for_each(|loan| loan.renew(stream)));
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("on", self.stream.device()).finish_non_exhaustive()
    }
}
