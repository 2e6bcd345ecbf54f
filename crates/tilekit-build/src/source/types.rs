//! From a type as it is written to its wire layout.

use std::collections::HashMap;

use quote::ToTokens;
use syn::{GenericArgument, GenericParam, Generics, Item, ItemEnum, ItemStruct, Type, TypePath};
use tilekit_model::syntax::{Repr, cpp_identifier, field_name};
use tilekit_model::wire::{Enum, Generic, Kind, Memory, Scalar, Struct, Wire, namespace_of};

use super::names::{Crates, Found, Meaning, name_of};
use super::outline::derives_kernel_args;

/// Deeper than this, a type or constant is defined by itself.
const MAX_DEPTH: usize = 48;
const MAX_TUPLE: usize = 6;
/// Keeps sums of sizes far from overflow.
const MAX_ARRAY_BYTES: usize = 1 << 32;

/// The text says what to do.
pub type Result<T> = std::result::Result<T, String>;

/// What a type or a generic parameter stands for.
#[derive(Clone)]
pub enum Ty<'a> {
    Wire(&'static Wire),
    Const(i128),
    /// A kernel or functor, and the trait to look in first for its associated types.
    Marker {
        found: Found<'a>,
        arguments: Vec<Ty<'a>>,
        through: String,
    },
}

/// A place in the source, and the values of the generic parameters there.
pub struct Resolver<'r, 'a> {
    pub(super) crates: &'r Crates<'a>,
    pub(super) module: usize,
    pub(super) parameters: HashMap<String, Ty<'a>>,
    depth: usize,
}

impl<'r, 'a> Resolver<'r, 'a> {
    pub fn new(crates: &'r Crates<'a>) -> Self {
        Self { crates, module: 0, parameters: HashMap::new(), depth: 0 }
    }

