//! Trials as Python, and untrusted text made harmless.

mod check;
pub(crate) mod literal;
pub(crate) mod markdown;
pub(crate) mod plain;
pub(crate) mod python;
pub(crate) mod reproducer;
pub(crate) mod template;
pub(crate) mod twin;
pub(crate) mod wire;
