//! What a pipeline's image says of its kernel.

use bytemuck::{Pod, Zeroable};

use crate::kernel::load;
use crate::prelude::*;

/// The twin of `Exports` in pipeline/kernel.hpp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Exports {
    pub tile: [u32; 3],
    pub stages: u32,
    pub tiles_per_unit: u32,
    pub band: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub cluster: u32,
    pub blocks_per_multiprocessor: u32,
    pub is_persistent: u32,
    pub box_bytes: u32,
    pub box_rows: [u32; 2],
    pub fitted_products: u32,
    pub shifting_stages: u32,
    pub n_step: u32,
    pub gathers: u32,
    pub has_groups: u32,
}

impl Exports {
    /// `K` is one of the pipelines.
    pub fn of<K: TiledKernel>(device: &Device) -> Result<Self> {
        let (kernel, symbol) = (load::<K>(device)?, K::instance().map_or("", |it| it.symbol));
        // SAFETY: only pipelines come here, whose entries export that struct.
        unsafe { kernel.exports(symbol) }
    }

    /// `None` unless the device has the pipeline's code, and room for its stages and its cluster.
    pub fn if_runnable<K: TiledKernel>(device: &Device) -> Option<Self> {
        let exports = K::is_available(device).then(|| Self::of::<K>(device))?.ok()?;
        let cluster = if exports.fitted_products > 0 { 1 } else { exports.cluster };
        let fits = cluster <= device.info().max_cluster_blocks
            && exports.shared_bytes as usize <= device.info().max_shared_bytes;
        (exports.threads > 0 && fits).then_some(exports)
    }
}
