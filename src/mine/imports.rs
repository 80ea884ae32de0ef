//! The imports that a script takes for granted, and the settings that must precede them.

use crate::model::Settings;
use crate::pattern;
use crate::syntax::{Script, is_builtin, is_standard_module, root};

const CONVENTIONS: [(&str, &str); 23] = [
    ("torch", "import torch"),
    ("th", "import torch as th"),
    ("nn", "from torch import nn"),
    ("F", "import torch.nn.functional as F"),
    ("optim", "from torch import optim"),
    ("Tensor", "from torch import Tensor"),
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
        return (!is_keras_guess || uses_keras(script)).then(|| (*statement).to_owned());
    }
    if ["List", "Dict", "Tuple", "Optional", "Union", "Any", "Callable", "NamedTuple"].contains(&name) {
        return Some(format!("from typing import {name}"));
    }
    if pattern!(r"^(Layer|Input|Dense|Flatten|Dropout|Activation|Reshape|LSTM|GRU|\w+(Normalization|[1-3]D))$")
        .is_match(name)
    {
        return uses_keras(script).then(|| format!("from tensorflow.keras.layers import {name}"));
    }
    let as_module = script.references.iter().any(|(_, dotted)| root(dotted) == name && dotted != name);
    (as_module && is_standard_module(name)).then(|| format!("import {name}"))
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

/// The framework switches that the script sets. They are passed to an import outside the sandbox,
/// so only plain words pass: nothing that could name a path.
pub(super) fn settings(script: &Script) -> Settings {
    let assignment = pattern!(
        r#"(?m)^[ \t]*(?:os\.)?(?:environ\[|environ\.setdefault\(|putenv\()\s*["']((?:TF|XLA|ATEN|TORCH|PYTORCH|ONEDNN|DNNL|MKL)[A-Z0-9_]*)["']\s*(?:\]\s*=|,)\s*["']([-A-Za-z0-9_=, ]{0,100})["']"#
    );
    (assignment.captures_iter(&script.source))
        .map(|found| (found[1].to_owned(), found[2].to_owned()))
        .filter(|(name, _)| !name.contains("LOG"))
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
