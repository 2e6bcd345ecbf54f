//! Gives turns to the blocks that are resident together.
//!
//! A block runs for as long as it can. Another cluster starts when one ends, or when all that are
//! resident only spin.

use std::time::Instant;

use super::ffi::MAX_SLOTS;
use super::handle::Checker;
use super::start_order::StartOrder;
use crate::backend::cpu::abi::Reason;
use crate::backend::cpu::block::{Job, Outcome, Worker};
use crate::backend::cpu::failure::Failure;
use crate::backend::cpu::stall::{LEAST_LOOKS, PATIENCE};

/// A loop that waits for another block may change memory of its own all the while.
const MAX_ROUNDS_PER_TURN: u32 = 1024;

/// What came of a block's turn, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Stuck,
    SpunInVain,
    Spun,
    Moved,
}

struct Slot<'a> {
    worker: Worker<'a>,
    is_taken: bool,
    has_started: bool,
}

struct Residents<'a, 'b> {
    job: &'a Job<'a>,
    order: StartOrder,
    checker: &'a mut Checker<'b>,
    slots: Vec<Slot<'a>>,
}

pub fn run(job: &Job<'_>, order: StartOrder, checker: &mut Checker<'_>) -> Outcome {
    let mut residents = Residents { job, order, checker, slots: Vec::new() };
    let mut in_vain = None;
    while residents.taken().next().is_some() || residents.admit()? {
        let mut best = Turn::Stuck;
        for slot in 0..residents.slots.len() {
            best = best.max(residents.give_turn(slot)?);
        }
        match best {
            Turn::Stuck => return Err(residents.deadlock()),
            Turn::Moved => in_vain = None,
            _ if residents.admit()? || best == Turn::Spun => in_vain = None,
            _ => {
                let (since, looks) = in_vain.get_or_insert((Instant::now(), 0));
                *looks += 1;
                if since.elapsed() > PATIENCE && *looks > LEAST_LOOKS {
                    return Err(residents.endless_spin());
                }
            }
        }
    }
    Ok(())
}

impl Residents<'_, '_> {
    fn taken(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&slot| self.slots[slot].is_taken)
    }

    /// Starts the next cluster, if there is one and it has room.
    fn admit(&mut self) -> Outcome<bool> {
        let size = self.order.cluster_blocks();
        let is_free = |&first: &usize| !self.taken().any(|slot| slot / size == first / size);
        let Some(first) = (0..=MAX_SLOTS - size).step_by(size).find(is_free) else {
            return Ok(false);
        };
        let Some(blocks) = self.order.next_cluster() else { return Ok(false) };
        for (slot, block) in (first..).zip(blocks) {
            if slot == self.slots.len() {
                let worker = Worker::hire(self.job)?;
                self.slots.push(Slot { worker, is_taken: false, has_started: false });
            }
            let Slot { worker, is_taken, has_started } = &mut self.slots[slot];
            (*is_taken, *has_started) = (true, false);
            worker.begin(block);
            self.checker.begin_block(slot, block);
        }
        Ok(true)
    }

    fn give_turn(&mut self, slot: usize) -> Outcome<Turn> {
        let (Slot { worker, is_taken, has_started }, checker) =
            (&mut self.slots[slot], &mut *self.checker);
        if !*is_taken {
            return Ok(Turn::Stuck);
        }
        checker.enter_block(slot)?;
        let mut turn = if std::mem::replace(has_started, true) { Turn::Stuck } else { Turn::Moved };
        let mut rounds = 0;
        while !worker.advance(worker.block + 1, checker)? {
            if worker.unblock(&checker.take_woken()?) {
                turn = Turn::Moved;
                continue;
            }
            if worker.poller().is_none() {
                return Ok(turn.max(if rounds == 0 { Turn::Stuck } else { Turn::Moved }));
            }
            if rounds == MAX_ROUNDS_PER_TURN {
                return Ok(turn.max(Turn::Spun));
            }
            if rounds > 0 && worker.stall.is_idle() {
                let spun = if worker.stall.has_advanced() { Turn::Spun } else { Turn::SpunInVain };
                return Ok(turn.max(spun));
            }
            rounds += 1;
            worker.wake_pollers();
        }
        *is_taken = false;
        checker.end_block().map(|()| Turn::Moved)
    }

    /// Tells of the first cluster.
    fn deadlock(&mut self) -> String {
        let (size, taken) = (self.order.cluster_blocks(), Vec::from_iter(self.taken()));
        let cluster = taken.iter().filter(|&slot| slot / size == taken[0] / size);
        let waits = |&slot: &usize| self.slots[slot].worker.waits().map(move |wait| (slot, wait));
        let waits: Vec<_> = cluster.flat_map(waits).collect();
        if waits.iter().any(|(_, wait)| wait.reason == Reason::Blocked) {
            return self.checker.describe_deadlock(&waits);
        }
        self.checker.look_at(taken[0]);
        self.slots[taken[0]].worker.deadlock(self.checker)
    }

    fn endless_spin(&mut self) -> String {
        let polls = |slot: usize| Some((slot, self.slots[slot].worker.poller()?));
        let Some((slot, poller)) = self.taken().find_map(polls) else { return self.deadlock() };
        self.checker.look_at(slot);
        Failure::EndlessSpin(poller).describe(self.job.launch, self.checker)
    }
}
