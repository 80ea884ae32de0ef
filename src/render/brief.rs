//! Short reproducers for a trial: the forms to try. None is trusted until it has run.

use super::check::mentions;
use super::program::Function;
use super::source::imports;
use crate::checks::{Complaint, Sides, Sketch};
use crate::literal::Literals;
use crate::model::{Brief, Call, Check, Follow, Program, Setup, Symptom, Tensor, Test, Trial, Value, Witness};
use crate::pattern;
use crate::syntax::{Script, Span};
use crate::text::python::{dotted, is_identifier};

const LIBRARIES: [&str; 3] = ["io", "timeit", "scipy.special"];

/// A brief that should show the bug, and one that must not.
pub(crate) struct Candidate {
    pub brief: Brief,
    pub control: Option<Brief>,
}

/// `objection` is the whole message of the trial's check, or else the symptom in words.
pub(crate) fn candidates(trial: &Trial, symptom: &Symptom, objection: &str) -> Vec<Candidate> {
    let (detail, facts) = objection.split_once('\n').unwrap_or((objection, ""));
    let calls: Vec<Call> = trial.program().into_iter().flat_map(|it| it.steps).map(|step| step.call).collect();
    let rounds =
        calls.iter().filter(|call| call.dtype().is_none_or(|dtype| !dtype.contains("int"))).map(Call::precision);
    let precision = rounds.max_by(|a, b| a.epsilon.total_cmp(&b.epsilon));
    let complaint = Complaint { framework: trial.framework, detail, precision };
    let sides = match (&trial.check, &trial.setup) {
        _ if trial.accelerator().is_some() => Vec::new(),
        (Some(Check::Compiled), Setup::Whole(script)) => of_script(script, symptom, complaint),
        (Some(Check::Compiled), _) => {
            trial.program().map(|it| of_program(&it, trial, symptom, complaint)).unwrap_or_default()
        }
        (Some(check), Setup::Values) if matches!(symptom, Symptom::Wrong { .. }) => {
            let backward = trial.follow == Follow::Backward;
            let sketch = |takes_first| Sketch { complaint, call: &trial.focus, facts, backward, takes_first };
            [false, true].into_iter().flat_map(|first| (check.definition().brief)(check, &sketch(first))).collect()
        }
        _ => Vec::new(),
    };
    let has_switches = trial.program().is_none_or(|program| !program.transform.switches.is_empty());
    let candidate = |Sides { setup, steps, test, control }: Sides| {
        let code = format!("{setup:?}{steps:?}{control:?}{test:?}");
        let libraries =
            LIBRARIES.iter().filter(|name| mentions(&code, name, &['.'])).map(|it| format!("import {it}\n"));
        let imports = libraries.collect::<String>() + &imports(trial.framework, &trial.mode, &code);
        let is_alone = has_switches || symptom.witness() == Witness::Survival || trial.is_timed();
        let brief = Brief { imports, setup: setup.join("\n").trim_end().to_owned(), steps, test, is_alone };
        Candidate { control: control.map(|steps| Brief { steps, ..brief.clone() }), brief }
    };
    sides.into_iter().map(candidate).collect()
}

fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("    {line}\n")).collect()
}

/// Where the compiled side should end as the eager one does, whatever it returns.
fn ending(symptom: &Symptom, complaint: Complaint) -> Option<Test> {
    match symptom {
        Symptom::InternalAssert(_) => {
            Some(Test::Accepts { name: String::new(), words: "INTERNAL ASSERT FAILED".into() })
        }
        Symptom::Wrong { fault, .. } => fault.starts_with("rejects").then(|| complaint.not_raised()),
        _ => Some(Test::Survives(complaint.idioms().refusals.into())),
    }
}

