//! Loading code objects, and launching their kernels.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use smallvec::SmallVec;

use super::api;
use super::card::{Card, call, has_status};
use super::code_object::{self, CodeObject, Signature, runs_on, unbundle};
use crate::backend::{Function, KernelCall, RawFunction};
use crate::error::{Error, Result};

pub struct Module {
    pub raw: api::Module,
    entries: Vec<Entry>,
    /// HIP goes on reading the image that it was given.
    image: Vec<u64>,
}

/// What a [`RawFunction`] points to.
pub struct Entry {
    signature: Signature,
    /// Null until it is first looked up.
    raw: AtomicPtr<api::KernelObject>,
}

impl Module {
    /// # Safety
    /// The card is bound, and the caller vouches for the code.
    pub unsafe fn load(card: &Card, file: &[u8]) -> Result<Self> {
        let damaged = |problem: String| Error::invalid_argument("image", problem);
        let mut others = Vec::new();
        for bytes in unbundle(file).map_err(damaged)? {
            // The copy is aligned, as parsing needs.
            let image: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
            let object =
                CodeObject::parse(&bytemuck::cast_slice(&image)[..bytes.len()]).map_err(damaged)?;
            if !runs_on(&object.target, &card.target) {
                others.push(object.target);
                continue;
            }
            let mut raw = ptr::null_mut();
            // SAFETY: the image is whole, and outlives the module.
            unsafe { call!(card.api, hipModuleLoadData(&mut raw, image.as_ptr().cast())) }
                .map_err(|error| match has_status(&error, api::NO_BINARY_FOR_GPU) {
                    true => Error::no_image(format!("{} refuses it: {error}", card.info.driver)),
                    false => error,
                })?;
            let entry = |signature| Entry { signature, raw: AtomicPtr::default() };
            let entries = object.kernels.into_iter().map(entry).collect();
            return Ok(Self { raw, entries, image });
        }
        Err(Error::no_image(format!("the code is for {}, not {}", others.join(", "), card.target)))
    }

    pub fn constant(&self, symbol: &str, bytes: usize) -> Option<Vec<u8>> {
        code_object::constant(bytemuck::cast_slice(&self.image), symbol, bytes).map(Vec::from)
    }

    /// # Safety
    /// The module's card is bound.
    pub unsafe fn variable(&self, card: &Card, symbol: &str) -> Result<Option<Range<usize>>> {
        let (Ok(symbol), mut start, mut bytes) = (CString::new(symbol), ptr::null_mut(), 0) else {
            return Ok(None);
        };
        // SAFETY: the module is loaded, and the pointers are to locals.
        match unsafe {
            call!(card.api, hipModuleGetGlobal(&mut start, &mut bytes, self.raw, symbol.as_ptr()))
        } {
            Err(error) if has_status(&error, api::NOT_FOUND) => Ok(None),
            found => found.map(|()| Some(start as usize..start as usize + bytes)),
        }
    }

    /// # Safety
    /// The module's card is bound.
    pub unsafe fn function(&self, card: &Card, symbol: &str) -> Result<Option<Function>> {
        let entry = self.entries.iter().find(|entry| entry.signature.name == symbol);
        let (Some(entry), Ok(symbol)) = (entry, CString::new(symbol)) else { return Ok(None) };
        let mut raw = ptr::null_mut();
        // SAFETY: the module is loaded, and the pointers are to locals.
        unsafe { call!(card.api, hipModuleGetFunction(&mut raw, self.raw, symbol.as_ptr())) }?;
        entry.raw.store(raw, Ordering::Release);
        let signature = &entry.signature;
        Ok(Some(Function {
            raw: RawFunction(ptr::from_ref(entry).expose_provenance()),
            max_threads: signature.max_threads,
            static_shared_bytes: signature.static_shared_bytes,
            parameter_sizes: Some(signature.parameters.iter().map(|place| place.len()).collect()),
            waits_for_predecessor: false,
        }))
    }
}

impl Entry {
    /// # Safety
    /// The function came from a [`Module`] that is still loaded.
    pub unsafe fn of(function: &Function) -> &Self {
        // SAFETY: the module's entries neither move nor change.
        unsafe { &*ptr::with_exposed_provenance(function.raw.0) }
    }

    pub fn raw(&self) -> api::Kernel {
        self.raw.load(Ordering::Acquire)
    }

    /// # Safety
    /// The card is bound, and the caller vouches for the launch.
    pub unsafe fn launch(
        &self,
        card: &Card,
        stream: api::Stream,
        call: &KernelCall<'_>,
    ) -> Result<()> {
        let places = &self.signature.parameters;
        if !places.iter().map(|place| place.len()).eq(call.parameters.iter().map(|p| p.len())) {
            return Err(Error::invalid_argument("arguments", "are not of the kernel's sizes"));
        }
        if call.plan.is_cooperative {
            // SAFETY: the caller's promise.
            return unsafe { self.launch_cooperatively(card, stream, call) };
        }
        // HIP documents only the form in which the parameters come packed.
        let mut packed = SmallVec::<[u8; 256]>::new();
        let arguments = match (call.parameters, &places[..]) {
            ([only], [place]) if place.start == 0 => only,
            _ => {
                packed.resize(places.iter().map(|place| place.end).max().unwrap_or(0), 0);
                for (place, parameter) in places.iter().zip(call.parameters) {
                    packed[place.clone()].copy_from_slice(parameter);
                }
                &packed[..]
            }
        };
        let mut size = arguments.len();
        let key = ptr::without_provenance_mut::<c_void>;
        let mut extra = [
            key(api::LAUNCH_BUFFER_POINTER),
            arguments.as_ptr().cast_mut().cast(),
            key(api::LAUNCH_BUFFER_SIZE),
            (&raw mut size).cast(),
            key(api::LAUNCH_END),
        ];
        let (grid, block) = (call.plan.grid, call.plan.block);
        let shared = call.plan.dynamic_shared_bytes as u32;
        // SAFETY: HIP only reads the arguments, and copies them before it returns.
        unsafe {
            call!(
                card.api,
                hipModuleLaunchKernel(
                    self.raw(),
                    grid.x,
                    grid.y,
                    grid.z,
                    block.x,
                    block.y,
                    block.z,
                    shared,
                    stream,
                    ptr::null_mut(),
                    extra.as_mut_ptr(),
                )
            )
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch), and the parameters have the kernel's sizes.
    unsafe fn launch_cooperatively(
        &self,
        card: &Card,
        stream: api::Stream,
        call: &KernelCall<'_>,
    ) -> Result<()> {
        let launch = card.api.hipModuleLaunchCooperativeKernel.ok_or_else(|| {
            Error::unsupported(format!(
                "{} has no cooperative launch; install ROCm 6 or later",
                card.info.driver
            ))
        })?;
        let mut parameters: SmallVec<[*mut c_void; 16]> =
            call.parameters.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let ([x, y, z], block) = (call.plan.grid.axes(), call.plan.block);
        let (shared, parameters) = (call.plan.dynamic_shared_bytes as u32, parameters.as_mut_ptr());
        // SAFETY: HIP only reads the arguments, and copies them before it returns.
        let status = unsafe {
            launch(self.raw(), x, y, z, block.x, block.y, block.z, shared, stream, parameters)
        };
        card.api.check("hipModuleLaunchCooperativeKernel", status)
    }
}
