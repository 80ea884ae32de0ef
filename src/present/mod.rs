//! Results as documents: posts, reports and JSON rows.

pub(crate) mod post;
pub(crate) mod report;
pub(crate) mod rows;
pub(crate) mod standing;
mod table;
