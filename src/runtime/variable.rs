//! The `__device__` and `__constant__` variables of loaded code.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::allocation::{Allocation, Origin};
use super::region::{Place, Region};
use super::{Device, Module, Slice, Stream, Submission};
use crate::backend::ArgName;
use crate::error::{Error, Result};

/// A `__device__` or `__constant__` variable, as elements of `T`. It keeps its code loaded.
///
/// Its reads and writes are ordered with each other and with the launches of that code, on any stream.
#[derive(Clone)]
pub struct Variable<T> {
    name: Arc<str>,
    memory: Arc<Allocation>,
    address: usize,
    len: usize,
    /// Held by whoever queues several steps that no write may come between.
    pub(crate) turn: Arc<Mutex<()>>,
    element: PhantomData<T>,
}

impl<T: Pod> Variable<T> {
    /// Its elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Sets its first elements, as `cudaMemcpyToSymbol` does.
    pub fn write(&self, stream: &Stream, values: &[T]) -> Result<()> {
        let write = || {
            self.check_room("values", values.len())?;
            self.copy_from(stream, &stream.upload(values)?)
        };
        write().map_err(|error| error.in_op(&*self.name))
    }

    /// The same from the device's memory, which a graph can capture.
    pub fn copy_from<'a>(&self, stream: &Stream, source: impl Into<Slice<'a, T>>) -> Result<()> {
        let source = source.into();
        let copy = || {
            self.check_room("source", source.len())?;
            let _turn = self.turn.lock();
            stream.copy_packed(self.region(source.len(), true), source.region())
        };
        copy().map_err(|error| error.in_op(&*self.name))
    }

    /// Waits for the work that writes it, and gives its elements.
    pub fn read(&self, stream: &Stream) -> Result<Vec<T>> {
        let read = || {
            let mut copy = stream.scratch::<T>(self.len)?;
            stream.copy_packed(copy.as_slice_mut().region(), self.region(self.len, false))?;
            stream.download(&copy)
        };
        read().map_err(|error| error.in_op(&*self.name))
    }

    /// The two are of one size, and in different modules.
    pub(crate) fn assign(&self, stream: &Stream, other: &Self) -> Result<()> {
        stream.copy_packed(self.region(self.len, true), other.region(other.len, false))
    }

    /// The same bytes as other elements.
    pub(crate) fn cast<U: Pod>(self) -> Result<Variable<U>> {
        let (Self { name, memory, address, turn, .. }, bytes) =
            (self.clone(), self.len * size_of::<T>());
        let Some(len) =
            bytes.checked_div(size_of::<U>()).filter(|len| len * size_of::<U>() == bytes)
        else {
            let (element, size) = (std::any::type_name::<U>(), size_of::<U>());
            let problem = format!(
                "is `{name}`, whose {bytes} bytes are no whole number of `{element}`, of {size}"
            );
            return Err(Error::invalid_argument("name", problem));
        };
        Ok(Variable { name, memory, address, len, turn, element: PhantomData })
    }

    /// The symbols that a name such as `filters::taps` may have: without `static`, and with.
    pub(crate) fn symbols_of(name: &str) -> [String; 2] {
        let parts = Vec::from_iter(name.split("::").map(|part| format!("{}{part}", part.len())));
        match &parts[..] {
            [scopes @ .., last] if !scopes.is_empty() => {
                ["", "L"].map(|linkage| format!("_ZN{}{linkage}{last}E", scopes.concat()))
            }
            _ => [name.into(), format!("_ZL{}", parts.concat())],
        }
    }

    fn check_room(&self, argument: &str, len: usize) -> Result<()> {
        if len <= self.len {
            return Ok(());
        }
        let problem = format!("has {len} elements, but the variable has {}", self.len);
        Err(Error::invalid_argument(argument, problem))
    }

    fn region(&self, len: usize, writable: bool) -> Region<'_> {
        let place = Place::new(Some(&self.memory), self.address);
        Region { writable, ..Slice::<T>::new(place, len).region() }
    }
}

impl<T> fmt::Debug for Variable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variable").field("name", &self.name).field("len", &self.len).finish()
    }
}

impl Module {
    /// `device` is the one that it is loaded on. Errors call the variable `name`.
    pub fn variable(
        self: &Arc<Self>,
        device: &Device,
        name: &str,
        symbol: &str,
    ) -> Result<Option<Variable<u8>>> {
        // SAFETY: `self` keeps the module loaded.
        let place = self.context.call(|backend| unsafe { backend.variable(self.raw, symbol) })?;
        let Some(place) = place else { return Ok(None) };
        let mut shared = self.variables.get_or_init(Default::default).lock();
        let memory = match shared.upgrade() {
            Some(memory) => memory,
            None => {
                // No one has kept track of the launches so far.
                self.context.synchronize_all()?;
                let origin = Origin::Foreign { _owner: Box::new(self.clone()), waits: true };
                Allocation::foreign(device, device.stream()?.queue(), origin)
            }
        };
        *shared = Arc::downgrade(&memory);
        let (name, address, len) = (name.into(), place.start, place.len());
        Ok(Some(Variable {
            name,
            memory,
            address,
            len,
            turn: Arc::default(),
            element: PhantomData,
        }))
    }

    /// What a launch must be ordered with.
    #[inline]
    pub fn variables(&self) -> Option<Arc<Allocation>> {
        self.variables.get()?.lock().upgrade()
    }
}

impl<'a> Submission<'a> {
    /// A kernel may write any variable of its module.
    #[inline]
    pub fn add_variables(&mut self, memory: &'a Option<Arc<Allocation>>) -> Result<()> {
        let Some(memory) = memory else { return Ok(()) };
        let none = Slice::<u8>::new(Place::new(Some(memory), memory.address), 0);
        self.add(ArgName::named("variables"), Region { writable: true, ..none.region() }).map(drop)
    }
}
