//! A trial as Python. What the lab runs and what a reproducer holds both come from here.

use super::literal::{Literals, dotted, string};
use crate::model::{Arg, Call, Follow, Form, Framework, Holder, Mode, Pass, Setup, Trial, Value, leaf};

/// How often a repeated trial makes its call.
pub(crate) const REPEATS: usize = 20;

#[derive(Debug, PartialEq)]
pub(crate) enum Program {
    /// Built from data. `setup` makes the arguments and `action` makes the call.
    Parts { imports: String, setup: String, action: String },
    /// The report's own script, around the focus call.
    Whole(String),
}

pub(crate) fn program(trial: &Trial) -> Program {
    if let Some(check) = &trial.check {
        return super::check::checked(trial, check);
    }
    let literals = Literals { framework: trial.framework, device: trial.mode.device.as_deref() };
    if let Setup::Whole(script) = &trial.setup {
        return Program::Whole(script.clone());
    }
    if let Setup::Script { before, after, expressions } = &trial.setup {
        let mut unused: Vec<&(Value, String)> = expressions.iter().collect();
        let call = invocation(&trial.focus, literals, &mut |arg| match unused
            .iter()
            .position(|(value, _)| *value == arg.value)
        {
            Some(at) => unused.remove(at).1.clone(),
            None => literals.value(&arg.value),
        });
        return Program::Whole(with_imports(
            &format!("{before}{call}{after}"),
            &imports(trial.framework, &Mode::default(), &call),
        ));
    }

    let mut setup = Vec::new();
    let mut variables: Vec<(String, &Value)> = Vec::new();
    let mut call = invocation(&trial.focus, literals, &mut |arg| {
        let literal = literals.value(&arg.value);
        if arg.value.tensors().is_empty() && !matches!(arg.value, Value::Made(..)) {
            return literal;
        }
        let name = variable_name(&arg.name, &variables);
        setup.push(format!("{name} = {literal}"));
        variables.push((name.clone(), &arg.value));
        name
    });
    let named = |wanted: &dyn Fn(&Value) -> bool| {
        let names: Vec<&str> =
            variables.iter().filter(|(_, value)| wanted(value)).map(|(name, _)| name.as_str()).collect();
        names.join(", ")
    };
    if trial.mode.compiled {
        let inputs = named(&|_| true);
        call = match trial.framework {
            Framework::Torch => format!("torch.compile(lambda {inputs}: {call})({inputs})"),
            Framework::Tensorflow => format!("tf.function(lambda {inputs}: {call}, jit_compile=True)({inputs})"),
        };
    }
    let action = match (trial.follow, trial.framework) {
        (Follow::Nothing, _) => format!("result = {call}"),
        (Follow::Backward, Framework::Torch) => {
            format!("result = {call}\n(result[0] if isinstance(result, tuple) else result).sum().backward()")
        }
        (Follow::Backward, Framework::Tensorflow) => {
            let watched = named(&|value| {
                value.tensor().is_some_and(|tensor| tensor.is_floating() && tensor.holder == Holder::Tensor)
            });
            format!(
                "with tf.GradientTape() as tape:\n    tape.watch([{watched}])\n    result = {call}\ntape.gradient(result, [{watched}])"
            )
        }
    };
    let setup = setup.join("\n");
    Program::Parts { imports: imports(trial.framework, &trial.mode, &format!("{setup}{action}")), setup, action }
}

/// Two calls in short, with the first one's argument names for the tensors of both.
pub(crate) fn sketch(source: &Call, target: &Call, framework: Framework) -> [String; 2] {
    fn spelled(call: &Call, source: &Call, literals: Literals) -> String {
        invocation(call, literals, &mut |arg| {
            let named = source.args.iter().filter(|own| own.value == arg.value).max_by_key(|own| own.name == arg.name);
            match (named, &arg.value) {
                (Some(own), _) => own.name.clone(),
                (_, Value::Made(inner, _)) => spelled(inner, source, literals),
                (_, Value::Weight(_, name)) => format!("module.{name}"),
                _ if !arg.value.tensors().is_empty() => arg.name.clone(),
                _ => literals.value(&arg.value),
            }
        })
    }
    [source, target].map(|call| spelled(call, source, Literals { framework, device: None }))
}

