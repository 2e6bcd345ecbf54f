//! Loading images, and the kernels in them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Device;
use super::allocation::Allocation;
use super::context::Context;
use crate::backend::compile::Toolchain;
use crate::backend::{Function, RawModule};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::image::{Instance, Program};

/// `1` passes over all images, to try a program as it would run on a card that it was not built for.
const FROM_SOURCE: &str = "TILEKIT_FROM_SOURCE";

/// A loaded image.
pub(crate) struct Module {
    pub(super) context: Arc<Context>,
    pub(super) raw: RawModule,
    /// Orders the uses of its variables, while the host has a handle to any.
    pub(super) variables: OnceLock<parking_lot::Mutex<Weak<Allocation>>>,
    /// Tells one image from another, in any process.
    #[cfg(feature = "tune")]
    pub(super) digest: u64,
}

impl Device {
    /// # Safety
    /// The image is code that the caller vouches for.
    pub(crate) unsafe fn load_module(&self, image: &[u8]) -> Result<Arc<Module>> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(&self.0.context, image) }.map(Arc::new)
    }
}

impl Module {
    /// # Safety
    /// The image is code that the caller vouches for.
    unsafe fn load(context: &Arc<Context>, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let raw = context.call(|backend| unsafe { backend.load(image) })?;
        Ok(Self {
            context: context.clone(),
            raw,
            variables: OnceLock::new(),
            #[cfg(feature = "tune")]
            digest: std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, image),
        })
    }

    /// Loads the best of the images that the driver takes, or else compiles the source.
    ///
    /// # Safety
    /// The program is code that the caller vouches for.
    unsafe fn load_best(context: &Arc<Context>, program: &Program) -> Result<Self> {
        let (device, mut refusal) = (&context.info, None);
        if let Some(source) = program.source
            && std::env::var_os(FROM_SOURCE).is_some_and(|value| value == "1")
        {
            let toolchain = Toolchain::for_embedded(device, source)
                .map_err(|why| Error::no_image(format!("{FROM_SOURCE} is set, but {why}")))?;
            // SAFETY: the images were made from this source.
            return unsafe { Self::load(context, &toolchain.compile_embedded(source)?) };
        }
        for image in context.call(|backend| Ok(backend.candidates(program.images)))? {
            // SAFETY: the caller's promise.
            match unsafe { Self::load(context, image.bytes) } {
                Err(Error::NoImage { reason, .. }) => refusal = refusal.or(Some(reason)),
                outcome => return outcome,
            }
        }
        let lack = no_code(device, program, refusal);
        // A build makes code for every CPU device that its features and `archs` allow.
        let Some(source) = program.source.filter(|_| device.platform != Platform::Cpu) else {
            return Err(lack);
        };
        let toolchain = Toolchain::for_embedded(device, source).map_err(|why| {
            Error::no_image(format!("{lack}. Nor can it be compiled at run time: {why}"))
        })?;
        log::warn!("taking {} from its embedded source, as there is {lack}", source.name);
        // SAFETY: the images were made from this source.
        unsafe { Self::load(context, &toolchain.compile_embedded(source)?) }
    }

    pub fn kernel(self: &Arc<Self>, name: &str, symbol: &str) -> Result<Option<LoadedKernel>> {
        // SAFETY: `self` keeps the module loaded.
        let function =
            self.context.call(|backend| unsafe { backend.function(self.raw, symbol) })?;
        Ok(function.map(|function| LoadedKernel {
            name: name.into(),
            function,
            module: self.clone(),
            exports: OnceLock::new(),
            has_carveout: AtomicBool::new(false),
        }))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.context.settle(|| self.context.synchronize_all()) {
            // SAFETY: no kernel of it is left, and none is queued.
            self.context.release("a module", |backend| unsafe { backend.unload(self.raw) });
        }
    }
}

/// Says what the card is, what the build holds, and how to rebuild.
pub(super) fn no_code(device: &DeviceInfo, program: &Program, refusal: Option<String>) -> Error {
    let DeviceInfo { name, arch, platform, .. } = device;
    let images = program.images.iter().filter(|image| image.platform == *platform);
    let held = images.map(|image| image.arch).collect::<Vec<_>>().join(", ");
    let held = if held.is_empty() { format!("no {platform} code") } else { held };
    let missing = program.missing.iter().find(|(lacking, _)| lacking == platform);
    let cause = refusal.as_deref().or(missing.map(|(_, cause)| *cause));
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    let fix = match platform {
        Platform::Cuda => {
            format!("; rebuild with TILEKIT_CUDA_ARCHS={}", arch.trim_start_matches("sm_"))
        }
        Platform::Rocm => format!("; rebuild with TILEKIT_ROCM_ARCHS={arch}"),
        Platform::Cpu => String::new(),
    };
    Error::no_image(format!("no code for {name} ({arch}): this build holds {held}{cause}{fix}"))
}

