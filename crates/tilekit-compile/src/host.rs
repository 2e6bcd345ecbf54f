//! The host's C++ compiler, which makes a small shared library for each CPU device.

mod glue;
mod object;
mod source;
mod struct_copies;
mod tool;
mod unit;
mod waivers;

use std::fs;
use std::process::Command;

pub use self::object::object_compiler;
use self::source::{may_misalign, mentions};
use self::tool::Tool;
pub use self::tool::settings;
use self::unit::Unit;
use crate::stand_ins::{self, Family};
use crate::{Compiler, Result, Settings, Workdir};

const POSING: &str = "cpu-checked-sm90";

const OBJECT: &str = "unit.o";
const GLUE: &str = "glue.cpp";
const WITH_ENTRIES: &str = "entries.cpp";

const COMMON_FLAGS: &[&str] = &[
    "-std=c++17",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-exceptions",
    // An exception of the C++ library then finds no way into Rust's frames, and aborts the kernel.
    "-fno-asynchronous-unwind-tables",
    "-fno-unwind-tables",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fno-lto",
    "-fno-sanitize=all",
    // A large frame must not step over its stack's guard.
    "-fstack-clash-protection",
    // Kernels read one type through pointers to another, and have no errno.
    "-fno-strict-aliasing",
    "-fno-math-errno",
    // Without this, exported `__global__` functions could not be inlined into their entries.
    "-fno-semantic-interposition",
    // The image has a `printf` of its own.
    "-fno-builtin-printf",
    "-U_FORTIFY_SOURCE",
    // `#pragma unroll`, and attributes of `__shared__` that mean nothing after `extern`.
    "-Wno-unknown-pragmas",
    "-Wno-attributes",
    // `cc` may ask for these, and no GPU compiler gives them.
    "-Wno-extra",
    "-Wno-unused",
    "-Wno-sign-compare",
];

/// Accesses must stay where the source has them: not merged, hoisted or made speculative.
const CHECKED_FLAGS: &[&str] = &[
    "-O1",
    "-g1",
    "-gz=none",
    "-fsanitize=alignment,float-cast-overflow",
    "-fno-builtin-memcpy",
    "-fno-builtin-memmove",
    "-fno-builtin-memset",
];

/// Passes of g++ that take a quarter of its time, and gain nothing in code that calls a hook at each access.
const FUTILE_PASSES: &[&str] = &[
    "-fno-tree-dominator-opts",
    "-fno-tree-loop-optimize",
    "-fno-move-loop-invariants",
    "-fno-forward-propagate",
    "-fno-cprop-registers",
    "-fno-thread-jumps",
    "-fno-tree-bit-ccp",
    "-fno-dse",
    "-fira-region=one",
];

/// The compilers for `cpu` and, if asked, for the checked devices.
pub fn compilers(checked_too: bool) -> Result<Vec<Box<dyn Compiler>>> {
    let tool = Tool::find()?;
    let targets = [
        ("cpu", false, 32),
        ("cpu-checked", true, 32),
        ("cpu-checked-wave64", true, 64),
        (POSING, true, 32),
    ];
    let wanted = targets.into_iter().filter(|&(_, checked, _)| checked_too || !checked);
    Ok(wanted
        .map(|(arch, checked, wave_size)| {
            Box::new(Host { arch, checked, wave_size, tool: tool.clone() }) as _
        })
        .collect())
}

/// What tilekit itself adds to an image's making, which is known without running a compiler.
pub fn recipe() -> String {
    format!("{COMMON_FLAGS:?} {CHECKED_FLAGS:?} {FUTILE_PASSES:?} {}", glue::REVISION)
}

/// Where the compiler calls a function of ours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hooks {
    None,
    Accesses,
    /// At each block too; see `trail.hpp`.
    Blocks,
}

struct Host {
    arch: &'static str,
    checked: bool,
    wave_size: u32,
    tool: Tool,
}

