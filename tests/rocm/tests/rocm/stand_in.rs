//! Builds the stand-in HIP library, runs tests over it, and steers it.

use std::ffi::{CStr, CString, c_char, c_long};
use std::fmt::Debug;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use libloading::Library;

use crate::installed;
use crate::process::{in_child, output_of};

/// What the stand-in poses as.
#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub cards: &'static str,
    pub major_version: u32,
    pub pools: bool,
    /// A function that the library does not export.
    pub lacks: Option<&'static str>,
    /// The name of a copy that the process loads first, as it would that of PyTorch's wheel.
    pub bundled: Option<&'static str>,
}

pub const ROCM_7: Machine = Machine {
    cards: "gfx942:sramecc+:xnack-",
    major_version: 7,
    pools: true,
    lacks: None,
    bundled: None,
};
pub const ROCM_6_WITHOUT_POOLS: Machine =
    Machine { cards: "gfx942", major_version: 6, pools: false, ..ROCM_7 };
pub const ROCM_5: Machine = Machine {
    cards: "gfx942:sramecc+:xnack-",
    major_version: 5,
    pools: false,
    lacks: Some("hipGetDevicePropertiesR0600"),
    bundled: None,
};

/// One translation unit, as HIP's headers are slow to parse.
static OBJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip_stand_in.o");
    let mut compile = Command::new("c++");
    compile.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("stand_in"));
    compile.args("-std=c++17 -fPIC -c -D__HIP_PLATFORM_AMD__ model.cpp".split(' '));
    for part in ["cards.cpp", "kernels.cpp", "memory.cpp", "streams.cpp", "cuda.cpp"] {
        compile.args(["-include", part]);
    }
    output_of(compile.arg("-I").arg(installed::hip_headers()).arg("-o").arg(&object));
    object
});

/// Runs `body` over the stand-in. Afterwards no rule may have been broken, and nothing leaked.
pub fn on(machine: Machine, body: impl FnOnce(&StandIn)) {
    run_over(machine, false, |stand_in| {
        body(stand_in);
        assert_eq!(stand_in.report(), "");
    });
}

/// As [`on`], with the stand-in as NVIDIA's driver of two cards. Streams may be left, as the default
/// ones and those that were lent to cudarc last as long as the process, and so may their events.
pub fn on_cuda<E: Debug>(body: impl FnOnce(&StandIn) -> Result<(), E>) {
    run_over(Machine { cards: "sm_90 sm_90", ..ROCM_7 }, true, |stand_in| {
        body(stand_in).unwrap();
        assert_eq!(
            stand_in.report().replace("leaked: stream\n", "").replace("leaked: event\n", ""),
            ""
        );
    });
}

fn run_over(machine: Machine, as_cuda: bool, body: impl FnOnce(&StandIn)) {
    let mut root = None;
    let prepare = |child: &mut Command| {
        let root = root.insert(tempfile::tempdir().unwrap()).path();
        let library = root.join(format!("lib/libamdhip64.so.{}", machine.major_version));
        fs::create_dir(root.join("lib")).unwrap();
        let mut link = Command::new("c++");
        if let Some(function) = machine.lacks {
            fs::write(root.join("exports"), format!("{{ local: {function}; }};")).unwrap();
            link.current_dir(root).arg("-Wl,--version-script=exports");
        }
        output_of(link.arg("-shared").arg(&*OBJECT).arg("-o").arg(&library));
        if as_cuda {
            symlink(&library, root.join("lib/libcuda.so")).unwrap();
            child.env("LD_LIBRARY_PATH", root.join("lib"));
        }
        child.env("ROCM_PATH", root).env("STAND_IN_LIBRARY", &library);
        if let Some(name) = machine.bundled {
            fs::copy(library, root.join(name)).unwrap();
            child.env("STAND_IN_LIBRARY", root.join(name));
        }
        child.env("STAND_IN_CARDS", machine.cards);
        child.env("STAND_IN_VERSION", format!("{}0200000", machine.major_version));
        child.env("STAND_IN_POOLS", u8::from(machine.pools).to_string());
    };
    in_child(prepare, || {
        // SAFETY: the stand-in's initializers only construct its globals.
        let library = unsafe { Library::new(env::var_os("STAND_IN_LIBRARY").unwrap()) }.unwrap();
        body(&StandIn(Box::leak(Box::new(library))));
    });
}

