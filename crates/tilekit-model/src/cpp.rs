//! The C++ twins of argument types, and the entries that take them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use crate::wire::{Enum, Generic, Kind, Memory, Scalar, Struct, Wire};

/// How C++ spells a type, from any namespace.
pub fn type_name(wire: &Wire) -> String {
    match &wire.kind {
        Kind::Scalar(scalar) => scalar.cpp.into(),
        Kind::Memory(memory, element) => {
            format!("::tilekit::{}<{}>", memory.name(), type_name(element))
        }
        Kind::Array(element, len) => format!("::tilekit::Array<{}, {len}>", type_name(element)),
        Kind::Optional(value) => format!("::tilekit::Optional<{}>", type_name(value)),
        Kind::Tuple(members) => {
            let members: Vec<_> = members.iter().map(|member| type_name(member)).collect();
            format!("::tilekit::Tuple<{}>", members.join(", "))
        }
        Kind::Enum(choice) => qualified(choice.namespace, choice.name),
        Kind::Struct(record) => {
            qualified(record.namespace, record.name) + &generic_arguments(record.generics)
        }
    }
}

fn generic_arguments(generics: &[Generic]) -> String {
    angled(generics.iter().map(|generic| match *generic {
        Generic::Type(wire) => type_name(wire),
        Generic::Const(scalar, value) => constant(scalar, value),
    }))
}

/// A template's constant argument.
pub fn constant(scalar: Scalar, value: i128) -> String {
    if scalar.rust == "bool" { (value != 0).to_string() } else { integer(value) }
}

/// Whether text is a name with any namespaces and template arguments, and so nothing more in generated code.
pub fn is_function_name(text: &str) -> bool {
    let (path, arguments) = text.split_at(text.find('<').unwrap_or(text.len()));
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_identifier = |part: &str| {
        part.starts_with(|first: char| !first.is_numeric()) && part.chars().all(is_word)
    };
    let mut depth = 0;
    let is_nested = |letter| {
        let is_inside = depth > 0 || letter == '<';
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        is_inside && (is_word(letter) || "<>:, *-".contains(letter))
    };
    path.trim_matches(' ').trim_start_matches("::").split("::").all(is_identifier)
        && arguments.trim_end_matches(' ').chars().all(is_nested)
        && depth == 0
}

/// The `extern "C"` entry that runs a functor.
pub fn entry(symbol: &str, bounds: (u32, u32), functor: &str, args: &Wire) -> String {
    let (max_threads, min_blocks) = bounds;
    bounded_entry(symbol, &format!("{max_threads}, {min_blocks}"), functor, args)
}

/// An entry whose functor states its own geometry, which the image then exports.
pub fn exporting_entry(symbol: &str, functor: &str, args: &Wire) -> String {
    let bounds = format!("{symbol}_functor::threads, {symbol}_functor::min_blocks");
    bounded_entry(symbol, &bounds, functor, args)
        + &format!("TILEKIT_DETAIL_EXPORTS({symbol}, {symbol}_functor, {symbol}_args)\n")
}

fn bounded_entry(symbol: &str, bounds: &str, functor: &str, args: &Wire) -> String {
    format!(
        "typedef {functor} {symbol}_functor;\n\
         typedef {} {symbol}_args;\n\
         static_assert(sizeof({symbol}_args) == {}, \"the size differs from Rust's\");\n\
         TILEKIT_DETAIL_ENTRY({symbol}, {bounds}, {symbol}_functor, {symbol}_args)\n",
        type_name(args),
        args.size,
    )
}

/// A `const` item that C++ sees too.
#[derive(Clone, Copy)]
pub struct Constant {
    /// That of its package's twins.
    pub namespace: &'static str,
    /// As the attribute names it.
    pub name: &'static str,
    /// An integer type, or `bool`.
    pub scalar: Scalar,
    /// As the build worked it out.
    pub value: i128,
}

/// The declarations that one translation unit needs, each after those that it uses.
///
/// A generic struct becomes a template with one specialization for each instance.
#[derive(Default, Clone)]
pub struct Declarations {
    text: String,
    for_editor: bool,
    /// The namespace and name of each twin, and its template parameters or, of a constant, its text.
    names: BTreeMap<(&'static str, &'static str), String>,
    /// The definition of each type.
    bodies: BTreeMap<String, String>,
    /// The fingerprints of the types that have been added whole.
    added: BTreeSet<u64>,
}

impl Declarations {
    /// Declarations in which a template has its first instance's fields, for an editor to offer.
    pub fn for_editor() -> Self {
        Self { for_editor: true, ..Self::default() }
    }

    /// The C++ source.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The namespace and name of each twin.
    pub fn names(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.names.keys().copied()
    }

    /// As [`add`](Self::add), but a failure changes nothing.
    pub fn add_unless_it_clashes(&mut self, wire: &Wire) {
        if self.added.contains(&wire.fingerprint.0) {
            return;
        }
        let mut attempt = self.clone();
        if attempt.add(wire).is_ok() {
            *self = attempt;
        }
    }

    /// Declares all structs and enums in a type. Fails if two different ones have one name.
    pub fn add(&mut self, wire: &Wire) -> Result<(), String> {
        if !self.added.contains(&wire.fingerprint.0) {
            self.add_new(wire)?;
            self.added.insert(wire.fingerprint.0);
        }
        Ok(())
    }

