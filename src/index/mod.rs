//! What is known about a release: its APIs, valid calls to them, and which are alike.

mod build;
mod catalogue;
mod contexts;
mod descriptions;
mod groups;
mod lowerings;
mod matcher;
mod profiler;
mod scope;
mod seeds;
mod storage;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use build::Builder;
pub(crate) use catalogue::Catalogue;
pub(crate) use matcher::{Neighbour, Ranking, Signals};
pub(crate) use scope::Scope;
pub(crate) use seeds::{Origin, Seed};
pub(crate) use words::{operator, subwords};

use crate::config::ContextKind;
use crate::lab::Lab;
use crate::model::{Affected, Api, Call, Coverage, Finding, Trial};
use crate::triage::Rules;
use contexts::{Contexts, Overlap};
use profiler::Profiler;

pub(crate) struct Index {
    pub catalogue: Catalogue,
    scope: Scope,
    kind: ContextKind,
    contexts: Contexts,
    overlap: Overlap,
    descriptions: Option<descriptions::Descriptions>,
    // One entry for each API of the catalogue.
    signatures: Vec<words::Vector>,
    operators: Vec<String>,
    origins: Vec<Option<Origin>>,
    // Read or made on first use, since `similar` needs neither.
    seeds: OnceLock<seeds::Seeds>,
    lowerings: OnceLock<lowerings::Lowerings>,
    profiler: Mutex<Option<Profiler>>,
    storage: storage::Storage,
}

/// An index in numbers. `names` count aliases; `apis` fold them.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Summary {
    pub names: usize,
    pub names_invoked: usize,
    pub apis: usize,
    pub apis_invoked: usize,
    pub apis_traced: usize,
    pub context: ContextKind,
    pub functions: usize,
    /// The functions when each static group counts as one.
    pub function_groups: usize,
    pub descriptions: bool,
    /// The invoked APIs, by the best origin among their seeds.
    pub origins: BTreeMap<Origin, usize>,
    pub folder: std::path::PathBuf,
}

impl Index {
    fn new(
        core: build::Core,
        descriptions: Option<descriptions::Descriptions>,
        scope: Scope,
        storage: storage::Storage,
    ) -> Self {
        let build::Core { apis, contexts, kind, origins } = core;
        Self {
            signatures: words::signature_vectors(&apis),
            operators: apis.iter().map(|api| words::operator(&api.name)).collect(),
            overlap: Overlap::new(&contexts, true),
            catalogue: Catalogue::new(apis),
            seeds: OnceLock::new(),
            lowerings: OnceLock::new(),
            profiler: Mutex::new(None),
            scope,
            kind,
            contexts,
            descriptions,
            origins,
            storage,
        }
    }

    fn all_seeds(&self) -> &seeds::Seeds {
        self.seeds.get_or_init(|| build::read_seeds(&self.storage).unwrap_or_default())
    }

    /// Valid calls to `api`, the most ordinary first.
    pub(crate) fn seeds(&self, api: &str) -> &[Seed] {
        self.all_seeds().by_api.get(api).map_or(&[], Vec::as_slice)
    }

    /// The `--api` patterns.
    pub(crate) fn scope(&self) -> &[String] {
        &self.scope.patterns
    }

    pub(crate) fn includes(&self, api: &Api) -> bool {
        self.scope.includes(api)
    }

    /// The places in the catalogue of the APIs that enter a native function which `is_meant`, each with that function.
    pub(crate) fn entering(&self, is_meant: impl Fn(&str) -> bool) -> Vec<(usize, String)> {
        self.contexts.holding(is_meant)
    }

    /// The APIs in scope that have a seed or compute on tensors, by name.
    pub(crate) fn operations(&self) -> Vec<&Api> {
        let all = self.catalogue.apis.iter().zip(&self.origins);
        let computing =
            all.filter(|(api, origin)| self.scope.includes(api) && (origin.is_some() || seeds::is_operation(api)));
        // The framework's own test operators fail on purpose.
        computing.map(|(api, _)| api).filter(|api| !api.name.contains("._test_")).collect()
    }

