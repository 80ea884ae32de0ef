//! Observations and decisions as they are stored, and the findings that follow from them.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use serde_json::value::to_raw_value;

use super::journal::Table;
use super::{FORMAT, Record, Store, transfer, write_scripts};
use crate::error::BadInput;
use crate::group::{self, Group, Outline};
use crate::model::{Decision, Finding, Observation};

const DECISIONS: &str = "decision/";
/// Holds the version of the rules that grouped the observations. It is absent while they are not all grouped.
const GROUPED: &str = "\0grouped";

/// The observations without their bulk, and those of them whose scripts may not be on disk.
#[derive(Default)]
pub(super) struct Outlines {
    by_id: HashMap<String, Outline>,
    changed: HashSet<String>,
}

/// `name` tells it from other decisions of the same second.
pub(crate) fn decision_key(decision: &Decision, name: &str) -> String {
    format!("{DECISIONS}{:.0}/{name}", decision.time)
}

impl Store {
    pub(crate) fn count(&self) -> usize {
        self.records.scan(Table::Findings, "").count()
    }

    fn groups(&self) -> impl Iterator<Item = Result<Group>> {
        self.records.scan(Table::Findings, "").map(|entry| self.decode(&entry?.1))
    }

    fn observation(&self, id: &str) -> Result<Option<Observation>> {
        self.records.get(Table::Observations, id)?.map(|bytes| self.decode(&bytes)).transpose()
    }

    fn assembled(&self, Group { ids, members, decision }: Group) -> Result<Finding> {
        let read = |id: &String| self.observation(id)?.with_context(|| format!("observation {id} is missing"));
        Ok(Finding { decision, ..Finding::of(ids, members.iter().map(read).collect::<Result<_>>()?) })
    }

    /// One at a time, since a large state need not fit in memory.
    pub(crate) fn each_finding(&self) -> impl Iterator<Item = Result<Finding>> {
        self.groups().map(|group| self.assembled(group?))
    }

    pub(crate) fn findings(&self) -> Result<Vec<Finding>> {
        self.each_finding().collect()
    }

    /// The gravest first, and of those the widest.
    pub(crate) fn ranked_ids(&self) -> Result<Vec<String>> {
        let rank = |finding: Finding| (finding.severity, std::cmp::Reverse(finding.affected.len()), finding.id);
        let mut ranks = self.each_finding().map(|finding| finding.map(rank)).collect::<Result<Vec<_>>>()?;
        ranks.sort();
        Ok(ranks.into_iter().map(|(.., id)| id).collect())
    }

    /// The findings with these ids, but for any that another thread has grouped otherwise meanwhile.
    pub(crate) fn each_of(&self, ids: &[String]) -> impl Iterator<Item = Result<Finding>> {
        let records = ids.iter().filter_map(|id| self.records.get(Table::Findings, id).transpose());
        records.map(|bytes| self.assembled(self.decode(&bytes?)?))
    }

    pub(crate) fn ranked_findings(&self) -> Result<Vec<Finding>> {
        self.each_of(&self.ranked_ids()?).collect()
    }

    /// The finding that this id leads to.
    pub(crate) fn find(&self, id: &str) -> Result<Option<Finding>> {
        self.finding(id).map(Some).or_else(|error| if error.is::<BadInput>() { Ok(None) } else { Err(error) })
    }

    /// The one finding that has an id which starts with `prefix`, or an observation with that id.
    pub(crate) fn finding(&self, prefix: &str) -> Result<Finding> {
        if let Some(exact) = self.records.get(Table::Findings, prefix)?.filter(|_| transfer::is_file_name(prefix)) {
            return self.assembled(self.decode(&exact)?);
        }
        let is_meant =
            |it: &Group| it.ids.iter().any(|id| id.starts_with(prefix)) || it.members.iter().any(|id| id == prefix);
        let mut found = self.groups().filter(|group| group.as_ref().map_or(true, is_meant));
        match (found.next().transpose()?, found.next().transpose()?) {
            (Some(only), None) => self.assembled(only),
            (None, _) => bail!(BadInput(format!("no finding {prefix} in {}", self.folder.display()))),
            _ => bail!(BadInput(format!("more than one finding starts with {prefix}"))),
        }
    }

    /// Stores what is new in `finding`: observations, or sightings of known ones. Returns the id of the finding that
    /// its first row belongs to.
    pub(crate) fn add(&self, finding: &Finding) -> Result<String> {
        let first = finding.observations().into_iter().next().context("a finding without an API")?;
        let groups = self.changing(|outlines| self.observe(finding, outlines))?;
        let home = groups.into_iter().find(|group| group.members.contains(&first.affected.provenance.id));
        Ok(home.expect("each observation has a group").ids.remove(0))
    }

