//! The host's C++ compiler, started only when the cache has no answer.

use std::process::Command;

use tilekit_compile::stand_ins::{self, Family};
use tilekit_compile::{Compiler, Error, Result, Settings, Workdir, host};

/// `arch` is a CPU device's name.
pub fn find(arch: &str) -> std::result::Result<Box<dyn Compiler>, String> {
    let (settings, variables) = host::settings().map_err(|error| error.to_string())?;
    Ok(Box::new(Deferred { arch: arch.into(), settings, variables }))
}

struct Deferred {
    arch: String,
    settings: Settings,
    variables: Vec<(String, String)>,
}

impl Deferred {
    fn start(&self) -> Result<Box<dyn Compiler>> {
        let found = host::compilers(true)?.into_iter().find(|found| found.arch() == self.arch);
        found.ok_or_else(|| Error::Setup(format!("`{}` is not a CPU device", self.arch)))
    }
}

impl Compiler for Deferred {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        format!("{:?} {}", self.variables, host::recipe())
    }

    fn settings(&self) -> Settings {
        self.settings.clone()
    }

    fn stand_ins(&self) -> &[Family] {
        stand_ins::OF_HOST
    }

    fn preprocessor(&self, work: &Workdir) -> Option<Command> {
        self.start().ok()?.preprocessor(work)
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        self.start()?.compile(work)
    }
}
