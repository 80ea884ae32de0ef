//! The APIs that may agree with one, and how each would be called.

use super::documented::Documented;
use super::{Equivalence, Ground, Relation};
use crate::index::{Index, Neighbour};
use crate::model::{Api, Call};
use crate::synthesis::Recipe;

/// DeepREL's K.
const NEAREST: usize = 10;
const NEAREST_BY_CONTEXT: usize = 6;
const LEAST_CONTEXT: f32 = 0.3;
const MOST_FORMS: usize = 8;

/// Relations from `api` to some of `targets`, each still to be verified.
pub(super) fn of(
    index: &Index,
    documented: &Documented,
    targets: &[&Api],
    api: &Api,
    seeds: &[&Call],
) -> Vec<Relation> {
    let relation = |target: &str, ground, recipe| Relation {
        target: target.to_owned(),
        equivalence: Equivalence::Value,
        ground,
        recipe,
        inputs: 0,
    };
    let is_target = |name: &str| name != api.name && targets.binary_search_by_key(&name, |api| &api.name).is_ok();
    let templates = documented.templates(&api.name).iter().filter(|call| is_target(&call.api));
    let mut relations: Vec<Relation> = templates
        .filter_map(|call| Some(relation(&call.api, Ground::Documentation, Recipe::template(call.clone(), api)?)))
        .collect();

    let neighbours = index.neighbours_among(api, targets);
    let nearest = |count: usize, ground: Ground, score: &dyn Fn(&Neighbour) -> Option<f32>| {
        let mut scored: Vec<(f32, &Api)> =
            neighbours.iter().filter_map(|near| Some((score(near)?, near.api))).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(count).map(move |(_, target)| (target, ground))
    };
    let cited = documented.cited(&api.name).iter().filter(|name| is_target(name));
    let mut chosen: Vec<(&Api, Ground)> =
        cited.filter_map(|name| Some((index.catalogue.find(name)?, Ground::Documentation))).collect();
    chosen.extend(nearest(MOST_FORMS, Ground::Form, &|near| near.is_form.then_some(near.score)));
    chosen.extend(nearest(NEAREST, Ground::Similarity, &|near| {
        (!near.is_form).then_some(near.signals.signature.max(near.signals.doc))
    }));
    chosen.extend(nearest(NEAREST_BY_CONTEXT, Ground::Context, &|near| {
        (!near.is_form && near.signals.context >= LEAST_CONTEXT).then_some(near.signals.context)
    }));
    for (at, (target, ground)) in chosen.iter().enumerate() {
        if chosen[..at].iter().all(|(earlier, _)| earlier.name != target.name) {
            let example = index.seeds(&target.name).first().map(|seed| &seed.call);
            let recipe = seeds.iter().find_map(|seed| Recipe::matched(seed, api, target, example));
            relations.extend(recipe.map(|recipe| relation(&target.name, *ground, recipe)));
        }
    }
    relations
}
