//! The one way to a device: admit the memory, order the stream after its other users, issue.

use std::sync::Arc;

use smallvec::SmallVec;

use super::allocation::{Allocation, Origin};
use super::recording::Command;
use super::region::{Place, Region};
use super::{LoadedKernel, Stream, TileLaunch, guard, tag};
use crate::backend::{ArgName, Direction, Operand};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::geometry::Plan;

/// Work with more slices and views than this allocates when it is submitted.
const INLINE_USES: usize = 32;

/// The memory that one piece of work is about to use.
pub(crate) struct Submission<'a> {
    stream: &'a Stream,
    /// Each allocation, and whether it is written.
    uses: SmallVec<[(&'a Arc<Allocation>, bool); INLINE_USES]>,
    operands: Vec<Operand>,
    /// Whether any thread is capturing or tuning. A stream records only while one is.
    pub(super) is_guarded: bool,
}

impl<'a> Submission<'a> {
    #[inline]
    pub fn new(stream: &'a Stream) -> Self {
        let is_guarded = guard::is_any_active();
        Self { stream, uses: SmallVec::new(), operands: Vec::new(), is_guarded }
    }

    /// Admits a region, and gives the device address of its element zero.
    #[inline]
    pub fn add(&mut self, name: ArgName, region: Region<'a>) -> Result<usize> {
        let place = self.stream.locate(name, &region)?;
        let Place { owner, address, .. } = place;
        if let Some(owner) = owner {
            self.add_allocation(owner, region.writable);
        }
        if self.is_guarded {
            self.stream.claim(name, Region { place, ..region })?;
        }
        if self.stream.device().info().checked {
            let Region { element_size, writable, .. } = region;
            let layout = region.layout();
            self.operands.push(Operand { name, address, element_size, layout, writable });
        }
        Ok(address)
    }

    #[inline]
    pub(super) fn add_allocation(&mut self, allocation: &'a Arc<Allocation>, writes: bool) {
        self.uses.push((allocation, writes));
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// With these parameters and this plan, which is within the device's limits and not empty, the
    /// kernel touches only the memory that was added, and writes only what is writable.
    #[inline]
    pub unsafe fn launch(
        &self,
        kernel: &Arc<LoadedKernel>,
        plan: Plan,
        parameters: &[&[u8]],
    ) -> Result<()> {
        let command = Command::Launch { kernel, plan, parameters, operands: &self.operands };
        // SAFETY: the caller's promise.
        unsafe { self.issue(command) }
    }

    /// Does work that is no kernel, now or in each replay of a graph.
    ///
    /// # Safety
    /// The device is the plain CPU. The work touches only the memory that was added, and writes only
    /// what is writable.
    pub unsafe fn run_on_host(&self, work: super::recording::HostWork) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.issue(Command::Host(&work)) }
    }

    /// # Safety
    /// The command touches only the memory that was added.
    #[inline]
    pub(super) unsafe fn issue(&self, command: Command<'_>) -> Result<()> {
        if self.is_guarded {
            self.stream.refuse_escape()?;
        }
        if let Some(recording) = &self.stream.recording {
            recording.lock().steps.push(command.into());
            return Ok(());
        }
        // SAFETY: the memory is ordered, and an allocation is freed only after its users' work.
        self.ordered(|| unsafe {
            command.issue(self.stream.device().context(), self.stream.queue())
        })
    }

    /// Runs `submit` once the stream follows every conflicting use on other streams.
    #[inline]
    pub(super) fn ordered<R>(&self, submit: impl FnOnce() -> Result<R>) -> Result<R> {
        let (device, queue) = (self.stream.device(), self.stream.queue());
        let shared = device.0.submissions.read();
        if device.context().immediate
            || self.uses.iter().all(|(memory, writes)| memory.users.lock().admit(queue, *writes))
        {
            return submit();
        }
        drop(shared);
        let _exclusive = device.0.submissions.write();
        for (memory, writes) in &self.uses {
            memory.users.lock().join(device.context(), queue, *writes)?;
        }
        submit()
    }
}

