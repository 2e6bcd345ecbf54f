//! The flags of g++, clang, nvcc and NVRTC: which hold paths, and which cannot steer a compiler.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;

use super::Settings;
use super::paths::{anchored, start_of};
use crate::{Error, Result};

/// How deep response files may name one another.
const MAX_NESTING: usize = 16;

/// What follows an option.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// Text that names no file.
    Text,
    Folder,
    /// A header, which the compiler seeks in its search path too.
    Header,
    /// nvcc's host compiler.
    Program,
    /// More flags, for another program.
    Flags,
    ResponseFile,
}

const OPTIONS: [(Value, &str); 6] = [
    (
        Value::Text,
        "-D -U --define-macro --undefine-macro -Xptxas --ptxas-options -Xfatbin -Xcudafe --param \
         -maxrregcount --maxrregcount -diag-suppress --diag-suppress --threads",
    ),
    (
        Value::Folder,
        "-I -L -B -isystem -iquote -idirafter -isysroot -iprefix -cxx-isystem -resource-dir \
         --sysroot --include-directory --include-path --system-include --library-path \
         --gcc-toolchain --gcc-install-dir --rocm-path --hip-path --rocm-device-lib-path \
         --hip-device-lib-path --libdevice-directory",
    ),
    (Value::Header, "-include -imacros --include --imacros --pre-include"),
    (Value::Program, "-ccbin --compiler-bindir"),
    (Value::Flags, "-Xcompiler --compiler-options -Wp,"),
    (Value::ResponseFile, "@ -optf --options-file"),
];

/// The starts of flags that, but for [`STEERING_WORDS`], say all that they do.
const PLAIN: &str = "O g G w W f m std= target= pipe pthread pedantic lineinfo use_fast_math prec- \
    restrict expt- extended-lambda extra-device- device-debug device-int128 dopt diag- disable-warn \
    allow-unsupported split-compile src-in-ptx";
const STEERING_WORDS: [&str; 8] =
    ["native", "profile", "plugin", "module", "list", "-Wl,", "-Wa,", "gcc"];

/// The option that a flag starts with: what it takes, itself with any separator, and the rest.
fn option_of(flag: &str) -> Option<(Value, &str, &str)> {
    let mut options = OPTIONS.iter().flat_map(|(kind, all)| all.split(' ').map(|one| (*kind, one)));
    options.find_map(|(kind, option)| {
        let rest = flag.strip_prefix(option)?;
        let value = rest.trim_start_matches(['=', ' ']);
        let is_longer_option = option.starts_with("--") && !rest.is_empty() && value == rest;
        (!is_longer_option).then(|| (kind, &flag[..flag.len() - value.len()], value))
    })
}

/// A flag that is not known to be plain is taken to steer.
fn is_plain(flag: &str) -> bool {
    let name = flag.trim_start_matches('-');
    name != flag
        && PLAIN.split(' ').any(|start| name.starts_with(start))
        && !STEERING_WORDS.iter().any(|word| flag.contains(word))
}

impl Settings {
    /// Notes flags, and gives them with response files read and with paths that hold in any folder.
    pub fn flags(&mut self, flags: impl IntoIterator<Item = String>) -> Result<Vec<String>> {
        self.nested_flags(flags.into_iter().collect(), 0)
    }