impl Host {
    /// The compiler with the flags that the unit and its glue share.
    fn command(&self) -> Command {
        let mut command = self.tool.to_command();
        command.args(COMMON_FLAGS).arg("-O2");
        // The line table then names the work folder alike in every build.
        command.env("PWD", "/proc/self/cwd");
        command.arg(format!("-DTILEKIT_DETAIL_CPU_WAVE_SIZE={}", self.wave_size));
        command.args(self.checked.then_some("-DTILEKIT_DETAIL_CPU_CHECKED"));
        command
    }

    fn unit_command(&self, hooks: Hooks) -> Command {
        let clang = self.tool.is_like_clang();
        let mut command = self.command();
        // A GPU survives a division by zero, so the process must too.
        command.arg("-fsanitize=integer-divide-by-zero");
        // CUDA's limit on a thread's local memory, which the stacks are sized for.
        command.args(if clang {
            &["-Wframe-larger-than=524288", "-Werror=frame-larger-than"][..]
        } else {
            &["-Werror=frame-larger-than=524288", "-fno-extern-tls-init", "-fno-gnu-unique"]
        });
        if hooks != Hooks::None {
            command.args(["-DTILEKIT_DETAIL_CPU_HOOKED", "-fsanitize=thread"]);
            command.args(if clang {
                &["-mllvm", "-tsan-distinguish-volatile"][..]
            } else {
                &["--param=tsan-distinguish-volatile=1", "-Wno-tsan"]
            });
        }
        if !self.checked {
            command.args(self.tool.vector_flags());
        }
        if self.arch == POSING {
            // The registers of a wgmma in flight are known by their place on the stack.
            command.arg("-DTILEKIT_DETAIL_CPU_POSING").args(if clang {
                &["-Xclang", "-disable-lifetime-markers"][..]
            } else {
                &["-fstack-reuse=none"]
            });
        }
        if self.checked {
            command.args(CHECKED_FLAGS).args(if clang {
                &[
                    "-fsanitize=array-bounds",
                    "-mllvm",
                    "-tsan-instrument-read-before-write",
                    "-mllvm",
                    "-enable-tail-merge=false",
                ][..]
            } else {
                &[
                    "-fsanitize=bounds",
                    "-fno-ipa-reference-addressable",
                    "-fno-tree-loop-im",
                    "-fno-ssa-phiopt",
                    "-fno-tree-sink",
                    "-finline-small-functions",
                ]
            });
            command.args(if clang { &[] } else { FUTILE_PASSES });
        }
        if hooks == Hooks::Blocks {
            let blocks = if clang { "bb,no-prune,trace-pc" } else { "trace-pc" };
            command.args([
                "-O0",
                "-DTILEKIT_DETAIL_CPU_TRACED",
                &format!("-fsanitize-coverage={blocks}"),
            ]);
        }
        command
    }

    fn usual_hooks(&self) -> Hooks {
        if self.checked { Hooks::Accesses } else { Hooks::None }
    }

    fn compile_unit(
        &self,
        work: &Workdir,
        source: &str,
        hooks: Hooks,
        flags: &[&str],
    ) -> Result<Unit> {
        let mut command = self.unit_command(hooks);
        command.args(flags).args(&work.flags).args(["-MD", "-MF", Workdir::DEPFILE]);
        if self.checked && self.tool.is_like_clang() {
            const MODULE: &str = "unit.ll";
            command.args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
            work.run(command.args([source, "-o", MODULE]))?;
            let file = work.path.join(MODULE);
            fs::write(&file, struct_copies::with_alignment_checks(&fs::read_to_string(&file)?))?;
            let mut command = self.unit_command(hooks);
            work.run(command.args(["-Qunused-arguments", "-c", MODULE, "-o", OBJECT]))?;
        } else {
            work.run(command.args(["-c", source, "-o", OBJECT]))?;
        }
        Unit::read(&fs::read(work.path.join(OBJECT))?)
    }

