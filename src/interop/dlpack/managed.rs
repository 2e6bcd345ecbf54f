//! The owner of a tensor on its way from one library to another.

use std::ffi::c_void;
use std::ptr::NonNull;

use dlpack_ffi::{
    DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_MAJOR_VERSION,
    DLPackVersion, DLTensor,
};

use crate::error::{Error, Result};

/// Which of DLPack's structs a pointer is to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// `DLManagedTensorVersioned`, of DLPack 1. Python's capsule is named `dltensor_versioned`.
    Versioned,
    /// The older `DLManagedTensor`. Python's capsule is named `dltensor`.
    Unversioned,
}

/// A DLPack tensor that is yet to be consumed. Dropping it calls its deleter.
#[derive(Debug)]
pub struct Managed {
    pointer: NonNull<c_void>,
    abi: Abi,
}

// SAFETY: DLPack lets a consumer call the deleter on any thread.
unsafe impl Send for Managed {}
// SAFETY: a shared one only reads the description, which does not change.
unsafe impl Sync for Managed {}

impl Managed {
    /// Takes a tensor over from its producer.
    ///
    /// # Safety
    /// The pointer is to a valid struct of this kind, whose deleter nobody else will call.
    pub unsafe fn from_raw(pointer: NonNull<c_void>, abi: Abi) -> Self {
        Self { pointer, abi }
    }

    /// Which struct it is.
    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// Hands the tensor to a consumer, which is to call its deleter.
    pub fn into_raw(self) -> NonNull<c_void> {
        std::mem::ManuallyDrop::new(self).pointer
    }

    /// The description, and whether the elements may be written.
    pub(super) fn describe(&self, name: &str) -> Result<(DLTensor, bool)> {
        if self.abi == Abi::Unversioned {
            // SAFETY: the promise of `from_raw`.
            return Ok((
                unsafe { self.pointer.cast::<DLManagedTensor>().as_ref() }.dl_tensor,
                true,
            ));
        }
        // SAFETY: the promise of `from_raw`; every version starts with its number.
        let DLPackVersion { major, minor } = unsafe { self.pointer.cast().read() };
        if major != DLPACK_MAJOR_VERSION {
            let problem =
                format!("is of DLPack {major}.{minor}; tilekit reads {DLPACK_MAJOR_VERSION}.x");
            return Err(Error::invalid_argument(name, problem));
        }
        // SAFETY: as above, and this version has this layout.
        let managed = unsafe { self.pointer.cast::<DLManagedTensorVersioned>().as_ref() };
        Ok((managed.dl_tensor, managed.flags & u64::from(DLPACK_FLAG_BITMASK_READ_ONLY) == 0))
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let versioned = self.pointer.cast::<DLManagedTensorVersioned>().as_ptr();
        let unversioned = self.pointer.cast::<DLManagedTensor>().as_ptr();
        // SAFETY: the promise of `from_raw`; every version has its deleter in one place.
        unsafe {
            match self.abi {
                Abi::Versioned => (*versioned).deleter.map(|delete| delete(versioned)),
                Abi::Unversioned => (*unversioned).deleter.map(|delete| delete(unversioned)),
            }
        };
    }
}
