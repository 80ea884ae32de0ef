//! `kinfuzz verify`

use anyhow::{Result, bail};
use clap::Args;

use super::Shared;
use super::gate::FailOn;
use super::target::{Base, Running, Source};
use crate::error::{BadInput, Exit};
use crate::render::terminal;
use crate::store::Store;
use crate::triage::verify::{self, Change};

#[derive(Args)]
pub(super) struct Verify {
    /// A finding's id, or the start of it
    finding: String,
    /// The release to judge; repeat it, oldest first, to find the first bad and the first fixed one
    #[arg(long, value_name = "SPEC", required_unless_present = "python")]
    on: Vec<String>,
    /// An interpreter that has a release to judge; these come after those of --on
    #[arg(long, value_name = "PATH")]
    python: Vec<std::path::PathBuf>,
    /// Exit with status 1 if any API fails on the last release, or if one is new there
    #[arg(long, value_name = "WHICH")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    base: Base,
    #[command(flatten)]
    running: Running,
}

impl Verify {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let store = Store::existing(&shared.state)?;
        let mut finding = store.finding(&self.finding)?;
        let framework = finding.framework;
        let installed = self.on.iter().map(|spec| Source::Spec(spec));
        let existing = self.python.iter().map(|python| Source::Interpreter(python, Some(framework.module())));
        let mut columns = Vec::new();
        for source in self.base.source(framework).into_iter().chain(installed).chain(existing) {
            let lab = self.running.open(source, &config)?;
            if lab.release.framework != framework {
                bail!(BadInput(format!("finding {} is about {framework}, not {}", finding.id, lab.release)));
            }
            tracing::info!("verifying {} APIs on {}", finding.affected.len(), lab.release);
            columns.push(verify::observe(&lab, &mut finding)?);
            store.put(&finding)?;
        }
        let row = |(at, affected): (usize, _)| {
            verify::row(&finding.id, affected, columns.iter().map(|column| column[at].clone()).collect())
        };
        let rows: Vec<verify::Row> = finding.affected.iter().enumerate().map(row).collect();
        let width = rows.iter().map(|row| row.api.len()).max().unwrap_or(0);
        for row in &rows {
            shared.print(row, || terminal::verified(row, width))?;
        }
        let fixed = rows.iter().filter(|row| row.verdict == Change::Fixed).count();
        eprintln!("{fixed} of {} affected APIs are fixed", rows.len());
        let fails = |row: &verify::Row| match row.verdict {
            Change::New => self.fail_on.is_some(),
            Change::StillFailing => self.fail_on == Some(FailOn::Any),
            _ => false,
        };
        Ok(if rows.iter().any(fails) { Exit::Findings } else { Exit::Done })
    }
}
