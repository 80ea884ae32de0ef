//! `kinfuzz verify`

use anyhow::{Result, bail};
use clap::Args;

use super::gate::FailOn;
use super::target::{Base, Running, Source};
use super::{Shared, terminal};
use crate::error::{BadInput, Exit};
use crate::store::Store;
use crate::triage::verify::{self, Change, Row, State};

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz verify 695d01 --base torch==2.5.1 --on torch==2.16.0
  kinfuzz verify 695d01 --python .venv/bin/python --fail-on any")]
pub(super) struct Verify {
    /// A finding's id, or the start of it; several may be given
    #[arg(required = true, value_name = "FINDING")]
    findings: Vec<String>,
    /// The release to judge; repeat it, oldest first, to find the first bad and the first fixed one
    #[arg(long, value_name = "SPEC", required_unless_present = "python")]
    on: Vec<String>,
    /// An interpreter that has a release to judge; these come after those of --on
    #[arg(long, value_name = "PATH")]
    python: Vec<std::path::PathBuf>,
    /// Exit with status 1 if any API fails on the last release, or is new there; or else with 3 if one cannot be judged
    #[arg(long, value_name = "WHICH")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    base: Base,
    #[command(flatten)]
    running: Running,
}

impl Verify {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        if self.fail_on == Some(FailOn::New) && !self.base.is_given() && self.on.len() + self.python.len() < 2 {
            bail!(BadInput("--fail-on new needs a release to compare with, such as --base SPEC".into()));
        }
        let config = shared.config()?;
        let store = Store::existing(&shared.state)?;
        let mut findings = self.findings.iter().map(|id| store.finding(id)).collect::<Result<Vec<_>>>()?;
        let framework = findings[0].framework;
        let installed = self.on.iter().map(|spec| Source::Spec(spec));
        let existing = self.python.iter().map(|python| Source::Interpreter(python, Some(framework.module())));
        let mut tables = vec![Vec::new(); findings.len()];
        for source in self.base.source(framework).into_iter().chain(installed).chain(existing) {
            let lab = self.running.open(source, &config)?;
            for (finding, columns) in findings.iter_mut().zip(&mut tables) {
                tracing::info!("verifying {} APIs on {}", finding.affected.len(), lab.release);
                columns.push(verify::observe(&lab, finding)?);
                store.add(finding)?;
            }
        }
        let rows: Vec<_> =
            findings.iter().zip(&tables).flat_map(|(finding, columns)| verify::rows(finding, columns)).collect();
        let width = rows.iter().map(|row| row.api.len()).max().unwrap_or(0);
        for row in &rows {
            shared.print(row, || terminal::verified(row, width))?;
        }
        let fixed = rows.iter().filter(|row| row.verdict == Change::Fixed).count();
        crate::progress::tell(&format!("{fixed} of {} affected APIs are fixed", rows.len()));
        let affected = findings.iter().flat_map(|finding| &finding.affected);
        let counted = rows.iter().zip(affected).filter(|(_, affected)| affected.set_aside.is_none());
        let judged: Vec<Option<bool>> = counted.map(|(row, _)| fails(row, self.fail_on)).collect();
        let unjudged = judged.iter().filter(|fails| fails.is_none()).count();
        let unjudged = (unjudged > 0).then(|| format!("{unjudged} APIs could not be judged"));
        Ok(FailOn::exit(self.fail_on, judged.contains(&Some(true)), unjudged))
    }
}

/// Whether an API fails the run, if that can be told.
fn fails(row: &Row, which: Option<FailOn>) -> Option<bool> {
    match (row.releases.first()?.state, row.releases.last()?.state) {
        (_, State::Unknown) => None,
        (_, State::Passes) => (row.verdict != Change::Inconclusive || which == Some(FailOn::New)).then_some(false),
        _ if which == Some(FailOn::Any) => Some(true),
        (base, State::Fails) => (base != State::Unknown).then_some(base == State::Passes),
    }
}
