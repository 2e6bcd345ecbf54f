//! Puts into words why a block stopped.

use std::ffi::{CStr, c_char};

use super::abi::{Launch, Reason, STACK_SLOT_BYTES, Wait};
use super::observer::Observer;
use super::stall::PATIENCE;
use crate::geometry::Dim3;

/// Why a block cannot go on.
pub enum Failure<'a> {
    /// The thread gave up, for its wait's reason.
    Stopped(&'a Wait),
    /// A signal ended the thread, whose block and number may be known.
    Crashed(&'a Wait, Option<(u64, u32)>),
    DifferentBarriers(&'a Wait, &'a Wait),
    /// The first waits for the second, which waits somewhere else.
    Deadlock(&'a Wait, &'a Wait),
    /// This lane of a shuffle's mask has returned.
    LaneReturned(&'a Wait, u32),
    NotInOwnMask(&'a Wait),
    EndlessSpin(&'a Wait),
}

/// A linear index as the kernel sees it: `7`, or `(3, 1)`.
pub fn coordinates(index: u64, extent: Dim3) -> String {
    let (width, height) = (u64::from(extent.x), u64::from(extent.y));
    let (x, y, z) = (index % width, index / width % height, index / width / height);
    match extent {
        Dim3 { y: 1, z: 1, .. } => format!("{x}"),
        Dim3 { z: 1, .. } => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}

/// `in block 3, thread 232, at device/scale.hpp:7`
pub fn whereabouts(launch: &Launch, block: u64, thread: u32, place: Option<String>) -> String {
    let (block, thread) =
        (coordinates(block, launch.grid), coordinates(thread.into(), launch.block));
    let place = place.map_or(String::new(), |place| format!(", at {place}"));
    format!("in block {block}, thread {thread}{place}")
}

impl Failure<'_> {
    /// A sentence whose subject, the kernel, is left out.
    pub fn describe(&self, launch: &Launch, observer: &impl Observer) -> String {
        let at = |wait: &Wait| {
            let stated = || text(wait.file).map(|file| format!("{file}:{}", wait.value));
            whereabouts(launch, wait.block, wait.thread, observer.place(wait).or_else(stated))
        };
        match *self {
            Self::Stopped(wait) => format!("{} {}", deed(wait, observer), at(wait)),
            Self::Crashed(wait, None) => deed(wait, observer),
            Self::Crashed(wait, Some((block, thread))) => {
                format!("{} {}", deed(wait, observer), whereabouts(launch, block, thread, None))
            }
            Self::DifferentBarriers(first, second) => format!(
                "waits at different barriers: at one {}, and at another {}",
                at(first),
                at(second)
            ),
            Self::Deadlock(first, second) => format!(
                "deadlocked: it waits at {} {}, for a lane that never reaches it and waits at {} {}",
                meeting(first),
                at(first),
                meeting(second),
                at(second)
            ),
            Self::LaneReturned(wait, thread) => format!(
                "waits at {} {}, but thread {} has returned and never reaches it",
                meeting(wait),
                at(wait),
                coordinates(thread.into(), launch.block)
            ),
            Self::NotInOwnMask(wait) => {
                format!("reached {} that leaves out its own lane, {}", meeting(wait), at(wait))
            }
            Self::EndlessSpin(wait) if wait.address == launch.arrivals as usize => format!(
                "deadlocked: it waits at the grid's barrier {}, which some block never reaches",
                at(wait)
            ),
            Self::EndlessSpin(wait) => format!(
                "deadlocked: it polled {} for {} s with nothing left to change it, {}; \
                 a block may wait only for one that has started, so take the blocks' order from an \
                 atomic ticket",
                observer.element(wait.address).unwrap_or("memory".into()),
                PATIENCE.as_secs(),
                at(wait)
            ),
        }
    }
}

pub fn meeting(wait: &Wait) -> String {
    match wait.reason {
        Reason::Shuffle => format!("a shuffle with the mask {:#x}", wait.mask),
        Reason::Vote if wait.resolve.is_null() => {
            format!("a `__syncwarp` with the mask {:#x}", wait.mask)
        }
        Reason::Vote => format!("a vote with the mask {:#x}", wait.mask),
        _ => "a barrier".into(),
    }
}

fn deed(wait: &Wait, observer: &impl Observer) -> String {
    let text = text(wait.text).unwrap_or_default();
    match wait.reason {
        Reason::Assertion => format!("failed the assertion `{text}`"),
        Reason::Division => "divided an integer by zero".into(),
        Reason::OutOfBounds => format!(
            "used the index {}, outside a shared, local or constant array `{}`,",
            wait.value as i64,
            text.trim_matches('\'')
        ),
        Reason::Misaligned => format!(
            "made a misaligned access to {}: its type needs a multiple of {} bytes, and the \
             address is {} past one,",
            observer.element(wait.address).unwrap_or(format!("{:#x}", wait.address)),
            wait.value,
            wait.address as u64 % wait.value
        ),
        Reason::Saturation => format!(
            "converted a float that is NaN or outside the range of `{}` (only a GPU saturates a cast, \
             but `__float2int_rz` and its kin do everywhere)",
            text.trim_matches('\'')
        ),
        Reason::Uncooperative => {
            "waited at the grid's barrier, but its launch is not cooperative,".into()
        }
        Reason::Overflow => {
            format!("overflowed a thread's stack of {} KiB", STACK_SLOT_BYTES >> 10)
        }
        Reason::Crash if wait.value == libc::SIGFPE as u64 => {
            "overflowed a division, as the least integer over -1 does".into()
        }
        Reason::Crash if [libc::SIGSEGV, libc::SIGBUS].contains(&(wait.value as i32)) => {
            format!("crashed on an access to the address {:#x}", wait.address)
        }
        Reason::Crash if wait.value == libc::SIGABRT as u64 => {
            "made the C or C++ library abort, as an exception does".into()
        }
        Reason::Trap if !text.is_empty() => format!("called `{text}`"),
        _ => "trapped".into(),
    }
}

fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| {
        // SAFETY: the strings of a wait are constants of an image that is still loaded.
        unsafe { CStr::from_ptr(pointer) }.to_string_lossy().trim_start_matches("./").into()
    })
}