pub fn on_each_release(body: impl Fn(&StandIn)) {
    for machine in [ROCM_7, ROCM_6_WITHOUT_POOLS, ROCM_5] {
        on(machine, &body);
    }
}

pub struct StandIn(pub &'static Library);

/// Calls a function of the stand-in, whose types the caller states.
macro_rules! call {
    ($stand_in:expr, $name:ident($($argument:expr),*) -> $result:ty) => {{
        type Result = $result;
        // SAFETY: each use gives the types of the C++ definition, and valid pointers.
        unsafe {
            let function: unsafe extern "C" fn($(call!(@inferred $argument)),*) -> Result =
                *$stand_in.0.get(stringify!($name)).unwrap();
            function($($argument),*)
        }
    }};
    (@inferred $argument:expr) => { _ };
}
pub(crate) use call;

fn text(pointer: *const c_char) -> String {
    // SAFETY: the stand-in's strings last until it is next called.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

impl StandIn {
    /// Makes the call after the next `skipped` fail, once.
    pub fn fail(&self, skipped: c_long, status: i32) {
        call!(self, stand_in_fail(skipped, status) -> ());
    }

    pub fn failed_function(&self) -> Option<String> {
        let name = text(call!(self, stand_in_failed_function() -> *const c_char));
        (!name.is_empty()).then_some(name)
    }

    pub fn calls(&self, function: &str) -> usize {
        let function = CString::new(function).unwrap();
        call!(self, stand_in_calls(function.as_ptr()) -> usize)
    }

    /// How many streams, events, pools, modules and graphs exist.
    pub fn handles(&self) -> usize {
        call!(self, stand_in_handles() -> usize)
    }

    pub fn pending_steps(&self) -> usize {
        call!(self, stand_in_pending_steps() -> usize)
    }

    /// The rules broken since the last report, and all that is held, a line each.
    pub fn report(&self) -> String {
        text(call!(self, stand_in_report() -> *const c_char))
    }
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_the_stand_in_sees_a_missing_wait_an_early_free_a_dangling_event_and_a_leak() {
    on(ROCM_7, |hip| {
        let (mut first, mut second, mut memory, mut pinned) = (0usize, 0usize, 0usize, 0usize);
        let succeeded = [
            call!(hip, hipStreamCreateWithFlags(&raw mut first, 1u32) -> i32),
            call!(hip, hipStreamCreateWithFlags(&raw mut second, 1u32) -> i32),
            call!(hip, hipMalloc(&raw mut memory, 64usize) -> i32),
            call!(hip, hipHostMalloc(&raw mut pinned, 64usize, 0u32) -> i32),
            call!(hip, hipMemcpyAsync(memory, pinned, 64usize, 1u32, first) -> i32),
        ];
        assert_eq!((succeeded, hip.pending_steps()), ([0; 5], 1));
        call!(hip, hipMemsetAsync(memory, 0i32, 64usize, second) -> i32);
        call!(hip, hipHostFree(pinned) -> i32);
        let report = hip.report();
        for finding in
            ["races with work", "a queued copy uses", "leaked: stream", "leaked: 64 bytes"]
        {
            assert!(report.contains(finding), "{report}");
        }
        call!(hip, hipFree(memory) -> i32);
        call!(hip, hipHostFree(pinned) -> i32);

        let mut event = 0usize;
        call!(hip, hipEventCreateWithFlags(&raw mut event, 0u32) -> i32);
        call!(hip, hipEventRecord(event, first) -> i32);
        call!(hip, hipStreamDestroy(first) -> i32);
        call!(hip, hipEventQuery(event) -> i32);
        assert!(hip.report().contains("the event's stream was destroyed"));
        call!(hip, hipEventDestroy(event) -> i32);
        call!(hip, hipStreamDestroy(second) -> i32);
        call!(hip, hipGetLastError() -> i32);
    });
}
