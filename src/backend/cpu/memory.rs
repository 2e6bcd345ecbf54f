//! The allocator of a CPU device. Its memory holds zeros or old data, and is never uninitialised.

use std::alloc::{self, Layout};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::pages;
use crate::backend::ALLOCATION_ALIGNMENT;

/// From this size on a block is a mapping of its own, and a multiple of any page size.
const MAPPED_BYTES: usize = 512 << 10;
/// Zeroing this much goes through the system, so that a sparsely used buffer stays small.
const LAZY_ZERO_BYTES: usize = 64 << 20;
const LARGEST_PAGE_BYTES: usize = 64 << 10;

pub struct Memory {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Freed blocks by size.
    idle: FxHashMap<usize, Vec<usize>>,
    idle_bytes: usize,
    live_bytes: usize,
    /// The size of each block that is a mapping.
    mappings: FxHashMap<usize, usize>,
}

/// Rounds up by at most an eighth, so that near sizes share blocks.
fn block_size(bytes: usize) -> usize {
    bytes.next_multiple_of(((1 << bytes.max(1).ilog2()) / 8).max(ALLOCATION_ALIGNMENT))
}

fn heap_layout(size: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and a block on the heap is small.
    unsafe { Layout::from_size_align_unchecked(size, ALLOCATION_ALIGNMENT) }
}

impl Memory {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// A failure is the limit that was met.
    pub fn allocate(&self, bytes: usize) -> Result<usize, String> {
        let (capacity, mut state) = (self.capacity, self.state.lock());
        if bytes > capacity.saturating_sub(state.live_bytes) {
            let used = state.live_bytes;
            return Err(format!("the machine has {capacity} bytes, and buffers hold {used}"));
        }
        let size = block_size(bytes.max(1));
        let address = match state.idle.get_mut(&size).and_then(Vec::pop) {
            Some(address) => {
                state.idle_bytes -= size;
                address
            }
            None => state.obtain(size).or_else(|_| {
                state.trim();
                state.obtain(size)
            })?,
        };
        state.live_bytes += size;
        Ok(address)
    }

    /// # Safety
    /// The block came from `allocate(bytes)`, and nothing uses it any more.
    pub unsafe fn free(&self, address: usize, bytes: usize) {
        let (size, mut state) = (block_size(bytes.max(1)), self.state.lock());
        state.live_bytes -= size;
        state.idle.entry(size).or_default().push(address);
        state.idle_bytes += size;
        if state.idle_bytes > (self.capacity / 16).min(1 << 30) {
            state.trim();
        }
    }

    pub fn trim(&self) {
        self.state.lock().trim();
    }

    /// # Safety
    /// The caller may write the range.
    pub unsafe fn zero(&self, address: usize, bytes: usize) {
        let whole_pages = bytes - bytes % LARGEST_PAGE_BYTES;
        let is_lazy = bytes >= LAZY_ZERO_BYTES && self.state.lock().mappings.contains_key(&address);
        // SAFETY: the range is the caller's, and starts a mapping of ours if it is discarded.
        unsafe {
            let done =
                if is_lazy && pages::discard(address, whole_pages) { whole_pages } else { 0 };
            std::ptr::write_bytes((address + done) as *mut u8, 0, bytes - done);
        }
    }
}

impl State {
    fn obtain(&mut self, size: usize) -> Result<usize, String> {
        if size >= MAPPED_BYTES {
            let address = pages::map(size).map_err(|error| error.to_string())?;
            self.mappings.insert(address, size);
            return Ok(address);
        }
        // SAFETY: the size is not zero.
        match unsafe { alloc::alloc_zeroed(heap_layout(size)) } as usize {
            0 => Err("the heap is exhausted".into()),
            address => Ok(address),
        }
    }

    fn trim(&mut self) {
        for (size, blocks) in self.idle.drain() {
            for address in blocks {
                // SAFETY: an idle block is unused, and goes back to where `obtain` took it from.
                unsafe {
                    match self.mappings.remove(&address) {
                        Some(size) => pages::unmap(address, size),
                        None => alloc::dealloc(address as _, heap_layout(size)),
                    }
                }
            }
        }
        self.idle_bytes = 0;
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.trim();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_serves_a_near_size_and_the_capacity_holds() {
        let memory = Memory::new(1 << 30);
        let first = memory.allocate(1_000_000).unwrap();
        assert!(memory.allocate(1 << 30).unwrap_err().contains("1073741824 bytes"));
        assert!(memory.allocate(usize::MAX).is_err());
        // SAFETY: each block is freed once, with its size.
        unsafe {
            memory.free(first, 1_000_000);
            assert_eq!(memory.allocate(1_000_100), Ok(first));
            memory.free(first, 1_000_100);
        }
    }

    #[test]
    fn a_large_zero_fill_ends_at_its_last_byte() {
        let (memory, bytes) = (Memory::new(1 << 30), LAZY_ZERO_BYTES + 5);
        let address = memory.allocate(bytes + 1).unwrap();
        let probes = [0, LAZY_ZERO_BYTES - 1, bytes - 1, bytes].map(|at| (address + at) as *mut u8);
        // SAFETY: every probe is inside the block.
        unsafe {
            probes.iter().for_each(|probe| probe.write(7));
            memory.zero(address, bytes);
            assert_eq!(probes.map(|probe| probe.read()), [0, 0, 0, 7]);
            memory.free(address, bytes + 1);
        }
    }
}
