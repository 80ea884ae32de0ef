//! Trials as Python, and untrusted text made harmless.

mod check;
mod literal;
pub mod markdown;
pub mod plain;
pub mod python;
pub mod reproducer;
pub mod template;
pub mod wire;
