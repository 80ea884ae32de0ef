//! Integration tests, in one binary so that it is linked once. They use real torch and TensorFlow,
//! and install them on first use.

mod bot;
mod cost;
mod doubts;
mod environments;
mod extract;
mod fuzz;
mod hunt;
mod index;
mod interruption;
mod peers;
mod properties;
mod relations;
mod report;
mod samples;
mod sandbox;
mod support;
mod triage;
mod values;
mod witnesses;
