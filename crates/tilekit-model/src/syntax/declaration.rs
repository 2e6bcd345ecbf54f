//! `#[kernel(…)]` and `#[functor(…)]`.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprArray, GenericParam, Ident, ItemStruct, LitStr, Path, Result, Token};

use super::instances::{self, Argument, List, Value};
use super::record::cpp_identifier;
use crate::Fingerprint;

/// No device takes a larger block.
const MAX_BLOCK: i128 = 1024;
/// No multiprocessor holds more threads.
const MAX_RESIDENT_THREADS: i128 = 2048;

/// Which attribute it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A kernel, or a skeleton.
    Kernel,
    /// A functor for a skeleton.
    Functor,
}

/// A launch bound.
#[derive(Debug, Clone, Copy)]
pub enum Bound {
    /// The same for every instance.
    Literal(i128),
    /// The listed parameter at this place.
    Parameter(usize),
}

impl Bound {
    /// Its value in one instance.
    pub fn value(self, instance: &[Argument]) -> i128 {
        match self {
            Self::Literal(value) => value,
            Self::Parameter(place) => match instance[place].value {
                Value::Const(_, value) => value,
                Value::Element(_) => unreachable!("a bound names only a constant"),
            },
        }
    }
}

/// A struct with its attribute.
pub struct Declaration {
    /// The struct's name.
    pub name: String,
    /// Tells it from others of its name. Both readers get the same, however it is spaced.
    pub key: Fingerprint,
    /// The header, relative to the package.
    pub source: String,
    /// The functor's name in C++, or the function's.
    pub functor: String,
    /// Whether that is a plain `__global__` function.
    pub is_function: bool,
    /// The largest block.
    pub max_threads: Bound,
    /// The blocks that must fit a multiprocessor; 0 leaves it to the compiler.
    pub min_blocks: Bound,
    /// The architectures to build for; all if empty.
    pub archs: Vec<String>,
    /// The `const` items that its C++ sees too.
    pub constants: Vec<Ident>,
    /// For a skeleton, or a functor that adapts others, the trait of its first parameter.
    pub skeleton: Option<Path>,
    /// For a pipeline, the C++ type that its functor gets as a last template argument. The functor
    /// then states the launch bounds. For a functor, that of the only pipeline to build.
    pub target: Option<String>,
    /// The generic parameters, but for a skeleton's first.
    pub parameters: Vec<GenericParam>,
    /// Their values in each instance.
    pub instances: Vec<Vec<Argument>>,
}

#[derive(Default)]
struct Settings {
    source: Option<LitStr>,
    functor: Option<LitStr>,
    function: Option<LitStr>,
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
    archs: Option<Vec<String>>,
    constants: Option<Vec<Ident>>,
    skeleton: Option<Path>,
    target: Option<LitStr>,
    lists: Vec<List>,
}

