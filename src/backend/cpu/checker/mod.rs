//! Runs a launch with every access checked: its blocks in order, on the calling thread.

mod ffi;
mod map;
mod symbols;
mod unwritten;

use std::ffi::c_void;

use rustc_hash::FxHashSet;

use self::ffi::{Access, Fault, Party};
use self::map::Map;
use self::symbols::Frame;
pub use self::symbols::Symbols;
pub use self::unwritten::Unwritten;
use super::abi::{Launch, Run, Wait};
use super::block::{Job, Worker};
use super::failure::whereabouts;
use super::observer::Observer;
use crate::backend::KernelCall;

/// A launch on a checked device.
pub struct Check<'a> {
    pub call: &'a KernelCall<'a>,
    pub symbols: &'a Symbols,
    pub unwritten: &'a Unwritten,
}

impl Check<'_> {
    /// Gives what went wrong, as a sentence without its subject.
    ///
    /// # Safety
    /// `run` is an entry of the loaded image of `symbols`, and `launch` has its parameters and is
    /// within the device's limits.
    pub unsafe fn run(&self, run: Run, launch: Launch, wave_size: u32) -> Option<String> {
        // SAFETY: the caller's promise.
        let map = unsafe { Map::new(self.call, self.symbols) };
        let unwritten =
            self.unwritten.within(map.global.iter().map(|region| region.begin..region.end));
        let unwritten: Vec<_> = unwritten
            .iter()
            .map(|range| ffi::Range { begin: range.start, end: range.end })
            .collect();
        let setup = ffi::Setup {
            global: map.global.as_ptr(),
            global_count: map.global.len(),
            block: map.block.as_ptr(),
            block_count: map.block.len(),
            unwritten: unwritten.as_ptr(),
            unwritten_count: unwritten.len(),
            threads: launch.block.count() as u32,
            wave_size,
        };
        // SAFETY: what the setup points to outlives the checker, which deletes the core.
        let core = unsafe { ffi::tilekit_checker_new(&setup) };
        let launch = &Launch { checker: core.0, ..launch };
        let twins = FxHashSet::default();
        let mut checker = Checker { core, launch, map: &map, symbols: self.symbols, twins };

        // SAFETY: the caller's promise.
        let job = unsafe { Job::new(run, launch, wave_size) };
        let ended_well = Worker::hire(&job).run(0..launch.grid.count(), &mut checker);
        if !unwritten.is_empty() {
            checker.note_writes(self.unwritten);
        }
        if ended_well { checker.last_finding() } else { job.failure.into_inner() }
    }
}

/// Owns the core. Every call into it is safe for the same reasons: the core is alive, no kernel
/// code is running, and the threads and sites are its own.
struct Checker<'a> {
    core: ffi::Core,
    launch: &'a Launch,
    map: &'a Map<'a>,
    symbols: &'a Symbols,
    /// Pairs of sites that the compiler made from one barrier of the source.
    twins: FxHashSet<(u32, u32)>,
}

impl Checker<'_> {
    fn last_finding(&self) -> Option<String> {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_finish(self.core) };
        self.finding()
    }

    fn note_writes(&self, unwritten: &Unwritten) {
        unsafe extern "C" fn visit(unwritten: *mut c_void, range: ffi::Range) {
            // SAFETY: this is the reference that is passed below.
            unsafe { &*unwritten.cast::<Unwritten>() }.remove(range.begin..range.end);
        }
        let context = std::ptr::from_ref(unwritten).cast_mut().cast();
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_written(self.core, visit, context) };
    }

    #[inline(always)]
    fn site_of(&self, wait: &Wait) -> u32 {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_site_of(self.core, wait.thread, wait.pc) }
    }

    fn frames(&self, mut site: u32) -> Vec<Frame> {
        self.symbols.frames(std::iter::from_fn(|| {
            // SAFETY: see the type.
            let step =
                (site != 0).then(|| unsafe { ffi::tilekit_checker_site(self.core, site) })?;
            site = step.caller;
            Some(step.pc)
        }))
    }

    /// The innermost line that the kernel's author wrote, or else one of a skeleton's.
    fn line_of(&self, site: u32) -> Option<String> {
        let frames = self.frames(site);
        let outside = |folder: &str| {
            let is_library = |file: &str| file.starts_with(folder) || file.starts_with("/usr/");
            frames.iter().find(|frame| !is_library(&frame.file))
        };
        let frame = outside("tilekit/").or_else(|| outside("tilekit/platform/"))?;
        Some(format!("{}:{}", frame.file, frame.line))
    }

    fn whereabouts(&self, party: Party) -> String {
        whereabouts(self.launch, party.block, party.thread, self.line_of(party.site))
    }
}

fn verb(access: Access) -> &'static str {
    match access {
        Access::Read => "read",
        Access::Write => "wrote",
        Access::AtomicRead => "atomically read",
        Access::AtomicWrite | Access::Exchange => "atomically wrote",
        Access::AtomicUpdate | Access::Compare => "atomically updated",
    }
}

impl Observer for Checker<'_> {
    const STRICT: bool = true;

    fn begin_block(&mut self) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_begin_block(self.core) }
    }

    #[inline(always)]
    fn enter(&mut self, thread: u32) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_enter(self.core, thread) }
    }

    fn lanes_met(&mut self, wave: u32, lanes: u64) {
        // SAFETY: see the type.
        unsafe { ffi::tilekit_checker_lanes_met(self.core, wave, lanes) }
    }

    fn block_met(&mut self) -> Result<(), String> {
        // SAFETY: see the type.
        let may_go_on = unsafe { ffi::tilekit_checker_block_met(self.core) };
        if may_go_on { Ok(()) } else { Err(self.finding().unwrap_or_default()) }
    }

    fn is_same_place(&mut self, first: &Wait, second: &Wait) -> bool {
        let (first, second) = (self.site_of(first), self.site_of(second));
        if first == second || self.twins.contains(&(first, second)) {
            return true;
        }
        self.frames(first) == self.frames(second) && self.twins.insert((first, second))
    }

    fn place(&self, wait: &Wait) -> Option<String> {
        self.line_of(self.site_of(wait))
    }

    fn element(&self, address: usize) -> Option<String> {
        Some(self.map.element(address))
    }

    fn finding(&self) -> Option<String> {
        // SAFETY: see the type.
        let ffi::Finding { fault, address, party, other } =
            unsafe { ffi::tilekit_checker_finding(self.core) };
        let (did, element) = (verb(party.access), self.map.element(address));
        let because =
            |cause: &str| format!("{did} {element}, {cause}, {}", self.whereabouts(party));
        Some(match fault {
            Fault::None => return None,
            Fault::Outside => because(&self.map.bounds(address)),
            Fault::ReadOnly => because("which is a read-only input"),
            Fault::Unwritten => because("which nothing has written"),
            Fault::Race => format!(
                "has a race on {element}: it {} it {}, and {did} it {}, with no {} between them",
                verb(other.access),
                self.whereabouts(other),
                self.whereabouts(party),
                if party.block == other.block { "barrier" } else { "fence and flag" }
            ),
            Fault::Exhausted => "is too large to check; launch it on less data".into(),
        })
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        // SAFETY: see the type; nothing uses the core afterwards.
        unsafe { ffi::tilekit_checker_delete(self.core) }
    }
}