impl Stream {
    /// Where a region is as this stream sees it. Memory that it cannot use is an error.
    #[inline]
    pub(super) fn locate<'a>(&'a self, name: ArgName, region: &Region<'a>) -> Result<Place<'a>> {
        if region.place.tag.is_some_and(|tag| self.tag != Some(tag)) {
            return Err(tag::on_another_stream(name));
        }
        if let Some(place) = self.redirects.as_ref().and_then(|table| table.find(region)) {
            return Ok(place);
        }
        match region.place.owner {
            Some(owner) if owner.device == *self.device() => {
                if let Some(recording) = &self.recording
                    && matches!(owner.origin, Origin::Borrowed)
                    && !recording.lock().is_never_issued
                {
                    return Err(outlived_by_a_graph(name));
                }
                Ok(region.place)
            }
            _ => Err(self.misplaced(name, region.device())),
        }
    }

    /// Notes a located region in the graph that this stream records, or else checks that no guard
    /// has it.
    #[cold]
    pub(super) fn claim(&self, name: ArgName, region: Region<'_>) -> Result<()> {
        self.refuse_escape()?;
        let Some(owner) = region.place.owner else { return Ok(()) };
        let Some(recording) = &self.recording else {
            return guard::check_use(name, owner, &region.bytes(), region.writable);
        };
        recording.lock().memory.add(owner, region.bytes(), region.writable);
        Ok(())
    }

    /// Refuses memory that this stream cannot use.
    #[inline]
    pub(crate) fn admit(&self, name: ArgName, region: Region<'_>) -> Result<()> {
        self.locate(name, &region).map(drop)
    }

    #[cold]
    pub(super) fn misplaced(&self, name: ArgName, home: Option<&super::Device>) -> Error {
        let problem = match home {
            None => "is host data; upload it first, or call `run`, which copies it".into(),
            Some(home) => format!("is on {home}, but the stream is on {}", self.device()),
        };
        Error::invalid_argument(name.to_string(), problem)
    }

    /// Sets a packed region's bytes to zero.
    pub(crate) fn zero(&self, region: Region<'_>) -> Result<()> {
        let mut submission = Submission::new(self);
        let address = submission.add(ArgName::named("buffer"), region)?;
        match region.bytes().len() {
            0 => Ok(()),
            // SAFETY: the range is the region's.
            bytes => unsafe { submission.issue(Command::Zero { address, bytes }) },
        }
    }

    /// Sets the start of an allocation to zero now, even if this stream records.
    pub(super) fn zero_at_once(&self, allocation: &Arc<Allocation>, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        assert!(matches!(allocation.origin, Origin::Pool { bytes: held } if bytes <= held));
        let mut submission = Submission::new(self);
        submission.add_allocation(allocation, true);
        let zero = Command::Zero { address: allocation.address, bytes };
        // SAFETY: the range is the allocation's, which is ordered.
        submission.ordered(|| unsafe { zero.issue(self.device().context(), self.queue()) })
    }

    /// Copies between packed regions of one size, of which `to` is an exclusive borrow.
    pub(crate) fn copy_packed(&self, to: Region<'_>, from: Region<'_>) -> Result<()> {
        let bytes = to.bytes().len();
        assert!(to.writable && bytes == from.bytes().len());
        let mut submission = Submission::new(self);
        let to = submission.add(ArgName::named("destination"), to)?;
        let from = submission.add(ArgName::named("source"), from)?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the ranges are the regions', and an exclusive borrow overlaps no other.
        unsafe {
            submission.issue(Command::Copy { direction: Direction::OnDevice, to, from, bytes })
        }
    }
}

#[cold]
fn outlived_by_a_graph(name: ArgName) -> Error {
    let problem = "is borrowed from another library, and a graph would outlive the borrow; \
                   copy it into a buffer";
    Error::invalid_argument(name.to_string(), problem)
}

/// What an argument needs to know to become bytes for one device.
#[doc(hidden)]
pub struct Lowering<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) tiles: TileLaunch<'a>,
}

impl<'a> Lowering<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a Stream) -> Self {
        Self { stream, tiles: TileLaunch::default() }
    }

    /// The device address of an admitted region's element zero.
    #[inline]
    pub(crate) fn address(&self, region: &Region<'_>) -> usize {
        let redirected = self.stream.redirects.as_ref().and_then(|table| table.find(region));
        redirected.unwrap_or(region.place).address
    }

    /// The device that the arguments are for.
    pub fn device(&self) -> &DeviceInfo {
        self.stream.device().info()
    }
}
