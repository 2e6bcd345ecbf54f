//! No kernel on a CPU device harms its process.

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::{env, fs, thread};

use checker_tests::rogue::{self, Deed};
use tilekit::jit::{Module, Source};
use tilekit::ops::*;
use tilekit::prelude::*;

const IS_CHILD: &str = "CHECKER_TESTS_CHILD";

/// Runs the calling test again in a process of its own. That one gets `None`.
fn in_child() -> Option<Output> {
    let test = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([&test, "--exact", "--nocapture"]).env(IS_CHILD, "1");
    env::var_os(IS_CHILD).is_none().then(|| child.output().unwrap())
}

fn alone(test: impl Fn() -> Result<()>) -> Result<()> {
    let Some(output) = in_child() else { return test() };
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    Ok(())
}

/// A figure of `/proc/self/status`.
fn mebibytes(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
}

fn assert_default_float_mode() {
    assert_eq!((black_box(f32::MIN_POSITIVE) / 2.0).to_bits(), 0x40_0000);
    assert_eq!(black_box(1.0f32) + black_box(1e-20), 1.0);
}

#[test]
fn each_deed_is_an_error_and_the_stream_survives() -> Result<()> {
    for name in ["cpu", "cpu-checked"] {
        let stream = Device::open(name)?.stream()?;
        let wild =
            if name == "cpu" { "crashed on an access to the address 0x40" } else { "outside" };
        for (deed, n, words) in [
            (Deed::SmallFrames, 10_000, "overflowed a thread's stack"),
            (Deed::LargeFrames, 3, "overflowed a thread's stack"),
            #[cfg(target_arch = "x86_64")]
            (Deed::Division, -1, "overflowed a division"),
            (Deed::WildPointer, 64, wild),
            (Deed::IllegalInstruction, 0, "trapped"),
            (Deed::Abort, 0, "called `abort`"),
            (Deed::Exit, 0, "called `exit`"),
            (Deed::Exception, 2, "made the C or C++ library abort"),
            // What the overrun meets first depends on the frames.
            (Deed::LocalOverrun, 256, ""),
            (Deed::LocalOverrun, 1 << 20, ""),
            (Deed::Rounding, 0, "changed the processor's floating-point mode"),
        ] {
            match rogue::launch(&stream, deed, n, 64) {
                Err(Error::Kernel { report, .. }) => assert!(report.contains(words), "{report}"),
                outcome => panic!("{deed:?} on {name} gave {outcome:?}"),
            }
            assert_default_float_mode();
            assert_eq!(rogue::launch(&stream, Deed::SmallFrames, 500, 64)?, [500; 256]);
        }
        assert_eq!(rogue::launch(&stream, Deed::LargeFrames, 2, 3)?, [2; 12]);
    }
    Ok(())
}

#[test]
fn stacks_are_guarded_however_many_launches_run_at_once() {
    let overflow = || {
        let stream = Device::open("cpu").unwrap().stream().unwrap();
        assert_eq!(rogue::launch(&stream, Deed::SmallFrames, 2, 1024).unwrap(), [2; 4096]);
        let report = rogue::launch(&stream, Deed::LargeFrames, 3, 1024).unwrap_err().to_string();
        assert!(report.contains("overflowed"), "{report}");
    };
    thread::scope(|scope| (0..40).for_each(|_| drop(scope.spawn(overflow))));
}

#[test]
fn stacks_are_given_back() -> Result<()> {
    alone(|| {
        let device = Device::open("cpu")?;
        assert_eq!(rogue::launch(&device.stream()?, Deed::LargeFrames, 2, 512)?, [2; 2048]);
        let (peak, held, mapped) = (mebibytes("VmHWM:"), mebibytes("VmRSS:"), mebibytes("VmSize:"));
        assert!(held + 300 < peak, "{held} MiB are left of {peak}");
        device.trim()?;
        assert!(mebibytes("VmSize:") + 500 < mapped);
        Ok(())
    })
}

#[test]
fn the_hosts_own_crash_still_ends_it() -> Result<()> {
    fn recurse(depth: u64) -> u64 {
        if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
    }
    let Some(output) = in_child() else {
        rogue::launch(&Device::open("cpu")?.stream()?, Deed::SmallFrames, 1, 1)?;
        panic!("it came back with {}", recurse(0));
    };
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("has overflowed its stack"));
    Ok(())
}

/// As the start-up code of `-ffast-math` does.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_library_that_flushes_subnormals_as_it_loads_changes_nothing() -> Result<()> {
    const TEXT: &str = r#"
        __attribute__((constructor)) static void flush() { __builtin_ia32_ldmxcsr(0x9fc0); }
        extern "C" __global__ void halve(float* x) { *x /= 2; }"#;
    let stream = Device::open("cpu")?.stream()?;
    // SAFETY: the one thread touches the one element.
    let module = unsafe { Module::compile(stream.device(), &Source::new("flush.cu", TEXT)) }?;
    assert_default_float_mode();
    let mut x = stream.upload(&[f32::MIN_POSITIVE])?;
    module.function("halve")?.launch(&stream, Plan::new(Dim3::x(1), Dim3::x(1)), (&mut x,))?;
    assert_eq!(stream.download(&x)?[0].to_bits(), 0x40_0000);
    Ok(())
}

#[test]
fn running_out_of_memory_is_an_error() -> Result<()> {
    alone(|| {
        let stream = Device::open("cpu-checked")?.stream()?;
        let (a, mut c) = (stream.zeros::<u8>(1 << 25)?, stream.zeros::<u8>(1 << 25)?);
        let mut add = |len| {
            let (a, c) = (a.slice(..len)?, c.slice_mut(..len)?);
            VectorAdd::launch(&stream, VectorAddArgs::new(a, a, c))
        };
        add(100)?;
        // The heap of a thread has address space in reserve, which only this limit counts.
        let bytes = (mebibytes("VmData:") + 100) << 20;
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: it reads the limit alone.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) }, 0);
        let report = add(1 << 25).unwrap_err().to_string();
        assert!(report.contains("too large to check"), "{report}");
        add(100)?;
        let report = rogue::launch(&stream, Deed::SmallFrames, 1, 1024).unwrap_err().to_string();
        assert!(report.contains("could not get a stack"), "{report}");
        Ok(())
    })
}
