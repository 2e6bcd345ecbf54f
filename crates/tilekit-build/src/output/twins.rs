//! Which C++ twins a translation unit declares.
//!
//! Headers are shared, so a kernel's own are not enough. All of the package's would be too many:
//! names would clash, and a new field anywhere would recompile every kernel.

use std::fmt::Write;
use std::path::PathBuf;

use tilekit_model::cpp::Declarations;
use tilekit_model::wire::{Kind, Wire};

use super::headers::Headers;
use crate::package::Package;
use crate::plan::Program;

/// Every struct and enum of the package that has a twin.
pub struct Twins<'a> {
    package: &'a Package,
    /// Each kernel's header, and the arguments of its instances.
    kernels: Vec<(Option<PathBuf>, Vec<&'static Wire>)>,
    /// With every instance that some kernel uses.
    named: Vec<(&'static str, &'static Wire)>,
}

impl<'a> Twins<'a> {
    /// `plain` are the types that have no parameters, whether a kernel takes them or not.
    pub fn new(package: &'a Package, programs: &[&Program<'_>], plain: &[&'static Wire]) -> Self {
        let kernels: Vec<(_, Vec<_>)> = (programs.iter())
            .map(|p| (package.header(&p.owner.source), p.entries.iter().map(|e| e.args).collect()))
            .collect();
        let mut named = Vec::new();
        for wire in kernels.iter().flat_map(|(_, args)| args).chain(plain) {
            collect_named(wire, &mut named);
        }
        Self { package, kernels, named }
    }

    /// The source that comes before a program's header.
    pub fn declare(&self, program: &Program<'_>, mut all: Declarations) -> Result<String, String> {
        for entry in &program.entries {
            all.add(entry.args)?;
        }
        let mut headers = Headers::default();
        self.package.header(&program.owner.source).iter().for_each(|header| headers.read(header));
        for (header, args) in &self.kernels {
            if header.as_ref().is_some_and(|header| headers.include(header)) {
                args.iter().for_each(|wire| all.add_unless_it_clashes(wire));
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
