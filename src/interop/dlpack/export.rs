//! Our buffers as DLPack tensors.

use std::ptr::{self, NonNull};

use dlpack_ffi::{
    DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION,
    DLPackVersion, DLTensor,
};

use super::codes::{device_code, element_code};
use super::managed::{Abi, Managed};
use crate::element::Storage;
use crate::error::Result;
use crate::layout::Layout;
use crate::runtime::{Buffer, Loan, Stream};

/// What a tensor's description points to.
struct Contents {
    shape: Vec<i64>,
    strides: Vec<i64>,
    loan: Loan,
    /// The consumer's work may come after the caller has dropped its own handle.
    stream: Stream,
}

/// The consumer's pointer is to `header`, and so to the whole.
#[repr(C)]
struct Export<Header> {
    header: Header,
    contents: Contents,
}

fn leak<Header>(header: Header, contents: Contents) -> NonNull<std::ffi::c_void> {
    NonNull::from(Box::leak(Box::new(Export { header, contents }))).cast()
}

unsafe extern "C" fn delete<Header>(header: *mut Header) {
    // SAFETY: the pointer is from `leak`, and a deleter is called once.
    let Contents { loan, stream, .. } =
        &unsafe { Box::from_raw(header.cast::<Export<Header>>()) }.contents;
    stream.settle(|| loan.renew(stream));
}

impl Managed {
    /// Gives a buffer away, as a row-major tensor of this shape that is ready on `stream`.
    ///
    /// The stream is the one that the consumer will use it on: after the deleter is called, the
    /// memory is freed in that stream's order.
    pub fn export<T: Storage>(
        stream: &Stream,
        buffer: Buffer<T>,
        shape: impl AsRef<[usize]>,
        abi: Abi,
    ) -> Result<Self> {
        stream.refuse_in_capture("export")?;
        let layout = buffer.view(shape).map(|view| view.layout);
        let contents = layout.and_then(|layout| Contents::new(stream, buffer, &layout));
        let mut contents = contents.map_err(|error| error.in_op("export"))?;
        let (kind, device_id) = device_code(stream.device());
        let is_empty = contents.shape.contains(&0);
        let dl_tensor = DLTensor {
            data: ptr::with_exposed_provenance_mut(if is_empty {
                0
            } else {
                contents.loan.address
            }),
            device: DLDevice { device_type: DLDeviceType(kind as u32), device_id },
            ndim: contents.shape.len() as i32,
            dtype: element_code::<T>(),
            shape: contents.shape.as_mut_ptr(),
            strides: contents.strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let manager_ctx = ptr::null_mut();
        let pointer = match abi {
            Abi::Versioned => {
                let version = DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: 0 };
                let header = DLManagedTensorVersioned {
                    version,
                    manager_ctx,
                    deleter: Some(delete),
                    flags: 0,
                    dl_tensor,
                };
                leak(header, contents)
            }
            Abi::Unversioned => {
                leak(DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) }, contents)
            }
        };
        // SAFETY: it was just made, of this kind.
        Ok(unsafe { Self::from_raw(pointer, abi) })
    }
}

impl Contents {
    fn new<T: Storage>(stream: &Stream, mut buffer: Buffer<T>, layout: &Layout) -> Result<Self> {
        let (shape, strides) =
            layout.axes().map(|(len, stride)| (len as i64, stride as i64)).unzip();
        let loan = Loan::new(stream, "buffer", buffer.as_slice_mut().region())?;
        Ok(Self { shape, strides, loan, stream: stream.alias() })
    }
}
