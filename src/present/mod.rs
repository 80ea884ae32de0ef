//! Results as documents: posts, reports and JSON rows.

pub mod post;
pub mod report;
pub mod rows;
mod table;
