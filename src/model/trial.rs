//! What the engines run and witnesses judge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Call, Check, Framework, Value, is_default};

/// Environment variables that the framework reads when it is imported.
pub(crate) type Settings = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub framework: Framework,
    #[serde(default, skip_serializing_if = "is_default")]
    pub setup: Setup,
    pub focus: Call,
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow: Follow,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// Make the call many times, because heap corruption rarely shows at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeated: bool,
    /// What to ask about the result. Without one, only the way that the call ends is judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Check>,
}

impl Trial {
    pub(crate) fn new(framework: Framework, focus: Call) -> Self {
        Self {
            framework,
            setup: Setup::Values,
            focus,
            follow: Follow::Nothing,
            mode: Mode { settings: framework.settings(), ..Mode::default() },
            repeated: false,
            check: None,
        }
    }

    /// The same trial around another call.
    pub(crate) fn around(&self, focus: Call) -> Self {
        Self { focus, ..self.clone() }
    }

    pub(crate) fn checked_by(&self, check: Option<Check>) -> Self {
        Self { check, ..self.clone() }
    }

    /// The kind of accelerator that it computes on, if any.
    pub(crate) fn accelerator(&self) -> Option<&str> {
        let compared = if let Some(Check::Device(device)) = &self.check { Some(&**device) } else { None };
        let placed = self.focus.tensors().into_iter().filter_map(|tensor| tensor.device.as_deref());
        placed.chain(self.mode.device.as_deref()).chain(compared).find(|kind| !["cpu", "meta"].contains(kind))
    }

    /// Whether it is timed, so that nothing else of ours may run beside it.
    pub(crate) fn is_timed(&self) -> bool {
        matches!(self.check, Some(Check::Time { .. }))
    }

    /// Whether memory is hurt or grows, and whether that shows, depends on what ran before it.
    pub(crate) fn depends_on_the_heap(&self) -> bool {
        self.repeated || matches!(self.check, Some(Check::Peak { .. } | Check::Growth(_)))
    }

    pub(crate) fn compiles(&self) -> bool {
        self.mode.compiled || matches!(self.check, Some(Check::Compiled | Check::CompiledRefusal))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setup {
    /// Build the focus call's arguments from their data, making the earlier calls that they name.
    #[default]
    Values,
    /// The report's own statements, with the focus call put between `before` and `after`.
    Script {
        before: String,
        after: String,
        /// The script's own expression for each argument of the call that stood there.
        expressions: Vec<(Value, String)>,
    },
    /// The report's script as it is, where no one call is to blame. The focus only names an API.
    Whole(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Follow {
    #[default]
    Nothing,
    Backward,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mode {
    /// Where tensors that name no device go; `None` is the CPU.
    pub device: Option<String>,
    /// Under Inductor or XLA: the focus call is compiled, or the report's script compiles it.
    pub compiled: bool,
    pub settings: Settings,
    /// Modules that are imported after the framework, such as a vendor's back end.
    #[serde(skip_serializing_if = "is_default")]
    pub plugins: Vec<String>,
}
