//! A coroutine that runs GPU threads.

use std::ffi::c_void;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Launch, Run, Span, Tally, Wait};
use super::crash::Watch;
use super::stacks::Stack;

/// Must end in [`into_stack`](Self::into_stack).
pub struct Fiber {
    coroutine: Coroutine<Tally, *const Wait, (), Stack>,
    slot: usize,
}

impl Fiber {
    /// # Safety
    /// `run` is safe to call with `launch`, which outlives the fiber.
    pub unsafe fn new(stack: Stack, run: Run, launch: *const Launch, span: Span) -> Self {
        let slot = stack.slot;
        let work = move |yielder: &Yielder<Tally, *const Wait>, _| {
            let fiber = std::ptr::from_ref(yielder).cast::<c_void>();
            // SAFETY: the word is this fiber's own, and the rest is the caller's promise.
            unsafe {
                *Stack::top_word(slot) = fiber as usize;
                run(launch, &span, fiber);
            }
        };
        Self { coroutine: Coroutine::with_stack(stack, work), slot }
    }

    /// Runs until a thread waits or crashes, or gives null when the fiber has ended.
    #[inline(always)]
    pub fn resume(&mut self, tally: Tally, watch: Watch) -> *const Wait {
        watch.set(self.slot);
        let result = self.coroutine.resume(tally);
        watch.set(0);
        match result {
            CoroutineResult::Yield(wait) => wait,
            CoroutineResult::Return(()) => std::ptr::null(),
        }
    }

    pub fn into_stack(mut self) -> Stack {
        if !self.coroutine.done() {
            // SAFETY: a kernel's frames own nothing, and neither do ours around them.
            unsafe { self.coroutine.force_reset() };
        }
        self.coroutine.into_stack()
    }
}

/// # Safety
/// `fiber` is what the running fiber passed to its image.
pub unsafe extern "C" fn suspend(fiber: *const c_void, wait: *const Wait) -> Tally {
    // SAFETY: the caller's promise.
    unsafe { &*(fiber as *const Yielder<Tally, *const Wait>) }.suspend(wait)
}