impl Declaration {
    /// Reads the tokens between the attribute's parentheses.
    pub fn parse(role: Role, attribute: TokenStream, item: &ItemStruct) -> Result<Self> {
        let name = item.ident.unraw().to_string();
        let mut text = format!("{role:?}{name}{}{attribute}", item.generics.to_token_stream());
        text.retain(|character| !character.is_whitespace());
        let settings = (|input: ParseStream| Settings::parse(role, input)).parse2(attribute)?;
        let parameters = listed_parameters(item, settings.skeleton.is_some())?;
        let listed_type = parameters.iter().find(|it| matches!(it, GenericParam::Type(_)));
        if let (Role::Functor, Some(_), Some(extra)) = (role, &settings.skeleton, listed_type) {
            return Err(Error::new_spanned(
                extra,
                "an adapter's only type parameter is its functor",
            ));
        }
        let source = settings.source.ok_or_else(|| {
            let problem = "name the C++ header, such as `source = \"device/scale.hpp\"`";
            Error::new(item.ident.span(), problem)
        })?;
        let functor = match (&settings.function, &settings.functor) {
            (Some(function), None) if settings.skeleton.is_none() => {
                function_name(function, !parameters.is_empty())?
            }
            (Some(function), _) => {
                return Err(Error::new(
                    function.span(),
                    "a `function` is a whole kernel, with no `functor` or `skeleton`",
                ));
            }
            (None, Some(functor)) => cpp_path(functor)?,
            (None, None) => name.clone(),
        };
        let declaration = Self {
            key: Fingerprint::of(&text).text(&source.value()),
            source: header_path(&source)?,
            functor,
            is_function: settings.function.is_some(),
            max_threads: bound(settings.max_threads.as_ref(), MAX_BLOCK, &parameters)?,
            min_blocks: bound(settings.min_blocks.as_ref(), 0, &parameters)?,
            archs: settings.archs.unwrap_or_default(),
            constants: settings.constants.unwrap_or_default(),
            skeleton: settings.skeleton,
            target: settings.target.as_ref().map(cpp_path).transpose()?,
            instances: instances::expand(&parameters, &settings.lists)?,
            parameters,
            name,
        };
        for instance in &declaration.instances {
            let threads = declaration.max_threads.value(instance);
            let blocks = declaration.min_blocks.value(instance);
            if !(1..=MAX_BLOCK).contains(&threads) {
                let problem = format!("`max_threads` is {threads}; it must be 1 to {MAX_BLOCK}");
                return Err(Error::new_spanned(settings.max_threads, problem));
            }
            if !(0..=MAX_RESIDENT_THREADS / threads).contains(&blocks) {
                let problem = format!(
                    "`min_blocks` is {blocks} and `max_threads` is {threads}, but a \
                     multiprocessor holds at most {MAX_RESIDENT_THREADS} threads"
                );
                return Err(Error::new_spanned(settings.min_blocks, problem));
            }
        }
        Ok(declaration)
    }

    /// The stem of the files that the build writes for it.
    pub fn stem(&self) -> String {
        format!("{}-{:016x}", self.name, self.key.0)
    }

    /// The file in which the build states what it took the constants to be.
    pub fn constants_file(&self) -> String {
        format!("{}.constants.rs", self.stem())
    }

    /// An instance as Rust spells it, such as `Scale<f32>`.
    pub fn instance_name(&self, instance: &[Argument]) -> String {
        let values: Vec<_> = instance.iter().map(|argument| argument.value.to_string()).collect();
        if values.is_empty() {
            return self.name.clone();
        }
        format!("{}<{}>", self.name, values.join(", "))
    }
}

