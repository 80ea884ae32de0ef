//! One root cause, with the APIs that it affects: a view of its observations.

use std::collections::{HashMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::observation::{extend_with_new, id_of};
use super::{
    Affected, BugKind, Check, Framework, Observation, Provenance, Ruling, Stage, Symptom, Thread, Witness, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// Given with its first observation, and kept however its table grows.
    pub id: String,
    /// Those that its later families came with, which lead here too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_ids: Vec<String>,
    pub framework: Framework,
    pub witness: Witness,
    pub symptom: Symptom,
    /// What was expected, and why.
    #[serde(default)]
    pub expected: String,
    #[serde(default)]
    pub severity: Severity,
    /// Where the reports that led here came from.
    pub reports: Vec<String>,
    /// A row for each API.
    pub affected: Vec<Affected>,
    /// The decision that has closed it, if one has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decision: Option<Closing>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Closing {
    pub ruling: Ruling,
    pub note: Option<String>,
}

/// The gravest comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Severity {
    Critical,
    High,
    #[default]
    Medium,
    Low,
    SetAside,
}

/// Where a finding stands.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Phase {
    Live,
    Regression,
    Fixed,
    Known,
    Duplicate,
    Dismissed,
    SetAside,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("setaside", "set aside"))
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("setaside", "set aside"))
    }
}

/// One row for each API: its first observation that counts and has a script, with the others inside.
fn rows(observed: impl IntoIterator<Item = Affected>) -> Vec<Affected> {
    let (mut by_api, mut places) = (Vec::<Vec<Affected>>::new(), HashMap::new());
    for affected in observed {
        let place = affected.names().find_map(|name| places.get(name).copied()).unwrap_or(by_api.len());
        places.extend(affected.names().map(|name| (name.clone(), place)));
        by_api.resize_with(by_api.len().max(place + 1), Vec::new);
        by_api[place].push(affected);
    }
    let row = |mut others: Vec<Affected>| {
        let lacks = |at: &usize| (others[*at].set_aside.is_some(), others[*at].reproducer.is_empty());
        let mut row = others.remove((0..others.len()).min_by_key(lacks).expect("an observation"));
        let alike = others.iter().filter(|other| other.set_aside.is_some() == row.set_aside.is_some());
        let sightings: Vec<_> = alike.flat_map(|other| other.history.clone()).collect();
        sightings.into_iter().for_each(|sighting| row.note(sighting));
        Affected { others, ..row }
    };
    by_api.into_iter().map(row).collect()
}

impl Finding {
    /// A new family, of which `first` is the culprit, or the first sibling where the culprit is fixed.
    pub(crate) fn new(framework: Framework, symptom: Symptom, report: &str, mut first: Affected) -> Self {
        let id = first.id_in(&symptom, &format!("{framework} {report}"));
        let (reports, findings) = (vec![report.to_owned()], vec![id.clone()]);
        first.provenance = Provenance { family: id.clone(), id, findings, reports, time: Timestamp::now(), place: 0 };
        let expected = symptom.expectation().to_owned();
        let ids = first.provenance.findings.clone();
        Self::of(ids, vec![Observation { framework, symptom, expected, affected: first }])
    }

    /// Adds an API that the trigger of `culprit`, one of its observations, was carried to.
    pub(crate) fn add_sibling(&mut self, culprit: &Provenance, mut sibling: Affected) {
        let id = sibling.id_in(&self.symptom, &culprit.family);
        let place = self.each_observation().count();
        sibling.provenance = Provenance { id, findings: Vec::new(), place, ..culprit.clone() };
        self.arrange(self.flattened().into_iter().chain([sibling]));
    }

    /// Both lists go from the oldest, and are not empty. The observations share their symptom.
    pub(crate) fn of(mut ids: Vec<String>, observations: Vec<Observation>) -> Self {
        let Observation { framework, symptom, expected, .. } = &observations[0];
        let mut finding = Self {
            id: ids.remove(0),
            other_ids: ids,
            framework: *framework,
            witness: symptom.witness(),
            symptom: symptom.clone(),
            expected: expected.clone(),
            severity: Severity::default(),
            reports: Vec::new(),
            affected: Vec::new(),
            decision: None,
        };
        let reports = observations.iter().flat_map(|seen| seen.affected.provenance.reports.clone());
        extend_with_new(&mut finding.reports, reports);
        finding.arrange(observations.into_iter().map(|seen| seen.affected));
        finding
    }

