//! Refusing work that would slip past a capture, or change what the tuner has borrowed.
//!
//! A capture owns its thread, the stream that it was started on, and the memory that it has used.
//! Other threads go on with other streams and other memory.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};

use super::Stream;
use super::allocation::Allocation;
use super::recording::Recording;
use crate::backend::ArgName;
use crate::error::{Error, Result};

/// Tells apart the places where streams put their work: the address of a queue or of a recording.
type Destination = usize;

struct Entry {
    recording: Arc<Mutex<Recording>>,
    /// That of the stream which is being captured. The tuner has none.
    suspended: Option<Destination>,
}

static ENTRIES: RwLock<Vec<Entry>> = RwLock::new(Vec::new());
/// Their number, which is all that a launch looks at while there are none.
static COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// That of the innermost capture on this thread.
    static CAPTURING: Cell<Option<Destination>> = const { Cell::new(None) };
}

/// Whether any guard lives. A thread that its holder has started or signalled sees it.
#[inline]
pub(super) fn is_any_active() -> bool {
    COUNT.load(Ordering::Relaxed) != 0
}

/// Keeps other work off the memory of a recording. It is dropped on the thread that made it.
pub(crate) struct Guard {
    recording: Arc<Mutex<Recording>>,
    enclosing: Option<Destination>,
}

impl Guard {
    /// Also suspends `stream`, and keeps this thread to the streams that record.
    pub(super) fn of_capture(stream: &Stream, recording: &Arc<Mutex<Recording>>) -> Self {
        let guard = Self::new(recording.clone(), Some(stream.destination()));
        CAPTURING.set(Some(Arc::as_ptr(recording).addr()));
        guard
    }

    /// Keeps the regions from being written. They are borrowed, so only a graph could do that.
    #[cfg(feature = "tune")]
    pub fn of_arguments(regions: &[super::Region<'_>]) -> Self {
        let mut recording = Recording::default();
        for region in regions {
            if let Some(owner) = region.place.owner {
                recording.memory.add(owner, region.bytes(), false);
            }
        }
        Self::new(Arc::new(Mutex::new(recording)), None)
    }

    fn new(recording: Arc<Mutex<Recording>>, suspended: Option<Destination>) -> Self {
        ENTRIES.write().push(Entry { recording: recording.clone(), suspended });
        COUNT.fetch_add(1, Ordering::Relaxed);
        Self { recording, enclosing: CAPTURING.get() }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        CAPTURING.set(self.enclosing);
        COUNT.fetch_sub(1, Ordering::Relaxed);
        ENTRIES.write().retain(|entry| !Arc::ptr_eq(&entry.recording, &self.recording));
    }
}

/// Refuses a use that would run at once, of memory that is guarded.
#[cold]
pub(super) fn check_use(
    name: ArgName,
    allocation: &Arc<Allocation>,
    range: &Range<usize>,
    writes: bool,
) -> Result<()> {
    let conflicts =
        |entry: &&Entry| entry.recording.lock().memory.conflict(allocation, range, writes);
    let problem = match ENTRIES.read().iter().find(conflicts) {
        None => return Ok(()),
        Some(Entry { suspended: Some(_), .. }) => {
            "uses memory of a graph that is being captured, and would run outside it; use the \
             stream that `capture` gives its closure, or wait until it returns"
        }
        Some(_) => "writes the arguments of an op that the tuner is trying",
    };
    Err(Error::invalid_argument(name.to_string(), problem))
}

impl Stream {
    fn destination(&self) -> Destination {
        match &self.recording {
            Some(recording) => Arc::as_ptr(recording).addr(),
            None => Arc::as_ptr(self.queue()).addr(),
        }
    }

    /// Refuses work on this stream that belongs in a graph which is being captured on another.
    #[cold]
    pub(super) fn refuse_escape(&self) -> Result<()> {
        let own = self.destination();
        let escapes = CAPTURING.get().is_some_and(|innermost| innermost != own)
            || ENTRIES.read().iter().any(|entry| entry.suspended == Some(own));
        if !escapes || self.recording.as_ref().is_some_and(|it| it.lock().is_never_issued) {
            return Ok(());
        }
        Err(Error::unsupported(
            "a graph is being captured, and this would run outside it; use the stream that \
             `capture` gives its closure, or wait until it returns",
        ))
    }

    /// Whether its work is being recorded, so that the host cannot wait for any.
    pub fn is_capturing(&self) -> bool {
        self.refuse_in_capture("").is_err()
    }

    /// A graph cannot wait, whichever library captures it.
    pub(crate) fn refuse_in_capture(&self, method: &str) -> Result<()> {
        self.refuse_in_own_capture(method)?;
        self.refuse_in_foreign_capture(method)
    }

    /// Another library's graph holds launches, scratch memory and copies on the device alone.
    pub(crate) fn refuse_in_foreign_capture(&self, method: &str) -> Result<()> {
        if !self.is_adopted() || !self.device().context().is_captured(self.queue())? {
            return Ok(());
        }
        Err(Error::unsupported("the stream's owner is capturing a graph, which cannot hold it")
            .in_op(method))
    }

    pub(crate) fn refuse_in_own_capture(&self, method: &str) -> Result<()> {
        if self.recording.is_none() && (!is_any_active() || self.refuse_escape().is_ok()) {
            return Ok(());
        }
        let reason =
            "it cannot be captured in a graph; call it before the capture or between replays";
        Err(Error::unsupported(reason).in_op(method))
    }
}
