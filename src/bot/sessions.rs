//! Keeps the release that the last job used open for the next.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Bot;
use crate::config::{Config, Watch};
use crate::lab::{Lab, Release};
use crate::model::{Framework, Repository};
use crate::propagate::Hunter;
use crate::session::Session;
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

struct Kept<'a> {
    target: Target,
    session: Session<'a>,
    /// The crashes that its index holds are in the store.
    has_stored_crashes: bool,
}

pub(super) struct Sessions<'a> {
    config: &'a Config,
    store: Arc<Store>,
    open_lab: &'a OpenLab<'a>,
    kept: Mutex<Option<Kept<'a>>>,
}

impl<'a> Sessions<'a> {
    pub(crate) fn new(config: &'a Config, store: Arc<Store>, open_lab: &'a OpenLab<'a>) -> Result<Self> {
        // A bad rule is told before the first job.
        Rules::load(&config.triage.rules)?;
        Ok(Self { config, store, open_lab, kept: Mutex::default() })
    }

    /// A lab that is not kept.
    pub(crate) fn open(&self, Target { spec, python, .. }: &Target) -> Result<Lab> {
        (self.open_lab)(match python {
            Some(python) => Release::existing(python, Some(spec))?,
            None => Release::install(spec)?,
        })
    }

    pub(crate) fn with<T>(&self, target: &Target, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        // Taken out meanwhile, so that a job's error or panic leaves no broken lab behind.
        let kept = self.kept.lock().expect("no holder panics").take().filter(|kept| kept.target == *target);
        let mut kept = match kept {
            Some(kept) => kept,
            None => {
                let session = Session::new(self.open(target)?, None, self.config, &target.api)?;
                Kept { target: target.clone(), session, has_stored_crashes: false }
            }
        };
        let result = work(&kept.session)?;
        if let Some(index) = kept.session.opened_index().filter(|_| !kept.has_stored_crashes) {
            // A cached index does not carry them to the next runner.
            index.findings(&kept.session.rules).into_iter().try_for_each(|crash| self.store.add(crash).map(drop))?;
            kept.has_stored_crashes = true;
        }
        *self.kept.lock().expect("no holder panics") = Some(kept);
        Ok(result)
    }

    pub(crate) fn running<T>(&self, target: &Target, work: impl FnOnce(&Lab) -> Result<T>) -> Result<T> {
        self.with(target, |session| work(&session.lab))
    }

    pub(crate) fn hunting<T>(&self, target: &Target, work: impl FnOnce(&Hunter) -> Result<T>) -> Result<T> {
        self.with(target, |session| work(&session.hunter()?))
    }

    /// Frees its memory, and has an open spec looked up again next time.
    pub(crate) fn close(&self) {
        self.kept.lock().expect("no holder panics").take();
    }
}

impl<'a> Bot<'a> {
    /// What says which release of `framework` to run on; that of `tracker` if it fits.
    pub(super) fn watch_for(&self, framework: Framework, tracker: Option<&Repository>) -> Option<&'a Watch> {
        let fitting = || self.config.watch.iter().filter(|watch| watch.framework() == Some(framework));
        fitting().find(|watch| Some(&watch.repository) == tracker).or_else(|| fitting().next())
    }
}
