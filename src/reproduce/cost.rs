//! Finds the baseline in a performance report.

use anyhow::Result;

use super::Examiner;
use super::locate::Trace;
use crate::checks::{fitted, in_numpy};
use crate::model::{Baseline, Call, Check, Layout, Symptom, Trial, leaf};
use crate::pattern;
use crate::syntax::{Script, Span};
use crate::witness::questions::Question;
use crate::witness::{Opinion, consult};

/// How many times its baseline's time a call may take.
const TIME_MARGIN: f64 = 2.7;
/// A twin in another dtype may also pay for conversions and for narrower vectors.
const TIME_MARGIN_ACROSS_DTYPES: f64 = 8.0;
/// This baseline pays for its conversions itself.
const TIME_MARGIN_CONVERTED: f64 = 2.0;
/// Another library may do with fewer checks and copies.
const TIME_MARGIN_AGAINST_NUMPY: f64 = 5.0;
const MEMORY_MARGIN: f64 = 3.0;
const MEMORY_MARGIN_OVER_OPERANDS: f64 = 10.0;
/// A call that works in place must save at least this much.
const MEMORY_MARGIN_IN_PLACE: f64 = 0.75;
const LONG_CALL_SECONDS: f64 = 0.15;
const MOST_BASELINES: usize = 4;

impl Examiner<'_> {
    pub(super) fn cost_questions(&self, trace: &Trace, suspects: &[Trial]) -> Vec<Question> {
        let says = |words: &regex::Regex| words.is_match(&self.case.quoted);
        let is_leak = says(pattern!(
            r"(?i)\bleak|memory (keeps|grows|climbs|increas)|(grow|climb)(s|ing) (with each|every)|never (freed|released)"
        ));
        let is_time = says(pattern!(r"(?i)slow|\bfast|longer|speed|latency|\btime\b"));
        let is_peak = says(pattern!(r"(?i)memory|\bOOM\b|\b[MG]i?B\b")) && !is_leak;
        let mut suspects: Vec<Trial> = suspects.iter().map(|trial| trial.around(trial.focus.sampled())).collect();
        suspects.sort_by_key(|trial| std::cmp::Reverse(oddness(&trial.focus)));
        let mut questions = Vec::new();
        for trial in &suspects {
            let call = &trial.focus;
            let mut checks = Vec::new();
            if is_leak {
                let switches = self.switches(trace);
                checks.extend((!switches.is_empty()).then_some(Check::Growth(switches)));
                checks.push(Check::Growth(Vec::new()));
            }
            let twins = suspects.iter().map(|twin| twin.focus.clone()).chain([call.with("inplace", None)]);
            let twins = twins.filter(|twin| twin != call).map(Baseline::Twin);
            let partners =
                self.partners(trace, call).into_iter().map(|partner| partner.sampled()).map(Baseline::Partner);
            for baseline in twins.chain(functions(trace, call)).chain(partners).take(MOST_BASELINES) {
                let (retyped, saves) = match &baseline {
                    Baseline::Twin(twin) => {
                        (twin.precision() != call.precision(), call.is_in_place() && !twin.is_in_place())
                    }
                    Baseline::Partner(partner) => (false, call.is_in_place() && !partner.is_in_place()),
                    Baseline::Function { .. } | Baseline::Converted { .. } => (false, false),
                };
                if is_peak {
                    let margin = if saves { MEMORY_MARGIN_IN_PLACE } else { MEMORY_MARGIN };
                    checks.push(Check::Peak { baseline: Some(baseline.clone()), margin });
                }
                if is_time || !(is_peak || is_leak) {
                    checks.push(Check::Time {
                        baseline,
                        margin: if retyped { TIME_MARGIN_ACROSS_DTYPES } else { TIME_MARGIN },
                    });
                }
            }
            if is_time {
                checks.extend(named_baselines(&self.case.quoted, call));
            }
            checks.extend(
                (is_peak && !is_time).then_some(Check::Peak { baseline: None, margin: MEMORY_MARGIN_OVER_OPERANDS }),
            );
            questions.extend(
                checks.iter().filter_map(|check| fitted(trial, check)).map(|trial| Question { trial, is_apt: true }),
            );
        }
        questions
    }

    /// A timed trial against a twin at half the size, for as long as its call is long and still
    /// shows `symptom`. Everything else waits while it and each of its siblings are timed.
    pub(crate) fn quicker(&self, trial: &Trial, symptom: &Symptom) -> Result<Trial> {
        let halved = |call: &Call| {
            call.map_tensors(&|tensor| {
                tensor.reshaped(tensor.shape.iter().map(|size| if *size >= 64 { size / 2 } else { *size }).collect())
            })
        };
        let (mut kept, mut next) = (trial.clone(), trial.clone());
        while let Some(Check::Time { baseline: Baseline::Twin(twin), margin }) = next.check.clone() {
            let Opinion::Objects(seen, detail) = consult(self.lab, std::slice::from_ref(&next))?.remove(0) else {
                break;
            };
            let seconds =
                pattern!(r"([\d.]+) s").captures(&detail).and_then(|found| found[1].parse().ok()).unwrap_or(0.0);
            if seen != *symptom {
                break;
            }
            kept = next;
            next = Trial {
                check: Some(Check::Time { baseline: Baseline::Twin(halved(&twin)), margin }),
                ..kept.around(halved(&kept.focus))
            };
            if seconds < LONG_CALL_SECONDS || next == kept {
                break;
            }
        }
        Ok(kept)
    }

    /// The script's calls that change a global setting.
    fn switches(&self, trace: &Trace) -> Vec<Call> {
        let is_switch = |call: &Call| {
            call.tensors().is_empty()
                && pattern!(r"^(set_|manual_seed|enable_|disable_|use_)").is_match(leaf(&call.api))
        };
        trace.calls.iter().rev().filter_map(|seen| Some(self.lifted(&seen.call)?.focus)).filter(is_switch).collect()
    }
}

