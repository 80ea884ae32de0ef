//! Turns a raw hit into a claim that can be trusted, and checks it again later.

mod conditioning;
mod confirm;
mod rules;
mod stack;
pub(crate) mod verify;

pub(crate) use confirm::{confirm, confirm_together, shows};
pub(crate) use rules::Rules;
pub(crate) use stack::stack;

use crate::lab::Lab;
use crate::model::{Affected, Api, Finding, Framework, Reliability, Sighting, Symptom};

/// A row of a finding's table, seen now in `lab`. `known` is the catalogue's entry for `name`.
pub(crate) fn affected(
    lab: &Lab,
    name: &str,
    known: Option<&Api>,
    reproducer: String,
    reliability: Reliability,
) -> Affected {
    Affected {
        api: known.map_or(name, |api| &api.name).to_owned(),
        aliases: known.map(|api| api.aliases.clone()).unwrap_or_default(),
        private: known.map_or(name.contains("._") || name.starts_with("tf.python."), |api| api.private),
        history: vec![sighting(lab, &reproducer)],
        reproducer,
        reliability,
        ..Affected::default()
    }
}

/// A finding of one API.
pub(crate) fn finding(framework: Framework, symptom: Symptom, report: &str, affected: Affected) -> Finding {
    let expected = affected.trial.as_ref().and_then(|trial| trial.check.as_ref()).map(|check| check.expectation());
    let finding = Finding::new(framework, symptom, report, affected);
    Finding { expected: expected.unwrap_or_else(|| finding.expected.clone()), ..finding }
}

fn sighting(lab: &Lab, reproducer: &str) -> Sighting {
    let device = lab.device_of(reproducer);
    Sighting {
        release: lab.release.to_string(),
        build: lab.release.build.clone(),
        device: device.map_or("cpu".to_owned(), |device| device.kind.clone()),
        driver: device.and_then(|device| device.driver()),
        processor: crate::lab::processor(),
        time: format!("{:.0}", jiff::Timestamp::now()),
        clean: false,
    }
}
