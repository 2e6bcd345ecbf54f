//! What the derive and the build must agree on about a struct or enum.

use syn::ext::IdentExt;
use syn::{Attribute, Error, Field, Ident, LitInt, Result};

use crate::wire::Scalar;

/// Words that Rust allows as names, raw or not, and C++ does not.
const CPP_KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch \
    char char8_t char16_t char32_t class co_await co_return co_yield compl concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert \
    static_cast struct switch template this thread_local throw true try typedef typeid typename \
    union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// What `#[repr(…)]` says.
pub struct Repr {
    /// From `align(…)`, or 1.
    pub min_align: usize,
    /// An enum's integer type; `i32` unless it names one.
    pub integer: Scalar,
}

impl Repr {
    /// Reads an item's attributes.
    pub fn of(attributes: &[Attribute]) -> Result<Self> {
        let mut repr = Self { min_align: 1, integer: const { Scalar::named("i32").unwrap() } };
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("repr")) {
            attribute.parse_nested_meta(|meta| {
                let word = meta.path.require_ident()?.to_string();
                if word == "align" {
                    let inside;
                    syn::parenthesized!(inside in meta.input);
                    repr.min_align = repr.min_align.max(inside.parse::<LitInt>()?.base10_parse()?);
                } else if let Some(integer) = Scalar::named(&word) {
                    repr.integer = integer;
                } else if !matches!(word.as_str(), "C" | "Rust" | "transparent") {
                    return Err(meta.error(format!("a kernel cannot take `repr({word})`")));
                }
                Ok(())
            })?;
        }
        Ok(repr)
    }
}

/// The name that C++ knows a type, field or variant by.
pub fn cpp_identifier(ident: &Ident) -> Result<String> {
    let name = ident.unraw().to_string();
    if CPP_KEYWORDS.split(' ').any(|keyword| keyword == name) {
        let problem = format!("`{name}` is a keyword in C++, which uses this name too; rename it");
        return Err(Error::new(ident.span(), problem));
    }
    Ok(name)
}

/// A field's name in C++; `_0` and so on in a tuple struct.
pub fn field_name(index: usize, field: &Field) -> Result<String> {
    field.ident.as_ref().map_or_else(|| Ok(format!("_{index}")), cpp_identifier)
}
