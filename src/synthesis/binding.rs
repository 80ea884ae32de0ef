//! Gives a recorded call's arguments their names, and puts named values back in calling order.

use crate::model::{Api, Arg, Call, Form, Kind, Param, Pass, Passing, Signature, Value};

/// The call under `api`'s own name. If no signature fits, positions stand in for names.
pub(crate) fn bind(call: &Call, api: &Api) -> Call {
    let fitting = api.signatures.iter().filter_map(|signature| Some((signature, named(call, signature)?)));
    let misfits = |(signature, values): &(&Signature, Vec<(String, Value)>)| {
        let misfit =
            |(name, value): &&(String, Value)| signature.param(name).is_none_or(|param| !accepts(param.kind, value));
        values.iter().filter(misfit).count()
    };
    if let Some((signature, mut values)) = fitting.min_by_key(misfits) {
        let is_implied = |name: &str, value: &Value| {
            let implied = |param: &Param| name == "name" || param.default.as_ref().unwrap_or(&Value::None) == value;
            signature
                .param(name)
                .is_some_and(|param| param.optional && param.passing != Passing::Position && implied(param))
        };
        values.retain(|(name, value)| !is_implied(name, value));
        let mut bound = arrange(api, signature, values);
        // A keyword that the signature does not list stays on its side of a module.
        for arg in &mut bound.args {
            arg.init |= call.args.iter().any(|given| given.init && given.name == arg.name);
        }
        return bound;
    }
    let name = |at: usize, arg: &Arg| if arg.name.is_empty() { format!("arg{at}") } else { arg.name.clone() };
    let args = call.args.iter().enumerate().map(|(at, arg)| Arg { name: name(at, arg), ..arg.clone() });
    Call { api: api.name.clone(), form: api.form, args: args.collect() }
}

/// The signature that a bound call follows.
pub(crate) fn signature_of<'a>(call: &Call, api: &'a Api) -> Option<&'a Signature> {
    let faults = |signature: &&Signature| {
        let misfit = |arg: &&Arg| signature.param(&arg.name).is_none_or(|param| !accepts(param.kind, &arg.value));
        let unmet = |param: &&Param| !param.optional && call.value(&param.name).is_none();
        call.args.iter().filter(misfit).count() + signature.params.iter().filter(unmet).count()
    };
    api.signatures.iter().min_by_key(faults)
}

fn accepts(kind: Kind, value: &Value) -> bool {
    match (kind, Kind::of(value)) {
        (Kind::Any, _) | (_, Kind::Any) | (Kind::Float | Kind::Ints, Kind::Int) | (Kind::Floats, Kind::Ints) => true,
        (wanted, given) => wanted == given,
    }
}

fn named(call: &Call, signature: &Signature) -> Option<Vec<(String, Value)>> {
    let mut values: Vec<(String, Value)> = Vec::new();
    for init in [true, false] {
        let (keywords, positional): (Vec<&Arg>, Vec<&Arg>) =
            call.args.iter().filter(|arg| arg.init == init).partition(|arg| arg.pass == Pass::Keyword);
        let stage: Vec<&Param> = signature.params.iter().filter(|param| param.init == init).collect();
        // TensorFlow's own code passes by position what `tf.raw_ops` takes only by keyword.
        let takes_position = |param: &&&Param| param.passing != Passing::Keyword || call.api.contains(".raw_ops.");
        let slots: Vec<&&Param> = stage.iter().filter(takes_position).collect();
        let mut given = positional.iter().map(|arg| arg.value.clone()).peekable();
        for (at, param) in slots.iter().enumerate() {
            let Some(next) = given.peek() else { break };
            // As in `x.view(2, 3)`.
            let gathers = param.kind == Kind::Ints
                && at + 1 == slots.len()
                && positional.len() > slots.len()
                && Kind::of(next) == Kind::Int;
            let value = if gathers || param.passing == Passing::Rest {
                Value::List(given.by_ref().collect())
            } else {
                given.next()?
            };
            values.push((param.name.clone(), value));
        }
        if given.next().is_some() {
            return None;
        }
        values.extend(keywords.iter().map(|arg| (arg.name.clone(), arg.value.clone())));
    }
    let is_given = |param: &Param| values.iter().any(|(name, _)| *name == param.name);
    // A module whose constructor failed was never given its input.
    let never_called = call.form == Form::Module && call.args.iter().all(|arg| arg.init);
    signature
        .params
        .iter()
        .all(|param| param.optional || is_given(param) || (never_called && !param.init))
        .then_some(values)
}

/// Required arguments go by position, as far as they can, and options by keyword.
pub(crate) fn arrange(api: &Api, signature: &Signature, mut values: Vec<(String, Value)>) -> Call {
    let mut args = Vec::new();
    for init in [true, false] {
        let stage = || signature.params.iter().filter(|param| param.init == init);
        let is_given = |param: &Param| values.iter().any(|(name, _)| *name == param.name);
        let needs_positions = stage().any(|param| {
            matches!(param.passing, Passing::Rest | Passing::Position) && param.optional && is_given(param)
        });
        let mut in_order = true;
        for param in stage() {
            let Some(at) = values.iter().position(|(name, _)| *name == param.name) else {
                in_order = false;
                continue;
            };
            let (name, value) = values.remove(at);
            let pass = match param.passing {
                Passing::Rest if value.items().is_some() => Pass::Spread,
                Passing::Rest | Passing::Position => Pass::Position,
                Passing::Either if in_order && (needs_positions || !param.optional) => Pass::Position,
                Passing::Either | Passing::Keyword => Pass::Keyword,
            };
            in_order &= pass == Pass::Position;
            args.push(Arg { name, value, pass, init });
        }
    }
    args.extend(values.into_iter().map(|(name, value)| Arg { name, value, pass: Pass::Keyword, init: false }));
    Call { api: api.name.clone(), form: api.form, args }
}
