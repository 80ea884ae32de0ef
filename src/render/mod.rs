//! Results and trials as text: Python, reproducers and the terminal.

mod literal;
pub mod python;
pub mod reproducer;
pub mod terminal;
