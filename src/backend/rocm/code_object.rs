//! Reads AMD code objects: which cards they run on, and their kernels' parameters and limits.
//!
//! HIP takes an image with no length and tells nothing of parameters, so this comes first.

use std::ops::Range;

use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use rmpv::Value;

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
const METADATA_NOTE: u32 = 32;

/// Whether code for `image` runs on `card`. Both are such as `gfx90a` or `gfx90a:xnack-`.
pub fn runs_on(image: &str, card: &str) -> bool {
    let (mut needed, mut offered) = (image.split(':'), card.split(':'));
    let (built_for, processor) = (needed.next().unwrap_or(image), offered.next().unwrap_or(card));
    let family: &[&str] = match built_for {
        "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
        "gfx9-4-generic" => &["gfx942", "gfx950"],
        "gfx10-1-generic" => &["gfx101"],
        "gfx10-3-generic" => &["gfx103"],
        "gfx11-generic" => &["gfx110", "gfx115"],
        "gfx11-7-generic" => &["gfx117"],
        "gfx12-generic" => &["gfx120"],
        "gfx12-5-generic" => &["gfx125"],
        "gfx13-generic" => &["gfx131"],
        _ => &[],
    };
    (built_for == processor || family.iter().any(|member| processor.starts_with(member)))
        && needed.all(|feature| offered.clone().any(|offered| offered == feature))
}

/// The processor and features of a whole target. The fields before them are the architecture, the
/// vendor, the system and the environment, which is empty up to clang 22 and `unknown` after.
pub fn target_id(target: &str) -> Option<&str> {
    target.splitn(5, '-').nth(4)
}

/// The code objects in a file: itself, or those of the bundle that `hipcc --genco` makes.
pub fn unbundle(file: &[u8]) -> Result<Vec<&[u8]>, String> {
    if file.starts_with(COMPRESSED_BUNDLE_MAGIC) {
        return Err("is a compressed bundle; build it with --no-offload-compress".into());
    }
    let Some(mut index) = file.strip_prefix(BUNDLE_MAGIC) else { return Ok(vec![file]) };
    let mut read = || {
        let mut objects = Vec::new();
        for _ in 0..take_number(&mut index)? {
            let (start, len) = (take_number(&mut index)?, take_number(&mut index)?);
            let name_len = take_number(&mut index)?;
            if !index.split_off(..name_len)?.starts_with(b"host") {
                objects.push(file.get(start..)?.get(..len)?);
            }
        }
        Some(objects)
    };
    read().ok_or_else(|| "is a bundle of code objects that is cut short".into())
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?) as usize)
}

pub struct CodeObject {
    /// The architecture, with any features that the code needs.
    pub target: String,
    pub kernels: Vec<Signature>,
}

pub struct Signature {
    pub name: String,
    /// Where each parameter lies in the argument bytes, without those that the runtime adds.
    pub parameters: Vec<Range<usize>>,
    pub max_threads: u32,
    pub static_shared_bytes: usize,
}

impl CodeObject {
    /// An error continues a sentence about the file.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let note = metadata_note(bytes)
            .map_err(|error| format!("is not a whole AMD code object ({error})"))?
            .ok_or("is not an AMD code object of version 4 or later")?;
        let metadata = rmpv::decode::read_value(&mut &*note).ok();
        metadata.as_ref().and_then(Self::from_metadata).ok_or_else(|| "has damaged metadata".into())
    }

    fn from_metadata(metadata: &Value) -> Option<Self> {
        let target = target_id(metadata["amdhsa.target"].as_str()?)?.into();
        let kernels = metadata["amdhsa.kernels"].as_array()?.iter().map(Signature::from_metadata);
        Some(Self { target, kernels: kernels.collect::<Option<_>>()? })
    }
}

