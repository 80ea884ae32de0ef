//! A piece of Python that a trial becomes, with its imports and its variables' names.

use crate::model::{Framework, Mode, Trial, Value};
use crate::text::python::{dotted, is_identifier, string};

#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// Built from data. `setup` makes the arguments and `action` makes the call.
    Parts { imports: String, setup: String, action: String },
    /// The report's own script, around the focus call.
    Whole(String),
}

impl Source {
    pub(crate) fn into_script(self) -> String {
        match self {
            Self::Parts { imports, setup, action } => format!("{imports}\n{setup}\n{action}\n"),
            Self::Whole(script) => script,
        }
    }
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
    lines.extend(code.contains("zlib.").then(|| "import base64\nimport zlib".to_owned()));
    lines.extend(code.contains("np.").then(|| "import numpy as np".to_owned()));
    lines.push(framework.profile().import.to_owned());
    lines.extend(mode.plugins.iter().map(|plugin| format!("import {}", dotted(plugin))));
    lines.extend(framework.profile().adoption.filter(|_| !mode.plugins.is_empty()).map(str::to_owned));
    lines.join("\n")
}

/// `code`, so that it runs on the trial's device.
pub(super) fn placed(trial: &Trial, code: &str) -> String {
    match trial.mode.device.as_deref().and_then(trial.framework.profile().placement).filter(|_| !code.is_empty()) {
        Some(block) => format!("{block}\n    {}", code.replace('\n', "\n    ")),
        None => code.to_owned(),
    }
}

/// A script's `from __future__` lines, which must stay first, and the rest.
pub(crate) fn split_future(script: &str) -> (String, String) {
    let (future, rest): (Vec<&str>, Vec<&str>) = script.lines().partition(|line| line.starts_with("from __future__"));
    (future.join("\n"), rest.join("\n"))
}

pub(super) fn with_imports(script: &str, imports: &str) -> String {
    if imports.lines().filter(|line| line.starts_with("import")).all(|line| script.lines().any(|other| other == line)) {
        return script.to_owned();
    }
    let (future, rest) = split_future(script);
    format!("{future}\n{imports}\n{rest}\n").trim_start().to_owned()
}
