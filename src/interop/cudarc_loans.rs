//! cudarc's slices as ours, and ours as cudarc's.

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};

use super::Scope;
use super::cudarc_streams::{failure, open};
use crate::error::{Error, Result};
use crate::runtime::{Region, Slice, SliceMut};

/// Puts a slice's own stream after the borrower's, when it is dropped.
struct Rejoin<'a> {
    home: Arc<CudaStream>,
    borrower: &'a CudaStream,
}

impl Drop for Rejoin<'_> {
    fn drop(&mut self) {
        let joined = self.home.join(self.borrower).or_else(|_| self.borrower.synchronize());
        self.home.context().record_err(joined);
    }
}

/// A boxed `CudaSlice` over memory that is not cudarc's to free.
struct Unowned<T>(NonNull<CudaSlice<T>>);

impl<T> Drop for Unowned<T> {
    fn drop(&mut self) {
        // SAFETY: the box is this value's, and the views of it have ended with the scope.
        let slice = unsafe { Box::from_raw(self.0.as_ptr()) };
        // It also puts the slice's stream after cudarc's uses on other streams.
        slice.leak();
    }
}

impl<'env> Scope<'env> {
    /// A `CudaSlice` or `CudaView`, as an input. It may be from any stream of the scope's card.
    pub fn borrow<T: Pod>(&self, slice: &'env impl DevicePtr<T>) -> Result<Slice<'_, T>> {
        let home = slice.stream().clone();
        self.borrow_with(home, slice.len(), |stream| slice.device_ptr(stream))
    }

    /// A `CudaSlice` or `CudaViewMut`, as an output.
    pub fn borrow_mut<T: Pod>(
        &self,
        slice: &'env mut impl DevicePtrMut<T>,
    ) -> Result<SliceMut<'_, T>> {
        let (home, len) = (slice.stream().clone(), slice.len());
        self.borrow_with(home, len, |stream| slice.device_ptr_mut(stream)).map(SliceMut::exclusive)
    }

    /// A buffer or slice, for cudarc to read on the scope's [stream](crate::Stream::to_cudarc). On
    /// its other streams cudarc orders the view as it does its own slices.
    pub fn lend<T: Pod>(&self, slice: impl Into<Slice<'env, T>>) -> Result<CudaView<'_, T>> {
        // SAFETY: nothing else has the pointer until the scope is dropped.
        Ok(unsafe { self.as_cuda_slice(slice.into().region())?.as_ref() }.as_view())
    }

    /// As [`lend`](Self::lend), for cudarc to read and write.
    pub fn lend_mut<T: Pod>(
        &self,
        slice: impl Into<SliceMut<'env, T>>,
    ) -> Result<CudaViewMut<'_, T>> {
        // SAFETY: nothing else has the pointer until the scope is dropped.
        Ok(unsafe { self.as_cuda_slice(slice.into().region())?.as_mut() }.as_view_mut())
    }

    fn borrow_with<T: Pod>(
        &self,
        home: Arc<CudaStream>,
        len: usize,
        claim: impl FnOnce(&'env CudaStream) -> (u64, SyncOnDrop<'env>),
    ) -> Result<Slice<'_, T>> {
        let (borrower, here) = (self.stream.cudarc_twin()?, self.stream.device());
        if home.context() != borrower.context() {
            let there = open(home.context(), "slice")?;
            let problem = format!("is on {there}, but the stream is on {here}");
            return Err(Error::invalid_argument("slice", problem));
        }
        // cudarc records no events while it knows of one stream, or has been told not to.
        let tracks = |stream: &CudaStream| stream.context().is_managing_stream_synchronization();
        if home != *borrower && !(tracks(&home) && tracks(borrower)) {
            borrower.join(&home).map_err(failure("CudaStream::join"))?;
            self.at_the_end(Rejoin { home, borrower });
        }
        let (address, record) = claim(borrower);
        self.at_the_end(record);
        borrower.context().check_err().map_err(failure("CudaStream::wait"))?;
        // SAFETY: cudarc's slice is borrowed until the scope ends. The stream now follows its
        // conflicting uses, and at that end its later ones are put after the stream.
        unsafe { self.borrow_at("slice", address as usize, len) }
    }

    fn as_cuda_slice<T: Pod>(&self, region: Region<'_>) -> Result<NonNull<CudaSlice<T>>> {
        let (stream, len) = (self.stream.cudarc_twin()?, region.len());
        let address = self.lend_region(region)?;
        // The call below would panic on an error that cudarc has kept from an earlier `Drop`.
        stream.context().bind_to_thread().map_err(failure("CudaContext::bind_to_thread"))?;
        // SAFETY: the elements are lent until the scope ends, and `Unowned` does not free them.
        let mut slice = Box::new(unsafe { stream.upgrade_device_ptr(address as u64, len) });
        // To cudarc's other streams, all that is on this one now is the slice's last write.
        drop(slice.device_ptr_mut(stream));
        let slice = NonNull::from(Box::leak(slice));
        self.at_the_end(Unowned(slice));
        Ok(slice)
    }
}
