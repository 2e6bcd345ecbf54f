//! Runs the threads of a block in turns, on one system thread.
//!
//! One fiber runs thread after thread, and block after block, until a thread has to wait. It then
//! belongs to that thread, and a new fiber goes on with the next. So a kernel that never waits is
//! one loop inside its image.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use super::abi::{Launch, Reason, Resolve, Run, Span, Tally, Wait};
use super::failure::Failure;
use super::fiber::{Fiber, Stacks};
use super::observer::Observer;
use super::stall::Stall;

pub const MAX_THREADS: usize = 1024;

/// What the workers of one launch share.
pub struct Job<'a> {
    pub launch: &'a Launch,
    run: Run,
    wave_size: u32,
    advancing: AtomicUsize,
    /// The first failure, as a sentence without its subject.
    pub failure: OnceLock<String>,
}

impl<'a> Job<'a> {
    /// # Safety
    /// `run` is safe to call for every thread of `launch`, whose block is within [`MAX_THREADS`].
    pub unsafe fn new(run: Run, launch: &'a Launch, wave_size: u32) -> Self {
        Self { launch, run, wave_size, advancing: AtomicUsize::new(0), failure: OnceLock::new() }
    }
}

/// The lanes of one wave, as masks.
#[derive(Clone, Copy, Default)]
struct Wave {
    returned: u64,
    /// Lanes that exist and have not returned.
    live: u64,
    /// Lanes at a shuffle, vote or `__syncwarp`.
    meeting: u64,
    at_barrier: u64,
    polling: u64,
    ready: u64,
}

/// What is too dear to make for each launch. Between launches it holds no fiber.
struct Tools {
    stacks: Stacks,
    fibers: [Option<Fiber>; MAX_THREADS],
    /// Valid for each thread that has a fiber and is not running.
    waits: [*const Wait; MAX_THREADS],
    waves: [Wave; MAX_THREADS / 32],
}

// SAFETY: it changes threads only between launches, when it holds no fiber and its waits are stale.
unsafe impl Send for Tools {}

#[allow(clippy::vec_box, reason = "they are large, and move in and out")]
static IDLE_TOOLS: Mutex<Vec<Box<Tools>>> = Mutex::new(Vec::new());

/// One system thread's part in a launch.
pub struct Worker<'a> {
    job: &'a Job<'a>,
    tools: std::mem::ManuallyDrop<Box<Tools>>,
    stall: Stall<'a>,
    threads: u32,
    wave_count: usize,
    block: u64,
    started: u32,
    live: u32,
    /// One bit for each wave that has a lane ready to run.
    ready_waves: u32,
    /// Of the barrier that is filling, with the thread that came first, and of the one before.
    filling: Tally,
    first_at_barrier: u32,
    tally: Tally,
}

type Outcome = Result<(), String>;

impl<'a> Worker<'a> {
    pub fn hire(job: &'a Job<'a>) -> Self {
        let tools = IDLE_TOOLS.lock().pop().unwrap_or_else(|| {
            Box::new(Tools {
                stacks: Stacks::default(),
                fibers: [const { None }; MAX_THREADS],
                waits: [std::ptr::null(); MAX_THREADS],
                waves: [Wave::default(); MAX_THREADS / 32],
            })
        });
        let threads = job.launch.block.count() as u32;
        Self {
            job,
            tools: std::mem::ManuallyDrop::new(tools),
            stall: Stall::new(&job.advancing),
            threads,
            wave_count: threads.div_ceil(job.wave_size) as usize,
            block: 0,
            started: 0,
            live: 0,
            ready_waves: 0,
            filling: Tally::default(),
            first_at_barrier: 0,
            tally: Tally::default(),
        }
    }

    /// Runs blocks in order, and says whether all ended well. If not, the job has the failure.
    pub fn run<O: Observer>(&mut self, blocks: Range<u64>, observer: &mut O) -> bool {
        self.block = blocks.start;
        while self.block < blocks.end && self.job.failure.get().is_none() {
            if let Err(failure) = self.run_block(blocks.end, observer) {
                self.job.failure.get_or_init(|| observer.finding().unwrap_or(failure));
                let Tools { stacks, fibers, .. } = &mut **self.tools;
                fibers.iter_mut().filter_map(Option::take).for_each(|fiber| stacks.give(fiber));
            }
            self.block += 1;
        }
        self.job.failure.get().is_none()
    }

    /// Finishes one block, after any number before `end_block` in which no thread waits.
    fn run_block<O: Observer>(&mut self, end_block: u64, observer: &mut O) -> Outcome {
        for wave in 0..self.wave_count {
            let live = self.lanes_of(wave, 0..self.threads);
            self.tools.waves[wave] = Wave { live, ..Wave::default() };
        }
        (self.started, self.live) = (0, self.threads);
        self.stall.begin_block();
        observer.begin_block();
        while self.live != 0 {
            if self.ready_waves != 0 {
                self.resume_wave(observer)?;
            } else if self.started < self.threads {
                self.start(end_block, observer)?;
            } else {
                self.wake_pollers(observer)?;
            }
        }
        observer.block_met()
    }

