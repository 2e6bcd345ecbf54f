//! What an image and the scheduler pass each other: the twin of `platform/cpu/abi.hpp`.

use std::ffi::{c_char, c_void};

use crate::geometry::Dim3;

/// Each thread's stack lies in an aligned slot of this size.
pub const STACK_SLOT_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(dead_code, reason = "images make the values")]
pub enum Reason {
    Barrier,
    Shuffle,
    Vote,
    Poll,
    Trap,
    Assertion,
    Division,
    OutOfBounds,
    Misaligned,
    Refused,
    Blocked,
    Overflow,
    Crash,
    Gather,
    Saturation,
    Uncooperative,
}

/// Why a thread hands control back. It lies on that thread's stack.
#[repr(C)]
pub struct Wait {
    pub reason: Reason,
    pub thread: u32,
    pub block: u64,
    pub pc: usize,
    pub value: u64,
    pub address: usize,
    pub mask: u64,
    /// Null, or a [`Resolve`].
    pub resolve: *const c_void,
    pub data: *mut c_void,
    pub text: *const c_char,
    pub file: *const c_char,
}

impl Wait {
    /// Of a thread that cannot say where it is.
    pub const fn nameless(reason: Reason, value: u64, address: usize) -> Self {
        let (text, file, resolve) = (std::ptr::null(), std::ptr::null(), std::ptr::null());
        let data = std::ptr::null_mut();
        Self {
            reason,
            thread: 0,
            block: 0,
            pc: 0,
            value,
            address,
            mask: 0,
            resolve,
            data,
            text,
            file,
        }
    }

    #[inline(always)]
    pub fn is_nameless(&self) -> bool {
        self.pc == 0
    }
}

pub type Resolve = unsafe extern "C" fn(lanes: *const *const Wait, present: u64);

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Tally {
    pub arrived: u32,
    pub agreed: u32,
}

#[repr(C)]
pub struct Launch {
    pub grid: Dim3,
    pub block: Dim3,
    pub parameters: *const *const u8,
    pub suspend: unsafe extern "C" fn(fiber: *const c_void, wait: *const Wait) -> Tally,
    pub checker: *mut c_void,
    /// Null unless it is cooperative. Kernels use it as an atomic.
    pub arrivals: *mut u64,
}

// SAFETY: the parameters are only read, the arrivals are atomic, and a launch with a checker stays on one thread.
unsafe impl Sync for Launch {}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    pub first_block: u64,
    pub end_block: u64,
    pub first_thread: u32,
    pub end_thread: u32,
}

pub type Run = unsafe extern "C" fn(launch: *const Launch, span: *const Span, fiber: *const c_void);

#[repr(C)]
pub struct Entry {
    pub run: Run,
    pub max_threads: u32,
    pub parameter_count: u32,
    pub parameter_sizes: *const usize,
}
