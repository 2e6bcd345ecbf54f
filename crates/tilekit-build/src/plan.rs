//! What to compile: each kernel and functor of the package, with its entries.

use std::collections::BTreeMap;

use syn::{Item, Meta};
use tilekit_model::Fingerprint;
use tilekit_model::cpp::{self, Constant};
use tilekit_model::syntax::{Argument, Declaration, Role, Value};
use tilekit_model::wire::{MAX_ARGS_ALIGN, MAX_ARGS_BYTES, Wire};

use crate::package::Package;
use crate::source::{Crates, Found, Resolver, Ty};

/// A struct with `#[kernel]` or `#[functor]`.
pub struct Marker<'a> {
    found: Found<'a>,
    role: Role,
    pub declaration: Declaration,
    pub constants: Result<Vec<Constant>, String>,
    /// Whether this package declares it.
    pub is_ours: bool,
}

/// All that one attribute stands for.
pub struct Plan<'a> {
    pub declaration: &'a Declaration,
    /// An error is for the attribute to report, at its own place in the source.
    pub programs: Result<Vec<Program<'a>>, String>,
}

/// One translation unit: a kernel, or a functor in one of its skeletons.
pub struct Program<'a> {
    /// The kernel or functor.
    pub owner: &'a Declaration,
    /// The functor that the owner goes into first, if its skeleton is for that one.
    pub adapter: Option<&'a Declaration>,
    pub skeleton: Option<&'a Declaration>,
    pub entries: Vec<Entry>,
}

/// One instance.
pub struct Entry {
    /// Its place among the owner's instances.
    pub owner_position: usize,
    /// Its place among the skeleton's; 0 if there is none.
    pub skeleton_position: usize,
    /// Likewise among the adapter's.
    adapter_position: usize,
    /// As Rust spells it.
    pub name: String,
    pub symbol: String,
    /// The C++ type that the entry calls.
    pub functor: String,
    /// `max_threads` and `min_blocks`, unless the C++ states them.
    pub bounds: Option<(u32, u32)>,
    pub args: &'static Wire,
}

impl Program<'_> {
    /// The kernel that is launched: the skeleton, if there is one.
    pub fn kernel(&self) -> &Declaration {
        self.skeleton.unwrap_or(self.owner)
    }

    /// What it is made of, the innermost first.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Declaration> {
        [Some(self.owner), self.adapter, self.skeleton].into_iter().flatten()
    }

    /// What the kernel finds an entry by.
    pub fn key(&self, entry: &Entry) -> u64 {
        let adapter = self.adapter.map_or(0, |it| it.key.0 ^ entry.adapter_position as u64);
        self.kernel().key.0 ^ adapter
    }

    /// The stem of its files.
    pub fn stem(&self) -> String {
        Vec::from_iter(self.parts().map(Declaration::stem)).join("-")
    }
}

/// An attribute that does not parse is left out, as its macro reports it.
pub fn markers<'a>(package: &Package, crates: &Crates<'a>) -> Vec<Marker<'a>> {
    let read = |found: Found<'a>| {
        let Item::Struct(item) = found.item else { return None };
        item.attrs.iter().find_map(|attribute| {
            let Meta::List(list) = &attribute.meta else { return None };
            let role = match list.path.segments.last()?.ident.to_string().as_str() {
                "kernel" => Role::Kernel,
                "functor" => Role::Functor,
                _ => return None,
            };
            let declaration = Declaration::parse(role, list.tokens.clone(), item).ok()?;
            let value = |name| Resolver::new(crates).shared_constant(found, name);
            let constants = declaration.constants.iter().map(value).collect();
            let is_ours = package.is_tilekit() || !crates.is_tilekits(found);
            Some(Marker { found, role, declaration, constants, is_ours })
        })
    };
    crates.items().filter_map(read).collect()
}

pub fn plans<'a>(
    package: &Package,
    crates: &Crates<'a>,
    markers: &'a [Marker<'a>],
) -> Vec<Plan<'a>> {
    let planner = Planner { package, resolver: Resolver::new(crates), markers };
    let mut plans: BTreeMap<String, Plan> = BTreeMap::new();
    for marker in markers.iter().filter(|it| it.is_ours && it.declaration.skeleton.is_none()) {
        let declaration = &marker.declaration;
        let mut programs = planner.programs(marker);
        // A file that two crates of the package share declares its kernels twice, and alike.
        if let Some(twin) = plans.get(&declaration.stem())
            && symbols(&twin.programs) != symbols(&programs)
        {
            programs = Err(format!(
                "two structs are named `{}`, with the same settings and different arguments; \
                 rename one",
                declaration.name
            ));
        }
        plans.insert(declaration.stem(), Plan { declaration, programs });
    }
    plans.into_values().collect()
}

