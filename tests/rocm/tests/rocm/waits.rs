//! From sm_90 a kernel starts before the one ahead of it has finished, so it must wait before it touches memory.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};
use tempfile::NamedTempFile;

use crate::installed;
use crate::mainloops::{Instruction, nvidia_code};
use crate::process::output_of;

/// `griddepcontrol.wait` in SASS, and its first bytes.
pub const WAIT: &str = "ACQBULK";
const WAIT_BYTES: [u8; 2] = [0x2e, 0x78];
const INSTRUCTION_BYTES: usize = 16;

/// Instructions that touch only registers and the launch's constants, or prefetch, and do not branch.
/// Listing these also catches the kinds of access that nobody thought of.
const HARMLESS: &str = "LDC LDCU ULDC S2R S2UR CS2R MOV UMOV R2UR NOP IMAD UIMAD IADD IADD3 UIADD3 \
                        VIADD LEA ULEA LOP3 ULOP3 SHF USHF ISETP UISETP PLOP3 PREEXIT \
                        BSSY BSYNC PRMT SEL USEL VIMNMX VIADDMNMX VOTEU UBLKPF UPRMT I2F F2I MUFU \
                        POPC SHFL VOTE YIELD";

/// The kernels whose `read_ahead` looks up what it prefetches, and what they may also do: `__ldcv`, and the
/// branch to a shuffle's slow path, which comes back.
const PEEKING: [&str; 2] = ["tilekit_AttentionDecode_", "tilekit_RotatePacks_"];
const PEEKS: [&str; 2] = ["LDG.E.STRONG.SYS ", "BRA.DIV "];

/// The first instruction that might touch global memory and that the wait does not precede.
pub fn before_the_wait<'a>(code: &[Instruction<'a>]) -> Option<&'a str> {
    let wait = code.iter().find(|it| it.1.trim() == WAIT).map_or(0, |it| it.0);
    // `read_ahead` may branch, but not past the wait.
    let is_harmless = |text: &str, target: Option<u64>| {
        let operation = text.split([' ', '.']).find(|word| !word.starts_with('@')).unwrap();
        target.is_some_and(|target| target <= wait)
            || HARMLESS.split_whitespace().any(|known| known == operation)
    };
    let first = code.iter().find(|it| !is_harmless(it.1.trim(), it.2)).map(|it| it.1.trim());
    Some(first.unwrap_or("no instruction")).filter(|&text| text != WAIT)
}

/// Each entry's symbol, and its code as far as its first wait.
fn heads(image: &Path) -> Vec<(String, Vec<u8>)> {
    let folder = tempfile::tempdir().unwrap();
    output_of(installed::cuda("cuobjdump").args(["-xelf", "all"]).arg(image).current_dir(&folder));
    let cubin = fs::read(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap();
    let head = |section: object::Section<'_, '_>| {
        let (symbol, code) = (section.name().ok()?.strip_prefix(".text.")?, section.data().ok()?);
        let wait = code.chunks(INSTRUCTION_BYTES).position(|it| it.starts_with(&WAIT_BYTES));
        let len = wait.map_or(code.len(), |at| (at + 1) * INSTRUCTION_BYTES);
        Some((symbol.to_owned(), code[..len].to_vec()))
    };
    object::File::parse(&*cubin).unwrap().sections().filter_map(head).collect()
}

/// Each entry of these images for sm_90a, with its [`before_the_wait`]. Disassembling only their
/// heads, and in one run, takes a second where the whole would take minutes.
pub fn of_each_entry<'a>(images: impl Iterator<Item = &'a Path>) -> Vec<(String, Option<String>)> {
    let (heads, file) = (Vec::from_iter(images.flat_map(heads)), NamedTempFile::new().unwrap());
    fs::write(&file, Vec::from_iter(heads.iter().flat_map(|it| &it.1).copied())).unwrap();
    let listing = output_of(installed::cuda("nvdisasm").args(["-b", "SM90a"]).arg(file.path()));
    let code = nvidia_code(&listing);
    let mut rest = &code[..];
    let judge = |(symbol, head): (String, Vec<u8>)| {
        let own = rest.split_off(..head.len() / INSTRUCTION_BYTES).unwrap();
        let may_peek = PEEKING.iter().any(|it| symbol.starts_with(it));
        let is_peek = |it: &&Instruction| may_peek && PEEKS.iter().any(|peek| it.1.contains(peek));
        let own = Vec::from_iter(own.iter().filter(|it| !is_peek(it)).copied());
        (symbol, before_the_wait(&own).map(String::from))
    };
    heads.into_iter().map(judge).collect()
}
