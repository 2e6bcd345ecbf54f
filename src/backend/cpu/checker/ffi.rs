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

#[repr(C)]
pub struct Setup {
    pub global: *const Region,
    pub global_count: usize,
    pub block: *const Region,
    pub block_count: usize,
    pub unwritten: *const Range,
    pub unwritten_count: usize,
    pub threads: u32,
    pub wave_size: u32,
}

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

unsafe extern "C" {
    pub fn tilekit_checker_new(setup: &Setup) -> Core;
    pub fn tilekit_checker_delete(core: Core);
    pub fn tilekit_checker_begin_block(core: Core);
    pub fn tilekit_checker_enter(core: Core, thread: u32);
    pub fn tilekit_checker_lanes_met(core: Core, wave: u32, lanes: u64);
    pub fn tilekit_checker_block_met(core: Core) -> bool;
    pub fn tilekit_checker_finish(core: Core);
    pub fn tilekit_checker_finding(core: Core) -> Finding;
    pub fn tilekit_checker_site_of(core: Core, thread: u32, pc: usize) -> u32;
    pub fn tilekit_checker_site(core: Core, site: u32) -> Site;
    pub fn tilekit_checker_written(core: Core, visit: Visit, context: *mut c_void);
}
