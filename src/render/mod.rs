//! Results and trials as text: Python, reproducers, the terminal, posts and reports.

mod check;
mod literal;
pub mod markdown;
pub mod post;
pub mod python;
pub mod report;
pub mod reproducer;
pub mod rows;
mod table;
mod template;
pub mod terminal;
pub mod wire;

pub use template::starters;
