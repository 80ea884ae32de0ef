//! A script's twin run as Python: once as it is and once without its compiler, compared as data.

use minijinja::context;

use super::literal::block;
use super::python::{Program, imports};
use super::template::fill;
use crate::model::{Framework, Trial};

const MODULES: &str = "collections contextlib ctypes functools importlib inspect io itertools json os pathlib pickle random re runpy signal sys tempfile traceback types";

/// With `finds_stage` it judges nothing, and raises `Answer` with the stage and the pass.
pub(crate) fn program(trial: &Trial, script: &str, finds_stage: bool) -> Program {
    let framework = trial.framework;
    let own_imports = match framework {
        Framework::Torch => {
            "from torch.autograd import forward_ad\nfrom torch.utils._pytree import tree_flatten, tree_map"
        }
        Framework::Tensorflow => {
            "from tensorflow.python.eager import context\nfrom tensorflow.python.framework import op_callbacks"
        }
    };
    let values = context! {
        script => block(script), torch => framework == Framework::Torch, device => trial.accelerator(), finds_stage,
    };
    let parts = ["record", framework.module(), "compare"].into_iter().chain(finds_stage.then_some("stage"));
    let code: Vec<String> = parts.map(|part| fill(&format!("twin/{part}"), values.clone()).trim().to_owned()).collect();
    let classes = "\nclass Objection(Exception):\n    pass\n\n\nclass Undecided(Exception):\n    pass";
    let modules: String = MODULES.split(' ').map(|module| format!("import {module}\n")).collect();
    Program::Parts {
        imports: format!("{modules}{}\n{own_imports}", imports(framework, &trial.mode, "np.")),
        setup: format!("{classes}\n\n\n{}\n", code.join("\n\n\n")),
        action: "check()".to_owned(),
    }
}
