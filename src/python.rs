//! The native half of the Python package. Results cross as the JSON that the command line prints.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::config::Config;
use crate::error::BadInput;
use crate::fuzz::{self, Plan};
use crate::index::Ranking;
use crate::lab::{Lab, Options, Release};
use crate::model::Report;
use crate::present::selection::Selection;
use crate::present::{rows, standing::comment};
use crate::session::Session;
use crate::standing::{self, Inquiry};
use crate::store::Store;
use crate::triage::verify;
use crate::{cli, interrupt, mine};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Target {
    on: Option<String>,
    python: Option<PathBuf>,
    only: Vec<String>,
    devices: Vec<String>,
    packages: Vec<String>,
    config: Option<PathBuf>,
}

/// A release that stays open, with its servers warm, until Python lets go of it.
#[pyclass(frozen)]
struct Open {
    session: Session,
    /// Whether the bot runs on this release too, and so may post what is found in it.
    is_watched: bool,
}

fn report(path: &Path) -> Result<Report> {
    let mut reports = mine::input::read(&[path.to_owned()]);
    match (reports.next(), reports.next()) {
        (Some(report), None) => Ok(report?),
        _ => bail!(BadInput(format!("{}: expected exactly one report", path.display()))),
    }
}

/// Works on another thread, so that Python's own can still take a Ctrl-C.
fn patiently<T: Send>(python: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let mut signal = None;
    let result = std::thread::scope(|scope| {
        let waiter = std::thread::current();
        let worker = scope.spawn(move || {
            let result = work();
            waiter.unpark();
            result
        });
        while !worker.is_finished() {
            python.detach(|| std::thread::park_timeout(Duration::from_millis(10)));
            if let Err(error) = python.check_signals() {
                interrupt::set(true);
                signal = Some(error);
            }
        }
        worker.join().unwrap_or_else(|_| Err(anyhow::anyhow!("kinfuzz panicked")))
    });
    if let Some(error) = signal {
        interrupt::set(false);
        return Err(error);
    }
    result.map_err(|error| match error.is::<BadInput>() {
        true => PyValueError::new_err(format!("{error:#}")),
        false => PyRuntimeError::new_err(format!("{error:#}")),
    })
}

