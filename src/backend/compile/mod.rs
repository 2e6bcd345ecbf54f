//! Compiling at run time: tilekit's headers, the cache on disk, and each platform's compiler.

pub(super) mod library;
pub mod named;
pub(super) mod rtc;
mod staged;

use std::path::PathBuf;

pub(super) use tilekit_compile::settings::file_identity;
use tilekit_compile::{Cache, Compiler, cache_folder};

use self::staged::{Staged, UNMARKED};
use super::{cpu, cuda, rocm};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::image::Source;

/// A file's name and contents.
pub type File<'a> = (&'a str, &'a [u8]);

/// One translation unit.
#[derive(Default)]
pub struct Job<'a> {
    /// What errors call it.
    pub name: &'a str,
    pub text: &'a str,
    /// Headers that are in memory, under relative names.
    pub files: &'a [File<'a>],
    /// Absolute paths.
    pub include_folders: &'a [PathBuf],
    pub flags: Vec<&'a str>,
    /// For a text that may take several tries. The cache keeps only the last image.
    pub passes: Option<Passes>,
}

/// Makes the image of a text, given a way to compile that text with more lines after it.
pub type Passes = fn(&str, Pass<'_>) -> tilekit_compile::Result<Vec<u8>>;
pub type Pass<'a> = &'a dyn Fn(&str) -> tilekit_compile::Result<Vec<u8>>;

/// A platform's run-time compiler, set for one architecture. Finding it neither loads nor runs it.
pub struct Toolchain {
    platform: Platform,
    compiler: Box<dyn Compiler>,
}

impl Toolchain {
    /// Fails with the cause and the fix.
    pub fn find(platform: Platform, arch: &str) -> Result<Self, String> {
        let compiler = match platform {
            Platform::Cuda => cuda::compiler::find(arch),
            Platform::Rocm => rocm::compiler::find(arch),
            Platform::Cpu => cpu::compiler::find(arch),
        }?;
        Ok(Self { platform, compiler })
    }

    pub fn for_device(device: &DeviceInfo) -> Result<Self, String> {
        Self::find(device.platform, &own_arch(device))
    }

    /// The compiler for a kernel's embedded source, if the kernel allows this device.
    pub fn for_embedded(device: &DeviceInfo, source: &Source) -> Result<Self, String> {
        let (platform, arch) = (device.platform.to_string(), own_arch(device));
        match source.archs.iter().find(|list| !tilekit_model::archs::allow(list, &platform, &arch))
        {
            Some(list) => Err(format!("its `archs` limit it to {}", list.join(", "))),
            None => Self::find(device.platform, &arch),
        }
    }

    /// Compiles an empty unit, past the cache, to see that the compiler runs.
    pub fn try_out(&self) -> Result<(), String> {
        let job = Job { text: "#include <tilekit/tilekit.hpp>\n", ..Job::default() };
        let outcome = Staged::new(self, &job).and_then(|staged| staged.unit().compile(&staged));
        outcome.map(drop).map_err(|error| error.to_string().trim_end().into())
    }

    pub fn compile_embedded(&self, source: &Source) -> Result<Vec<u8>> {
        let Source { name, text, headers, defines, .. } = *source;
        let defines = defines.iter().filter(|(platform, _)| *platform == self.platform);
        let flags = defines.map(|(_, flag)| *flag).collect();
        self.compile(&Job { name, text, files: headers, flags, ..Job::default() })
    }

    /// The image, from the cache if nothing that went into it has changed.
    pub fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let failure = |error: tilekit_compile::Error| Error::Compile {
            name: job.name.into(),
            messages: error.to_string().replace(UNMARKED, "").trim_end().into(),
        };
        // Opened first, so that it stores nothing if a header is saved from here on.
        let cache = Cache::open(cache_folder()).map_err(failure)?;
        let image = Staged::new(self, job).and_then(|staged| staged.image(&cache));
        if cache.has_grown() {
            cache.prune();
        }
        image.map_err(failure)
    }
}

/// Code compiled here runs on this card alone, so it may use all that the card has.
fn own_arch(device: &DeviceInfo) -> String {
    match device.platform {
        Platform::Cuda => cuda::compiler::with_own_features(&device.arch),
        Platform::Rocm => device.arch.clone(),
        Platform::Cpu => device.id.clone(),
    }
}
