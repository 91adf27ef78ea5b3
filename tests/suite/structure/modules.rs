//! A crate's source, read as modules that name each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// The path of a module or an item, from the root of its crate.
pub(super) type Name = Vec<String>;

pub(super) struct Module {
    /// Its items, without its tests.
    pub(super) items: Vec<Item>,
    /// What each name that a `use` binds stands for.
    imports: BTreeMap<String, Name>,
    /// Every path in its code. Handing a name on with `pub use` is no use of it.
    pub(super) paths: Vec<Name>,
}

pub(super) struct Crate(pub(super) BTreeMap<Name, Module>);

impl Crate {
    pub(super) fn read(src: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut pending = vec![(Name::new(), parse(&src.join("lib.rs")))];
        while let Some((name, items)) = pending.pop() {
            let mut module =
                Module { items: Vec::new(), imports: BTreeMap::new(), paths: Vec::new() };
            for item in items {
                match item {
                    Item::Mod(child) if child.attrs.iter().any(|it| it.path().is_ident("cfg")) => {}
                    Item::Mod(child) => {
                        let name = joined(&name, &child.ident);
                        let folder = src.join(name.join("/"));
                        let file = Some(folder.with_extension("rs")).filter(|file| file.exists());
                        let read = || parse(&file.unwrap_or(folder.join("mod.rs")));
                        pending.push((name, child.content.map_or_else(read, |(_, items)| items)));
                    }
                    Item::Use(import) => {
                        for (bound, path) in flatten(&Name::new(), &import.tree) {
                            if matches!(import.vis, Visibility::Inherited) {
                                module.paths.push(path.clone());
                            }
                            module.imports.insert(bound, path);
                        }
                    }
                    item => {
                        collect_paths(item.to_token_stream(), &mut module.paths);
                        module.items.push(item);
                    }
                }
            }
            modules.insert(name, module);
        }
        Self(modules)
    }

    /// The module that defines what `path` names in the module `from`, if this crate has it.
    pub(super) fn home_of(&self, from: &Name, path: &[String]) -> Option<Name> {
        let mut here = from.clone();
        for (index, part) in path.iter().enumerate() {
            let child = joined(&here, part);
            match part.as_str() {
                "crate" => here.clear(),
                "self" => {}
                "super" => drop(here.pop()),
                _ if self.0.contains_key(&child) => here = child,
                _ => {
                    return match self.0[&here].imports.get(part).filter(|to| to[0] != *part) {
                        Some(to) => self.home_of(&here, &[to, &path[index + 1..]].concat()),
                        None => (index > 0).then_some(here),
                    };
                }
            }
        }
        Some(here)
    }

    /// Each module, with each other one that it uses.
    pub(super) fn uses(&self) -> BTreeSet<(Name, Name)> {
        let mut uses = BTreeSet::new();
        for (from, module) in &self.0 {
            let used = module.paths.iter().filter_map(|path| self.home_of(from, path));
            uses.extend(used.filter(|to| to != from).map(|to| (from.clone(), to)));
        }
        uses
    }

    /// A circle of modules, or of folders of them, that use each other.
    pub(super) fn circle(&self) -> Option<String> {
        let mut between_files = BTreeSet::new();
        let mut between_folders = BTreeSet::new();
        for (from, to) in self.uses() {
            if let Some(depth) = from.iter().zip(&to).position(|(one, other)| one != other) {
                between_folders.insert([&from, &to].map(|name| name[..=depth].join("::")));
            }
            between_files.insert([from, to].map(|name| name.join("::")));
        }
        shortest_circle(&between_files).or_else(|| shortest_circle(&between_folders))
    }
}

fn shortest_circle(edges: &BTreeSet<[String; 2]>) -> Option<String> {
    let mut walks: Vec<Vec<_>> = edges.iter().map(|[from, to]| vec![from, to]).collect();
    let mut seen: BTreeSet<_> = edges.iter().map(|[from, to]| (from, to)).collect();
    let mut next = 0;
    while let Some(walk) = walks.get(next).cloned() {
        let end = walk[walk.len() - 1];
        if end == walk[0] {
            return Some(walk.into_iter().cloned().collect::<Vec<_>>().join(" -> "));
        }
        for [_, to] in edges.iter().filter(|[from, to]| from == end && seen.insert((walk[0], to))) {
            walks.push([&walk[..], &[to]].concat());
        }
        next += 1;
    }
    None
}

fn parse(file: &Path) -> Vec<Item> {
    syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap().items
}

fn joined(name: &Name, part: impl ToString) -> Name {
    [&name[..], &[part.to_string()]].concat()
}

/// Each name that a `use` binds, with its path.
fn flatten(prefix: &Name, tree: &UseTree) -> Vec<(String, Name)> {
    match tree {
        UseTree::Path(path) => flatten(&joined(prefix, &path.ident), &path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(|it| flatten(prefix, it)).collect(),
        UseTree::Name(name) if name.ident == "self" => {
            vec![(prefix.last().unwrap().clone(), prefix.clone())]
        }
        UseTree::Name(name) => vec![(name.ident.to_string(), joined(prefix, &name.ident))],
        UseTree::Rename(name) => vec![(name.rename.to_string(), joined(prefix, &name.ident))],
        UseTree::Glob(_) => vec![("*".into(), prefix.clone())],
    }
}

/// Tokens, and not syntax, so that the paths inside macros count too.
fn collect_paths(tokens: TokenStream, paths: &mut Vec<Name>) {
    let mut path = Name::new();
    let mut colons = 0;
    for token in tokens {
        match &token {
            TokenTree::Punct(sign) if sign.as_char() == ':' => colons += 1,
            TokenTree::Ident(part) if std::mem::take(&mut colons) == 2 => {
                path.push(part.to_string());
            }
            _ => {
                colons = 0;
                paths.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                match token {
                    TokenTree::Ident(first) => path.push(first.to_string()),
                    // `pub(in crate::ui)` is no use of `ui`.
                    TokenTree::Group(group) if group.to_string().starts_with("(in ") => {}
                    TokenTree::Group(group) => collect_paths(group.stream(), paths),
                    _ => {}
                }
            }
        }
    }
    paths.extend(Some(path).filter(|path| path.len() > 1));
}
