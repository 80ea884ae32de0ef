//! All that a run must keep in order to go on after a kill.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::difference::{Cause, Difference};
use super::modes::{Mode, Progress};
use super::subject::Subject;
use super::transforms::{Batch, is_in_forward_mode};
use super::turn::{Harvest, Lethal};
use crate::frameworks::operators::key;
use crate::model::{Symptom, Trial};
use crate::propagate::Suspect;

/// How often one API's symptom may fail triage before it is ignored.
const MOST_ATTEMPTS: u8 = 3;
/// Whether damaged memory kills a process depends on what lies beside it, so that gets more.
const MOST_MEMORY_ATTEMPTS: u8 = 8;
/// The operators that are confirmed for one error.
const MOST_PER_ERROR: usize = 4;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Inputs run on a pair, under a transform, or on an API that has no partner for them.
    pub tests: u64,
    /// Those whose input the source API accepted.
    pub tests_valid: u64,
    /// Inputs whose result was computed on the accelerator too.
    #[serde(default)]
    pub tests_on_device: u64,
    /// Runs of single-API witnesses.
    pub checks: u64,
    /// Processes lost to a crash or a limit.
    pub deaths: u64,
    /// Of kinfuzz and its workers, triage aside.
    pub cpu_seconds: f64,
    pub triage_cpu_seconds: f64,
}

