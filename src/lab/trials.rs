//! Runs trials, in as few children as is safe.

use anyhow::Result;

use super::protocol::{Job, Recording, Snippet};
use super::{Batch, Lab, Ran, parallel_map};
use crate::model::{Framework, Outcome, Setup, Trial};
use crate::render::python::{Program, REPEATS, program};

/// A batch of fewer trials is not worth a second child.
const FEWEST_IN_BATCH: usize = 12;
/// After a death the rest of a batch is sent again, so a long one would cost its square.
const MOST_IN_BATCH: usize = 600;

/// How much a caller depends on the outcomes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Care {
    /// Looking for a call that works: a short time limit, and a death is not followed up.
    Search,
    /// A death is traced to the trial that caused it.
    Test,
    /// As `Test`, with the whole time limit.
    Patient,
}

/// The trial as a snippet, unless it is a whole script.
pub(crate) fn snippet(trial: &Trial) -> Option<Snippet> {
    let Program::Parts { imports, setup, action } = program(trial) else { return None };
    let action = if trial.repeated {
        format!("for _ in range({REPEATS}):\n    {}", action.replace('\n', "\n    "))
    } else {
        action
    };
    Some(Snippet { setup: format!("{imports}\n{setup}"), steps: vec![action], ..Snippet::default() })
}

impl Lab {
    /// The outcome of each trial. They must share one mode.
    pub(crate) fn outcomes(&self, trials: &[Trial], care: Care) -> Result<Vec<Outcome>> {
        Ok(self.trials(trials, care, None, &[])?.into_iter().map(|ran| ran.outcome).collect())
    }

    /// Trials with the same number in `groups` are alternatives, of which one that returns is enough.
    pub(crate) fn trials(
        &self,
        trials: &[Trial],
        care: Care,
        record: Option<&Recording>,
        groups: &[usize],
    ) -> Result<Vec<Ran>> {
        let Some(Trial { mode, framework, .. }) = trials.first() else { return Ok(Vec::new()) };
        let settings = &if trials[0].compiles() { self.for_compiling(&mode.settings) } else { mode.settings.clone() };
        let Some(mut snippets) = trials.iter().map(snippet).collect::<Option<Vec<_>>>() else {
            return parallel_map(trials, self.workers(), |trial| match program(trial) {
                Program::Whole(script) => {
                    let run = self.run(&Job::script(script), settings, self.time_limit(mode.compiled))?;
                    Ok(run.outcome().into())
                }
                Program::Parts { .. } => Ok(self.trials(std::slice::from_ref(trial), care, record, &[])?.remove(0)),
            });
        };
        let (compiles, alone) = (trials[0].compiles(), trials[0].is_timed() && care != Care::Search);
        let whole = self.time_limit(compiles && (*framework == Framework::Torch || trials[0].setup != Setup::Values));
        let time = match care {
            _ if compiles => whole,
            Care::Search => whole / 10,
            Care::Test => whole / 3,
            Care::Patient => whole,
        };
        let batch = Batch { record, alone, careful: care != Care::Search, ..Batch::new(settings, time) };
        snippets.iter_mut().zip(groups).for_each(|(snippet, group)| snippet.group = Some(*group));
        let snippets: Vec<&Snippet> = snippets.iter().collect();
        let is_alone = (care != Care::Search && trials[0].depends_on_the_heap()) || trials[0].setup != Setup::Values;
        let shares = snippets.chunks(if is_alone {
            1
        } else {
            snippets.len().div_ceil(self.workers()).clamp(FEWEST_IN_BATCH, MOST_IN_BATCH)
        });
        Ok(parallel_map(shares, self.workers(), |share| self.batch(share, batch))?.concat())
    }
}
