use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::stand_ins::Family;
use crate::{Error, Result, Settings};

/// Turns one translation unit into one loadable image, for one architecture.
pub trait Compiler: Sync {
    /// What the image runs on, such as `sm_90a`, `gfx942` or `cpu-checked`.
    fn arch(&self) -> &str;

    /// All that decides the image besides the source: the program, its version and its flags.
    fn identity(&self) -> String;

    /// What the user's flags and environment add.
    fn settings(&self) -> Settings {
        Settings::default()
    }

    /// Whether it seeks headers in folders that no flag names.
    fn has_system_headers(&self) -> bool {
        true
    }

    /// The headers that it lacks, or has in a form that does not suit it.
    fn stand_ins(&self) -> &[Family] {
        &[]
    }

    /// Its command with the effect of `-E -dD -v`, short of the unit's flags and files, if it can
    /// stop there. The cache holds only plain source of a compiler that cannot.
    fn preprocessor(&self, _work: &Workdir) -> Option<Command> {
        None
    }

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
    pub(crate) settings: Settings,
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
        self.messages_of(command).map(drop)
    }

    /// As [`run`](Self::run), and gives the messages of a command that succeeds.
    pub fn messages_of(&self, command: &mut Command) -> Result<String> {
        let compiler = Path::new(command.get_program()).display().to_string();
        let output = command
            .current_dir(&self.path)
            .envs(&self.settings.variables)
            .output()
            .map_err(|error| Error::Setup(format!("cannot run `{compiler}`: {error}")))?;
        let mut messages: String =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        if output.status.success() {
            return Ok(messages);
        }
        for (link, folder) in &self.settings.links {
            messages = messages.replace(link, &folder.to_string_lossy());
        }
        Err(Error::Rejected { compiler, messages })
    }
}