impl Signature {
    fn from_metadata(kernel: &Value) -> Option<Self> {
        let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
        let is_hidden = |argument: &Value| {
            argument[".value_kind"].as_str().is_some_and(|kind| kind.starts_with("hidden"))
        };
        let arguments = kernel[".args"].as_array().into_iter().flatten();
        let parameters = arguments.filter(|argument| !is_hidden(argument)).map(|argument| {
            let start = number(&argument[".offset"])? as usize;
            Some(start..start + number(&argument[".size"])? as usize)
        });
        Some(Self {
            name: kernel[".name"].as_str()?.into(),
            parameters: parameters.collect::<Option<_>>()?,
            max_threads: number(&kernel[".max_flat_workgroup_size"])?,
            static_shared_bytes: number(&kernel[".group_segment_fixed_size"])? as usize,
        })
    }
}

/// The value with which a variable starts.
pub fn constant<'a>(object: &'a [u8], name: &str, bytes: usize) -> Option<&'a [u8]> {
    let elf = ElfFile64::<LittleEndian>::parse(object).ok()?;
    let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(name))?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    section.data_range(symbol.address(), bytes as u64).ok()?
}

fn metadata_note(bytes: &[u8]) -> object::Result<Option<&[u8]>> {
    let header = FileHeader64::<LittleEndian>::parse(bytes)?;
    let endian = header.endian()?;
    // The section table comes last, so a file that is cut short fails here.
    header.sections(endian, bytes)?;
    if header.e_machine(endian) != EM_AMDGPU {
        return Ok(None);
    }
    for segment in header.program_headers(endian, bytes)? {
        for note in segment.notes(endian, bytes)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(endian).0 == METADATA_NOTE {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_its_own_processor_or_family_with_the_features_it_needs() {
        let card = "gfx90a:sramecc+:xnack-";
        assert!(runs_on("gfx90a", card) && runs_on("gfx90a:xnack-", card));
        assert!(!runs_on("gfx90a:xnack+", card) && !runs_on("gfx9-generic", card));
        assert!(!runs_on("gfx1100", "gfx1101") && runs_on("gfx11-generic", "gfx1101"));
        assert!(!runs_on("gfx11-generic", "gfx1170") && runs_on("gfx11-7-generic", "gfx1170"));
        assert!(!runs_on("gfx12-generic", "gfx1250") && runs_on("gfx12-5-generic", "gfx1250"));
    }

    #[test]
    fn the_target_is_read_whatever_its_environment() {
        for environment in ["", "unknown"] {
            for id in ["gfx942", "gfx90a:sramecc+:xnack-", "gfx9-4-generic:xnack-"] {
                let target = format!("amdgcn-amd-amdhsa-{environment}-{id}");
                let metadata = Value::Map(vec![
                    ("amdhsa.target".into(), target.into()),
                    ("amdhsa.kernels".into(), Value::Array(Vec::new())),
                ]);
                assert_eq!(CodeObject::from_metadata(&metadata).unwrap().target, id);
            }
        }
    }

    #[test]
    fn a_bundle_gives_its_device_entries_unless_it_is_cut_short() {
        let entry = |start: u64, len: u64, name: &str| {
            [[start, len, name.len() as u64].map(u64::to_le_bytes).as_flattened(), name.as_bytes()]
                .concat()
        };
        let (host, device) = (entry(0, 0, "host-x86"), entry(93, 4, "hipv4"));
        let bundle = [BUNDLE_MAGIC, &2u64.to_le_bytes(), &host, &device, b"code"].concat();
        assert_eq!(unbundle(&bundle).unwrap(), [b"code"]);
        for len in BUNDLE_MAGIC.len()..bundle.len() {
            assert!(unbundle(&bundle[..len]).is_err(), "{len} bytes");
        }
    }

    #[test]
    fn other_files_are_refused() {
        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        for file in [&b""[..], b".version 8.0", &program[..4096], &program] {
            assert!(CodeObject::parse(file).err().unwrap().contains("AMD code object"));
        }
    }
}
