//! A release's native code: its symbols, what each function calls, and which ones a call enters.

mod library;
mod names;
mod symbols;
mod tracer;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

pub(crate) use names::plain_name;
pub(super) use symbols::Symbols;
pub(super) use tracer::Tracer;

use super::Release;
use crate::frameworks::Profile;
use library::Library;

/// With fewer, only the exported symbols are left: the library is stripped.
const FEWEST_FUNCTIONS: usize = 1000;

/// A function's entry: which of the release's libraries, and the address in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Function(u8, u64);

/// What the static analyser compares.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Anatomy {
    pub argument_types: BTreeSet<String>,
    pub callees: BTreeSet<String>,
}

/// The functions to put breakpoints on.
#[derive(Clone)]
pub(crate) struct Probes {
    libraries: Arc<Vec<Library>>,
    /// Sorted, each with the byte that its breakpoint replaces.
    entries: Arc<Vec<(Function, u8)>>,
}

impl Probes {
    /// `Ok(Err(why))` if the release cannot be traced on this machine.
    pub(crate) fn of(release: &Release) -> Result<Result<Self, String>> {
        if !cfg!(target_arch = "x86_64") {
            return Ok(Err("native tracing needs an x86-64 processor".into()));
        }
        let Profile { libraries: files, namespaces, .. } = release.framework.profile();
        let paths = files.iter().filter_map(|file| release.folder.join(file).canonicalize().ok());
        let libraries: Vec<Library> = paths.map(Library::open).collect::<Result<_>>()?;
        let mut entries = Vec::new();
        for (at, library) in libraries.iter().enumerate() {
            let is_kernel_code = |symbol: &str| {
                let name = symbol.trim_start_matches(['_', 'Z', 'N', 'K']);
                // A `.cold` part is jumped into, not called.
                namespaces.iter().any(|namespace| name.starts_with(namespace)) && !symbol.contains(".cold")
            };
            entries.extend(library.entries(is_kernel_code).map(|(address, byte)| (Function(at as u8, address), byte)));
        }
        if entries.len() < FEWEST_FUNCTIONS {
            return Ok(Err(format!("the libraries of {release} are stripped")));
        }
        Ok(Ok(Self { libraries: Arc::new(libraries), entries: Arc::new(entries) }))
    }

    pub(crate) fn without(&self, functions: &HashSet<Function>) -> Self {
        let entries = self.entries.iter().filter(|(function, _)| !functions.contains(function));
        Self { libraries: self.libraries.clone(), entries: Arc::new(entries.copied().collect()) }
    }

    /// The function's name, without templates and arguments.
    pub(crate) fn name(&self, Function(library, address): Function) -> String {
        self.libraries
            .get(usize::from(library))
            .and_then(|library| library.symbol_at(address))
            .map(names::of_symbol)
            .unwrap_or_default()
    }

    pub(crate) fn anatomy(&self, Function(library, address): Function) -> Anatomy {
        let Some(library) = self.libraries.get(usize::from(library)) else { return Anatomy::default() };
        Anatomy {
            argument_types: library.symbol_at(address).map(names::argument_types).unwrap_or_default(),
            callees: library.callees(address).into_iter().map(names::of_symbol).collect(),
        }
    }

    pub(super) fn attach(&self, process: Pid) -> Result<Tracer> {
        Tracer::attach(self.clone(), process)
    }
}
