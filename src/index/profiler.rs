//! The dynamic profiler: runs calls, and collects what they enter.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use rayon::prelude::*;

use super::contexts::Contexts;
use super::groups;
use super::storage::Storage;
use crate::config::ContextKind;
use crate::lab::native::{Anatomy, Function, Probes, plain_name};
use crate::lab::protocol::{Snippet, Trace};
use crate::lab::{Batch, Lab, parallel_map, snippet};
use crate::model::{Arg, Call, Form, Framework, Mode, Pass, Settings, Trial, Value};
use crate::progress;

/// Arming the breakpoints costs each child most of a second.
const CALLS_PER_CHILD: usize = 400;

#[derive(Clone)]
pub(super) struct Profiler {
    /// `None` where operator events stand in for native functions.
    probes: Option<Probes>,
}

type Seen = (Vec<Function>, Vec<String>);

impl Profiler {
    pub(crate) fn open(lab: &Lab, wanted: ContextKind) -> Result<Self> {
        let probes = match wanted {
            ContextKind::Native => Probes::of(&lab.release)?,
            ContextKind::Operator => Err("the configuration asks for it".to_owned()),
        };
        let probes = probes.inspect_err(|why| {
            tracing::warn!("using operator events as context, which are coarser than native functions: {why}")
        });
        let mut profiler = Self { probes: probes.ok() };
        if let Some(probes) = &profiler.probes {
            // Dispatch and allocation would otherwise be most of the stops in every trace.
            let seen = profiler.run(lab, &unrelated_calls(lab.release.framework), &lab.release.framework.settings())?;
            let everywhere =
                seen.into_iter().map(|(functions, _)| HashSet::from_iter(functions)).reduce(|a, b| &a & &b);
            profiler.probes = Some(probes.without(&everywhere.unwrap_or_default()));
        }
        Ok(profiler)
    }

    pub(crate) fn kind(&self) -> ContextKind {
        if self.probes.is_some() { ContextKind::Native } else { ContextKind::Operator }
    }

    fn run(&self, lab: &Lab, snippets: &[Snippet], settings: &Settings) -> Result<Vec<Seen>> {
        let fallback = if self.probes.is_some() { Trace::Native } else { Trace::Operators };
        let snippets: Vec<Snippet> = snippets
            .iter()
            .map(|snippet| Snippet { trace: snippet.trace.or(Some(fallback)), ..snippet.clone() })
            .collect();
        let probes =
            self.probes.as_ref().filter(|_| snippets.iter().any(|snippet| snippet.trace == Some(Trace::Native)));
        let ran =
            lab.batch(&Vec::from_iter(&snippets), Batch { probes, ..Batch::new(settings, lab.time_limit(false)) })?;
        Ok(ran.into_iter().map(|ran| (ran.functions, ran.events)).collect())
    }

    /// What `trial` enters, up to its crash if it crashes. `warm_up` is a harmless call like it.
    pub(crate) fn trace(&self, lab: &Lab, trial: &Trial, warm_up: &Call) -> Result<BTreeSet<String>> {
        let once = |call: &Call| snippet(&Trial { repeated: false, ..trial.around(forward_only(call, None)) });
        let snippets: Vec<Snippet> = [warm_up, &trial.focus].into_iter().filter_map(once).collect();
        let (functions, events) = self.run(lab, &snippets, &trial.mode.settings)?.pop().unwrap_or_default();
        Ok(functions
            .into_iter()
            .filter_map(|function| Some(self.probes.as_ref()?.name(function)))
            .chain(events)
            .collect())
    }