/// The baselines that a report names and that its script need not time: NumPy, and other dtypes.
fn named_baselines(report: &str, call: &Call) -> Vec<Check> {
    let dtypes = pattern!(
        r"(?i)\b(?:(bfloat16|bf16)|(float16|fp16|half)|(float32|fp32)|(float64|fp64|double)|(int32)|(int64))\b"
    );
    let names = ["bfloat16", "float16", "float32", "float64", "int32", "int64"];
    let is_named = |at: &usize| dtypes.captures_iter(report).any(|found| found.get(at + 1).is_some());
    let others = (0..names.len())
        .filter(is_named)
        .map(|at| names[at])
        .filter(|name| call.dtype().is_some_and(|own| own != *name));
    let converted = |name: &str| Check::Time {
        baseline: Baseline::Converted { through: name.into() },
        margin: TIME_MARGIN_CONVERTED,
    };
    let in_numpy = pattern!(r"(?i)\b(numpy|scipy)\b[^=:]|\bnp\.")
        .is_match(report)
        .then(|| Check::Time { baseline: Baseline::Partner(in_numpy(call)), margin: TIME_MARGIN_AGAINST_NUMPY });
    others.take(2).map(converted).chain(in_numpy).collect()
}

/// Of two twins that now take the same time, the odder is taken for the one that was slow.
fn oddness(call: &Call) -> usize {
    let is_odd = |tensor: &&crate::model::Tensor| tensor.dtype != "float32" || tensor.layout != Layout::Dense;
    call.args.len() + call.tensors().into_iter().filter(is_odd).count()
}

/// The script's own functions that could take `call`'s operands, each with what it needs.
fn functions(trace: &Trace, call: &Call) -> Vec<Baseline> {
    let script = &trace.script;
    // A function that holds the very call is its harness, not its baseline.
    let sites = trace
        .named
        .iter()
        .filter(|seen| seen.call.sampled().tensors() == call.tensors())
        .filter_map(|seen| script.calls.get(seen.site?));
    let own: Vec<usize> = sites.map(|site| site.span.start).collect();
    let function = |span: &Span| {
        let header = pattern!(r"^def (\w+) *\(([^)]*)\)").captures(script.text(span))?;
        let arity =
            header[2].split(',').filter(|parameter| !parameter.trim().is_empty() && !parameter.contains('=')).count();
        let fits = (1..=call.operands().len()).contains(&arity) && !own.iter().any(|start| span.contains(start));
        fits.then(|| Baseline::Function { source: with_needs(script, span), name: header[1].to_owned(), arity })
    };
    script.statements.iter().filter_map(function).collect()
}

/// A statement after the imports, functions and constants that it uses.
fn with_needs(script: &Script, statement: &Span) -> String {
    let free = |text: &str| {
        let parsed = Script::parse(text);
        parsed.used().into_iter().filter(|name| !parsed.bound.contains(*name)).map(str::to_owned).collect::<Vec<_>>()
    };
    let mut needed = free(script.text(statement));
    let mut kept = vec![script.text(statement)];
    for span in script.statements.iter().rev().filter(|span| *span != statement) {
        let (text, parsed) = (script.text(span), Script::parse(script.text(span)));
        let defined = pattern!(r"^def (\w+)").captures(text).map(|header| header[1].to_owned());
        let constants = parsed.bound.iter().filter(|_| defined.is_none() && parsed.calls.is_empty()).cloned();
        let imported = parsed.imports.iter().filter(|_| defined.is_none()).map(|import| import.binding.clone());
        if defined.clone().into_iter().chain(constants).chain(imported).any(|name| needed.contains(&name)) {
            needed.extend(free(text));
            kept.insert(0, text);
        }
    }
    kept.join("\n")
}
