//! `kinfuzz verify`

use anyhow::{Result, bail};
use clap::Args;

use super::gate::FailOn;
use super::target::{Base, Running, Source};
use super::{Shared, terminal};
use crate::error::{BadInput, Exit};
use crate::store::Store;
use crate::triage::verify::{self, Change};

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
        let mut findings = self.findings.iter().map(|id| store.finding(id)).collect::<Result<Vec<_>>>()?;
        let framework = findings[0].framework;
        let installed = self.on.iter().map(|spec| Source::Spec(spec));
        let existing = self.python.iter().map(|python| Source::Interpreter(python, Some(framework.module())));
        let mut tables = vec![Vec::new(); findings.len()];
        for source in self.base.source(framework).into_iter().chain(installed).chain(existing) {
            let lab = self.running.open(source, &config)?;
            for (finding, columns) in findings.iter_mut().zip(&mut tables) {
                if lab.release.framework != finding.framework {
                    bail!(BadInput(format!(
                        "finding {} is about {}, not {}",
                        finding.id, finding.framework, lab.release
                    )));
                }
                tracing::info!("verifying {} APIs on {}", finding.affected.len(), lab.release);
                columns.push(verify::observe(&lab, finding)?);
                store.put(finding)?;
            }
        }
        let rows: Vec<_> =
            findings.iter().zip(&tables).flat_map(|(finding, columns)| verify::rows(finding, columns)).collect();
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
