//! Keeps the releases that the last jobs used open for the next.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Bot, Options};
use crate::config::{Config, NO_BASE, Watch};
use crate::lab::{self, Lab, Release, Source};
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
    pub packages: Vec<String>,
    pub source: Option<Source>,
}

impl From<&Watch> for Target {
    fn from(watch: &Watch) -> Self {
        let spec = watch.on.as_deref().or(watch.package()).unwrap_or_default().to_owned();
        Self {
            spec,
            python: watch.python.clone(),
            api: watch.api.clone(),
            packages: watch.packages.clone(),
            source: None,
        }
    }
}

/// A release and its base.
const MOST_KEPT: usize = 2;

struct Kept {
    target: Target,
    session: Session,
    /// The crashes that its index holds are in the store.
    has_stored_crashes: bool,
}

pub(super) struct Sessions<'a> {
    config: &'a Config,
    store: Arc<Store>,
    open_lab: &'a OpenLab<'a>,
    accelerators: BTreeSet<String>,
    /// The most recently used comes last.
    kept: Mutex<Vec<Kept>>,
    /// By package and version, the spec of the release before it.
    bases: Mutex<HashMap<(String, String), Option<String>>>,
}

impl<'a> Sessions<'a> {
    pub(crate) fn new(config: &'a Config, store: Arc<Store>, options: &Options<'a>) -> Result<Self> {
        // A bad rule is told before the first job.
        Rules::load(&config.triage.rules)?;
        let (open_lab, accelerators) = (options.open_lab, options.abilities.accelerators.clone());
        Ok(Self { config, store, open_lab, accelerators, kept: Mutex::default(), bases: Mutex::default() })
    }

    /// A lab that is not kept.
    pub(crate) fn open(&self, target: &Target) -> Result<Lab> {
        match &target.python {
            Some(python) => self.lab(Release::existing(python, Some(&target.spec))?, target),
            None => self.lab(Release::install_from(&self.fitted(&target.spec), target.source.as_ref())?, target),
        }
    }

    /// `spec` as the devices need it.
    pub(crate) fn fitted(&self, spec: &str) -> String {
        lab::for_devices(spec, &self.accelerators)
    }

    pub(crate) fn lab(&self, release: Release, target: &Target) -> Result<Lab> {
        (self.open_lab)(release.with_packages(&target.packages)?)
    }

    /// The spec of the release that `watch`'s reports are compared with, when they run on `version`.
    pub(crate) fn base_of(&self, watch: &Watch, version: &str) -> Result<Option<String>> {
        let is_published = watch.python.is_none() && !watch.on.as_ref().is_some_and(|spec| spec.ends_with(".whl"));
        let (Some(package), None, true) = (watch.package(), &watch.base, is_published) else {
            return Ok(watch.base.clone().filter(|base| base != NO_BASE));
        };
        let (mut bases, key) = (self.bases.lock().expect("no holder panics"), (package.to_owned(), version.to_owned()));
        if !bases.contains_key(&key) {
            let own: pep440_rs::Version = version.split('+').next().unwrap_or(version).parse()?;
            let before = lab::versions(lab::package_of(package), None, false)?
                .into_iter()
                .rfind(|(it, _)| it.release() < own.release());
            bases.insert(key.clone(), before.map(|(version, _)| format!("{package}=={version}")));
        }
        Ok(bases[&key].clone())
    }

    pub(crate) fn with<T>(&self, target: &Target, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        // Taken out meanwhile, so that a job's error or panic leaves no broken lab behind.
        let kept = {
            let mut all = self.kept.lock().expect("no holder panics");
            let own = all.iter().position(|kept| kept.target == *target).map(|at| all.remove(at));
            let excess = all.len().saturating_sub(MOST_KEPT - 1);
            all.drain(..excess);
            own
        };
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
            index.findings(&kept.session.rules).iter().try_for_each(|crash| self.store.add(crash).map(drop))?;
            kept.has_stored_crashes = true;
        }
        self.kept.lock().expect("no holder panics").push(kept);
        Ok(result)
    }

    pub(crate) fn running<T>(&self, target: &Target, work: impl FnOnce(&Lab) -> Result<T>) -> Result<T> {
        self.with(target, |session| work(&session.lab))
    }

    pub(crate) fn hunting<T>(&self, target: &Target, work: impl FnOnce(&Hunter) -> Result<T>) -> Result<T> {
        self.with(target, |session| work(&session.hunter()?))
    }

    /// Frees their memory, and has an open spec looked up again next time.
    pub(crate) fn close(&self) {
        self.kept.lock().expect("no holder panics").clear();
    }
}

impl<'a> Bot<'a> {
    /// What says which release of `framework` to run on; that of `tracker` if it fits.
    pub(super) fn watch_for(&self, framework: Framework, tracker: Option<&Repository>) -> Option<&'a Watch> {
        let fitting = || self.config.watch.iter().filter(|watch| watch.framework() == Some(framework));
        fitting().find(|watch| Some(&watch.repository) == tracker).or_else(|| fitting().next())
    }
}
