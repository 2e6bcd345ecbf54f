//! A stream-ordered cache over `hipMalloc`.
//!
//! HIP's own pool is not safe: once a stream has waited for any event of another, it may be given
//! that one's freed blocks, even those that later work still uses. Here a freed block goes at once
//! only to its own stream, and to another once the event of its free has been reached.

use std::collections::{BTreeMap, VecDeque};
use std::ptr;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::api::{self, Api};
use super::card::{call, has_status};
use crate::backend::{ALLOCATION_ALIGNMENT, RawEvent, RawStream};
use crate::error::Result;

/// The page of a large allocation, to which HIP would round it anyway.
const LARGEST_STEP: usize = 2 << 20;

/// Every method needs the card to be bound, and its streams to be alive and not capturing.
pub struct Cache {
    api: &'static Api,
    /// Idle bytes that may be kept however little was ever in use.
    allowance: usize,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// By size and stream, in the order of their frees. No list is empty.
    idle: BTreeMap<(usize, usize), VecDeque<Idle>>,
    idle_bytes: usize,
    /// The size of the block at each address.
    in_use: FxHashMap<usize, usize>,
    bytes_in_use: usize,
    most_bytes_in_use: usize,
}

struct Idle {
    address: usize,
    freed: RawEvent,
}

impl Cache {
    pub fn new(api: &'static Api, memory_bytes: usize) -> Self {
        Self { api, allowance: memory_bytes / 16, blocks: Mutex::default() }
    }

    pub unsafe fn allocate(&self, stream: RawStream, bytes: usize) -> Result<usize> {
        let (size, _relaxed) = (size_class(bytes), Relaxed::enter(self.api));
        let mut blocks = self.blocks.lock();
        if let Some(key) = self.find(&blocks, stream, size)? {
            let Idle { address, freed } = blocks.take(key);
            self.destroy(freed);
            return Ok(blocks.lend(address, key.0));
        }
        // `hipFree` waits for the card, so it is rare and then gives back all.
        let is_wasteful = blocks.idle_bytes > blocks.most_bytes_in_use.max(self.allowance);
        drop(blocks);
        if is_wasteful {
            self.trim()?;
        }
        let mut memory = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, hipMalloc(&mut memory, size)) }?;
        Ok(self.blocks.lock().lend(memory as usize, size))
    }

    /// A list whose first block `stream` may use, and which is at most a quarter too large.
    fn find(
        &self,
        blocks: &Blocks,
        stream: RawStream,
        size: usize,
    ) -> Result<Option<(usize, usize)>> {
        let mut fitting = blocks.idle.range((size, 0)..=(size + size / 4, usize::MAX));
        if let Some((key, _)) = fitting.clone().find(|((_, owner), _)| *owner == stream.0) {
            return Ok(Some(*key));
        }
        for (key, list) in &mut fitting {
            // SAFETY: an idle block's event is alive, and so is the stream that recorded it.
            match unsafe { call!(self.api, hipEventQuery(list[0].freed.0 as _)) } {
                Err(error) if has_status(&error, api::NOT_READY) => {}
                reached => return reached.map(|()| Some(*key)),
            }
        }
        Ok(None)
    }

    /// The address came from `allocate`, and `stream` follows all work on it.
    pub unsafe fn free(&self, stream: RawStream, address: usize) -> Result<()> {
        // SAFETY: the stream is alive.
        let freed = unsafe { self.mark(stream) };
        let mut blocks = self.blocks.lock();
        let size = blocks.in_use.remove(&address).unwrap_or_default();
        blocks.bytes_in_use -= size;
        match freed {
            Ok(freed) => {
                blocks.put((size, stream.0), Idle { address, freed });
                Ok(())
            }
            Err(error) => {
                drop(blocks);
                self.release([address]).and(Err(error))
            }
        }
    }

    /// Moves the blocks of a stream that may soon be destroyed to `heir`, which follows its work.
    /// Their events point to the stream, and a new stream may get its handle.
    pub unsafe fn bequeath(&self, stream: RawStream, heir: RawStream) -> Result<()> {
        let orphans = self.evict(|owner| owner == stream);
        let mut outcome = Ok(());
        for (size, address) in orphans {
            self.blocks.lock().lend(address, size);
            // SAFETY: the caller's promise.
            outcome = outcome.and(unsafe { self.free(heir, address) });
        }
        outcome
    }

    /// Gives every idle block back to the system.
    pub fn trim(&self) -> Result<()> {
        self.trim_where(|_| true)
    }

    pub fn trim_where(&self, is_chosen: impl Fn(RawStream) -> bool) -> Result<()> {
        self.release(self.evict(is_chosen).into_iter().map(|(_, address)| address))
    }

    /// Takes out the idle blocks of some streams, and gives their sizes and addresses.
    fn evict(&self, is_chosen: impl Fn(RawStream) -> bool) -> Vec<(usize, usize)> {
        let (mut blocks, mut evicted) = (self.blocks.lock(), Vec::new());
        let chosen = blocks.idle.extract_if(.., |&(_, owner), _| is_chosen(RawStream(owner)));
        for ((size, _), list) in chosen {
            for Idle { address, freed } in list {
                self.destroy(freed);
                evicted.push((size, address));
            }
        }
        blocks.idle_bytes -= evicted.iter().map(|(size, _)| size).sum::<usize>();
        evicted
    }

    /// One failure does not keep the rest from being freed.
    fn release(&self, addresses: impl IntoIterator<Item = usize>) -> Result<()> {
        let _relaxed = Relaxed::enter(self.api);
        // SAFETY: no buffer has the block, and `hipFree` waits for the card's work first.
        let free = |address: usize| unsafe { call!(self.api, hipFree(address as _)) };
        addresses.into_iter().map(free).fold(Ok(()), Result::and)
    }

    unsafe fn mark(&self, stream: RawStream) -> Result<RawEvent> {
        let mut event = ptr::null_mut();
        // SAFETY: the stream is alive, and the pointer is to a local.
        unsafe {
            call!(self.api, hipEventCreateWithFlags(&mut event, api::EVENT_DISABLE_TIMING))?;
            let recorded = call!(self.api, hipEventRecord(event, stream.0 as _));
            let event = RawEvent(event as usize);
            recorded.map(|()| event).inspect_err(|_| self.destroy(event))
        }
    }

    fn destroy(&self, event: RawEvent) {
        // SAFETY: it is the cache's own, and no block has it any more.
        if let Err(error) = unsafe { call!(self.api, hipEventDestroy(event.0 as _)) } {
            log::warn!("releasing the event of a cached block: {error}");
        }
    }
}

