//! The types of a plain function's parameters, which the compiler writes into its image.
//!
//! `tilekit/core/signature.hpp` is the other side.

mod form;
mod passes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tilekit_model::Fingerprint;
use tilekit_model::cpp::type_name;
use tilekit_model::wire::{Generic, Kind, Wire};

use self::form::Form;
pub use self::passes::passes;
use crate::backend::compile::named;

/// A function's signature is in the variable that has this before the function's name.
pub const SYMBOL: &str = "tilekit_signature_";

/// Vendors' types that C++ cannot look into, and their forms.
const VENDOR_FLOATS: [(&str, &str); 5] = [
    ("__half", "h2"),
    ("__half2", "(:h2h2)"),
    ("_Float16", "h2"),
    ("__nv_bfloat16", "B2"),
    ("__nv_bfloat162", "(:B2B2)"),
];

/// The lines that make a function with a C++ name, such as a template's instance, ready to launch.
pub fn of_named(name: &str) -> String {
    let (request, id) = (named::request(name), named::id_of(name));
    format!("{request}TILEKIT_DETAIL_SIGNATURE({SYMBOL}{id}, {name})\n")
}

/// What stands for a function's name in a variable's signature.
pub fn variable_id(name: &str) -> String {
    format!("tilekit_variable_{:016x}", Fingerprint::of(name).0)
}

/// The C++ that goes after the declarations of these twins.
pub fn prologue(twins: &[&'static Wire]) -> String {
    let (mut pending, mut lines) = (twins.to_vec(), BTreeMap::new());
    pending.reverse();
    while let Some(wire) = pending.pop() {
        match &wire.kind {
            Kind::Memory(_, inner) | Kind::Array(inner, _) | Kind::Optional(inner) => {
                pending.push(inner);
            }
            Kind::Tuple(members) => pending.extend(members.iter().rev()),
            Kind::Struct(record) => {
                pending.extend(record.fields.iter().rev().map(|(_, field)| field));
                pending.extend(record.generics.iter().rev().filter_map(|generic| match generic {
                    Generic::Type(argument) => Some(argument),
                    Generic::Const(..) => None,
                }));
            }
            Kind::Scalar(_) | Kind::Enum(_) => {}
        }
        if let Some(twin) = form::twin_of(wire) {
            let line = || format!("TILEKIT_DETAIL_KNOWN(\"({twin:x}:)\", {})\n", type_name(wire));
            lines.entry(twin).or_insert_with(line);
        }
    }
    "#include <tilekit/core/signature.hpp>\n".to_owned() + &String::from_iter(lines.into_values())
}

/// What a function takes at one place.
pub struct Parameter {
    /// Its type, as the compiler spells it.
    pub name: String,
    form: Form,
    /// The fingerprint of the type that it last took, so that a launch need not compare forms.
    accepted: AtomicU64,
}

impl Parameter {
    /// Reads a signature.
    pub fn list(signature: &str) -> Arc<[Self]> {
        let lines: Vec<_> = signature.lines().collect();
        lines.as_chunks().0.iter().map(|[form, phrase]| Self::new(form, phrase)).collect()
    }

    fn new(form: &str, phrase: &str) -> Self {
        let name = phrase.split_once("T = ").map_or(phrase, |(_, name)| name);
        let name = (name.strip_suffix(']').unwrap_or(name).replace(" *", "*"))
            .replace("tilekit::detail::float16::", "")
            .replace("Float16<Binary16>", "tilekit::f16")
            .replace("Float16<Brain16>", "tilekit::bf16")
            .replace("detail::float8::Float8<3>", "e4m3")
            .replace("detail::float8::Float8<2>", "e5m2")
            .replace("__nv_bool", "bool");
        let bare = name.trim_start_matches("const ").trim_end_matches('*');
        let form = match VENDOR_FLOATS.iter().find(|(vendors, _)| *vendors == bare) {
            Some((_, known)) => Form::parse(&form.replace("?0", known)),
            None => Form::parse(form),
        };
        Self { name, form, accepted: AtomicU64::new(0) }
    }

    /// Of a variable: whether it holds an address.
    pub fn points_to_pointers(&self) -> bool {
        matches!(&self.form, Form::Address(_, pointee) if pointee.has_addresses())
    }

    /// Whether both are integers that are read alike while the top bit is clear.
    pub fn differs_in_sign_alone(&self, wire: &Wire) -> bool {
        let (Kind::Scalar(scalar), Form::Scalar(taken, size)) = (&wire.kind, &self.form) else {
            return false;
        };
        let signs = (scalar.rust.as_bytes()[0], *taken);
        matches!(signs, (b'i', b'u') | (b'u', b'i')) && scalar.size == *size
    }

    /// If it does not take this type, the end of a sentence that names the two.
    pub fn refusal(&self, wire: &Wire) -> Option<&'static str> {
        if self.accepted.load(Relaxed) == wire.fingerprint.0 {
            return None;
        }
        let forms = [true, false].map(|with_padding| Form::of_argument(wire, with_padding));
        if forms.iter().any(|given| given.passes_for(&self.form)) {
            self.accepted.store(wire.fingerprint.0, Relaxed);
            return None;
        }
        Some(match (&forms[0], &self.form) {
            (Form::Address(b'&', _), Form::Address(b'*', _)) => {
                ", through which it may write; pass mutable memory, or make the pointer `const`"
            }
            _ => "",
        })
    }
}
