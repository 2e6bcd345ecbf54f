//! Code that was compiled or read at run time, loaded on one device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::function::{Function, Functor, Handle};
use super::image::Contents;
use super::signature::Parameter;
use super::source::{self, FunctorEntry, Source};
use crate::backend::compile::Toolchain;
use crate::error::{Error, Result};
use crate::runtime::{self, Device, LoadedKernel};

/// Kernels that are loaded on one device. They stay loaded while any handle to one, or a graph that
/// launches one, lives.
///
/// # The promise
/// Making a module is `unsafe`, and launching its kernels is safe. The caller vouches for the code
/// and for every launch that the program makes of it: with those arguments and that plan, whatever
/// the buffers hold, a kernel touches only its arguments' elements and its shared memory, writes
/// only what was passed as mutable, and has no data race. Where a kernel trusts a length or a
/// geometry, keep its handle private, behind a function that checks them.
#[derive(Clone)]
pub struct Module {
    name: String,
    device: Device,
    code: Arc<runtime::Module>,
    /// `None` where the image does not list them.
    symbols: Option<Vec<String>>,
    signatures: Vec<(String, String)>,
    functors: Vec<FunctorEntry>,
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
        Ok(Self { functors: source.functors.clone(), ..module })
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
        // An editor may have put a byte order mark before PTX.
        let image = image.strip_prefix("\u{feff}".as_bytes()).unwrap_or(image);
        let Contents { platform, kernels, signatures } = Contents::of(image)
            .map_err(|problem| Error::invalid_argument("image", problem).in_op(name))?;
        if platform != device.info().platform {
            let reason = format!("it is {platform} code, which {device} does not run");
            return Err(Error::no_image(reason).in_op(name));
        }
        // SAFETY: the caller's promise.
        let code = unsafe { device.load_module(image) }.map_err(|error| error.in_op(name))?;
        let (name, device) = (name.into(), device.clone());
        Ok(Self { name, device, code, symbols: kernels, signatures, functors: Vec::new() })
    }

    /// The `extern "C" __global__` function of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut kernel = self.code.kernel(name, name)?.ok_or_else(|| self.no_function(name))?;
        // Only a generated entry waits for the kernel before it.
        kernel.function.waits_for_predecessor = false;
        let signature = self.signatures.iter().find(|(function, _)| function == name);
        let parameters = signature.map(|(_, text)| Parameter::list(text));
        if kernel.function.parameter_sizes.is_none() && parameters.is_none() {
            let driver = &self.device.info().driver;
            log::warn!(
                "the {driver} driver lists no parameters, so those of `{name}` go unchecked"
            );
        }
        Ok(Function::new(self.handle(kernel), parameters))
    }

    /// A functor, by the name that [`Source::functor`] was given.
    pub fn functor(&self, name: &str) -> Result<Functor> {
        let unknown = || {
            let known = listing(self.functors.iter().map(|entry| &entry.name));
            let problem = format!("is `{name}`, but the functors given to its source are {known}");
            Error::invalid_argument("name", problem).in_op(&self.name)
        };
        let entry = self.functors.iter().find(|entry| entry.name == name).ok_or_else(unknown)?;
        let kernel = self.code.kernel(name, &entry.symbol)?.ok_or_else(unknown)?;
        Ok(Functor::new(self.handle(kernel), entry.args))
    }

    fn handle(&self, kernel: LoadedKernel) -> Handle {
        Handle { device: self.device.clone(), kernel: Arc::new(kernel) }
    }

    fn no_function(&self, name: &str) -> Error {
        let (symbols, mangled) = (self.symbols.iter().flatten(), format!("{}{name}", name.len()));
        let is_entry = |symbol: &String| self.functors.iter().any(|entry| entry.symbol == *symbol);
        let problem = if self.functors.iter().any(|entry| entry.name == name) {
            "which is a functor; ask `functor` for it".into()
        } else if symbols
            .clone()
            .any(|symbol| symbol.starts_with("_Z") && symbol.contains(&mangled))
        {
            "which has a C++ name; declare it `extern \"C\"`".into()
        } else if self.symbols.is_some() {
            format!("but its functions are {}", listing(symbols.filter(|symbol| !is_entry(symbol))))
        } else {
            "but it has no `extern \"C\" __global__` function of that name".into()
        };
        Error::invalid_argument("name", format!("is `{name}`, {problem}")).in_op(&self.name)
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
