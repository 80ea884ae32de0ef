//! Every seeded API in every dtype, on a device against the CPU.

mod baseline;

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(crate) use baseline::Baseline;

use crate::checks::fitted;
use crate::fuzz::mutate::{DTYPES, asking_for, in_dtype, tracked};
use crate::index::Index;
use crate::lab::protocol::Reply;
use crate::lab::{CaseRun, Lab, parallel_map};
use crate::model::{Affected, Api, Call, Check, Follow, Outcome, Symptom, Trial, Value};
use crate::progress;
use crate::render::reproducer;
use crate::render::wire::Step;
use crate::triage::Rules;
use crate::witness::{Opinion, screen, survival};

/// The column for a backward pass in the seed's own dtype.
const GRADIENT: &str = "gradient";
/// The column of an API that takes neither a tensor nor a dtype.
const NO_DTYPE: &str = "other";
const APIS_PER_CHILD: usize = 40;

/// The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Crashes,
    Differs,
    Unsupported,
    Agrees,
    /// It ran, but the two sides cannot be compared, or its result is not on the device.
    Undecided,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One API in one dtype that the CPU takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub api: String,
    pub dtype: String,
    pub status: Status,
    #[serde(default)]
    pub detail: String,
    #[serde(default)]
    pub reproducer: Option<String>,
    /// It is worse than in the baseline.
    #[serde(default)]
    pub is_new: bool,
}

pub(crate) fn columns() -> Vec<&'static str> {
    let mut all: Vec<&str> = Vec::new();
    DTYPES.into_iter().chain([GRADIENT, NO_DTYPE]).for_each(|name| all.extend((!all.contains(&name)).then_some(name)));
    all
}

pub(crate) struct Sweep<'a> {
    pub lab: &'a Lab,
    pub index: &'a Index,
    pub rules: &'a Rules,
    pub device: &'a str,
    pub columns: Vec<&'a str>,
}

struct Input<'a> {
    column: &'a str,
    call: Call,
}

impl Input<'_> {
    fn on(&self, device: &str) -> Step {
        Step {
            call: self.call.clone(),
            compared: device != "cpu",
            backward: self.column == GRADIENT,
            device: Some(device.into()),
        }
    }
}

