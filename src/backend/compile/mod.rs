//! Compiling at run time: tilekit's headers, the cache on disk, and each platform's compiler.

pub(super) mod library;
pub(super) mod rtc;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Once;

use tilekit_compile::includes::{self, Includes};
use tilekit_compile::{Cache, Compiler, Unit, Workdir, cache_folder};

use super::{cpu, cuda, rocm};
use crate::device_info::{DeviceInfo, Platform};
use crate::error::{Error, Result};
use crate::image::Source;

/// A file's name and contents.
pub type File<'a> = (&'a str, &'a [u8]);

/// The digest of tilekit's headers, and the headers.
static LIBRARY: (u64, &[File<'_>]) = include!(concat!(env!("OUT_DIR"), "/tilekit/library.rs"));

/// Sources written for nvcc or hipcc include these, and the platform header has their words. Each
/// is an empty file in the last folder of the search path.
const VENDOR_HEADERS: &[&str] = &["cuda_runtime.h", "hip/hip_runtime.h"];
/// The same for the GPUs' compilers alone, which have no C library.
const C_HEADERS: &[&str] =
    &["assert.h", "float.h", "limits.h", "math.h", "stddef.h", "stdint.h", "stdio.h"];
const STAND_INS: &str = "tilekit-stand-ins";

/// NVRTC refuses a byte order mark, so it reads copies of the user's headers under this folder.
const UNMARKED: &str = "tilekit-unmarked";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One translation unit.
pub struct Job<'a> {
    /// What errors call it.
    pub name: &'a str,
    pub text: &'a str,
    /// Headers that are in memory, under relative names.
    pub files: &'a [File<'a>],
    /// Absolute paths.
    pub include_folders: &'a [PathBuf],
    pub flags: Vec<&'a str>,
}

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
        let job = Job { name: "", text: "", files: &[], include_folders: &[], flags: Vec::new() };
        let includes = Includes::of(job.text, &[], |_| None);
        let staged = Staged { toolchain: self, job: &job, includes: &includes };
        let unit = Unit {
            text: "#include <tilekit/tilekit.hpp>\n".into(),
            flags: staged.flags(),
            ..Unit::default()
        };
        unit.compile(&staged).map(drop).map_err(|error| error.to_string().trim_end().into())
    }

    pub fn compile_embedded(&self, source: &Source) -> Result<Vec<u8>> {
        let Source { name, text, headers, defines, .. } = *source;
        let defines = defines.iter().filter(|(platform, _)| *platform == self.platform);
        let flags = defines.map(|(_, flag)| *flag).collect();
        self.compile(&Job { name, text, files: headers, include_folders: &[], flags })
    }

    /// The image, from the cache if nothing that went into it has changed.
    pub fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        // Opened first, so that it stores nothing if a header is saved from here on.
        let cache = Cache::open(cache_folder());
        // The root is there for headers that are included by their whole path.
        let folders = [job.include_folders, &[PathBuf::new()]].concat();
        let on_disk = |name: &Path| name.is_absolute().then(|| name.into());
        let includes = Includes::of(job.text, &folders, on_disk);
        let staged = Staged { toolchain: self, job, includes: &includes };
        let unit = Unit { text: job.text.into(), flags: staged.flags(), ..Unit::default() };
        let product = if includes.has_computed_names {
            log::info!("not caching {}: a macro names one of its headers", job.name);
            unit.compile(&staged)
        } else {
            cache.compile(&staged, &unit)
        };
        let failure = |error: tilekit_compile::Error| Error::Compile {
            name: job.name.into(),
            messages: error.to_string().replace(UNMARKED, "").trim_end().into(),
        };
        Ok(product.map_err(failure)?.image)
    }
}

/// Code compiled here runs on this card alone, so it may use all that the card has.
fn own_arch(device: &DeviceInfo) -> String {
    match device.platform {
        Platform::Cuda => cuda::compiler::with_own_features(&device.arch),
        Platform::Rocm | Platform::Cpu => device.arch.clone(),
    }
}

/// Tells one release of a compiler from another without starting it, which takes longer than
/// loading a cached kernel does.
pub(super) fn file_identity(path: &Path) -> String {
    let stamp = fs::metadata(path).map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
    format!("{:?} {:?}", path.canonicalize().ok(), stamp.ok())
}

