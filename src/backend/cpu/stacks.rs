//! The stacks of GPU threads. Each ends in a guard, which the images' frames probe.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corosensei::stack::StackPointer;
use parking_lot::{Condvar, Mutex};

use super::abi::STACK_SLOT_BYTES;
use super::pages;

pub const GUARD_BYTES: usize = 64 << 10;
/// An idle stack may keep so much memory, on average.
const SHALLOW_BYTES: usize = 32 << 10;
const STACKS_PER_SLAB: usize = 32;
/// With room to align the slots, and for a guard above the last.
const SLAB_BYTES: usize = (STACKS_PER_SLAB + 1) * STACK_SLOT_BYTES + GUARD_BYTES;

/// A stack and its guard take two of the 65,530 mappings that Linux allows a process. So the workers
/// of all launches may need this many at a time, and no more are kept idle.
pub const BUDGET: usize = 12 << 10;

static MAPPED: AtomicUsize = AtomicUsize::new(0);

pub struct Stack {
    pub slot: usize,
}

// SAFETY: each `Stack` has a slot of its own above a guard, which its `Stacks` keeps mapped.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        // Tops at one offset in their pages would all compete for a few lines of the cache.
        let stagger = 64 + self.slot / STACK_SLOT_BYTES % 64 * 448;
        StackPointer::MIN.saturating_add(self.slot + STACK_SLOT_BYTES - stagger - 1)
    }

    fn limit(&self) -> StackPointer {
        StackPointer::MIN.saturating_add(self.slot - 1)
    }
}

/// One worker's stacks. All that were taken come back before it is dropped or emptied.
#[derive(Default)]
pub struct Stacks {
    idle: Vec<Stack>,
    slabs: Vec<usize>,
}

impl Stacks {
    pub fn take(&mut self) -> io::Result<Stack> {
        loop {
            match self.idle.pop() {
                Some(stack) => return Ok(stack),
                None => self.grow()?,
            }
        }
    }

    pub fn give(&mut self, stack: Stack) {
        self.idle.push(stack);
    }

    /// Whether the process has more stacks than it should keep.
    pub fn are_too_many() -> bool {
        MAPPED.load(Relaxed) > BUDGET
    }

    /// Gives back the memory that deep calls have touched.
    pub fn empty(&mut self) {
        // Discarding interrupts every core once for each stack, and the next launch needs the tops again.
        let is_deep =
            |slab: &&usize| pages::resident(**slab, SLAB_BYTES) > STACKS_PER_SLAB * SHALLOW_BYTES;
        for &slab in self.slabs.iter().filter(is_deep) {
            // SAFETY: the slab is a whole mapping, and no fiber is on it.
            unsafe { pages::discard(slab, SLAB_BYTES) };
        }
    }

    fn grow(&mut self) -> io::Result<()> {
        let slab = pages::map_stacks(SLAB_BYTES)?;
        self.slabs.push(slab);
        MAPPED.fetch_add(STACKS_PER_SLAB, Relaxed);
        let first = slab.next_multiple_of(STACK_SLOT_BYTES);
        // SAFETY: it lies within the new slab. Each stack's guard also ends overruns of the one below.
        unsafe { pages::forbid(first + STACKS_PER_SLAB * STACK_SLOT_BYTES, GUARD_BYTES)? };
        for index in (0..STACKS_PER_SLAB).rev() {
            let slot = first + index * STACK_SLOT_BYTES;
            // SAFETY: the slot is new, and nothing uses it.
            unsafe { pages::forbid(slot, GUARD_BYTES)? };
            self.idle.push(Stack { slot });
        }
        Ok(())
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        for &slab in &self.slabs {
            // SAFETY: the slab is a whole mapping, and no fiber is on it.
            unsafe { pages::unmap(slab, SLAB_BYTES) };
        }
        MAPPED.fetch_sub(self.slabs.len() * STACKS_PER_SLAB, Relaxed);
    }
}

static LEASED: Mutex<usize> = Mutex::new(0);
static RETURNED: Condvar = Condvar::new();

/// The right to use so many stacks.
pub struct Lease(usize);

impl Lease {
    /// Waits for other launches, if it must. No launch has more threads resident than the budget.
    pub fn wait_for(stacks: usize) -> Self {
        let mut leased = LEASED.lock();
        RETURNED.wait_while(&mut leased, |leased| *leased + stacks > BUDGET);
        *leased += stacks;
        Self(stacks)
    }

    pub fn if_free(stacks: usize) -> Option<Self> {
        let mut leased = LEASED.lock();
        (*leased + stacks <= BUDGET).then(|| {
            *leased += stacks;
            Self(stacks)
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *LEASED.lock() -= self.0;
        RETURNED.notify_all();
    }
}