impl Sweep<'_> {
    /// By API, and then in the order of the columns.
    pub(crate) fn run(&self) -> Result<Vec<Cell>> {
        let mut apis = self.index.operations();
        apis.retain(|api| !self.index.seeds(&api.name).is_empty());
        let bar = progress::bar(&format!("sweeping {} APIs on {}", apis.len(), self.device), Some(apis.len()));
        let size = apis.len().div_ceil(self.lab.workers()).clamp(1, APIS_PER_CHILD);
        let sweep = |share: &[&Api]| self.cells(share).inspect(|_| bar.inc(share.len() as u64));
        Ok(parallel_map(apis.chunks(size), self.lab.workers(), sweep)?.concat())
    }

    /// For each column, the most ordinary seed, and the least with larger numbers.
    fn inputs(&self, api: &Api) -> Vec<Input<'_>> {
        let seeds = self.index.seeds(&api.name);
        let larger =
            |value: &Value| if let Value::Float(number) = value { Value::Float(8.0 * number) } else { value.clone() };
        let wide = seeds[seeds.len() - 1].call.map_tensors(&|it| it.holding(it.values.iter().map(larger).collect()));
        let takes_dtype = api.signatures.iter().any(|signature| signature.param("dtype").is_some());
        let fit = |column: &str, call: &Call| match (column, call.tensors().is_empty()) {
            (GRADIENT, _) => tracked(call, self.lab.release.framework),
            (NO_DTYPE, is_factory) => (is_factory && !takes_dtype).then(|| call.clone()),
            (_, false) => in_dtype(call, api, column),
            (_, true) => takes_dtype.then(|| asking_for(call, column)),
        };
        let both = |column: &'_ &str| [&seeds[0].call, &wide].map(|call| fit(column, &call.unplaced()));
        self.columns
            .iter()
            .flat_map(|column| both(column).into_iter().flatten().map(|call| Input { column, call }))
            .collect()
    }

    fn cells(&self, apis: &[&Api]) -> Result<Vec<Cell>> {
        let inputs: Vec<Input> = apis.iter().flat_map(|api| self.inputs(api)).collect();
        let cases: Vec<Vec<Step>> = inputs.iter().map(|input| vec![Step { device: None, ..input.on("cpu") }]).collect();
        let is_valid = |run: &CaseRun| matches!(run.replies[..], [Reply::Returned(_)]);
        let on_cpu = self.lab.cases(&cases, |_, _| false)?;
        let inputs: Vec<Input> =
            inputs.into_iter().zip(on_cpu).filter(|(_, run)| is_valid(run)).map(|it| it.0).collect();
        let cases: Vec<Vec<Step>> = inputs.iter().map(|input| vec![input.on("cpu"), input.on(self.device)]).collect();
        let mut runs = self.lab.cases(&cases, |_, _| false)?;
        for (run, case) in runs.iter_mut().zip(&cases).filter(|(run, _)| run.death.is_some()) {
            // An earlier call's damage may have killed it.
            *run = self.lab.cases(std::slice::from_ref(case), |_, _| false)?.remove(0);
        }
        let mut cells: Vec<Cell> = inputs.iter().zip(&runs).map(|(input, run)| self.first_look(input, run)).collect();
        self.confirm_differences(&inputs, &mut cells)?;
        let gravest = |alike: &[Cell]| alike.iter().min_by_key(|cell| cell.status).cloned();
        Ok(cells.chunk_by(|a, b| (&a.api, &a.dtype) == (&b.api, &b.dtype)).filter_map(gravest).collect())
    }

    fn trial(&self, Input { column, call }: &Input) -> Trial {
        let mut trial = Trial::new(self.lab.release.framework, call.clone());
        trial.mode.plugins.clone_from(&self.lab.options.plugins);
        Trial { follow: if *column == GRADIENT { Follow::Backward } else { Follow::Nothing }, ..trial }
    }

    /// A difference in values has no reproducer yet, and is only a suspicion.
    fn first_look(&self, input: &Input, run: &CaseRun) -> Cell {
        let script = |symptom: &Symptom| {
            let mut trial = self.trial(input);
            trial.mode.device = Some(self.device.to_owned());
            Some(reproducer::of_trial(&trial, symptom, self.lab.time_limit(false)))
        };
        let (status, detail, reproducer) = match (&run.replies[..], &run.death) {
            ([_], Some(Outcome::Stopped(limit))) => (Status::Undecided, Outcome::Stopped(*limit).to_string(), None),
            ([_], Some(death)) => {
                (Status::Crashes, death.to_string(), survival::objection(death, false).as_ref().and_then(script))
            }
            ([Reply::Returned(_), Reply::Raised(error)], _) => {
                let outcome = Outcome::Raised(error.clone());
                match survival::objection(&outcome, false) {
                    Some(symptom) => (Status::Crashes, outcome.to_string(), script(&symptom)),
                    None => (Status::Unsupported, outcome.to_string(), None),
                }
            }
            ([_, Reply::Unbuilt(())], _) => (Status::Unsupported, "its operands cannot be made there".into(), None),
            ([Reply::Returned(cpu), Reply::Returned(own)], _) => match own.agrees {
                _ if own.is_elsewhere => (Status::Undecided, "its result is not on the device".into(), None),
                _ if cpu.is_tensor() && own.dtype != cpu.dtype => {
                    (Status::Differs, format!("it returns {}, not {}", own.dtype, cpu.dtype), None)
                }
                Some(true) => (Status::Agrees, String::new(), None),
                Some(false) => (Status::Differs, String::new(), None),
                None => (Status::Undecided, "its result cannot be compared".into(), None),
            },
            _ => (Status::Undecided, "it failed on the CPU".into(), None),
        };
        let detail = format!("{:.200}", detail.lines().next().unwrap_or_default());
        Cell { api: input.call.api.clone(), dtype: input.column.to_owned(), status, detail, reproducer, is_new: false }
    }

    /// Asks the `device` witness, which allows for rounding and chance, and then the rules.
    fn confirm_differences(&self, inputs: &[Input], cells: &mut [Cell]) -> Result<()> {
        let (check, mut asked, mut trials) = (Check::Device(self.device.to_owned()), Vec::new(), Vec::new());
        for (input, cell) in
            inputs.iter().zip(cells).filter(|(_, it)| it.status == Status::Differs && it.detail.is_empty())
        {
            (cell.status, cell.detail) =
                (Status::Undecided, check.exemption(&input.call).unwrap_or_default().to_owned());
            if let Some(trial) = fitted(&self.trial(input), &check) {
                trials.push(trial);
                asked.push(cell);
            }
        }
        let opinions = screen(self.lab, &trials)?;
        for ((cell, trial), opinion) in asked.into_iter().zip(trials).zip(opinions) {
            cell.detail = opinion.detail();
            match opinion {
                Opinion::Accepts => (cell.status, cell.detail) = (Status::Agrees, String::new()),
                Opinion::Objects(symptom, _) => {
                    let script = reproducer::of_trial(&trial, &symptom, self.lab.time_limit(false));
                    let affected =
                        Affected { api: cell.api.clone(), trial: Some(trial.clone()), ..Affected::default() };
                    let expected = self.rules.reason(self.lab.release.framework, &symptom, &affected);
                    match expected.or(self.fault_of_the_cpu(&trial)?) {
                        Some(why) => cell.detail = why,
                        None => (cell.status, cell.reproducer) = (Status::Differs, Some(script)),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A CPU kernel that reads stray memory is no reference.
    fn fault_of_the_cpu(&self, trial: &Trial) -> Result<Option<String>> {
        let controls = [Check::Initialised, Check::Repeatable].map(|check| fitted(trial, &check));
        let opinions = screen(self.lab, &Vec::from_iter(controls.into_iter().flatten()))?;
        Ok(opinions.iter().find(|it| it.symptom().is_some()).map(|it| format!("on the CPU it {}", it.detail())))
    }
}
