//! The memory that is allocated during a capture.
//!
//! A graph's steps run in order, so a buffer can take the block of one that has been dropped.
//! Addresses freeze at once, so a block can neither move nor grow.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Stream;
use super::allocation::Allocation;
use super::recording::{Command, Recording, Step};
use crate::backend::Direction;
use crate::error::Result;

/// A buffer takes no block of more than this many times its size, as it may keep it for good.
const MAX_SLACK: usize = 4;

/// An allocation that serves one buffer after another.
pub(super) struct Block {
    allocation: Arc<Allocation>,
    bytes: usize,
    /// The number of steps before its first buffer was made.
    first_step: usize,
    /// Its latest buffer, unless that is the first.
    successor: Option<Successor>,
}

#[derive(Clone, Copy)]
struct Successor {
    /// The number of steps before it was made.
    step: usize,
    bytes: usize,
}

impl Block {
    /// Whether only the block and the recording's claim hold it: no buffer, and no other graph.
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.allocation) == 2
    }
}

/// Memory for a buffer that is made on a stream that records.
pub(super) fn take(
    stream: &Stream,
    recording: &Mutex<Recording>,
    bytes: usize,
) -> Result<Arc<Allocation>> {
    let roomy = {
        let Recording { blocks, steps, .. } = &mut *recording.lock();
        let fits = bytes..=bytes.saturating_mul(MAX_SLACK);
        let idle = blocks.iter_mut().filter(|block| fits.contains(&block.bytes) && block.is_idle());
        if let Some(block) = idle.min_by_key(|block| block.bytes) {
            if stream.device().info().checked {
                let address = block.allocation.address;
                steps.push(Step::Memory(Command::Unwritten { address, bytes }));
            }
            block.successor = Some(Successor { step: steps.len(), bytes });
            return Ok(block.allocation.clone());
        }
        // Doubling keeps the blocks of ever larger buffers within a few times the largest.
        let outgrown = blocks.iter().filter(|block| block.bytes < bytes && block.is_idle());
        outgrown.map(|block| 2 * block.bytes).fold(bytes, usize::max)
    };
    let allocate = |bytes| Ok((allocate(stream, bytes)?, bytes));
    let (allocation, bytes) = match allocate(roomy) {
        Err(_) if roomy > bytes => allocate(bytes),
        first_try => first_try,
    }?;
    let mut recording = recording.lock();
    claim(&mut recording, &allocation, bytes);
    let first_step = recording.steps.len();
    recording.blocks.push(Block {
        allocation: allocation.clone(),
        bytes,
        first_step,
        successor: None,
    });
    Ok(allocation)
}

fn allocate(stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
    Allocation::new(stream.device(), stream.queue(), bytes as u128)
}

fn claim(recording: &mut Recording, allocation: &Arc<Allocation>, bytes: usize) {
    recording.memory.add(allocation, allocation.address..allocation.address + bytes, true);
}

/// Ends a capture. A buffer that outlives it may be written between replays, so if it has taken a
/// used block, the graph sets its contents aside while the earlier buffers have that block.
pub(super) fn protect_survivors(stream: &Stream, recording: &mut Recording) -> Result<()> {
    // Each with its size, and the step from which it is free.
    let mut spares = Vec::<(Arc<Allocation>, usize, usize)>::new();
    // Each with the step that it precedes.
    let mut copies = Vec::new();
    for block in std::mem::take(&mut recording.blocks) {
        let Some(Successor { step, bytes }) = block.successor else { continue };
        let address = block.allocation.address;
        let starts_as_zeros = matches!(
            recording.steps.get(step),
            Some(Step::Memory(Command::Zero { address: start, bytes: zeroed }))
                if *start == address && *zeroed == bytes
        );
        if block.is_idle() || starts_as_zeros || step == block.first_step {
            continue;
        }
        let free =
            spares.iter().position(|&(_, size, from)| size >= bytes && from <= block.first_step);
        let (spare, size, _) = match free {
            Some(place) => spares.swap_remove(place),
            None => (allocate(stream, bytes)?, bytes, 0),
        };
        claim(recording, &spare, size);
        // compute-sanitizer would report a copy of memory that nothing has written.
        stream.zero_at_once(&block.allocation, bytes)?;
        let copy = |to, from| Command::Copy { direction: Direction::OnDevice, to, from, bytes };
        copies.extend([
            (block.first_step, copy(spare.address, address)),
            (step, copy(address, spare.address)),
        ]);
        spares.push((spare, size, step));
    }
    // The sort is stable, so a spare is emptied before it is filled again.
    copies.sort_by_key(|(step, _)| *step);
    for (step, copy) in copies.into_iter().rev() {
        recording.steps.insert(step, Step::Memory(copy));
    }
    Ok(())
}
