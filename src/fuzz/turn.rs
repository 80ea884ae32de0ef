//! One API's turn: its inputs as cases, and what their replies teach.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::mutate::{Change, Input, Mutator};
use super::oracle::{self, Disagreement};
use super::subject::Subject;
use super::{Fuzzer, Tally, probes};
use crate::checks::fitted;
use crate::lab::CaseRun;
use crate::lab::protocol::Reply;
use crate::model::{Api, Call, Check, Follow, Form, Outcome, Symptom, Trial, Value};
use crate::propagate::Suspect;
use crate::relate::{Equivalence, Relation};
use crate::render::wire::Step;
use crate::synthesis::binding;
use crate::witness::survival;

const MOST_PARTNERS: usize = 5;
/// Each costs as much as tens of tests.
const MOST_PROBES: usize = 4;

/// The changes that have killed each API as a partner.
pub(super) type Lethal = BTreeSet<(String, Change)>;

pub(super) struct Turn<'a> {
    fuzzer: &'a Fuzzer<'a>,
    pub api: &'a Api,
    pub subject: Subject,
    seeds: Vec<&'a Call>,
    rng: Rng,
    /// Beside each, the relations whose targets follow it in its case.
    pub inputs: Vec<(Input, Vec<&'a Relation>)>,
}

/// What turns bring in.
#[derive(Default)]
pub(super) struct Harvest {
    pub tally: Tally,
    /// With the symptom that was seen, unless only triage can name it.
    pub suspects: Vec<(Suspect, Option<Symptom>)>,
    /// Checks that have yet to be run.
    pub probes: Vec<Suspect>,
    /// Calls that are to be held to the stock kernel's answer.
    pub overridden: Vec<Suspect>,
    pub lethal: Lethal,
}

impl<'a> Turn<'a> {
    /// The turn, and a case for each of its inputs.
    pub(crate) fn new(
        fuzzer: &'a Fuzzer<'a>,
        api: &'a Api,
        subject: Subject,
        lethal: &Lethal,
    ) -> (Self, Vec<Vec<Step>>) {
        let framework = fuzzer.lab.release.framework;
        let seeds = fuzzer.seeds(&api.name);
        let mut rng =
            Rng::with_seed(super::stable_hash(&format!("{} {} {}", fuzzer.plan.seed, api.name, subject.turns)));
        let count = subject.appetite(api);
        let inputs = subject.inputs(&Mutator { api, framework, loans: &fuzzer.loans }, &seeds, count, &mut rng);
        // Which partners run depends on other APIs' progress, and must not sway the next inputs.
        let mut partner_rng = rng.fork();
        let mut turn = Self { fuzzer, api, subject, seeds, rng, inputs: Vec::new() };
        let mut cases = Vec::new();
        for input in inputs {
            let (relations, steps) = turn.case(&input, lethal, &mut partner_rng);
            turn.inputs.push((input, relations));
            cases.push(steps);
        }
        (turn, cases)
    }

