//! Keeps the release that the last job used open for the next.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Bot;
use crate::config::{Config, Watch};
use crate::index::{Builder, Index, Scope};
use crate::lab::{Lab, Release};
use crate::model::{Framework, Repository};
use crate::propagate::Hunter;
use crate::store::Store;
use crate::triage::Rules;

/// Applies the command line's devices, plugins and sandbox options to a release.
pub(crate) type OpenLab<'a> = dyn Fn(Release) -> Result<Lab> + Sync + 'a;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Target {
    pub spec: String,
    pub python: Option<PathBuf>,
    pub api: Vec<String>,
}

impl From<&Watch> for Target {
    fn from(watch: &Watch) -> Self {
        let spec = watch.on.as_deref().or(watch.package()).unwrap_or_default().to_owned();
        Self { spec, python: watch.python.clone(), api: watch.api.clone() }
    }
}

struct Bench {
    target: Target,
    lab: Lab,
    /// Verifying needs none.
    index: Option<Index>,
}

pub(super) struct Workshop<'a> {
    config: &'a Config,
    store: Arc<Store>,
    rules: Rules,
    open_lab: &'a OpenLab<'a>,
    bench: Mutex<Option<Bench>>,
}

impl<'a> Workshop<'a> {
    pub(crate) fn new(config: &'a Config, store: Arc<Store>, open_lab: &'a OpenLab<'a>) -> Result<Self> {
        Ok(Self { config, store, rules: Rules::load(&config.triage.rules)?, open_lab, bench: Mutex::default() })
    }

    /// A lab that is not kept.
    pub(crate) fn open(&self, Target { spec, python, .. }: &Target) -> Result<Lab> {
        (self.open_lab)(match python {
            Some(python) => Release::existing(python, Some(spec))?,
            None => Release::install(spec)?,
        })
    }

    fn at_bench<T>(&self, target: &Target, work: impl FnOnce(&mut Bench) -> Result<T>) -> Result<T> {
        // Taken out meanwhile, so that a job's error or panic leaves no broken lab behind.
        let kept = self.bench.lock().expect("no holder panics").take().filter(|bench| bench.target == *target);
        let mut bench = match kept {
            Some(bench) => bench,
            None => Bench { target: target.clone(), lab: self.open(target)?, index: None },
        };
        let result = work(&mut bench)?;
        *self.bench.lock().expect("no holder panics") = Some(bench);
        Ok(result)
    }

    pub(crate) fn running<T>(&self, target: &Target, work: impl FnOnce(&Lab) -> Result<T>) -> Result<T> {
        self.at_bench(target, |bench| work(&bench.lab))
    }

    pub(crate) fn hunting<T>(&self, target: &Target, work: impl FnOnce(&Hunter) -> Result<T>) -> Result<T> {
        self.at_bench(target, |Bench { lab, index, .. }| {
            let index = match index {
                Some(index) => index,
                None => {
                    let built = Builder { lab, config: &self.config.index, scope: Scope::new(&target.api)? }.open()?;
                    // A cached index does not carry them to the next runner.
                    built.findings().try_for_each(|crash| self.store.add(crash.clone()).map(drop))?;
                    index.insert(built)
                }
            };
            work(&Hunter { lab, base: None, index, rules: &self.rules, config: &self.config.hunt })
        })
    }

    /// Frees its memory, and has an open spec looked up again next time.
    pub(crate) fn close(&self) {
        self.bench.lock().expect("no holder panics").take();
    }
}

impl<'a> Bot<'a> {
    /// What says which release of `framework` to run on; that of `tracker` if it fits.
    pub(super) fn watch_for(&self, framework: Framework, tracker: Option<&Repository>) -> Option<&'a Watch> {
        let fitting = || self.config.watch.iter().filter(|watch| watch.framework() == Some(framework));
        fitting().find(|watch| Some(&watch.repository) == tracker).or_else(|| fitting().next())
    }
}
