//! The imports that a script takes for granted, and the settings that must precede them.

use crate::model::Settings;
use crate::pattern;
use crate::syntax::{Script, is_builtin, is_standard_module, root};

const CONVENTIONS: &[(&str, &str)] = &[
    ("torch", "import torch"),
    ("th", "import torch as th"),
    ("nn", "from torch import nn"),
    ("F", "import torch.nn.functional as F"),
    ("optim", "from torch import optim"),
    ("Tensor", "from torch import Tensor"),
    ("Parameter", "from torch.nn import Parameter"),
    ("Variable", "from torch.autograd import Variable"),
    ("gradcheck", "from torch.autograd import gradcheck"),
    ("fwAD", "import torch.autograd.forward_ad as fwAD"),
    ("vmap", "from torch.func import vmap"),
    ("jvp", "from torch.func import jvp"),
    ("vjp", "from torch.func import vjp"),
    ("jacrev", "from torch.func import jacrev"),
    ("jacfwd", "from torch.func import jacfwd"),
    ("Dim", "from torch.export import Dim"),
    ("export", "from torch.export import export"),
    ("dynamo", "import torch._dynamo as dynamo"),
    ("make_fx", "from torch.fx.experimental.proxy_tensor import make_fx"),
    ("FakeTensorMode", "from torch._subclasses import FakeTensorMode"),
    ("assert_close", "from torch.testing import assert_close"),
    ("DataLoader", "from torch.utils.data import DataLoader"),
    ("pytest", "import pytest"),
    ("dataclass", "from dataclasses import dataclass"),
    ("deepcopy", "from copy import deepcopy"),
    ("OrderedDict", "from collections import OrderedDict"),
    ("defaultdict", "from collections import defaultdict"),
    ("namedtuple", "from collections import namedtuple"),
    ("tf", "import tensorflow as tf"),
    ("tensorflow", "import tensorflow"),
    ("tnp", "import tensorflow.experimental.numpy as tnp"),
    ("keras", "from tensorflow import keras"),
    ("layers", "from tensorflow.keras import layers"),
    ("Sequential", "from tensorflow.keras import Sequential"),
    ("Model", "from tensorflow.keras import Model"),
    ("Path", "from pathlib import Path"),
    ("partial", "from functools import partial"),
    ("K", "from tensorflow.keras import backend as K"),
    ("np", "import numpy as np"),
    ("numpy", "import numpy"),
    ("scipy", "import scipy"),
    ("plt", "import matplotlib.pyplot as plt"),
    ("pd", "import pandas as pd"),
    ("nan", "from math import nan"),
    ("inf", "from math import inf"),
];

/// The usual import for a name that the script reads but never binds.
pub(super) fn conventional(script: &Script, name: &str) -> Option<String> {
    if let Some((_, statement)) = CONVENTIONS.iter().find(|(known, _)| *known == name) {
        let is_keras_guess = name.len() > 1 && name.starts_with(char::is_uppercase) && statement.contains("keras");
        let is_torch_guess = statement.starts_with("from torch.");
        let is_misplaced = if is_keras_guess { !uses_keras(script) } else { is_torch_guess && uses_keras(script) };
        return (!is_misplaced).then(|| (*statement).to_owned());
    }
    if ["List", "Dict", "Tuple", "Optional", "Union", "Any", "Callable", "NamedTuple"].contains(&name) {
        return Some(format!("from typing import {name}"));
    }
    if pattern!(r"^(Layer|Input|Dense|Flatten|Dropout|Activation|Reshape|LSTM|GRU|\w+(Normalization|[1-3]D))$")
        .is_match(name)
    {
        return uses_keras(script).then(|| format!("from tensorflow.keras.layers import {name}"));
    }
    let as_module = || script.references.iter().any(|(_, dotted)| root(dotted) == name && dotted != name);
    (is_standard_module(name) && as_module()).then(|| format!("import {name}"))
}

fn uses_keras(script: &Script) -> bool {
    pattern!(r"\b(tf|tensorflow|keras)\b").is_match(&script.source)
}

pub(super) fn free_names(script: &Script) -> impl Iterator<Item = &str> {
    script.used().into_iter().filter(|name| !script.bound.contains(*name) && !is_builtin(name))
}

pub(super) fn missing(script: &Script) -> Vec<String> {
    free_names(script).filter_map(|name| conventional(script, name)).collect()
}

/// Whether a variable is a framework's switch. Those are passed to an import outside the sandbox,
/// so only plain words pass: nothing that could name a path.
pub(super) fn is_setting(name: &str, value: &str) -> bool {
    pattern!(r"^(TF|XLA|ATEN|TORCH|PYTORCH|ONEDNN|DNNL|MKL|OMP_NUM)[A-Z0-9_]*$").is_match(name)
        && pattern!(r"^[-A-Za-z0-9_=, ]{0,100}$").is_match(value)
        && !name.contains("LOG")
}

/// The framework switches that the script sets.
pub(super) fn settings(script: &Script) -> Settings {
    let assignment = pattern!(
        r#"(?m)^[ \t]*(?:os\.)?(?:environ\[|environ\.setdefault\(|putenv\()\s*["'](\w+)["']\s*(?:\]\s*=|,)\s*["']([^"'\n]*)["']"#
    );
    (assignment.captures_iter(&script.source))
        .filter(|found| is_setting(&found[1], &found[2]))
        .map(|found| (found[1].to_owned(), found[2].to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_could_name_a_path_is_not_passed_on() {
        let script = Script::parse(
            "os.environ['TF_ENABLE_ONEDNN_OPTS'] = '1'\nos.environ['XLA_FLAGS'] = '--xla_dump_to=/x'\nos.environ['LD_PRELOAD'] = 'x'\n",
        );
        assert_eq!(settings(&script), Settings::from([("TF_ENABLE_ONEDNN_OPTS".into(), "1".into())]));
    }
}