impl Tally {
    pub(super) fn count(&mut self, tests: usize, is_valid: bool, died: bool) {
        self.tests += tests as u64;
        self.tests_valid += if is_valid { tests as u64 } else { 0 };
        self.deaths += u64::from(died);
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Campaign {
    pub subjects: BTreeMap<String, Subject>,
    pub lethal: Lethal,
    pub tally: Tally,
    /// Of the present run; 0 once it has used all its time.
    pub seconds_spent: f64,
    /// Suspects that wait for triage, by API and symptom.
    pub pending: BTreeMap<String, Suspect>,
    attempts: BTreeMap<String, u8>,
    /// Confirmed trials whose siblings have not been tried, by finding.
    pub unspread: BTreeMap<String, (Trial, Symptom)>,
    pub findings: BTreeSet<String>,
    #[serde(default)]
    pub modes: BTreeMap<Mode, Progress>,
    /// The APIs that have run under a transform.
    #[serde(default)]
    pub transformed: BTreeSet<String>,
    /// How often a mode could not take an API.
    #[serde(default)]
    unfit: BTreeMap<String, u8>,
    /// What shared graphs showed, and waits for a twin run of its own.
    #[serde(default)]
    pub differences: BTreeMap<String, Difference>,
    /// The confirmed ones. A longer program that holds one shows nothing new.
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// By the error that only one side raises.
    #[serde(default)]
    pub errors: BTreeMap<String, SharedError>,
    /// The seconds of one worker that went into suspects of little worth.
    #[serde(default)]
    pub minor_seconds: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SharedError {
    /// Of the differences that were let in.
    keys: BTreeSet<String>,
    /// The first one's, which the others join.
    pub finding: Option<String>,
}

/// What tells one API's suspects apart. Two checks of one witness mostly see one fault.
pub(super) fn fault(symptom: &Symptom) -> String {
    match symptom {
        Symptom::Wrong { witness, kind, .. } => format!("{witness} {kind:?}"),
        _ => symptom.to_string(),
    }
}

/// The API in a suspect's key, if the suspect is a memory fault.
pub(super) fn faulting_api(key: &str) -> Option<&str> {
    key.strip_suffix(&fault(&Symptom::MemoryFault)).map(str::trim_end)
}

impl Campaign {
    pub(crate) fn take_in(&mut self, Harvest { tally, suspects, lethal, .. }: Harvest) {
        self.tally.tests += tally.tests;
        self.tally.tests_valid += tally.tests_valid;
        self.tally.tests_on_device += tally.tests_on_device;
        self.tally.checks += tally.checks;
        self.tally.deaths += tally.deaths;
        self.lethal.extend(lethal);
        for (suspect, symptom) in suspects {
            let Trial { focus, check, .. } = &suspect.trial;
            let fault = symptom.as_ref().map(fault).or(check.as_ref().map(|check| check.witness().to_string()));
            let key = format!("{} {}", focus.api, fault.unwrap_or_default());
            if self.is_open(&key) {
                let size =
                    |suspect: &Suspect| suspect.trial.focus.tensors().iter().map(|tensor| tensor.size()).sum::<i64>();
                let known = self.pending.entry(key).or_insert_with(|| suspect.clone());
                if size(&suspect) < size(known) / 4 {
                    *known = suspect;
                }
            }
        }
    }

    pub(super) fn take_in_batch(&mut self, mode: Mode, batch: Batch) {
        let progress = self.modes.entry(mode).or_default();
        progress.operators += batch.operators;
        progress.inputs += batch.inputs;
        progress.barren = if batch.inputs == 0 { progress.barren.saturating_add(1) } else { 0 };
        self.tally.count(batch.inputs as usize, true, false);
        self.transformed.extend(batch.apis);
        for api in batch.unfit {
            let count = self.unfit.entry(format!("{mode} {api}")).or_default();
            *count = count.saturating_add(1);
        }
        for difference in batch.differences {
            let key = difference.key();
            let has_room = difference.error().is_none_or(|error| {
                let keys = &mut self.errors.entry(error).or_default().keys;
                keys.extend((keys.len() < MOST_PER_ERROR).then(|| key.clone()));
                keys.contains(&key)
            });
            if has_room && self.is_open(&key) && !difference.trials().is_empty() {
                self.differences.entry(key).or_insert(difference);
            }
        }
        for (suspect, symptom) in batch.suspects {
            // The forms of one operator share its derivative, its batching rule and its fake kernel.
            let (operator, kind) = (key(&suspect.trial.focus.api), symptom.map(|it| it.kind()));
            let key = format!("{mode}:{operator} {kind:?} {}", is_in_forward_mode(&suspect.trial));
            if self.is_open(&key) {
                self.pending.entry(key).or_insert(suspect);
            }
        }
    }

    pub(super) fn is_unfit(&self, mode: Mode, api: &str) -> bool {
        self.unfit.get(&format!("{mode} {api}")).is_some_and(|count| *count > 1)
    }

    fn is_open(&self, key: &str) -> bool {
        let most = if faulting_api(key).is_some() { MOST_MEMORY_ATTEMPTS } else { MOST_ATTEMPTS };
        self.attempts.get(key).is_none_or(|attempts| *attempts < most)
    }

    /// Whether a memory fault of `api` would still be news.
    pub(super) fn seeks_memory_fault(&self, api: &str) -> bool {
        self.is_open(&format!("{api} {}", Symptom::MemoryFault))
    }

    pub(super) fn untriaged(&self) -> usize {
        self.pending.len() + self.differences.len()
    }

    pub(super) fn was_tested(&self, api: &str) -> bool {
        self.subjects.contains_key(api) || self.transformed.contains(api)
    }

    /// Records what triage made of a suspect. Once it is confirmed, its like is ignored.
    pub(crate) fn settle(&mut self, key: &str, is_confirmed: bool) {
        self.pending.remove(key);
        // A twin run costs too much for a third try.
        let cost = if self.differences.remove(key).is_some() { 2 } else { 1 };
        let attempts = self.attempts.entry(key.to_owned()).or_default();
        *attempts = attempts.saturating_add(if is_confirmed { u8::MAX } else { cost });
        // The moves that killed the process have shown nothing yet, so they must be made again.
        if let Some(api) = faulting_api(key).filter(|_| self.is_open(key)) {
            self.subjects.get_mut(api).into_iter().for_each(Subject::forget_deaths);
        }
    }
}
