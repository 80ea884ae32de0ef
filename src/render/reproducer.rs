//! Standalone scripts that exit 0 where the library behaves. Where the bug shows they die by a
//! signal, or print a last line that starts with `BUG:` and exit 1. Where they cannot tell, they exit 2.

use std::time::Duration;

use minijinja::context;

use super::source::{Source, split_future};
use super::trial::{REPEATS, source};
use crate::model::{Affected, Brief, BugKind, Check, Finding, Framework, Mode, Symptom, Test, Trial, Witness};
use crate::text::python::{block, comment, dotted, string};
use crate::text::template::fill;

/// `patience` is how long a call may take before it counts as a hang.
pub(crate) fn of_trial(trial: &Trial, symptom: &Symptom, patience: Duration) -> String {
    match source(trial) {
        Source::Whole(script) => {
            of_script(&script, &trial.mode, wait(trial.framework, trial.accelerator()), symptom, patience, false)
        }
        Source::Parts { imports, setup, action } => {
            let expected = trial.check.as_ref().map_or(symptom.expectation().to_owned(), Check::expectation);
            let repeated = trial.repeated.then_some(REPEATS);
            let expected = comment(&expected);
            let action = [Some(action), wait(trial.framework, trial.accelerator())].into_iter().flatten();
            let action = action.collect::<Vec<_>>().join("\n");
            let mut verdict = verdict(symptom, patience, trial.accelerator().is_some());
            if trial.check.as_ref().map(Check::witness) == Some(Witness::Mode) {
                // These judge the transform's exceptions themselves.
                verdict = context! { is_refusal => "False", ..verdict };
            }
            fill("reproducer", context! { expected, imports, setup, action, repeated, ..verdict })
        }
    }
}

/// `brief` was made for `trial`.
pub(crate) fn of_brief(brief: &Brief, trial: &Trial) -> String {
    let is_bug = match &brief.test {
        Test::Accepts { name, words } if name.is_empty() => Some(format!("{} in said", string(words))),
        Test::Accepts { name, words } => {
            Some(format!("said.startswith({}) and {} in said", string(name), string(words)))
        }
        _ => None,
    };
    let expected = trial.check.as_ref().map(|check| comment(&check.expectation()));
    fill("brief", context! { expected, is_bug, ..minijinja::Value::from_serialize(brief) })
}

/// A statement that raises what went wrong on `accelerator`, whose calls return before they have run.
pub(crate) fn wait(framework: Framework, accelerator: Option<&str>) -> Option<String> {
    accelerator.and_then(framework.profile().wait)
}

/// `wait` is the last statement, for a script that uses an accelerator. `is_caught` is whether the
/// script catches the exception that is its symptom.
pub(crate) fn of_script(
    script: &str,
    mode: &Mode,
    wait: Option<String>,
    symptom: &Symptom,
    patience: Duration,
    is_caught: bool,
) -> String {
    let (future, script) = split_future(script);
    let settings: Vec<_> = mode.settings.iter().map(|(name, value)| (string(name), string(value))).collect();
    let plugins: Vec<&str> = mode.plugins.iter().map(|plugin| dotted(plugin)).collect();
    let (expected, verdict) = (symptom.expectation(), verdict(symptom, patience, wait.is_some()));
    fill("whole_script", context! { expected, future, script, wait, settings, plugins, is_caught, ..verdict })
}

/// One script that runs all of `reproducers`, and prints `shown N` for each that shows its bug.
pub(crate) fn together(model: &Trial, reproducers: &[&str], each: Duration) -> String {
    let scripts: Vec<String> = reproducers.iter().map(|script| string(script)).collect();
    let (module, may_die) = (model.framework.module(), model.check.is_none());
    fill("confirm", context! { module, may_die, scripts, seconds => each.as_secs() })
}

/// A pytest module with one case for each API that is not set aside.
pub(crate) fn pytest(finding: &Finding) -> String {
    let is_all_aside = finding.affected.iter().all(|affected| affected.set_aside.is_some());
    let counted = finding.affected.iter().filter(|affected| is_all_aside || affected.set_aside.is_none());
    let (shared, alone): (Vec<&Affected>, Vec<_>) =
        counted.partition(|it| it.brief.as_ref().is_some_and(|it| !it.is_alone));
    let scripts: Vec<_> = alone.iter().map(|affected| (string(&affected.api), block(&affected.reproducer))).collect();
    let case = |Affected { api, brief, .. }: &&Affected| {
        let name = api.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        context! { api => string(api), name => format!("case_{name}"), ..minijinja::Value::from_serialize(brief) }
    };
    let cases: Vec<_> = shared.iter().map(case).collect();
    let mut imports = if scripts.is_empty() { Vec::new() } else { vec!["import subprocess", "import sys"] };
    for line in shared.iter().flat_map(|it| &it.brief).flat_map(|it| it.imports.lines()).chain(["import pytest"]) {
        imports.extend((!imports.contains(&line)).then_some(line));
    }
    let (symptom, expected) = (comment(&finding.symptom.to_string()), comment(&finding.expected));
    fill("pytest", context! { id => finding.id, symptom, expected, scripts, cases, imports => imports.join("\n") })
}

fn verdict(symptom: &Symptom, patience: Duration, is_on_device: bool) -> minijinja::Value {
    let is_bug = match symptom {
        Symptom::Exception { name, message } => {
            let literal = message.split('#').max_by_key(|part| part.len()).unwrap_or("").trim();
            format!("type(error).__name__ == {} and {} in str(error)", string(name), string(literal))
        }
        Symptom::Wrong { fault, .. } => {
            format!("isinstance(error, Objection) and str(error).startswith({})", string(fault))
        }
        Symptom::MemoryFault if is_on_device => {
            let faults = Symptom::DEVICE_MEMORY_FAULTS.map(|words| format!("{} in str(error)", string(words)));
            faults.join(" or ")
        }
        _ => "\"INTERNAL ASSERT FAILED\" in str(error)".to_owned(),
    };
    // A crash or a missing check is mended by an ordinary error. A wrong value or a wrong error is not.
    let is_mended_by_an_error = symptom.kind() == BugKind::Status && !matches!(symptom, Symptom::Exception { .. });
    let is_refusal = match is_mended_by_an_error {
        true => {
            "not isinstance(error, (NameError, ImportError, AttributeError)) and type(error).__name__ != \"Undecided\""
        }
        false => "False",
    };
    context! { is_bug, is_refusal, hang => (*symptom == Symptom::Hang).then_some(patience.as_secs()) }
}