    fn cached_name(&self, kind: &str) -> String {
        let descriptions = self.descriptions.as_ref().map(|it| it.digest());
        format!("{kind}-{}", storage::digest(&(self.scope(), self.storage.seal(build::SEEDS), descriptions)))
    }

    /// Something that follows from this part of the index, kept beside it until its seeds change.
    pub(crate) fn cached<T: DeserializeOwned>(&self, kind: &str) -> Option<T> {
        self.storage.read(&self.cached_name(kind))
    }

    pub(crate) fn cache(&self, kind: &str, value: &impl Serialize) -> Result<()> {
        let _lock = crate::lab::lock(&self.storage.folder)?;
        self.storage.write(&self.cached_name(kind), value).map(|()| self.storage.forget_steps())
    }

    /// A part of what will be cached, which an interruption does not lose.
    pub(crate) fn step<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        input: &impl Serialize,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.storage.step(kind, input, work)
    }

    /// The crashes that building the index ran into, set aside where a rule says so.
    pub(crate) fn findings(&self, rules: &Rules) -> Vec<Finding> {
        let in_scope = |finding: &&Finding| {
            finding
                .affected
                .iter()
                .filter_map(|affected| self.catalogue.find(&affected.api))
                .any(|api| self.scope.includes(api))
        };
        let judged = |Finding { framework, symptom, affected, reports, .. }: &Finding| {
            let set_aside = rules.reason(*framework, symptom, &affected[0]);
            Finding::new(*framework, symptom.clone(), &reports[0], Affected { set_aside, ..affected[0].clone() })
        };
        self.all_seeds().findings.iter().filter(in_scope).map(judged).collect()
    }

    /// The functions that `trial` enters before it ends, however it ends.
    pub(crate) fn trace(&self, lab: &Lab, trial: &Trial, warm_up: &Call) -> Result<BTreeSet<String>> {
        let profiler = match &mut *self.profiler.lock().expect("no holder panics") {
            Some(profiler) => profiler.clone(),
            absent => absent.insert(Profiler::open(lab, self.kind)?).clone(),
        };
        profiler.trace(lab, trial, warm_up)
    }

    /// How many of the APIs in scope have a seed and were tested, by namespace.
    pub(crate) fn coverage(&self, was_tested: impl Fn(&str) -> bool) -> BTreeMap<String, Coverage> {
        let mut namespaces = BTreeMap::<_, Coverage>::new();
        for api in self.operations() {
            // The classes of a namespace, and their methods, count with it.
            let is_kept = |(at, part): &(usize, &str)| *at < 2 || (*at == 2 && part.starts_with(char::is_lowercase));
            let home = api.name.rsplit_once('.').map_or("", |(home, _)| home).split('.').enumerate();
            let name: Vec<&str> = home.take_while(is_kept).map(|(_, part)| part).collect();
            let coverage = namespaces.entry(name.join(".")).or_default();
            let is_tested = was_tested(&api.name);
            coverage.apis += 1;
            coverage.seeded += usize::from(is_tested || !self.seeds(&api.name).is_empty());
            coverage.tested += usize::from(is_tested);
        }
        namespaces
    }

    pub(crate) fn summary(&self) -> Summary {
        let apis = &self.catalogue.apis;
        let in_scope: Vec<usize> = (0..apis.len()).filter(|at| self.scope.includes(&apis[*at])).collect();
        let invoked: Vec<usize> = in_scope.iter().copied().filter(|at| self.origins[*at].is_some()).collect();
        let names = |places: &[usize]| places.iter().map(|at| apis[*at].names().count()).sum();
        let mut origins = BTreeMap::new();
        invoked.iter().filter_map(|at| self.origins[*at]).for_each(|origin| *origins.entry(origin).or_default() += 1);
        Summary {
            names: names(&in_scope),
            names_invoked: names(&invoked),
            apis: in_scope.len(),
            apis_invoked: invoked.len(),
            apis_traced: invoked.iter().filter(|at| !self.contexts.entered[**at].is_empty()).count(),
            context: self.kind,
            functions: self.contexts.functions.len(),
            function_groups: BTreeSet::from_iter(&self.contexts.leaders).len(),
            descriptions: self.descriptions.is_some(),
            origins,
            folder: self.storage.folder.clone(),
        }
    }
}
