//! What a test has asked of the checked launches that its thread makes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::path::Path;

use super::ffi::{SiteFacts, Traffic};
use super::report::authors_frame;
use super::symbols::{Frame, Symbols};

/// By file, line, whether it is in shared memory and whether it writes: the requests, their
/// transactions, and the fewest that would do.
pub type Totals = BTreeMap<(String, u32, bool, bool), [u64; 3]>;

#[derive(Clone, Default)]
pub struct Requests {
    /// The ends of files' paths, and lines in them.
    pub waivers: Vec<(String, u32)>,
    pub profiles: bool,
    /// `None` until a launch has been profiled.
    pub totals: Option<Totals>,
}

thread_local! {
    pub static REQUESTS: RefCell<Requests> = RefCell::default();
}

pub(super) fn is_profiling() -> bool {
    REQUESTS.with_borrow(|requests| requests.profiles)
}

pub(super) fn add_traffic(sites: impl Iterator<Item = (Traffic, Vec<Frame>)>) {
    REQUESTS.with_borrow_mut(|requests| {
        let totals = requests.totals.get_or_insert_default();
        for (it, frames) in sites {
            let Some(Frame { file, line, .. }) = authors_frame(&frames) else { continue };
            let sums = totals.entry((file.clone(), *line, it.is_shared, it.writes)).or_default();
            let more = [it.requests, it.transactions, it.fewest];
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
    });
}

/// # Safety
/// `symbols` is a live [`Symbols`], and there are so many `calls`.
pub(super) unsafe extern "C" fn facts_of(
    symbols: *const c_void,
    calls: *const usize,
    count: usize,
) -> SiteFacts {
    // SAFETY: the caller's promise.
    let symbols = unsafe { &*symbols.cast::<Symbols>() };
    // SAFETY: likewise.
    let frames = symbols.frames((0..count).map(|index| unsafe { *calls.add(index) }));
    let covers = |(file, line): &(String, u32)| {
        frames.iter().any(|frame| frame.line == *line && Path::new(&frame.file).ends_with(file))
    };
    let may_race = REQUESTS.with_borrow(|it| symbols.waivers.iter().chain(&it.waivers).any(covers));
    SiteFacts { expression: rustc_hash::FxBuildHasher.hash_one(&frames), may_race }
}
