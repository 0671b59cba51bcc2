//! Imports point down the layers, which are the modules of `lib.rs` in their order there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemMod, Type};

/// The items of one module, less its tests and its child modules.
struct Module {
    path: Vec<String>,
    items: Vec<Item>,
}

fn parse(file: &Path) -> Vec<Item> {
    let source = std::fs::read_to_string(file).unwrap();
    syn::parse_file(&source).unwrap().items
}

fn is_test(module: &ItemMod) -> bool {
    let text = |attribute: &syn::Attribute| attribute.meta.to_token_stream().to_string();
    module.attrs.iter().any(|it| text(it) == "cfg (test)")
}

/// Adds the modules that `items` declare, and gives the other items.
fn collect(parent: &[String], items: Vec<Item>, modules: &mut Vec<Module>) -> Vec<Item> {
    let mut others = Vec::new();
    for item in items {
        match item {
            Item::Mod(module) if is_test(&module) || module.ident == "__private" => {}
            Item::Mod(module) => {
                let path = [parent, &[module.ident.to_string()]].concat();
                let stem = source_root().join(path.join("/"));
                let items = match module.content {
                    Some((_, items)) => items,
                    None if stem.join("mod.rs").exists() => parse(&stem.join("mod.rs")),
                    None => parse(&stem.with_extension("rs")),
                };
                let items = collect(&path, items, modules);
                modules.push(Module { path, items });
            }
            other => others.push(other),
        }
    }
    others
}

fn source_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn modules() -> Vec<Module> {
    let mut modules = Vec::new();
    collect(&[], parse(&source_root().join("lib.rs")), &mut modules);
    modules
}

/// Adds each name that `tokens`, in a module `depth` deep, take from the crate's root.
fn root_names(tokens: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    // How many modules the path that is being read is below the root, if it is relative.
    let mut below_root = None;
    let mut is_in_macro_path = false;
    for token in tokens {
        below_root = match (&token, below_root) {
            (TokenTree::Punct(punct), _) if punct.as_char() == ':' => continue,
            (TokenTree::Ident(word), _) if word == "crate" && !is_in_macro_path => Some(0),
            (TokenTree::Ident(word), level) if word == "super" => Some(level.unwrap_or(depth) - 1),
            (TokenTree::Ident(name), Some(0)) => {
                names.insert(name.to_string());
                None
            }
            (TokenTree::Group(group), Some(0)) => {
                let list = group.stream().to_string();
                let first_word = |path: &str| Some(path.split_whitespace().next()?.to_owned());
                names.extend(list.split(',').filter_map(first_word));
                None
            }
            (TokenTree::Group(group), _) => {
                root_names(group.stream(), depth, names);
                None
            }
            _ => None,
        };
        // `$crate` is read where the macro is used.
        is_in_macro_path = matches!(token, TokenTree::Punct(punct) if punct.as_char() == '$');
    }
}

/// What `module` takes from outside its own layer and those below it.
fn upward_imports(module: &Module, layers: &[String]) -> Vec<String> {
    let own = layers.iter().position(|it| *it == module.path[0]).unwrap();
    let mut names = BTreeSet::new();
    for item in &module.items {
        root_names(item.to_token_stream(), module.path.len(), &mut names);
    }
    // An exported macro can be named only from the root.
    names.retain(|name| !layers[..=own].contains(name) && name != "__settings");
    let describe = |name| format!("{} uses crate::{name}", module.path.join("::"));
    names.into_iter().map(describe).collect()
}

#[test]
fn no_module_imports_from_a_higher_layer_or_from_the_root() {
    let modules = modules();
    let top_level = modules.iter().filter(|module| module.path.len() == 1);
    let layers: Vec<_> = top_level.map(|module| module.path[0].clone()).collect();
    assert_eq!(
        layers.join(" "),
        "support config message scheduler engine call grain transport cluster client state \
         reminders transaction inspect operator admin settings silo testing"
    );
    let faults = modules.iter().flat_map(|it| upward_imports(it, &layers));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_spelling_of_an_upward_import_is_found() {
    let layers = ["low", "middle", "high"].map(String::from);
    for (source, faults) in [
        ("use crate::low::A; use super::B; pub(crate) fn f() {}", 0),
        ("use crate::high::A;", 1),
        ("use crate::{low::A, high::B};", 1),
        ("use crate::Exported;", 1),
        ("use super::super::high::A;", 1),
        ("fn f() { run!(crate::high::g()) }", 1),
    ] {
        let module = Module {
            path: vec!["middle".to_owned(), "inner".to_owned()],
            items: syn::parse_file(source).unwrap().items,
        };
        assert_eq!(upward_imports(&module, &layers).len(), faults, "{source}");
    }
}

#[test]
fn only_the_engine_implements_its_types() {
    let (engine, others): (Vec<_>, _) =
        modules().into_iter().partition(|it| it.path[0] == "engine");
    let type_name = |item: &Item| match item {
        Item::Struct(it) => Some(it.ident.clone()),
        Item::Enum(it) => Some(it.ident.clone()),
        _ => None,
    };
    let types_of = |modules: &[Module], layer: &str| -> BTreeSet<_> {
        let modules = modules.iter().filter(|module| module.path[0] == layer);
        modules
            .flat_map(|it| &it.items)
            .filter_map(type_name)
            .collect()
    };
    let engine_types = types_of(&engine, "engine");
    assert!(engine_types.iter().any(|name| name == "GrainEntry"));
    for module in &others {
        let own_types = types_of(&others, &module.path[0]);
        for item in &module.items {
            if let Item::Impl(block) = item
                && let Type::Path(implemented) = &*block.self_ty
                && let Some(name) = implemented.path.segments.last().map(|it| &it.ident)
            {
                let is_foreign = engine_types.contains(name) && !own_types.contains(name);
                assert!(!is_foreign, "{:?} implements {name}", module.path);
            }
        }
    }
}