    /// Moves to where an item is written.
    pub(super) fn enter(&self, found: Found<'a>) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err("a type or constant is defined in terms of itself".into());
        }
        Ok(Self { module: found.module, depth: self.depth + 1, ..Self::new(self.crates) })
    }

    /// The layout of a struct or enum that derives `KernelArgs` and needs no generic arguments.
    pub fn plain(&self, found: Found<'a>) -> Option<&'static Wire> {
        let ty = match found.item {
            Item::Enum(item) => self.enter(found).ok()?.enumeration(found, item),
            Item::Struct(item) if item.attrs.iter().any(derives_kernel_args) => {
                self.bind(found, &item.generics, &[]).ok()?.record(found, item)
            }
            _ => return None,
        };
        ty.and_then(Ty::into_wire).ok()
    }

    pub(super) fn ty(&self, written: &Type) -> Result<Ty<'a>> {
        let kind = match written {
            Type::Paren(inner) => return self.ty(&inner.elem),
            Type::Path(path) => return self.path(path),
            Type::Array(array) => {
                let (element, len) = (self.wire(&array.elem)?, self.constant(&array.len)?);
                if !(1..=(MAX_ARRAY_BYTES / element.size) as i128).contains(&len) {
                    return Err(format!("a kernel cannot take an array of {len} elements"));
                }
                Kind::Array(element, len as usize)
            }
            Type::Tuple(tuple) if tuple.elems.len() <= MAX_TUPLE => {
                let members = tuple.elems.iter().map(|member| self.wire(member));
                Kind::Tuple(members.collect::<Result<Vec<_>>>()?.leak())
            }
            Type::Tuple(_) => {
                return Err(format!("a tuple has at most {MAX_TUPLE} members; use a struct"));
            }
            Type::Macro(_) => return Err("the build cannot expand macros; write it out".into()),
            _ => {
                return Err(format!(
                    "a kernel cannot take `{}`; pass memory as a `Slice`, `SliceMut`, `View` or \
                     `ViewMut`",
                    spelled(written)
                ));
            }
        };
        Ok(leaked(kind))
    }

    fn wire(&self, written: &Type) -> Result<&'static Wire> {
        self.ty(written)?.into_wire()
    }

    fn path(&self, written: &TypePath) -> Result<Ty<'a>> {
        if let Some(ty) = self.parameter_or_projection(written)? {
            return Ok(ty);
        }
        let arguments = generic_arguments(&written.path);
        let found = match self.crates.resolve(self.module, &written.path) {
            Meaning::Item(found) => found,
            Meaning::Outside(name) => {
                return self.built_in(&name, &arguments)?.ok_or_else(|| unknown(written));
            }
            Meaning::Module(_) => return Err(unknown(written)),
        };
        if let Some((name, _)) = name_of(found.item).filter(|_| self.crates.is_tilekits(found))
            && let Some(ty) = self.built_in(&name.to_string(), &arguments)?
        {
            return Ok(ty);
        }
        match found.item {
            Item::Type(alias) => self.bind(found, &alias.generics, &arguments)?.ty(&alias.ty),
            Item::Enum(item) => self.enter(found)?.enumeration(found, item),
            Item::Struct(item) => self.bind(found, &item.generics, &arguments)?.record(found, item),
            _ => Err(unknown(written)),
        }
    }

    fn built_in(&self, name: &str, arguments: &[&GenericArgument]) -> Result<Option<Ty<'a>>> {
        let inner = || match arguments {
            [GenericArgument::Type(inner)] => self.wire(inner),
            _ => Err(format!("`{name}` takes one type")),
        };
        let each = |member: fn(&'static Wire) -> Kind| match inner()?.kind {
            Kind::Tuple(elements) => {
                let members = elements.iter().map(|element| leak(member(element)));
                Ok(Kind::Tuple(members.collect::<Vec<_>>().leak()))
            }
            _ => Err(format!("`{name}` takes a tuple of element types, such as `(T,)`")),
        };
        let memory = Memory::ALL.into_iter().find(|memory| memory.name() == name);
        let kind = match (name, Scalar::named(name), memory) {
            (_, Some(scalar), _) => Kind::Scalar(scalar),
            (_, _, Some(memory)) => Kind::Memory(memory, inner()?),
            ("Option", ..) => Kind::Optional(inner()?),
            ("PhantomData", ..) => Kind::Tuple(&[]),
            ("Slices", ..) => each(|element| Kind::Memory(Memory::Slice, element))?,
            ("Views", ..) => each(|element| Kind::Memory(Memory::View, element))?,
            ("ViewsMut", ..) => each(|element| Kind::Memory(Memory::ViewMut, element))?,
            ("ViewsOrScalars", ..) => each(|element| {
                let view = leak(Kind::Optional(leak(Kind::Memory(Memory::View, element))));
                Kind::Tuple(vec![view, element].leak())
            })?,
            _ => return Ok(None),
        };
        Ok(Some(leaked(kind)))
    }

    /// Enters a generic item with the arguments that were written here.
    fn bind(
        &self,
        found: Found<'a>,
        generics: &Generics,
        arguments: &[&GenericArgument],
    ) -> Result<Self> {
        let mut inner = self.enter(found)?;
        let mut arguments = arguments.iter();
        for parameter in &generics.params {
            let (name, value) = match parameter {
                GenericParam::Lifetime(_) => continue,
                GenericParam::Type(parameter) => match (arguments.next(), &parameter.default) {
                    (Some(GenericArgument::Type(ty)), _) => (&parameter.ident, Some(self.ty(ty)?)),
                    (_, default) => {
                        (&parameter.ident, default.as_ref().map(|ty| inner.ty(ty)).transpose()?)
                    }
                },
                GenericParam::Const(parameter) => {
                    let value = match arguments.next() {
                        Some(argument) => Some(self.const_argument(argument)?),
                        None => {
                            parameter.default.as_ref().map(|e| inner.constant(e)).transpose()?
                        }
                    };
                    (&parameter.ident, value.map(Ty::Const))
                }
            };
            let value = value.ok_or_else(|| format!("the generic argument `{name}` is missing"))?;
            inner.parameters.insert(name.to_string(), value);
        }
        Ok(inner)
    }

    fn record(&self, found: Found<'a>, item: &ItemStruct) -> Result<Ty<'a>> {
        let mut generics = Vec::new();
        for parameter in &item.generics.params {
            let name = tilekit_model::syntax::parameter_name(parameter).to_string();
            generics.push(match (parameter, self.parameters.get(&name)) {
                (GenericParam::Const(parameter), Some(Ty::Const(value))) => {
                    match self.wire(&parameter.ty)?.kind {
                        Kind::Scalar(scalar) => Generic::Const(scalar, *value),
                        _ => return Err(format!("`{name}` must be an integer or a `bool`")),
                    }
                }
                (GenericParam::Type(_), Some(ty)) => Generic::Type(ty.clone().into_wire()?),
                _ => continue,
            });
        }
        let mut fields = Vec::new();
        for (index, field) in item.fields.iter().enumerate() {
            let name = field_name(index, field).map_err(|error| error.to_string())?;
            let in_field =
                |problem| format!("{problem}\nin the field `{name}` of `{}`", item.ident);
            let wire = self.wire(&field.ty).map_err(in_field)?;
            fields.push((&*name.leak(), wire));
        }
        Ok(leaked(Kind::Struct(Struct {
            namespace: self.namespace(found),
            name: identifier(&item.ident)?,
            generics: generics.leak(),
            min_align: Repr::of(&item.attrs).map_err(|error| error.to_string())?.min_align,
            fields: fields.leak(),
        })))
    }

    fn enumeration(&self, found: Found<'a>, item: &ItemEnum) -> Result<Ty<'a>> {
        let mut variants: Vec<(&str, i128)> = Vec::new();
        for variant in &item.variants {
            let value = match &variant.discriminant {
                Some((_, written)) => self.constant(written)?,
                None => variants.last().map_or(0, |(_, previous)| previous.saturating_add(1)),
            };
            variants.push((identifier(&variant.ident)?, value));
        }
        Ok(leaked(Kind::Enum(Enum {
            namespace: self.namespace(found),
            name: identifier(&item.ident)?,
            repr: Repr::of(&item.attrs).map_err(|error| error.to_string())?.integer,
            variants: variants.leak(),
        })))
    }

    pub(super) fn namespace(&self, found: Found<'a>) -> &'static str {
        namespace_of(if self.crates.is_tilekits(found) { "tilekit" } else { "" })
    }
}

impl Ty<'_> {
    pub fn scalar(scalar: Scalar) -> Self {
        leaked(Kind::Scalar(scalar))
    }

    pub fn into_wire(self) -> Result<&'static Wire> {
        match self {
            Self::Wire(wire) => Ok(wire),
            _ => Err("a kernel, functor or constant stands where data is expected".into()),
        }
    }
}

