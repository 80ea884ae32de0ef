//! Makes a valid call to one API out of a call to another, or out of its signature alone.

pub(crate) mod binding;
mod guess;
mod matching;
mod rank;
mod recipe;
pub(crate) mod repair;
pub(crate) mod search;
pub(crate) mod trigger;

pub(crate) use matching::means_the_same;
pub(crate) use rank::dimensions;
pub(crate) use recipe::Recipe;

use crate::model::{Api, Call, Form, Kind, Param, Pass, Passing, Signature, Value};

/// The most overloads of one API that are tried.
const MOST_OVERLOADS: usize = 2;

/// A call to another API that holds as many of a source call's arguments as fit.
#[derive(Debug, Clone)]
pub(crate) struct Draft<'a> {
    pub call: Call,
    pub api: &'a Api,
    pub signature: &'a Signature,
    /// The parameter that each of the source's arguments went to.
    pub routes: Vec<(String, &'a Param)>,
}

/// The ways to pass `source`'s arguments to `target`, best first; none if its required arguments
/// cannot be met. `example`, a valid call to `target`, fills what the source lacks.
pub(crate) fn drafts<'a>(source: &Call, source_api: &Api, target: &'a Api, example: Option<&Call>) -> Vec<Draft<'a>> {
    // The method of another class needs an instance of it.
    let owner = |api: &str| api.rsplit_once('.').map(|(owner, _)| owner.to_owned());
    let has_receiver =
        target.name.contains(".Tensor.") || example.is_some() || owner(&target.name) == owner(&source.api);
    if target.form == Form::Method && !has_receiver {
        return Vec::new();
    }
    let (fitted, dimensions) = rank::fit(source, target, example);
    let donors = matching::donors(&fitted, source_api);
    let signatures: Vec<&Signature> = match example.and_then(|example| binding::signature_of(example, target)) {
        Some(usual) => {
            // Another overload may take a keyword that is part of the trigger.
            let takes_more = |other: &&Signature| {
                source.args.iter().any(|arg| {
                    arg.pass == Pass::Keyword && other.param(&arg.name).is_some() && usual.param(&arg.name).is_none()
                })
            };
            [usual].into_iter().chain(target.signatures.iter().filter(takes_more)).collect()
        }
        None => target.signatures.iter().collect(),
    };
    let mut drafts: Vec<(i64, Draft)> = Vec::new();
    for signature in signatures {
        let example_of = |param: &Param| example.and_then(|example| example.value(&param.name)).cloned();
        let usual = |param: &Param| example_of(param).or_else(|| guess::value(param, &fitted, target, dimensions));
        let (score, pairs) = matching::assign(&donors, signature, &usual);
        let value_of = |param: &Param| match pairs.iter().find(|(_, to)| to.name == param.name) {
            Some((donor, _)) => Some(matching::coerced(donor.value, param, usual(param).as_ref(), target)),
            None if param.name == "dtype" && target.form == Form::Module => guess::module_dtype(&fitted),
            None if param.optional && param.passing != Passing::Rest => None,
            None => usual(param),
        };
        let values: Vec<(&Param, Option<Value>)> =
            signature.params.iter().map(|param| (param, value_of(param))).collect();
        let routes: Vec<_> =
            pairs.iter().filter(|(donor, _)| donor.given).map(|(donor, to)| (donor.name.to_owned(), *to)).collect();
        if !routes.is_empty() && values.iter().all(|(param, value)| param.optional || value.is_some()) {
            let values = values.into_iter().filter_map(|(param, value)| Some((param.name.clone(), value?)));
            let call = binding::arrange(target, signature, values.collect());
            drafts.push((score, Draft { call, api: target, signature, routes }));
        }
    }
    drafts.sort_by_key(|(score, _)| -score);
    drafts.into_iter().take(MOST_OVERLOADS).map(|(_, draft)| draft).collect()
}

/// An ordinary value for a parameter that `call` leaves out.
pub(crate) fn usual(param: &Param, call: &Call, api: &Api) -> Option<Value> {
    guess::value(param, call, api, rank::dimensions(&api.name))
}

/// Calls made from nothing but `api`'s signatures.
pub(crate) fn guessed(api: &Api) -> Vec<Call> {
    let nothing = Call { api: api.name.clone(), form: api.form, args: Vec::new() };
    let call = |signature: &Signature| {
        let required = signature.params.iter().filter(|param| !param.optional);
        let values = required
            .map(|param| Some((param.name.clone(), guess::value(param, &nothing, api, rank::dimensions(&api.name))?)));
        Some(binding::arrange(api, signature, values.collect::<Option<_>>()?))
    };
    api.signatures.iter().filter_map(call).take(MOST_OVERLOADS).collect()
}

impl Draft<'_> {
    /// `call` with one more argument, or another value for it.
    pub(crate) fn with(&self, call: &Call, param: &Param, value: Value) -> Call {
        let others =
            call.args.iter().filter(|arg| arg.name != param.name).map(|arg| (arg.name.clone(), arg.value.clone()));
        binding::arrange(self.api, self.signature, others.chain([(param.name.clone(), value)]).collect())
    }

    pub(crate) fn route(&self, argument: &str) -> Option<&Param> {
        self.routes.iter().find(|(from, _)| from == argument).map(|(_, to)| *to)
    }

    pub(crate) fn params_of_kind(&self, kind: Kind) -> impl Iterator<Item = &Param> {
        self.signature.params.iter().filter(move |param| param.kind == kind)
    }
}

#[cfg(test)]
mod tests;
