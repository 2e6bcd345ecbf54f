//! Ordinary host code, which the cache can then keep as it does kernels.

use super::tool::Tool;
use crate::{Compiler, Result, Settings, Workdir};

const FLAGS: &[&str] = &["-std=c++17", "-O2", "-g0", "-fPIC", "-Wno-extra"];

/// The host's compiler, for an optimised object file.
pub fn object_compiler() -> Result<impl Compiler> {
    Tool::find().map(Object)
}

struct Object(Tool);

impl Compiler for Object {
    fn arch(&self) -> &str {
        "host"
    }

    fn identity(&self) -> String {
        format!("{:?} {FLAGS:?}\n{}", self.0.to_command(), self.0.version)
    }

    fn settings(&self) -> Settings {
        self.0.settings.clone()
    }

    fn preprocessor(&self, _: &Workdir) -> Option<std::process::Command> {
        let mut command = self.0.to_command();
        command.args(FLAGS).args(["-E", "-dD", "-v", "-w"]);
        Some(command)
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let mut command = self.0.to_command();
        command.args(FLAGS).args(&work.flags).args(["-MD", "-MF", Workdir::DEPFILE]);
        work.run(command.args(["-c", Workdir::SOURCE, "-o", Workdir::IMAGE]))
    }
}
