//! The checker's C++ core, as the scheduler's observer.

use std::ffi::c_void;

use rustc_hash::FxHashSet;

use super::ffi::{self, Fault, Finding};
use super::report::{Reporter, TOO_LARGE};
use super::symbols::Frame;
use super::unwritten::Unwritten;
use crate::backend::cpu::abi::{Reason, Wait};
use crate::backend::cpu::block::Outcome;
use crate::backend::cpu::failure::meeting;
use crate::backend::cpu::observer::Observer;
use crate::backend::cpu::tools::MAX_WAVES;

/// Owns the core. Every call into it is safe for the same reasons: the core is alive, no kernel
/// code is running, and the slots, threads and sites are its own.
pub struct Checker<'a> {
    core: ffi::Core,
    reporter: Reporter<'a>,
    /// Of the block whose threads the scheduler speaks of.
    slot: u32,
    /// Pairs of sites that the compiler made from one barrier of the source.
    twins: FxHashSet<(u32, u32)>,
}

impl<'a> Checker<'a> {
    /// # Safety
    /// What the setup points to outlives the checker.
    pub unsafe fn new(setup: &ffi::Setup, reporter: Reporter<'a>) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let core = unsafe { ffi::tilekit_checker_new(setup) };
        if core.0.is_null() {
            return Err(TOO_LARGE.into());
        }
        Ok(Self { core, reporter, slot: 0, twins: FxHashSet::default() })
    }

    pub fn for_images(&self) -> *mut c_void {
        self.core.0
    }

    pub fn begin_block(&mut self, slot: usize, number: u64) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_begin_block(self.core, slot as u32, number) }
    }

    pub fn look_at(&mut self, slot: usize) {
        self.slot = slot as u32;
    }

    pub fn enter_block(&mut self, slot: usize) -> Outcome {
        self.look_at(slot);
        // SAFETY: see the type.
        go_on(unsafe { ffi::tilekit_checker_enter_block(self.core, self.slot) })
    }

    pub fn end_block(&mut self) -> Outcome {
        // SAFETY: see the type.
        go_on(unsafe { ffi::tilekit_checker_end_block(self.core) })
    }

    /// The blocked lanes of each wave that may go on. If there are none, a copy lands first.
    pub fn take_woken(&mut self) -> Outcome<[u64; MAX_WAVES]> {
        let mut lanes = [0; _];
        // SAFETY: see the type.
        go_on(unsafe { ffi::tilekit_checker_take_woken(self.core, &mut lanes) }).map(|()| lanes)
    }

    /// The core's finding comes before any other failure, of which it may be the cause.
    pub fn conclude(&self, outcome: Outcome) -> Outcome {
        if outcome.is_ok() {
            // SAFETY: see the type.
            unsafe { ffi::tilekit_checker_finish(self.core) };
        }
        // SAFETY: see the type.
        let (finding, hint) = (self.finding(), unsafe { *ffi::tilekit_checker_hint(self.core) });
        let outcome =
            if finding.fault == Fault::None { outcome } else { Err(self.describe(&finding)) };
        outcome.map_err(|report| match (finding.fault, hint.fault) {
            (Fault::None | Fault::Race | Fault::Unwritten | Fault::Described, Fault::Described) => {
                format!("{report}; {}", self.describe(&hint))
            }
            _ => report,
        })
    }

    /// A shuffle from an absent lane at each place in the code that made one.
    pub fn undefined_reads(&self) -> impl Iterator<Item = (usize, Finding)> {
        let mut pc = 0;
        std::iter::from_fn(move || {
            // SAFETY: see the type.
            let finding =
                unsafe { ffi::tilekit_checker_undefined_read(self.core, &mut pc).as_ref() };
            Some((pc, *finding?))
        })
    }

    /// Undoes the launch's writes, and gives a digest of them.
    pub fn roll_back(&self) -> u64 {
        // SAFETY: see the type; it writes only where the kernel was allowed to.
        unsafe { ffi::tilekit_checker_roll_back(self.core) }
    }

    pub fn note_writes(&self, unwritten: &Unwritten) {
        unsafe extern "C" fn visit(unwritten: *mut c_void, range: ffi::Range) {
            // SAFETY: this is the reference that is passed below.
            unsafe { &*unwritten.cast::<Unwritten>() }.remove(range.begin..range.end);
        }
        let context = std::ptr::from_ref(unwritten).cast_mut().cast();
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_written(self.core, visit, context) };
    }

    /// What each site has moved, with its calls.
    pub fn traffic(&self) -> impl Iterator<Item = (ffi::Traffic, Vec<Frame>)> {
        extern "C" fn visit(all: &mut Vec<ffi::Traffic>, one: &ffi::Traffic) {
            all.push(*one);
        }
        let mut all = Vec::new();
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_traffic(self.core, visit, &mut all) };
        all.into_iter().map(|traffic| (traffic, self.frames(traffic.site)))
    }

    pub fn describe(&self, finding: &Finding) -> String {
        self.reporter.finding(finding, &|site| self.frames(site))
    }

    /// `waits` are those of all threads of a cluster, with their blocks' slots.
    pub fn describe_deadlock(&mut self, waits: &[(usize, &Wait)]) -> String {
        let (mut groups, mut previous) = (Vec::new(), None);
        for &(slot, wait) in waits {
            self.look_at(slot);
            let (site, mut found) = (self.site_of(wait), self.finding());
            // SAFETY: see the type.
            unsafe {
                ffi::tilekit_checker_describe_wait(self.core, self.slot, wait.thread, &mut found)
            };
            let key = (slot, site, found.address, found.text);
            if previous.replace(key) != Some(key) {
                let what = match wait.reason {
                    Reason::Blocked => self.describe(&found),
                    _ => format!("at {}", meeting(wait)),
                };
                groups.push((wait, wait.thread, self.place(wait), what));
                // Several chains of calls may lead to one line.
                groups.dedup_by(|new, old| {
                    (new.0.block, &new.2, &new.3) == (old.0.block, &old.2, &old.3)
                });
            }
            if let Some((_, last, ..)) = groups.last_mut() {
                *last = wait.thread;
            }
        }
        self.reporter.deadlock(groups)
    }

    fn finding(&self) -> Finding {
        // SAFETY: see the type.
        unsafe { *ffi::tilekit_checker_finding(self.core) }
    }

    #[inline(always)]
    fn site_of(&self, wait: &Wait) -> u32 {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_site_of(self.core, self.slot, wait.thread, wait.pc) }
    }

    fn frames(&self, mut site: u32) -> Vec<Frame> {
        self.reporter.symbols.frames(std::iter::from_fn(|| {
            // SAFETY: see the type.
            let step =
                (site != 0).then(|| unsafe { ffi::tilekit_checker_site(self.core, site) })?;
            site = step.caller;
            Some(step.pc)
        }))
    }
}

