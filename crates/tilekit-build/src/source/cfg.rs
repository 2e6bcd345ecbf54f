//! `#[cfg]` and `#[cfg_attr]`, as the compiler will see them.

use std::collections::BTreeSet;

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Ident, LitBool, LitStr, Meta, Result, Token};

/// The options that hold for the crate being built.
#[derive(Debug, Default)]
pub struct Cfg {
    options: BTreeSet<(String, String)>,
}

impl Cfg {
    /// Reads cargo's `CARGO_CFG_*` variables.
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut options = BTreeSet::new();
        for (variable, values) in variables {
            if let Some(name) = variable.strip_prefix("CARGO_CFG_") {
                options.extend(values.split(',').map(|value| (name.into(), value.into())));
            }
        }
        Self { options }
    }

    /// Expands `cfg_attr`s, drops `cfg`s and docs, and says whether the item stays.
    pub(super) fn apply(&self, attributes: &mut Vec<Attribute>) -> bool {
        let mut pending: Vec<_> = attributes.drain(..).rev().collect();
        while let Some(attribute) = pending.pop() {
            if attribute.path().is_ident("cfg") {
                // The compiler reports one that is malformed.
                if !self.split(&attribute).is_ok_and(|(holds, _)| holds) {
                    return false;
                }
            } else if attribute.path().is_ident("cfg_attr") {
                if let Ok((true, inner)) = self.split(&attribute) {
                    let unwrapped = |meta| Attribute { meta, ..attribute.clone() };
                    pending.extend(inner.into_iter().rev().map(unwrapped));
                }
            } else if !attribute.path().is_ident("doc") {
                attributes.push(attribute);
            }
        }
        true
    }

    /// An attribute's condition, and what follows it.
    fn split(&self, attribute: &Attribute) -> Result<(bool, Punctuated<Meta, Token![,]>)> {
        attribute.parse_args_with(|input: ParseStream| {
            let holds = self.holds(input)?;
            input.parse::<Option<Token![,]>>()?;
            Ok((holds, Punctuated::parse_terminated(input)?))
        })
    }

    fn holds(&self, input: ParseStream) -> Result<bool> {
        if let Some(literal) = input.parse::<Option<LitBool>>()? {
            return Ok(literal.value);
        }
        let name = input.parse::<Ident>()?.to_string();
        if !input.peek(syn::token::Paren) {
            let value = match input.parse::<Option<Token![=]>>()? {
                Some(_) => input.parse::<LitStr>()?.value(),
                None => String::new(),
            };
            return Ok(self.options.contains(&(name.to_uppercase(), value)));
        }
        let inside;
        syn::parenthesized!(inside in input);
        let mut operands = Vec::new();
        while !inside.is_empty() {
            operands.push(self.holds(&inside)?);
            inside.parse::<Option<Token![,]>>()?;
        }
        match name.as_str() {
            "all" => Ok(!operands.contains(&false)),
            "any" => Ok(operands.contains(&true)),
            "not" => Ok(!operands.contains(&true)),
            _ => Err(input.error("unknown operator")),
        }
    }
}
