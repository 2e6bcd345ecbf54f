//! A coroutine that runs GPU threads.

use std::cell::Cell;
use std::ffi::c_void;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::abi::{Launch, Run, Span, Tally, Wait};
use super::crash::Watch;
use super::stacks::Stack;

type Link = Yielder<Tally, *const Wait>;

thread_local! {
    /// Where the running fiber keeps its way back, and a copy. It lies above the kernel's frames, where
    /// an overrun of a local array reaches it.
    static WAY_BACK: Cell<(*mut usize, usize)> = const { Cell::new((std::ptr::null_mut(), 0)) };
}

/// # Safety
/// `fiber` is that of the running fiber.
#[inline(always)]
unsafe fn note_way_back(fiber: *const c_void) {
    const { assert!(size_of::<Link>() == size_of::<usize>()) };
    let word = fiber.cast::<usize>().cast_mut();
    // SAFETY: the caller's promise.
    WAY_BACK.set((word, unsafe { *word }));
}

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
        let work = move |yielder: &Link, _| {
            let fiber = std::ptr::from_ref(yielder).cast::<c_void>();
            // SAFETY: this fiber is running, and the rest is the caller's promise.
            unsafe {
                note_way_back(fiber);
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
    unsafe {
        let tally = (*fiber.cast::<Link>()).suspend(wait);
        note_way_back(fiber);
        tally
    }
}

/// Leaves the running fiber, whatever has become of its stack.
///
/// # Safety
/// A fiber is running on this thread, and is never resumed.
pub unsafe fn abandon(wait: *const Wait) {
    let (word, value) = WAY_BACK.get();
    // SAFETY: the word is that fiber's, which is a cell, and gets back what it held.
    unsafe {
        *word = value;
        suspend(word.cast(), wait);
    }
}
