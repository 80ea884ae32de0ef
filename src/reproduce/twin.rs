//! Twin runs: the whole script with a transform against the script without it, and the stage to blame.

use anyhow::Result;

use super::{Evidence, Examiner, Fault, blame};
use crate::lab::Run;
use crate::lab::protocol::Job;
use crate::model::{Call, Check, Form, Outcome, Setup, Stage, Symptom, Trial};
use crate::pattern;
use crate::render::twin::{self, Task};
use crate::syntax::Script;
use crate::witness::Opinion;

pub(super) const NEVER_CALLED: &str = "no compiled function was called";

pub(super) enum Twin {
    Differs(Box<Fault>),
    /// They differ in a detail that the report is not about.
    Unrelated(Box<Fault>),
    /// They differ, but the script has a hand in the compiler's work.
    OwnDoing(String),
    /// They differ as the framework allows, for this reason.
    Expected(String),
    Undecided(String),
    /// The script ends before it calls a compiled function.
    NeverCalled,
    Agrees,
}

impl Twin {
    fn rank(&self) -> u8 {
        match self {
            Self::Differs(_) => 0,
            Self::Unrelated(_) => 1,
            Self::OwnDoing(_) => 2,
            Self::Expected(_) => 3,
            Self::Undecided(_) => 4,
            Self::NeverCalled => 5,
            Self::Agrees => 6,
        }
    }
}

impl Examiner<'_> {
    pub(super) fn whole_script(&self, check: Check) -> Trial {
        let focus = Call { api: self.guessed_api(), form: Form::Function, args: Vec::new() };
        let mut mode = self.script_mode();
        mode.device = self.lab.device_of(&self.case.code).map(|device| device.kind.clone());
        let setup = Setup::Whole(self.case.code.clone());
        Trial { setup, mode, check: Some(check), ..Trial::new(self.case.framework, focus) }
    }

    pub(super) fn run_twin(&self, trial: &Trial, task: Task) -> Result<Run> {
        let job = Job::script(twin::of(trial, task).into_script());
        let settings = &self.case.settings;
        let settings = if trial.compiles() { self.lab.for_compiling(settings) } else { settings.clone() };
        self.lab.run(&job, &settings, self.lab.time_limit(true))
    }

    /// The gravest outcome among the script's transforms, with what its transformed side printed.
    pub(super) fn twin_runs(&self) -> Result<Option<(Twin, String)>> {
        let mut gravest: Option<(Twin, String)> = None;
        for harness in self.case.framework.profile().harnesses.iter().filter(|harness| (harness.is_used)(self.case)) {
            let next = self.twin_run(&harness.check)?;
            gravest = gravest.into_iter().chain([next]).min_by_key(|(twin, _)| twin.rank());
            if matches!(gravest, Some((Twin::Differs(_), _))) {
                break;
            }
        }
        Ok(gravest)
    }

    fn twin_run(&self, check: &Check) -> Result<(Twin, String)> {
        let trial = self.whole_script(check.clone());
        let run = self.run_twin(&trial, Task::Judge(None))?;
        let fault = |symptom, detail, evidence| {
            Box::new(Fault {
                api: self.guessed_api(),
                symptom,
                detail,
                evidence,
                twin: Some(check.clone()),
                set_aside: None,
            })
        };
        let script = Script::parse(&self.case.code);
        let own_doing = blame::own_extension(&self.case.code).or_else(|| blame::unsafe_tool(&script));
        let twin = match (Opinion::of(&trial, &run.outcome()), own_doing) {
            (Opinion::Accepts, _) => Twin::Agrees,
            (Opinion::Objects(_, detail), Some(own)) => {
                Twin::OwnDoing(format!("{detail}, but it takes {own}, which may be at fault itself"))
            }
            (Opinion::Objects(symptom @ Symptom::Wrong { .. }, detail), None) => {
                let is_related = is_about(&symptom, &format!("{}\n{}", self.case.quoted, self.case.code))
                    || self.case.quoted.is_empty();
                let fault = fault(symptom, detail, Evidence::Check { trial, control: None });
                if is_related { Twin::Differs(fault) } else { Twin::Unrelated(fault) }
            }
            (Opinion::Objects(symptom, _), None) => {
                let (source, detail) = (self.case.code.clone(), format!("{symptom}, and not in eager execution"));
                Twin::Differs(fault(symptom, detail, Evidence::Script { source, is_caught: false }))
            }
            (opinion, _) => match run.outcome() {
                Outcome::Raised(error) if error.name == "Undecided" => match error.message.strip_prefix("expected: ") {
                    Some(why) => Twin::Expected(format!("{why:.300}")),
                    None if error.message.starts_with(NEVER_CALLED) => Twin::NeverCalled,
                    None => Twin::Undecided(format!("{:.300}", error.message)),
                },
                _ => Twin::Undecided(format!("the twin run failed: {}", opinion.detail())),
            },
        };
        tracing::debug!(outcome = %run.outcome(), log = run.log, "twin run");
        Ok((twin, run.output))
    }

    /// The first stage of the compiler that shows the twin run's fault, and the pass where the framework tells.
    pub(crate) fn stage(&self, fault: &Fault) -> Result<(Option<Stage>, Option<String>)> {
        let trial = fault.trial().cloned().unwrap_or_else(|| self.whole_script(Check::Compiled));
        Ok(match self.run_twin(&trial, Task::FindStage)?.outcome() {
            Outcome::Raised(error) if error.name == "Answer" => {
                serde_json::from_str(&error.message).unwrap_or_default()
            }
            outcome => {
                tracing::debug!(%outcome, "no stage");
                (None, None)
            }
        })
    }
}

/// Any script may trip over a zero's sign or an alias in passing. A graver difference is always the report's.
pub(crate) fn is_about(symptom: &Symptom, report: &str) -> bool {
    match symptom.to_string() {
        words if words.contains("zero") => {
            pattern!(r"(?i)-0\b|\bsign(ed|bit|s)?\b|copysign|negative zero").is_match(report)
        }
        words if words.contains("memory") => pattern!(
            r"(?i)alias|data_ptr|storage|in.place|\bshar|\bview|\bcopy|same (tensor|object|memory)|\w_\(|\w is \w+[:)]"
        )
        .is_match(report),
        _ => true,
    }
}
