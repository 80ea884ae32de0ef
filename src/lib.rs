//! Turns one PyTorch or TensorFlow bug report into the whole family of bugs.
//!
//! `ARCHITECTURE.md` maps the modules.

pub mod bot;
pub mod cli;
pub mod config;
pub mod error;
mod file;
pub mod fuzz;
pub mod github;
pub mod index;
pub mod interrupt;
pub mod lab;
pub mod mine;
pub mod model;
pub mod present;
pub mod progress;
pub mod propagate;
#[cfg(feature = "python")]
mod python;
pub mod relate;
pub mod render;
pub mod store;
pub mod syntax;
pub mod synthesis;
pub mod triage;
pub mod witness;

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
