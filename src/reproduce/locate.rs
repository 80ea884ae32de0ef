//! Finds the call that really fails, and lifts it out of the script if it fails alone too.

use anyhow::Result;

use super::Examiner;
use super::clearing::Culprit;
use super::record::Recording;
use crate::index::Catalogue;
use crate::lab::protocol::{Job, Recorded, recorded};
use crate::model::{
    Call, Case, Check, Claim, Follow, Form, Mode, Program, Setup, Symptom, Tensor, Transform, Trial, Value, folded,
    leaf,
};
use crate::pattern;
use crate::syntax::{CallSite, Script, Span};
use crate::witness::{Opinion, consult};

/// Differently shaped calls that are kept from one place in the script.
const CALLS_PER_SITE: usize = 16;
/// Calls that are tried alone.
const MOST_SUSPECTS: usize = 8;

/// The framework calls that a script makes.
pub(super) struct Trace {
    pub script: Script,
    /// The latest first, and of those the ones that failed.
    pub calls: Vec<Recorded>,
    /// Those of the API that the report blames.
    pub named: Vec<Recorded>,
    pub in_flight: Option<Recorded>,
    /// What the script printed, with the values of its bare expressions.
    pub output: String,
}

impl Trace {
    pub(super) fn culprit(&self, case: &Case, catalogue: &Catalogue) -> Culprit {
        let Self { script, calls, named, .. } = self;
        // A class, a property, or a function that TorchScript compiles, leaves no call of its own.
        let is_call = |api: &str| script.calls.iter().any(|site| leaf(script.text(&site.callee)) == leaf(api));
        let is_recordable = case.api.as_deref().is_some_and(|api| catalogue.find(api).is_some() && is_call(api))
            && script.scripted.is_empty();
        if named.is_empty() && (is_recordable || (calls.is_empty() && script.scripted.is_empty())) {
            return Culprit::NotCalled;
        }
        let sites: Vec<usize> = named.iter().filter_map(|seen| seen.site).collect();
        let callees: Vec<&str> =
            sites.iter().filter_map(|at| Some(script.text(&script.calls.get(*at)?.callee))).collect();
        let is_left =
            |(at, site): (usize, &CallSite)| !sites.contains(&at) && callees.contains(&script.text(&site.callee));
        // A module that was only built has not been given the input yet.
        let whole: Vec<&Recorded> = named.iter().filter(|seen| is_whole(&seen.call) || !seen.returned).collect();
        match whole.iter().filter(|seen| !seen.returned).count() {
            _ if script.calls.iter().enumerate().any(is_left) => Culprit::PartlyCalled,
            0 => Culprit::AllReturned,
            refused if refused == whole.len() => Culprit::AllRefused,
            _ => Culprit::SomeRefused,
        }
    }
}

#[derive(Default)]
pub(super) struct Located {
    /// The culprit, if the script reached it.
    pub api: Option<String>,
    pub trial: Option<Trial>,
}