/// The call as one expression, with each argument spelled by `spell`.
pub(super) fn invocation<'c>(call: &'c Call, literals: Literals, spell: &mut dyn FnMut(&'c Arg) -> String) -> String {
    let mut lists: [Vec<String>; 2] = Default::default();
    for arg in &call.args {
        let value = spell(arg);
        lists[usize::from(!arg.init)].push(match arg.pass {
            Pass::Position => value,
            Pass::Keyword if is_identifier(&arg.name) => format!("{}={value}", arg.name),
            // Such as the `from` of `Tensor.uniform_`.
            Pass::Keyword => format!("**{{{}: {value}}}", string(&arg.name)),
            Pass::Spread => format!("*{value}"),
        });
    }
    let [init, args] = lists;
    let api = dotted(&call.api);
    match (call.form, args.split_first()) {
        (Form::Method, Some((receiver, rest))) => {
            let is_simple = receiver.ends_with(')') || dotted(receiver) == receiver;
            let receiver = if is_simple { receiver.clone() } else { format!("({receiver})") };
            format!("{receiver}.{}({})", leaf(api), rest.join(", "))
        }
        (Form::Module, _) => {
            let device = call.tensors().iter().find_map(|tensor| tensor.device.as_deref()).or(literals.device);
            let moved = device
                .filter(|_| literals.framework == Framework::Torch)
                .map(|device| format!(".to({})", string(device)));
            format!("{api}({}){}({})", init.join(", "), moved.unwrap_or_default(), args.join(", "))
        }
        _ => format!("{api}({})", args.join(", ")),
    }
}

fn is_identifier(name: &str) -> bool {
    const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
        finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
    dotted(name) == name && !name.contains('.') && KEYWORDS.split(' ').all(|keyword| keyword != name)
}

pub(super) fn variable_name(argument: &str, taken: &[(String, &Value)]) -> String {
    let reserved = [
        "torch", "tf", "np", "float", "complex", "range", "tuple", "type", "str", "result", "tape", "error", "signal",
        "None", "out", "scipy",
    ];
    let mut name = if argument == "self" { "receiver".to_owned() } else { dotted(argument).replace('.', "_") };
    if !is_identifier(&name) || reserved.contains(&name.as_str()) {
        name += "_";
    }
    while taken.iter().any(|(other, _)| *other == name) {
        name += "_";
    }
    name
}

pub(super) fn imports(framework: Framework, mode: &Mode, code: &str) -> String {
    let settings = &mode.settings;
    let mut lines = Vec::new();
    if !settings.is_empty() {
        lines.push("import os".to_owned());
        lines.extend(settings.iter().map(|(name, value)| format!("os.environ[{}] = {}", string(name), string(value))));
    }
    lines.extend(code.contains("np.").then(|| "import numpy as np".to_owned()));
    lines.push(match framework {
        Framework::Torch => "import torch".to_owned(),
        Framework::Tensorflow => "import tensorflow as tf".to_owned(),
    });
    lines.extend(mode.plugins.iter().map(|plugin| format!("import {}", dotted(plugin))));
    lines.join("\n")
}

/// A script's `from __future__` lines, which must stay first, and the rest.
pub(crate) fn split_future(script: &str) -> (String, String) {
    let (future, rest): (Vec<&str>, Vec<&str>) = script.lines().partition(|line| line.starts_with("from __future__"));
    (future.join("\n"), rest.join("\n"))
}

fn with_imports(script: &str, imports: &str) -> String {
    if imports.lines().filter(|line| line.starts_with("import")).all(|line| script.lines().any(|other| other == line)) {
        return script.to_owned();
    }
    let (future, rest) = split_future(script);
    format!("{future}\n{imports}\n{rest}\n").trim_start().to_owned()
}
