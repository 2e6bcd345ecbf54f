//! DLPack tensors as our views.

use std::fmt;

use dlpack_ffi::DLTensor;

use super::codes::{device_code, device_name, element_name};
use super::managed::Managed;
use crate::element::Storage;
use crate::error::{Error, Result};
use crate::layout::{Layout, MAX_RANK};
use crate::runtime::{Device, ForeignMemory, Stream, View, ViewMut};

/// Another library's tensor, from [`Managed::import`]. Its uses are ordered as a buffer's are, and
/// a graph can keep it.
///
/// Dropping it waits for the work that uses it, as the producer may free the memory at once.
/// [`release_on`](Self::release_on) does not wait.
pub struct Tensor {
    name: String,
    memory: ForeignMemory,
    address: usize,
    layout: Layout,
    element: String,
    writable: bool,
}

impl Managed {
    /// Consumes the tensor, which must be on the stream's device. Errors call it `name`.
    ///
    /// # Safety
    /// The producer's work on the elements is finished, or comes before this point of `stream`.
    /// While the result's views are in use, nothing else writes the elements, nor reads those of a
    /// [`view_mut`](Tensor::view_mut). Each `bool` among them is 0 or 1, which one from `torch.empty`
    /// need not be.
    pub unsafe fn import(self, stream: &Stream, name: &str) -> Result<Tensor> {
        stream.refuse_in_own_capture("import")?;
        let (tensor, writable) = self.describe(name)?;
        let home = device_name((tensor.device.device_type.0 as i32, tensor.device.device_id));
        if home != device_name(device_code(stream.device())) {
            let home = home.map_or_else(|unknown| unknown, |name| name.to_string());
            let problem = format!("is on {home}, but the stream is on {}", stream.device());
            return Err(Error::invalid_argument(name, problem));
        }
        // SAFETY: `self` keeps the description valid.
        let layout = unsafe { layout_of(&tensor) }
            .map_err(|problem| Error::invalid_argument(name, problem))?;
        Ok(Tensor {
            name: name.into(),
            address: tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize),
            layout,
            element: element_name(tensor.dtype),
            writable,
            memory: ForeignMemory::owned(stream, self),
        })
    }
}

/// # Safety
/// The shape, and the strides unless they are null, have an entry for each axis.
unsafe fn layout_of(tensor: &DLTensor) -> Result<Layout, String> {
    let Some(rank) = usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MAX_RANK) else {
        return Err(format!("has {} axes; the limit is {MAX_RANK}", tensor.ndim));
    };
    let entries = |pointer: *mut i64| match rank {
        0 => Some(&[][..]),
        // SAFETY: the caller's promise.
        _ => (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, rank) }),
    };
    let lengths = entries(tensor.shape).ok_or("has axes, but a null shape")?;
    let shape: Result<Vec<usize>, _> = lengths.iter().map(|&len| len.try_into()).collect();
    let shape = shape.map_err(|_| format!("has the shape {lengths:?}, with a negative length"))?;
    let layout = match entries(tensor.strides) {
        Some(strides) => Layout::of_foreign(&shape, bytemuck::cast_slice(strides)),
        None => Layout::packed(&shape),
    };
    layout.map_err(|error| format!("is not a view: its {error}"))
}

impl Tensor {
    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.memory.device()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The type of its elements: the name in Rust of one that tilekit has, else a description.
    pub fn element(&self) -> &str {
        &self.element
    }

    /// The elements, as an input. They must be of the type `T`.
    pub fn view<T: Storage>(&self) -> Result<View<'_, T>> {
        if self.element != T::TYPE.to_string() {
            let problem = format!("holds {}, not {}", self.element, T::TYPE);
            return Err(Error::invalid_argument(&self.name, problem));
        }
        // SAFETY: `memory` keeps the tensor, and the promise of `import` gives the order.
        unsafe { self.memory.view(&self.name, self.address, self.layout) }
    }

    /// The elements, as an output. A tensor that is read-only, or whose axes overlap, is refused.
    pub fn view_mut<T: Storage>(&mut self) -> Result<ViewMut<'_, T>> {
        if !self.writable {
            return Err(Error::invalid_argument(&self.name, "is read-only"));
        }
        self.layout.check_distinct(&self.name, "has the strides")?;
        self.view().map(ViewMut::exclusive)
    }

    /// Puts `stream` after the work that uses the tensor, and gives the tensor back without waiting.
    ///
    /// # Safety
    /// The producer's later uses of the memory, a reuse after it is freed included, come after the
    /// work that is then on `stream`. PyTorch's do if that is the stream which it allocated it on.
    pub unsafe fn release_on(self, stream: &Stream) -> Result<()> {
        stream.refuse_in_own_capture("release_on")?;
        self.memory.gather_on(stream).map_err(|error| error.in_op("release_on"))?;
        // SAFETY: the caller's promise; `stream` now follows all the work.
        unsafe { self.memory.release_at_once() };
        Ok(())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("name", &self.name)
            .field("element", &self.element)
            .field("shape", &self.shape())
            .field("on", self.device())
            .finish()
    }
}
