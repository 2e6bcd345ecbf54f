use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result};

/// Turns one translation unit into one loadable image, for one architecture.
pub trait Compiler: Sync {
    /// What the image runs on, such as `sm_90a`, `gfx942` or `cpu-checked`.
    fn arch(&self) -> &str;

    /// All that decides the image besides the source: the program, its version and its flags.
    fn identity(&self) -> String;

    /// Compiles [`Workdir::SOURCE`] into [`Workdir::IMAGE`], and lists the headers that it read in
    /// [`Workdir::DEPFILE`].
    fn compile(&self, work: &Workdir) -> Result<()>;
}

/// A scratch folder in which every input has a short, plain, relative name.
///
/// nvcc and hipcc pass paths through a shell, so users' paths never appear on a command line.
pub struct Workdir {
    /// The folder itself.
    pub path: PathBuf,
    /// The `-I` and `-D` flags of this unit.
    pub flags: Vec<OsString>,
}

impl Workdir {
    /// The translation unit.
    pub const SOURCE: &str = "unit.cpp";
    /// The compiler's product.
    pub const IMAGE: &str = "image";
    /// The headers that were read, in Make's syntax.
    pub const DEPFILE: &str = "unit.d";

    /// Runs a command in the folder; a failure carries the command's messages.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let compiler = Path::new(command.get_program()).display().to_string();
        let output = command
            .current_dir(&self.path)
            .output()
            .map_err(|error| Error::Setup(format!("cannot run `{compiler}`: {error}")))?;
        if output.status.success() {
            return Ok(());
        }
        let messages = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        Err(Error::Rejected { compiler, messages })
    }
}
