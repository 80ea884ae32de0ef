//! Ranks an API's neighbours by context, signature and description.

use std::collections::BTreeSet;

use serde::Serialize;

use super::contexts::Overlap;
use super::{Index, words};
use crate::model::{Api, Form};

/// What to rank by. All but the first are for measuring what each signal adds.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Ranking {
    #[default]
    All,
    Context,
    /// Context, with each native function on its own.
    Ungrouped,
    Signature,
    Doc,
    /// All but the description.
    WithoutDoc,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Signals {
    pub context: f32,
    pub signature: f32,
    pub doc: f32,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Neighbour<'a> {
    pub api: &'a Api,
    pub score: f32,
    pub signals: Signals,
    /// It is another form of the same operator.
    pub is_form: bool,
}

impl Signals {
    /// The weights come from a grid search on the labelled reports; docs/figures.md has the method.
    /// Few contexts overlap by more than a third, so the root spreads them out.
    fn combined(self, is_form: bool, same_namespace: bool) -> f32 {
        let kinship = 0.1 * f32::from(is_form) + 0.05 * f32::from(same_namespace);
        0.3 * self.context.sqrt() + 0.3 * self.signature + 0.25 * self.doc + kinship
    }
}

fn namespace(api: &Api) -> &str {
    api.name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

/// How much a maintainer would care about a bug in this API, against one in a plain public function.
fn standing(api: &Api, is_invoked: bool) -> f32 {
    let is_variant = api.form == Form::Method
        || api.name.ends_with('_')
        || api.name.contains(".compat.")
        || api.name.contains(".keras.backend.");
    let factors = [(api.private, 0.75), (is_variant, 0.8), (!is_invoked, 0.8)];
    factors.into_iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}

impl Index {
    /// Every API in scope, best first. `entered` is what one particular call to `api` entered; it
    /// counts beside the API's usual context.
    pub(crate) fn neighbours(
        &self,
        api: &Api,
        entered: Option<&BTreeSet<String>>,
        ranking: Ranking,
    ) -> Vec<Neighbour<'_>> {
        let in_scope = self.catalogue.apis.iter().enumerate().filter(|(_, api)| self.scope.includes(api));
        self.ranked(api, entered, ranking, in_scope)
    }

    /// The same among `others` alone.
    pub(crate) fn neighbours_among<'a>(&self, api: &Api, others: &[&'a Api]) -> Vec<Neighbour<'a>> {
        self.ranked(
            api,
            None,
            Ranking::All,
            others.iter().filter_map(|other| Some((self.catalogue.position(&other.name)?, *other))),
        )
    }

    fn ranked<'a>(
        &self,
        api: &Api,
        entered: Option<&BTreeSet<String>>,
        ranking: Ranking,
        others: impl Iterator<Item = (usize, &'a Api)>,
    ) -> Vec<Neighbour<'a>> {
        let Some(at) = self.catalogue.position(&api.name) else { return Vec::new() };
        let home = namespace(api);
        let ungrouped = (ranking == Ranking::Ungrouped).then(|| Overlap::new(&self.contexts, false));
        let overlap = ungrouped.as_ref().unwrap_or(&self.overlap);
        let own = overlap.set(&self.contexts.ids(entered.into_iter().flatten()));
        let others = others.filter(|(other, _)| *other != at);
        let neighbour = |(other, api)| {
            let theirs = overlap.of_api(other);
            let signals = Signals {
                context: overlap.jaccard(overlap.of_api(at), theirs).max(overlap.jaccard(&own, theirs)),
                signature: words::cosine(&self.signatures[at], &self.signatures[other]).min(1.0),
                doc: self.descriptions.as_ref().map_or(0.0, |descriptions| descriptions.cosine(at, other)),
            };
            let is_form = self.operators[at] == self.operators[other];
            let combined = |signals: Signals| {
                signals.combined(is_form, namespace(api) == home) * standing(api, self.origins[other].is_some())
            };
            let score = match ranking {
                Ranking::All => combined(signals),
                Ranking::WithoutDoc => combined(Signals { doc: 0.0, ..signals }),
                Ranking::Context | Ranking::Ungrouped => signals.context,
                Ranking::Signature => signals.signature,
                Ranking::Doc => signals.doc,
            };
            Neighbour { api, score, signals, is_form }
        };
        let mut neighbours: Vec<Neighbour> = others.map(neighbour).filter(|neighbour| neighbour.score > 0.0).collect();
        neighbours.sort_by(|a, b| b.score.total_cmp(&a.score));
        neighbours
    }

    /// The native functions that explain two APIs' context similarity, the most telling first.
    /// A pair of analogous ones reads `a ~ b`.
    pub(crate) fn shared_functions(&self, a: &Api, b: &Api) -> Vec<String> {
        let entered = |api: &Api| self.catalogue.position(&api.name).map_or(&[][..], |at| &self.contexts.entered[at]);
        let name = |id: u32| &self.contexts.functions[id as usize];
        let spelled = |(ours, theirs)| {
            if ours == theirs { name(ours).clone() } else { format!("{} ~ {}", name(ours), name(theirs)) }
        };
        self.overlap.shared(entered(a), entered(b)).into_iter().map(spelled).collect()
    }
}
