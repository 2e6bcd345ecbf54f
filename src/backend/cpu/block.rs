//! Runs the threads of a block in turns, on one system thread.
//!
//! One fiber runs thread after thread, and block after block, until a thread has to wait. It then
//! belongs to that thread, and a new fiber goes on with the next. So a kernel that never waits is
//! one loop inside its image.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use super::abi::{Launch, Reason, Resolve, Run, Span, Tally, Wait};
use super::crash::Watch;
use super::failure::Failure;
use super::fiber::Fiber;
use super::observer::Observer;
use super::stall::Stall;
use super::tools::{Loan, Wave};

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
    /// `run` is safe to call for every thread of `launch`, whose block is within the limits.
    pub unsafe fn new(run: Run, launch: &'a Launch, wave_size: u32) -> Self {
        Self { launch, run, wave_size, advancing: AtomicUsize::new(0), failure: OnceLock::new() }
    }
}

/// Runs one block at a time.
pub struct Worker<'a> {
    job: &'a Job<'a>,
    watch: Watch,
    tools: Loan,
    pub stall: Stall<'a>,
    threads: u32,
    wave_count: usize,
    pub block: u64,
    started: u32,
    live: u32,
    /// Whether any thread has needed a stack of its own.
    pub has_waited: bool,
    /// One bit for each wave that has a lane ready to run.
    ready_waves: u32,
    /// Of the barrier that is filling, with the thread that came first, and of the one before.
    filling: Tally,
    first_at_barrier: u32,
    tally: Tally,
}

/// A failure is a sentence without its subject, the kernel.
pub type Outcome<T = ()> = Result<T, String>;

impl<'a> Worker<'a> {
    pub fn hire(job: &'a Job<'a>) -> Outcome<Self> {
        let threads = job.launch.block.count() as u32;
        Ok(Self {
            job,
            watch: Watch::on_this_thread().map_err(no_stack)?,
            tools: Loan::new(),
            stall: Stall::new(&job.advancing),
            threads,
            wave_count: threads.div_ceil(job.wave_size) as usize,
            block: 0,
            started: 0,
            live: 0,
            has_waited: false,
            ready_waves: 0,
            filling: Tally::default(),
            first_at_barrier: 0,
            tally: Tally::default(),
        })
    }

    pub fn begin(&mut self, block: u64) {
        for wave in 0..self.wave_count {
            let live = self.lanes_of(wave, 0..self.threads);
            self.tools.waves[wave] = Wave { live, ..Wave::default() };
        }
        (self.block, self.started, self.live) = (block, 0, self.threads);
        self.stall.begin_block();
    }

    /// Runs threads until none is ready, and says whether all have returned. Blocks in which no
    /// thread waits lead on to the next, up to `end_block`.
    pub fn advance<O: Observer>(&mut self, end_block: u64, observer: &mut O) -> Outcome<bool> {
        while self.live != 0 {
            if self.ready_waves != 0 {
                self.resume_wave(observer)?;
            } else if self.started < self.threads {
                self.start(end_block, observer)?;
            } else if !self.end_gatherings(observer) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn start<O: Observer>(&mut self, end_block: u64, observer: &mut O) -> Outcome {
        let first = self.started;
        let span = Span {
            first_block: self.block,
            end_block: if first == 0 && !O::STRICT { end_block } else { self.block + 1 },
            first_thread: first,
            end_thread: if O::STRICT { first + 1 } else { self.threads },
        };
        let stack = self.tools.stacks.take().map_err(no_stack)?;
        // SAFETY: the job vouches for the launch, and the drop leaves no fiber behind.
        let mut fiber = unsafe { Fiber::new(stack, self.job.run, self.job.launch, span) };
        observer.enter(first);
        // SAFETY: a wait lives until its fiber is resumed.
        let Some(wait) = (unsafe { fiber.resume(self.tally, self.watch).as_ref() }) else {
            self.tools.stacks.give(fiber.into_stack());
            (self.block, self.started) = (span.end_block - 1, span.end_thread);
            return self.retire(first..span.end_thread, observer);
        };
        if wait.is_nameless() {
            let failure = self.crashed(wait, O::STRICT.then_some(first), observer);
            self.tools.stacks.give(fiber.into_stack());
            return failure;
        }
        self.tools.fibers[wait.thread as usize] = Some(fiber);
        self.has_waited = true;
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
            let tools = &mut *self.tools;
            let slot = &mut tools.fibers[thread as usize];
            let Some(fiber) = slot else { continue };
            observer.enter(thread);
            // SAFETY: a wait lives until its fiber is resumed.
            if let Some(wait) = unsafe { fiber.resume(self.tally, self.watch).as_ref() } {
                if wait.is_nameless() {
                    return self.crashed(wait, Some(thread), observer);
                }
                self.park(wait, observer)?;
            } else if let Some(fiber) = slot.take() {
                tools.stacks.give(fiber.into_stack());
                self.retire(thread..thread + 1, observer)?;
            }
        }
        Ok(())
    }

    fn park<O: Observer>(&mut self, wait: &Wait, observer: &mut O) -> Outcome {
        let wave = (wait.thread / self.job.wave_size) as usize;
        let lane = 1 << (wait.thread % self.job.wave_size);
        let tools = &mut *self.tools;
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
            Reason::Gather => {
                tools.waves[wave].gathering |= lane;
                Ok(())
            }
            Reason::Poll => {
                tools.waves[wave].polling |= lane;
                self.stall.poll(wait);
                Ok(())
            }
            Reason::Blocked => Ok(()),
            _ => self.fail(Failure::Stopped(wait), observer),
        }
    }