    fn case(&self, input: &Input, lethal: &Lethal, rng: &mut Rng) -> (Vec<&'a Relation>, Vec<Step>) {
        let backward = input.has(Change::Backward);
        let all = if backward { &[] } else { self.fuzzer.relations.of(&self.api.name) };
        let is_usable = |relation: &&Relation| {
            !self.subject.bonds.get(&relation.target).is_some_and(|bond| bond.is_demoted)
                && input.moves.iter().all(|made| !lethal.contains(&(relation.target.clone(), made.change)))
        };
        let mut order: Vec<&Relation> = all.iter().collect();
        rng.shuffle(&mut order);
        order.sort_by_key(|relation| !relation.is_promised());
        let accelerator = self.fuzzer.lab.options.devices.first().map(|device| device.kind.clone());
        let own =
            Step { backward, device: accelerator.as_ref().map(|_| "cpu".to_owned()), ..input.call.clone().into() };
        let step = |relation: &'a Relation| {
            let (call, compared) = (self.partner(relation, &input.call)?, relation.equivalence == Equivalence::Value);
            Some((relation, Step { call, compared, backward, device: own.device.clone() }))
        };
        let (relations, mut steps): (Vec<_>, Vec<_>) =
            order.into_iter().filter(is_usable).filter_map(step).take(MOST_PARTNERS).unzip();
        let there = |device| Step { call: input.call.unplaced(), compared: true, backward, device: Some(device) };
        steps.extend(accelerator.map(there));
        steps.insert(0, own);
        (relations, steps)
    }

    fn partner(&self, relation: &Relation, call: &Call) -> Option<Call> {
        relation.recipe.applied(call, self.fuzzer.index.catalogue.find(&relation.target)?)
    }

    /// Learns from the cases' runs, and returns the subject for its next turn.
    pub(crate) fn finish(mut self, cases: &[Vec<Step>], runs: &[CaseRun], harvest: &mut Harvest) -> Subject {
        let inputs = std::mem::take(&mut self.inputs);
        let is_run = |run: &&CaseRun| !run.replies.is_empty() || run.death.is_some();
        let count = runs.iter().filter(is_run).count() as f64;
        if !runs.is_empty() && runs.iter().all(|run| !is_run(&run) && run.seconds == 0.0) {
            return self.subject;
        }
        let (mut valid, mut news) = (0.0, 0.0);
        let (probes_before, is_overridden) = (harvest.probes.len(), self.fuzzer.is_overridden(&self.api.name));
        for (((input, relations), steps), run) in inputs.iter().zip(cases).zip(runs) {
            if !is_run(&run) {
                continue;
            }
            let is_valid = matches!(run.replies.first(), Some(Reply::Returned(_)));
            valid += f64::from(is_valid);
            news += f64::from(self.subject.learn(input, run.replies.first(), run.seconds, &mut self.rng));
            harvest.tally.count(relations.len().min(run.replies.len()).max(1), is_valid, run.death.is_some());
            self.look_at_each(input, relations, steps, run, harvest);
            self.compare_pairs(input, relations, steps, &run.replies, harvest);
            if is_overridden && run.death.is_none() {
                let suspect = self.question(input, &input.call, self.seeds[input.seed], Check::Ask(None));
                harvest.overridden.extend(
                    suspect.map(|it| Suspect { control: it.control.checked_by(Some(Check::Repeatable)), ..it }),
                );
            }
            if is_valid && harvest.probes.len() < probes_before + MOST_PROBES {
                for check in self.checks(input) {
                    self.probe(input, &input.call, self.seeds[input.seed], check, harvest);
                }
            }
        }
        let released = self.subject.bonds.values_mut().filter_map(|bond| bond.release());
        harvest.suspects.extend(released.map(|suspect| (suspect, None)));

        // A layer's methods mostly keep books, and each call must first build the layer.
        let is_minor = self.api.private || (self.api.form == Form::Method && !self.api.name.contains("Tensor."));
        let promise = (0.2 + (valid + 4.0 * news) / count.max(1.0)) * if is_minor { 0.25 } else { 1.0 };
        // Even the quickest API has inputs to be made and sent.
        self.subject.seconds = 0.005 + runs.iter().map(|run| run.seconds).sum::<f64>();
        self.subject.pace = self.subject.seconds / count.max(1.0);
        self.subject.served += self.subject.seconds / promise;
        self.subject.turns += 1;
        self.subject
    }

    /// What each step shows by itself: a death, an internal assert or an impossible shape.
    fn look_at_each(
        &self,
        input: &Input,
        relations: &[&Relation],
        steps: &[Step],
        run: &CaseRun,
        harvest: &mut Harvest,
    ) {
        for (at, step) in steps.iter().enumerate().take(run.replies.len() + 1) {
            let relation = at.checked_sub(1).and_then(|at| relations.get(at));
            let (symptom, check) = match (run.replies.get(at), &run.death) {
                (Some(Reply::Returned(result)), _) if result.is_impossible() => (None, Some(Check::Shape)),
                (Some(Reply::Raised(error)), _) if error.message.contains("INTERNAL") => {
                    (survival::objection(&Outcome::Raised(error.clone()), false), None)
                }
                (None, Some(death)) => {
                    let changes = input.moves.iter().filter(|_| relation.is_some()).map(|made| made.change);
                    harvest.lethal.extend(changes.map(|change| (step.call.api.clone(), change)));
                    (survival::objection(death, false), None)
                }
                _ => continue,
            };
            let seed = self.seeds[input.seed];
            let control = relation.map_or(Some(seed.clone()), |relation| self.partner(relation, seed));
            if let Some(control) = control.filter(|_| symptom.is_some() || check.is_some()) {
                let mut model = self.fuzzer.trial(control).checked_by(check);
                model.mode.device = step.device.clone().filter(|device| device != "cpu").or(model.mode.device);
                let follow = if step.backward && symptom.is_some() { Follow::Backward } else { Follow::Nothing };
                harvest.suspects.push((
                    Suspect { trial: Trial { follow, ..model.around(step.call.clone()) }, control: model },
                    symptom,
                ));
            }
        }
    }

    fn compare_pairs(
        &mut self,
        input: &Input,
        relations: &[&Relation],
        steps: &[Step],
        replies: &[Reply],
        harvest: &mut Harvest,
    ) {
        let Some((own, others)) = replies.split_first() else { return };
        let seed = self.seeds[input.seed];
        for ((relation, step), reply) in relations.iter().zip(&steps[1..]).zip(others) {
            let Some(disagreement) = oracle::compare(own, reply) else { continue };
            let control = disagreement.and_then(|_| self.partner(relation, seed));
            let is_binding = |(disagreement, control): &(Disagreement, &Call)| {
                let test = [&input.call, &step.call];
                oracle::is_binding(relation, input, *disagreement, test, [seed, control])
                    && oracle::reads_shapes_alike(test, |api| self.fuzzer.index.catalogue.find(api).is_some())
                    && self.train_alike(test)
            };
            let fault = disagreement.zip(control.as_ref()).filter(is_binding).map(|(disagreement, _)| disagreement);
            let differs = disagreement == Some(Disagreement::Values);
            if let Some(control) = control.as_ref().filter(|_| differs) {
                // A witness that needs no partner can say which side is wrong.
                for check in [Check::Repeatable].into_iter().chain(self.checks(input)) {
                    self.probe(input, &input.call, seed, check.clone(), harvest);
                    if !matches!(check, Check::Reference(_)) {
                        self.probe(input, &step.call, control, check, harvest);
                    }
                }
            }
            if relation.equivalence == Equivalence::Value {
                let fuzzer = self.fuzzer;
                self.subject.bonds.entry(relation.target.clone()).or_default().note(differs || fault.is_some(), || {
                    Some(oracle::suspect(
                        &fuzzer.trial(seed.clone()),
                        fault?,
                        [&input.call, &step.call],
                        [seed, &control?],
                    ))
                });
            }
        }
        let Some((Step { device: Some(device), .. }, reply)) = steps.last().zip(others.get(relations.len())) else {
            return;
        };
        harvest.tally.tests_on_device += u64::from(matches!(reply, Reply::Returned(facts) if !facts.is_elsewhere));
        if matches!(oracle::compare(own, reply), Some(Some(Disagreement::Values | Disagreement::TargetAccepts))) {
            self.probe(input, &input.call, seed, Check::Device(device.clone()), harvest);
        }
    }

    /// A new module is in training mode, and its function may not be.
    fn train_alike(&self, pair: [&Call; 2]) -> bool {
        let is_training = |call: &Call| {
            let signature = binding::signature_of(call, self.fuzzer.index.catalogue.find(&call.api)?);
            let flag = signature.and_then(|it| it.param("training").or(it.param("train")));
            let value = flag.and_then(|flag| call.value(&flag.name).or(flag.default.as_ref()));
            value.map(|it| *it == Value::Bool(true)).or((call.form == Form::Module).then_some(true))
        };
        let [ours, theirs] = pair.map(is_training);
        ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
    }

    fn is_plugins_own(&self) -> bool {
        self.fuzzer.plugins.operators.contains_key(&self.api.name)
    }

    fn checks(&self, input: &Input) -> Vec<Check> {
        let is_in_place_form = |relation: &Relation| relation.is_promised() && relation.target.ends_with('_');
        let has_in_place_form = self.fuzzer.relations.of(&self.api.name).iter().any(is_in_place_form);
        let framework = self.fuzzer.lab.release.framework;
        let own = self.is_plugins_own().then(|| probes::for_own_operator(input, framework));
        own.into_iter().flatten().chain(probes::checks(input, framework, has_in_place_form)).collect()
    }

    fn probe(&mut self, input: &Input, call: &Call, control: &Call, check: Check, harvest: &mut Harvest) {
        harvest.probes.extend(self.question(input, call, control, check));
    }

    /// `check` on `call`, unless it has been put to one that was changed in the same way.
    fn question(&mut self, input: &Input, call: &Call, control: &Call, check: Check) -> Option<Suspect> {
        let question =
            (std::mem::discriminant(&check), &call.api, input.moves.last(), call.lead().map(|lead| &lead.dtype));
        if !self.subject.is_unasked(question) {
            return None;
        }
        let is_of_a_gradient = matches!(check, Check::Device(_)) && input.has(Change::Backward);
        let follow = if is_of_a_gradient { Follow::Backward } else { Follow::Nothing };
        let trial = |call: &Call, check: &Check| fitted(&Trial { follow, ..self.fuzzer.trial(call.clone()) }, check);
        let control = match check.for_control() {
            // A plugin's own operator may well be wrong on every input, so it is enough that the seed runs.
            _ if self.is_plugins_own() => Some(self.fuzzer.trial(control.clone())),
            // The CPU may refuse the mutant, which is then the difference.
            Some(milder) if matches!(check, Check::Device(_)) => trial(control, &milder),
            Some(milder) if milder != check => trial(call, &milder),
            _ => trial(control, &check),
        };
        trial(call, &check).zip(control).map(|(trial, control)| Suspect { trial, control })
    }
}
