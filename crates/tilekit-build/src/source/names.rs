//! What a path means where it is written, through modules, imports and globs.

use std::cell::OnceCell;
use std::collections::HashMap;

use syn::{Item, ItemImpl, UseTree, Visibility};

/// The outlines of tilekit and of the package's crates.
#[derive(Default)]
pub struct Crates<'a> {
    modules: Vec<Module<'a>>,
    libraries: HashMap<String, usize>,
    /// Listed at the first search, as every argument of every instance has one.
    pub(super) impls: OnceCell<Vec<Impl<'a>>>,
}

/// An `impl` of a trait.
pub(super) struct Impl<'a> {
    pub found: Found<'a>,
    pub item: &'a ItemImpl,
    pub trait_name: String,
}

struct Module<'a> {
    parent: Option<usize>,
    root: usize,
    items: &'a [Item],
    /// Those with a name. A constant may have that of a module.
    named: HashMap<String, Vec<(&'a Item, &'a Visibility)>>,
    children: HashMap<String, usize>,
    imports: Vec<Import>,
}

struct Import {
    /// None for a glob.
    name: Option<String>,
    path: Vec<String>,
    is_private: bool,
}

/// An item and the module that holds it.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub module: usize,
    pub item: &'a Item,
}

impl PartialEq for Found<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.item, other.item)
    }
}

pub enum Meaning<'a> {
    Module(usize),
    Item(Found<'a>),
    /// Something that no outline holds, by its own name before any `use … as`.
    Outside(String),
}

/// The modules and names that one search has tried, as globs may form cycles.
type Tried = Vec<(usize, String)>;

impl<'a> Crates<'a> {
    /// Adds a crate and gives its root module. Later crates can use a library by its name.
    pub fn add(&mut self, library_name: Option<&str>, items: &'a [Item]) -> usize {
        let root = self.add_module(None, items);
        self.impls.take();
        self.libraries.extend(library_name.map(|name| (name.into(), root)));
        root
    }

    fn add_module(&mut self, parent: Option<usize>, items: &'a [Item]) -> usize {
        let id = self.modules.len();
        let root = parent.map_or(id, |parent| self.modules[parent].root);
        let (named, children, imports) = Default::default();
        self.modules.push(Module { parent, root, items, named, children, imports });
        for item in items {
            if let Some((name, visibility)) = name_of(item) {
                self.modules[id]
                    .named
                    .entry(name.to_string())
                    .or_default()
                    .push((item, visibility));
            }
            match item {
                Item::Mod(syn::ItemMod { ident, content: Some((_, items)), .. }) => {
                    let child = self.add_module(Some(id), items);
                    self.modules[id].children.insert(ident.to_string(), child);
                }
                Item::Use(item) => {
                    let prefix = item.leading_colon.map(|_| "::".into()).into_iter().collect();
                    let is_private = matches!(item.vis, Visibility::Inherited);
                    flatten(&item.tree, prefix, is_private, &mut self.modules[id].imports);
                }
                _ => {}
            }
        }
        id
    }

    pub fn items(&self) -> impl Iterator<Item = Found<'a>> + '_ {
        let modules = self.modules.iter().enumerate();
        modules.flat_map(|(module, m)| m.items.iter().map(move |item| Found { module, item }))
    }

    pub fn is_tilekits(&self, found: Found<'_>) -> bool {
        self.libraries.get("tilekit") == Some(&self.modules[found.module].root)
    }

    pub fn resolve(&self, module: usize, path: &syn::Path) -> Meaning<'a> {
        let start = path.leading_colon.map(|_| "::".into());
        let segments = path.segments.iter().map(|segment| segment.ident.to_string());
        let path: Vec<_> = start.into_iter().chain(segments).collect();
        self.follow(module, &path, &mut Tried::new())
    }

    fn follow(&self, from: usize, path: &[String], tried: &mut Tried) -> Meaning<'a> {
        let outside = || Meaning::Outside(path.last().cloned().unwrap_or_default());
        let library = |name: &String| self.libraries.get(name).map(|&root| Meaning::Module(root));
        let (mut meaning, rest) = match path {
            [first, name, rest @ ..] if first == "::" => (library(name), rest),
            [first, rest @ ..] => {
                (self.member(from, first, false, tried).or_else(|| library(first)), rest)
            }
            [] => (None, path),
        };
        for name in rest {
            let Some(Meaning::Module(module)) = meaning else { return outside() };
            meaning = self.member(module, name, false, tried);
        }
        meaning.unwrap_or_else(outside)
    }

    fn member(
        &self,
        id: usize,
        name: &str,
        public_only: bool,
        tried: &mut Tried,
    ) -> Option<Meaning<'a>> {
        let module = &self.modules[id];
        match name {
            "crate" => return Some(Meaning::Module(module.root)),
            "self" => return Some(Meaning::Module(id)),
            "super" => return module.parent.map(Meaning::Module),
            _ => {}
        }
        let mut named = module.named.get(name).into_iter().flatten();
        let seen = named.find(|it| !(public_only && matches!(it.1, Visibility::Inherited)));
        match seen.map(|it| it.0) {
            Some(Item::Mod(_)) => return module.children.get(name).copied().map(Meaning::Module),
            Some(item) => return Some(Meaning::Item(Found { module: id, item })),
            None if tried.iter().any(|(module, earlier)| *module == id && earlier == name) => {
                return None;
            }
            None => tried.push((id, name.into())),
        }
        let imports = || module.imports.iter().filter(|import| !(public_only && import.is_private));
        let meaning = match imports().find(|import| import.name.as_deref() == Some(name)) {
            Some(import) => Some(self.follow(id, &import.path, tried)),
            None => imports().filter(|import| import.name.is_none()).find_map(|glob| {
                let Meaning::Module(source) = self.follow(id, &glob.path, tried) else {
                    return None;
                };
                self.member(source, name, !self.is_within(id, source), tried)
            }),
        };
        // A failure stays on the list, which keeps the search short.
        if meaning.is_some() {
            tried.retain(|(module, earlier)| *module != id || earlier != name);
        }
        meaning
    }

    fn is_within(&self, module: usize, outer: usize) -> bool {
        std::iter::successors(Some(module), |&inner| self.modules[inner].parent).any(|m| m == outer)
    }
}

pub fn name_of(item: &Item) -> Option<(&syn::Ident, &Visibility)> {
    match item {
        Item::Mod(item) => Some((&item.ident, &item.vis)),
        Item::Struct(item) => Some((&item.ident, &item.vis)),
        Item::Enum(item) => Some((&item.ident, &item.vis)),
        Item::Type(item) => Some((&item.ident, &item.vis)),
        Item::Const(item) => Some((&item.ident, &item.vis)),
        _ => None,
    }
}

fn flatten(tree: &UseTree, mut path: Vec<String>, is_private: bool, imports: &mut Vec<Import>) {
    let (leaf, rename) = match tree {
        UseTree::Path(step) => {
            path.push(step.ident.to_string());
            return flatten(&step.tree, path, is_private, imports);
        }
        UseTree::Group(group) => {
            return group.items.iter().for_each(|t| flatten(t, path.clone(), is_private, imports));
        }
        UseTree::Glob(_) => return imports.push(Import { name: None, path, is_private }),
        UseTree::Name(leaf) => (&leaf.ident, None),
        UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
    };
    if leaf != "self" {
        path.push(leaf.to_string());
    }
    imports.push(Import { name: rename.or_else(|| path.last().cloned()), path, is_private });
}