    /// The oldest first.
    pub(crate) fn decisions(&self) -> Result<Vec<Decision>> {
        let mut all: Vec<Decision> = self.notes(DECISIONS).map(|note| Ok(note?.1)).collect::<Result<_>>()?;
        all.sort_by_key(|decision| decision.time);
        Ok(all)
    }

    pub(crate) fn decide(&self, decision: &Decision, name: &str) -> Result<()> {
        self.changing(|_| self.jot(&decision_key(decision, name), decision)).map(drop)
    }

    pub(super) fn is_grouped(&self) -> Result<bool> {
        Ok(self
            .records
            .get(Table::Findings, GROUPED)?
            .is_some_and(|rules| *rules == *group::RULES.to_string().as_bytes()))
    }

    /// Turns the findings of format 1 into observations, and groups all anew. After a kill it goes on where it was.
    pub(super) fn migrate(&self) -> Result<()> {
        let migrate = |outlines: &mut Outlines| {
            for entry in self.records.scan(Table::Findings, "") {
                let (id, bytes) = entry?;
                if serde_json::from_slice::<Record<IgnoredAny>>(&bytes).is_ok_and(|record| record.format == 1) {
                    self.observe(&self.decode(&bytes)?, outlines)?;
                    self.records.write(&[(Table::Findings, id, None)])?;
                }
            }
            Ok(())
        };
        self.changing(migrate).map(drop)
    }

    pub(super) fn observe(&self, finding: &Finding, outlines: &mut Outlines) -> Result<()> {
        ensure!(transfer::has_sound_ids(finding), "`{}` is no finding's id", finding.id);
        let mut changed = Vec::new();
        for seen in finding.observations() {
            let id = seen.affected.provenance.id.clone();
            let known = self.observation(&id)?;
            let mut latest = known.clone().unwrap_or_else(|| seen.clone());
            latest.affected.learn(seen.affected);
            if known.as_ref() != Some(&latest) {
                changed.push((id, to_raw_value(&Record { format: FORMAT, body: &latest })?, Outline::of(&latest)));
            }
        }
        let changes = changed.iter().map(|(id, record, _)| (Table::Observations, id.clone(), Some(&**record)));
        self.records.write(&Vec::from_iter(changes))?;
        for (id, _, outline) in changed {
            outlines.changed.insert(id.clone());
            outlines.by_id.insert(id, outline);
        }
        Ok(())
    }

    /// Makes a change to the observations or the decisions, and derives the findings again.
    pub(super) fn changing(&self, change: impl FnOnce(&mut Outlines) -> Result<()>) -> Result<Vec<Group>> {
        let mut outlines = self.outlines.lock().expect("no holder panics");
        let outlines = match &mut *outlines {
            Some(outlines) => outlines,
            unread => unread.insert(self.read_outlines()?),
        };
        self.records.write(&[(Table::Findings, GROUPED.into(), None)])?;
        change(outlines)?;
        let groups = group::group(outlines.by_id.values(), &self.decisions()?);
        let mut stale: HashMap<String, _> = self.records.scan(Table::Findings, "").collect::<Result<_>>()?;
        let mut fresh = Vec::new();
        for group in &groups {
            let record = to_raw_value(&Record { format: FORMAT, body: group })?;
            let is_new = stale.remove(&group.ids[0]).is_none_or(|stored| *stored != *record.get().as_bytes());
            if is_new || group.members.iter().any(|id| outlines.changed.contains(id)) {
                write_scripts(&self.assembled(group.clone())?, &self.folder)?;
            }
            fresh.extend(is_new.then(|| (group.ids[0].clone(), record)));
        }
        fresh.push((GROUPED.into(), to_raw_value(&group::RULES)?));
        let written = fresh.iter().map(|(id, record)| (Table::Findings, id.clone(), Some(&**record)));
        self.records.write(&Vec::from_iter(written.chain(stale.into_keys().map(|id| (Table::Findings, id, None)))))?;
        outlines.changed.clear();
        self.flush().map(|()| groups)
    }

    fn read_outlines(&self) -> Result<Outlines> {
        let all = self.records.scan(Table::Observations, "");
        let outlines = all.map(|entry| entry.and_then(|(id, bytes)| Ok((id, Outline::of(&self.decode(&bytes)?)))));
        Ok(Outlines { by_id: outlines.collect::<Result<_>>()?, changed: HashSet::new() })
    }
}
