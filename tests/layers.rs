//! Checks the import rules of docs/architecture.md against the source text.

use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// From top to bottom. A layer may import only those after it.
const LAYERS: [&str; 10] =
    ["tools", "migration", "client", "server", "protocol", "cql", "db", "store", "cassandra_files", "model"];
/// These use the `Store` trait, and never one of its implementations.
const BACKEND_INDEPENDENT_LAYERS: [&str; 3] = ["protocol", "cql", "db"];
const BACKENDS: [&str; 2] = ["lsm", "cluster"];

/// Appends every path in `tokens` to `paths`, with `use` groups expanded. Each starts with `prefix`.
fn collect_paths(tokens: TokenStream, prefix: &[String], paths: &mut Vec<Vec<String>>) {
    let (mut path, mut colon_count) = (prefix.to_vec(), 2);
    for token in tokens {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => {
                colon_count += 1;
                continue;
            }
            TokenTree::Ident(ident) if colon_count == 2 => path.push(ident.to_string()),
            TokenTree::Ident(ident) => {
                paths.push(std::mem::replace(&mut path, [prefix, &[ident.to_string()]].concat()))
            }
            TokenTree::Group(group) => {
                collect_paths(group.stream(), if colon_count == 2 { &path } else { &[] }, paths);
            }
            _ => {}
        }
        colon_count = 0;
    }
    paths.push(path);
}

/// Returns the paths that `source`, which is the file of `module`, must not name.
fn find_violations(module: &[&str], source: &str) -> Vec<String> {
    let mut paths = Vec::new();
    collect_paths(source.parse().expect("the source is valid Rust"), &[], &mut paths);
    let get_rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let is_violation = |path: &&Vec<String>| {
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let super_count = path.iter().take_while(|segment| **segment == "super").count();
        let (target, rest) = match path[..] {
            ["crate", target, ref rest @ ..] => (target, rest),
            _ if super_count >= module.len() && path.len() > super_count => {
                (path[super_count], &path[super_count + 1..])
            }
            _ => return false,
        };
        let names_backend = target == "store" && rest.first().is_some_and(|name| BACKENDS.contains(name));
        get_rank(target).is_some_and(|rank| Some(rank) < get_rank(module[0]))
            || (names_backend && BACKEND_INDEPENDENT_LAYERS.contains(&module[0]))
            || (module[0] == "cassandra_files" && target == "store")
    };
    paths.iter().filter(is_violation).map(|path| path.join("::")).collect()
}

fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let paths = entries.flat_map(|path| if path.is_dir() { list_source_files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn layers_import_only_downward() {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut violations = Vec::new();
    for file in list_source_files(&source_directory) {
        let relative_path = file.strip_prefix(&source_directory).unwrap().with_extension("");
        let module: Vec<_> =
            relative_path.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
        if ["lib", "main", "logging"].contains(&module[0]) {
            continue;
        }
        assert!(LAYERS.contains(&module[0]), "add {} to LAYERS", module[0]);
        let paths = find_violations(&module, &std::fs::read_to_string(&file).unwrap());
        violations.extend(paths.iter().map(|path| format!("{}: {path}", file.display())));
    }
    assert!(violations.is_empty(), "forbidden imports:\n{}", violations.join("\n"));
}

#[test]
fn each_form_of_forbidden_import_is_detected() {
    for (source, expected) in [
        ("use crate::tools::rig::Rig;", "crate::tools::rig::Rig"),
        ("use crate::{model::Cell, cql};", "crate::cql"),
        ("use crate::store::{Store, lsm::{Lsm}};", "crate::store::lsm::Lsm"),
        ("use super::super::server;", "super::super::server"),
        ("fn f(a: crate::store::cluster::Cluster) {}", "crate::store::cluster::Cluster"),
    ] {
        assert!(find_violations(&["db", "read"], source).contains(&expected.into()), "{source}");
    }
    let allowed = "use crate::store::{Store, TableId}; use super::cql; // crate::tools";
    assert_eq!(find_violations(&["db", "read"], allowed), [""; 0]);
}