    /// Traces `calls`, each given with its API's place among `apis`, and groups the functions.
    pub(crate) fn contexts(
        &self,
        lab: &Lab,
        storage: &Storage,
        apis: usize,
        calls: &[(usize, &Call)],
    ) -> Result<Contexts> {
        let warmed = |call: &Call, device: Option<String>| {
            let trial = Trial::new(
                lab.release.framework,
                forward_only(call, device.as_deref().filter(|_| !lab.release.framework.profile().places_by_itself)),
            );
            let trace = device.as_ref().map(|_| Trace::Kernels);
            let snippet = snippet(&Trial { mode: Mode { device, ..trial.mode }, ..trial }).unwrap_or_default();
            Snippet { warm_up: snippet.steps.concat(), trace, ..snippet }
        };
        let mut passes = vec![None];
        passes.extend(lab.options.devices.first().map(|device| Some(device.kind.clone())));
        let passes: Vec<Vec<Snippet>> =
            passes.iter().map(|device| calls.iter().map(|(_, call)| warmed(call, device.clone())).collect()).collect();
        let shares: Vec<&[Snippet]> = passes.iter().flat_map(|snippets| snippets.chunks(CALLS_PER_CHILD)).collect();
        let bar = progress::bar("tracing native code", Some(shares.len()));
        let trace = |share| {
            storage
                .step("trace", &share, || self.run(lab, share, &lab.release.framework.settings()))
                .inspect(|_| bar.inc(1))
        };
        let seen: Vec<Seen> = parallel_map(shares, lab.workers(), trace)?.concat();

        let functions: BTreeSet<Function> = seen.iter().flat_map(|(functions, _)| functions).copied().collect();
        let analyse = |function: &Function| {
            let probes = self.probes.as_ref()?;
            Some((*function, (probes.name(*function), probes.anatomy(*function))))
        };
        let analysed: BTreeMap<Function, (String, Anatomy)> = functions.par_iter().filter_map(analyse).collect();
        let kernel_code = kernel_code(lab.release.framework, analysed.values());
        let mut entered = vec![BTreeSet::new(); apis];
        for ((api, _), (functions, events)) in calls.iter().cycle().zip(&seen) {
            let names = functions.iter().filter_map(|function| Some(&analysed.get(function)?.0));
            entered[*api].extend(names.filter(|name| kernel_code.contains(name)).cloned());
            entered[*api].extend(events.iter().map(|event| plain_name(event)));
        }
        let mut contexts = Contexts::new(&entered);
        // The first instance of a template stands for all of them.
        let instances: HashMap<&String, &Anatomy> =
            analysed.values().rev().map(|(name, anatomy)| (name, anatomy)).collect();
        let anatomy = |name: &String| instances.get(name).copied().cloned().unwrap_or_default();
        let anatomies: Vec<Anatomy> = contexts.functions.iter().map(anatomy).collect();
        contexts.leaders = groups::leaders(&anatomies).into_iter().map(|leader| leader as u32).collect();
        Ok(contexts)
    }
}

/// The names among `functions` that do an operator's work. TensorFlow's runtime shares its
/// namespace with the kernels, and how arguments were converted would outweigh what was computed.
/// So there, only what takes a kernel's context counts, and what that calls.
fn kernel_code<'f>(
    framework: Framework,
    functions: impl Iterator<Item = &'f (String, Anatomy)>,
) -> HashSet<&'f String> {
    let mut callees: HashMap<&String, Vec<&String>> = HashMap::new();
    let mut pending = Vec::new();
    for (name, anatomy) in functions {
        callees.entry(name).or_default().extend(&anatomy.callees);
        let is_kernel = name.contains("::functor::") || anatomy.argument_types.contains("tensorflow::OpKernelContext*");
        pending.extend((framework == Framework::Torch || is_kernel).then_some(name));
    }
    let mut reached = HashSet::new();
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            pending.extend(callees.get(name).into_iter().flatten());
        }
    }
    reached
}

/// A module's call with its construction moved to the set-up: initialising weights is the same in
/// all modules, and is not their work.
fn forward_only(call: &Call, device: Option<&str>) -> Call {
    if call.form != Form::Module {
        return call.clone();
    }
    let arg = |name: &str, value| Arg { name: name.into(), value, pass: Pass::Position, init: false };
    let on = |receiver: Call, method: &str, args: Vec<Arg>| {
        let receiver = arg("module", Value::Made(Box::new(receiver), None));
        Call { api: method.into(), form: Form::Method, args: [vec![receiver], args].concat() }
    };
    let stage = |init: bool| {
        call.args.iter().filter(|arg| arg.init == init).map(|arg| Arg { init: false, ..arg.clone() }).collect()
    };
    let mut module = Call { api: call.api.clone(), form: Form::Function, args: stage(true) };
    if let Some(device) = device {
        module = on(module, "to", vec![arg("device", Value::Text(device.into()))]);
    }
    on(module, "__call__", stage(false))
}

/// Calls that share nothing but what every call does.
fn unrelated_calls(framework: Framework) -> Vec<Snippet> {
    let (setup, calls) = framework.profile().unrelated_calls;
    calls
        .map(|call| Snippet {
            setup: setup.into(),
            warm_up: call.into(),
            steps: vec![call.into()],
            ..Snippet::default()
        })
        .into()
}
