//! Which C++ twins a translation unit declares.
//!
//! Headers are shared, so a kernel's own are not enough. All of the package's would be too many:
//! names would clash, and a new field anywhere would recompile every kernel.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::PathBuf;

use tilekit_model::cpp::{Constant, Declarations};
use tilekit_model::wire::{Kind, Wire};

use super::headers::Reader;
use crate::package::Package;
use crate::plan::{Marker, Program};

/// Every struct and enum of the package that has a twin.
pub struct Twins<'a> {
    package: &'a Package,
    reader: Reader,
    /// Each program, and its owner's header. These paths are canonical.
    programs: Vec<(&'a Program<'a>, Option<PathBuf>)>,
    /// Each list of constants, and the header that it is for.
    constants: Vec<(PathBuf, &'a [Constant])>,
    /// With every instance that some kernel uses.
    named: Vec<(&'static str, &'static Wire)>,
}

impl<'a> Twins<'a> {
    /// `plain` are the types that have no parameters, whether a kernel takes them or not.
    pub fn new(
        package: &'a Package,
        markers: &'a [Marker<'a>],
        programs: &[&'a Program<'a>],
        plain: &[&'static Wire],
    ) -> Self {
        let mut named = Vec::new();
        let args = programs.iter().flat_map(|it| &it.entries).map(|entry| &entry.args);
        for wire in args.chain(plain) {
            collect_named(wire, &mut named);
        }
        let mut seen = HashSet::new();
        named.retain(|(_, wire)| seen.insert(wire.fingerprint.0));
        let header = |source| package.header(source)?.canonicalize().ok();
        let programs = programs.iter().map(|&it| (it, header(&it.owner.source))).collect();
        let usable = markers.iter().filter(|it| it.is_ours || it.declaration.skeleton.is_some());
        let listed = |it: &'a Marker<'a>| {
            Some((header(&it.declaration.source)?, it.constants.as_deref().ok()?))
        };
        let constants = usable.filter_map(listed).collect();
        Self { package, reader: Reader::default(), programs, constants, named }
    }

    /// The source that comes before a program's header.
    pub fn declare(&self, program: &Program<'_>, mut all: Declarations) -> Result<String, String> {
        for entry in &program.entries {
            all.add(entry.args)?;
        }
        self.declare_constants(program, &mut all)?;
        let headers = self.reader.reached_from(self.package.header(&program.owner.source));
        for (other, header) in &self.programs {
            if header.as_ref().is_some_and(|header| headers.include(header)) {
                other.entries.iter().for_each(|entry| all.add_unless_it_clashes(entry.args));
            }
        }
        let declared: Vec<_> = all.names().map(|(_, name)| name).collect();
        for (name, wire) in &self.named {
            if headers.need(name) && !declared.contains(name) {
                all.add_unless_it_clashes(wire);
            }
        }
        let mut text = format!("#include <tilekit/tilekit.hpp>\n\n{}", all.text());
        // Like any other crate, tilekit's own ops name their arguments plainly.
        for (namespace, name) in all.names().filter(|_| self.package.is_tilekit()) {
            writeln!(text, "using ::{namespace}::{name};").expect("a string takes any text");
        }
        Ok(text)
    }

    /// A clash is an error even for another kernel's, whose code would get the wrong value.
    pub fn declare_constants(
        &self,
        program: &Program<'_>,
        all: &mut Declarations,
    ) -> Result<(), String> {
        let roots = program.parts().filter_map(|it| self.package.header(&it.source));
        let headers = self.reader.reached_from(roots);
        let reached = self.constants.iter().filter(|(header, _)| headers.include(header));
        reached.flat_map(|(_, constants)| *constants).try_for_each(|&it| all.add_constant(it))
    }
}

fn collect_named(wire: &'static Wire, named: &mut Vec<(&'static str, &'static Wire)>) {
    match &wire.kind {
        Kind::Scalar(_) => {}
        Kind::Memory(_, inner) | Kind::Array(inner, _) | Kind::Optional(inner) => {
            collect_named(inner, named)
        }
        Kind::Tuple(members) => members.iter().for_each(|member| collect_named(member, named)),
        Kind::Enum(choice) => named.push((choice.name, wire)),
        Kind::Struct(record) => {
            record.fields.iter().for_each(|(_, field)| collect_named(field, named));
            named.push((record.name, wire));
        }
    }
}
