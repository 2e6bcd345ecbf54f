//! cudarc's slices as ours, and ours as cudarc's.

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};

use super::Scope;
use super::cudarc_streams::failure;
use crate::error::Result;
use crate::runtime::{Device, Region, Slice, SliceMut};

// Another crate may implement cudarc's traits for these very types, with an element of its own, so
// the seals name the element and tell reads from writes.
mod sealed {
    pub trait Readable<T> {}
    pub trait Writable<T> {}

    impl<T> Readable<T> for super::CudaSlice<T> {}
    impl<T> Readable<T> for super::CudaView<'_, T> {}
    impl<T> Readable<T> for super::CudaViewMut<'_, T> {}
    impl<T> Writable<T> for super::CudaSlice<T> {}
    impl<T> Writable<T> for super::CudaViewMut<'_, T> {}
}

/// cudarc's `CudaSlice`, `CudaView` and `CudaViewMut`. It is sealed, as a launch trusts the address.
pub trait CudarcSlice<T>: DevicePtr<T> + sealed::Readable<T> {}

impl<T, S: DevicePtr<T> + sealed::Readable<T>> CudarcSlice<T> for S {}

/// cudarc's `CudaSlice` and `CudaViewMut`. It is sealed too.
pub trait CudarcSliceMut<T>: DevicePtrMut<T> + sealed::Writable<T> {}

impl<T, S: DevicePtrMut<T> + sealed::Writable<T>> CudarcSliceMut<T> for S {}

/// `worker` follows `owner` from when this is made, and `owner` follows `worker` once it is dropped.
///
/// cudarc's own events are not enough: it records none while it knows of one stream, none for an
/// allocation, and only the last of several reads.
struct Detour {
    owner: Arc<CudaStream>,
    worker: Arc<CudaStream>,
}

impl Detour {
    fn new(
        device: &Device,
        owner: &Arc<CudaStream>,
        worker: &Arc<CudaStream>,
    ) -> Result<Option<Self>> {
        if owner == worker {
            return Ok(None);
        }
        worker.join(owner).map_err(failure(device, "CudaStream::join"))?;
        Ok(Some(Self { owner: owner.clone(), worker: worker.clone() }))
    }
}

impl Drop for Detour {
    fn drop(&mut self) {
        let joined = self.owner.join(&self.worker).or_else(|_| self.worker.synchronize());
        self.owner.context().record_err(joined);
    }
}

/// A use of a slice that cudarc records when this is dropped.
struct Claim<'a>(SyncOnDrop<'a>);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // A slice has one event for all its reads, so this one must also stand for the one before.
        if let SyncOnDrop::Record(Some((event, stream))) = self.0
            && stream.context().is_managing_stream_synchronization()
        {
            stream.context().record_err(stream.wait(event));
        }
    }
}

/// A boxed `CudaSlice` over memory that is not cudarc's to free.
struct Unowned<T>(NonNull<CudaSlice<T>>);

impl<T> Drop for Unowned<T> {
    fn drop(&mut self) {
        // SAFETY: the box is this value's, and the views of it have ended with the scope.
        let slice = unsafe { Box::from_raw(self.0.as_ptr()) };
        // It also puts the slice's stream after the uses that cudarc has tracked on other streams.
        slice.leak();
    }
}

impl<'env> Scope<'env> {
    /// A `CudaSlice` or a view of one, as an input. It may be from any stream of the scope's card.
    pub fn borrow_cudarc<T: Pod>(&self, slice: &'env impl CudarcSlice<T>) -> Result<Slice<'_, T>> {
        self.borrow_with(slice.stream().clone(), slice.len(), |stream| slice.device_ptr(stream))
    }

    /// A `CudaSlice` or `CudaViewMut`, as an output.
    pub fn borrow_cudarc_mut<T: Pod>(
        &self,
        slice: &'env mut impl CudarcSliceMut<T>,
    ) -> Result<SliceMut<'_, T>> {
        let (home, len) = (slice.stream().clone(), slice.len());
        self.borrow_with(home, len, |stream| slice.device_ptr_mut(stream)).map(SliceMut::exclusive)
    }

    /// A buffer or slice, for cudarc to read on the stream `to`, which is any of the scope's card.
    pub fn lend_cudarc<T: Pod>(
        &self,
        to: &Arc<CudaStream>,
        slice: impl Into<Slice<'env, T>>,
    ) -> Result<CudaView<'_, T>> {
        // SAFETY: nothing else has the pointer until the scope is dropped.
        Ok(unsafe { self.as_cuda_slice(to, slice.into().region())?.as_ref() }.as_view())
    }

    /// As [`lend_cudarc`](Self::lend_cudarc), for cudarc to read and write.
    pub fn lend_cudarc_mut<T: Pod>(
        &self,
        to: &Arc<CudaStream>,
        slice: impl Into<SliceMut<'env, T>>,
    ) -> Result<CudaViewMut<'_, T>> {
        // SAFETY: nothing else has the pointer until the scope is dropped.
        Ok(unsafe { self.as_cuda_slice(to, slice.into().region())?.as_mut() }.as_view_mut())
    }

    fn borrow_with<T: Pod>(
        &self,
        home: Arc<CudaStream>,
        len: usize,
        claim: impl FnOnce(&'env CudaStream) -> (u64, SyncOnDrop<'env>),
    ) -> Result<Slice<'_, T>> {
        let device = self.stream.device();
        // SAFETY: only the detour keeps it, and that ends with the scope.
        let own = unsafe { self.stream.wrapped_in(home.context(), "slice") }?;
        // To cudarc the use is on the slice's own stream, where it tracks uses if it does anywhere.
        // SAFETY: only `record` keeps the reference, and it is dropped before `home`.
        let (address, record) = claim(unsafe { &*Arc::as_ptr(&home) });
        let record = Claim(record);
        let detour = Detour::new(device, &home, &own)?;
        home.context().check_err().map_err(failure(device, "CudaStream::wait"))?;
        self.at_the_end((detour, record, home));
        // SAFETY: cudarc's slice is borrowed until the scope ends. The stream now follows its
        // conflicting uses, and at that end its later ones are put after the stream.
        unsafe { self.borrow_at("slice", address as usize, len) }
    }

    fn as_cuda_slice<T: Pod>(
        &self,
        to: &Arc<CudaStream>,
        region: Region<'_>,
    ) -> Result<NonNull<CudaSlice<T>>> {
        let (device, len) = (self.stream.device(), region.len());
        // SAFETY: only the detour keeps it, and that ends with the scope.
        let own = unsafe { self.stream.wrapped_in(to.context(), "to") }?;
        let address = self.lend_region(region)?;
        let detour = Detour::new(device, &own, to)?;
        // The call below would panic on an error that cudarc has kept from an earlier `Drop`.
        to.context().bind_to_thread().map_err(failure(device, "CudaContext::bind_to_thread"))?;
        // SAFETY: the elements are lent until the scope ends, and `Unowned` does not free them.
        let mut slice = Box::new(unsafe { to.upgrade_device_ptr(address as u64, len) });
        // To cudarc's other streams, all that is on this one now is the slice's last write.
        drop(slice.device_ptr_mut(to));
        let slice = NonNull::from(Box::leak(slice));
        self.at_the_end((Unowned(slice), detour));
        Ok(slice)
    }
}
