//! Binds HIP through `hip-runtime-sys`, and holds tilekit's declarations to that crate's.

use std::ffi::c_void;
use std::mem::offset_of;

use hip_runtime_sys as sys;
use static_assertions::{assert_eq_align, assert_eq_size, const_assert, const_assert_eq};

use super::api::{self, Api};

pub fn load() -> Result<Api, String> {
    Ok(Api::linked())
}

/// A type of `hip-runtime-sys`, and the one that stands for it in [`api`].
///
/// # Safety
/// C passes the two alike.
pub unsafe trait Binding {
    type Plain;
}

pub fn plain<F: Binding + Copy>(function: F) -> F::Plain {
    // SAFETY: by `Binding`'s contract.
    unsafe { std::mem::transmute_copy(&function) }
}

macro_rules! inferred {
    ($parameter:ty) => {
        _
    };
}
pub(super) use inferred;

macro_rules! bindings {
    (values: $($theirs:ty => $ours:ty),*) => {$(
        assert_eq_size!($theirs, $ours);
        assert_eq_align!($theirs, $ours);
        bindings!(pointees: $theirs => $ours);
    )*};
    (pointees: $($theirs:ty => $ours:ty),*) => {$(
        // SAFETY: the two have one layout, or are passed only by pointer.
        unsafe impl Binding for $theirs {
            type Plain = $ours;
        }
    )*};
    (functions: $(($($P:ident)*))*) => {$(
        // SAFETY: each parameter and the result are passed alike.
        unsafe impl<R: Binding, $($P: Binding),*> Binding for unsafe extern "C" fn($($P),*) -> R {
            type Plain = unsafe extern "C" fn($($P::Plain),*) -> R::Plain;
        }
    )*};
}

bindings!(values:
    i8 => i8, u8 => u8, i32 => i32, u32 => u32, usize => usize, f32 => f32, c_void => c_void,
    sys::hipError_t => u32,
    sys::hipDeviceAttribute_t => u32,
    sys::hipMemcpyKind => u32,
    sys::hipStreamCaptureMode => u32,
    sys::hipStreamCaptureStatus => u32
);
bindings!(pointees:
    sys::hipDeviceProp_t => api::Properties,
    sys::ihipStream_t => api::StreamObject,
    sys::ihipEvent_t => api::EventObject,
    sys::ihipModule_t => api::ModuleObject,
    sys::ihipModuleSymbol_t => api::KernelObject,
    sys::ihipGraph => api::GraphObject,
    sys::hipGraphNode => api::GraphNodeObject,
    sys::hipGraphExec => api::ExecutableObject
);
bindings!(functions: () (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F G H I J K));

// SAFETY: pointers to sized types are all passed alike.
unsafe impl<T: Binding> Binding for *mut T {
    type Plain = *mut T::Plain;
}

// SAFETY: as above.
unsafe impl<T: Binding> Binding for *const T {
    type Plain = *const T::Plain;
}

const_assert!(size_of::<sys::hipDeviceProp_t>() <= size_of::<api::Properties>());
const_assert_eq!(offset_of!(sys::hipDeviceProp_t, gcnArchName), api::ARCH_NAME_OFFSET);
