//! Gives modes and APIs their turns until a time, the least served first.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::campaign::Campaign;
use super::turn::{Harvest, Turn};
use super::{Fuzzer, Mode};
use crate::lab::parallel_map;
use crate::model::{Api, Framework, Symptom};
use crate::propagate::Suspect;
use crate::witness::elsewhere::Elsewhere;
use crate::witness::screen;

/// A child's start costs tens to hundreds of milliseconds, so it gets this many seconds of work.
const SECONDS_PER_CHILD: f64 = 1.0;
const MOST_TURNS_PER_CHILD: usize = 60;
/// With so many deaths a turn ends.
const MOST_DEATHS: usize = 3;
/// A mode is charged these seconds when a batch begins, so that workers do not all choose it.
const ADVANCE: f64 = 3.0;
/// After so many batches without a test, a mode is given up.
const MOST_BARREN: u8 = 3;
/// How long a child may go on after the time.
const GRACE: Duration = Duration::from_secs(2);

impl Fuzzer<'_> {
    /// No batch begins after `until`, or goes on long after `end`.
    pub(super) fn search(
        &self,
        campaign: &Mutex<Campaign>,
        [until, end]: [Instant; 2],
        report: &(dyn Fn(&Campaign) + Sync),
    ) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let busy: Mutex<Vec<&str>> = Mutex::default();
        let work = |_| {
            while Instant::now() < until {
                let Some(mode) = self.next_mode(&mut lock(), end) else { break };
                if mode.compiles_slowly(self.lab.release.framework) {
                    self.compiler.call_once(|| drop(self.lab.warm_compiler()));
                }
                let started = Instant::now();
                let has_run = match mode {
                    Mode::Pairs => self.turns(campaign, &busy, until)?,
                    _ => self.batch(campaign, mode, end).map(|()| true)?,
                };
                let mut campaign = lock();
                campaign.modes.entry(mode).or_default().seconds += started.elapsed().as_secs_f64() - ADVANCE;
                report(&campaign);
                if !has_run {
                    break;
                }
            }
            Ok(())
        };
        parallel_map(0..self.lab.workers(), self.lab.workers(), work).map(drop)
    }

    /// The mode that is furthest behind its share, among those that can still do something.
    pub(super) fn due_mode(&self, campaign: &Campaign, end: Instant) -> Option<Mode> {
        let left = end.saturating_duration_since(Instant::now()).as_secs();
        let progress = |mode: &Mode| campaign.modes.get(mode).copied().unwrap_or_default();
        let is_possible = |mode: &&Mode| {
            let needed =
                mode.seconds_to_start(self.lab.release.framework) / if progress(mode).inputs > 0 { 3 } else { 1 };
            progress(mode).barren < MOST_BARREN && (left >= needed || !self.modes.contains(&Mode::Pairs))
        };
        let framework = self.lab.release.framework;
        // While one worker starts the compiler, the others do what needs none.
        let is_warming = !self.compiler.is_completed()
            && self.modes.iter().any(|it| it.compiles_slowly(framework) && progress(it).has_begun);
        let served = |mode: &Mode| match is_warming && mode.compiles_slowly(framework) {
            true => f64::INFINITY,
            false => progress(mode).seconds / mode.share(framework),
        };
        self.modes.iter().filter(is_possible).min_by(|a, b| served(a).total_cmp(&served(b))).copied()
    }

    fn next_mode(&self, campaign: &mut Campaign, end: Instant) -> Option<Mode> {
        let mode = self.due_mode(campaign, end)?;
        let progress = campaign.modes.entry(mode).or_default();
        (progress.seconds, progress.has_begun) = (progress.seconds + ADVANCE, true);
        Some(mode)
    }

    fn batch(&self, campaign: &Mutex<Campaign>, mode: Mode, end: Instant) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let more = |count, is_elementwise| {
            let mut campaign = lock();
            let progress = campaign.modes.entry(mode).or_default();
            let drawn = if is_elementwise { &mut progress.drawn_elementwise } else { &mut progress.drawn };
            *drawn += count;
            *drawn - count..*drawn
        };
        let seed = lock().modes.get(&mode).map_or(0, |it| it.drawn + it.inputs as usize + it.seconds as usize);
        let batch = self.transformed(mode, &more, seed, &|api| lock().is_unfit(mode, api), end)?;
        for difference in &batch.differences {
            tracing::debug!(%mode, key = difference.key(), said = difference.said, "differs");
        }
        lock().take_in_batch(mode, batch);
        Ok(())
    }

    /// One child's turns. Returns whether any API was free.
    fn turns<'s>(&'s self, campaign: &Mutex<Campaign>, busy: &Mutex<Vec<&'s str>>, until: Instant) -> Result<bool> {
        let lock = || campaign.lock().expect("no holder panics");
        let (apis, subjects, lethal) = {
            let (campaign, mut busy) = (lock(), busy.lock().expect("no holder panics"));
            let apis = self.due(&campaign, &busy);
            busy.extend(apis.iter().map(|api| api.name.as_str()));
            let subjects: Vec<_> =
                apis.iter().map(|api| campaign.subjects.get(&api.name).cloned().unwrap_or_default()).collect();
            (apis, subjects, campaign.lethal.clone())
        };
        if apis.is_empty() {
            return Ok(false);
        }
        let (turns, cases): (Vec<Turn>, Vec<_>) =
            apis.iter().zip(subjects).map(|(api, subject)| Turn::new(self, api, subject, &lethal)).unzip();
        let cases: Vec<_> = cases.into_iter().flatten().collect();
        let mut runs = self.lab.cases_until(&cases, Some(until + GRACE), doomed(&turns))?;
        let mut harvest = Harvest::default();
        let mut start = 0;
        let mut subjects = Vec::new();
        for turn in turns {
            let own = start..start + turn.inputs.len();
            start = own.end;
            if (!turn.api.private || !self.index.scope().is_empty()) && lock().seeks_memory_fault(&turn.api.name) {
                self.trace_damage(&cases[own.clone()], &mut runs[own.clone()])?;
            }
            subjects.push((turn.api.name.clone(), turn.finish(&cases[own.clone()], &runs[own], &mut harvest)));
        }
        self.run_probes(&mut harvest)?;

        let mut campaign = lock();
        campaign.subjects.extend(subjects.into_iter().filter(|(_, subject)| subject.turns > 0));
        campaign.modes.entry(Mode::Pairs).or_default().inputs += harvest.tally.tests;
        campaign.take_in(harvest);
        busy.lock().expect("no holder panics").retain(|name| apis.iter().all(|api| api.name != *name));
        Ok(true)
    }

    /// The APIs that share the next child.
    fn due(&self, campaign: &Campaign, busy: &[&str]) -> Vec<&Api> {
        let is_torch = self.lab.release.framework == Framework::Torch;
        let standing = |api: &Api| {
            campaign.subjects.get(&api.name).map_or((0.0, 0.05), |subject| (subject.served, subject.seconds))
        };
        let mut free: Vec<_> =
            self.apis.iter().filter(|api| !busy.contains(&&*api.name)).map(|api| (standing(api), *api)).collect();
        free.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
        let mut left = if is_torch { SECONDS_PER_CHILD } else { 3.0 * SECONDS_PER_CHILD };
        let fits = |((_, seconds), _): &((f64, f64), &Api)| {
            left -= seconds;
            left + seconds > 0.0
        };
        let share = MOST_TURNS_PER_CHILD.min(self.apis.len().div_ceil(self.lab.workers()));
        free.into_iter().take_while(fits).take(share).map(|(_, api)| api).collect()
    }

    fn run_probes(&self, harvest: &mut Harvest) -> Result<()> {
        let (mut probes, overridden) = (std::mem::take(&mut harvest.probes), std::mem::take(&mut harvest.overridden));
        let checks =
            Elsewhere::stock(self.lab).checks(&Vec::from_iter(overridden.iter().map(|it| it.trial.clone())))?;
        for (Suspect { trial, control }, check) in overridden.into_iter().zip(checks) {
            probes.extend(check.map(|check| Suspect { trial: trial.checked_by(Some(check)), control }));
        }
        let opinions = screen(self.lab, &probes.iter().map(|probe| probe.trial.clone()).collect::<Vec<_>>())?;
        harvest.tally.checks += probes.len() as u64;
        for (probe, opinion) in probes.into_iter().zip(opinions) {
            if let Some(symptom @ Symptom::Wrong { .. }) = opinion.symptom() {
                harvest.suspects.push((probe, Some(symptom.clone())));
            }
        }
        Ok(())
    }
}

/// After a death, skips the API's inputs that end with the same move, or all of them if it keeps
/// dying.
fn doomed<'t>(turns: &'t [Turn]) -> impl FnMut(usize, usize) -> bool + 't {
    let inputs: Vec<_> =
        turns.iter().enumerate().flat_map(|(at, turn)| turn.inputs.iter().map(move |(input, _)| (at, input))).collect();
    let mut deaths: HashMap<usize, Vec<usize>> = HashMap::new();
    move |dead, later| {
        let ((turn, fatal), (other, input)) = (inputs[dead], inputs[later]);
        let known = deaths.entry(turn).or_default();
        known.extend((known.last() != Some(&dead)).then_some(dead));
        let repeats = fatal.moves.last().is_some_and(|last| input.moves.contains(last));
        turn == other && (repeats || known.len() >= MOST_DEATHS)
    }
}
