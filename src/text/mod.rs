//! Untrusted text made harmless in a terminal, in Markdown and in Python, and the templates that it goes into.

pub(crate) mod markdown;
pub(crate) mod plain;
pub(crate) mod python;
pub(crate) mod template;
