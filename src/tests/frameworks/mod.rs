//! The lab, with real torch and TensorFlow.

mod cases;
mod graphs;
mod healthy;
mod programs;
mod sandbox;
mod values;
mod verdicts;

use std::sync::{Arc, Mutex, Weak};

use crate::lab::{Lab, Options, Release};

const TORCH: &str = "torch==2.5.1";
const TENSORFLOW: &str = "tensorflow-cpu==2.13.0";

fn own_lab(spec: &str, options: Options) -> Lab {
    Lab::open(Release::install(spec).unwrap(), options).unwrap()
}

/// Tests that overlap share a lab, and so its fork servers. The last one removes its folder.
fn lab(spec: &'static str) -> Arc<Lab> {
    static LABS: Mutex<Vec<(&str, Weak<Lab>)>> = Mutex::new(Vec::new());
    let open = |(known, lab): &(&str, Weak<Lab>)| lab.upgrade().filter(|_| *known == spec);
    let shared = LABS.lock().unwrap().iter().find_map(open);
    shared.unwrap_or_else(|| {
        let lab = Arc::new(own_lab(spec, Options::default()));
        LABS.lock().unwrap().push((spec, Arc::downgrade(&lab)));
        lab
    })
}
