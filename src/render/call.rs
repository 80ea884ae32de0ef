//! One call as Python, on its own or in its script.

use super::source::{Source, imports, placed, variable_name, with_imports};
use crate::literal::{Literals, invocation};
use crate::model::{Follow, Holder, Mode, Trial, Value};

pub(super) fn literals(trial: &Trial) -> Literals<'_> {
    Literals { framework: trial.framework, device: trial.mode.device.as_deref() }
}

pub(super) fn alone(trial: &Trial) -> Source {
    let (literals, mut setup) = (literals(trial), Vec::new());
    let mut variables: Vec<(String, &Value)> = Vec::new();
    let call = invocation(&trial.focus, literals, &mut |arg| {
        let literal = literals.value(&arg.value);
        if arg.value.tensors().is_empty() && !matches!(arg.value, Value::Made(..)) {
            return literal;
        }
        let name = variable_name(&arg.name, &variables);
        setup.push(format!("{name} = {literal}"));
        variables.push((name.clone(), &arg.value));
        name
    });
    let is_watched = |value: &Value| value.tensor().is_some_and(|it| it.is_floating() && it.holder == Holder::Tensor);
    let watched: Vec<&str> = variables.iter().filter(|(_, value)| is_watched(value)).map(|(name, _)| &**name).collect();
    let action = match trial.follow {
        Follow::Nothing => format!("result = {call}"),
        Follow::Backward => (trial.framework.profile().backward)(&call, &watched.join(", ")),
    };
    let (setup, action) = (placed(trial, &setup.join("\n")), placed(trial, &action));
    Source::Parts { imports: imports(trial.framework, &trial.mode, &format!("{setup}{action}")), setup, action }
}

/// An argument that the script's own call had is spelled as it was there.
pub(super) fn in_script(trial: &Trial, before: &str, after: &str, expressions: &[(Value, String)]) -> Source {
    let (literals, mut unused) = (literals(trial), Vec::from_iter(expressions));
    let call =
        invocation(&trial.focus, literals, &mut |arg| match unused.iter().position(|(value, _)| *value == arg.value) {
            Some(at) => unused.remove(at).1.clone(),
            None => literals.value(&arg.value),
        });
    Source::Whole(with_imports(&format!("{before}{call}{after}"), &imports(trial.framework, &Mode::default(), &call)))
}
