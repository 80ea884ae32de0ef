//! Trials as Python. What the lab runs and what a reproducer holds both come from here.

pub(crate) mod brief;
mod call;
mod check;
pub(crate) mod program;
pub(crate) mod reproducer;
mod source;
mod trial;
pub(crate) mod twin;
pub(crate) mod wire;

pub(crate) use source::{Source, split_future};
pub(crate) use trial::{REPEATS, source};