    /// These threads have returned, and nothing waits for them any more.
    fn retire<O: Observer>(&mut self, threads: Range<u32>, observer: &mut O) -> Outcome {
        observer.end_thread()?;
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
            // As in CUDA, the mask may name a lane that has returned, if none reads from it.
            let present = (0..self.job.wave_size).filter(|lane| lanes >> lane & 1 != 0);
            let sources = present.map(|lane| self.wait_of(first_thread + lane).address as u64);
            let gone = wait.mask & state.returned & sources.fold(0, |all, more| all | more);
            let missed = (0..self.job.wave_size)
                .find(|&lane| gone >> lane & 1 != 0 && group(lane) & lanes != 0);
            if let Some(lane) = missed {
                let waiter = self.first_wait_of(wave, group(lane) & lanes);
                return self.fail(Failure::LaneReturned(waiter, first_thread + lane), observer);
            }
        }
        observer.lanes_met(wave as u32, lanes | !state.live);
        self.serve(wave, lanes, wait);
        Ok(())
    }

    /// No lane can run, so none will join those that gather. In each wave the lanes that are furthest
    /// behind in the code go on, as they may catch up with the rest. Says whether there were any.
    fn end_gatherings<O: Observer>(&mut self, observer: &mut O) -> bool {
        for wave in 0..self.wave_count {
            let Wave { gathering: gathering @ 1.., live, .. } = self.tools.waves[wave] else {
                continue;
            };
            let lanes =
                (0..self.job.wave_size).map(|lane| 1 << lane).filter(|lane| gathering & lane != 0);
            let waits = lanes.map(|lane| (lane, self.first_wait_of(wave, lane)));
            let waits = Vec::from_iter(waits.map(|(lane, wait)| {
                // SAFETY: a unit that gathers is traced, so the lane has a trail on its suspended stack.
                let trail = unsafe {
                    std::slice::from_raw_parts(wait.address as *const usize, wait.mask as usize)
                };
                ((trail, wait.resolve), lane, wait)
            }));
            let Some((place, _, first)) = waits.iter().min_by_key(|(place, ..)| place) else {
                continue;
            };
            let lanes = waits.iter().filter(|it| it.0 == *place).map(|it| it.1).sum::<u64>();
            if first.value != 0 {
                observer.lanes_met(wave as u32, lanes | !live);
            }
            self.serve(wave, lanes, first);
        }
        self.ready_waves != 0
    }

    /// Gives these lanes, which all wait as `wait` does, what they asked for.
    fn serve(&mut self, wave: usize, lanes: u64, wait: &Wait) {
        if !wait.resolve.is_null() {
            // SAFETY: each of these lanes is suspended with a request for this very function.
            unsafe {
                let resolve = std::mem::transmute::<*const _, Resolve>(wait.resolve);
                resolve(self.tools.waits[wave * self.job.wave_size as usize..].as_ptr(), lanes);
            }
        }
        let state = &mut self.tools.waves[wave];
        state.meeting &= !lanes;
        state.gathering &= !lanes;
        state.ready |= lanes;
        self.ready_waves |= 1 << wave;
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

    /// Makes these lanes of each wave ready, which were blocked, and says whether there were any.
    #[cfg(feature = "testing")]
    pub fn unblock(&mut self, lanes: &[u64]) -> bool {
        for (wave, &lanes) in lanes[..self.wave_count].iter().enumerate() {
            self.tools.waves[wave].ready |= lanes;
            self.ready_waves |= u32::from(lanes != 0) << wave;
        }
        self.ready_waves != 0
    }

    /// Where each thread that has not returned waits. None is ready.
    #[cfg(feature = "testing")]
    pub fn waits(&self) -> impl Iterator<Item = &'a Wait> {
        let is_parked = |&thread: &u32| self.tools.fibers[thread as usize].is_some();
        (0..self.threads).filter(is_parked).map(|thread| self.wait_of(thread))
    }

    /// The first thread that polls.
    pub fn poller(&self) -> Option<&'a Wait> {
        self.find(|wave| wave.polling).map(|(_, poller)| poller)
    }

    pub fn wake_pollers(&mut self) {
        self.make_ready(|wave| &mut wave.polling);
    }

    /// Says why no thread can go on, where each is at a barrier or a meeting of lanes.
    pub fn deadlock(&self, observer: &impl Observer) -> String {
        // A barrier alone would have opened.
        let Some((wave, waiter)) = self.find(|wave| wave.meeting) else {
            return "deadlocked".into();
        };
        let absent = self.first_wait_of(wave, self.absentees(wave, waiter));
        Failure::Deadlock(waiter, absent).describe(self.job.launch, observer)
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

    /// A fiber that runs many threads cannot tell which of them it was.
    fn crashed(&self, wait: &Wait, thread: Option<u32>, observer: &impl Observer) -> Outcome {
        self.fail(Failure::Crashed(wait, thread.map(|thread| (self.block, thread))), observer)
    }

    fn fail(&self, failure: Failure<'_>, observer: &impl Observer) -> Outcome {
        Err(failure.describe(self.job.launch, observer))
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if self.live != 0 {
            self.tools.abandon_fibers();
        }
    }
}

fn no_stack(error: std::io::Error) -> String {
    format!("could not get a stack for a thread: {error}")
}