/// The last segment's arguments, without lifetimes.
pub(super) fn generic_arguments(path: &syn::Path) -> Vec<&GenericArgument> {
    match path.segments.last().map(|segment| &segment.arguments) {
        Some(syn::PathArguments::AngleBracketed(list)) => {
            list.args.iter().filter(|a| !matches!(a, GenericArgument::Lifetime(_))).collect()
        }
        _ => Vec::new(),
    }
}

/// A layout is made of static references, as the derive's are; a build script is short-lived.
fn leak(kind: Kind) -> &'static Wire {
    Box::leak(Box::new(Wire::new(kind)))
}

fn leaked<'a>(kind: Kind) -> Ty<'a> {
    Ty::Wire(leak(kind))
}

fn identifier(ident: &syn::Ident) -> Result<&'static str> {
    Ok(cpp_identifier(ident).map_err(|error| error.to_string())?.leak())
}

fn unknown(written: &TypePath) -> String {
    format!(
        "the build cannot see a `#[derive(KernelArgs)]` for `{}`; use a number, `bool`, array, \
         tuple, `Option`, slice or view, or a struct or enum that derives it in this package, \
         outside macros and functions",
        spelled(written)
    )
}

/// Tokens without most of the spaces that printing puts between them.
pub(super) fn spelled(tokens: &impl ToTokens) -> String {
    let tight = [(" <", "<"), ("< ", "<"), (" >", ">"), (" ,", ","), (" :: ", "::"), ("& ", "&")];
    let text = tokens.to_token_stream().to_string();
    tight.iter().fold(text, |text, (loose, tight)| text.replace(loose, tight))
}
