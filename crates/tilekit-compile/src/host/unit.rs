//! What a compiled unit needs from the link, read from its object file.

use std::collections::{HashMap, HashSet};

use object::read::elf::{ElfFile64, FileHeader};
use object::{
    NativeEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind,
    SymbolKind, SymbolScope,
};

use crate::{Error, Result};

type Elf<'a> = ElfFile64<'a, NativeEndian>;

/// Unused bytes after each `__shared__` variable, so that an overrun does not land in the next.
const RED_ZONE: u64 = 4096;

/// The symbols of one object file, by what the glue does for them.
#[derive(Default)]
pub struct Unit {
    /// Each entry, with the bytes of static shared memory that its code can reach.
    pub entries: Vec<(String, u64)>,
    /// `extern "C" __global__` functions that have no entry yet.
    pub bare_kernels: Vec<String>,
    /// The names under which `extern __shared__` memory was declared.
    pub dynamic_shared: Vec<String>,
    /// Its `__device__` and `__constant__` variables.
    pub variables: Vec<String>,
    /// Every other symbol that it uses and does not define.
    pub imports: Vec<String>,
    /// For each thread-local, where the file states its section's size, and that size.
    thread_local_sections: Vec<(usize, u64)>,
}

impl Unit {
    pub fn read(object: &[u8]) -> Result<Self> {
        Self::parse(object).map_err(|error| {
            Error::Setup(format!("the C++ compiler must make 64-bit ELF objects: {error}"))
        })
    }

    fn parse(object: &[u8]) -> object::Result<Self> {
        let elf = Elf::parse(object)?;
        let mut unit = Self::default();
        let (mut shared, mut entries) = (HashMap::new(), Vec::new());
        for symbol in elf.symbols() {
            let name = symbol.name()?;
            let exported = symbol.scope() == SymbolScope::Dynamic;
            match (symbol.kind(), symbol.section_index()) {
                (SymbolKind::Tls, _) if name.contains("tilekit_cpu_") => {}
                (SymbolKind::Tls, None) => unit.dynamic_shared.push(name.into()),
                (SymbolKind::Tls, Some(section)) => {
                    *shared.entry(section).or_default() += symbol.size();
                }
                (_, None) if symbol.is_undefined() => unit.imports.push(name.into()),
                (SymbolKind::Text, _) if exported && !name.starts_with("_Z") => {
                    unit.bare_kernels.push(name.into());
                }
                (SymbolKind::Data, Some(section))
                    if is_variable(name, &elf.section_by_index(section)?) =>
                {
                    unit.variables.push(name.into());
                }
                (_, Some(section)) if exported => {
                    entries.extend(name.strip_prefix("tilekit_entry_").map(|name| (name, section)));
                }
                _ => {}
            }
        }
        for (name, section) in entries {
            let reached = reachable(&elf, section)?;
            unit.entries.push((name.into(), reached.iter().filter_map(|at| shared.get(at)).sum()));
        }
        let table = elf.elf_header().e_shoff(NativeEndian) as usize;
        for section in elf.sections() {
            if section.kind() == SectionKind::UninitializedTls {
                type Header = object::elf::SectionHeader64<NativeEndian>;
                let field =
                    section.index().0 * size_of::<Header>() + std::mem::offset_of!(Header, sh_size);
                unit.thread_local_sections.push((table + field, section.size()));
            }
        }
        Ok(unit)
    }

    /// Lengthens the section of each thread-local, which has no contents to move.
    pub fn with_red_zones(&self, mut object: Vec<u8>) -> Vec<u8> {
        for &(field, size) in &self.thread_local_sections {
            object[field..field + 8].copy_from_slice(&(size + RED_ZONE).to_ne_bytes());
        }
        object
    }
}

/// Whether it can be written, and is neither tilekit's, the compiler's nor the C++ library's.
fn is_variable<'a>(name: &str, section: &impl ObjectSection<'a>) -> bool {
    matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData)
        && section.name().is_ok_and(|name| !name.starts_with(".data.rel.ro"))
        && !name.contains("tilekit")
        && !["__", ".", "_ZGV", "_ZSt", "_ZNSt"].iter().any(|start| name.starts_with(start))
}

/// Each function and variable has a section of its own, so relocations are the call graph.
fn reachable(elf: &Elf<'_>, root: SectionIndex) -> object::Result<HashSet<SectionIndex>> {
    let (mut seen, mut pending) = (HashSet::from([root]), vec![root]);
    while let Some(section) = pending.pop() {
        for (_, relocation) in elf.section_by_index(section)?.relocations() {
            if let RelocationTarget::Symbol(symbol) = relocation.target() {
                let target = elf.symbol_by_index(symbol)?.section_index();
                pending.extend(target.filter(|&target| seen.insert(target)));
            }
        }
    }
    Ok(seen)
}
