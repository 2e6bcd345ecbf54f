//! Spreads the blocks of a launch over the cores.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::block::{Job, Worker};
use super::crew;
use super::module::Kernel;
use super::observer::Unobserved;

/// Less work than this is done before a sleeping thread would have woken.
const WORTH_SHARING: Duration = Duration::from_micros(60);

/// Hands out blocks in order, so that the block that another waits for is always running or done.
struct Queue {
    next: AtomicU64,
    end: u64,
}

impl Queue {
    /// Long runs stream through memory best, and shorter ones at the end even out the cores.
    fn take(&self) -> Option<Range<u64>> {
        let after = |first: u64| first + (self.end - first).div_ceil(4 * crew::size() as u64);
        let claim = |first| (first < self.end).then(|| after(first));
        self.next.fetch_update(Relaxed, Relaxed, claim).ok().map(|first| first..after(first))
    }

    fn left(&self) -> u64 {
        self.end - self.next.load(Relaxed)
    }
}

/// Runs every block. A failure is left in the job.
pub fn run(job: &Job<'_>, kernel: &Kernel) {
    let queue = Queue { next: AtomicU64::new(0), end: job.launch.grid.count() };
    let block_threads = job.launch.block.count();
    // Works until there are no blocks or `budget` is spent.
    let work = |budget: Duration| {
        let (start, mut worker, mut blocks) = (Instant::now(), Worker::hire(job), 0);
        let mut spent = Duration::ZERO;
        while spent < budget
            && let Some(range) = queue.take()
        {
            blocks += range.end - range.start;
            if !worker.run(range, &mut Unobserved) {
                queue.next.store(queue.end, Relaxed);
            }
            spent = start.elapsed();
        }
        let threads = u128::from(blocks) * u128::from(block_threads);
        if let Some(cost) = (spent.as_nanos() * 1000).checked_div(threads) {
            kernel.picoseconds_per_thread.store(cost as u64, Relaxed);
        }
    };

    let cost = kernel.picoseconds_per_thread.load(Relaxed);
    let expected = queue.end.saturating_mul(block_threads).saturating_mul(cost);
    if Duration::from_nanos(expected / 1000) < WORTH_SHARING {
        work(WORTH_SHARING);
    }
    if let Some(helpers) = queue.left().checked_sub(1) {
        crew::share(helpers as usize, &|| work(Duration::MAX));
    }
}
