//! Runs a report's own script and decides whether this release has its bug.

use anyhow::Result;

use super::locate::Located;
use super::{Chase, Hit};
use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{BugKind, Case, Claim, Exception, Hunt, Mode, Outcome, Settings, SkipReason, Status, Trial};
use crate::pattern;
use crate::witness::Judge;
use crate::witness::script::is_own_check;

#[derive(Default)]
pub(super) struct Reproduction {
    pub hit: Option<Hit>,
    /// The culprit's call, to be carried to siblings whether or not it still fails.
    pub trial: Option<Trial>,
}

fn compiles(case: &Case) -> bool {
    pattern!(r"torch\.compile|_inductor|jit_compile ?= ?True|experimental_compile").is_match(&case.code)
}

/// Runs the script and settles the case's settings. Where neither the script nor `configured` sets
/// the framework's kernel switch, a crash is looked for in both positions.
pub(super) fn first_run(lab: &Lab, judge: &Judge, case: &mut Case, configured: &Settings) -> Result<Outcome> {
    let chosen: Settings = configured.clone().into_iter().chain(case.settings.clone()).collect();
    let run = |case: &Case, settings: &Settings| {
        Ok::<_, anyhow::Error>(lab.run(&Job::script(&case.code), settings, lab.time_limit(compiles(case)))?.outcome())
    };
    let Some(switch) = case.framework.kernel_switch().filter(|switch| !chosen.contains_key(*switch)) else {
        case.settings = chosen;
        return run(case, &case.settings);
    };
    let with =
        |is_on: bool| chosen.clone().into_iter().chain([(switch.to_owned(), u8::from(is_on).to_string())]).collect();
    let was_on = pattern!(r"(?i)onednn|\b_?mkl").is_match(&case.quoted);
    case.settings = with(was_on);
    let outcome = run(case, &case.settings)?;
    if case.claim == Claim::Crash && judge.objection(&outcome).is_none() {
        let other = run(case, &with(!was_on))?;
        if judge.objection(&other).is_some() {
            case.settings = with(!was_on);
            return Ok(other);
        }
    }
    Ok(outcome)
}

impl Chase<'_> {
    pub(super) fn script_mode(&self) -> Mode {
        Mode { device: None, compiled: compiles(self.case), settings: self.case.settings.clone() }
    }

    pub(super) fn reproduce(&self, hunt: &mut Hunt, mut outcome: Outcome) -> Result<Reproduction> {
        let (case, mode) = (self.case, self.script_mode());
        let time = self.lab.time_limit(mode.compiled);
        if let Some(reason) = obstacle(&outcome) {
            hunt.conclude(Status::Skipped, reason, outcome);
            return Ok(Reproduction::default());
        }
        if outcome == Outcome::Returned && case.claim == Claim::Crash && self.speaks_of_memory() {
            // A corrupted heap may show only as an interpreter shuts down, which a fork skips.
            let fresh = self.lab.run(&Job::Fresh { source: case.code.clone() }, &mode.settings, 2 * time)?.outcome();
            if self.judge.objection(&fresh).is_some() {
                outcome = fresh;
            }
        }
        let symptom = self.judge.objection(&outcome).filter(|_| !is_script_fault(&outcome));
        let is_status_bug = !matches!(case.claim, Claim::Value | Claim::Performance);
        let ran_to_a_verdict = matches!(outcome, Outcome::Returned | Outcome::Raised(_)) && !is_script_fault(&outcome);
        let located = match symptom.is_some() || (is_status_bug && ran_to_a_verdict) {
            true => self.locate(symptom.as_ref())?,
            false => Located::default(),
        };
        hunt.api = located.api.clone().or(hunt.api.take());

        let Some(symptom) = symptom else {
            let (status, reason) = self.without_symptom(&outcome, &located);
            hunt.conclude(status, reason, outcome);
            let carries = matches!(case.claim, Claim::Crash | Claim::Hang | Claim::Exception | Claim::Unstated)
                && reason != "other_exception";
            return Ok(Reproduction { hit: None, trial: located.trial.filter(|_| carries) });
        };
        let api = hunt.api.clone().unwrap_or_else(|| case.framework.prefix().to_owned());
        let short = located
            .trial
            .as_ref()
            .map(|trial| self.confirmed(&api, Some(trial), &symptom, self.config.confirmations))
            .transpose()?
            .flatten();
        let hit =
            if short.is_some() { short } else { self.confirmed(&api, None, &symptom, self.config.confirmations)? };
        match &hit {
            Some(hit) => {
                (hunt.status, hunt.detail) = (Status::Reproduced, Some(symptom.to_string()));
                hunt.reproducer = Some(hit.affected.reproducer.clone());
                hunt.kind = Some(if is_own_check(&symptom) { BugKind::Value } else { BugKind::Status });
            }
            None => {
                hunt.conclude(Status::Inconclusive, "unreliable", format!("{symptom}, but not in new interpreters"))
            }
        }
        Ok(Reproduction { hit, trial: located.trial })
    }

    pub(super) fn speaks_of_memory(&self) -> bool {
        pattern!(r"(?i)seg(mentation)? ?fault|SIGSEGV|heap|double free|corrupt|out[- ]of[- ]bound")
            .is_match(&self.case.quoted)
    }

    /// A clean run clears a release only if the run could have shown the bug.
    fn without_symptom(&self, outcome: &Outcome, located: &Located) -> (Status, &'static str) {
        let raised = matches!(outcome, Outcome::Raised(_));
        let doubt = match (outcome, self.case.claim) {
            (Outcome::Stopped(_) | Outcome::Killed { .. }, _) => "reached_limit",
            _ if is_script_fault(outcome) => "script_error",
            (_, Claim::Value | Claim::Performance) | (Outcome::Exited(_), _) => "no_witness",
            (Outcome::Returned, Claim::MissingCheck) => "no_witness",
            _ if located.api.is_none() && raised => "failed_before_culprit",
            _ if located.ran_nothing => "culprit_not_called",
            (Outcome::Raised(_), Claim::Exception | Claim::Unstated) => "other_exception",
            _ if self.case.moved_to_cpu => "clean_on_cpu_only",
            _ => return (Status::NotReproduced, if raised { "rejected_properly" } else { "ran_cleanly" }),
        };
        (Status::Inconclusive, doubt)
    }
}

/// What the script turned out to need.
fn obstacle(outcome: &Outcome) -> Option<SkipReason> {
    let Outcome::Raised(Exception { name, message }) = outcome else { return None };
    let kinds = [
        (
            SkipReason::NeedsNetwork,
            pattern!(r"^(URLError|gaierror|Connection\w*Error|Dist\w+Error)|URL fetch failure|name resolution"),
        ),
        (SkipReason::MissingPackage, pattern!(r"^ModuleNotFoundError: No module named '\w+'")),
        (
            SkipReason::MissingFile,
            pattern!(r"^FileNotFoundError|No such file or directory|Permission denied|Could not open '"),
        ),
        (
            SkipReason::NeedsHardware,
            pattern!(r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|driver on your system"),
        ),
    ];
    let text = format!("{name}: {message}");
    kinds.into_iter().find(|(_, said)| said.is_match(&text)).map(|(reason, _)| reason)
}

/// Whether the script is broken, or was written for another version's API.
fn is_script_fault(outcome: &Outcome) -> bool {
    let Outcome::Raised(Exception { name, message }) = outcome else { return false };
    pattern!(r"^(Name|Import|ModuleNotFound|Syntax|Indentation|Tab)Error$").is_match(name)
        || (name == "AttributeError" && message.starts_with("module "))
}
