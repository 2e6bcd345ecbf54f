//! The checker's C++ core: the twin of `core/interface.hpp`.

use std::ffi::c_void;

use crate::layout::MAX_RANK;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Space {
    Output,
    Input,
    Shared,
    BuiltIn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Axis {
    pub count: usize,
    pub step: usize,
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Region {
    pub begin: usize,
    pub end: usize,
    pub space: Space,
    pub rank: u32,
    pub run: usize,
    pub axes: [Axis; MAX_RANK],
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Range {
    pub begin: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Setup {
    pub global: *const Region,
    pub global_count: usize,
    pub block: *const Region,
    pub block_count: usize,
    pub unwritten: *const Range,
    pub unwritten_count: usize,
    pub memory_limit: usize,
    pub threads: u32,
    pub wave_size: u32,
    pub cluster_blocks: u32,
    pub has_mbarriers: bool,
    pub filler: u8,
    pub filled_pc: usize,
    pub counts_traffic: bool,
    pub has_waivers: bool,
    pub ask: unsafe extern "C" fn(
        context: *const c_void,
        calls: *const usize,
        count: usize,
    ) -> SiteFacts,
    pub context: *const c_void,
}

#[repr(C)]
pub struct SiteFacts {
    pub expression: u64,
    pub may_race: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Traffic {
    pub site: u32,
    pub is_shared: bool,
    pub writes: bool,
    pub requests: u64,
    pub transactions: u64,
    pub fewest: u64,
}

pub const MAX_SLOTS: usize = crate::backend::cpu::RESIDENT_BLOCKS;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct TensorMap {
    pub seal: u64,
    pub address: usize,
    pub shape: [u64; 4],
    pub stride_bytes: [u64; 4],
    pub tile: [u32; 2],
    pub element_bytes: u32,
    pub swizzle_bytes: u32,
}

pub const TENSOR_MAP_SEAL: u64 = 0x7061_6d2d_656c_6974;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(dead_code, reason = "the core makes the values")]
pub enum Fault {
    None,
    Outside,
    ReadOnly,
    Race,
    Unwritten,
    Exhausted,
    Described,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(dead_code, reason = "the core makes the values")]
pub enum Access {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
    Exchange,
    Compare,
    VolatileRead,
    VolatileWrite,
    MbarrierInit,
    CpAsyncRead,
    CpAsyncWrite,
    StAsync,
    TmaRead,
    TmaWrite,
    WgmmaRead,
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Party {
    pub block: u64,
    pub thread: u32,
    pub site: u32,
    pub access: Access,
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Finding {
    pub fault: Fault,
    pub address: usize,
    pub party: Party,
    pub other: Party,
    pub text: [u8; 320],
}

#[repr(C)]
pub struct Site {
    pub pc: usize,
    pub caller: u32,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Core(pub *mut c_void);

pub type Visit = unsafe extern "C" fn(context: *mut c_void, range: Range);

#[allow(improper_ctypes, reason = "the core only hands a `Vec` back")]
unsafe extern "C" {
    pub fn tilekit_checker_new(setup: &Setup) -> Core;
    pub fn tilekit_checker_delete(core: Core);
    pub fn tilekit_checker_begin_block(core: Core, slot: u32, number: u64);
    pub fn tilekit_checker_enter_block(core: Core, slot: u32) -> bool;
    pub fn tilekit_checker_enter(core: Core, thread: u32);
    pub fn tilekit_checker_end_thread(core: Core) -> bool;
    pub fn tilekit_checker_lanes_met(core: Core, wave: u32, lanes: u64);
    pub fn tilekit_checker_block_met(core: Core) -> bool;
    pub fn tilekit_checker_end_block(core: Core) -> bool;
    pub fn tilekit_checker_take_woken(core: Core, lanes: &mut [u64; 32]) -> bool;
    pub fn tilekit_checker_describe_wait(core: Core, slot: u32, thread: u32, found: &mut Finding);
    pub fn tilekit_checker_finish(core: Core);
    pub fn tilekit_checker_finding(core: Core) -> *const Finding;
    pub fn tilekit_checker_hint(core: Core) -> *const Finding;
    pub fn tilekit_checker_site_of(core: Core, slot: u32, thread: u32, pc: usize) -> u32;
    pub fn tilekit_checker_site(core: Core, site: u32) -> Site;
    /// The first after that place in the code, which becomes its own; or null.
    pub fn tilekit_checker_undefined_read(core: Core, after_pc: &mut usize) -> *const Finding;
    /// Gives a digest of what it undoes.
    pub fn tilekit_checker_roll_back(core: Core) -> u64;
    pub fn tilekit_checker_traffic(
        core: Core,
        visit: unsafe extern "C" fn(&mut Vec<Traffic>, &Traffic),
        context: &mut Vec<Traffic>,
    );
    pub fn tilekit_checker_written(core: Core, visit: Visit, context: *mut c_void);
}
