//! The back ends, behind one private trait.

pub(crate) mod compile;
mod cpu;
mod cuda;
mod interface;
mod loader;
mod name;
mod rocm;

#[cfg(feature = "testing")]
pub(crate) use cpu::checker::requests::REQUESTS;
#[cfg(feature = "cudarc")]
pub(crate) use cuda::failure as cuda_failure;
pub use interface::ArgName;
pub(crate) use interface::*;
pub(crate) use name::DeviceName;

use crate::device_info::Platform;
use crate::error::Result;

pub(crate) fn open(name: DeviceName) -> Result<Box<dyn Backend>> {
    match name.platform {
        Platform::Cuda => cuda::open(name.ordinal),
        Platform::Rocm => rocm::open(name.ordinal),
        Platform::Cpu => cpu::open(&name.to_string()),
    }
}

/// How many cards a platform has. Having none is an error that says why.
pub(crate) fn count(platform: Platform) -> Result<usize> {
    match platform {
        Platform::Cuda => cuda::count(),
        Platform::Rocm => rocm::count(),
        Platform::Cpu => Ok(1),
    }
}

/// The host's physical memory.
pub(crate) fn host_memory_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, page_bytes] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    (pages as usize).saturating_mul(page_bytes as usize)
}
