//! The verdict on a report's own script. It needs a release's catalogue, and no index.

mod blame;
mod checks;
mod clearing;
mod confirm;
mod control;
mod cost;
mod first_run;
mod locate;
mod narrow;
pub(crate) mod record;
mod refit;
mod shorten;
mod transforms;
mod twin;
mod verdict;

pub(crate) use blame::{REPORTERS_WORD, states_a_limit};
pub(crate) use confirm::{Hit, Role};
pub(crate) use control::effort;
#[cfg(test)]
pub(crate) use locate::instrumented;
pub(crate) use refit::plain;
pub(crate) use twin::is_about;

use anyhow::Result;

use crate::config::HuntConfig;
use crate::index::Catalogue;
use crate::lab::{self, Lab};
use crate::model::{Case, Check, Edit, Mode, SkipReason, Status, Symptom, Trial};
use crate::triage::Rules;
use crate::witness::Judge;

/// How many threads a script gets before it is cleared. With one, a framework skips its parallel code.
const SEVERAL_THREADS: u64 = 4;

/// A release, and the settings by which it is judged.
#[derive(Clone, Copy)]
pub(crate) struct Tools<'a> {
    pub lab: &'a Lab,
    /// An earlier release, for the `release` witness.
    pub base: Option<&'a Lab>,
    pub catalogue: &'a Catalogue,
    pub rules: &'a Rules,
    pub config: &'a HuntConfig,
    /// A compiler's fault must show in a new interpreter, which takes half a minute, and not only in a second script.
    pub starts_compilers: bool,
}

/// Runs one case's script and calls, and confirms what they show.
pub(crate) struct Examiner<'a> {
    pub lab: &'a Lab,
    pub base: Option<&'a Lab>,
    pub catalogue: &'a Catalogue,
    pub rules: &'a Rules,
    pub config: &'a HuntConfig,
    pub starts_compilers: bool,
    pub case: &'a Case,
    pub judge: Judge,
}

/// The first verdict, which no new interpreter has confirmed yet.
pub(crate) struct Reproduction {
    pub status: Status,
    pub reason: Option<String>,
    pub detail: String,
    pub recurs: Option<bool>,
    /// The culprit, where running the script has corrected it.
    pub api: Option<String>,
    /// What the script printed.
    pub output: String,
    /// The reported bug.
    pub fault: Option<Fault>,
    /// A bug that the script shows and the report is not about.
    pub unrelated: Option<Fault>,
    /// The culprit's call, to be carried to siblings whether or not it still fails.
    pub carried: Option<Trial>,
    /// A twin run finds the script sound.
    pub compiles_rightly: bool,
}

#[derive(Clone)]
pub(crate) struct Fault {
    pub api: String,
    pub symptom: Symptom,
    /// The symptom with its particulars.
    pub detail: String,
    pub evidence: Evidence,
    /// The transform whose twin run found it.
    pub twin: Option<Check>,
    /// Why it is no claim, where it is none.
    pub set_aside: Option<&'static str>,
}

#[derive(Clone)]
pub(crate) enum Evidence {
    /// A call or a program that dies or raises on its own.
    Call(Trial),
    /// As much of the report's script as it takes.
    Script { source: String, is_caught: bool },
    /// A check objects, and accepts the control. A twin run is its own control.
    Check { trial: Trial, control: Option<Box<Trial>> },
}

impl Fault {
    pub(crate) fn trial(&self) -> Option<&Trial> {
        match &self.evidence {
            Evidence::Call(trial) | Evidence::Check { trial, .. } => Some(trial),
            Evidence::Script { .. } => None,
        }
    }
}

impl Reproduction {
    fn new(status: Status, reason: impl ToString, detail: impl ToString) -> Self {
        let (reason, detail) = (Some(reason.to_string()), detail.to_string());
        Self {
            status,
            reason,
            detail,
            recurs: None,
            api: None,
            output: String::new(),
            fault: None,
            unrelated: None,
            carried: None,
            compiles_rightly: false,
        }
    }

    fn inconclusive(reason: &str, detail: impl ToString) -> Self {
        Self::new(Status::Inconclusive, reason, detail)
    }

    fn of(fault: Fault) -> Self {
        let (api, recurs) = (Some(fault.api.clone()), Some(true));
        let reproduced = Self::new(Status::Reproduced, "", &fault.detail);
        Self { reason: None, api, recurs, fault: Some(fault), ..reproduced }
    }

    fn is_claim(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.set_aside.is_none())
    }
}

impl<'a> Tools<'a> {
    pub(crate) fn examiner(self, case: &'a Case) -> Examiner<'a> {
        let Self { lab, base, catalogue, rules, config, starts_compilers } = self;
        Examiner { lab, base, catalogue, rules, config, starts_compilers, case, judge: Judge::of(case) }
    }

    /// The verdict, and the case as it finally ran. Of a report's commands, each must be clean to clear it.
    pub(crate) fn reproduce(self, mut case: Case) -> Result<(Case, Reproduction)> {
        let others = std::mem::take(&mut case.others);
        let mut gravest = self.on_any_threads(case)?;
        for other in others {
            if gravest.1.is_claim() {
                break;
            }
            let next = self.on_any_threads(other)?;
            if next.1.is_claim()
                || (gravest.1.status == Status::NotReproduced && next.1.status != Status::NotReproduced)
            {
                gravest = next;
            }
        }
        let (case, found) = &mut gravest;
        // Real bugs carry such labels too, so one counts only once the script has shown nothing.
        let shows_nothing = found.recurs != Some(true)
            && found.unrelated.is_none()
            && found.reason.as_deref() != Some("other_exception");
        if let Some(label) = case.filed_as.as_ref().filter(|_| shows_nothing) {
            *found = Reproduction::new(Status::Skipped, SkipReason::NotABug, label);
        }
        Ok(gravest)
    }

    fn on_any_threads(self, mut case: Case) -> Result<(Case, Reproduction)> {
        case.settings = self.config.settings.clone().into_iter().chain(case.settings).collect();
        let found = verdict::reach(self, &mut case, false)?;
        if found.status != Status::NotReproduced {
            return Ok((case, found));
        }
        let mut parallel = case.clone();
        let count = SEVERAL_THREADS.max(self.lab.options.limits.threads);
        parallel.settings = lab::threads(count).into_iter().chain(parallel.settings).collect();
        let again = verdict::reach(self, &mut parallel, true)?;
        parallel.edits.push(Edit::Harmless(format!("ran on {count} threads")));
        Ok(if again.status == Status::NotReproduced { (case, found) } else { (parallel, again) })
    }
}

impl Examiner<'_> {
    fn script_mode(&self) -> Mode {
        let plugins = self.lab.options.plugins.clone();
        Mode { device: None, compiled: self.case.compiles(), settings: self.case.settings.clone(), plugins }
    }

    /// The API that the report's words blame, or else the framework.
    fn guessed_api(&self) -> String {
        self.case.api.clone().unwrap_or_else(|| self.case.framework.prefix().to_owned())
    }
}
