//! Associated types, such as a kernel's `Args` and a functor's `Inputs`.

use syn::{GenericArgument, ImplItem, Item, ItemImpl, Type, TypePath};
use tilekit_model::syntax::parameter_name;

use super::names::{Found, Impl, Meaning};
use super::types::{Resolver, Result, Ty, generic_arguments, spelled};

impl<'a> Resolver<'_, 'a> {
    /// A trait's own name, whatever it was imported as.
    pub fn trait_name(&self, module: usize, path: &syn::Path) -> String {
        match self.crates.resolve(module, path) {
            Meaning::Outside(name) => name,
            _ => spelled(path),
        }
    }

    /// Whether some instance of a kernel or functor implements a trait.
    pub fn implements(&self, marker: Found<'a>, trait_name: &str) -> bool {
        self.impls(Some(trait_name)).any(|(found, item)| match &*item.self_ty {
            Type::Path(ty) => self.names(found.module, &ty.path, marker),
            _ => false,
        })
    }

    /// `<owner as Trait>::name`, in any trait if none is given.
    pub fn associated(
        &self,
        owner: &Ty<'a>,
        trait_name: Option<&str>,
        name: &str,
    ) -> Result<Option<Ty<'a>>> {
        for (found, item) in self.impls(trait_name) {
            let written = item.items.iter().find_map(|member| match member {
                ImplItem::Type(member) if member.ident == name => Some(&member.ty),
                _ => None,
            });
            let Some(written) = written else { continue };
            let mut inner = self.enter(found)?;
            if inner.matches(item, &GenericArgument::Type((*item.self_ty).clone()), owner) {
                inner.parameters.insert("Self".into(), owner.clone());
                return inner.ty(written).map(Some);
            }
        }
        Ok(None)
    }

    /// `T`, `F::Output` or `<F as Trait>::Output`; none for any other path.
    pub(super) fn parameter_or_projection(&self, written: &TypePath) -> Result<Option<Ty<'a>>> {
        let names: Vec<_> = written.path.segments.iter().map(|s| s.ident.to_string()).collect();
        let (owner, trait_name, name) = match (&written.qself, names.as_slice()) {
            (Some(qself), [.., trait_name, name]) => (self.ty(&qself.ty)?, Some(trait_name), name),
            (Some(qself), [name]) => (self.ty(&qself.ty)?, None, name),
            (None, [name]) => return Ok(self.parameters.get(name).cloned()),
            (None, [owner, name]) if self.parameters.contains_key(owner) => {
                (self.parameters[owner].clone(), None, name)
            }
            _ => return Ok(None),
        };
        let preferred = match &owner {
            Ty::Marker { through, .. } => trait_name.or(Some(through)),
            _ => trait_name,
        };
        for trait_name in [preferred.map(String::as_str), None] {
            if let Some(ty) = self.associated(&owner, trait_name, name)? {
                return Ok(Some(ty));
            }
        }
        Err(format!(
            "the build cannot see the `impl` that defines `{}`; write it out in this package, \
             outside macros and functions",
            spelled(written)
        ))
    }

    fn impls(&self, trait_name: Option<&str>) -> impl Iterator<Item = (Found<'a>, &'a ItemImpl)> {
        let of_trait = |found: Found<'a>| {
            let Item::Impl(item) = found.item else { return None };
            let (_, path, _) = item.trait_.as_ref()?;
            Some(Impl { found, item, trait_name: self.trait_name(found.module, path) })
        };
        let all =
            self.crates.impls.get_or_init(|| self.crates.items().filter_map(of_trait).collect());
        let wanted =
            all.iter().filter(move |it| trait_name.is_none_or(|name| it.trait_name == name));
        wanted.map(|it| (it.found, it.item))
    }

    fn names(&self, module: usize, path: &syn::Path, marker: Found<'a>) -> bool {
        matches!(self.crates.resolve(module, path), Meaning::Item(found) if found == marker)
    }

    /// Whether a part of an `impl`'s header fits a value. It binds the `impl`'s parameters.
    fn matches(&mut self, item: &ItemImpl, pattern: &GenericArgument, value: &Ty<'a>) -> bool {
        let path = match pattern {
            GenericArgument::Type(Type::Path(ty)) => Some(&ty.path),
            _ => None,
        };
        if let Some(name) = path.and_then(syn::Path::get_ident)
            && item.generics.params.iter().any(|parameter| parameter_name(parameter) == name)
            && !self.parameters.contains_key(&name.to_string())
        {
            self.parameters.insert(name.to_string(), value.clone());
            return true;
        }
        match (value, pattern) {
            (Ty::Const(value), _) => self.const_argument(pattern) == Ok(*value),
            (Ty::Wire(wire), GenericArgument::Type(ty)) => {
                matches!(self.ty(ty), Ok(Ty::Wire(other)) if other.fingerprint == wire.fingerprint)
            }
            (Ty::Wire(_), _) => false,
            (Ty::Marker { found, arguments, .. }, _) => path.is_some_and(|path| {
                let mut pairs = generic_arguments(path).into_iter().zip(arguments);
                self.names(self.module, path, *found)
                    && pairs.all(|(pattern, value)| self.matches(item, pattern, value))
            }),
        }
    }
}
