//! Turns one PyTorch or TensorFlow bug report into the whole family of bugs.
//!
//! `ARCHITECTURE.md` maps the modules.

mod bot;
mod change;
mod checks;
mod cli;
mod config;
mod error;
mod file;
mod frameworks;
mod fuzz;
mod github;
mod group;
mod index;
mod interrupt;
mod lab;
mod literal;
mod mine;
mod model;
mod present;
mod progress;
mod propagate;
#[cfg(feature = "python")]
mod python;
mod reduce;
mod relate;
mod render;
mod reproduce;
mod session;
mod standing;
mod store;
mod sweep;
mod syntax;
mod synthesis;
#[cfg(test)]
mod tests;
mod text;
#[cfg(feature = "bench")]
mod throughput;
mod tls;
mod triage;
mod witness;

#[cfg(feature = "bench")]
pub use throughput::throughput;

/// Runs the command line. Nothing else of this crate is meant for other programs.
pub fn main() -> std::process::ExitCode {
    (cli::run(std::env::args_os()) as u8).into()
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
