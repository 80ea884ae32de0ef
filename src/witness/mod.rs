//! Second opinions on a call. `consult` is the one way to ask for them: a trial's `check` names the
//! question, and `survival` listens to every trial.

pub(crate) mod elsewhere;
pub(crate) mod graphs;
mod joint;
pub(crate) mod ordinary;
pub(crate) mod output;
pub(crate) mod questions;
pub(crate) mod script;
pub(crate) mod survival;

use anyhow::Result;

pub(crate) use joint::shares_graphs;

use crate::lab::{Lab, Purpose};
use crate::model::{Case, Check, Claim, Exception, Limit, Outcome, Symptom, Trial};
use crate::pattern;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Opinion {
    Accepts,
    /// With the particulars, such as the wrong element.
    Objects(Symptom, String),
    /// The call raised an ordinary error.
    Rejected(Exception),
    /// The witness cannot judge this call, or the call is unsupported there.
    Undecided(String),
    Stopped(Limit),
}

impl Opinion {
    pub(crate) fn of(trial: &Trial, outcome: &Outcome) -> Self {
        if let Some(symptom) = survival::objection(outcome, false) {
            return Self::Objects(symptom, outcome.to_string());
        }
        match (outcome, &trial.check) {
            (Outcome::Returned, _) => Self::Accepts,
            (Outcome::Raised(Exception { name, message }), Some(check)) if name == "Objection" => {
                let fault = format!("{:.100}", message.split(':').next().unwrap_or(""));
                let detail = format!("{:.200}", message.lines().next().unwrap_or(""));
                Self::Objects(Symptom::Wrong { witness: check.witness(), kind: check.kind(&fault), fault }, detail)
            }
            (Outcome::Raised(error), _) if error.name != "Undecided" => Self::Rejected(error.clone()),
            (Outcome::Stopped(limit), _) => Self::Stopped(*limit),
            _ => Self::Undecided(outcome.to_string()),
        }
    }

    pub(crate) fn symptom(&self) -> Option<&Symptom> {
        if let Self::Objects(symptom, _) = self { Some(symptom) } else { None }
    }

    /// Whether it objects as `symptom` and `detail` do. One error's name covers many causes, so its words count too.
    pub(crate) fn is_like(&self, symptom: &Symptom, detail: &str) -> bool {
        matches!(self, Self::Objects(own, said) if own == symptom && (!symptom.to_string().starts_with("rejects") || error_words(said) == error_words(detail)))
    }

    pub(crate) fn detail(&self) -> String {
        match self {
            Self::Accepts => "the witness accepts it".to_owned(),
            Self::Rejected(error) => Outcome::Raised(error.clone()).to_string(),
            Self::Stopped(limit) => Outcome::Stopped(*limit).to_string(),
            Self::Objects(_, detail) | Self::Undecided(detail) => detail.clone(),
        }
    }
}

/// An opinion on each trial. Those that can share a child do.
pub(crate) fn consult(lab: &Lab, trials: &[Trial]) -> Result<Vec<Opinion>> {
    opinions(lab, trials, Purpose::Test)
}

/// The same for many trials that each matter little: a short time limit, no death is followed up,
/// and timed ones share the machine. What they object to must be confirmed.
pub(crate) fn screen(lab: &Lab, trials: &[Trial]) -> Result<Vec<Opinion>> {
    opinions(lab, trials, Purpose::Search)
}

fn opinions(lab: &Lab, trials: &[Trial], purpose: Purpose) -> Result<Vec<Opinion>> {
    let is_alike = |a: &Trial, b: &Trial| {
        let manner = |trial: &Trial| (trial.compiles(), trial.is_timed(), trial.depends_on_the_heap());
        a.mode == b.mode && manner(a) == manner(b) && joint::manner(a) == joint::manner(b)
    };
    let mut opinions = vec![None; trials.len()];
    while let Some(next) = opinions.iter().position(Option::is_none) {
        let places: Vec<usize> = (next..trials.len()).filter(|at| is_alike(&trials[*at], &trials[next])).collect();
        let alike: Vec<Trial> = places.iter().map(|at| trials[*at].clone()).collect();
        if alike[0].check == Some(Check::Compiled) && alike[0].setup.is_data() {
            places
                .into_iter()
                .zip(joint::opinions(lab, &alike, purpose)?)
                .for_each(|(at, opinion)| opinions[at] = Some(opinion));
            continue;
        }
        for (at, outcome) in places
            .into_iter()
            .zip(lab.outcomes(&alike, if alike[0].depends_on_the_heap() { Purpose::Test } else { purpose })?)
        {
            tracing::debug!(api = trials[at].focus.api, check = ?trials[at].check.as_ref().map(|check| check.witness()), %outcome, "consulted");
            opinions[at] = Some(Opinion::of(&trials[at], &outcome));
        }
    }
    Ok(opinions.into_iter().flatten().collect())
}

/// `survival` and `script`, with what one report lets them expect.
pub(crate) struct Judge {
    claim: Claim,
    quoted: script::Quoted,
}

impl Judge {
    pub(crate) fn of(case: &Case) -> Self {
        // Beside a crash or a missing check, a quoted error is the proper one from somewhere else.
        let quoted =
            if matches!(case.claim, Claim::Crash | Claim::Hang | Claim::MissingCheck) { "" } else { &case.quoted };
        Self { claim: case.claim, quoted: script::Quoted::new(quoted) }
    }

    pub(crate) fn objection(&self, outcome: &Outcome) -> Option<Symptom> {
        let is_the_complaint = |symptom: &Symptom| self.claim == Claim::Exception || !script::is_deliberate(symptom);
        survival::objection(outcome, self.claim == Claim::Hang)
            .or_else(|| self.quoted.objection(outcome).filter(is_the_complaint))
    }
}

/// What a transform's error says, without the symptom, the back end's name, and all from the operator's name on.
pub(crate) fn error_words(detail: &str) -> String {
    let particular = pattern!(r"^[^:]*:( backend=\S+ raised:)?|target: .*");
    format!("{:.70}", normalised(&particular.replace_all(detail, "")))
}

/// A message with `#` for each number, shape, path and operator tag, which vary within one bug.
fn normalised(message: &str) -> String {
    let varying = pattern!(
        r#"\{\{[^}]*\}\}|\[Op:\w+\].*|"?(\.\.|\w+)?(/[\w.+-]+){2,}"?|0x[0-9a-f]+|-?\b\d[\d.e+]*(, ?-?\d+)*\b"#
    );
    varying.replace_all(message, "#").trim_matches(|c: char| c == '#' || c.is_whitespace()).to_owned()
}
