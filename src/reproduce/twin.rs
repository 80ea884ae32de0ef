//! Twin runs: the whole script with its compiler against the script without it, and the stage to blame.

use anyhow::Result;

use super::locate::Trace;
use super::{Evidence, Examiner, Fault, blame};
use crate::lab::Run;
use crate::lab::protocol::Job;
use crate::model::{Call, Check, Claim, Follow, Form, Framework, Outcome, Setup, Stage, Symptom, Trial};
use crate::pattern;
use crate::render::python::Program;
use crate::render::twin;
use crate::syntax::Script;
use crate::witness::{Opinion, fitted, leads};

pub(super) enum Twin {
    Differs(Box<Fault>),
    /// They differ in a detail that the report is not about.
    Unrelated(Box<Fault>),
    /// They differ, but the script has a hand in the compiler's work.
    OwnDoing(String),
    /// They differ as the framework allows, for this reason.
    Expected(String),
    Undecided(String),
    Agrees,
}

impl Examiner<'_> {
    fn whole_script(&self) -> Trial {
        let focus = Call { api: self.guessed_api(), form: Form::Function, args: Vec::new() };
        let mut mode = self.script_mode();
        mode.device = self.lab.device_of(&self.case.code).map(|device| device.kind.clone());
        let setup = Setup::Whole(self.case.code.clone());
        Trial { setup, mode, check: Some(Check::Compiled), ..Trial::new(self.case.framework, focus) }
    }

    fn run_twin(&self, trial: &Trial, finds_stage: bool) -> Result<Run> {
        let Program::Parts { imports, setup, action } = twin::program(trial, &self.case.code, finds_stage) else {
            unreachable!()
        };
        let job = Job::script(format!("{imports}\n{setup}\n{action}\n"));
        self.lab.run(&job, &self.lab.for_compiling(&self.case.settings), self.lab.time_limit(true))
    }

    /// With what the compiled side printed.
    pub(super) fn twin_run(&self) -> Result<(Twin, String)> {
        let trial = self.whole_script();
        let run = self.run_twin(&trial, false)?;
        let fault = |symptom, detail, evidence| {
            Box::new(Fault { api: self.guessed_api(), symptom, detail, evidence, is_compilers: true, set_aside: None })
        };
        let script = Script::parse(&self.case.code);
        let own_doing = own_extension(&self.case.code).or_else(|| blame::unsafe_tool(&script));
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
                let (source, detail) = (self.case.code.clone(), format!("{symptom}, and not without the compiler"));
                Twin::Differs(fault(symptom, detail, Evidence::Script { source, is_caught: false }))
            }
            (opinion, _) => match run.outcome() {
                Outcome::Raised(error) if error.name == "Undecided" => match error.message.strip_prefix("expected: ") {
                    Some(why) => Twin::Expected(format!("{why:.300}")),
                    None => Twin::Undecided(format!("{:.300}", error.message)),
                },
                _ => Twin::Undecided(format!("the twin run failed: {}", opinion.detail())),
            },
        };
        tracing::debug!(outcome = %run.outcome(), log = run.log, "twin run");
        Ok((twin, run.output))
    }

    /// The first stage of the compiler that shows the twin run's fault, and the pass where the framework tells.
    pub(crate) fn stage(&self) -> Result<(Option<Stage>, Option<String>)> {
        Ok(match self.run_twin(&self.whole_script(), true)?.outcome() {
            Outcome::Raised(error) if error.name == "Answer" => {
                serde_json::from_str(&error.message).unwrap_or_default()
            }
            outcome => {
                tracing::debug!(%outcome, "no stage");
                (None, None)
            }
        })
    }

    /// The culprit's calls on their own under XLA, where each sibling costs only one small compilation.
    pub(super) fn xla_trials(&self, trace: &Trace) -> Vec<Trial> {
        if self.case.framework != Framework::Tensorflow || !pattern!(r"_compile ?= ?True").is_match(&self.case.code) {
            return Vec::new();
        }
        let check = if self.case.claim == Claim::MissingCheck { Check::CompiledRefusal } else { Check::Compiled };
        let follow = if leads::differentiates(self.case) { Follow::Backward } else { Follow::Nothing };
        self.suspects(trace).into_iter().filter_map(|trial| fitted(&Trial { follow, ..trial }, &check)).collect()
    }

    /// What can be carried to siblings after a twin run has objected. Where the culprit shows a fault on its
    /// own, that is the better evidence, and replaces `fault`.
    pub(crate) fn narrowed(&self, fault: &mut Fault) -> Result<Option<Trial>> {
        let trace = self.trace()?;
        if !matches!(fault.symptom, Symptom::Wrong { .. }) {
            let is_xla = self.case.framework == Framework::Tensorflow;
            return Ok(is_xla
                .then(|| self.locate(&trace, Some(&fault.symptom)))
                .transpose()?
                .and_then(|located| located.trial));
        }
        for trial in self.xla_trials(&trace) {
            if let Ok(alone) = self.objection_to(&trial)? {
                *fault = alone;
                return Ok(Some(trial));
            }
        }
        let in_script = trace.named.first().and_then(|seen| self.in_place(&trace.script, seen));
        let is_rejection = fault.symptom.to_string().starts_with("rejects");
        Ok(in_script.filter(|_| !is_rejection).map(|trial| trial.checked_by(Some(Check::Compiled))))
    }
}

/// Any script may trip over a zero's sign or an alias in passing. A graver difference is always the report's.
fn is_about(symptom: &Symptom, report: &str) -> bool {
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

/// What the script adds to the compiler, and must get right itself.
pub(super) fn own_extension(code: &str) -> Option<String> {
    let registers = pattern!(
        r"\b(register_(fake|lowering|decomposition|backend|replacement|graph_pattern)|custom_op|Library|library\.define|allow_in_graph|impl_abstract|assume_constant_result|substitute_in_graph|\w+_custom_\w*pass)\b"
    );
    let script = Script::parse(code);
    let backends =
        script.calls.iter().flat_map(|site| &site.args).filter(|arg| arg.keyword.as_deref() == Some("backend"));
    let is_own = |text: &str| {
        text.starts_with("lambda") || script.definitions.iter().any(|it| text.split('(').next() == Some(&it.name))
    };
    let own_backend = backends.map(|arg| script.text(&arg.value)).any(is_own);
    registers
        .find(code)
        .map(|name| format!("`{}`", name.as_str()))
        .or(own_backend.then(|| "a backend of its own".to_owned()))
}
