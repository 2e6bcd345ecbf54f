//! Source text with its settings, and the translation unit that they make.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use tilekit_model::cpp::{self, Declarations};
use tilekit_model::wire::Wire;

use super::signature;
use crate::backend::DeviceName;
use crate::backend::compile::{Job, Toolchain, named};
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::kernel::KernelArgs;

/// Every device takes a block of this many threads, and none takes more.
const MAX_THREADS: u32 = 1024;

/// The defines have a file to themselves, so that no value can run on into the source.
const DEFINES: &str = "tilekit-defines";

/// C++ device code, and what to compile it with.
///
/// `<tilekit/tilekit.hpp>` comes before the text, so the usual CUDA and HIP words need no header.
#[derive(Debug, Clone)]
pub struct Source {
    pub(super) name: String,
    text: String,
    defines: Vec<(String, String)>,
    include_folders: Vec<PathBuf>,
    flags: Vec<(Platform, String)>,
    twins: Vec<&'static Wire>,
    pub(super) functors: Vec<FunctorEntry>,
    functions: Vec<String>,
}

/// A functor that gets an entry.
#[derive(Debug, Clone)]
pub(super) struct FunctorEntry {
    pub name: String,
    pub symbol: String,
    pub args: &'static Wire,
    bounds: (u32, u32),
}

