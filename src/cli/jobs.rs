//! `kinfuzz jobs`

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::Shared;
use crate::bot::JobRow;
use crate::error::{BadInput, Exit};
use crate::store::{Changes, Store};
use crate::text::plain;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz jobs list --failed
  kinfuzz jobs retry
  kinfuzz jobs drop report/pytorch/pytorch#NUMBER")]
pub(super) struct Jobs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the queue; this is the default
    List {
        /// Only the jobs whose last attempt failed
        #[arg(long)]
        failed: bool,
    },
    /// Have jobs run at the next cycle, without their delay [default: all that have failed]
    Retry {
        #[arg(value_name = "JOB")]
        jobs: Vec<String>,
    },
    /// Take jobs out of the queue
    Drop {
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<String>,
    },
}

fn listed(row: &JobRow) -> String {
    let wait = row.not_before.map(|time| format!("  waits until {time:.0}")).unwrap_or_default();
    let fault = row.fault.as_ref().map(|fault| format!("  attempt {} failed: {fault}", row.attempts));
    plain::line(&format!("{}  queued {:.0}{wait}{}", row.job, row.queued, fault.unwrap_or_default()))
}

impl Jobs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let rows = JobRow::all(&Store::for_reading(&shared.state)?)?;
        let (names, change, done): (_, fn(&JobRow, &mut Changes), _) =
            match self.action.unwrap_or(Action::List { failed: false }) {
                Action::List { failed } => {
                    let mut shown = rows.iter().filter(|row| !failed || row.fault.is_some());
                    return shown.try_for_each(|row| shared.print(row, || listed(row))).map(|()| Exit::Done);
                }
                Action::Retry { jobs } => (jobs, JobRow::retry, "retried"),
                Action::Drop { jobs } => (jobs, JobRow::discard, "dropped"),
            };
        let named = |name: &String| {
            let row = rows.iter().find(|row| row.job.eq_ignore_ascii_case(name));
            row.ok_or_else(|| BadInput(format!("no job {name} is queued; `kinfuzz jobs` lists them")))
        };
        let mut chosen = names.iter().map(named).collect::<Result<Vec<_>, _>>()?;
        chosen.extend(rows.iter().filter(|row| names.is_empty() && row.fault.is_some()));
        let mut changes = Changes::default();
        chosen.iter().for_each(|row| change(row, &mut changes));
        changes.submit(&shared.state)?;
        for JobRow { job, .. } in chosen {
            shared.print(&json!({"job": job, "action": done}), || plain::line(&format!("{done} {job}")))?;
        }
        Ok(Exit::Done)
    }
}
