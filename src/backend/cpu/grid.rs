//! Spreads the blocks of a launch over the cores.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::block::{Job, Outcome, Worker};
use super::failure::Failure;
use super::module::Kernel;
use super::observer::Unobserved;
use super::stacks::Lease;
use super::{crew, float_mode};

/// Less work than this is done before a sleeping thread would have woken.
const WORTH_SHARING: Duration = Duration::from_micros(60);

/// Hands out blocks in order.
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
    let work = |budget: Duration| -> Outcome {
        let (start, mut worker, mut blocks) = (Instant::now(), Worker::hire(job)?, 0);
        let mut spent = Duration::ZERO;
        while spent < budget
            && let Some(range) = queue.take()
        {
            blocks += range.end - range.start;
            run_blocks(job, &mut worker, range)?;
            spent = start.elapsed();
        }
        let threads = u128::from(blocks) * u128::from(block_threads);
        if let Some(cost) = (spent.as_nanos() * 1000).checked_div(threads) {
            kernel.picoseconds_per_thread.store(cost as u64, Relaxed);
            kernel.threads_wait.store(worker.has_waited, Relaxed);
        }
        Ok(())
    };
    let work = |budget| match float_mode::isolated(|| work(budget)) {
        (Ok(()), false) => {}
        (outcome, _) => {
            job.failure.get_or_init(|| outcome.err().unwrap_or(float_mode::CHANGED.into()));
            queue.next.store(queue.end, Relaxed);
        }
    };

    let stacks = if kernel.threads_wait.load(Relaxed) { block_threads as usize } else { 1 };
    let _own = Lease::wait_for(stacks);
    let cost = kernel.picoseconds_per_thread.load(Relaxed);
    let expected = queue.end.saturating_mul(block_threads).saturating_mul(cost);
    if Duration::from_nanos(expected / 1000) < WORTH_SHARING {
        work(WORTH_SHARING);
    }
    if let Some(wanted) = queue.left().checked_sub(1) {
        let mut counts = (1..=(wanted as usize).min(crew::size() - 1)).rev();
        let lease = counts.find_map(|count| Some((count, Lease::if_free(count * stacks)?)));
        crew::share(lease.as_ref().map_or(0, |(count, _)| *count), &|| work(Duration::MAX));
    }
}

/// Runs each block on a system thread of its own, as all of them must be resident together.
pub fn run_cooperatively(job: &Job<'_>) {
    let (blocks, threads) = (job.launch.grid.count(), job.launch.block.count());
    let _stacks = Lease::wait_for((blocks * threads) as usize);
    let fail = |failure| _ = job.failure.set(failure);
    let work = |block| match float_mode::isolated(|| {
        run_blocks(job, &mut Worker::hire(job)?, block..block + 1)
    }) {
        (Ok(()), false) => {}
        (outcome, _) => fail(outcome.err().unwrap_or(float_mode::CHANGED.into())),
    };
    std::thread::scope(|scope| {
        for block in 1..blocks {
            if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, move || work(block))
            {
                return fail(format!("could not get a system thread for each block: {error}"));
            }
        }
        work(0);
    });
}

fn run_blocks(job: &Job<'_>, worker: &mut Worker<'_>, mut blocks: Range<u64>) -> Outcome {
    let check_others = || job.failure.get().cloned().map_or(Ok(()), Err);
    while !blocks.is_empty() {
        check_others()?;
        worker.begin(blocks.start);
        while !worker.advance(blocks.end, &mut Unobserved)? {
            check_others()?;
            let poller = worker.poller().ok_or_else(|| worker.deadlock(&Unobserved))?;
            if worker.stall.is_hopeless() {
                return Err(Failure::EndlessSpin(poller).describe(job.launch, &Unobserved));
            }
            worker.wake_pollers();
        }
        blocks.start = worker.block + 1;
    }
    Ok(())
}
