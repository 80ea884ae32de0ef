//! The part of a release that `--api` chooses.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::BadInput;
use crate::model::Api;

/// By default, everything.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scope {
    pub patterns: Vec<String>,
    globs: GlobSet,
}

impl Scope {
    pub(crate) fn new(patterns: &[String]) -> Result<Self, BadInput> {
        let bad = |error: globset::Error| BadInput(format!("--api: {error}"));
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            // `*pool*` should find `MaxPool2d` too.
            globs.add(GlobBuilder::new(pattern).case_insensitive(true).build().map_err(bad)?);
        }
        let mut patterns = patterns.to_vec();
        patterns.sort();
        Ok(Self { patterns, globs: globs.build().map_err(bad)? })
    }

    pub(crate) fn includes(&self, api: &Api) -> bool {
        api.names().any(|name| self.includes_name(name))
    }

    pub(crate) fn includes_name(&self, name: &str) -> bool {
        self.patterns.is_empty() || self.globs.is_match(name)
    }
}
