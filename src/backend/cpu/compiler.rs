//! The host's C++ compiler, started only when the cache has no answer.

use std::env;

use tilekit_compile::{Compiler, Error, Result, Workdir, host};

use crate::backend::compile::file_identity;

/// `arch` is a CPU device's name.
pub fn find(arch: &str) -> std::result::Result<Box<dyn Compiler>, String> {
    Ok(Box::new(Deferred { arch: arch.into() }))
}

struct Deferred {
    arch: String,
}

impl Compiler for Deferred {
    fn arch(&self) -> &str {
        &self.arch
    }

    fn identity(&self) -> String {
        let decides = |name: &str| name.contains("CXX") || name.ends_with("INCLUDE_PATH");
        let mut settings: Vec<_> = env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(|name| decides(name) || name == "CPATH"))
            .collect();
        settings.sort();
        // A setting may name a wrapper and then the compiler.
        let words = settings.iter().filter_map(|(_, value)| value.to_str());
        let words = words.flat_map(|value| value.split_whitespace().chain([value])).chain(["c++"]);
        let programs = words.filter_map(|word| which::which(word).ok());
        let programs: Vec<_> = programs.map(|program| file_identity(&program)).collect();
        format!("{settings:?} {programs:?} {}", host::recipe())
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let compilers = host::compilers(true)?;
        let compiler = compilers.iter().find(|compiler| compiler.arch() == self.arch);
        let unknown = || Error::Setup(format!("`{}` is not a CPU device", self.arch));
        compiler.ok_or_else(unknown)?.compile(work)
    }
}
