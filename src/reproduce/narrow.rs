//! From a script that fails to the smallest program that fails alike, and the step to blame in it.

use anyhow::Result;

use super::locate::instrumented;
use super::record::{Recording, candidates, recordings};
use super::{Evidence, Examiner, Fault};
use crate::checks::differentiates;
use crate::frameworks::operators::key;
use crate::lab::protocol::Job;
use crate::lab::{Purpose, parallel_map};
use crate::mine::is_scaffolding;
use crate::model::{BugKind, Call, Check, Follow, Framework, Mode, Program, Setup, Stage, Symptom, Trial};
use crate::pattern;
use crate::reduce::{self, Budget};
use crate::render::twin::{self, Task};
use crate::syntax::Script;
use crate::witness::{Opinion, consult, screen, shares_graphs};

/// Recorded programs that are tried before the script is reduced as source.
const MOST_CANDIDATES: usize = 5;
/// A fixed culprit keeps this many of the steps around it.
const MOST_KEPT: usize = 6;

impl Examiner<'_> {
    fn recorded(&self, source: String, whole: bool) -> Result<Vec<Recording>> {
        let job = Job::Program { source, record: &self.catalogue.recording(0), whole };
        let settings = if whole { self.case.settings.clone() } else { self.lab.for_compiling(&self.case.settings) };
        let run = self.lab.run(&job, &settings, self.lab.time_limit(false))?;
        tracing::debug!(outcome = %run.outcome(), events = run.events.len(), "recorded");
        Ok(recordings(run.events, self.catalogue))
    }

    /// The script as the program recorder needs it.
    fn recordable(&self) -> String {
        match self.case.framework.profile().dispatches_by_api {
            true => self.case.code.clone(),
            false => instrumented(&Script::parse(&self.case.code)),
        }
    }

    /// Everything that the script asks of the framework.
    pub(super) fn whole_program(&self) -> Result<Option<Recording>> {
        Ok(self.recorded(self.recordable(), true)?.pop())
    }

    /// The calls to the script's compiled functions.
    fn compiled_calls(&self) -> Result<Vec<Program>> {
        let trial = Trial { setup: Setup::Whole(self.recordable()), ..self.whole_script(Check::Compiled) };
        let calls = self.recorded(twin::of(&trial, Task::Record).into_script(), false)?;
        Ok(calls.into_iter().map(|recording| recording.program).collect())
    }

    fn trial_of(&self, program: Program, check: Option<Check>, follow: Follow) -> Trial {
        let mode = Mode { compiled: false, ..self.script_mode() };
        Trial { mode, check, follow, ..Trial::new(self.case.framework, program.steps[0].call.clone()) }
            .of_program(program)
    }

    /// The places of the steps, the likeliest culprit first. Only the reduction decides which of them can go.
    fn suspects_in(&self, program: &Program) -> Vec<usize> {
        let is_meant = |call: &Call, name: &String| key(name) == key(&call.api);
        let mut places: Vec<usize> = (0..program.steps.len()).collect();
        places.sort_by_cached_key(|at| {
            let step = &program.steps[*at];
            let (call, is_blamed) = (&step.call, self.case.api.iter().any(|name| is_meant(&step.call, name)));
            let is_named = self.case.named.iter().any(|name| is_meant(call, name));
            let is_work =
                self.catalogue.find(&call.api).is_some() && !is_scaffolding(&call.api) && !step.results.is_empty();
            (!step.has_failed(), !is_blamed, !is_work, !is_named, Framework::of_api(&call.api).is_none())
        });
        places
    }

    /// `trial` with as few steps as `fails` needs, around the likeliest of them.
    fn reduced(&self, trial: &Trial, budget: Budget, fails: impl Fn(&[Trial]) -> Result<Vec<bool>>) -> Result<Trial> {
        let Some(program) = trial.program() else { return Ok(trial.clone()) };
        let cuts = |program: &Program| reduce::program::cuts(program, &self.suspects_in(program));
        let holds =
            |smaller: &[Program]| fails(&smaller.iter().map(|it| trial.of_program(it.clone())).collect::<Vec<_>>());
        let program = reduce::smallest(program, budget, cuts, holds)?;
        tracing::debug!(steps = ?program.steps.iter().map(|step| &step.call.api).collect::<Vec<_>>(), "reduced");
        Ok(trial.of_program(Program { focus: self.suspects_in(&program)[0], ..program }))
    }

    /// For an eager failure that no one call shows: it may need an operator, a view or an earlier write.
    pub(super) fn failing_program(&self, symptom: &Symptom) -> Result<Option<Trial>> {
        let Some(Recording { program, .. }) = self.whole_program()? else { return Ok(None) };
        let trial =
            Trial { repeated: *symptom == Symptom::MemoryFault, ..self.trial_of(program, None, Follow::Nothing) };
        let fails = |trials: &[Trial]| {
            let outcomes = self.lab.outcomes(trials, Purpose::Test)?;
            Ok(outcomes
                .iter()
                .map(|outcome| self.judge.objection(outcome).as_ref() == Some(symptom))
                .collect::<Vec<_>>())
        };
        if !fails(std::slice::from_ref(&trial))?[0] {
            return Ok(None);
        }
        let trial = self.reduced(&trial, Budget { rounds: 12, width: 4 }, fails)?;
        let alone = Trial { setup: Setup::Values, ..trial.around(trial.focus.unlinked()) };
        let is_enough = self.catalogue.find(&alone.focus.api).is_some() && fails(std::slice::from_ref(&alone))?[0];
        Ok(Some(if is_enough { alone } else { trial }))
    }

    /// The first recorded program that shows a twin run's fault.
    fn faulty_program(&self, Fault { symptom, detail, .. }: &Fault) -> Result<Option<Trial>> {
        let mut calls = self.compiled_calls()?;
        let number = pattern!(r", in call (\d+)$").captures(detail).and_then(|found| found[1].parse().ok());
        calls.truncate(number.unwrap_or(usize::MAX));
        for program in candidates(calls, number.is_some()).into_iter().take(MOST_CANDIDATES) {
            let mut tensors = program.steps.iter().flat_map(|step| step.call.tensors());
            let is_tracked = self.case.framework.profile().tracks_any_tensor || tensors.any(|it| it.requires_grad);
            let follows: &[Follow] = match symptom.to_string().contains("gradient") {
                true => &[Follow::Backward],
                false if is_tracked && differentiates(self.case) => &[Follow::Backward, Follow::Nothing],
                false => &[Follow::Nothing],
            };
            for follow in follows {
                let program = Program { focus: self.suspects_in(&program)[0], ..program.clone() };
                let trial = self.trial_of(program, Some(Check::Compiled), *follow);
                if consult(self.lab, std::slice::from_ref(&trial))?[0].is_like(symptom, detail) {
                    return Ok(Some(trial));
                }
            }
        }
        Ok(None)
    }

    /// A twin run's fault in the smallest program that shows it, and that program under the quickest back end that does.
    pub(crate) fn fault_in_program(&self, fault: &Fault) -> Result<Option<(Fault, Trial)>> {
        let Some(whole) = self.faulty_program(fault)? else { return Ok(None) };
        self.narrowed(whole, fault).map(Some)
    }

    /// The same for a program that is known to show it.
    pub(crate) fn narrowed(&self, whole: Trial, fault: &Fault) -> Result<(Fault, Trial)> {
        // An error must come in the same words, since a smaller program may well be invalid.
        let is_alike = |opinion: &Opinion| opinion.is_like(&fault.symptom, &fault.detail);
        let early = self.case.framework.profile().early_backends.iter();
        let early: Vec<Trial> =
            early.map(|name| whole.transformed(|it| it.early_backend = Some((*name).to_owned()))).collect();
        let opinions = consult(self.lab, &early)?;
        let quickest =
            early.iter().zip(&opinions).find(|(_, opinion)| is_alike(opinion)).map_or(&whole, |(trial, _)| trial);
        // Wrong values of many candidates show in one graph. An error or a crash ends it.
        let budget = match (shares_graphs(quickest), fault.symptom.kind()) {
            (true, BugKind::Value) => Budget { rounds: 5, width: 10 },
            (true, _) => Budget { rounds: 16, width: 1 },
            (false, _) => Budget { rounds: 48, width: 1 },
        };
        let mut trial =
            self.reduced(quickest, budget, |trials| Ok(screen(self.lab, trials)?.iter().map(is_alike).collect()))?;
        let mut detail = fault.detail.clone();
        if trial.program().map(|it| it.steps) != whole.program().map(|it| it.steps) {
            match consult(self.lab, std::slice::from_ref(&trial))?.remove(0) {
                opinion if !is_alike(&opinion) => trial = quickest.clone(),
                Opinion::Objects(Symptom::Wrong { kind: BugKind::Value, .. }, own) => detail = own,
                _ => {}
            }
        }
        let api = Some(trial.focus.api.clone())
            .filter(|api| Framework::of_api(api).is_some())
            .unwrap_or_else(|| fault.api.clone());
        let evidence =
            Evidence::Check { trial: trial.transformed(|transform| transform.early_backend = None), control: None };
        Ok((Fault { api, detail, evidence, ..fault.clone() }, trial))
    }

    /// For a fault in how the compiler handles Python, which no program of calls has: the script without the
    /// statements that it does not need.
    pub(crate) fn fault_in_source(&self, fault: &Fault, stage: Option<Stage>) -> Result<Fault> {
        // An early stage fails without generating code, and so quickly.
        let backend = match stage {
            Some(Stage::Dynamo | Stage::Meta) => Some("eager"),
            Some(Stage::Aot) => Some("aot_eager"),
            _ => None,
        };
        let whole = self.whole_script(fault.twin.clone().unwrap_or(Check::Compiled));
        let is_slow = whole.compiles() && backend.is_none() && self.case.framework.profile().compiles_slowly;
        let around = |source: &String| Trial { setup: Setup::Whole(source.clone()), ..whole.clone() };
        let holds = |sources: &[String]| {
            parallel_map(sources, self.lab.workers(), |source| {
                let trial = around(source);
                let outcome = self.run_twin(&trial, Task::Judge(backend))?.outcome();
                Ok(Opinion::of(&trial, &outcome).is_like(&fault.symptom, &fault.detail))
            })
        };
        let budget = Budget { rounds: if is_slow { 6 } else { 16 }, width: 1 };
        let trial = around(&reduce::smallest(self.case.code.clone(), budget, reduce::script::cuts, holds)?);
        Ok(Fault { evidence: Evidence::Check { trial, control: None }, ..fault.clone() })
    }

    /// The reported API's step under its compiler, where that is sound now and its siblings may not be.
    pub(crate) fn sound_program(&self) -> Result<Option<Trial>> {
        let is_blamed = |call: &Call| self.case.api.iter().any(|name| key(name) == key(&call.api));
        let follow = if differentiates(self.case) { Follow::Backward } else { Follow::Nothing };
        Ok(self.compiled_calls()?.into_iter().find_map(|program| {
            let focus = program.steps.iter().position(|step| is_blamed(&step.call))?;
            let (number, is_short) = (program.steps[focus].number, program.steps.len() <= MOST_KEPT);
            let program = Program { focus, ..program }.keeping(|other| is_short || other == number)?;
            Some(self.trial_of(program, Some(Check::Compiled), follow))
        }))
    }
}
