//! Which findings to list.

use anyhow::Result;
use clap::Args;
use serde::Deserialize;

use crate::index::Scope;
use crate::model::{Affected, Finding, Phase, Severity, Sighting, Stage};
use crate::store::Store;

/// A finding must fit each list that is not empty, by any one of its entries.
#[derive(Args, Deserialize)]
pub(crate) struct Selection {
    /// Only findings that stand so; each of these options takes a list with commas
    #[arg(long, value_delimiter = ',')]
    standing: Vec<Phase>,
    #[arg(long, value_delimiter = ',')]
    severity: Vec<Severity>,
    /// Only findings with an API that matches, such as '*pool*'
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    api: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    stage: Vec<Stage>,
    /// Only findings that were seen to fail on this release, such as 2.16 or torch==2.16.0
    #[arg(long, value_delimiter = ',')]
    release: Vec<String>,
}

fn is_release(seen: &Sighting, wanted: &str) -> bool {
    let (framework, version) = seen.release.split_once(' ').unwrap_or_default();
    let (package, start) = wanted.rsplit_once(['=', ' ']).unwrap_or(("", wanted));
    let is_its = version.strip_prefix(start).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    is_its && (package.is_empty() || package.starts_with(framework))
}

impl Selection {
    /// The gravest first.
    pub(crate) fn each(&self, store: &Store, mut take: impl FnMut(Finding) -> Result<()>) -> Result<()> {
        fn fits<T>(wanted: &[T], is_so: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(is_so)
        }
        let scope = Scope::new(&self.api)?;
        for finding in store.each_of(&store.ranked_ids()?) {
            let finding = finding?;
            let failures = || finding.affected.iter().flat_map(|affected| &affected.history).filter(|seen| !seen.clean);
            if fits(&self.standing, |phase| *phase == finding.phase())
                && fits(&self.severity, |severity| *severity == finding.severity)
                && fits(&self.stage, |stage| finding.each_observation().any(|it| it.stage == Some(*stage)))
                && fits(&self.release, |release| failures().any(|seen| is_release(seen, release)))
                && finding.affected.iter().flat_map(Affected::names).any(|name| scope.includes_name(name))
            {
                take(finding)?;
            }
        }
        Ok(())
    }
}
