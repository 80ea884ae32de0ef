//! The modules form layers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::pattern;

/// The code of a file, or of every file in a folder, without its tests.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod").next().unwrap().to_owned(),
    }
}

/// `parent` is how the modules in `folder` name the one that holds them.
fn assert_no_circle(folder: &Path, parent: &str) {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if path.is_dir() {
            assert_no_circle(&path, "super");
        }
        if !["mod", "lib", "main", "tests"].contains(&&*name) && (!path.is_dir() || parent == "crate") {
            let code = code(&path);
            let paths =
                pattern!(r"\b(crate|super)::(\w+|\{[^}]*\})").captures_iter(&code).filter(|found| &found[1] == parent);
            let words =
                |list: &str| Vec::from_iter(list.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned));
            uses.insert(name.clone(), paths.flat_map(|found| words(&found[2])).filter(|used| *used != name).collect());
        }
    }
    while let Some(leaf) = uses.iter().find(|(_, used)| used.iter().all(|name| !uses.contains_key(name))) {
        uses.remove(&leaf.0.clone());
    }
    assert!(uses.is_empty(), "a circle in {} is among {:?}", folder.display(), uses.keys());
}

#[test]
fn no_module_imports_one_that_imports_it() {
    assert_no_circle(Path::new("src"), "crate");
}