    fn nested_flags(&mut self, mut pending: VecDeque<String>, depth: usize) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        while let Some(flag) = pending.pop_front() {
            let Some((kind, mut option, joined)) = option_of(&flag) else {
                flags.push(self.other_flag(flag));
                continue;
            };
            let (start, mut value) = (flags.len(), joined.to_owned());
            if joined.is_empty() {
                flags.push(std::mem::take(&mut option).into());
                // As in `-Xclang -include -Xclang file`.
                flags.extend(pending.pop_front_if(|next| next.starts_with("-X")));
                let Some(next) = pending.pop_front() else { break };
                value = next;
            }
            let value = match kind {
                Value::Text => value,
                Value::Folder | Value::Header => self.paths(kind, &value),
                Value::Program => self.host_compiler(&value),
                Value::Flags => {
                    let written: Vec<_> = value.split([',', ' ']).map(String::from).collect();
                    let inner = written.iter().filter(|flag| !flag.is_empty()).cloned().collect();
                    let inner = self.nested_flags(inner, depth)?;
                    if inner == written { value } else { inner.join(",") }
                }
                Value::ResponseFile => {
                    flags.truncate(start);
                    for name in list(&value) {
                        let inner = self.response_file(name, depth)?;
                        flags.extend(self.nested_flags(inner.into(), depth + 1)?);
                    }
                    continue;
                }
            };
            flags.push(format!("{option}{value}"));
        }
        Ok(flags)
    }

    /// An unknown flag may be a file's name, or end in one.
    fn other_flag(&mut self, flag: String) -> String {
        if is_plain(&flag) {
            return flag;
        }
        self.is_steered = true;
        let (option, name) = flag.split_at(flag.rfind(['=', ',']).map_or(0, |at| at + 1));
        let path = anchored(Path::new(name));
        if !path.is_file() {
            return flag;
        }
        self.file(&path);
        format!("{option}{}", self.reach(name))
    }

    fn paths(&mut self, kind: Value, value: &str) -> String {
        self.is_steered = true;
        let mut reached = Vec::new();
        for name in list(value) {
            let path = anchored(Path::new(name));
            if kind == Value::Header {
                self.file(&path);
            }
            let is_path = !name.starts_with('-') && (kind == Value::Folder || path.is_file());
            reached.push(if is_path { self.reach(name) } else { name.into() });
        }
        reached.join(",")
    }

    /// nvcc takes a program's name, its path, or its folder.
    pub(super) fn host_compiler(&mut self, value: &str) -> String {
        let is_folder = anchored(Path::new(value)).is_dir();
        self.program(&if is_folder { Path::new(value).join("gcc") } else { value.into() });
        if is_folder || value.contains('/') { self.reach(value) } else { value.into() }
    }

    fn response_file(&mut self, name: &str, depth: usize) -> Result<Vec<String>> {
        let path = anchored(Path::new(name));
        self.has_relative_paths |= Path::new(name).is_relative();
        self.file(&path);
        let failure =
            |problem: &str| Error::Setup(format!("the response file {} {problem}", path.display()));
        if depth == MAX_NESTING {
            return Err(failure("names itself"));
        }
        if !path.is_file() {
            return Err(failure("is not there"));
        }
        let text =
            fs::read_to_string(&path).map_err(|why| failure(&format!("is unread: {why}")))?;
        let text = text.trim_start_matches('\u{feff}').replace('\r', "");
        shlex::split(&text).ok_or_else(|| failure("has an unclosed quote"))
    }

    /// How a compiler in a work folder reaches a path.
    fn reach(&mut self, name: &str) -> String {
        if Path::new(name).is_absolute() {
            return name.into();
        }
        self.has_relative_paths = true;
        let (link, folder) = start_of(Path::new(name));
        if !self.uses_links {
            return folder.join(name).to_string_lossy().into();
        }
        self.links.insert(link, folder);
        format!("{link}/{name}")
    }
}

/// nvcc takes paths with commas between them.
fn list(value: &str) -> Vec<&str> {
    if anchored(Path::new(value)).exists() { vec![value] } else { value.split(',').collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(flags: &str) -> Result<(String, bool)> {
        let mut settings = Settings::through_shell();
        let flags = settings.flags(flags.split(' ').map(String::from))?;
        Ok((flags.join(" ").replace("tilekit-cwd", "~"), settings.is_steered))
    }

    #[test]
    fn flags_that_say_all_that_they_do_stay_plain() {
        let plain = "-O2 -D NAME -DFILE=src/lib.rs -fPIC -m64 -Wall --use_fast_math -Xptxas -v \
                     --maxrregcount=64 -lineinfo -Xcompiler=-O1,-g --target=x86_64-linux-gnu";
        assert_eq!(read(plain).unwrap(), (plain.into(), false));
    }

    #[test]
    fn others_steer_and_their_relative_paths_are_anchored() {
        for (written, given) in [
            ("-Ia -I b -I/c", "-I~/a -I ~/b -I/c"),
            ("-isystem=a,b", "-isystem=~/a,~/b"),
            ("--include-path=../a", "--include-path=~/../a"),
            ("-include src/lib.rs -include stdint.h", "-include ~/src/lib.rs -include stdint.h"),
            ("-Xcompiler -O1,-iquote,a", "-Xcompiler -O1,-iquote,~/a"),
            ("-Wp,-Ia", "-Wp,-I~/a"),
            ("-Xclang -isystem -Xclang a", "-Xclang -isystem -Xclang ~/a"),
            ("-specs=Cargo.toml", "-specs=~/Cargo.toml"),
            ("-march=native", "-march=native"),
            ("-nostdinc", "-nostdinc"),
        ] {
            assert_eq!(read(written).unwrap(), (given.into(), true));
        }
    }

    #[test]
    fn response_files_are_read_and_bad_ones_are_named() {
        let folder = tempfile::tempdir().unwrap();
        let [outer, inner] = ["outer", "inner"].map(|name| folder.path().join(name));
        fs::write(&outer, format!("\u{feff}-DA\r\n@{}\r\n", inner.display())).unwrap();
        let flags = format!("--options-file {} -g", outer.display());
        assert!(read(&flags).unwrap_err().to_string().ends_with("inner is not there"));
        fs::write(&inner, "-I 'a b'").unwrap();
        assert_eq!(read(&flags).unwrap(), ("-DA -I ~/a b -g".into(), true));
        fs::write(&inner, format!("@{}", inner.display())).unwrap();
        assert!(read(&flags).unwrap_err().to_string().ends_with("inner names itself"));
    }
}