fn as_json<T: Serialize>(python: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<String> {
    patiently(python, || Ok(serde_json::to_string(&work()?)?))
}

impl Open {
    fn is_local(&self, report: &Report) -> bool {
        !self.is_watched || !self.session.config.watches_report(&report.source)
    }
}

#[pymethods]
impl Open {
    #[new]
    fn new(python: Python, target: Target) -> PyResult<Self> {
        patiently(python, || {
            let config = Config::load(target.config.as_deref())?;
            let devices = target.devices.iter().map(|name| name.parse().map_err(BadInput));
            let options = Options::of(&config, devices.collect::<Result<_, _>>()?);
            let release = match (&target.python, &target.on) {
                (Some(python), spec) => Release::existing(python, spec.as_deref())?,
                (None, Some(spec)) => Release::install(spec)?,
                (None, None) => bail!(BadInput("pass `on`, such as on=\"torch==2.16.0\", or `python`".into())),
            };
            let lab = Lab::open(release.with_packages(&target.packages)?, options)?;
            let is_watched = config.watches_release(target.on.as_deref(), target.python.as_deref());
            Ok(Self { session: Session::new(lab, None, &config, &target.only)?, is_watched })
        })
    }

    fn similar(&self, python: Python, name: String, top: Option<usize>) -> PyResult<String> {
        as_json(python, || {
            let index = self.session.index()?;
            let api = index.catalogue.named_by_user(&name)?;
            let nearest = index
                .neighbours(api, None, Ranking::All)
                .into_iter()
                .take(top.unwrap_or(self.session.config.hunt.siblings));
            Ok(nearest.map(|neighbour| rows::neighbour(index, api, &neighbour)).collect::<Vec<_>>())
        })
    }

    fn hunt(&self, python: Python, path: PathBuf, state: Option<PathBuf>) -> PyResult<String> {
        as_json(python, || {
            let report = report(&path)?;
            let store = state.as_deref().map(Store::open).transpose()?;
            let (mut hunt, findings) = self.session.hunt(&report, |_| {})?;
            match store {
                Some(store) => store
                    .keep_hunt(&mut hunt, findings.into_iter().map(|it| it.marked(self.is_local(&report))).collect())?,
                None => hunt.findings = findings.into_iter().map(|finding| finding.id).collect(),
            }
            Ok(hunt)
        })
    }

    /// `earlier` go from the oldest, here and below.
    fn triage(
        &self,
        python: Python,
        path: PathBuf,
        earlier: Vec<Py<Self>>,
        state: Option<PathBuf>,
    ) -> PyResult<String> {
        as_json(python, || {
            let (report, mut inquiry) = (report(&path)?, Inquiry::default());
            let store = state.as_deref().map(Store::open).transpose()?;
            let all: Vec<&Self> = [self].into_iter().chain(earlier.iter().rev().map(Py::get)).collect();
            standing::check_comparable(all.iter().map(|open| &open.session.lab))?;
            all.iter().try_for_each(|open| inquiry.look(&open.session, &report, |_| {}))?;
            all.iter().try_for_each(|open| inquiry.settle(&open.session.lab))?;
            let is_local = all.iter().any(|open| open.is_local(&report));
            let mut answer = standing::answers(&[(&inquiry, is_local)], store.as_ref())?.remove(0);
            answer.comment = comment(&answer);
            Ok(answer)
        })
    }

    fn verify(&self, python: Python, id: String, earlier: Vec<Py<Self>>, state: PathBuf) -> PyResult<String> {
        as_json(python, || {
            let store = Store::existing(&state)?;
            let mut finding = store.finding(&id)?;
            let labs = earlier.iter().map(Py::get).chain([self]).map(|open| &open.session.lab);
            let columns = labs.map(|lab| verify::observe(lab, &mut finding)).collect::<Result<Vec<_>>>()?;
            store.add(&finding).map(|_| verify::rows(&finding, &columns))
        })
    }

    fn fuzz(&self, python: Python, seconds: f64, seed: u64, state: PathBuf) -> PyResult<String> {
        as_json(python, || {
            let time = crate::config::duration(&format!("{seconds:.3}s"))
                .map_err(|_| BadInput("`seconds` must be positive".into()))?;
            let (store, plan) = (Store::open(&state)?, Plan { seed, is_local: !self.is_watched, ..Plan::of(time) });
            let (findings, summary) =
                fuzz::campaign(&self.session.hunter()?, self.session.config.fuzz.siblings, &store, plan)?;
            Ok(json!({"findings": Vec::from_iter(findings.iter().map(rows::finding)), "summary": summary}))
        })
    }
}

#[pyfunction]
fn extract(python: Python, path: PathBuf) -> PyResult<String> {
    as_json(python, || report(&path).map(|report| rows::mined(&report, &mine::extract(&report, &Default::default()))))
}

#[pyfunction]
fn findings(python: Python, state: PathBuf, selection: String) -> PyResult<String> {
    as_json(python, || {
        let selection: Selection = serde_json::from_str(&selection).map_err(|error| BadInput(error.to_string()))?;
        let mut found = Vec::new();
        if Store::exists(&state) {
            selection.each(&Store::for_reading(&state)?, |finding| {
                found.push(serde_json::to_value(rows::finding(&finding))?);
                Ok(())
            })?;
        }
        Ok(found)
    })
}

#[pyfunction]
#[pyo3(name = "main")]
fn command(python: Python, arguments: Vec<OsString>) -> u8 {
    python.detach(|| cli::run(arguments) as u8)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Open, command, extract, findings};
}
