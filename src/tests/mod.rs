//! Tests that span modules and need the crate's insides. `tests/it` drives the command line.

mod frameworks;
mod layout;
mod mining;
mod parsers;
mod properties;

use std::io::{Seek, Write};
use std::process::Command;

/// Runs `code` with `input` on its standard input, and expects it to succeed.
pub(crate) fn run_python(code: &str, input: &str) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = Command::new("python3").args(["-Wignore", "-c", code]).stdin(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