    fn start<O: Observer>(&mut self, end_block: u64, observer: &mut O) -> Outcome {
        let first = self.started;
        let span = Span {
            first_block: self.block,
            end_block: if first == 0 && !O::STRICT { end_block } else { self.block + 1 },
            first_thread: first,
            end_thread: if O::STRICT { first + 1 } else { self.threads },
        };
        let stack = self.tools.stacks.take();
        let stack =
            stack.map_err(|error| format!("could not get a stack for a thread: {error}"))?;
        // SAFETY: the job vouches for the launch, and `run` leaves no fiber behind.
        let mut fiber = unsafe { Fiber::new(stack, self.job.run, self.job.launch, span) };
        observer.enter(first);
        // SAFETY: a wait lives until its fiber is resumed.
        let Some(wait) = (unsafe { fiber.resume(self.tally).as_ref() }) else {
            self.tools.stacks.give(fiber);
            (self.block, self.started) = (span.end_block - 1, span.end_thread);
            return self.retire(first..span.end_thread, observer);
        };
        self.tools.fibers[wait.thread as usize] = Some(fiber);
        (self.block, self.started) = (wait.block, wait.thread + 1);
        if first != wait.thread {
            self.retire(first..wait.thread, observer)?;
        }
        self.park(wait, observer)
    }

    /// Gives a turn to each ready lane of the first wave that has any.
    fn resume_wave<O: Observer>(&mut self, observer: &mut O) -> Outcome {
        let wave = self.ready_waves.trailing_zeros();
        self.ready_waves &= !(1 << wave);
        let mut lanes = std::mem::take(&mut self.tools.waves[wave as usize].ready);
        while lanes != 0 {
            let thread = wave * self.job.wave_size + lanes.trailing_zeros();
            lanes &= lanes - 1;
            let tools = &mut **self.tools;
            let slot = &mut tools.fibers[thread as usize];
            let Some(fiber) = slot else { continue };
            observer.enter(thread);
            // SAFETY: a wait lives until its fiber is resumed.
            if let Some(wait) = unsafe { fiber.resume(self.tally).as_ref() } {
                self.park(wait, observer)?;
            } else if let Some(fiber) = slot.take() {
                tools.stacks.give(fiber);
                self.retire(thread..thread + 1, observer)?;
            }
        }
        Ok(())
    }

    fn park<O: Observer>(&mut self, wait: &Wait, observer: &mut O) -> Outcome {
        let wave = (wait.thread / self.job.wave_size) as usize;
        let lane = 1 << (wait.thread % self.job.wave_size);
        let tools = &mut **self.tools;
        tools.waits[wait.thread as usize] = wait;
        match wait.reason {
            Reason::Barrier => {
                tools.waves[wave].at_barrier |= lane;
                if self.filling.arrived == 0 {
                    self.first_at_barrier = wait.thread;
                } else if O::STRICT {
                    let first = self.wait_of(self.first_at_barrier);
                    if !observer.is_same_place(first, wait) {
                        return self.fail(Failure::DifferentBarriers(first, wait), observer);
                    }
                }
                self.filling.arrived += 1;
                self.filling.agreed += wait.value as u32;
                self.open_barrier_if_full(observer)
            }
            Reason::Shuffle | Reason::Vote if wait.mask & lane == 0 => {
                self.fail(Failure::NotInOwnMask(wait), observer)
            }
            Reason::Shuffle | Reason::Vote => {
                tools.waves[wave].meeting |= lane;
                self.end_meeting_if_full(wave, wait, observer)
            }
            Reason::Poll => {
                tools.waves[wave].polling |= lane;
                self.stall.poll(wait);
                Ok(())
            }
            _ => self.fail(Failure::Stopped(wait), observer),
        }
    }

    /// These threads have returned, and nothing waits for them any more.
    fn retire<O: Observer>(&mut self, threads: Range<u32>, observer: &mut O) -> Outcome {
        self.live -= threads.end - threads.start;
        self.stall.advance();
        let mut wave = (threads.start / self.job.wave_size) as usize;
        while self.live != 0 && wave as u32 * self.job.wave_size < threads.end {
            let lanes = self.lanes_of(wave, threads.start..threads.end);
            let state = &mut self.tools.waves[wave];
            state.live &= !lanes;
            state.returned |= lanes;
            let mut waiting = state.meeting;
            while waiting != 0 {
                self.end_meeting_if_full(wave, self.first_wait_of(wave, waiting), observer)?;
                waiting &= (waiting - 1) & self.tools.waves[wave].meeting;
            }
            wave += 1;
        }
        self.open_barrier_if_full(observer)
    }

    fn open_barrier_if_full<O: Observer>(&mut self, observer: &mut O) -> Outcome {
        if self.filling.arrived != self.live || self.live == 0 {
            return Ok(());
        }
        self.tally = std::mem::take(&mut self.filling);
        self.make_ready(|wave| &mut wave.at_barrier);
        observer.block_met()
    }

