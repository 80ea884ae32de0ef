//! The names of the functions that addresses in a release's libraries belong to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::library::Library;
use super::names;

/// Each library is read once, when a stack first passes through it.
#[derive(Default)]
pub(crate) struct Symbols(Mutex<HashMap<PathBuf, Option<Library>>>);

impl Symbols {
    /// `library` comes from a report's process, so nothing outside `folder` is opened.
    pub(crate) fn function_at(&self, folder: &Path, library: &Path, address: u64) -> Option<String> {
        let path = library
            .canonicalize()
            .ok()
            .filter(|path| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)))?;
        let mut libraries = self.0.lock().expect("no holder panics");
        let library =
            libraries.entry(path.clone()).or_insert_with(|| Library::open(path).ok().map(Library::without_imports));
        library.as_ref()?.symbol_around(address).map(names::of_symbol)
    }
}
