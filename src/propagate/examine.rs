//! Asks the witnesses about a report whose script neither dies nor raises what it quotes.

use anyhow::Result;

use super::locate::Trace;
use super::{Chase, Hit};
use crate::model::{Call, Case, Check, Claim, Form, Framework, Setup, Symptom, Trial};
use crate::witness::elsewhere::Elsewhere;
use crate::witness::leads::{self, Lead};
use crate::witness::{Opinion, consult, fitted};

/// The culprit's calls that are examined, and other APIs' calls that each is compared with.
const MOST_CALLS: usize = 6;
const MOST_PARTNERS: usize = 3;
/// Objections that are followed up before giving up.
const MOST_OBJECTIONS: usize = 4;

#[derive(Default)]
pub(super) struct Examined {
    pub hit: Option<Hit>,
    /// The culprit's call under the check that siblings get.
    pub trial: Option<Trial>,
    /// The check that the report's words point at accepts the call.
    pub is_cleared: bool,
    /// An objection that did not stand, and why.
    pub doubt: Option<(&'static str, String)>,
}

impl Chase<'_> {
    pub(super) fn examine(&self, trace: &Trace, script_returned: bool) -> Result<Examined> {
        let suspects: Vec<Trial> =
            trace.named.iter().rev().filter_map(|seen| self.lifted(&seen.call)).take(MOST_CALLS).collect();
        let mut examined = Examined::default();
        let mut leads = match self.case.claim {
            Claim::Performance => self.cost_leads(trace, &suspects),
            _ => self.value_leads(trace, &suspects),
        };
        self.follow(&leads, &mut examined)?;
        if examined.hit.is_none() && matches!(self.case.claim, Claim::Value | Claim::MissingCheck) {
            // These need a compiler or another process to start.
            let costly = self.costly_leads(trace, &suspects, script_returned)?;
            if !costly.is_empty() && leads::compiles(self.case) && self.case.framework == Framework::Torch {
                (examined.is_cleared, examined.trial) = (false, None);
            }
            self.follow(&costly, &mut examined)?;
            leads.extend(costly);
        }
        // Where the culprit now refuses its input, no check has had a say.
        examined.trial = examined.trial.or(leads.into_iter().find(|lead| lead.is_apt).map(|lead| lead.trial));
        examined.trial.take_if(|trial| matches!(trial.setup, Setup::Whole(_)));
        examined.is_cleared &= examined.doubt.is_none();
        Ok(examined)
    }

    /// Other APIs that the report blames too, called on the same operands as `call`.
    pub(super) fn partners(&self, trace: &Trace, call: &Call) -> Vec<Call> {
        let is_blamed = |api: &str| {
            self.case.named.iter().any(|name| self.index.catalogue.find(name).is_some_and(|named| named.name == api))
        };
        let calls = trace.calls.iter().filter_map(|seen| Some(self.lifted(&seen.call)?.focus));
        let alike = calls.filter(|other| {
            other.api != call.api && !call.operands().is_empty() && other.operands() == call.operands()
        });
        alike
            .filter(|other| self.case.claim == Claim::Performance || is_blamed(&other.api))
            .take(MOST_PARTNERS)
            .collect()
    }

    fn value_leads(&self, trace: &Trace, suspects: &[Trial]) -> Vec<Lead> {
        let device = self.lab.options.devices.first().map(|device| device.kind.as_str());
        let of_call = |trial: &Trial| leads::leads(self.case, trial, &self.partners(trace, &trial.focus), device);
        let mut by_call: Vec<Vec<Lead>> = suspects.iter().map(of_call).collect();
        // A report often shows a sound call beside the odd one, which has more to be asked.
        by_call.sort_by_key(|leads| std::cmp::Reverse(leads.len()));
        by_call.concat()
    }

    fn costly_leads(&self, trace: &Trace, suspects: &[Trial], script_returned: bool) -> Result<Vec<Lead>> {
        let mut leads = Vec::new();
        let in_script = trace.named.first().and_then(|seen| self.in_place(&trace.script, seen));
        if leads::compiles(self.case) && (script_returned || self.case.claim == Claim::Value) {
            let trial = in_script.unwrap_or_else(|| self.whole_script());
            leads.push(Lead { trial: trial.checked_by(Some(Check::Compiled)), is_apt: true });
        }
        let back_end =
            leads::speaks_of_back_ends(self.case).then(|| Elsewhere::back_end(self.lab, &self.case.settings));
        for elsewhere in back_end.into_iter().chain(self.base.map(Elsewhere::release)) {
            let plain: Vec<Trial> = suspects.iter().filter_map(|trial| fitted(trial, &Check::Ask(None))).collect();
            for (trial, check) in plain.iter().zip(elsewhere.checks(&plain)?) {
                leads.extend(check.map(|check| Lead { trial: trial.checked_by(Some(check)), is_apt: false }));
            }
        }
        Ok(leads)
    }

    fn whole_script(&self) -> Trial {
        let Case { framework, api, code, .. } = self.case;
        let api = api.clone().unwrap_or_else(|| framework.prefix().to_owned());
        let focus = Call { api, form: Form::Function, args: Vec::new() };
        Trial { setup: Setup::Whole(code.clone()), mode: self.script_mode(), ..Trial::new(*framework, focus) }
    }

    fn follow(&self, leads: &[Lead], examined: &mut Examined) -> Result<()> {
        let trials: Vec<Trial> = leads.iter().map(|lead| lead.trial.clone()).collect();
        let opinions = consult(self.lab, &trials)?;
        if let Some((lead, _)) =
            leads.iter().zip(&opinions).find(|(lead, opinion)| lead.is_apt && **opinion == Opinion::Accepts)
        {
            examined.is_cleared = true;
            examined.trial.get_or_insert_with(|| lead.trial.clone());
        }
        let objections = trials.iter().zip(&opinions).filter_map(|(trial, opinion)| match opinion {
            Opinion::Objects(symptom @ Symptom::Wrong { .. }, detail) => Some((trial, symptom, detail)),
            _ => None,
        });
        for (trial, symptom, detail) in objections.take(MOST_OBJECTIONS) {
            let trial = &self.quicker(trial, symptom)?;
            // A script is its own control: the check also runs it without the compiler.
            let control = match trial.setup {
                Setup::Values => self.checked_controls(trial)?.into_iter().next().map(Some),
                Setup::Script { .. } | Setup::Whole(_) => Some(None),
            };
            let Some(control) = control else {
                examined.doubt =
                    Some(("no_control", format!("{detail}, but so does every ordinary call that was tried")));
                continue;
            };
            examined.hit = self.confirmed_checks(vec![(trial.clone(), control, symptom.clone())])?.remove(0);
            if let Some(hit) = &mut examined.hit {
                hit.detail.clone_from(detail);
                examined.trial = Some(trial.clone());
                return Ok(());
            }
            examined.doubt = Some(("unreliable", format!("{detail}, but not in new interpreters")));
        }
        Ok(())
    }
}
