//! DLPack's tensors in Python's capsules.

use std::ffi::CStr;
use std::ptr::NonNull;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tilekit::interop::dlpack::{Abi, Managed};

const FRESH: &CStr = c"dltensor_versioned";
/// A consumer gives the capsule this name, after which the capsule does not delete its tensor.
const CONSUMED: &CStr = c"used_dltensor_versioned";

pub fn consume(capsule: &Bound<'_, PyCapsule>) -> PyResult<Managed> {
    let pointer = capsule.pointer_checked(Some(FRESH))?;
    // SAFETY: the capsule is valid, so renaming it cannot fail, and its tensor is then ours.
    unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), CONSUMED.as_ptr());
        Ok(Managed::from_raw(pointer, Abi::Versioned))
    }
}

pub fn wrap(python: Python<'_>, tensor: Managed) -> PyResult<Bound<'_, PyCapsule>> {
    assert_eq!(tensor.abi(), Abi::Versioned, "the name would be wrong");
    // SAFETY: the pointer is valid until a consumer or the destructor deletes it.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            python,
            tensor.into_raw(),
            FRESH,
            Some(delete_if_fresh),
        )
    }
}

unsafe extern "C" fn delete_if_fresh(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a live capsule, which still owns its tensor while it has this name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, FRESH.as_ptr()) != 0
            && let Some(pointer) = NonNull::new(ffi::PyCapsule_GetPointer(capsule, FRESH.as_ptr()))
        {
            drop(Managed::from_raw(pointer, Abi::Versioned));
        }
    }
}
