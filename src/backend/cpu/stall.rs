//! Tells threads that spin for a while from threads that will spin for ever.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::abi::Wait;

/// How long every running thread of a launch may poll memory that nothing changes.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Turns of all threads between two looks at the clock.
const ROUNDS_PER_LOOK: u64 = 16;
/// A process that was stopped for a while has not been spinning.
pub const LEAST_LOOKS: u64 = 64;

/// The record of one worker.
pub struct Stall<'a> {
    /// The launch's workers that are getting somewhere.
    advancing: &'a AtomicUsize,
    idle_rounds: u64,
    /// The lowest and highest address polled. A loop that reaches new ones is not a spin.
    polled: (usize, usize),
    /// When no worker was first seen to advance, and in which round.
    hopeless_since: Option<(Instant, u64)>,
}

impl<'a> Stall<'a> {
    pub fn new(advancing: &'a AtomicUsize) -> Self {
        advancing.fetch_add(1, Relaxed);
        Self { advancing, idle_rounds: 0, polled: (usize::MAX, 0), hopeless_since: None }
    }

    pub fn begin_block(&mut self) {
        self.polled = (usize::MAX, 0);
    }

    pub fn advance(&mut self) {
        if self.idle_rounds >= ROUNDS_PER_LOOK {
            self.advancing.fetch_add(1, Relaxed);
            self.hopeless_since = None;
        }
        self.idle_rounds = 0;
    }

    pub fn poll(&mut self, wait: &Wait) {
        let (low, high) = self.polled;
        if wait.address != 0 && (wait.address < low || wait.address > high) {
            self.polled = (low.min(wait.address), high.max(wait.address));
            self.advance();
        } else if wait.value != 0 {
            self.advance();
        }
    }

    /// Counts a round in which every thread that could run has polled, and says whether it is time
    /// to look at what others are doing.
    pub fn is_idle(&mut self) -> bool {
        // Threads that only sleep are waiting for nothing.
        if self.polled.1 == 0 {
            return false;
        }
        self.idle_rounds += 1;
        if self.idle_rounds == ROUNDS_PER_LOOK {
            self.advancing.fetch_sub(1, Relaxed);
        }
        self.idle_rounds.is_multiple_of(ROUNDS_PER_LOOK)
    }

    /// Whether it has got anywhere since it was last found idle.
    #[cfg(feature = "testing")]
    pub fn has_advanced(&self) -> bool {
        self.idle_rounds <= ROUNDS_PER_LOOK
    }

    /// Counts such a round, where the launch's other workers run beside this one.
    pub fn is_hopeless(&mut self) -> bool {
        if !self.is_idle() {
            return false;
        }
        std::thread::yield_now();
        if self.advancing.load(Relaxed) != 0 {
            self.hopeless_since = None;
            return false;
        }
        let (since, round) = *self.hopeless_since.get_or_insert((Instant::now(), self.idle_rounds));
        since.elapsed() > PATIENCE && self.idle_rounds - round > LEAST_LOOKS * ROUNDS_PER_LOOK
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.advance();
        self.advancing.fetch_sub(1, Relaxed);
    }
}