impl Examiner<'_> {
    pub(super) fn trace(&self) -> Result<Trace> {
        let script = Script::parse(&self.case.code);
        let catalogue = self.catalogue;
        let job = Job::Script {
            source: instrumented(&script),
            record: Some(&catalogue.recording(CALLS_PER_SITE)),
            watch: false,
        };
        let run = self.lab.run(&job, &self.case.settings, self.lab.time_limit(false))?;
        let mut calls = recorded(run.events);
        calls.retain(|seen| catalogue.find(&seen.call.api).is_some());
        calls.reverse();
        let in_flight = calls.first().filter(|seen| !seen.returned).cloned();
        calls.sort_by_key(|seen| seen.returned);

        let guess = self.case.api.as_deref().unwrap_or("");
        if calls.iter().all(|seen| folded(leaf(&seen.call.api)) != folded(leaf(guess))) {
            calls.extend(self.operator_calls()?);
        }
        let is_guess = |seen: &&Recorded| catalogue.position(&seen.call.api) == catalogue.position(guess);
        // Another form, or an internal name such as `gen_nn_ops.max_pool` for `tf.raw_ops.MaxPool`.
        let is_namesake = |seen: &&Recorded| folded(leaf(&seen.call.api)) == folded(leaf(guess));
        let mut named: Vec<Recorded> = calls.iter().filter(is_guess).cloned().collect();
        if named.is_empty() {
            named.extend(calls.iter().filter(is_namesake).cloned());
        }
        Ok(Trace { script, calls, named, in_flight, output: run.output })
    }

    /// What the script asks for with Python's operators, which have no call site.
    fn operator_calls(&self) -> Result<Vec<Recorded>> {
        let Some(Recording { program, operators, .. }) = self.whole_program()? else { return Ok(Vec::new()) };
        let steps = program.steps.iter().rev().filter(|step| operators.contains(&step.number));
        let steps = steps.filter(|step| self.catalogue.find(&step.call.api).is_some()).take(CALLS_PER_SITE);
        Ok(steps
            .map(|step| Recorded { site: None, call: step.call.unlinked(), returned: !step.has_failed() })
            .collect())
    }

    pub(super) fn locate(&self, trace: &Trace, symptom: Option<&Symptom>) -> Result<Located> {
        let Trace { script, calls, in_flight, .. } = trace;
        let named: Vec<&Recorded> = trace.named.iter().collect();
        let located = |seen: Option<&Recorded>, trial| Located { api: seen.map(|seen| seen.call.api.clone()), trial };

        let Some(symptom) = symptom else {
            let seen = named.iter().find(|seen| is_whole(&seen.call)).or(named.first()).copied();
            // The bug is gone, so nothing tells which surroundings it needs: keep them all.
            return Ok(located(
                seen,
                seen.and_then(|seen| {
                    self.alone(&seen.call, self.case.claim == Claim::Crash && self.speaks_of_memory()).pop()
                }),
            ));
        };
        let recurs = |trial: &Trial| self.shows(trial, symptom);
        // A corrupted heap brings down whatever comes next, so any earlier call may be to blame.
        let bystanders = calls.iter().filter(|seen| !seen.returned || *symptom == Symptom::MemoryFault);
        let mut suspects: Vec<&Recorded> = Vec::new();
        for seen in in_flight.iter().chain(named.iter().copied()).chain(bystanders) {
            suspects.extend((!suspects.contains(&seen) && suspects.len() < MOST_SUSPECTS).then_some(seen));
        }
        for seen in suspects {
            for trial in self.alone(&seen.call, *symptom == Symptom::MemoryFault) {
                if recurs(&trial)? {
                    return Ok(located(Some(seen), Some(trial)));
                }
            }
        }
        if let Some(trial) = (*symptom != Symptom::Hang).then(|| self.failing_program(symptom)).transpose()?.flatten() {
            return Ok(Located { api: Some(trial.focus.api.clone()), trial: Some(trial) });
        }
        // A call that merely runs what came before is not to blame for it.
        let is_driver = |seen: &&Recorded| {
            pattern!(r"\.(backward|grad|gradient|jacobian|fit|predict|convert|save|run|assert\w+|item|numpy)$")
                .is_match(&seen.call.api)
        };
        let failing = in_flight
            .as_ref()
            .filter(|seen| named.is_empty() || !(is_driver(seen) || *symptom == Symptom::MemoryFault));
        let seen = failing.or(named.first().copied());
        // Under Inductor each sibling would take minutes.
        let is_slow = self.script_mode().compiled && self.case.framework.profile().compiles_slowly;
        match seen.filter(|_| !is_slow).and_then(|seen| self.in_place(script, seen)) {
            Some(trial) if recurs(&trial)? => Ok(located(seen, Some(trial))),
            _ => Ok(located(seen, None)),
        }
    }

    fn speaks_of_memory(&self) -> bool {
        pattern!(r"(?i)seg(mentation)? ?fault|SIGSEGV|heap|double free|corrupt|out[- ]of[- ]bound")
            .is_match(&self.case.quoted)
    }

    /// A recorded call on its own, if data can stand for its arguments.
    pub(crate) fn lifted(&self, recorded: &Call) -> Option<Trial> {
        let call = self.catalogue.bind(recorded).filter(|call| call.is_portable() && is_whole(call))?;
        Some(Trial { mode: Mode { compiled: false, ..self.script_mode() }, ..Trial::new(self.case.framework, call) })
    }

    /// The call on its own, then with more and more of what the script does around it.
    fn alone(&self, recorded: &Call, repeated: bool) -> Vec<Trial> {
        let Some(call) = self.catalogue.bind(recorded).filter(Call::is_portable) else { return Vec::new() };
        let case = self.case;
        let mode = Mode { compiled: false, ..self.script_mode() };
        let mut trial = Trial { mode, repeated, ..Trial::new(case.framework, call) };
        let mut trials = vec![trial.clone()];
        let is_tracked = |tensor: &&Tensor| {
            tensor.requires_grad || (case.framework.profile().tracks_any_tensor && tensor.is_floating())
        };
        if pattern!(r"\.(backward|grad|gradient)\(").is_match(&case.code)
            && trial.focus.tensors().iter().any(is_tracked)
        {
            trial.follow = Follow::Backward;
            trials.push(trial.clone());
        }
        // Keras compiles a model itself, where no twin run sees it.
        if pattern!(r"\bjit_compile ?= ?True").is_match(&case.code) {
            trials.push(self.compiled(&trial));
        }
        trials
    }

    /// One call under the framework's compiler.
    fn compiled(&self, trial: &Trial) -> Trial {
        let options =
            self.case.framework.profile().compiling.iter().map(|name| ((*name).to_owned(), Value::Bool(true)));
        let transform = Transform { options: options.collect(), ..Transform::default() };
        trial.of_program(Program { transform, ..Program::of(trial.focus.clone()) }).checked_by(Some(Check::Compiled))
    }

    /// Whether the culprit's refusal, which ended the script before its compiled part, comes under the compiler too.
    pub(super) fn is_refused_when_compiled(&self, trace: &Trace) -> Result<bool> {
        let refused = trace.in_flight.as_ref().filter(|seen| trace.named.contains(seen));
        let Some(trial) = refused.and_then(|seen| self.lifted(&seen.call)) else { return Ok(false) };
        Ok(consult(self.lab, &[self.compiled(&trial)])? == [Opinion::Accepts])
    }

    /// The script with the call cut out of its syntax tree, so that another can stand there.
    pub(crate) fn in_place(&self, script: &Script, seen: &Recorded) -> Option<Trial> {
        // A call with no operand has no siblings.
        let site = script.calls.get(seen.site?).filter(|_| is_whole(&seen.call) && !seen.call.tensors().is_empty())?;
        let mut positional =
            site.args.iter().filter(|arg| arg.keyword.is_none()).take_while(|arg| !arg.splat).map(|arg| &arg.value);
        let mut receiver =
            site.method.as_ref().filter(|_| seen.call.form == Form::Method).map(|(receiver, _)| receiver);
        let mut expressions = Vec::new();
        for arg in seen.call.args.iter().filter(|arg| !arg.init) {
            let span = match site.args.iter().find(|written| written.keyword.as_ref() == Some(&arg.name)) {
                Some(written) => Some(&written.value),
                None if arg.name.is_empty() => receiver.take().or_else(|| positional.next()),
                None => None,
            };
            expressions.extend(span.map(|span| (arg.value.clone(), script.text(span).to_owned())));
        }
        let setup = Setup::Script {
            before: script.source[..site.span.start].to_owned(),
            after: script.source[site.span.end..].to_owned(),
            expressions,
        };
        Some(Trial {
            setup,
            mode: self.script_mode(),
            ..Trial::new(self.case.framework, self.catalogue.bind(&seen.call)?)
        })
    }
}

