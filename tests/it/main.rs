//! Tests of the command line, in one binary so that it is linked once. Those under `frameworks` use real
//! torch and TensorFlow, and install them on first use.

mod bot;
mod cache;
mod configuration;
mod extract;
mod frameworks;
mod life_cycle;
mod mishaps;
mod peers;
mod promises;
mod report;
mod samples;
mod state;
mod support;
