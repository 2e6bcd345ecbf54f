//! Holding a plan to the limits of a device and a function.

use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::geometry::{Dim3, Plan};
use crate::runtime::LoadedKernel;

const AXES: [char; 3] = ['x', 'y', 'z'];

macro_rules! refuse {
    ($($problem:tt)*) => {
        return Err(Error::invalid_geometry(format!($($problem)*)))
    };
}

#[inline]
pub(crate) fn check_block(block: Dim3, device: &DeviceInfo, max_threads: u32) -> Result<()> {
    let (threads, limit) = (block.count(), device.max_threads_per_block);
    if threads == 0 {
        refuse!("block({block}) has no threads");
    }
    if threads > limit.into() {
        refuse!("block({block}) has {threads} threads; {device} takes {limit}");
    }
    if threads > max_threads.into() {
        refuse!(
            "block({block}) has {threads} threads; the kernel's `max_threads` is {max_threads}"
        );
    }
    for (axis, (len, limit)) in
        AXES.iter().zip(block.axes().into_iter().zip(device.max_block.axes()))
    {
        if len > limit {
            refuse!("block({block}) has {len} threads along {axis}; {device} takes {limit}");
        }
    }
    Ok(())
}

/// All but the block, which is checked before a policy sizes anything by it.
#[inline]
pub(crate) fn check_plan(plan: &Plan, device: &DeviceInfo, kernel: &LoadedKernel) -> Result<()> {
    let Plan { grid, block, cluster, dynamic_shared_bytes, is_cooperative } = *plan;
    if grid.count() == 0 {
        return Ok(());
    }
    let (fixed, limit) = (kernel.function.static_shared_bytes, device.max_shared_bytes);
    let shared = fixed as u128 + dynamic_shared_bytes as u128;
    if shared > limit as u128 {
        refuse!(
            "a block needs {shared} bytes of shared memory ({fixed} static, {dynamic_shared_bytes} \
             dynamic); {device} has {limit}"
        );
    }
    let limit = device.max_cluster_blocks;
    if !(1..=limit.into()).contains(&cluster.count()) {
        refuse!("cluster({cluster}) has {} blocks; {device} takes 1 to {limit}", cluster.count());
    }
    for (index, axis) in AXES.iter().enumerate() {
        let (blocks, limit) = (grid.axes()[index], device.max_grid.axes()[index]);
        if blocks > limit {
            refuse!("grid({grid}) has {blocks} blocks along {axis}; {device} takes {limit}");
        }
        let threads = u64::from(blocks) * u64::from(block.axes()[index]);
        let limit = device.max_threads_per_axis;
        if threads > limit {
            refuse!("{plan} has {threads} threads along {axis}; {device} takes {limit}");
        }
        if !blocks.is_multiple_of(cluster.axes()[index]) {
            refuse!("grid({grid}) is not made of whole clusters({cluster})");
        }
    }
    if is_cooperative { check_residency(plan, device, kernel) } else { Ok(()) }
}

fn check_residency(plan: &Plan, device: &DeviceInfo, kernel: &LoadedKernel) -> Result<()> {
    if plan.cluster.count() > 1 {
        refuse!("{plan} is refused; a cooperative launch has no clusters");
    }
    let (blocks, most) =
        (plan.grid.count(), kernel.cooperative_blocks(plan.block, plan.dynamic_shared_bytes)?);
    if blocks > most.into() {
        refuse!(
            "{plan} has {blocks} blocks, but at most {most} of them can be resident together on {device}"
        );
    }
    Ok(())
}
