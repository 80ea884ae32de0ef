//! Results and trials as text: Python, reproducers and the terminal.

mod check;
mod literal;
pub mod python;
pub mod reproducer;
mod template;
pub mod terminal;
pub mod wire;
