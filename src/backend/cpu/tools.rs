//! What a worker needs that is too dear to make for each launch.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::abi::Wait;
use super::fiber::Fiber;
use super::stacks::Stacks;

pub const MAX_THREADS: usize = 1024;
pub const MAX_WAVES: usize = MAX_THREADS / 32;

/// A shorter launch cannot have touched much of its stacks, and would feel the cost of new pages.
const WORTH_EMPTYING: Duration = Duration::from_millis(20);

/// The lanes of one wave, as masks.
#[derive(Clone, Copy, Default)]
pub struct Wave {
    pub returned: u64,
    /// Lanes that exist and have not returned.
    pub live: u64,
    /// Lanes at a shuffle, vote or `__syncwarp`.
    pub meeting: u64,
    /// Lanes that wait to see which others come to the same place.
    pub gathering: u64,
    pub at_barrier: u64,
    pub polling: u64,
    pub ready: u64,
}

/// Between launches it holds no fiber.
pub struct Tools {
    pub stacks: Stacks,
    pub fibers: [Option<Fiber>; MAX_THREADS],
    /// Valid for each thread that has a fiber and is not running.
    pub waits: [*const Wait; MAX_THREADS],
    pub waves: [Wave; MAX_WAVES],
}

// SAFETY: it changes threads only between launches, when it holds no fiber and its waits are stale.
unsafe impl Send for Tools {}

#[allow(clippy::vec_box, reason = "they are large, and move in and out")]
static IDLE: Mutex<Vec<Box<Tools>>> = Mutex::new(Vec::new());

/// Unmaps the stacks that no launch is using.
pub fn trim() {
    IDLE.lock().clear();
}

/// Tools that go back to the pool.
pub struct Loan {
    tools: std::mem::ManuallyDrop<Box<Tools>>,
    since: Instant,
}

impl Loan {
    pub fn new() -> Self {
        let tools = IDLE.lock().pop().unwrap_or_else(|| {
            Box::new(Tools {
                stacks: Stacks::default(),
                fibers: [const { None }; MAX_THREADS],
                waits: [std::ptr::null(); MAX_THREADS],
                waves: [Wave::default(); MAX_WAVES],
            })
        });
        Self { tools: std::mem::ManuallyDrop::new(tools), since: Instant::now() }
    }

    /// Ends the threads of a launch that has failed.
    pub fn abandon_fibers(&mut self) {
        let Tools { stacks, fibers, .. } = &mut **self;
        fibers
            .iter_mut()
            .filter_map(Option::take)
            .for_each(|fiber| stacks.give(fiber.into_stack()));
        stacks.empty();
    }
}

impl Deref for Loan {
    type Target = Tools;

    #[inline(always)]
    fn deref(&self) -> &Tools {
        &self.tools
    }
}

impl DerefMut for Loan {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Tools {
        &mut self.tools
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let mut tools = unsafe { std::mem::ManuallyDrop::take(&mut self.tools) };
        if Stacks::are_too_many() {
            return;
        }
        if self.since.elapsed() > WORTH_EMPTYING {
            tools.stacks.empty();
        }
        IDLE.lock().push(tools);
    }
}
