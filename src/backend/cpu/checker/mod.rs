//! Runs a launch with every access checked, on the calling thread.

mod ffi;
mod handle;
mod map;
mod report;
pub mod requests;
mod residents;
mod start_order;
mod symbols;
mod unwritten;

use self::handle::Checker;
use self::map::Map;
use self::report::Reporter;
use self::start_order::StartOrder;
pub use self::start_order::seed;
pub use self::symbols::Symbols;
pub use self::unwritten::Unwritten;
use super::abi::{Launch, Run};
use super::block::{Job, Outcome};
use super::float_mode;
use super::stacks::Lease;
use crate::backend::{KernelCall, TensorMapFields};
use crate::device_info::DeviceInfo;

/// Each byte of what a shuffle takes from an absent lane. As NaN or -1, its use shows in the result.
const FILLER: u8 = 0xff;
/// Zero, a large number and a very negative one, of which a sum, a minimum or a maximum keeps one.
/// The core takes 1 for a byte that changes from shuffle to shuffle.
const OTHER_FILLERS: [u8; 4] = [0, 0x7b, 0xfb, 1];

/// A launch on a checked device.
pub struct Check<'a> {
    pub call: &'a KernelCall<'a>,
    pub symbols: &'a Symbols,
    pub unwritten: &'a Unwritten,
    pub device: &'a DeviceInfo,
    pub seed: u64,
}

impl Check<'_> {
    /// # Safety
    /// `run` is an entry of the loaded image of `symbols`, and `launch` has its parameters and is
    /// within the device's limits.
    pub unsafe fn run(&self, run: Run, launch: Launch) -> Outcome {
        // SAFETY: the caller's promise.
        let map = unsafe { Map::new(self.call, self.symbols, launch.arrivals) };
        let unwritten =
            self.unwritten.within(map.global.iter().map(|region| region.begin..region.end));
        let unwritten: Vec<_> = unwritten
            .iter()
            .map(|range| ffi::Range { begin: range.start, end: range.end })
            .collect();
        let plan = self.call.plan;
        let setup = ffi::Setup {
            global: map.global.as_ptr(),
            global_count: map.global.len(),
            block: map.block.as_ptr(),
            block_count: map.block.len(),
            unwritten: unwritten.as_ptr(),
            unwritten_count: unwritten.len(),
            memory_limit: self.device.memory_bytes / 2,
            threads: plan.block.count() as u32,
            wave_size: self.device.wave_size,
            cluster_blocks: plan.cluster.count() as u32,
            has_mbarriers: self.device.poses_as_card(),
            filler: FILLER,
            filled_pc: 0,
            counts_traffic: requests::is_profiling(),
            has_waivers: !self.symbols.waivers.is_empty()
                || requests::REQUESTS.with_borrow(|it| !it.waivers.is_empty()),
            ask: requests::facts_of,
            context: std::ptr::from_ref(self.symbols).cast(),
        };
        let blocks = if plan.is_cooperative { plan.grid } else { plan.cluster }.count();
        let _stacks = Lease::wait_for(setup.threads as usize * blocks as usize);
        let reporter = Reporter { launch: &launch, map: &map, symbols: self.symbols };
        let attempt = |filler, filled_pc| {
            // SAFETY: what the setup points to outlives the checker.
            let mut checker =
                unsafe { Checker::new(&ffi::Setup { filler, filled_pc, ..setup }, reporter) }?;
            let launch = Launch { checker: checker.for_images(), ..launch };
            // SAFETY: the caller's promise.
            let job = unsafe { Job::new(run, &launch, setup.wave_size) };
            let order = StartOrder::new(&plan, self.seed);
            let outcome = match float_mode::isolated(|| residents::run(&job, order, &mut checker)) {
                (Ok(()), true) => Err(float_mode::CHANGED.into()),
                (outcome, _) => outcome,
            };
            let verdict = checker.conclude(outcome);
            Ok((checker, verdict))
        };
        let (mut checker, mut verdict) = attempt(FILLER, 0)?;
        if verdict.is_ok() && checker.undefined_reads().next().is_some() {
            check_undefined_reads(checker, &attempt)?;
            (checker, verdict) = attempt(FILLER, 0)?;
        }
        if !unwritten.is_empty() {
            checker.note_writes(self.unwritten);
        }
        if setup.counts_traffic {
            requests::add_traffic(checker.traffic());
        }
        verdict
    }
}

/// A kernel may shuffle from an absent lane if it drops the value. It does if the launch writes the
/// same whatever that value is. Leaves memory as it was before the launch.
fn check_undefined_reads<'a>(
    first: Checker<'a>,
    attempt: &impl Fn(u8, usize) -> Outcome<(Checker<'a>, Outcome)>,
) -> Outcome {
    let written = first.roll_back();
    let differs = |filler, pc| {
        attempt(filler, pc).map(|(other, verdict)| other.roll_back() != written || verdict.is_err())
    };
    for filler in OTHER_FILLERS {
        if !differs(filler, 0)? {
            continue;
        }
        let mut blamed = String::new();
        for (pc, finding) in first.undefined_reads() {
            blamed = first.describe(&finding);
            if differs(filler, pc)? {
                break;
            }
        }
        return Err(blamed);
    }
    Ok(())
}

/// In place of the driver's encoding, which is secret.
pub fn encode_tensor_map(fields: &TensorMapFields) -> [u8; 128] {
    let map = ffi::TensorMap {
        seal: ffi::TENSOR_MAP_SEAL,
        address: fields.address,
        shape: fields.shape,
        stride_bytes: fields.stride_bytes,
        tile: [fields.tile[0], fields.tile[1]],
        element_bytes: fields.element_size as u32,
        swizzle_bytes: fields.swizzle_bytes(),
    };
    let mut bytes = [0; 128];
    bytes[..size_of_val(&map)].copy_from_slice(bytemuck::bytes_of(&map));
    bytes
}
