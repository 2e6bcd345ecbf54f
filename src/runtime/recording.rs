//! Device work as data, so that it can be issued at once or kept for a graph.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::LoadedKernel;
use super::claims::Claims;
use super::context::Context;
use super::graph_scratch::Block;
use super::pinned_memory::PinnedUse;
use super::queue::Queue;
use crate::backend::{Direction, KernelCall, Operand};
use crate::error::Result;
use crate::geometry::Plan;

/// Work of the CPU device that is no kernel: a function, and how many tasks it is called for.
pub(crate) type HostWork = (Arc<dyn Fn(usize) + Send + Sync>, usize);

/// One piece of device work.
#[derive(Clone, Copy)]
pub(super) enum Command<'a> {
    Launch {
        kernel: &'a Arc<LoadedKernel>,
        plan: Plan,
        parameters: &'a [&'a [u8]],
        operands: &'a [Operand],
    },
    Copy {
        direction: Direction,
        to: usize,
        from: usize,
        bytes: usize,
    },
    Zero {
        address: usize,
        bytes: usize,
    },
    /// Tells a checked device that the memory is a new buffer's.
    Unwritten {
        address: usize,
        bytes: usize,
    },
    Host(&'a HostWork),
}

impl Command<'_> {
    /// # Safety
    /// The memory that it touches is valid until it has run.
    #[inline]
    pub unsafe fn issue(self, context: &Context, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise; the queue and the kernel's module are alive.
        context.call(|backend| unsafe {
            match self {
                Self::Launch { kernel, plan, parameters, operands } => {
                    queue.note_launch(&kernel.name);
                    let (name, function) = (&*kernel.name, &kernel.function);
                    let call = KernelCall { name, function, plan, parameters, operands };
                    backend.launch(queue.raw, &call)
                }
                Self::Copy { direction, to, from, bytes } => {
                    backend.copy(queue.raw, direction, to, from, bytes)
                }
                Self::Zero { address, bytes } => backend.zero(queue.raw, address, bytes),
                Self::Unwritten { address, bytes } => backend.note_unwritten(address, bytes),
                Self::Host((task, count)) => backend.run_tasks(&**task, *count),
            }
        })
    }
}

/// A unit of storage that is aligned for any kernel parameter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(128))]
pub(crate) struct ParameterBlock([u8; 128]);

/// A copy of one parameter's bytes.
#[derive(Clone)]
pub(super) struct Parameter {
    blocks: Vec<ParameterBlock>,
    len: usize,
}

impl Parameter {
    fn new(bytes: &[u8]) -> Self {
        Self { blocks: bytemuck::pod_collect_to_vec(bytes), len: bytes.len() }
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.blocks)[..self.len]
    }
}

/// A [`Command`] that owns its parts.
#[derive(Clone)]
pub(super) enum Step {
    Launch {
        kernel: Arc<LoadedKernel>,
        plan: Plan,
        parameters: Vec<Parameter>,
        operands: Vec<Operand>,
    },
    Memory(Command<'static>),
    Host(HostWork),
}

impl From<Command<'_>> for Step {
    fn from(command: Command<'_>) -> Self {
        match command {
            Command::Launch { kernel, plan, parameters, operands } => Self::Launch {
                kernel: kernel.clone(),
                plan,
                parameters: parameters.iter().copied().map(Parameter::new).collect(),
                operands: operands.to_vec(),
            },
            Command::Copy { direction, to, from, bytes } => {
                Self::Memory(Command::Copy { direction, to, from, bytes })
            }
            Command::Zero { address, bytes } => Self::Memory(Command::Zero { address, bytes }),
            Command::Unwritten { address, bytes } => {
                Self::Memory(Command::Unwritten { address, bytes })
            }
            Command::Host(work) => Self::Host(work.clone()),
        }
    }
}

/// Captured work, and the memory that it keeps alive.
#[derive(Default)]
pub(super) struct Recording {
    pub steps: Vec<Step>,
    /// Whether it is only looked at, and so may name memory that it cannot keep.
    pub is_never_issued: bool,
    pub memory: Claims,
    pub pinned: Vec<PinnedUse>,
    /// What has been allocated, until the capture ends.
    pub blocks: Vec<Block>,
}

impl Recording {
    pub fn append(&mut self, other: &Self) {
        self.steps.extend_from_slice(&other.steps);
        self.pinned.extend_from_slice(&other.pinned);
        for (allocation, range, writes) in other.memory.ranges() {
            self.memory.add(allocation, range, writes);
        }
    }

    /// # Safety
    /// `self` outlives the work, and no other work uses its memory meanwhile.
    pub unsafe fn issue(&self, context: &Context, queue: &Queue) -> Result<()> {
        self.steps.iter().try_for_each(|step| match step {
            Step::Launch { kernel, plan, parameters, operands } => {
                let parameters: SmallVec<[_; 8]> =
                    parameters.iter().map(Parameter::bytes).collect();
                let launch =
                    Command::Launch { kernel, plan: *plan, parameters: &parameters, operands };
                // SAFETY: the step was a valid command, and `self` has kept its memory.
                unsafe { launch.issue(context, queue) }
            }
            // SAFETY: as above.
            Step::Memory(command) => unsafe { command.issue(context, queue) },
            // SAFETY: as above.
            Step::Host(work) => unsafe { Command::Host(work).issue(context, queue) },
        })
    }
}