impl Settings {
    fn parse(role: Role, input: ParseStream) -> Result<Self> {
        let mut settings = Self::default();
        while !input.is_empty() {
            let names: Vec<Ident> = if input.peek(syn::token::Paren) {
                let inside;
                syn::parenthesized!(inside in input);
                Punctuated::<_, Token![,]>::parse_separated_nonempty(&inside)?.into_iter().collect()
            } else {
                vec![input.parse()?]
            };
            input.parse::<Token![=]>()?;
            settings.read(role, names, input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(settings)
    }

    fn read(&mut self, role: Role, names: Vec<Ident>, input: ParseStream) -> Result<()> {
        let (name, span) = (names[0].to_string(), names[0].span());
        let is_repeated = match (name.as_str(), role) {
            ("source", _) => self.source.replace(input.parse()?).is_some(),
            ("functor", _) => self.functor.replace(input.parse()?).is_some(),
            ("function", Role::Kernel) => self.function.replace(input.parse()?).is_some(),
            ("archs", _) => self.archs.replace(architectures(input)?).is_some(),
            ("constants", _) => self.constants.replace(constant_names(input)?).is_some(),
            ("max_threads", Role::Kernel) => self.max_threads.replace(input.parse()?).is_some(),
            ("min_blocks", Role::Kernel) => self.min_blocks.replace(input.parse()?).is_some(),
            ("skeleton", _) => self.skeleton.replace(input.parse()?).is_some(),
            ("target", _) if role == Role::Functor || self.skeleton.is_some() => {
                self.target.replace(input.parse()?).is_some()
            }
            _ if input.peek(syn::token::Bracket) => {
                let rows = input.parse::<ExprArray>()?.elems.into_iter().collect();
                self.lists.push(List { names, rows });
                false
            }
            _ => {
                let settings = match role {
                    Role::Kernel => {
                        "`source`, `functor`, `function`, `max_threads`, `min_blocks`, `archs`"
                    }
                    Role::Functor => "`source`, `functor`, `archs`",
                };
                let problem = format!("expected {settings}, or a list such as `T = [f32, bf16]`");
                return Err(Error::new(span, problem));
            }
        };
        if is_repeated {
            return Err(Error::new(span, format!("`{name}` is given twice")));
        }
        Ok(())
    }
}

fn listed_parameters(item: &ItemStruct, is_skeleton: bool) -> Result<Vec<GenericParam>> {
    if !item.fields.is_empty() {
        let problem = "a kernel or functor has no fields; pass its data in its arguments";
        return Err(Error::new_spanned(&item.fields, problem));
    }
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return Err(Error::new_spanned(lifetime, "lifetimes belong on the arguments, not here"));
    }
    let mut parameters = item.generics.params.iter().cloned();
    if is_skeleton && !matches!(parameters.next(), Some(GenericParam::Type(_))) {
        return Err(Error::new(item.ident.span(), "a skeleton's first parameter is its functor"));
    }
    Ok(parameters.collect())
}

fn bound(written: Option<&Expr>, default: i128, parameters: &[GenericParam]) -> Result<Bound> {
    let Some(written) = written else { return Ok(Bound::Literal(default)) };
    let place = parameters.iter().position(|parameter| match (parameter, written) {
        (GenericParam::Const(parameter), Expr::Path(path)) => path.path.is_ident(&parameter.ident),
        _ => false,
    });
    match place {
        Some(place) => Ok(Bound::Parameter(place)),
        None => instances::literal(written).map(Bound::Literal),
    }
}

fn header_path(source: &LitStr) -> Result<String> {
    let path = source.value();
    if path.contains(|character: char| character.is_control() || "\"\\".contains(character)) {
        let problem = "C++ cannot include a path with `\"`, `\\` or a control character";
        return Err(Error::new(source.span(), problem));
    }
    Ok(path)
}

fn cpp_path(functor: &LitStr) -> Result<String> {
    let path = functor.value().trim_start_matches("::").to_owned();
    let is_identifier = |part: &str| {
        part.starts_with(|first: char| !first.is_numeric())
            && part.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    if !path.split("::").all(is_identifier) {
        let problem = "expected a C++ name with no template arguments, such as \"ops::Scale\"";
        return Err(Error::new(functor.span(), problem));
    }
    Ok(path)
}

fn function_name(function: &LitStr, is_generic: bool) -> Result<String> {
    let name = function.value();
    let problem = match () {
        _ if !crate::cpp::is_function_name(&name) => {
            "expected a C++ name, such as \"ops::reduce<float, 256>\""
        }
        _ if is_generic && name.contains('<') => {
            "the struct's parameters are the template's arguments; give only its name"
        }
        _ => return Ok(name.trim().trim_start_matches("::").into()),
    };
    Err(Error::new(function.span(), problem))
}

fn constant_names(input: ParseStream) -> Result<Vec<Ident>> {
    let inside;
    syn::bracketed!(inside in input);
    let names = Punctuated::<Ident, Token![,]>::parse_terminated(&inside)?;
    names.into_iter().map(|name| cpp_identifier(&name).map(|_| name)).collect()
}

fn architectures(input: ParseStream) -> Result<Vec<String>> {
    let inside;
    let brackets = syn::bracketed!(inside in input);
    let names = Punctuated::<LitStr, Token![,]>::parse_terminated(&inside)?;
    if names.is_empty() {
        return Err(Error::new(brackets.span.join(), "leave `archs` out to build for all"));
    }
    let is_numbered = |rest: &str| {
        rest.starts_with(|first: char| first.is_ascii_digit())
            && rest.chars().all(|character| character.is_ascii_alphanumeric())
    };
    let read = |written: &LitStr| {
        let name = written.value();
        let is_known = match name.strip_prefix("sm_") {
            Some(rest) => rest
                .strip_suffix('+')
                .map_or(is_numbered(rest), |first| first.parse::<u32>().is_ok()),
            None => {
                matches!(name.as_str(), "cuda" | "rocm" | "cpu" | crate::archs::POSING)
                    || name.strip_prefix("gfx").is_some_and(is_numbered)
            }
        };
        let problem = r#"expected one like "sm_90a", "sm_80+", "gfx942", "cuda", "rocm" or "cpu""#;
        if is_known { Ok(name) } else { Err(Error::new(written.span(), problem)) }
    };
    names.iter().map(read).collect()
}