impl Blocks {
    fn lend(&mut self, address: usize, size: usize) -> usize {
        self.in_use.insert(address, size);
        self.bytes_in_use += size;
        self.most_bytes_in_use = self.most_bytes_in_use.max(self.bytes_in_use);
        address
    }

    fn put(&mut self, key: (usize, usize), block: Idle) {
        self.idle_bytes += key.0;
        self.idle.entry(key).or_default().push_back(block);
    }

    fn take(&mut self, key: (usize, usize)) -> Idle {
        let list = self.idle.get_mut(&key).expect("the key was just found");
        let block = list.pop_front().expect("no list is empty");
        if list.is_empty() {
            self.idle.remove(&key);
        }
        self.idle_bytes -= key.0;
        block
    }
}

/// Rounds up by an eighth at most, so that near sizes share their blocks.
fn size_class(bytes: usize) -> usize {
    let step = (bytes.next_power_of_two() / 16).clamp(ALLOCATION_ALIGNMENT, LARGEST_STEP);
    bytes.next_multiple_of(step)
}

/// While it lives, this thread's allocations and queries do not ruin a capture that another library
/// has begun, on a stream of its own, in the global mode.
struct Relaxed {
    api: &'static Api,
    other_mode: u32,
}

impl Relaxed {
    fn enter(api: &'static Api) -> Self {
        let mut guard = Self { api, other_mode: api::CAPTURE_RELAXED };
        guard.exchange();
        guard
    }

    fn exchange(&mut self) {
        // SAFETY: the pointer is to a valid mode, which is all that the call can fail by.
        unsafe { (self.api.hipThreadExchangeStreamCaptureMode)(&mut self.other_mode) };
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        self.exchange();
    }
}
