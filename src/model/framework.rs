//! The frameworks under test, and how their names are spelled.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Framework {
    Torch,
    Tensorflow,
}

impl Framework {
    pub(crate) const ALL: [Self; 2] = [Self::Torch, Self::Tensorflow];

    /// The module that scripts import.
    pub(crate) fn module(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Tensorflow => "tensorflow",
        }
    }

    /// The package that pip has for a machine without an accelerator.
    pub(crate) fn cpu_package(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Tensorflow => "tensorflow-cpu",
        }
    }

    /// The first part of every API name.
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Tensorflow => "tf",
        }
    }

    /// The import-time switch whose default depends on the processor. It is always set, and written
    /// into reproducers, so that they do the same on a maintainer's machine.
    pub(crate) fn kernel_switch(self) -> Option<&'static str> {
        (self == Self::Tensorflow).then_some("TF_ENABLE_ONEDNN_OPTS")
    }

    /// The settings that hold where a report asks for no others.
    pub(crate) fn settings(self) -> Settings {
        self.kernel_switch().into_iter().map(|switch| (switch.to_owned(), "0".to_owned())).collect()
    }

    pub(crate) fn of_api(name: &str) -> Option<Self> {
        let root = name.split('.').next()?;
        Self::ALL.into_iter().find(|framework| framework.prefix() == root)
    }

    /// The framework that a distribution such as `tensorflow-cpu` or `tf-nightly` installs.
    pub(crate) fn of_package(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace('_', "-");
        if name == "torch" || name.starts_with("torch-nightly") {
            Some(Self::Torch)
        } else if name.contains("tensorflow") || name.starts_with("tf-nightly") {
            Some(Self::Tensorflow)
        } else {
            None
        }
    }

    /// The API name for an import path, or `None` if the path is in no framework.
    pub(crate) fn api_name(path: &str) -> Option<String> {
        const SPELLINGS: [(&str, &str); 7] = [
            ("tensorflow.compat.v2.", "tf."),
            ("tf.compat.v2.", "tf."),
            ("tensorflow.python.keras.", "tf.keras."),
            ("tensorflow.", "tf."),
            ("keras.", "tf.keras."),
            ("tf.", "tf."),
            ("torch.", "torch."),
        ];
        SPELLINGS.iter().find_map(|(from, to)| Some(format!("{to}{}", path.strip_prefix(from)?)))
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.module())
    }
}
