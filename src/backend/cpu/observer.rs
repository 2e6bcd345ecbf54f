//! What the scheduler tells a checker, and asks of it.

use super::abi::Wait;

/// Threads and waves are numbered within their block. A finding is a sentence without its subject,
/// the kernel.
pub trait Observer {
    /// Whether rules that the hardware does not enforce are enforced.
    const STRICT: bool;

    /// This thread is about to run.
    fn enter(&mut self, _thread: u32) {}

    /// The thread that ran last has returned.
    fn end_thread(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// These lanes of a wave have reached one shuffle, vote or `__syncwarp`, or are gone.
    fn lanes_met(&mut self, _wave: u32, _lanes: u64) {}

    /// Every thread has reached a barrier, or has returned.
    fn block_met(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// Whether two threads wait at one place in the source.
    fn is_same_place(&mut self, _first: &Wait, _second: &Wait) -> bool {
        true
    }

    /// The file and line at which a thread waits.
    fn place(&self, _wait: &Wait) -> Option<String> {
        None
    }

    /// The name of the element at an address.
    fn element(&self, _address: usize) -> Option<String> {
        None
    }
}

/// The observer of the plain device.
pub struct Unobserved;

impl Observer for Unobserved {
    const STRICT: bool = false;
}
