//! What the tests share: the device, child processes and the log.

use std::fmt::Debug;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::{LazyLock, Mutex};
use std::{env, mem, thread};

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

const CHILD: &str = "JIT_TESTS_CHILD";

pub const ONE_THREAD: Plan = Plan::new(Dim3::x(1), Dim3::x(1));

/// Stores the macro `VALUE`.
pub const STORE: &str = r#"extern "C" __global__ void store(int* out) { *out = VALUE; }"#;

pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::best().unwrap());
    &DEVICE
}

pub fn compile(source: &Source) -> Result<Module> {
    unsafe { Module::compile(device(), source) }
}

/// What a module's `store` writes.
pub fn stored(module: &Module) -> Result<i32> {
    let mut out = [0];
    module.function("store")?.run(ONE_THREAD, (SliceMut::from(&mut out),))?;
    Ok(out[0])
}

#[track_caller]
pub fn assert_says<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// In a child process, the part that its parent gave it.
pub fn role() -> Option<String> {
    env::var(CHILD).ok()
}

/// This test again, in a process with a cache of its own.
pub fn child(role: &str, cache: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    command.env(CHILD, role).env("TILEKIT_CACHE_DIR", cache);
    command
}

#[track_caller]
pub fn assert_passed(output: Output) {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{}\n{text}", output.status);
}

/// Runs `body` in a process that `prepare` sets up, with an empty cache.
pub fn in_child(prepare: impl FnOnce(&mut Command), body: impl FnOnce() -> Result<()>) {
    if role().is_some() {
        return body().unwrap_or_else(|error| panic!("{error}"));
    }
    let cache = tempfile::tempdir().unwrap();
    let mut command = child("only", cache.path());
    prepare(&mut command);
    assert_passed(command.output().unwrap());
}

struct Log(Mutex<Vec<String>>);

impl log::Log for Log {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

/// What `work` gives, and how often it ran a compiler. For child processes.
pub fn with_compilations<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, usize)> {
    static LOG: Log = Log(Mutex::new(Vec::new()));
    log::set_logger(&LOG).ok();
    log::set_max_level(log::LevelFilter::Info);
    let value = work()?;
    let lines = mem::take(&mut *LOG.0.lock().unwrap());
    Ok((value, lines.iter().filter(|line| line.starts_with("compiling ")).count()))
}