    fn end_meeting_if_full<O: Observer>(
        &mut self,
        wave: usize,
        wait: &Wait,
        observer: &mut O,
    ) -> Outcome {
        let state = &self.tools.waves[wave];
        let lanes = wait.mask & state.live;
        if lanes & !state.meeting != 0 || self.absentees(wave, wait) != 0 {
            return Ok(());
        }
        let first_thread = wave as u32 * self.job.wave_size;
        if O::STRICT && wait.reason == Reason::Shuffle && wait.mask & state.returned != 0 {
            // A whole group may be gone, as when each 32 lanes of a wave have a row of their own.
            let width = (wait.value as u32).clamp(1, 32);
            let group = |lane: u32| (u64::MAX >> (64 - width)) << (lane - lane % width);
            let missed = (0..self.job.wave_size).find(|&lane| {
                (wait.mask & state.returned) >> lane & 1 != 0 && group(lane) & lanes != 0
            });
            if let Some(lane) = missed {
                let waiter = self.first_wait_of(wave, group(lane) & lanes);
                return self.fail(Failure::LaneReturned(waiter, first_thread + lane), observer);
            }
        }
        observer.lanes_met(wave as u32, lanes | !state.live);
        if !wait.resolve.is_null() {
            // SAFETY: each of these lanes is suspended with a request for this very function.
            unsafe {
                let resolve = std::mem::transmute::<*const _, Resolve>(wait.resolve);
                resolve(self.tools.waits[first_thread as usize..].as_ptr(), lanes);
            }
        }
        let state = &mut self.tools.waves[wave];
        state.meeting &= !lanes;
        state.ready |= lanes;
        self.ready_waves |= 1 << wave;
        Ok(())
    }

    /// The lanes that a meeting still waits for, those at another kind of meeting included.
    fn absentees(&self, wave: usize, wait: &Wait) -> u64 {
        let state = &self.tools.waves[wave];
        let (mut absent, mut lanes) = (wait.mask & state.live, wait.mask & state.meeting);
        while lanes != 0 {
            let other = self.first_wait_of(wave, lanes);
            if (other.mask ^ wait.mask) & state.live == 0 && other.resolve == wait.resolve {
                absent &= !(lanes & !(lanes - 1));
            }
            lanes &= lanes - 1;
        }
        absent
    }

    /// Every thread has started and none is ready, so those that poll are the only hope.
    fn wake_pollers<O: Observer>(&mut self, observer: &mut O) -> Outcome {
        if let Some(failure) = self.job.failure.get() {
            return Err(failure.clone());
        }
        if let Some((_, poller)) = self.find(|wave| wave.polling) {
            if self.stall.is_hopeless() {
                return self.fail(Failure::EndlessSpin(poller), observer);
            }
            self.make_ready(|wave| &mut wave.polling);
            return Ok(());
        }
        // A barrier alone would have opened.
        let Some((wave, waiter)) = self.find(|wave| wave.meeting) else {
            return Err("deadlocked".into());
        };
        let absent = self.first_wait_of(wave, self.absentees(wave, waiter));
        self.fail(Failure::Deadlock(waiter, absent), observer)
    }

    fn make_ready(&mut self, lanes: fn(&mut Wave) -> &mut u64) {
        for (index, wave) in self.tools.waves[..self.wave_count].iter_mut().enumerate() {
            wave.ready |= std::mem::take(lanes(wave));
            self.ready_waves |= u32::from(wave.ready != 0) << index;
        }
    }

    fn find(&self, lanes: fn(&Wave) -> u64) -> Option<(usize, &'a Wait)> {
        let waves = &self.tools.waves[..self.wave_count];
        let wave = waves.iter().position(|wave| lanes(wave) != 0)?;
        Some((wave, self.first_wait_of(wave, lanes(&waves[wave]))))
    }

    /// The lanes of a wave that are among these threads, of which there is at least one.
    fn lanes_of(&self, wave: usize, threads: Range<u32>) -> u64 {
        let first = wave as u32 * self.job.wave_size;
        let end = (threads.end - first).min(self.job.wave_size);
        u64::MAX >> (64 - end) & u64::MAX << threads.start.saturating_sub(first)
    }

    #[inline(always)]
    fn first_wait_of(&self, wave: usize, lanes: u64) -> &'a Wait {
        self.wait_of(wave as u32 * self.job.wave_size + lanes.trailing_zeros())
    }

    #[inline(always)]
    fn wait_of(&self, thread: u32) -> &'a Wait {
        // SAFETY: callers name a parked thread, and are done with its wait before it is resumed.
        unsafe { &*self.tools.waits[thread as usize] }
    }

    fn fail(&self, failure: Failure<'_>, observer: &impl Observer) -> Outcome {
        Err(failure.describe(self.job.launch, observer))
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        IDLE_TOOLS.lock().push(unsafe { std::mem::ManuallyDrop::take(&mut self.tools) });
    }
}
