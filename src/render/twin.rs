//! A twin run as Python: a script as it is and without its transform, compared as data.

use minijinja::context;
use serde::Serialize;

use super::program;
use super::source::{Source, imports};
use crate::model::{Check, Follow, Setup, Trial};
use crate::text::python::{block, string};
use crate::text::template::fill;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Way {
    Compile,
    Export,
    /// Only to see what is refused. It generates no code.
    Trace,
}

const MODULES: &str = "collections contextlib ctypes functools importlib inspect io itertools json os pathlib pickle random re runpy signal sys tempfile traceback types";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task<'a> {
    /// Object to a difference, under the script's own back end or this one.
    Judge(Option<&'a str>),
    /// Raise `Answer` with the stage and the pass.
    FindStage,
    /// Let the worker record each compiled function's calls.
    Record,
    /// Print the members of a joint function that differ.
    Sift,
    /// Put many inputs through graphs of many programs.
    Graphs,
}

pub(crate) fn of(trial: &Trial, task: Task) -> Source {
    match &trial.setup {
        Setup::Whole(script) => around(script, trial, task),
        _ => around(&program::source(std::slice::from_ref(trial), true).into_script(), trial, task),
    }
}

/// For `trials` in one graph. They must share their transform.
pub(crate) fn joint(trials: &[Trial]) -> Source {
    around(&program::source(trials, true).into_script(), &trials[0], Task::Sift)
}

/// For a fuzzer's programs, each with its number and its inputs. They must share their transform.
pub(crate) fn graph(members: &[(usize, &[Trial])], way: Way) -> Source {
    let model = &members[0].1[0];
    let Source::Parts { imports, setup, action } = around("", model, Task::Graphs) else {
        unreachable!("it has parts")
    };
    // torch refuses a backward pass in a fork of a process that has made one.
    let forks = model.framework.profile().compiles_slowly && model.follow != Follow::Backward;
    let values = context! { way, forks, ..program::manner(model) };
    let parts = [
        setup,
        model.framework.profile().graph.fill(values.clone()),
        fill("twin/graphs", values),
        program::members(members),
    ];
    Source::Parts {
        imports: format!("import base64\nimport linecache\nimport mmap\nimport warnings\nimport zlib\n{imports}"),
        setup: parts.join("\n\n"),
        action,
    }
}

fn around(script: &str, trial: &Trial, task: Task) -> Source {
    let profile = trial.framework.profile();
    // A report's script may leave anything behind, so each side gets a fork. Only a process that has not
    // forked can start a device.
    let needs_forks = task == Task::FindStage || (!trial.setup.is_data() && task != Task::Record);
    let harness = profile.harnesses.iter().find(|harness| Some(&harness.check) == trial.check.as_ref());
    let harness = harness.unwrap_or(&profile.harnesses[0]);
    let is_compiler = harness.check == Check::Compiled;
    let values = context! {
        plain => if harness.check == Check::Batched { "a loop" } else { "eager execution" },
        tool => if is_compiler { "the compiler" } else { "the transform" },
        keeps_strides => is_compiler,
        script => block(script),
        in_process => !needs_forks || trial.accelerator().is_some(),
        finds_stage => task == Task::FindStage,
        choices => if let Task::Judge(Some(backend)) = task { format!("backend={}", string(backend)) } else { String::new() },
    };
    let shared = |part: &str| fill(&format!("twin/{part}"), values.clone());
    let mut parts = vec![
        shared("record"),
        profile.twin.fill(values.clone()),
        harness.python.fill(values.clone()),
        shared("compare"),
    ];
    match task {
        Task::Judge(_) | Task::Graphs => {}
        Task::FindStage => parts.extend([profile.stage.fill(values.clone()), shared("stage")]),
        Task::Record => parts.push(shared("program")),
        Task::Sift => parts.push(shared("joint")),
    }
    let code = parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n\n");
    let classes = "\nclass Objection(Exception):\n    pass\n\n\nclass Undecided(Exception):\n    pass";
    let modules: String = MODULES.split(' ').map(|module| format!("import {module}\n")).collect();
    Source::Parts {
        imports: format!("{modules}{}", imports(trial.framework, &trial.mode, "np.")),
        setup: format!("{classes}\n\n\n{code}\n"),
        action: "check()".to_owned(),
    }
}
