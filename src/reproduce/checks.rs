//! Puts a script's calls to every check that fits them.

use anyhow::Result;

use super::locate::Trace;
use super::{Evidence, Examiner, Fault};
use crate::checks::{fitted, reference_of};
use crate::mine::is_scaffolding;
use crate::model::{BugKind, Call, Check, Claim, Symptom, Trial, Witness, folded, leaf};
use crate::pattern;
use crate::witness::elsewhere::Elsewhere;
use crate::witness::questions::{self, Question};
use crate::witness::{Opinion, consult};

/// The culprit's calls that are examined, and as many of other APIs.
const MOST_CALLS: usize = 6;
const MOST_PARTNERS: usize = 3;
/// Objections that are followed up before giving up.
const MOST_OBJECTIONS: usize = 6;

/// Why an objection does not stand: a reason, and the particulars.
pub(super) type Doubt = (&'static str, String);

#[derive(Default)]
pub(super) struct Examined {
    pub fault: Option<Fault>,
    pub unrelated: Option<Fault>,
    /// The culprit's call under the check that siblings get.
    pub trial: Option<Trial>,
    /// A check that can see the reported symptom accepts each of the culprit's calls.
    pub is_cleared: bool,
    /// The culprit refuses its input, and the check for the reported symptom allows that.
    pub refusal_mends: bool,
    pub doubt: Option<Doubt>,
}

impl Examiner<'_> {
    /// The culprit's calls that data can stand for.
    pub(super) fn suspects(&self, trace: &Trace) -> Vec<Trial> {
        trace.named.iter().rev().filter_map(|seen| self.lifted(&seen.call)).take(MOST_CALLS).collect()
    }

    pub(super) fn examine(&self, trace: &Trace) -> Result<Examined> {
        let (case, suspects) = (self.case, self.suspects(trace));
        let device = self.lab.options.devices.first().map(|device| device.kind.as_str());
        let of_call = |trial: &Trial| questions::questions(case, trial, &self.partners(trace, &trial.focus), device);
        let mut by_call: Vec<Vec<Question>> = suspects.iter().map(of_call).collect();
        // A report often shows a sound call beside the odd one, which has more to be asked.
        by_call.sort_by_key(|questions| std::cmp::Reverse(questions.len()));
        let mut questions = by_call.concat();
        let measures =
            pattern!(r"perf_counter|\btime\(\)|timeit|\bbenchmark\b|psutil|tracemalloc|getrusage").is_match(&case.code);
        if case.claim == Claim::Performance || (measures && case.claim == Claim::Unstated) {
            questions.extend(self.cost_questions(trace, &suspects));
        }
        questions.sort_by_key(|question| !question.is_apt);
        questions.extend(self.bystanders(trace).iter().flat_map(|trial| questions::sanity_questions(case, trial)));

        let mut examined = Examined::default();
        let accepted = self.follow(&questions, &suspects, &mut examined)?;
        if examined.fault.is_none() {
            examined.fault = self.fault_in_differentiated_function()?;
        }
        if examined.fault.is_none() {
            // These need another process to start.
            self.follow(&self.questions_elsewhere(&suspects)?, &suspects, &mut examined)?;
        }
        let sees_it = |question: &&Question| {
            question.is_apt && question.exemption().is_none() && questions::can_clear(case, &question.trial)
        };
        let is_exact = |trial: &Trial| trial.focus.tensors().iter().all(|tensor| tensor.is_exact());
        let is_all_accepted =
            questions.iter().zip(&accepted).filter(|(question, _)| sees_it(question)).all(|(_, accepts)| *accepts);
        let is_all_examined =
            case.claim == Claim::Performance || (suspects.len() == trace.named.len() && suspects.iter().all(is_exact));
        let is_accepted = |(question, accepts): (&Question, &bool)| sees_it(&question) && *accepts;
        examined.is_cleared = is_all_examined
            && (is_all_accepted || case.claim == Claim::Performance)
            && questions.iter().zip(&accepted).any(is_accepted);
        // Where the culprit now refuses its input, no check has had a say.
        let apt = questions
            .into_iter()
            .zip(accepted)
            .filter(|(question, _)| question.is_apt && question.exemption().is_none())
            .min_by_key(|(_, accepts)| !accepts);
        examined.trial = examined.trial.or(apt.map(|(question, _)| question.trial));
        Ok(examined)
    }

    /// One call to each other API that does more than build an input.
    fn bystanders(&self, trace: &Trace) -> Vec<Trial> {
        let mut apis: Vec<&str> = trace.named.iter().map(|seen| &*seen.call.api).collect();
        let mut others = Vec::new();
        for seen in trace.calls.iter().filter(|seen| seen.returned && !is_scaffolding(&seen.call.api)) {
            if let Some(trial) =
                self.lifted(&seen.call).filter(|it| !apis.contains(&&*seen.call.api) && !it.focus.operands().is_empty())
            {
                apis.push(&seen.call.api);
                others.push(trial);
            }
        }
        others.truncate(MOST_CALLS);
        others
    }

    /// Other APIs that are called on the same operands as `call`.
    pub(super) fn partners(&self, trace: &Trace, call: &Call) -> Vec<Call> {
        let calls = trace.calls.iter().filter_map(|seen| Some(self.lifted(&seen.call)?.focus));
        let is_alike = |other: &Call| {
            other.api != call.api
                && !call.operands().is_empty()
                && other.sampled().operands() == call.sampled().operands()
        };
        let mut alike: Vec<Call> = calls.filter(|other| is_alike(other) && !is_scaffolding(&other.api)).collect();
        alike.sort_by_key(|other| !self.is_named(&other.api));
        alike.truncate(MOST_PARTNERS);
        alike
    }

    fn is_named(&self, api: &str) -> bool {
        self.case.named.iter().any(|name| self.catalogue.find(name).is_some_and(|named| named.name == api))
    }

    fn questions_elsewhere(&self, suspects: &[Trial]) -> Result<Vec<Question>> {
        let plain: Vec<Trial> = suspects.iter().filter_map(|trial| fitted(trial, &Check::Ask(None))).collect();
        let mut questions = Vec::new();
        let stock = (!self.lab.plugins()?.overridden.is_empty()).then(|| Elsewhere::stock(self.lab));
        let back_end = Elsewhere::back_end(self.lab, &self.case.settings);
        for elsewhere in stock.into_iter().chain([back_end]).chain(self.base.map(Elsewhere::release)) {
            for (trial, check) in plain.iter().zip(elsewhere.checks(&plain)?) {
                questions.extend(check.map(|check| Question { trial: trial.checked_by(Some(check)), is_apt: false }));
            }
        }
        Ok(questions)
    }

    /// Notes the first objection that stands. Returns whether each question's check accepts its call.
    fn follow(&self, questions: &[Question], suspects: &[Trial], examined: &mut Examined) -> Result<Vec<bool>> {
        let opinions = consult(self.lab, &questions.iter().map(|question| question.trial.clone()).collect::<Vec<_>>())?;
        let objections = questions.iter().zip(&opinions).filter_map(|(question, opinion)| match opinion {
            Opinion::Objects(symptom @ Symptom::Wrong { .. }, detail) => Some((question, symptom, detail)),
            _ => None,
        });
        for (question, symptom, detail) in objections.take(MOST_OBJECTIONS) {
            if let Some(why) = question.exemption() {
                let doubt = ("expected_difference", format!("the call {detail}, but {why}"));
                examined.doubt = examined.doubt.take().or(question.is_apt.then_some(doubt));
                continue;
            }
            let is_culprit = suspects.iter().any(|suspect| suspect.focus.api == question.trial.focus.api);
            let is_of_its_kind = match self.case.claim {
                Claim::Value | Claim::MissingCheck => symptom.kind() != BugKind::Performance && !self.case.compiles(),
                Claim::Unstated => true,
                _ => false,
            };
            let is_related = question.is_apt
                || (is_of_its_kind
                    && (is_culprit || self.case.named.is_empty() || self.is_named(&question.trial.focus.api)));
            if !is_related && examined.unrelated.is_some() {
                continue;
            }
            match self.fault(&self.quicker(&question.trial, symptom)?, symptom, detail)? {
                Ok(fault) if is_related => {
                    if let Evidence::Check { trial, .. } = &fault.evidence {
                        examined.trial = Some(trial.clone());
                    }
                    examined.fault = Some(fault);
                    break;
                }
                Ok(fault) => examined.unrelated = Some(fault),
                // That a namesake means something else says nothing of a report that never compared the two.
                Err(doubt) if question.is_apt || (is_related && doubt.0 != "no_control") => {
                    examined.doubt = Some(doubt)
                }
                Err(_) => {}
            }
        }
        let is_mended = |(question, opinion): (&Question, &Opinion)| {
            let accepts_a_refusal = question.trial.check.as_ref().is_some_and(|it| it.definition().accepts_a_refusal);
            question.is_apt && accepts_a_refusal && matches!(opinion, Opinion::Rejected(error) if error.is_refusal())
        };
        examined.refusal_mends |= questions.iter().zip(&opinions).any(is_mended);
        Ok(opinions.iter().map(|opinion| *opinion == Opinion::Accepts).collect())
    }

    pub(super) fn fault(&self, trial: &Trial, symptom: &Symptom, detail: &str) -> Result<Result<Fault, Doubt>> {
        let trial = &trial.checked_by(trial.check.as_ref().map(|check| (check.definition().narrowed)(check, detail)));
        let Some(control) = self.checked_controls(trial)?.into_iter().next() else {
            return Ok(Err((
                "no_control",
                format!("the call {detail}, but so does every ordinary call that was tried"),
            )));
        };
        if let Some(Check::Partner(partner)) = &trial.check
            && !self.is_the_wrong_side(trial, partner, symptom)?
        {
            // The partner's own checks have their say with the other calls.
            return Ok(Err((
                "unsupported_expectation",
                format!("the call {detail}, but nothing says which of the two is right"),
            )));
        }
        let evidence = Evidence::Check { trial: trial.clone(), control: Some(Box::new(control)) };
        Ok(Ok(Fault {
            api: trial.focus.api.clone(),
            symptom: symptom.clone(),
            detail: detail.to_owned(),
            evidence,
            twin: None,
            set_aside: None,
        }))
    }

    /// Two APIs may differ on purpose, as `max` and `fmax` do. Two forms of one operator may not.
    fn is_the_wrong_side(&self, trial: &Trial, partner: &Call, symptom: &Symptom) -> Result<bool> {
        let is_form = folded(leaf(&trial.focus.api)) == folded(leaf(&partner.api));
        if is_form || symptom.kind() == BugKind::Status {
            return Ok(is_form || self.is_named(&partner.api));
        }
        let third_side = |call: &Call| {
            let trials =
                [reference_of(&call.api), Check::Wider].map(|check| fitted(&trial.around(call.clone()), &check));
            let trials: Vec<Trial> = trials.into_iter().flatten().collect();
            let opinions = consult(self.lab, &trials)?;
            let is_reference = |trial: &Trial| trial.check.as_ref().map(Check::witness) == Some(Witness::Reference);
            let is_backed = trials
                .iter()
                .zip(&opinions)
                .any(|(trial, opinion)| is_reference(trial) && *opinion == Opinion::Accepts);
            anyhow::Ok(is_backed && opinions.iter().all(|opinion| opinion.symptom().is_none()))
        };
        let is_finite = trial
            .focus
            .args
            .iter()
            .flat_map(|arg| arg.value.scalars())
            .all(|it| it.number().is_none_or(f64::is_finite));
        Ok(is_finite && third_side(partner)? && !third_side(&trial.focus)?)
    }
}
