//! Which observations make one finding. It is a pure function of the observations and of people's decisions.
//!
//! Families are taken from the oldest, and each joins the first finding that shares evidence with it. Two findings
//! never merge through a third, so a new report can only add to what is there.

mod duplicates;
mod evidence;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

pub(crate) use duplicates::Causes;

use crate::model::{Closing, Decision, Finding, Observation, Provenance, Ruling};

/// Raised when the rules change, so that an old state is grouped anew.
pub(crate) const RULES: u32 = 2;

/// All that grouping needs of an observation.
pub(crate) struct Outline {
    provenance: Provenance,
    symptom: u64,
    script: Option<u64>,
    stack: Vec<String>,
    clues: Vec<u64>,
}

/// A finding without its observations' bulk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    /// The finding's own comes first.
    pub ids: Vec<String>,
    /// The oldest first.
    pub members: Vec<String>,
    pub decision: Option<Closing>,
}

impl Outline {
    pub(crate) fn of(Observation { framework, symptom, affected, .. }: &Observation) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let clues = evidence::binding(symptom, affected).into_iter();
        Self {
            clues: clues.map(|clue| hasher.hash_one((framework.module(), clue.key))).collect(),
            provenance: Provenance { reports: Vec::new(), ..affected.provenance.clone() },
            symptom: hasher.hash_one((framework.module(), symptom.to_string())),
            script: (!affected.reproducer.is_empty()).then(|| hasher.hash_one(&affected.reproducer)),
            stack: affected.stack.clone(),
        }
    }

    fn meets(&self, other: &Self) -> bool {
        self.clues.iter().any(|clue| other.clues.contains(clue)) && !evidence::are_apart(&self.stack, &other.stack)
    }
}

/// Whether two findings from different states have one cause.
pub(crate) fn share_a_cause(ours: &Finding, theirs: &Finding) -> bool {
    let outlines = |finding: &Finding| Vec::from_iter(finding.observations().iter().map(Outline::of));
    ours.symptom == theirs.symptom && {
        let theirs = outlines(theirs);
        outlines(ours).iter().any(|own| theirs.iter().any(|other| own.meets(other)))
    }
}

/// The decisions that bear on findings and have not been undone, the oldest first.
pub(crate) fn in_force(decisions: &[Decision]) -> Vec<&Decision> {
    let mut all: Vec<&Decision> = decisions.iter().filter(|decision| decision.ruling != Ruling::Upstream).collect();
    all.sort_by_key(|decision| decision.time);
    let mut kept: Vec<&Decision> = Vec::new();
    for decision in all {
        let is_meant =
            |it: &&Decision| it.ruling != Ruling::Approve && it.ids.iter().any(|id| decision.ids.contains(id));
        match decision.ruling {
            Ruling::Undo => drop(kept.iter().rposition(is_meant).map(|at| kept.remove(at))),
            _ => kept.push(decision),
        }
    }
    kept
}

/// A family, or the part of one that a person has split off. Decisions are named by their places in `in_force`.
struct Unit<'o> {
    members: Vec<&'o Outline>,
    split: Option<usize>,
    closing: Option<usize>,
}

fn units<'o>(mut outlines: Vec<&'o Outline>, decisions: &[&Decision]) -> Vec<Unit<'o>> {
    let latest = |is_split: bool| -> HashMap<&String, usize> {
        let meant = decisions.iter().enumerate().filter(|(_, it)| (it.ruling == Ruling::Split) == is_split);
        meant.flat_map(|(at, decision)| decision.ids.iter().map(move |id| (id, at))).collect()
    };
    let (splits, rulings) = (latest(true), latest(false));
    outlines.sort_by_key(|outline| outline.provenance.order());
    let (mut units, mut places) = (Vec::<Unit>::new(), HashMap::new());
    for outline in outlines {
        let Provenance { id, family, findings, .. } = &outline.provenance;
        let split = splits.get(id).copied();
        let place = *places.entry((family, split)).or_insert_with(|| {
            units.push(Unit { members: Vec::new(), split, closing: None });
            units.len() - 1
        });
        let ruling = findings.iter().chain([id]).filter_map(|id| rulings.get(id).copied()).max();
        units[place].closing = units[place].closing.max(ruling);
        units[place].members.push(outline);
    }
    // A shard may bring the very script that was judged, with a time from before the decision.
    let script = |member: &Outline| Some((member.symptom, member.script?));
    let judged = |unit: &Unit| Vec::from_iter(unit.members.iter().filter_map(|it| Some((script(it)?, unit.closing?))));
    let judged: HashMap<_, _> = units.iter().flat_map(judged).collect();
    for unit in &mut units {
        let alike = || judged.get(&script(unit.members[0]).filter(|_| unit.split.is_none())?).copied();
        unit.closing = unit.closing.or_else(alike).filter(|at| decisions[*at].ruling.closes());
    }
    units
}

pub(crate) fn group<'o>(outlines: impl IntoIterator<Item = &'o Outline>, decisions: &[Decision]) -> Vec<Group> {
    let decisions = in_force(decisions);
    let (mut groups, mut closings) = (Vec::<Group>::new(), Vec::<Option<usize>>::new());
    let (mut by_decision, mut by_clue) = (HashMap::new(), HashMap::<u64, Vec<(usize, &Outline)>>::new());
    let mut taken = HashSet::new();
    for Unit { members, split, closing } in units(Vec::from_iter(outlines), &decisions) {
        let evident = |(at, own): (usize, &&Outline)| {
            // A closed finding takes in only a later culprit that meets what the person saw.
            let is_open =
                |group: usize| closings[group].is_none_or(|it| at == 0 && own.provenance.time > decisions[it].time);
            let fits = |(group, other): &&(usize, &Outline)| is_open(*group) && own.meets(other);
            own.clues.iter().filter_map(|clue| by_clue.get(clue)?.iter().find(fits)).map(|(group, _)| *group).min()
        };
        // One decision may name findings of several symptoms.
        let decided = closing.or(split).map(|decision| (decision, members[0].symptom));
        let known = match decided {
            Some(decided) => by_decision.get(&decided).copied(),
            None => members.iter().enumerate().find_map(evident),
        };
        let place = known.unwrap_or_else(|| {
            let decision = closing.map(|at| Closing { ruling: decisions[at].ruling, note: decisions[at].note.clone() });
            groups.push(Group { ids: Vec::new(), members: Vec::new(), decision });
            closings.push(closing);
            groups.len() - 1
        });
        by_decision.extend(decided.map(|decided| (decided, place)));
        let given = members.iter().flat_map(|member| &member.provenance.findings);
        let mut ids: Vec<&String> = given.filter(|id| taken.insert(*id)).collect();
        ids.extend(ids.is_empty().then_some(&members[0].provenance.id));
        groups[place].ids.extend(ids.into_iter().cloned());
        for member in members {
            groups[place].members.push(member.provenance.id.clone());
            let draws_others = closing.is_some() || closings[place].is_none();
            member
                .clues
                .iter()
                .filter(|_| draws_others)
                .for_each(|it| by_clue.entry(*it).or_default().push((place, member)));
        }
    }
    groups
}
