//! A run-time compiler with all that a job needs in its work folder.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use tilekit_compile::includes::{self, C_HEADERS, Includes};
use tilekit_compile::stand_ins::Family;
use tilekit_compile::{Cache, Compiler, Result, Settings, Unit, Workdir};

use super::{File, Job, Toolchain};
use crate::device_info::Platform;

/// The digest of tilekit's headers, and the headers.
static LIBRARY: (u64, &[File<'_>]) = include!(concat!(env!("OUT_DIR"), "/tilekit/library.rs"));

/// NVRTC refuses a byte order mark, so it reads copies of the user's headers under this folder.
pub const UNMARKED: &str = "tilekit-unmarked";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Where the copy of a file or folder goes, relative to the work folder and never outside it.
fn unmarked(path: &Path) -> PathBuf {
    let plain = includes::without_detours(path);
    let names = plain.components().filter(|part| matches!(part, Component::Normal(_)));
    Path::new(UNMARKED).join(PathBuf::from_iter(names))
}

/// A compiler that first writes the headers in memory to its work folder.
pub struct Staged<'a> {
    toolchain: &'a Toolchain,
    job: &'a Job<'a>,
    includes: Includes,
    settings: Settings,
    job_flags: Vec<String>,
}

impl<'a> Staged<'a> {
    pub fn new(toolchain: &'a Toolchain, job: &'a Job<'a>) -> Result<Self> {
        let mut settings = toolchain.compiler.settings();
        let job_flags = settings.flags(job.flags.iter().map(|&flag| flag.into()))?;
        // The root is there for headers that are included by their whole path.
        let folders = [job.include_folders, &[PathBuf::new()]].concat();
        let on_disk = |name: &Path| name.is_absolute().then(|| name.into());
        // tilekit's headers include these, and a folder of the user's comes before the system's.
        let implied = C_HEADERS.iter().map(|name| format!("#include <{name}>\n"));
        let text = implied.collect::<String>() + job.text;
        let mut includes = Includes::of(&text, &folders, on_disk);
        job.files.iter().for_each(|(name, _)| includes.provide(name));
        Ok(Self { toolchain, job, includes, settings, job_flags })
    }

    pub fn unit(&self) -> Unit {
        Unit { text: self.job.text.into(), flags: self.flags(), ..Unit::default() }
    }

    pub fn image(&self, cache: &Cache) -> Result<Vec<u8>> {
        Ok(cache.compile(self, &self.unit(), &self.includes)?.image)
    }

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
        let root = Path::new(".").join(self.root());
        let copies = self.job.include_folders.iter().filter(|_| self.reads_copies());
        let copies: Vec<_> = copies.map(|folder| unmarked(folder)).collect();
        let users = copies.iter().chain(self.job.include_folders);
        let folders = [&root].into_iter().chain(users);
        let search = folders.map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()]));
        search.chain(self.job_flags.iter().map(OsString::from)).collect()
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

    fn settings(&self) -> Settings {
        self.settings.clone()
    }

    fn has_system_headers(&self) -> bool {
        self.toolchain.compiler.has_system_headers()
    }

    fn stand_ins(&self) -> &[Family] {
        self.toolchain.compiler.stand_ins()
    }

    fn preprocessor(&self, work: &Workdir) -> Option<Command> {
        let command = self.toolchain.compiler.preprocessor(work)?;
        self.write_headers(&work.path).ok().map(|()| command)
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        log::info!("compiling {} for {}", self.job.name, self.arch());
        self.write_headers(&work.path)?;
        let (compiler, text) = (&self.toolchain.compiler, self.job.text);
        let pass = |more: &str| {
            fs::write(work.path.join(Workdir::SOURCE), [text, more].concat())?;
            compiler.compile(work)?;
            Ok(fs::read(work.path.join(Workdir::IMAGE))?)
        };
        match self.job.passes {
            Some(passes) => fs::write(work.path.join(Workdir::IMAGE), passes(text, &pass)?)?,
            None => compiler.compile(work)?,
        }
        Ok(self.list_headers(&work.path)?)
    }
}