/// The layouts of the package's structs and enums that have no type or const parameters.
pub fn plain_types(package: &Package, crates: &Crates<'_>) -> Vec<&'static Wire> {
    let ours = crates.items().filter(|found| package.is_tilekit() || !crates.is_tilekits(*found));
    ours.filter_map(|found| Resolver::new(crates).plain(found)).collect()
}

fn symbols<'a>(programs: &'a Result<Vec<Program>, String>) -> Vec<&'a str> {
    let entries = programs.iter().flatten().flat_map(|program| &program.entries);
    entries.map(|entry| entry.symbol.as_str()).collect()
}

/// A skeleton or an adapter, and the trait through which it takes its functor.
struct Host<'a> {
    marker: &'a Marker<'a>,
    through: String,
}

struct Planner<'r, 'a> {
    package: &'r Package,
    resolver: Resolver<'r, 'a>,
    markers: &'a [Marker<'a>],
}

impl<'a> Planner<'_, 'a> {
    fn programs(&self, owner: &'a Marker<'a>) -> Result<Vec<Program<'a>>, String> {
        if owner.role == Role::Kernel {
            return Ok(vec![self.program(owner, None, None)?]);
        }
        let mut programs = Vec::new();
        for host in self.hosts(owner) {
            if host.marker.role == Role::Kernel {
                programs.push(self.program(owner, None, Some(&host))?);
                continue;
            }
            for skeleton in self.hosts(host.marker).filter(|it| it.marker.role == Role::Kernel) {
                programs.push(self.program(owner, Some(&host), Some(&skeleton))?);
            }
        }
        match (&owner.declaration.target, programs.is_empty()) {
            (_, false) => Ok(programs),
            (Some(target), _) => Err(format!(
                "`target` is \"{target}\"; it must be \"tilekit::Sm90\" or \"tilekit::Portable\", on a \
                 functor that implements `TileFn`"
            )),
            (None, _) => Err(unseen_impl("ElementwiseFn", &owner.declaration.name)
                + ", or that of another skeleton whose cargo feature is on"),
        }
    }

    /// The skeletons and adapters that take this functor.
    fn hosts(&self, functor: &'a Marker<'a>) -> impl Iterator<Item = Host<'a>> {
        let only = &functor.declaration.target;
        self.markers.iter().filter_map(move |marker| {
            let path = marker.declaration.skeleton.as_ref()?;
            let through = self.resolver.trait_name(marker.found.module, path);
            let is_wanted = only.is_none()
                || (marker.role == Role::Kernel && *only == marker.declaration.target);
            (is_wanted && self.resolver.implements(functor.found, &through))
                .then_some(Host { marker, through })
        })
    }

    fn program(
        &self,
        owner: &'a Marker<'a>,
        adapter: Option<&Host<'a>>,
        skeleton: Option<&Host<'a>>,
    ) -> Result<Program<'a>, String> {
        let mut entries = Vec::new();
        for (owner_position, instance) in owner.declaration.instances.iter().enumerate() {
            let name = owner.declaration.instance_name(instance);
            let Some(Host { marker: skeleton, through }) = skeleton else {
                let functor = cpp_name(&owner.declaration, None, instance, None);
                let kernel = marker_type(owner, None, instance, "TiledKernel");
                let entry = self.entry(&owner.declaration, instance, &kernel, name, functor)?;
                entries.push(Entry { owner_position, ..entry });
                continue;
            };
            let (declaration, target) =
                (&skeleton.declaration, skeleton.declaration.target.as_deref());
            let functors = match adapter {
                Some(adapter) => (adapter.marker.declaration.instances.iter())
                    .map(|own| self.adapted((owner, instance), (adapter, own), through, target))
                    .collect::<Result<_, _>>()?,
                None => vec![(
                    marker_type(owner, None, instance, through),
                    cpp_name(&owner.declaration, None, instance, target),
                )],
            };
            for (adapter_position, (inner, functor)) in functors.into_iter().enumerate() {
                for (skeleton_position, variant) in declaration.instances.iter().enumerate() {
                    let kernel = marker_type(skeleton, Some(inner.clone()), variant, "TiledKernel");
                    let outer = cpp_name(declaration, Some(&functor), variant, None);
                    let entry = self.entry(declaration, variant, &kernel, name.clone(), outer)?;
                    entries.push(Entry {
                        owner_position,
                        skeleton_position,
                        adapter_position,
                        ..entry
                    });
                }
            }
        }
        for part in [adapter, skeleton].into_iter().flatten().map(|it| it.marker).chain([owner]) {
            part.constants.as_ref().map_err(String::clone)?;
        }
        let [adapter, skeleton] = [adapter, skeleton].map(|it| Some(&it?.marker.declaration));
        Ok(Program { owner: &owner.declaration, adapter, skeleton, entries })
    }

    /// An instance inside an adapter, in Rust and in C++, where the adapter's `Args` follow it.
    fn adapted(
        &self,
        (owner, instance): (&Marker<'a>, &[Argument]),
        (adapter, own): (&Host<'a>, &[Argument]),
        through: &str,
        target: Option<&str>,
    ) -> Result<(Ty<'a>, String), String> {
        let inner = marker_type(owner, None, instance, &adapter.through);
        let (outer, declaration) =
            (marker_type(adapter.marker, Some(inner), own, through), &adapter.marker.declaration);
        let args = (self.resolver.associated(&outer, Some(through), "Args")?)
            .ok_or_else(|| format!("the adapter `{}` needs a type `Args`", declaration.name))?;
        let functor = cpp_name(&owner.declaration, None, instance, None);
        let first = format!("{functor}, {}", cpp::type_name(args.into_wire()?));
        Ok((outer, cpp_name(declaration, Some(&first), own, target)))
    }

    fn entry(
        &self,
        declaration: &Declaration,
        instance: &[Argument],
        kernel: &Ty<'a>,
        name: String,
        functor: String,
    ) -> Result<Entry, String> {
        let args = (self.resolver.associated(kernel, Some("TiledKernel"), "Args"))
            .map_err(|problem| format!("{problem}\nin the arguments of `{name}`"))?
            .ok_or_else(|| unseen_impl("TiledKernel", &name))?
            .into_wire()?;
        if args.size > MAX_ARGS_BYTES {
            return Err(format!(
                "the arguments of `{name}` take {} bytes, and the limit is {MAX_ARGS_BYTES}; pass \
                 large arrays in a `Slice`",
                args.size
            ));
        }
        if args.align > MAX_ARGS_ALIGN {
            return Err(format!(
                "the arguments of `{name}` are aligned to {} bytes, and the limit is \
                 {MAX_ARGS_ALIGN}",
                args.align
            ));
        }
        // An image that was built from other arguments, or by another crate, lacks this symbol.
        let hash = args.fingerprint.text(&self.package.name).text(&self.package.version);
        let hash = hash.text(&functor).number(declaration.key.0);
        let bound = |bound: tilekit_model::syntax::Bound| bound.value(instance) as u32;
        let bounds = (bound(declaration.max_threads), bound(declaration.min_blocks));
        let bounds = declaration.target.is_none().then_some(bounds);
        let symbol = symbol(&name, hash);
        Ok(Entry {
            owner_position: 0,
            skeleton_position: 0,
            adapter_position: 0,
            name,
            symbol,
            functor,
            bounds,
            args,
        })
    }
}

fn marker_type<'a>(
    marker: &Marker<'a>,
    first: Option<Ty<'a>>,
    instance: &[Argument],
    through: &str,
) -> Ty<'a> {
    let listed = instance.iter().map(|argument| match argument.value {
        Value::Element(scalar) => Ty::scalar(scalar),
        Value::Const(_, value) => Ty::Const(value),
    });
    let arguments = first.into_iter().chain(listed).collect();
    Ty::Marker { found: marker.found, arguments, through: through.into() }
}

fn cpp_name(
    declaration: &Declaration,
    first: Option<&str>,
    instance: &[Argument],
    last: Option<&str>,
) -> String {
    let listed = instance.iter().map(|argument| match argument.value {
        Value::Element(scalar) => scalar.cpp.into(),
        Value::Const(scalar, value) => cpp::constant(scalar, value),
    });
    let last = last.map(|name| format!("::{name}"));
    let arguments = first.map(String::from).into_iter().chain(listed).chain(last);
    format!("::{}{}", declaration.functor, cpp::angled(arguments))
}

/// Readable in a profiler: `tilekit_Scale_f32_` and the hash.
fn symbol(name: &str, hash: Fingerprint) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    format!("tilekit_{}_{:016x}", words.join("_"), hash.0)
}

fn unseen_impl(trait_name: &str, name: &str) -> String {
    format!(
        "the build cannot see `unsafe impl {trait_name} for {name}`; write it out in this \
         package, outside macros and functions"
    )
}