    fn arrange(&mut self, observed: impl IntoIterator<Item = Affected>) {
        self.affected = rows(observed);
        let is_public = self.counted().any(|affected| !affected.private);
        // The two zeros are equal, so their sign rarely reaches a user's result.
        let is_wrong = self.symptom.kind() == BugKind::Value && !self.symptom.to_string().contains("zero another sign");
        let is_silent = self.symptom == Symptom::MemoryFault || is_wrong;
        self.severity = match (is_silent, self.witness, is_public) {
            _ if self.counted().next().is_none() => Severity::SetAside,
            (true, _, true) => Severity::Critical,
            (_, Witness::Survival, true) => Severity::High,
            (true, _, false) => Severity::Medium,
            (_, Witness::Cost, _) | (_, _, false) => Severity::Low,
            _ => Severity::Medium,
        };
    }

    pub(crate) fn each_observation(&self) -> impl Iterator<Item = &Affected> {
        self.affected.iter().flat_map(Affected::with_others)
    }

    fn flattened(&self) -> Vec<Affected> {
        self.each_observation().map(|affected| Affected { others: Vec::new(), ..affected.clone() }).collect()
    }

    /// What it is made of. This is also the migration from format 1, whose finding becomes one family.
    pub(crate) fn observations(&self) -> Vec<Observation> {
        let mut all = self.flattened();
        let times = all.iter().flat_map(|affected| &affected.history).filter_map(|seen| seen.time.parse().ok());
        let time = times.min().unwrap_or_default();
        // Two states may have given one id to crashes in unrelated code.
        let family = id_of(&(&self.id, &self.symptom, all.first().and_then(|first| first.stack.first())));
        for (place, affected) in all.iter_mut().enumerate().filter(|(_, it)| it.provenance.id.is_empty()) {
            let (id, family) = (id_of(&(&family, &affected.api)), family.clone());
            affected.provenance = Provenance { id, family, time, place, ..Provenance::default() };
        }
        // Format 1 and a post keep these for the whole finding only.
        let own = all.iter().map(|affected| &affected.provenance);
        let claimed: HashSet<&String> =
            own.flat_map(|own| own.findings.iter().chain(&own.reports).chain([&own.id])).collect();
        let [ids, reports] = [Vec::from_iter(self.ids()), Vec::from_iter(&self.reports)]
            .map(|list| Vec::from_iter(list.into_iter().filter(|item| !claimed.contains(item)).cloned()));
        if let Some(Affected { provenance, .. }) = all.first_mut() {
            provenance.findings.extend(ids);
            provenance.reports.extend(reports);
        }
        let (framework, symptom, expected) = (self.framework, &self.symptom, &self.expected);
        let observed =
            |affected| Observation { framework, symptom: symptom.clone(), expected: expected.clone(), affected };
        all.into_iter().map(observed).collect()
    }