    fn add_new(&mut self, wire: &Wire) -> Result<(), String> {
        match &wire.kind {
            Kind::Scalar(_) => Ok(()),
            Kind::Memory(
                Memory::Tiled | Memory::TiledMut | Memory::TiledA | Memory::TiledB,
                inner,
            ) => {
                const HEADER: &str = "#include <tilekit/tile/tiled.hpp>\n";
                if !self.text.starts_with(HEADER) {
                    self.text.insert_str(0, HEADER);
                }
                self.add(inner)
            }
            Kind::Memory(_, inner) | Kind::Array(inner, _) | Kind::Optional(inner) => {
                self.add(inner)
            }
            Kind::Tuple(members) => members.iter().try_for_each(|member| self.add(member)),
            Kind::Enum(choice) => self.add_enum(wire, choice),
            Kind::Struct(record) => self.add_struct(wire, record),
        }
    }

    /// Fails, with nothing changed, if its name is another's.
    pub fn add_constant(&mut self, wanted: Constant) -> Result<(), String> {
        let Constant { namespace, name, scalar, value } = wanted;
        let body =
            format!("inline constexpr {} {name} = {};\n", scalar.cpp, constant(scalar, value));
        match self.names.entry((namespace, name)) {
            Entry::Vacant(free) => self.text += &enclosed(namespace, free.insert(body)),
            Entry::Occupied(taken) if *taken.get() == body => {}
            Entry::Occupied(_) => {
                return Err(format!("C++ would see two different things as `{name}`; rename one"));
            }
        }
        Ok(())
    }

    fn add_enum(&mut self, wire: &Wire, choice: &Enum) -> Result<(), String> {
        let variants: String = (choice.variants.iter())
            .map(|(name, value)| format!("  {name} = {},\n", integer(*value)))
            .collect();
        let body = format!("enum class {} : {} {{\n{variants}}};\n", choice.name, choice.repr.cpp);
        self.claim(choice.namespace, choice.name, "")?;
        if self.is_new(wire, choice.name, &body)? {
            self.text += &enclosed(choice.namespace, &body);
        }
        Ok(())
    }

    fn add_struct(&mut self, wire: &Wire, record: &Struct) -> Result<(), String> {
        let Struct { namespace, name, generics, fields, .. } = *record;
        for generic in generics {
            if let Generic::Type(argument) = generic {
                self.add(argument)?;
            }
        }
        let mut members = String::new();
        for (field, wire) in fields {
            self.add(wire)?;
            members += &format!("  {} {field};\n", type_name(wire));
        }
        let parameters = angled(generics.iter().map(|generic| match generic {
            Generic::Type(_) => "class".into(),
            Generic::Const(scalar, _) => scalar.cpp.into(),
        }));
        let mut source = String::new();
        if self.claim(namespace, name, &parameters)? && !generics.is_empty() {
            let outline = if self.for_editor { format!(" {{\n{members}}}") } else { String::new() };
            source += &format!("template {parameters} struct {name}{outline};\n");
        }
        let instance = format!("{name}{}", generic_arguments(generics));
        let body = format!("struct alignas({}) {instance} {{\n{members}}};\n", wire.align);
        if !self.is_new(wire, name, &body)? {
            return Ok(());
        }
        source += if generics.is_empty() { "" } else { "template <> " };
        source += &body;
        source +=
            &format!("TILEKIT_DETAIL_ASSERT_LAYOUT({}, {}, {instance});\n", wire.size, wire.align);
        for (index, (field, _)) in fields.iter().enumerate() {
            let offset = wire.member_bytes(index).start;
            source += &format!("TILEKIT_DETAIL_ASSERT_OFFSET({offset}, {field}, {instance});\n");
        }
        self.text += &enclosed(namespace, &source);
        Ok(())
    }

    /// Takes a name, and says whether it was free.
    fn claim(
        &mut self,
        namespace: &'static str,
        name: &'static str,
        parameters: &str,
    ) -> Result<bool, String> {
        match self.names.insert((namespace, name), parameters.into()) {
            Some(earlier) if earlier != parameters => Err(clash(name)),
            earlier => Ok(earlier.is_none()),
        }
    }

    fn is_new(&mut self, wire: &Wire, name: &str, body: &str) -> Result<bool, String> {
        // Rust's `usize` and `u64` are one type in C++.
        let canonical = |text: &str| text.replace("::size_t", "::uint64_t");
        match self.bodies.insert(canonical(&type_name(wire)), canonical(body)) {
            Some(earlier) if earlier != canonical(body) => Err(clash(name)),
            earlier => Ok(earlier.is_none()),
        }
    }
}

fn clash(name: &str) -> String {
    format!("two different types are named `{name}`, and C++ would see them as one; rename one")
}

fn qualified(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { format!("::{name}") } else { format!("::{namespace}::{name}") }
}

/// Puts declarations in a namespace, which may be the global one.
pub fn enclosed(namespace: &str, source: &str) -> String {
    if namespace.is_empty() {
        return format!("{source}\n");
    }
    format!("namespace {namespace} {{\n{source}}}\n\n")
}

/// `<float, 4>`, or nothing for no items.
pub fn angled(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { String::new() } else { format!("<{}>", items.join(", ")) }
}

/// C++ has no negative literals, and its plain ones end at the largest `int64_t`.
fn integer(value: i128) -> String {
    match value {
        _ if value == i64::MIN.into() => format!("({} - 1)", value + 1),
        _ if value > i64::MAX.into() => format!("{value}u"),
        _ => value.to_string(),
    }
}
