//! The native half of the Python package. Results cross as the JSON that the command line prints.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;

use crate::config::Config;
use crate::error::BadInput;
use crate::index::Ranking;
use crate::lab::{Lab, Options, Release};
use crate::model::Report;
use crate::present::rows;
use crate::session::Session;
use crate::store::Store;
use crate::{cli, interrupt, mine};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Target {
    on: Option<String>,
    python: Option<PathBuf>,
    only: Vec<String>,
    devices: Vec<String>,
    config: Option<PathBuf>,
}

impl Target {
    fn open<'c>(&self, config: &'c Config) -> Result<Session<'c>> {
        let devices = self.devices.iter().map(|name| name.parse().map_err(BadInput));
        let options = Options::of(config, devices.collect::<Result<_, _>>()?);
        let release = match (&self.python, &self.on) {
            (Some(python), spec) => Release::existing(python, spec.as_deref())?,
            (None, Some(spec)) => Release::install(spec)?,
            (None, None) => bail!(BadInput("pass `on`, such as on=\"torch==2.16.0\", or `python`".into())),
        };
        Session::new(Lab::open(release, options)?, None, config, &self.only)
    }
}

fn report(path: &Path) -> Result<Report> {
    let mut reports = mine::input::read(&[path.to_owned()]);
    match (reports.next(), reports.next()) {
        (Some(report), None) => Ok(report?),
        _ => bail!(BadInput(format!("{}: expected exactly one report", path.display()))),
    }
}

/// Works on another thread, so that Python's own can still take a Ctrl-C.
fn as_json<T: Serialize>(python: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<String> {
    let mut signal = None;
    let result = std::thread::scope(|scope| {
        let waiter = std::thread::current();
        let worker = scope.spawn(move || {
            let json = work().and_then(|result| Ok(serde_json::to_string(&result)?));
            waiter.unpark();
            json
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

#[pyfunction]
fn extract(python: Python, path: PathBuf) -> PyResult<String> {
    as_json(python, || report(&path).map(|report| rows::mined(&report, &mine::extract(&report, &Default::default()))))
}

#[pyfunction]
fn similar(python: Python, name: String, top: Option<usize>, target: Target) -> PyResult<String> {
    as_json(python, || {
        let config = Config::load(target.config.as_deref())?;
        let session = target.open(&config)?;
        let index = session.index()?;
        let api = index.catalogue.named_by_user(&name)?;
        let nearest = index.neighbours(api, None, Ranking::All).into_iter().take(top.unwrap_or(config.hunt.siblings));
        Ok(nearest.map(|neighbour| rows::neighbour(index, api, &neighbour)).collect::<Vec<_>>())
    })
}

#[pyfunction]
fn hunt(python: Python, path: PathBuf, state: Option<PathBuf>, target: Target) -> PyResult<String> {
    as_json(python, || {
        let report = report(&path)?;
        let store = state.as_deref().map(Store::open).transpose()?;
        let config = Config::load(target.config.as_deref())?;
        let (mut hunt, findings) = target.open(&config)?.hunt(&report, |_| {})?;
        let is_local = !config.watches_report(&report.source)
            || !config.watches_release(target.on.as_deref(), target.python.as_deref());
        match store {
            Some(store) => store.keep_hunt(&mut hunt, findings.into_iter().map(|it| it.marked(is_local)).collect())?,
            None => hunt.findings = findings.into_iter().map(|finding| finding.id).collect(),
        }
        Ok(hunt)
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
    use super::{command, extract, hunt, similar};
}