/// An entry that is ready to launch.
pub(crate) struct LoadedKernel {
    pub name: Arc<str>,
    pub function: Function,
    pub module: Arc<Module>,
    exports: OnceLock<Vec<u8>>,
    has_carveout: AtomicBool,
}

impl LoadedKernel {
    /// What the entry of this symbol says of itself.
    ///
    /// # Safety
    /// Its C++ exports a struct that is laid out as `T` is.
    #[cfg_attr(not(feature = "tiles"), expect(dead_code))]
    pub unsafe fn exports<T: bytemuck::Pod>(&self, symbol: &str) -> Result<T> {
        if let Some(bytes) = self.exports.get() {
            return Ok(bytemuck::pod_read_unaligned(bytes));
        }
        let (Module { context, raw, .. }, name) = (&*self.module, format!("{symbol}_exports"));
        // SAFETY: `self` keeps the module loaded, and the caller answers for the size.
        let bytes = context.call(|it| unsafe { it.constant(*raw, &name, size_of::<T>()) })?;
        let stale = || Error::no_image(format!("the image is stale: it has no `{name}`; rebuild"));
        let bytes = bytes.ok_or_else(stale)?;
        Ok(bytemuck::pod_read_unaligned(self.exports.get_or_init(|| bytes)))
    }

    /// Only the first call has an effect.
    pub fn prefer_carveout(&self, bytes: usize) -> Result<()> {
        if self.has_carveout.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        // SAFETY: `self` keeps the function's module loaded.
        self.module.context.call(|it| unsafe { it.prefer_carveout(&self.function, bytes) })
    }

    /// How many such blocks a cooperative launch may have.
    pub fn cooperative_blocks(&self, block: Dim3, dynamic_shared_bytes: usize) -> Result<u32> {
        // SAFETY: `self` keeps the function's module loaded.
        self.module.context.call(|backend| unsafe {
            backend.cooperative_blocks(&self.function, block.count() as u32, dynamic_shared_bytes)
        })
    }

    /// How many such blocks one multiprocessor holds at a time.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: usize) -> Result<u32> {
        // SAFETY: `self` keeps the function's module loaded.
        self.module.context.call(|backend| unsafe {
            backend.resident_blocks(&self.function, threads, dynamic_shared_bytes)
        })
    }
}

/// The embedded kernels that one device has loaded, by the address of their statics.
#[derive(Default)]
pub(super) struct KernelCache {
    kernels: RwLock<FxHashMap<usize, Arc<LoadedKernel>>>,
    modules: parking_lot::Mutex<FxHashMap<usize, Arc<Module>>>,
    /// Those that turned out to have no image for this device.
    pub absent: RwLock<FxHashSet<usize>>,
}

impl KernelCache {
    #[inline]
    pub fn get(
        &self,
        context: &Arc<Context>,
        instance: &'static Instance,
        argument_bytes: usize,
    ) -> Result<Arc<LoadedKernel>> {
        let key = std::ptr::from_ref(instance).addr();
        if let Some(kernel) = self.kernels.read().get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = Arc::new(self.load(context, instance, argument_bytes)?);
        Ok(self.kernels.write().entry(key).or_insert(kernel).clone())
    }

    #[cold]
    fn load(
        &self,
        context: &Arc<Context>,
        instance: &'static Instance,
        argument_bytes: usize,
    ) -> Result<LoadedKernel> {
        let key = std::ptr::from_ref(instance.program).addr();
        let mut modules = self.modules.lock();
        let module = match modules.get(&key) {
            Some(module) => module,
            None => {
                // SAFETY: the build made the images from source that an `unsafe impl` vouches for.
                let module = unsafe { Module::load_best(context, instance.program) }?;
                modules.entry(key).or_insert(Arc::new(module))
            }
        };
        let stale = |problem| Error::no_image(format!("the image is stale: {problem}; rebuild"));
        let kernel = module.kernel(instance.name, instance.symbol)?;
        let kernel = kernel.ok_or_else(|| stale(format!("it has no `{}`", instance.symbol)))?;
        match &kernel.function.parameter_sizes {
            Some(sizes) if sizes[..] != [argument_bytes] => {
                Err(stale(format!("it takes {sizes:?} bytes where Rust passes {argument_bytes}")))
            }
            _ => Ok(kernel),
        }
    }
}