/// The script as it is, if it should only run. Else one of its last variables, with and without the compiler.
fn of_script(source: &str, symptom: &Symptom, complaint: Complaint) -> Vec<Sides> {
    let (idioms, script) = (complaint.idioms(), Script::parse(source));
    let is_kept = |line: &&str| !line.trim().is_empty() && *line != complaint.framework.profile().import;
    let lines: Vec<String> = source.lines().filter(is_kept).map(str::to_owned).collect();
    if let Some(test) = ending(symptom, complaint) {
        let control = Some([&[idioms.without_compiler.to_owned()], &lines[..]].concat());
        return vec![Sides { control, ..Sides::new(lines, test) }];
    }
    let seed = pattern!(r"rand|nn\.|keras").is_match(source).then(|| idioms.seed.to_owned());
    let off = idioms.without_compiler.to_owned();
    if complaint.detail.starts_with("accepts") {
        let body: Vec<String> = seed.into_iter().chain(without_handlers(&lines)).collect();
        let refuses = |own: Sides| Sides {
            setup: vec![format!("def run():\n{}", indented(&body))],
            control: Some([std::slice::from_ref(&off), &own.steps].concat()),
            ..own
        };
        return complaint.between("run()", "run()").into_iter().map(refuses).collect();
    }
    let with = |target: &Span| {
        let (name, before) = (script.text(target), &source[..target.start]);
        let margin = before.rsplit('\n').next().filter(|it| is_identifier(name) && it.trim().is_empty())?;
        let owner =
            before.lines().rfind(|line| line.starts_with(|c: char| !c.is_whitespace())).filter(|_| !margin.is_empty());
        let (setup, run) = match owner.and_then(|line| pattern!(r"^def (\w+)\((.*)\):").captures(line)) {
            // A test's own variable: the test ends once it is set.
            Some(test) if test[2].is_empty() && seed.is_none() => {
                let end = source[target.start..].find('\n').map_or(source.len(), |length| target.start + length);
                let start = source[..end].lines().filter(is_kept).map(str::to_owned);
                (Vec::from_iter(start.chain([format!("{margin}return {name}")])), format!("{}()", &test[1]))
            }
            Some(_) => return None,
            None => {
                let body: Vec<String> = seed.iter().chain(&lines).cloned().chain([format!("return {name}")]).collect();
                (vec![format!("def run():\n{}", indented(&body))], "run()".to_owned())
            }
        };
        let [compiled, eager] = ["actual", "expected"].map(|side| format!("{side} = {}", (idioms.plain)(&run)));
        let close = format!("{}.allclose(actual, expected, rtol=0.002, atol=0.002, equal_nan=True)", idioms.library);
        let test = Test::Holds { condition: format!("actual is not None and {close}"), shown: String::new() };
        let control = Some(vec![off.clone(), compiled.clone(), eager.clone()]);
        Some(Sides { setup, steps: vec![compiled, off.clone(), eager], test, control })
    };
    script.assignments.iter().rev().filter_map(|(target, _)| with(target)).take(4).collect()
}

/// The script with the bodies of its outermost `try` statements in their place, so that an error ends it.
fn without_handlers(lines: &[String]) -> Vec<String> {
    let (mut kept, mut clause) = (Vec::new(), "");
    for line in lines {
        let is_nested = line.starts_with(char::is_whitespace);
        clause = if is_nested { clause } else { line };
        match (clause.starts_with("try:"), pattern!(r"^except\b").is_match(clause)) {
            (true, _) if is_nested => kept.push(pattern!(r"^(\t| {1,4})").replace(line, "").into_owned()),
            (false, false) => kept.push(line.clone()),
            _ => {}
        }
    }
    kept
}

fn of_program(program: &Program, trial: &Trial, symptom: &Symptom, complaint: Complaint) -> Vec<Sides> {
    let mut sides = Vec::new();
    // An error or a crash mostly needs only the shape of a large input.
    let is_large = program.steps.iter().flat_map(|step| step.call.tensors()).any(|tensor| tensor.size() > 16);
    if is_large && ending(symptom, complaint).is_some() {
        let plain = |it: &Tensor| match it.size() > 16 && it.dtype.contains("float") {
            true => it.holding(vec![Value::Float(1.0)]),
            false => it.clone(),
        };
        let mut simpler = program.clone();
        simpler.steps.iter_mut().for_each(|step| step.call = step.call.map_tensors(&plain));
        sides.extend(compiled(&simpler, trial, symptom, complaint));
    }
    sides.extend(compiled(program, trial, symptom, complaint));
    sides
}

