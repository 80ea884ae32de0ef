//! Finds a release's index in the cache, and builds or extends it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::contexts::Contexts;
use super::descriptions::Descriptions;
use super::profiler::Profiler;
use super::seeds::{Gatherer, Origin, Seeds, is_operation};
use super::storage::{FINDINGS, Storage, digest};
use super::{Catalogue, Index, Scope, words};
use crate::config::{ContextKind, DEFAULT_MODEL, IndexConfig};
use crate::error::BadInput;
use crate::lab::{self, Lab};
use crate::model::{Api, Call};
use crate::{interrupt, progress};

/// Part of the folder's name. An index is a cache, so a new format builds a new one.
const FORMAT: u32 = 2;
const CORE: &str = "core";
pub(super) const SEEDS: &str = "seeds";
const DESCRIPTIONS: &str = "descriptions";
const FILES: [&str; 3] = [SEEDS, DESCRIPTIONS, CORE];
/// Seeds that are traced for each API. More would widen only the contexts of well-tested APIs.
const TRACED_SEEDS: usize = 2;

/// Each with its API's name.
type Docstrings = Vec<(String, String)>;

/// All that `similar` needs. It is written last, so it marks a finished build.
#[derive(Serialize, Deserialize)]
pub(super) struct Core {
    pub apis: Vec<Api>,
    pub contexts: Contexts,
    pub kind: ContextKind,
    /// For each API, where its first seed came from.
    pub origins: Vec<Option<Origin>>,
}

/// With the findings, if the index was built on this machine.
pub(super) fn read_seeds(storage: &Storage) -> Option<Seeds> {
    Some(Seeds { findings: storage.read(FINDINGS).unwrap_or_default(), ..storage.read(SEEDS)? })
}

pub(crate) struct Builder<'a> {
    pub lab: &'a Lab,
    pub config: &'a IndexConfig,
    pub scope: Scope,
}

