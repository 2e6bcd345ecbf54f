//! A coroutine that runs GPU threads, and the stacks that it runs on.

use std::ffi::c_void;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corosensei::stack::StackPointer;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Launch, Run, STACK_SLOT_BYTES, Span, Tally, Wait};
use super::pages;

const STACKS_PER_SLAB: usize = 32;
const GUARD_BYTES: usize = 64 << 10;

/// A guard costs two of the 65,530 mappings that Linux allows a process, so only this many stacks
/// get one. The compiler has refused any frame larger than half a stack.
static GUARDS_LEFT: AtomicUsize = AtomicUsize::new(8192);

pub struct Stack {
    slot: usize,
}

// SAFETY: the slot is mapped for the life of the process, and each `Stack` has its own.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        // Tops at one offset in their pages would all compete for a few lines of the cache.
        let stagger = self.slot / STACK_SLOT_BYTES % 64 * 448;
        StackPointer::MIN.saturating_add(self.slot + STACK_SLOT_BYTES - stagger - 1)
    }

    fn limit(&self) -> StackPointer {
        StackPointer::MIN.saturating_add(self.slot - 1)
    }
}

/// Idle stacks. They are never unmapped, and only the pages that were used take memory.
#[derive(Default)]
pub struct Stacks(Vec<Stack>);

impl Stacks {
    pub fn take(&mut self) -> io::Result<Stack> {
        loop {
            match self.0.pop() {
                Some(stack) => return Ok(stack),
                None => self.grow()?,
            }
        }
    }

    pub fn give(&mut self, fiber: Fiber) {
        let Fiber(mut coroutine) = fiber;
        if !coroutine.done() {
            // SAFETY: a kernel's frames own nothing, and neither do ours around them.
            unsafe { coroutine.force_reset() };
        }
        self.0.push(coroutine.into_stack());
    }

    fn grow(&mut self) -> io::Result<()> {
        let slab = pages::map_stacks((STACKS_PER_SLAB + 1) * STACK_SLOT_BYTES)?;
        for index in (0..STACKS_PER_SLAB).rev() {
            let slot = slab.next_multiple_of(STACK_SLOT_BYTES) + index * STACK_SLOT_BYTES;
            if GUARDS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
                // SAFETY: the slot is new, and nothing uses it.
                unsafe { pages::forbid(slot, GUARD_BYTES)? };
            }
            self.0.push(Stack { slot });
        }
        Ok(())
    }
}

/// Must go back through [`Stacks::give`].
pub struct Fiber(Coroutine<Tally, *const Wait, (), Stack>);

impl Fiber {
    /// # Safety
    /// `run` is safe to call with `launch`, which outlives the fiber.
    pub unsafe fn new(stack: Stack, run: Run, launch: *const Launch, span: Span) -> Self {
        Self(Coroutine::with_stack(stack, move |yielder: &Yielder<Tally, *const Wait>, _| {
            // SAFETY: the caller's promise.
            unsafe { run(launch, &span, std::ptr::from_ref(yielder).cast()) }
        }))
    }

    /// Runs until a thread waits, or gives null when the fiber has ended.
    #[inline(always)]
    pub fn resume(&mut self, tally: Tally) -> *const Wait {
        match self.0.resume(tally) {
            CoroutineResult::Yield(wait) => wait,
            CoroutineResult::Return(()) => std::ptr::null(),
        }
    }
}

/// # Safety
/// `fiber` is what the running fiber passed to its image.
pub unsafe extern "C" fn suspend(fiber: *const c_void, wait: *const Wait) -> Tally {
    // SAFETY: the caller's promise.
    unsafe { &*(fiber as *const Yielder<Tally, *const Wait>) }.suspend(wait)
}
