//! Runs trials, in as few children as is safe.

use anyhow::Result;

use super::protocol::{Job, Recording, Snippet};
use super::{Batch, Lab, Ran, parallel_map};
use crate::model::{Outcome, Trial};
use crate::render::{REPEATS, Source, source};

/// A batch of fewer trials is not worth a second child.
const FEWEST_IN_BATCH: usize = 12;
/// After a death the rest of a batch is sent again, so a long one would cost its square.
const MOST_IN_BATCH: usize = 600;

/// How much a caller depends on the outcomes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Looking for a call that works: a short time limit, and a death is not followed up.
    Search,
    /// A death is traced to the trial that caused it.
    Test,
    /// As `Test`, with the whole time limit.
    Patient,
}

/// The trial as a snippet, unless it is a whole script.
pub(crate) fn snippet(trial: &Trial) -> Option<Snippet> {
    let Source::Parts { imports, setup, action } = source(trial) else { return None };
    let action = if trial.repeated {
        format!("for _ in range({REPEATS}):\n    {}", action.replace('\n', "\n    "))
    } else if trial.check.as_ref().is_some_and(|check| !check.definition().allows_chance) {
        format!("with without_chance(lambda: call(*operands())):\n    {}", action.replace('\n', "\n    "))
    } else {
        action
    };
    Some(Snippet { setup: format!("{imports}\n{setup}"), steps: vec![action], ..Snippet::default() })
}

impl Lab {
    /// The outcome of each trial. They must share one mode.
    pub(crate) fn outcomes(&self, trials: &[Trial], purpose: Purpose) -> Result<Vec<Outcome>> {
        Ok(self.trials(trials, purpose, None, &[])?.into_iter().map(|ran| ran.outcome).collect())
    }

    /// Trials with the same number in `groups` are alternatives, of which one that returns is enough.
    pub(crate) fn trials(
        &self,
        trials: &[Trial],
        purpose: Purpose,
        record: Option<&Recording>,
        groups: &[usize],
    ) -> Result<Vec<Ran>> {
        let Some(Trial { mode, framework, .. }) = trials.first() else { return Ok(Vec::new()) };
        let starts_slowly = |trial: &Trial| trial.check.as_ref().is_some_and(|check| check.definition().starts_slowly);
        let settings = &match self.preloaded(&mode.settings) {
            _ if trials[0].compiles() => self.for_compiling(&mode.settings),
            // In a search, one late import would cost more than all the other trials of its child.
            Some(preloaded) if purpose == Purpose::Search || trials.iter().all(starts_slowly) => preloaded,
            _ => mode.settings.clone(),
        };
        let Some(mut snippets) = trials.iter().map(snippet).collect::<Option<Vec<_>>>() else {
            return parallel_map(trials, self.workers(), |trial| match source(trial) {
                Source::Whole(script) => {
                    let run = self.run(&Job::script(script), settings, self.time_limit(mode.compiled))?;
                    Ok(run.outcome().into())
                }
                Source::Parts { .. } => Ok(self.trials(std::slice::from_ref(trial), purpose, record, &[])?.remove(0)),
            });
        };
        let (compiles, alone) = (trials[0].compiles(), trials[0].is_timed() && purpose != Purpose::Search);
        let whole = self.time_limit(compiles && (framework.profile().compiles_slowly || !trials[0].setup.is_data()));
        let time = match purpose {
            _ if compiles => whole,
            Purpose::Search | Purpose::Test if trials.iter().any(starts_slowly) => whole / 2,
            Purpose::Search => whole / 10,
            Purpose::Test => whole / 3,
            Purpose::Patient => whole,
        };
        let batch =
            Batch { record, alone, careful: purpose != Purpose::Search || compiles, ..Batch::new(settings, time) };
        snippets.iter_mut().zip(groups).for_each(|(snippet, group)| snippet.group = Some(*group));
        let snippets: Vec<&Snippet> = snippets.iter().collect();
        let is_alone = (purpose != Purpose::Search && trials[0].depends_on_the_heap()) || !trials[0].setup.is_data();
        let shares = snippets.chunks(if is_alone {
            1
        } else {
            snippets.len().div_ceil(self.workers()).clamp(if compiles { 1 } else { FEWEST_IN_BATCH }, MOST_IN_BATCH)
        });
        Ok(parallel_map(shares, self.workers(), |share| self.batch(share, batch))?.concat())
    }
}