    pub(crate) fn marked(mut self, is_local: bool) -> Self {
        self.affected.iter_mut().for_each(|affected| affected.local |= is_local);
        self
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.other_ids)
    }

    /// The APIs that are not set aside.
    pub(crate) fn counted(&self) -> impl Iterator<Item = &Affected> {
        self.affected.iter().filter(|affected| affected.set_aside.is_none())
    }

    /// Its first API and its symptom.
    pub(crate) fn headline(&self) -> String {
        let first = self.counted().min_by_key(|affected| affected.private).or(self.affected.first());
        let others = match self.counted().count() {
            0 | 1 => String::new(),
            2 => " and 1 more API".to_owned(),
            count => format!(" and {} more APIs", count - 1),
        };
        format!("{}{others}: {}", first.map_or("", |affected| &affected.api), self.symptom)
    }

    /// The issues among its reports.
    pub(crate) fn threads(&self) -> impl Iterator<Item = Thread> {
        self.reports.iter().filter(|source| source.starts_with("http")).filter_map(|url| Thread::parse(url, None))
    }

    /// With its pass, where that is known.
    pub(crate) fn stage(&self) -> Option<(Stage, Option<&str>)> {
        self.each_observation().find_map(|affected| Some((affected.stage?, affected.pass.as_deref())))
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.severity != Severity::SetAside && self.counted().all(Affected::is_fixed)
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.phase(), Phase::Live | Phase::Regression | Phase::Known)
    }

    /// Whether a person has called it no bug, or a duplicate.
    pub(crate) fn is_dismissed(&self) -> bool {
        self.decision.as_ref().is_some_and(|closing| closing.ruling != Ruling::Known)
    }

    pub(crate) fn phase(&self) -> Phase {
        match self.decision.as_ref().map(|closing| closing.ruling) {
            Some(Ruling::Invalid) => Phase::Dismissed,
            Some(Ruling::Duplicate) => Phase::Duplicate,
            _ if self.severity == Severity::SetAside => Phase::SetAside,
            _ if self.is_fixed() => Phase::Fixed,
            Some(_) => Phase::Known,
            None if self.counted().any(|affected| !affected.is_fixed() && affected.has_regressed()) => {
                Phase::Regression
            }
            None => Phase::Live,
        }
    }

    /// Whether it may read or write memory that is not its own.
    pub(crate) fn may_be_memory_unsafety(&self) -> bool {
        let checks = self.each_observation().filter_map(|affected| affected.trial.as_ref()?.check.as_ref());
        // An allocator may abort in words that we do not know, or in none.
        self.symptom == Symptom::MemoryFault
            || self.symptom == Symptom::Signal("SIGABRT".into())
            || checks.into_iter().any(|check| matches!(check, Check::Initialised | Check::Repeatable))
    }

    /// The finding with only the observations that are `wanted`, if that leaves any.
    pub(crate) fn part(&self, wanted: impl Fn(&Affected) -> bool) -> Option<Self> {
        let mut part = self.clone();
        if !self.each_observation().all(&wanted) {
            part.arrange(self.flattened().into_iter().filter(wanted));
            part.affected.first()?;
        }
        Some(part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(symptom: Symptom, affected: Affected) -> Finding {
        Finding::new(Framework::Torch, symptom, "report", affected)
    }

    #[test]
    fn silent_faults_through_public_apis_rank_first() {
        let wrong = |witness, kind| Symptom::Wrong { witness, kind, fault: "x".into() };
        let rank = |symptom, private, set_aside| {
            finding(symptom, Affected { private, set_aside, ..Affected::default() }).severity
        };
        assert_eq!(rank(wrong(Witness::Nan, BugKind::Value), false, None), Severity::Critical);
        assert_eq!(rank(Symptom::MemoryFault, false, None), Severity::Critical);
        let fault = "gives a zero another sign than eager execution".to_owned();
        let of_a_zero = Symptom::Wrong { witness: Witness::Mode, kind: BugKind::Value, fault };
        assert_eq!(rank(of_a_zero, false, None), Severity::Medium);
        assert_eq!(rank(Symptom::Signal("SIGFPE".into()), false, None), Severity::High);
        assert_eq!(rank(Symptom::MemoryFault, true, None), Severity::Medium);
        assert_eq!(rank(wrong(Witness::Sanity, BugKind::Status), false, None), Severity::Medium);
        assert_eq!(rank(wrong(Witness::Cost, BugKind::Performance), false, None), Severity::Low);
        assert_eq!(rank(Symptom::MemoryFault, false, Some("documented".into())), Severity::SetAside);
    }

    #[test]
    fn a_later_observation_neither_replaces_a_script_nor_hides_it() {
        let seen = |script: &str, set_aside| {
            let affected = Affected { api: "a".into(), reproducer: script.into(), set_aside, ..Affected::default() };
            finding(Symptom::Hang, affected).observations().remove(0)
        };
        let all = vec![seen("excused", Some("why".into())), seen("first", None), seen("last", Some("why".into()))];
        let whole = Finding::of(vec!["id".into()], all);
        assert_eq!((&*whole.affected[0].reproducer, whole.severity), ("first", Severity::High));
        assert_eq!((whole.affected.len(), whole.observations().len()), (1, 3));
        assert_eq!(whole.part(|it| it.reproducer == "last").unwrap().severity, Severity::SetAside);
    }
}
