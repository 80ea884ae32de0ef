//! What Rust asks of a forked child, and what the child reports. One JSON object a line.

use serde::{Deserialize, Serialize};

use crate::model::{Call, Exception, Form, Transform, Value};

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Job<'a> {
    /// Run a script in the forked interpreter.
    Script {
        source: String,
        record: Option<&'a Recording>,
        /// Report the exceptions that it catches too.
        watch: bool,
    },
    /// Record a script as a program, or else each call that its twin run makes to a compiled function.
    Program {
        source: String,
        record: &'a Recording,
        whole: bool,
    },
    /// Run a script in a new interpreter.
    Fresh {
        source: String,
    },
    Batch {
        /// Runs once, before recording starts.
        prelude: &'a str,
        snippets: &'a [&'a Snippet],
        record: Option<&'a Recording>,
    },
    Cases {
        /// From `render::wire`. They go in the file `cases`, which the child reads a line at a time.
        #[serde(skip)]
        cases: &'a [&'a str],
        /// The CPU time for each call.
        seconds: f64,
        /// The same for a call on an accelerator.
        device_seconds: f64,
        /// The wall time after which the other cases are left.
        stop_after: f64,
        /// The part of the accelerator's memory that it may take, if any call runs there.
        device_share: Option<f64>,
    },
    Catalogue {},
}

impl Job<'_> {
    pub(crate) fn script(source: impl Into<String>) -> Self {
        Self::Script { source: source.into(), record: None, watch: false }
    }
}

/// Which calls to record as data.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Recording {
    pub apis: Vec<(String, Form)>,
    /// How many differently shaped calls to keep from each place.
    pub quota: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct Snippet {
    pub setup: String,
    /// Runs before the steps, and may fail. It takes one-time initialisation out of a trace.
    pub warm_up: String,
    /// Each runs even if the one before it raised.
    pub steps: Vec<String>,
    pub trace: Option<Trace>,
    /// Snippets of one group are alternatives: the rest are skipped once one returns, or when
    /// they keep killing their child.
    pub group: Option<usize>,
}

/// What to collect while a snippet's steps run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trace {
    Native,
    Operators,
    Kernels,
    /// The operators, with what a compiler decomposes and lowers them to.
    Lowerings,
}

/// A report's code can forge these, so they decide nothing beyond its own case.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Forked(i32),
    Confined(()),
    /// A snippet begins.
    Start(usize),
    /// Its set-up is over.
    Built(()),
    /// A script or snippet is over.
    Done(Option<Exception>),
    /// An exception passes through a script.
    Raised(Raised),
    /// A Python that the script started has crashed.
    ChildCrashed {
        source: String,
        arguments: Vec<String>,
    },
    /// A recorded call begins. Its arguments are left out if they repeat earlier ones.
    Enter {
        site: Option<usize>,
        call: Option<Call>,
    },
    /// It ends, by returning or not.
    Leave(bool),
    /// A program begins.
    Function {
        #[serde(default)]
        numbers: Vec<Value>,
        #[serde(default)]
        transform: Transform,
    },
    /// Its next step begins.
    Step {
        call: Call,
        scope: Option<Call>,
        is_operator: bool,
    },
    /// The step has returned these slots, or for `None` has only read something.
    Results(Option<Vec<(Option<usize>, usize)>>),
    /// The program has returned these slots.
    Returned(Vec<usize>),
    TooLong(()),
    Api(serde_json::Value),
    /// The operators or kernels that a snippet ran.
    Context(Vec<String>),
    /// A case's next call is over, after so many seconds.
    Reply(Reply, f64),
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Raised {
    pub error: Exception,
    /// The exceptions that it was raised from.
    pub causes: Vec<Exception>,
    /// A `raise` or an `assert` of the script's own began it.
    pub is_own: bool,
    /// Native code began it or one of its causes.
    pub is_native: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    Returned(Facts),
    Raised(Exception),
    /// Its arguments could not be built.
    Unbuilt(()),
}

/// About a call's first result.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    /// Or the type, of what is no tensor.
    pub dtype: String,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    /// With the result of the case's first call, where the two can be compared.
    pub agrees: Option<bool>,
    /// It is not on the step's device, and so may not have been computed there.
    pub is_elsewhere: bool,
}

impl Facts {
    pub(crate) fn is_tensor(&self) -> bool {
        crate::pattern!(r"(^|\.)(bool|[a-z]+\d+\w*)$").is_match(&self.dtype)
    }

    pub(crate) fn is_impossible(&self) -> bool {
        self.shape.iter().chain(&self.strides).any(|number| *number < 0)
    }
}

/// One call that a recording saw.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Recorded {
    /// The index of its call site in an instrumented script.
    pub site: Option<usize>,
    pub call: Call,
    /// False if it raised, or was in flight when the process ended.
    pub returned: bool,
}

/// The recorded calls among `events`, in the order in which they began.
pub(crate) fn recorded(events: impl IntoIterator<Item = Event>) -> Vec<Recorded> {
    let mut calls: Vec<Recorded> = Vec::new();
    let mut open = Vec::new();
    for event in events {
        match event {
            Event::Enter { site, call: Some(call) } => {
                open.push(Some(calls.len()));
                calls.push(Recorded { site, call, returned: false });
            }
            Event::Enter { site, call: None } => {
                let latest = calls.iter().rposition(|earlier| earlier.site == site);
                latest.into_iter().for_each(|at| calls[at].returned = false);
                open.push(latest);
            }
            Event::Leave(returned) => open.pop().flatten().into_iter().for_each(|at| calls[at].returned = returned),
            _ => {}
        }
    }
    calls
}
