//! Code that was compiled or read at run time, loaded on one device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;
use tilekit_model::cpp;

use super::function::{Function, Functor, Handle, plain_name};
use super::image::demangled;
use super::loaded::LoadedImage;
use super::source::{self, FunctorEntry, Source};
use crate::backend::compile::{Toolchain, named};
use crate::error::{Error, Result};
use crate::kernel::KernelArgs;
use crate::runtime::{Device, SliceMut, Variable};

/// Kernels that are loaded on one device. They stay loaded while any handle to one, or a graph that
/// launches one, lives.
///
/// # The promise
/// Making a module is `unsafe`, and launching its kernels is safe. The caller vouches for the code
/// and for every launch that the program makes of it: with those arguments and that plan, whatever
/// the buffers hold, a kernel touches only its arguments' elements and its shared memory, writes
/// only what was passed as mutable, leaves each `bool` 0 or 1, and has no data race. Where a kernel
/// trusts a length or a geometry, keep its handle private, behind a function that checks them.
#[derive(Clone)]
pub struct Module {
    name: String,
    device: Device,
    /// The first, and one for each function that has been compiled since.
    images: Arc<Mutex<Vec<Arc<LoadedImage>>>>,
    source: Option<Arc<Source>>,
}

impl Module {
    /// Compiles a source for the device, or takes the result from the cache on disk.
    ///
    /// # Safety
    /// See [the promise](Self#the-promise).
    pub unsafe fn compile(device: &Device, source: &Source) -> Result<Self> {
        let image = source.compile(device.info().platform, Toolchain::for_device(device.info()))?;
        // SAFETY: the caller's promise.
        let module = unsafe { Self::from_image(device, &source.name, &image) }?;
        Ok(Self { source: Some(source.clone().into()), ..module })
    }

