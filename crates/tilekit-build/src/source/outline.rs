//! Follows `mod` through a crate and keeps only what can bear on a kernel's arguments.
//!
//! An outline is Rust itself, with every module inline, so tilekit hands its own to users' builds
//! as text.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Fields, ImplItem, Item, ItemMod, Lit, Meta, Token};

use super::Cfg;

pub struct Outliner<'a> {
    cfg: &'a Cfg,
    /// Every file that was read.
    pub files: BTreeSet<PathBuf>,
    /// The files that are being read, which a `#[path]` might lead back to.
    open: Vec<PathBuf>,
}

/// Where a module's children are looked for.
struct Folders {
    /// For `mod child;`.
    by_name: PathBuf,
    /// For `#[path = "…"] mod child;`.
    by_path: PathBuf,
}

impl<'a> Outliner<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        Self { cfg, files: BTreeSet::new(), open: Vec::new() }
    }

    pub fn outline(&mut self, root: &Path) -> Vec<Item> {
        self.file(root, None)
    }

    /// A file that is missing or does not parse is empty here; the compiler says why much better.
    fn file(&mut self, path: &Path, own_folder: Option<PathBuf>) -> Vec<Item> {
        let Ok(real) = path.canonicalize() else { return Vec::new() };
        self.files.insert(path.into());
        let text = fs::read_to_string(path).unwrap_or_default();
        let Ok(mut file) = syn::parse_file(&text).or_else(|_| parse_signatures(&text)) else {
            return Vec::new();
        };
        if self.open.contains(&real) || !self.cfg.apply(&mut file.attrs) {
            return Vec::new();
        }
        let by_path = path.with_file_name("");
        let folders = Folders { by_name: own_folder.unwrap_or_else(|| by_path.clone()), by_path };
        self.open.push(real);
        let items = self.items(file.items, &folders);
        self.open.pop();
        items
    }

    fn items(&mut self, mut items: Vec<Item>, folders: &Folders) -> Vec<Item> {
        items.retain_mut(|item| self.trim(item, folders));
        items
    }

    /// Says whether to keep an item, and cuts it down.
    fn trim(&mut self, item: &mut Item, folders: &Folders) -> bool {
        let cfg = self.cfg;
        match item {
            Item::Use(item) => cfg.apply(&mut item.attrs),
            Item::Type(item) => cfg.apply(&mut item.attrs),
            Item::Const(item) => {
                matches!(*item.ty, syn::Type::Path(_)) && cfg.apply(&mut item.attrs)
            }
            Item::Mod(module) => {
                let stays = cfg.apply(&mut module.attrs);
                if stays {
                    module.content = Some((Default::default(), self.module(module, folders)));
                    module.semi = None;
                }
                stays
            }
            Item::Struct(item) => {
                match &mut item.fields {
                    Fields::Named(fields) => retain(&mut fields.named, |f| cfg.apply(&mut f.attrs)),
                    Fields::Unnamed(fields) => {
                        retain(&mut fields.unnamed, |field| cfg.apply(&mut field.attrs))
                    }
                    Fields::Unit => {}
                }
                cfg.apply(&mut item.attrs) && item.attrs.iter().any(is_tilekits)
            }
            Item::Enum(item) => {
                retain(&mut item.variants, |variant| cfg.apply(&mut variant.attrs));
                cfg.apply(&mut item.attrs) && item.attrs.iter().any(is_tilekits)
            }
            Item::Impl(item) => {
                item.items.retain_mut(|member| match member {
                    ImplItem::Type(member) => cfg.apply(&mut member.attrs),
                    _ => false,
                });
                // A skeleton's trait may have no types, and its `impl` alone then says what to build.
                (item.unsafety.is_some() || !item.items.is_empty()) && cfg.apply(&mut item.attrs)
            }
            _ => false,
        }
    }

    fn module(&mut self, module: &mut ItemMod, folders: &Folders) -> Vec<Item> {
        let path = module.attrs.iter().find_map(path_attribute).map(|p| folders.by_path.join(p));
        let folder = folders.by_name.join(module.ident.unraw().to_string());
        match (module.content.take(), path) {
            (Some((_, items)), path) => {
                let folder = path.unwrap_or(folder);
                self.items(items, &Folders { by_name: folder.clone(), by_path: folder })
            }
            (None, Some(path)) => self.file(&path, None),
            (None, None) if folder.with_extension("rs").is_file() => {
                self.file(&folder.with_extension("rs"), Some(folder))
            }
            (None, None) => self.file(&folder.join("mod.rs"), None),
        }
    }
}

fn retain<T>(list: &mut Punctuated<T, Token![,]>, mut keep: impl FnMut(&mut T) -> bool) {
    let entries = std::mem::take(list).into_iter();
    *list = entries.filter_map(|mut entry| keep(&mut entry).then_some(entry)).collect();
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("path") => match &pair.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
            _ => None,
        },
        _ => None,
    }
}

fn is_tilekits(attribute: &Attribute) -> bool {
    let path = attribute.path();
    ends_in(path, "kernel") || ends_in(path, "functor") || derives_kernel_args(attribute)
}

fn ends_in(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

pub fn derives_kernel_args(attribute: &Attribute) -> bool {
    let derives = attribute.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated);
    attribute.path().is_ident("derive")
        && derives.is_ok_and(|derives| derives.iter().any(|path| ends_in(path, "KernelArgs")))
}

/// The compiler takes some expressions that `syn` does not, and no function's body matters here.
fn parse_signatures(text: &str) -> syn::Result<syn::File> {
    syn::parse2(without_bodies(text.trim_start_matches('\u{feff}').parse()?))
}

fn without_bodies(tokens: TokenStream) -> TokenStream {
    let mut in_function = false;
    let strip = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let is_body = std::mem::take(&mut in_function);
            let kept = if is_body { TokenStream::new() } else { without_bodies(group.stream()) };
            Group::new(Delimiter::Brace, kept).into()
        }
        other => {
            in_function = matches!(&other, TokenTree::Ident(word) if word == "fn")
                || in_function && !matches!(&other, TokenTree::Punct(it) if it.as_char() == ';');
            other
        }
    };
    tokens.into_iter().map(strip).collect()
}
