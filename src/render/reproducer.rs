//! Standalone scripts that exit 0 where the library behaves. Where the bug shows they die by a
//! signal, or print a last line that starts with `BUG:` and exit 1.

use std::time::Duration;

use minijinja::{Environment, context};

use super::literal::string;
use super::python::{Program, REPEATS, program, split_future};
use crate::model::{Settings, Symptom, Trial};

/// `patience` is how long a call may take before it counts as a hang.
pub fn of_trial(trial: &Trial, symptom: &Symptom, patience: Duration) -> String {
    match program(trial) {
        Program::Whole(script) => of_script(&script, &trial.mode.settings, symptom, patience),
        Program::Parts { imports, setup, action } => fill(
            include_str!("../../templates/reproducer.py.j2"),
            context! { imports, setup, action, repeated => trial.repeated.then_some(REPEATS), ..verdict(symptom, patience) },
        ),
    }
}

pub fn of_script(script: &str, settings: &Settings, symptom: &Symptom, patience: Duration) -> String {
    let (future, script) = split_future(script);
    let settings: Vec<_> = settings.iter().map(|(name, value)| (string(name), string(value))).collect();
    fill(
        include_str!("../../templates/whole_script.py.j2"),
        context! { future, script, settings, ..verdict(symptom, patience) },
    )
}

fn verdict(symptom: &Symptom, patience: Duration) -> minijinja::Value {
    let is_bug = match symptom {
        Symptom::Exception { name, message } => {
            let literal = message.split('#').max_by_key(|part| part.len()).unwrap_or("").trim();
            format!("type(error).__name__ == {} and {} in str(error)", string(name), string(literal))
        }
        _ => "\"INTERNAL ASSERT FAILED\" in str(error)".to_owned(),
    };
    context! { is_bug, hang => (*symptom == Symptom::Hang).then_some(patience.as_secs()) }
}

fn fill(template: &str, values: minijinja::Value) -> String {
    let mut engine = Environment::new();
    engine.set_trim_blocks(true);
    engine.set_keep_trailing_newline(true);
    engine.render_str(template, values).expect("the built-in templates render")
}
