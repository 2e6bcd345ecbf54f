//! A driver's stream, as the memory that it has used remembers it.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::backend::{RawEvent, RawStream};

/// How many distinct kernels of one stream a fault names.
const REMEMBERED_KERNELS: usize = 8;

/// One of ours lives as long as its context and serves one [`Stream`](super::Stream) after another,
/// so memory can always be ordered after, and freed on, the streams that used it. Another library's
/// gets an heir when its `Stream` is dropped, as it may then be destroyed.
pub(super) struct Queue {
    /// Valid while a `Stream` has the queue, and inside [`living`](Self::living).
    pub raw: RawStream,
    /// Recorded when another queue must wait for this one.
    pub marker: Mutex<Option<RawEvent>>,
    pub unconfirmed: Mutex<SmallVec<[Arc<str>; REMEMBERED_KERNELS]>>,
    /// A queue of ours that follows all of this one's work.
    pub heir: RwLock<Option<Arc<Queue>>>,
}

impl Queue {
    pub fn new(raw: RawStream) -> Self {
        Self {
            raw,
            marker: Mutex::default(),
            unconfirmed: Mutex::default(),
            heir: RwLock::default(),
        }
    }

    /// Calls `work` with this queue or its heir, whichever has a valid handle meanwhile.
    pub fn living<R>(&self, work: impl FnOnce(&Queue) -> R) -> R {
        // These nest in any order, so none may wait behind a writer that is itself waiting.
        work(self.heir.read_recursive().as_deref().unwrap_or(self))
    }

    /// Remembers a kernel as a suspect until the next wait that succeeds.
    pub fn note_launch(&self, name: &Arc<str>) {
        let mut names = self.unconfirmed.lock();
        if !names.iter().any(|known| Arc::ptr_eq(known, name)) {
            if names.len() == REMEMBERED_KERNELS {
                names.remove(0);
            }
            names.push(name.clone());
        }
    }
}

/// Distinct queues.
#[derive(Default)]
pub(super) struct QueueSet(SmallVec<[Arc<Queue>; 2]>);

impl QueueSet {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn contains(&self, queue: &Arc<Queue>) -> bool {
        self.0.iter().any(|known| Arc::ptr_eq(known, queue))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.0.iter().map(Arc::as_ref)
    }

    /// Heirs take their queues' places, so that adopting stream after stream does not grow the set.
    pub fn insert(&mut self, queue: &Arc<Queue>) {
        if self.contains(queue) {
            return;
        }
        for known in std::mem::take(&mut self.0).into_iter().chain([queue.clone()]) {
            let heir = known.heir.read_recursive().clone();
            let known = heir.unwrap_or(known);
            if !self.contains(&known) {
                self.0.push(known);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_with_one_heir_take_one_place() {
        let (heir, mut set) = (Arc::new(Queue::new(RawStream(0))), QueueSet::default());
        for handle in 1..100 {
            let adopted = Arc::new(Queue::new(RawStream(handle)));
            set.insert(&adopted);
            *adopted.heir.write() = Some(heir.clone());
        }
        assert_eq!(Vec::from_iter(set.iter().map(|queue| queue.raw.0)), [0, 99]);
    }
}