fn compiled(program: &Program, trial: &Trial, symptom: &Symptom, complaint: Complaint) -> Vec<Sides> {
    let (idioms, literals) = (complaint.idioms(), Literals { framework: trial.framework, device: None });
    let (function, transform) = (Function::new(program, literals, None), &program.transform);
    let (names, inputs) = (function.arguments(), function.inputs_in(program.earlier.len()));
    if function.shares_memory() {
        return Vec::new();
    }
    let switches = transform.switches.iter().filter(|(name, _)| dotted(name) == name);
    let mut head: Vec<String> = switches.map(|(name, value)| format!("{name} = {}", literals.value(value))).collect();
    head.extend(function.has_modules().then(|| idioms.seed.to_owned()));
    let options = transform.options.iter().filter(|(name, _)| is_identifier(name));
    let options: String = options.map(|(name, value)| format!(", {name}={}", literals.value(value))).collect();
    let (compiler, arguments) = (format!("{}(function{options})", idioms.compiler), names.join(", "));
    let call = format!("function({arguments})");

    // The last statements of a function that makes the inputs anew for each side.
    let is_tracked = |(_, value): &&(String, &Value)| {
        value
            .tensor()
            .is_some_and(|it| it.requires_grad || (it.is_floating() && trial.framework.profile().tracks_any_tensor))
    };
    let gradients = [false, true].into_iter().flat_map(|is_weighted| {
        let (call, tracked) = (&call, function.inputs.iter().filter(is_tracked));
        tracked.map(move |(name, _)| (idioms.gradient)(call, name, is_weighted))
    });
    let tensors = function.inputs.iter().filter(|(_, value)| value.tensor().is_some()).map(|(name, _)| name);
    let endings: Vec<Vec<String>> = match complaint.detail {
        detail if detail.contains("gradient") => gradients.collect(),
        detail if detail.starts_with("changes") => {
            tensors.map(|name| vec![call.clone(), format!("return {name}")]).collect()
        }
        detail if detail.starts_with("shares") => {
            let shares = |name| format!("return {}.tensor({call}.data_ptr() == {name}.data_ptr())", idioms.library);
            tensors.map(|name| vec![shares(name)]).collect()
        }
        _ => std::iter::once(vec![format!("return {call}")])
            .chain(gradients.filter(|_| trial.follow == Follow::Backward).take(1))
            .collect(),
    };
    let writes = program.steps.iter().any(|step| step.call.is_in_place() || step.results.is_empty());
    let is_simple = program.earlier.is_empty() && transform.scope.is_none() && !writes;

    let mut found = Vec::new();
    for (last, definition) in
        endings.iter().flat_map(|it| function.definitions_by_result().into_iter().map(move |own| (it, own)))
    {
        let mut setup = [&head[..], &[definition + "\n"]].concat();
        let [eager, actual] = if is_simple && *last == [format!("return {call}")] {
            setup.extend(inputs.iter().cloned());
            [call.clone(), format!("{compiler}({arguments})")]
        } else {
            let values = |round| {
                Vec::from_iter(
                    function.inputs_in(round).iter().filter_map(|it| Some(it.split_once(" = ")?.1.to_owned())),
                )
            };
            let mut calls: Vec<String> =
                (0..program.earlier.len()).map(|it| format!("function({})", values(it).join(", "))).collect();
            calls.extend(last.iter().cloned());
            if let Some(scope) = &transform.scope {
                calls = [format!("with {}:", literals.call(scope))]
                    .into_iter()
                    .chain(calls.iter().map(|it| format!("    {it}")))
                    .collect();
            }
            setup.push(format!("def run(function):\n{}{}", indented(&inputs), indented(&calls)));
            ["run(function)".to_owned(), format!("run({compiler})")]
        };
        let sides = |actual: &str| match ending(symptom, complaint) {
            Some(test) => vec![Sides::new(vec![format!("actual = {actual}")], test)],
            None => complaint.between(&eager, actual),
        };
        let own = match transform.converts {
            // The interpreter's statements take the place of the one that sets `actual`.
            true if is_simple => {
                let mut own = sides("actual");
                own.iter_mut()
                    .for_each(|it| it.steps.retain(|step| *step != format!("actual = {}", (idioms.plain)("actual"))));
                own.into_iter().map(|it| it.after(&(idioms.converted)(&arguments))).collect()
            }
            true => Vec::new(),
            false => sides(&actual),
        };
        let with_control =
            |(own, control): (Sides, Sides)| Sides { setup: setup.clone(), control: Some(control.steps), ..own };
        found.extend(own.into_iter().zip(sides(&eager)).map(with_control));
    }
    found
}
