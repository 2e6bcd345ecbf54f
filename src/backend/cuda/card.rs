//! One card's context, memory pool and limits.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::driver::{self, Driver, call};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::geometry::Dim3;

pub struct Card {
    pub driver: &'static Driver,
    pub info: DeviceInfo,
    /// Such as 90 for sm_90.
    pub capability: u32,
    /// Our own, so that keeping freed memory changes nothing for other libraries. Null if the card
    /// has no pools.
    pub pool: sys::CUmemoryPool,
    device: sys::CUdevice,
    /// The primary context, which other libraries in the process share.
    context: sys::CUcontext,
}

// SAFETY: driver handles may be used from any thread, and every call binds the context first.
unsafe impl Send for Card {}
// SAFETY: as above; the driver does its own locking.
unsafe impl Sync for Card {}

pub fn count() -> Result<usize> {
    let (driver, mut count) = (Driver::get()?, 0);
    // SAFETY: the driver is initialised, and the pointer is to a local.
    unsafe { call!(driver, cuDeviceGetCount(&mut count)) }
        .map_err(|error| Error::unavailable("cuda", error.to_string()))?;
    match count {
        0 => Err(Error::unavailable("cuda", "the NVIDIA driver sees no card")),
        count => Ok(count as usize),
    }
}

impl Card {
    pub fn open(ordinal: usize) -> Result<Self> {
        let (id, count) = (format!("cuda:{ordinal}"), count()?);
        if ordinal >= count {
            return Err(Error::unavailable(id, format!("the last card is cuda:{}", count - 1)));
        }
        Self::open_existing(ordinal, &id).map_err(|error| Error::unavailable(id, error.to_string()))
    }

    fn open_existing(ordinal: usize, id: &str) -> Result<Self> {
        let (driver, mut device, mut context) = (Driver::get()?, 0, ptr::null_mut());
        // SAFETY: the driver is initialised, and the pointer is to a local.
        unsafe { call!(driver, cuDeviceGet(&mut device, ordinal as i32)) }?;
        let (info, capability) = describe(driver, device, id)?;
        // SAFETY: as above. `Drop` releases the context.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        let mut card = Self { driver, info, capability, pool: ptr::null_mut(), device, context };
        if attribute(driver, device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
            card.create_pool()?;
        }
        card.info.max_cluster_blocks = card.max_cluster_blocks();
        Ok(card)
    }

    fn create_pool(&mut self) -> Result<()> {
        /// `CUmemPoolProps`, whose field names change with the toolkit while its layout does not.
        #[repr(C, align(8))]
        struct Properties {
            allocation_type: u32,
            handle_types: u32,
            location_type: u32,
            location_id: i32,
            defaults: [u8; 72],
        }
        static_assertions::assert_eq_size!(Properties, sys::CUmemPoolProps);
        let properties = Properties {
            allocation_type: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32,
            handle_types: 0,
            location_type: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32,
            location_id: self.device,
            defaults: [0; 72],
        };
        let _bound = self.bind()?;
        // By default a pool gives its memory back at every wait.
        let mut keep = u64::MAX;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to values of the layouts that the driver expects.
        unsafe {
            call!(self.driver, cuMemPoolCreate(&mut self.pool, ptr::from_ref(&properties).cast()))?;
            call!(
                self.driver,
                cuMemPoolSetAttribute(self.pool, threshold, ptr::from_mut(&mut keep).cast())
            )
        }
    }

    /// Makes the card's context current. Another library's context is put back afterwards.
    #[inline]
    pub fn bind(&self) -> Result<Bound> {
        let mut previous = ptr::null_mut();
        // SAFETY: the context is retained, and the pointer is to a local.
        unsafe {
            call!(self.driver, cuCtxGetCurrent(&mut previous))?;
            if previous == self.context {
                return Ok(Bound(None));
            }
            call!(self.driver, cuCtxSetCurrent(self.context))?;
        }
        // To CUDA's runtime, no context means the first card, so that one can stay for the next call.
        Ok(Bound((!previous.is_null() || self.device != 0).then_some((self.driver, previous))))
    }
}

/// The context to restore, if any.
pub struct Bound(Option<(&'static Driver, sys::CUcontext)>);

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if let Some((driver, previous)) = self.0 {
            // SAFETY: it was this thread's context a moment ago.
            unsafe { (driver.api.cuCtxSetCurrent)(previous) };
        }
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        let bound = self.bind();
        // SAFETY: the runtime has released all that it made. A failure leaves nothing to do.
        unsafe {
            if !self.pool.is_null() {
                (self.driver.api.cuMemPoolDestroy)(self.pool);
            }
            drop(bound);
            (self.driver.api.cuDevicePrimaryCtxRelease_v2)(self.device);
        }
    }
}

fn attribute(driver: &Driver, device: sys::CUdevice, attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the device exists, and the pointer is to a local.
    unsafe { call!(driver, cuDeviceGetAttribute(&mut value, attribute, device)) }?;
    Ok(value as u32)
}

fn describe(driver: &Driver, device: sys::CUdevice, id: &str) -> Result<(DeviceInfo, u32)> {
    use Attribute::*;
    let (mut name, mut memory_bytes) = ([0u8; 256], 0);
    // SAFETY: the device exists, and the length is the buffer's.
    unsafe {
        call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
        call!(driver, cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
    }
    let get = |which| attribute(driver, device, which);
    let capability = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let info = DeviceInfo {
        id: id.into(),
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        platform: Platform::Cuda,
        arch: format!("sm_{capability}"),
        driver: driver::version_name(driver.version),
        checked: false,
        wave_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_threads_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_block: Dim3::xyz(
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ),
        max_grid: Dim3::xyz(
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ),
        max_threads_per_axis: u64::MAX,
        max_cluster_blocks: 1,
        max_shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        cache_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        memory_bytes,
    };
    Ok((info, capability))
}