    /// The preprocessed unit.
    fn expanded(&self, work: &Workdir, flags: &[&str]) -> Result<String> {
        const EXPANDED: &str = "unit.ii";
        let mut command = self.unit_command(self.usual_hooks());
        work.run(command.args(&work.flags).args(flags).args([
            "-E",
            Workdir::SOURCE,
            "-o",
            EXPANDED,
        ]))?;
        Ok(String::from_utf8_lossy(&fs::read(work.path.join(EXPANDED))?).into())
    }
}

impl Compiler for Host {
    fn arch(&self) -> &str {
        self.arch
    }

    fn identity(&self) -> String {
        let command = self.unit_command(Hooks::Accesses);
        let arguments: Vec<_> = command.get_args().collect();
        format!(
            "{:?} {arguments:?}\n{}{}",
            command.get_program(),
            self.tool.version,
            glue::REVISION
        )
    }

    fn settings(&self) -> Settings {
        self.tool.settings.clone()
    }

    fn stand_ins(&self) -> &[Family] {
        stand_ins::OF_HOST
    }

    fn preprocessor(&self, _: &Workdir) -> Option<Command> {
        let mut command = self.unit_command(self.usual_hooks());
        command.args(["-E", "-dD", "-v", "-w"]);
        Some(command)
    }

    fn compile(&self, work: &Workdir) -> Result<()> {
        let (expanded, is_gcc) = (self.expanded(work, &[])?, !self.tool.is_like_clang());
        let flag = if self.checked {
            // g++ keeps in memory each tile whose alignment it tests, which doubles its time. The
            // library tests its own wide accesses.
            (is_gcc && !may_misalign(&expanded)).then_some("-fno-sanitize=alignment")
        } else {
            // That is what `__global__` expands to. The host may write a `static` that no kernel does.
            let is_plain = mentions(&expanded, "visibility");
            (is_gcc && is_plain).then_some("-fno-ipa-reference-addressable")
        };
        // In a `volatile` access, one thread may wait for another.
        let mut hooks =
            if mentions(&expanded, "volatile") { Hooks::Accesses } else { self.usual_hooks() };
        let mut unit = self.compile_unit(work, Workdir::SOURCE, hooks, flag.as_slice())?;
        if unit.imports.iter().any(|name| name == glue::NEEDS_TRAIL) {
            hooks = Hooks::Blocks;
        }
        if !unit.bare_kernels.is_empty() || hooks == Hooks::Blocks {
            fs::write(work.path.join(WITH_ENTRIES), glue::with_entries(&unit))?;
            unit = self.compile_unit(work, WITH_ENTRIES, hooks, flag.as_slice())?;
        }
        let mut waivers = Vec::new();
        if self.checked {
            if waivers::are_mentioned(work)? {
                waivers = waivers::in_expanded(&self.expanded(work, &["-C"])?);
            }
            let object = work.path.join(OBJECT);
            fs::write(&object, unit.with_red_zones(fs::read(&object)?))?;
        }
        let copies = if self.checked { &["memcpy", "memmove", "memset"][..] } else { &[] };
        let wrapped =
            &[&["printf", "abort", "exit", "_exit", "_Exit", "quick_exit"], copies].concat();
        fs::write(work.path.join(GLUE), glue::source(&unit, self.arch, wrapped, &waivers))?;
        let mut link = self.command();
        link.args(wrapped.iter().map(|name| format!("-Wl,--wrap={name}")));
        link.args(&work.flags).args(["-g0", "-shared", GLUE, OBJECT, "-o", Workdir::IMAGE]);
        // A template's instance may come later, to use a variable that nothing does yet.
        link.args(unit.variables.iter().map(|name| format!("-Wl,-u,{name}")));
        link.arg("-Wl,--gc-sections,--as-needed,-z,defs,-z,noseparate-code,-Bsymbolic");
        work.run(link.args((!self.checked && unit.variables.is_empty()).then_some("-s")))
    }
}