/// Where the core has stopped, [`Checker::conclude`] has the words.
#[inline(always)]
fn go_on(may_go_on: bool) -> Outcome {
    if may_go_on { Ok(()) } else { Err(String::new()) }
}

impl Observer for Checker<'_> {
    const STRICT: bool = true;

    #[inline(always)]
    fn enter(&mut self, thread: u32) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_enter(self.core, thread) }
    }

    #[inline(always)]
    fn end_thread(&mut self) -> Outcome {
        // SAFETY: see the type.
        go_on(unsafe { ffi::tilekit_checker_end_thread(self.core) })
    }

    fn lanes_met(&mut self, wave: u32, lanes: u64) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_lanes_met(self.core, wave, lanes) }
    }

    fn block_met(&mut self) -> Outcome {
        // SAFETY: see the type.
        go_on(unsafe { ffi::tilekit_checker_block_met(self.core) })
    }

    fn is_same_place(&mut self, first: &Wait, second: &Wait) -> bool {
        let (first, second) = (self.site_of(first), self.site_of(second));
        if first == second || self.twins.contains(&(first, second)) {
            return true;
        }
        self.frames(first) == self.frames(second) && self.twins.insert((first, second))
    }

    fn place(&self, wait: &Wait) -> Option<String> {
        super::report::line_of(&self.frames(self.site_of(wait)))
    }

    fn element(&self, address: usize) -> Option<String> {
        Some(self.reporter.map.element(address))
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        // SAFETY: see the type; nothing uses the core afterwards.
        unsafe { ffi::tilekit_checker_delete(self.core) }
    }
}
