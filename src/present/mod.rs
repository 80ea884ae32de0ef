//! Results as documents: posts, reports and JSON rows.

pub(crate) mod page;
pub(crate) mod post;
pub(crate) mod report;
pub(crate) mod rows;
pub(crate) mod selection;
pub(crate) mod standing;
pub(crate) mod sweep;
mod table;