/// Where the copy of a file or folder goes, relative to the work folder and never outside it.
fn unmarked(path: &Path) -> PathBuf {
    let plain = includes::without_detours(path);
    let names = plain.components().filter(|part| matches!(part, Component::Normal(_)));
    Path::new(UNMARKED).join(PathBuf::from_iter(names))
}

/// A compiler that first writes the headers in memory to its work folder.
struct Staged<'a> {
    toolchain: &'a Toolchain,
    job: &'a Job<'a>,
    includes: &'a Includes,
}

impl Staged<'_> {
    /// Where the job's files go: deep enough that no `..` in their names leaves the work folder.
    fn root(&self) -> PathBuf {
        let climb = |(name, _): &File<'_>| {
            Path::new(name).components().filter(|part| *part == Component::ParentDir).count()
        };
        std::iter::repeat_n("_", self.job.files.iter().map(climb).max().unwrap_or(0)).collect()
    }

    fn reads_copies(&self) -> bool {
        self.toolchain.platform == Platform::Cuda
            && self.includes.headers().any(|header| header.contents.starts_with(BYTE_ORDER_MARK))
    }

    fn flags(&self) -> Vec<OsString> {
        let (root, stand_ins) = (Path::new(".").join(self.root()), PathBuf::from(STAND_INS));
        let copies = self.job.include_folders.iter().filter(|_| self.reads_copies());
        let copies: Vec<_> = copies.map(|folder| unmarked(folder)).collect();
        let users = copies.iter().chain(self.job.include_folders);
        let folders = [&root].into_iter().chain(users).chain([&stand_ins]);
        let search = folders.map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()]));
        search.chain(self.job.flags.iter().map(OsString::from)).collect()
    }

    fn write_headers(&self, work: &Path) -> io::Result<()> {
        let write_at = |path: PathBuf, contents: &[u8]| {
            fs::create_dir_all(path.parent().unwrap_or(work))?;
            fs::write(path, contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(contents))
        };
        let write =
            |folder: &Path, (name, contents): File<'_>| write_at(folder.join(name), contents);
        for header in self.includes.headers().filter(|_| self.reads_copies()) {
            write_at(work.join(unmarked(&header.name)), &header.contents)?;
        }
        let lacking = if self.toolchain.platform == Platform::Cpu { &[] } else { C_HEADERS };
        let mut stand_ins = VENDOR_HEADERS.iter().chain(lacking);
        stand_ins.try_for_each(|name| write(&work.join(STAND_INS), (name, b"")))?;
        LIBRARY.1.iter().try_for_each(|&file| write(work, file))?;
        self.job.files.iter().try_for_each(|&file| write(&work.join(self.root()), file))
    }

    /// Adds the user's headers to those that the compiler listed, if it listed any.
    fn list_headers(&self, work: &Path) -> io::Result<()> {
        let mut list = b"\n".to_vec();
        for header in self.includes.headers() {
            for &byte in header.name.as_os_str().as_encoded_bytes() {
                list.extend(matches!(byte, b' ' | b'#').then_some(b'\\'));
                list.extend((byte == b'$').then_some(b'$'));
                list.push(byte);
            }
            list.push(b'\n');
        }
        let path = work.join(Workdir::DEPFILE);
        fs::File::options().create(true).append(true).open(path)?.write_all(&list)
    }
}

impl Compiler for Staged<'_> {
    fn arch(&self) -> &str {
        self.toolchain.compiler.arch()
    }

    /// It covers the headers as they are found now, so a new one that hides an old one counts.
    fn identity(&self) -> String {
        let in_memory = self.job.files.iter().map(|&(name, contents)| (Path::new(name), contents));
        let on_disk = self.includes.headers().map(|header| (&*header.name, &*header.contents));
        let headers = includes::digest(in_memory.chain(on_disk));
        format!("{} {:x} {headers:x}", self.toolchain.compiler.identity(), LIBRARY.0)
    }

    fn compile(&self, work: &Workdir) -> tilekit_compile::Result<()> {
        log::info!("compiling {} for {}", self.job.name, self.arch());
        // A machine that only runs programs has no build to do this.
        static PRUNED: Once = Once::new();
        PRUNED.call_once(|| Cache::open(cache_folder()).prune());
        self.write_headers(&work.path)?;
        self.toolchain.compiler.compile(work)?;
        Ok(self.list_headers(&work.path)?)
    }
}