    /// Loads a file of PTX, a cubin, a fatbin, an AMD code object or a bundle of them, or what
    /// [`Source::compile_for`] made for a CPU device.
    ///
    /// # Safety
    /// See [the promise](Self#the-promise). A file of the wrong kind, or one cut short, is an error,
    /// but damage to its instructions cannot be told from other code.
    pub unsafe fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let image = source::read_file(path)?;
        // SAFETY: the caller's promise.
        unsafe { Self::from_image(device, &path.to_string_lossy(), &image) }
    }

    /// [`load`](Self::load) from memory. Errors call the image `name`.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn from_image(device: &Device, name: &str, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let image = unsafe { LoadedImage::new(device, image, &[]) }.map_err(|it| it.in_op(name))?;
        let images = Arc::new(Mutex::new(vec![image.into()]));
        Ok(Self { name: name.into(), device: device.clone(), images, source: None })
    }

    /// A `__global__` function, by its name in C++: `scale`, `ops::scale` or `reduce<float, 256>`.
    ///
    /// For a template's instance the source is compiled again, unless [`Source::function`] has named it.
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut images = self.images.lock();
        if let Some(function) = self.function_in(&images[0], name, name, name)? {
            return Ok(function);
        }
        let first = images[0].clone();
        let refusal = |more: &str| self.no_function(&first, name, more);
        let is_it = |symbol: &&String| named::unspaced(&demangled(symbol)) == named::unspaced(name);
        let symbols = Vec::from_iter(first.symbols.iter().flatten().filter(is_it));
        if symbols.len() > 1 {
            let problem =
                format!("is `{name}`, which is overloaded; give each overload a name of its own");
            return Err(Error::invalid_argument("name", problem).in_op(&self.name));
        }
        let is_known = images.iter().any(|image| image.named(name).is_some());
        let is_functor = self.functors().iter().any(|entry| entry.name == name);
        if let Some(source) = self.source.as_deref()
            && !is_known
            && !is_functor
            && cpp::is_function_name(name)
        {
            let info = self.device.info();
            let image = match source
                .clone()
                .function(name)
                .compile(info.platform, Toolchain::for_device(info))
            {
                Err(Error::Compile { .. }) if !name.contains('<') => return Err(refusal("")),
                Err(Error::Compile { messages, .. }) => {
                    return Err(refusal(&format!(
                        "; asked for it, the compiler says:\n{messages}"
                    )));
                }
                compiled => compiled?,
            };
            // SAFETY: whoever made the module vouched for its source.
            let image = unsafe { LoadedImage::new(&self.device, &image, &images) };
            images.push(image.map_err(|error| error.in_op(name))?.into());
        }
        let found = match images.iter().find_map(|image| Some((image, image.named(name)?))) {
            Some((image, (symbol, id))) => self.function_in(image, name, symbol, id)?,
            None => match symbols[..] {
                [symbol] => self.function_in(&first, name, symbol, symbol)?,
                _ => None,
            },
        };
        found.ok_or_else(|| refusal(""))
    }

    /// A functor, by the name that [`Source::functor`] was given.
    pub fn functor(&self, name: &str) -> Result<Functor> {
        let unknown = || {
            let known = listing(self.functors().iter().map(|entry| &entry.name));
            let problem = format!("is `{name}`, but the functors given to its source are {known}");
            Error::invalid_argument("name", problem).in_op(&self.name)
        };
        let entry = self.functors().iter().find(|entry| entry.name == name).ok_or_else(unknown)?;
        let image = self.images.lock()[0].clone();
        let kernel = image.code.kernel(name, &entry.symbol)?.ok_or_else(unknown)?.into();
        Ok(Functor::new(Handle { device: self.device.clone(), kernel, image }, entry.args))
    }

    /// A `__device__` or `__constant__` variable, by its name in C++. `T` is checked against its elements as
    /// a slice is against a pointer, unless another compiler made the image.
    pub fn variable<T: Pod + KernelArgs>(&self, name: &str) -> Result<Variable<T>> {
        let images = self.images.lock();
        let refusal = |problem| Error::invalid_argument("name", format!("is `{name}`, {problem}"));
        let all =
            || images.iter().flat_map(|image| image.variables.iter().map(move |it| (image, it)));
        let found = || {
            let Some((image, (_, variable))) = all().find(|(_, (own, _))| own == name) else {
                // A container of several images lists none.
                let symbols = Variable::<T>::symbols_of(name)
                    .into_iter()
                    .filter(|_| images[0].symbols.is_none());
                let mut found = symbols
                    .filter_map(|it| images[0].code.variable(&self.device, name, &it).transpose());
                let known = || listing(all().map(|(_, (name, _))| name));
                return found
                    .next()
                    .ok_or_else(|| refusal(format!("but its variables are {}", known())))??
                    .cast();
            };
            match image.type_of(name) {
                Some(taken) if taken[0].refusal(SliceMut::<T>::WIRE).is_some() => {
                    let element = taken[0].name.strip_suffix('*').unwrap_or(&taken[0].name);
                    Err(refusal(format!("which holds `{element}`, not `{}`", plain_name(T::WIRE))))
                }
                _ => variable.clone().cast(),
            }
        };
        found().map_err(|error| error.in_op(&self.name))
    }

    fn functors(&self) -> &[FunctorEntry] {
        self.source.as_ref().map_or(&[], |source| &source.functors)
    }

    /// `id` is what its signature goes by.
    fn function_in(
        &self,
        image: &Arc<LoadedImage>,
        name: &str,
        symbol: &str,
        id: &str,
    ) -> Result<Option<Function>> {
        let Some(mut kernel) = image.code.kernel(name, symbol)? else { return Ok(None) };
        // Only a generated entry waits for the kernel before it.
        kernel.function.waits_for_predecessor = false;
        let parameters = image.parameters(id);
        if kernel.function.parameter_sizes.is_none() && parameters.is_none() {
            let driver = &self.device.info().driver;
            log::warn!(
                "the {driver} driver lists no parameters, so those of `{name}` go unchecked"
            );
        }
        let (device, kernel, image) = (self.device.clone(), kernel.into(), image.clone());
        Ok(Some(Function::new(Handle { device, kernel, image }, parameters)))
    }

    fn no_function(&self, image: &LoadedImage, name: &str, more: &str) -> Error {
        let problem = match &image.symbols {
            _ if self.functors().iter().any(|it| it.name == name) => {
                "which is a functor; ask `functor` for it".into()
            }
            Some(symbols) => {
                let names = symbols.iter().map(|symbol| demangled(symbol));
                let names = Vec::from_iter(names.filter(|name| !name.starts_with("tilekit_f")));
                format!(
                    "but its functions are {}, and any template's when named with its arguments",
                    listing(names.iter())
                )
            }
            None => "but it has no `__global__` function of that symbol".into(),
        };
        Error::invalid_argument("name", format!("is `{name}`, {problem}{more}")).in_op(&self.name)
    }
}

fn listing<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    names.sort();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("name", &self.name).field("on", &self.device).finish()
    }
}
