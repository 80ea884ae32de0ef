//! What the engines run and witnesses judge.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Call, Check, Framework, Layout, Program, Transform, Value, is_default};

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

    /// The same trial around the step at `focus` of `program`.
    pub(crate) fn of_program(&self, program: Program) -> Self {
        let focus = program.steps[program.focus].call.clone();
        Self { focus, setup: Setup::Program(Box::new(program)), ..self.clone() }
    }

    /// Its calls, with the focus in its place, unless they are a script.
    pub(crate) fn program(&self) -> Option<Program> {
        match &self.setup {
            Setup::Values => Some(Program::of(self.focus.clone())),
            Setup::Program(program) => Some(program.with_focus(&self.focus)),
            Setup::Script { .. } | Setup::Whole(_) => None,
        }
    }

    /// The same trial with its program compiled otherwise.
    pub(crate) fn transformed(&self, change: impl FnOnce(&mut Transform)) -> Self {
        let mut trial = self.clone();
        if let Setup::Program(program) = &mut trial.setup {
            change(&mut program.transform);
        }
        trial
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

    /// What is unusual about the focus call's arguments, in words. One of these is mostly a bug's trigger.
    pub(crate) fn oddities(&self) -> BTreeSet<&'static str> {
        let (call, tensors) = (&self.focus, self.focus.tensors());
        let is_whole = call.dtype().is_some_and(|dtype| dtype.contains("int"));
        let of_scalar = |value: &Value| match *value {
            Value::Float(number) if number.is_nan() => Some("NaN"),
            Value::Float(number) if number.is_infinite() => Some("an infinity"),
            Value::Float(number) if number == 0.0 && number.is_sign_negative() => Some("a negative zero"),
            Value::Float(number) if is_whole && number.fract() != 0.0 => Some("a fraction for an integer dtype"),
            Value::Int(number) if [7, 15, 31, 63].iter().any(|bits| number == -(1 << bits)) => {
                Some("the least integer")
            }
            _ => None,
        };
        let mut found: BTreeSet<_> =
            call.args.iter().flat_map(|arg| arg.value.scalars()).filter_map(of_scalar).collect();
        found.extend(tensors.iter().any(|tensor| tensor.size() == 0).then_some("an empty tensor"));
        found.extend(
            tensors.iter().any(|tensor| matches!(tensor.layout, Layout::Sparse(_))).then_some("a sparse tensor"),
        );
        found
    }

    pub(crate) fn compiles(&self) -> bool {
        self.mode.compiled || self.check == Some(Check::Compiled)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setup {
    /// Build the focus call's arguments from their data, making the earlier calls that they name.
    #[default]
    Values,
    /// Calls as data, in which the focus call takes one step's place.
    Program(Box<Program>),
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

impl Setup {
    pub(crate) fn is_data(&self) -> bool {
        matches!(self, Self::Values | Self::Program(_))
    }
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
    /// The report's script uses a compiler, and so needs more time.
    pub compiled: bool,
    pub settings: Settings,
    /// Modules that are imported after the framework, such as a vendor's back end.
    #[serde(skip_serializing_if = "is_default")]
    pub plugins: Vec<String>,
}