impl Builder<'_> {
    fn storage(&self, scope: &Scope) -> Result<Storage> {
        let release = &self.lab.release;
        let mut name =
            vec![release.framework.to_string(), release.version.clone(), release.build.clone(), format!("v{FORMAT}")];
        let (build, options) = (name.join("-"), &self.lab.options);
        name.extend(options.devices.first().map(|device| device.kind.clone()));
        name.extend((self.config.context == ContextKind::Operator).then(|| "operator".to_owned()));
        // A plugin's operators change while it is being written.
        let plugins =
            Vec::from_iter(options.plugins.iter().cloned().chain(self.lab.plugins()?.operators.into_values()));
        name.extend((!scope.patterns.is_empty() || !plugins.is_empty()).then(|| digest(&(&scope.patterns, &plugins))));
        Storage::new(&lab::cache::folder()?, &build, &name.join("-"))
    }

    /// The cached index, built first if it is missing or damaged. A whole one serves for any part.
    pub(crate) fn open(&self) -> Result<Index> {
        let storage = self.storage(&self.scope)?;
        let cached = |storage: Storage| {
            let core: Core = storage.read(CORE)?;
            storage.read_bytes(SEEDS)?;
            Some((core, storage))
        };
        let whole = self.storage(&Scope::default())?;
        let (core, storage) =
            match cached(whole).or_else(|| self.scope.patterns.first().and_then(|_| cached(storage.clone()))) {
                Some(found) => found,
                None => {
                    let _lock = lab::lock(&storage.folder)?;
                    // Whoever held the lock may have built it.
                    match cached(storage.clone()) {
                        Some(found) => found,
                        None => (self.build(&storage)?, storage),
                    }
                }
            };
        self.check_scope(&core.apis)?;
        let descriptions = match self.descriptions_file().and_then(|file| storage.read_bytes(&file)) {
            Some(bytes) => Some(Descriptions::new(bytes, core.apis.len())),
            None => self.describe(&storage, &core)?,
        };
        Ok(Index::new(core, descriptions, self.scope.clone(), storage))
    }

    fn check_scope(&self, apis: &[Api]) -> Result<()> {
        if !apis.iter().any(|api| self.scope.includes(api)) {
            bail!(BadInput(format!("--api {}: no API of {} matches", self.scope.patterns.join(" "), self.lab.release)));
        }
        Ok(())
    }

    /// The release's APIs, without the rest of an index.
    pub(crate) fn catalogue(&self) -> Result<Catalogue> {
        let storage = self.storage(&self.scope)?;
        let apis = match storage.read::<Core>(CORE) {
            Some(core) => self.check_scope(&core.apis).map(|()| core.apis)?,
            None => self.apis(&storage)?.0,
        };
        Ok(Catalogue::new(apis))
    }

    /// With their docstrings.
    fn apis(&self, storage: &Storage) -> Result<(Vec<Api>, Docstrings)> {
        // A plugin may add APIs, and may have changed since another index was built.
        let place = if self.lab.options.plugins.is_empty() { &storage.common() } else { storage };
        let (apis, docstrings) = place.step("catalogue", &(), || {
            let _bar = progress::bar("listing the APIs", None);
            Catalogue::introspect(self.lab).map(|(catalogue, docstrings)| (catalogue.apis, docstrings))
        })?;
        self.check_scope(&apis)?;
        Ok((apis, docstrings))
    }

    fn build(&self, storage: &Storage) -> Result<Core> {
        tracing::info!("indexing {}; this happens once, and resumes if interrupted", self.lab.release);
        let (apis, docstrings) = self.apis(storage)?;
        let catalogue = Catalogue::new(apis);
        let signatures = words::signature_vectors(&catalogue.apis);
        let gatherer = Gatherer::new(self.lab, &catalogue, &signatures, &self.scope, storage, Seeds::default());
        // Sound seeds outlive damage to the rest, and may hold a user's own.
        let seeds = read_seeds(storage).map_or_else(|| gatherer.gather(&docstrings), Ok)?;
        self.finish(storage, catalogue, &seeds)
    }

    /// Adds the calls that `scripts` make and the `controls` of findings, and traces anew if any is new.
    pub(crate) fn extend(&self, index: Index, scripts: &[PathBuf], controls: Vec<Call>) -> Result<Index> {
        let storage = &index.storage;
        let lock = lab::lock(&storage.folder)?;
        let before = index.all_seeds();
        let seeds = Gatherer::new(self.lab, &index.catalogue, &index.signatures, &self.scope, storage, before.clone())
            .extend(scripts, controls)?;
        if (&seeds.by_api, &seeds.findings) == (&before.by_api, &before.findings) {
            storage.forget_steps();
            return Ok(index);
        }
        self.finish(&index.storage, index.catalogue, &seeds)?;
        drop(lock);
        self.open()
    }

    fn finish(&self, storage: &Storage, catalogue: Catalogue, seeds: &Seeds) -> Result<Core> {
        let by_place: BTreeMap<usize, _> =
            seeds.by_api.iter().filter_map(|(api, seeds)| Some((catalogue.position(api)?, seeds))).collect();
        let calls: Vec<(usize, &Call)> = by_place
            .iter()
            .flat_map(|(at, seeds)| seeds.iter().take(TRACED_SEEDS).map(|seed| (*at, &seed.call)))
            .collect();
        let profiler = Profiler::open(self.lab, self.config.context)?;
        let contexts = profiler.contexts(self.lab, storage, catalogue.apis.len(), &calls)?;
        let origins = (0..catalogue.apis.len())
            .map(|at| by_place.get(&at).and_then(|seeds| seeds.iter().map(|seed| seed.origin).min()))
            .collect();
        let core = Core { apis: catalogue.apis, contexts, kind: profiler.kind(), origins };
        storage.write(FINDINGS, &seeds.findings)?;
        storage.write(SEEDS, seeds)?;
        storage.write(CORE, &core)?;
        lab::cache::note_growth()?;
        storage.forget_steps();
        Ok(core)
    }

    /// Each model has its own. Only the default one's is exported.
    fn descriptions_file(&self) -> Option<String> {
        let model = self.config.model.as_ref()?;
        Some(if model == DEFAULT_MODEL { DESCRIPTIONS.to_owned() } else { format!("{DESCRIPTIONS}-{}", digest(model)) })
    }

    /// A missing model costs one signal, not the run.
    fn describe(&self, storage: &Storage, core: &Core) -> Result<Option<Descriptions>> {
        let Some((model, file)) = self.config.model.as_ref().zip(self.descriptions_file()) else { return Ok(None) };
        let invoked: Vec<&str> = core
            .apis
            .iter()
            .zip(&core.origins)
            .filter(|(_, origin)| origin.is_some())
            .map(|(api, _)| api.name.as_str())
            .collect();
        let is_part = storage.folder != self.storage(&Scope::default())?.folder;
        let wanted = |api: &Api| {
            (!is_part || self.scope.includes(api))
                && (is_operation(api) || invoked.binary_search(&api.name.as_str()).is_ok())
        };
        match Descriptions::encode(model, &core.apis, &wanted) {
            Ok(descriptions) => storage.write_bytes(&file, &descriptions.bytes).map(|()| Some(descriptions)),
            Err(error) => {
                interrupt::check()?;
                tracing::warn!("going on without description similarity: {error:#}");
                Ok(None)
            }
        }
    }

    pub(crate) fn export(&self, index: &Index, to: &Path) -> Result<()> {
        index.storage.export(&FILES, to)
    }

    pub(crate) fn import(&self, from: &Path) -> Result<()> {
        let storage = self.storage(&self.scope)?;
        let _lock = lab::lock(&storage.folder)?;
        storage.import(&FILES, from)
    }
}
