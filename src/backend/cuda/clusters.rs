//! The largest cluster that a card takes.

use std::ptr;

use cudarc::driver::sys;

use super::card::Card;
use super::driver::call;
use crate::backend::RawModule;
use crate::error::{Error, Result};

/// The largest that needs no opting in.
const PORTABLE_BLOCKS: u32 = 8;
/// A cluster lies within one GPC, and no card has more of those.
const MOST_GPCS: u32 = 16;
const EMPTY_KERNEL: &[u8] =
    b".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry empty() { ret; }\n";

impl Card {
    /// With any kernel's blocks. A partition of a card (MIG) may take fewer than the whole.
    pub(super) fn max_cluster_blocks(&self) -> u32 {
        if self.capability < 90 {
            return 1;
        }
        // Then some GPC is large enough, and opening the card need not compile PTX.
        if self.info.multiprocessors > (PORTABLE_BLOCKS - 1) * MOST_GPCS {
            return PORTABLE_BLOCKS;
        }
        self.ask_for_cluster_blocks().unwrap_or_else(|error| {
            log::warn!("{} gets no clusters, as their size is not known: {error}", self.info);
            1
        })
    }

    fn ask_for_cluster_blocks(&self) -> Result<u32> {
        let _bound = self.bind()?;
        // SAFETY: the context is bound, and the kernel never runs.
        unsafe {
            let module = self.load_image(EMPTY_KERNEL)?;
            let blocks = self.cluster_blocks_of(module);
            call!(self.driver, cuModuleUnload(module.0 as _)).and(blocks)
        }
    }

    /// The context is bound, and the module is [`EMPTY_KERNEL`].
    unsafe fn cluster_blocks_of(&self, module: RawModule) -> Result<u32> {
        // SAFETY: the caller's promise.
        let function = unsafe { self.find(module, "empty") }?;
        let function = function.ok_or_else(|| Error::no_image("the driver lost an entry"))?;
        // Each block fills a multiprocessor.
        let config = sys::CUlaunchConfig {
            gridDimX: PORTABLE_BLOCKS,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: function.max_threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: (self.info.max_shared_bytes - function.static_shared_bytes) as u32,
            hStream: ptr::null_mut(),
            attrs: ptr::null_mut(),
            numAttrs: 0,
        };
        let (mut blocks, raw) = (0, function.raw.0 as _);
        // SAFETY: the function is loaded, and the pointers are to locals.
        unsafe {
            call!(self.driver, cuOccupancyMaxPotentialClusterSize(&mut blocks, raw, &config))
        }?;
        Ok((blocks as u32).clamp(1, PORTABLE_BLOCKS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a card of sm_90 or later"]
    fn gpu_cuda_the_driver_agrees_on_the_largest_cluster() {
        let card = Card::open(0).unwrap();
        assert_eq!(card.ask_for_cluster_blocks(), Ok(card.info.max_cluster_blocks));
    }
}