impl Source {
    /// Source text. Messages and reports give `name` as its file's name.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            defines: Vec::new(),
            include_folders: Vec::new(),
            flags: Vec::new(),
            twins: Vec::new(),
            functors: Vec::new(),
            functions: Vec::new(),
        }
    }

    /// A file's text as it is now. It can include the files beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = String::from_utf8_lossy(&read_file(path)?).into_owned();
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        Ok(Self::new(path.to_string_lossy(), text).include_dir(folder.unwrap_or(Path::new("."))))
    }

    /// Defines a macro for the text and its headers. A later value replaces an earlier one.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let name = name.into();
        self.defines.retain(|(earlier, _)| *earlier != name);
        self.defines.push((name, value.to_string()));
        self
    }

    /// Adds a folder to look for headers in.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_folders.push(folder.into());
        self
    }

    /// Passes one flag to one platform's compiler, such as `--use_fast_math` to NVRTC.
    pub fn flag(mut self, platform: Platform, flag: impl Into<String>) -> Self {
        self.flags.push((platform, flag.into()));
        self
    }

    /// Declares the C++ twin of a struct or enum, for a plain function to take.
    pub fn declare<T: KernelArgs>(mut self) -> Self {
        self.twins.push(T::WIRE);
        self
    }

    /// Compiles a function with the rest, by a name such as `reduce<float, 256>`.
    /// [`Module::function`](super::Module::function) would else compile the source again for it, and an image from
    /// [`compile_for`](Self::compile_for) would lack it.
    pub fn function(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if !self.functions.iter().any(|earlier| named::id_of(earlier) == named::id_of(&name)) {
            self.functions.push(name);
        }
        self
    }

    /// Declares the twin of `A`, and makes an entry that calls the functor `name` with it. The name
    /// is a C++ type, such as `Scale<float>`; [`Module::functor`](super::Module::functor) takes it.
    pub fn functor<A: KernelArgs>(self, name: impl Into<String>) -> Self {
        self.bounded_functor::<A>(name, MAX_THREADS, 1)
    }

    /// [`functor`](Self::functor) with launch bounds. Fewer threads leave each more registers.
    pub fn bounded_functor<A: KernelArgs>(
        mut self,
        name: impl Into<String>,
        max_threads: u32,
        min_blocks: u32,
    ) -> Self {
        let (name, symbol) = (name.into(), format!("tilekit_functor_{}", self.functors.len()));
        let bounds = (max_threads, min_blocks);
        self.functors.push(FunctorEntry { name, symbol, args: A::WIRE, bounds });
        self.declare::<A>()
    }

    /// Compiles for an architecture, with no need of such a card: a cubin for `sm_90a`, PTX for
    /// `compute_80`, a code object for `gfx942`, or a library for a CPU device's name.
    /// [`Module::load`](super::Module::load) takes each.
    pub fn compile_for(&self, arch: &str) -> Result<Vec<u8>> {
        let is_cpu = |name: DeviceName| name.platform == Platform::Cpu;
        let platform = match arch {
            _ if arch.starts_with("sm_") || arch.starts_with("compute_") => Platform::Cuda,
            _ if arch.starts_with("gfx") => Platform::Rocm,
            _ if arch.parse().is_ok_and(is_cpu) => Platform::Cpu,
            _ => {
                let problem =
                    format!("is `{arch}`; write such as sm_90a, compute_80, gfx942 or cpu");
                return Err(Error::invalid_argument("arch", problem).in_op(&self.name));
            }
        };
        self.compile(platform, Toolchain::find(platform, arch))
    }

    pub(super) fn compile(
        &self,
        platform: Platform,
        toolchain: Result<Toolchain, String>,
    ) -> Result<Vec<u8>> {
        let name = &self.name;
        let parts = || Ok((self.unit()?, self.define_lines()?, self.absolute_folders()?));
        let (text, defines, folders) = parts().map_err(|error: Error| error.in_op(name))?;
        let flags = self.flags.iter().filter(|(only, _)| *only == platform);
        let toolchain =
            toolchain.map_err(|messages| Error::Compile { name: name.clone(), messages })?;
        let image = toolchain.compile(&Job {
            name,
            text: &text,
            files: &[(DEFINES, defines.as_bytes())],
            include_folders: &folders,
            flags: flags.map(|(_, flag)| flag.as_str()).collect(),
            passes: Some(signature::passes),
        });
        image.map_err(|error| self.with_functor_names(error))
    }

    /// A message about an entry names its functor.
    fn with_functor_names(&self, mut error: Error) -> Error {
        if let Error::Compile { messages, .. } = &mut error {
            for FunctorEntry { name, symbol, .. } in &self.functors {
                *messages = messages.replace(&format!("`{symbol}`"), &format!("`{name}`"));
            }
        }
        error
    }

    /// The defines come after tilekit's headers, in which a macro `T` or `N` would do harm.
    fn unit(&self) -> Result<String> {
        if let Some(at) = self.text.find('\0') {
            let problem = format!("has a NUL at byte {at}; source must be UTF-8 text");
            return Err(Error::invalid_argument("text", problem));
        }
        let mut twins = Declarations::default();
        let clash = |problem| Error::invalid_argument("types", format!("clash: {problem}"));
        self.twins.iter().try_for_each(|wire| twins.add(wire)).map_err(clash)?;
        let mut unit = format!(
            "#include <tilekit/tilekit.hpp>\n{}{}#include \"{DEFINES}\"\n{}{}\n\n",
            twins.text(),
            signature::prologue(&self.twins),
            first_line_of(&self.name),
            self.text.trim_start_matches('\u{feff}'),
        );
        for (index, entry) in self.functors.iter().enumerate() {
            let FunctorEntry { name, symbol, args, bounds } = entry;
            if self.functors[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Error::invalid_argument("functor", format!("names `{name}` twice")));
            }
            if !(1..=MAX_THREADS).contains(&bounds.0) || bounds.1 == 0 {
                let problem = format!(
                    "of `{name}` are {bounds:?}; `max_threads` is 1 to {MAX_THREADS}, and \
                     `min_blocks` at least 1"
                );
                return Err(Error::invalid_argument("bounds", problem));
            }
            unit += &first_line_of(&format!("the entry of the functor {name}"));
            unit += &cpp::entry(symbol, *bounds, name, args);
        }
        for name in &self.functions {
            if !cpp::is_function_name(name) {
                let problem =
                    format!("is {name:?}, which is not a name such as `ops::reduce<float, 256>`");
                return Err(Error::invalid_argument("function", problem));
            }
            unit += &first_line_of(&format!("the function {name}"));
            unit += &signature::of_named(name);
        }
        Ok(unit)
    }

    fn define_lines(&self) -> Result<String> {
        let line = |(name, value): &(String, String)| {
            let is_word =
                name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            let problem = if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
                format!("has the name {name:?}, which is not an identifier")
            } else if value.contains(['\n', '\r', '\0']) || value.trim_end().ends_with('\\') {
                format!("gives {name} the value {value:?}, which is not one whole line")
            } else {
                return Ok(format!("#define {name} {value}\n"));
            };
            Err(Error::invalid_argument("define", problem))
        };
        self.defines.iter().map(line).collect()
    }

    fn absolute_folders(&self) -> Result<Vec<PathBuf>> {
        let absolute = |folder: &PathBuf| {
            fs::read_dir(folder).and_then(|_| std::path::absolute(folder)).map_err(|error| {
                Error::File {
                    path: folder.clone(),
                    problem: format!("cannot include from it: {error}"),
                }
            })
        };
        self.include_folders.iter().map(absolute).collect()
    }
}

/// Makes the next line the first of a file of this name.
fn first_line_of(name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    format!("#line 1 \"{name}\"\n")
}

/// Refuses a pipe or a device, which might never end.
pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let failure = |problem: String| Error::File { path: path.into(), problem };
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(failure("is not a file".into()));
    }
    fs::read(path).map_err(|error| failure(error.to_string()))
}