/// False for a module's constructor on its own.
fn is_whole(call: &Call) -> bool {
    call.form != Form::Module || call.args.iter().any(|arg| !arg.init)
}

/// The script with each callee wrapped, so that the worker sees what is called and with what. Bare
/// expressions show their values, as at a prompt.
pub(crate) fn instrumented(script: &Script) -> String {
    let is_scripted = |start: &usize| script.scripted.iter().any(|span| span.contains(start));
    let sites = script.calls.iter().enumerate().filter(|(_, site)| !is_scripted(&site.span.start));
    let sites = sites.filter(|(_, site)| !site.dotted.as_deref().is_some_and(crate::syntax::is_builtin));
    // Where calls are chained, the outermost must open first.
    let edits = sites.rev().flat_map(|(at, site)| {
        let (start, end) = (site.callee.start, site.callee.end);
        [(start..start, format!("_kinfuzz_site({at}, ")), (end..end, ")".to_owned())]
    });
    let bare: std::collections::HashSet<&Span> = script.expression_statements.iter().collect();
    let shown =
        script.statements.iter().filter(|span| bare.contains(span) && !script.text(span).ends_with(['"', '\'']));
    let (opening, closing): (Vec<_>, Vec<_>) = shown
        .map(|span| ((span.start..span.start, "_kinfuzz_show((".to_owned()), (span.end..span.end, "))".to_owned())))
        .unzip();
    script.edited(opening.into_iter().chain(edits).chain(closing).collect())
}
