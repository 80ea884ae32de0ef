//! A standing way to turn any call to one API into a call to another.

use serde::{Deserialize, Serialize};

use super::{binding, guess, matching};
use crate::model::{Api, Arg, Call, Form, Framework, Param, Signature, Value};

/// A module's attributes that its function takes as arguments.
const WEIGHTS: [&str; 4] = ["weight", "bias", "running_mean", "running_var"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Recipe {
    Matched {
        /// Which of the target's signatures.
        overload: usize,
        routes: Vec<Route>,
        /// The target's parameters that take the source module's weights.
        weights: Vec<String>,
        /// The source's arguments that only shape those weights.
        absorbed: Vec<String>,
    },
    /// A call from the documentation, with `Opaque` for each of the source's arguments.
    Template { call: Call, defaults: Vec<(String, Value)> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub from: String,
    pub to: String,
    /// What to pass if the source call leaves it out, since the target has another default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
    /// The target takes it in another form, such as a list.
    coerced: bool,
}

impl Recipe {
    /// The heaviest matching that places all of `seed`'s arguments and meets all that `target`
    /// requires. `example` is a valid call to `target`.
    pub(crate) fn matched(seed: &Call, source: &Api, target: &Api, example: Option<&Call>) -> Option<Self> {
        let own = binding::signature_of(seed, source)?;
        let lends_weights = source.form == Form::Module
            && target.form == Form::Function
            && Framework::of_api(&source.name) == Some(Framework::Torch);
        let plan = |(overload, signature): (usize, &Signature)| {
            let is_weight = |name: &str| lends_weights && WEIGHTS.contains(&name) && signature.param(name).is_some();
            let weights: Vec<String> = WEIGHTS.into_iter().filter(|name| is_weight(name)).map(String::from).collect();
            let params = signature.params.iter().filter(|param| !is_weight(&param.name)).cloned().collect();
            let (weight, routes) = routes(seed, source, own, target, &Signature { params }, example)?;
            let shapes_weights =
                |param: &&Param| !weights.is_empty() && param.init && (!param.optional || is_weight(&param.name));
            let absorbed = own.params.iter().filter(shapes_weights).map(|param| param.name.clone()).collect();
            let recipe = Self::Matched { overload, routes, weights, absorbed };
            recipe.applied(seed, target).map(|_| (-weight, recipe))
        };
        target
            .signatures
            .iter()
            .enumerate()
            .filter_map(plan)
            .min_by_key(|(weight, _)| *weight)
            .map(|(_, recipe)| recipe)
    }

    /// `call` as a template for `source`, if its placeholders are all parameters of that API.
    pub(crate) fn template(call: Call, source: &Api) -> Option<Self> {
        let names = placeholders(&call);
        let fits =
            |signature: &&Signature| !names.is_empty() && names.iter().all(|name| signature.param(name).is_some());
        let optional = source.signatures.iter().find(fits)?.params.iter().filter(|param| param.optional);
        let defaults =
            optional.map(|param| (param.name.clone(), param.default.clone().unwrap_or(Value::None))).collect();
        Some(Self::Template { call, defaults })
    }

    /// The call to `target` that stands for `source`, unless an argument has no place in it.
    pub(crate) fn applied(&self, source: &Call, target: &Api) -> Option<Call> {
        match self {
            Self::Matched { overload, routes, weights, absorbed } => {
                let signature = target.signatures.get(*overload)?;
                let is_placed =
                    |arg: &Arg| absorbed.contains(&arg.name) || routes.iter().any(|route| route.from == arg.name);
                if !source.args.iter().all(is_placed) {
                    return None;
                }
                let routed = routes.iter().filter_map(|Route { from, to, default, coerced }| {
                    let (value, param) = (source.value(from).or(default.as_ref())?, signature.param(to)?);
                    Some((
                        to.clone(),
                        if *coerced { matching::coerced(value, param, None, target) } else { value.clone() },
                    ))
                });
                let lent = weights
                    .iter()
                    .map(|name| (name.clone(), Value::Weight(Box::new(source.constructor()), name.clone())));
                let call = binding::arrange(target, signature, routed.chain(lent).collect());
                signature.params.iter().all(|param| param.optional || call.value(&param.name).is_some()).then_some(call)
            }
            Self::Template { call, defaults } => {
                let names = placeholders(call);
                let default = |name: &str| defaults.iter().find(|(known, _)| known == name).map(|(_, value)| value);
                let is_placed = source.args.iter().all(|arg| names.contains(&arg.name.as_str()));
                is_placed.then(|| filled(call, &|name| source.value(name).or(default(name)).cloned())).flatten()
            }
        }
    }
}

/// The matching of the seed's arguments, and then of the options that it leaves out, by name alone.
fn routes(
    seed: &Call,
    source: &Api,
    own: &Signature,
    target: &Api,
    signature: &Signature,
    example: Option<&Call>,
) -> Option<(i64, Vec<Route>)> {
    let usual = |param: &Param| {
        example
            .and_then(|example| example.value(&param.name))
            .cloned()
            .or_else(|| guess::value(param, seed, target, None))
    };
    let route = |from: &str, value: Option<&Value>, to: &Param| Route {
        from: from.to_owned(),
        to: to.name.clone(),
        default: own
            .param(from)
            .and_then(|param| param.default.clone())
            .filter(|default| Some(default) != to.default.as_ref()),
        coerced: value.is_some_and(|value| matching::coerced(value, to, None, target) != *value),
    };
    let donors = matching::donors(seed, source);
    let (weight, pairs) = matching::assign(&donors, signature, &usual);
    let mut routes: Vec<Route> = pairs.iter().map(|(donor, to)| route(donor.name, Some(donor.value), to)).collect();
    for option in own.params.iter().filter(|param| param.optional && param.name != "name") {
        let is_free = |to: &&Param| routes.iter().all(|route| route.from != option.name && route.to != to.name);
        let twin =
            signature.params.iter().filter(is_free).find(|to| matching::name_likeness(&option.name, &to.name) >= 0.8);
        routes.extend(twin.map(|to| route(&option.name, None, to)));
    }
    (!pairs.is_empty()).then_some((weight, routes))
}

/// The source's arguments that a template reads.
fn placeholders(call: &Call) -> Vec<&str> {
    fn of_value(value: &Value) -> Vec<&str> {
        match value {
            Value::Opaque(name) => name.split('.').take(1).collect(),
            Value::Made(call, _) => placeholders(call),
            _ => value.items().unwrap_or_default().iter().flat_map(of_value).collect(),
        }
    }
    call.args.iter().flat_map(|arg| of_value(&arg.value)).collect()
}

fn filled(call: &Call, argument: &dyn Fn(&str) -> Option<Value>) -> Option<Call> {
    let args = call.args.iter().map(|arg| Some(Arg { value: filled_value(&arg.value, argument)?, ..arg.clone() }));
    Some(Call { api: call.api.clone(), form: call.form, args: args.collect::<Option<_>>()? })
}

fn filled_value(value: &Value, argument: &dyn Fn(&str) -> Option<Value>) -> Option<Value> {
    Some(match value {
        Value::Opaque(name) => match name.split_once('.') {
            None => argument(name)?,
            Some((name, "dtype")) => Value::Dtype(argument(name)?.tensor()?.dtype.clone()),
            Some((name, "shape")) => Value::ints(argument(name)?.tensor()?.shape.iter().copied()),
            Some((name, "layout")) if argument(name)?.tensor()?.is_operand() => Value::Constant("torch.strided".into()),
            Some((_, "device")) => Value::Text("cpu".into()),
            Some(_) => return None,
        },
        Value::Made(call, item) => Value::Made(Box::new(filled(call, argument)?), *item),
        Value::List(items) | Value::Tuple(items) => {
            value.with_items(items.iter().map(|item| filled_value(item, argument)).collect::<Option<_>>()?)
        }
        _ => value.clone(),
    })
}
