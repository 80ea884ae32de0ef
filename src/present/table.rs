//! A finding's APIs by release, as posts and reports show them.

use serde::Serialize;

use crate::model::{Affected, Finding, Sighting};

#[derive(Serialize)]
pub(super) struct Table<'f> {
    /// The oldest release first.
    pub columns: Vec<String>,
    pub rows: Vec<Row<'f>>,
}

#[derive(Serialize)]
pub(super) struct Row<'f> {
    pub api: &'f str,
    pub aliases: &'f [String],
    pub private: bool,
    pub set_aside: Option<&'f str>,
    pub shown: String,
    /// `fails`, `passes`, or empty where it has not run.
    pub cells: Vec<&'static str>,
}

fn column(seen: &Sighting) -> String {
    if seen.device == "cpu" { seen.release.clone() } else { format!("{} on {}", seen.release, seen.device) }
}

impl<'f> Table<'f> {
    /// With the newest `most_columns` releases.
    pub(crate) fn new(finding: &Finding, apis: impl Iterator<Item = &'f Affected>, most_columns: usize) -> Self {
        let sightings = finding.affected.iter().flat_map(|affected| &affected.history);
        let ordered = std::collections::BTreeSet::from_iter(sightings.map(|seen| (seen.version(), column(seen))));
        let mut columns: Vec<String> = ordered.into_iter().map(|(_, name)| name).collect();
        columns.drain(..columns.len().saturating_sub(most_columns));
        let row = |affected: &'f Affected| {
            let cell = |name: &String| {
                let latest = affected.history.iter().filter(|seen| column(seen) == *name).max_by_key(|seen| &seen.time);
                latest.map_or("", |seen| if seen.clean { "passes" } else { "fails" })
            };
            Row {
                api: &affected.api,
                aliases: &affected.aliases,
                private: affected.private,
                set_aside: affected.set_aside.as_deref(),
                shown: affected.reliability.to_string(),
                cells: columns.iter().map(cell).collect(),
            }
        };
        Self { rows: apis.map(row).collect(), columns }
    }
}
