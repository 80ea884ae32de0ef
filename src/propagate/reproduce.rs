//! Runs a report's own script and decides whether this release has its bug.

use anyhow::Result;

use super::Chase;
use super::hits::{Hit, Role};
use super::locate::{Located, Trace};
use crate::lab::Run;
use crate::lab::protocol::Job;
use crate::model::{Claim, Exception, Hunt, Mode, Outcome, Setup, SkipReason, Status, Symptom, Trial};
use crate::pattern;
use crate::witness::leads::compiles;
use crate::witness::output::{Recurrence, recurrence};
use crate::witness::script;

#[derive(Default)]
pub(super) struct Reproduction {
    pub hit: Option<Hit>,
    /// How the script died or what it raised, which new interpreters have yet to confirm.
    pub failure: Option<Failure>,
    /// The culprit's call, to be carried to siblings whether or not it still fails.
    pub trial: Option<Trial>,
}

pub(super) struct Failure {
    api: String,
    symptom: Symptom,
}

impl Chase<'_> {
    pub(super) fn script_mode(&self) -> Mode {
        let plugins = self.lab.options.plugins.clone();
        Mode { device: None, compiled: compiles(self.case), settings: self.case.settings.clone(), plugins }
    }

    pub(super) fn reproduce(&self, hunt: &mut Hunt, run: &Run) -> Result<Reproduction> {
        let mut outcome = run.outcome();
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
        let ran_to_a_verdict = matches!(outcome, Outcome::Returned | Outcome::Raised(_) | Outcome::Exited(1))
            && !is_script_fault(&outcome);
        if symptom.is_none() && !ran_to_a_verdict {
            let (status, reason) = self.without_symptom(&outcome, &Located::default());
            hunt.conclude(status, reason, outcome);
            return Ok(Reproduction::default());
        }
        let trace = self.trace()?;
        // A failed comparison is only where a wrong value was noticed.
        let (noticed, symptom) = match symptom {
            Some(symptom) if symptom.is_own_check() && case.claim == Claim::Value => (Some(symptom), None),
            symptom => (None, symptom),
        };
        let located = self.locate(&trace, symptom.as_ref())?;
        hunt.api = located.api.clone().or(hunt.api.take());
        let api = hunt.api.clone().unwrap_or_else(|| case.framework.prefix().to_owned());
        let Some(symptom) = symptom else { return self.judge_result(hunt, run, &trace, located, noticed, &api) };
        // A script may be slow for its loops or its training. Only one call that never ends is a hang.
        if symptom == Symptom::Hang && located.trial.as_ref().is_none_or(|trial| trial.setup != Setup::Values) {
            hunt.conclude(Status::Inconclusive, "reached_limit", outcome);
            return Ok(Reproduction::default());
        }

        hunt.conclude(Status::Inconclusive, "unreliable", format!("{symptom}, but not in new interpreters"));
        Ok(Reproduction { hit: None, failure: Some(Failure { api, symptom }), trial: located.trial })
    }

    /// The hit, from the culprit's call alone if that is enough, or else from the whole script.
    pub(super) fn confirmed_failure(&self, failure: &Failure, call: Option<&Trial>) -> Result<Option<Hit>> {
        let Failure { api, symptom } = failure;
        let alone = call.map(|trial| self.confirmed(trial, symptom, Role::Culprit)).transpose()?.flatten();
        if alone.is_some() { Ok(alone) } else { self.confirmed_script(api, symptom) }
    }

    /// For a script that ends in an ordinary way: checks first, then the script's own word.
    fn judge_result(
        &self,
        hunt: &mut Hunt,
        run: &Run,
        trace: &Trace,
        located: Located,
        noticed: Option<Symptom>,
        api: &str,
    ) -> Result<Reproduction> {
        let (case, outcome) = (self.case, run.outcome());
        let examined = self.examine(trace, outcome == Outcome::Returned)?;
        if examined.hit.is_some() {
            return Ok(Reproduction { hit: examined.hit, failure: None, trial: examined.trial });
        }
        let is_on_cpu = self.lab.options.devices.is_empty();
        let printed = match case.claim {
            Claim::Value => recurrence(&case.quoted, &run.output),
            _ => Recurrence::Unknown,
        };
        let own_word =
            noticed.or_else(|| script::own_verdict(&case.code, &outcome).filter(|_| case.claim == Claim::Value));
        let own_word = own_word.or_else(|| match &printed {
            // A report about a GPU may quote the CPU's output as the right one.
            Recurrence::Recurs(_) if is_on_cpu && self.title_names_a_gpu() => None,
            Recurrence::Recurs(lines) => Some(Symptom::Printed(lines.clone())),
            _ => None,
        });
        if let Some(symptom) = own_word {
            if !self.result_has_second_side() {
                let why = format!("{symptom}, but only the reporter's own formula says that this is wrong");
                hunt.conclude(Status::Inconclusive, "unsupported_expectation", why);
                return Ok(Reproduction::default());
            }
            hunt.conclude(Status::Inconclusive, "unreliable", format!("{symptom}, but not in new interpreters"));
            return Ok(Reproduction { hit: self.confirmed_script(api, &symptom)?, ..Reproduction::default() });
        }

        let is_seeded = !case.code.contains("rand") || case.code.contains("seed");
        let agrees_now = case.claim == Claim::Value
            && outcome == Outcome::Returned
            && !located.ran_nothing
            && is_seeded
            && (printed == Recurrence::Changed || script::compares(&case.code));
        let refusal = match &outcome {
            Outcome::Raised(error) if trace.in_flight.as_ref().is_some_and(|seen| trace.named.contains(seen)) => {
                Some(error)
                    .filter(|error| !matches!(&*error.name, "TypeError" | "AttributeError" | "NotImplementedError"))
            }
            _ => None,
        };
        let is_refused = refusal.is_some();
        let (mut status, mut reason) = self.without_symptom(&outcome, &located);
        if reason == "other_exception" && case.claim == Claim::Exception && refusal.is_some_and(script::is_a_check) {
            (status, reason) = (Status::NotReproduced, "rejected_properly");
        }
        if reason == "no_witness" {
            (status, reason) = match (examined.is_cleared || agrees_now, is_refused) {
                (false, false) if matches!(outcome, Outcome::Raised(_)) && !script::is_own_check(&outcome) => {
                    (status, if located.api.is_none() { "failed_before_culprit" } else { "other_exception" })
                }
                (false, false) => (status, reason),
                _ if case.moved_to_cpu && is_on_cpu && self.blames_a_device() => (status, "clean_on_cpu_only"),
                (true, _) => (Status::NotReproduced, "witness_accepts"),
                (_, true) => (Status::NotReproduced, "rejected_properly"),
            };
        }
        match examined.doubt {
            Some((reason, detail)) => hunt.conclude(Status::Inconclusive, reason, detail),
            None => hunt.conclude(status, reason, outcome),
        }
        let trial = match case.claim {
            Claim::Value | Claim::Performance | Claim::MissingCheck => {
                examined.trial.filter(|_| status == Status::NotReproduced || reason == "clean_on_cpu_only")
            }
            _ => located.trial.filter(|_| reason != "other_exception"),
        };
        Ok(Reproduction { trial, ..Reproduction::default() })
    }

    fn title_names_a_gpu(&self) -> bool {
        pattern!(r"(?i)\b(gpu|cuda)\b").is_match(self.case.quoted.lines().next().unwrap_or(""))
    }

    fn blames_a_device(&self) -> bool {
        self.title_names_a_gpu() || !pattern!(r"(?i)\bcpu\b").is_match(&self.case.quoted)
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
            _ if self.case.moved_to_cpu && (self.case.claim != Claim::MissingCheck || !raised) => "clean_on_cpu_only",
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
        (
            SkipReason::MissingApi,
            pattern!(
                r"(?x)^(AttributeError:\ module|ModuleNotFoundError:\ No\ module\ named|ImportError:.*\ from)
                \ '(torch|tensorflow|keras|functorch)[.'] | not\ (available|supported)\ (with|in)\ Keras\ \d | deprecated\ in\ Keras\ \d
                | Invalid\ filepath\ extension\ for\ saving"
            ),
        ),
        (SkipReason::MissingPackage, pattern!(r"^ModuleNotFoundError: No module named '\w+'|pip install")),
        (
            SkipReason::MissingFile,
            pattern!(
                r"^FileNotFoundError|No such file or directory|Permission denied|Could not open '|does not exist at"
            ),
        ),
        (
            SkipReason::NeedsHardware,
            pattern!(
                r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|driver on your system|\b(MPS|CUDA|XPU)\S* (backend|is not available)"
            ),
        ),
    ];
    let text = format!("{name}: {message}");
    kinds.into_iter().find(|(_, said)| said.is_match(&text)).map(|(reason, _)| reason)
}

/// Whether the script is broken.
fn is_script_fault(outcome: &Outcome) -> bool {
    let Outcome::Raised(Exception { name, message }) = outcome else { return false };
    pattern!(r"^(Name|Import|ModuleNotFound|Syntax|Indentation|Tab)Error$").is_match(name)
        || (name == "AttributeError" && message.starts_with("module "))
}
