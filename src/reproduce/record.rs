//! Turns the worker's events into programs. It runs nothing.

use crate::index::Catalogue;
use crate::lab::protocol::Event;
use crate::model::{Arg, Call, Form, Framework, Program, Step, Value};

/// Calls of one function that are tried alone, and that are tried one after another.
const MOST_ALONE: usize = 3;
const MOST_ROUNDS: usize = 6;

pub(crate) struct Recording {
    pub program: Program,
    /// The numbers of the steps that the script wrote as operators.
    pub operators: Vec<usize>,
}

/// Each recorded function call that data can stand for.
pub(crate) fn recordings(events: Vec<Event>, catalogue: &Catalogue) -> Vec<Recording> {
    let mut all: Vec<Option<Recording>> = Vec::new();
    for event in events {
        match (event, all.last_mut()) {
            (Event::Function { numbers, transform }, _) => {
                let program = Program { numbers, transform, ..Program::default() };
                all.push(Some(Recording { program, operators: Vec::new() }));
            }
            (Event::TooLong(()), Some(last)) => *last = None,
            (Event::Step { call, scope, is_operator }, Some(Some(Recording { program, operators }))) => {
                // The script has caught the last step's error.
                program.steps.pop_if(|step| step.has_failed());
                let number = program.steps.len();
                operators.retain(|earlier| *earlier < number);
                operators.extend(is_operator.then_some(number));
                let results = Step::UNFINISHED.into();
                program.steps.push(Step { number, call: bound(call, is_operator, catalogue), results, scope });
            }
            (Event::Results(results), Some(Some(Recording { program, .. }))) => {
                let step = program.steps.pop_if(|step| step.has_failed());
                program.steps.extend(step.zip(results).map(|(step, results)| Step { results, ..step }));
            }
            (Event::Returned(slots), Some(Some(last))) => last.program.returned = slots,
            _ => {}
        }
    }
    let is_data = |Recording { program, .. }: &Recording| {
        let settings = program.transform.options.iter().chain(&program.transform.switches);
        !program.steps.is_empty() && settings.into_iter().all(|(_, value)| value.is_portable())
    };
    let portable = |recording: Recording| {
        let kept = |number: usize| recording.program.steps[number].call.is_portable();
        Some(Recording { program: recording.program.keeping(kept)?, ..recording })
    };
    all.into_iter().flatten().filter(is_data).filter_map(portable).collect()
}

/// With named arguments, and an operator under the name of its function.
fn bound(call: Call, is_operator: bool, catalogue: &Catalogue) -> Call {
    let function = Framework::of_api(&call.api).and_then(|framework| (framework.profile().operator_api)(&call.api));
    let function =
        function.filter(|_| is_operator).map(|api| Call { api, form: Form::Function, args: call.args.clone() });
    function.iter().chain([&call]).find_map(|call| catalogue.bind(call)).unwrap_or_else(|| {
        let named = |(at, arg): (usize, &Arg)| Arg {
            name: if arg.name.is_empty() { format!("arg{at}") } else { arg.name.clone() },
            ..arg.clone()
        };
        Call { args: call.args.iter().enumerate().map(named).collect(), ..call.clone() }
    })
}

/// The programs that may show a compiler's fault: each function's calls alone, and then one after another.
/// With `is_the_last`, it is known to show in the last call.
pub(super) fn candidates(calls: Vec<Program>, is_the_last: bool) -> Vec<Program> {
    let last = calls.last().filter(|_| is_the_last).cloned();
    let is_same_function = |a: &Program, b: &Program| {
        let outline = |step: &Step| (step.call.api.clone(), step.results.clone(), leaves(&step.call).len());
        a.transform == b.transform && a.steps.iter().map(outline).eq(b.steps.iter().map(outline))
    };
    let mut functions: Vec<Vec<Program>> = Vec::new();
    for call in calls {
        match functions.iter_mut().find(|rounds| is_same_function(&rounds[0], &call)) {
            Some(rounds) => rounds.extend((!rounds.contains(&call)).then_some(call)),
            None => functions.push(vec![call]),
        }
    }
    functions.retain(|rounds| last.as_ref().is_none_or(|last| rounds.contains(last)));
    let each = functions.iter().flat_map(|rounds| rounds.iter().take(MOST_ALONE).cloned());
    let alone = last.clone().map_or_else(|| each.collect(), |last| vec![last]).into_iter();
    let repeated = functions
        .iter()
        .filter(|rounds| rounds.len() > 1)
        .map(|rounds| in_turn(&rounds[..rounds.len().min(MOST_ROUNDS)]));
    alone.chain(repeated).collect()
}

/// The last of `rounds`, after the others. A number that changes between them becomes an argument.
fn in_turn(rounds: &[Program]) -> Program {
    let (last, earlier) = rounds.split_last().expect("several rounds");
    let mut program = last.clone();
    for round in earlier {
        let mut changed: Vec<(Value, Value)> = Vec::new();
        let steps = last.steps.iter().zip(&round.steps);
        for (now, then) in steps.flat_map(|(now, then)| leaves(&now.call).into_iter().zip(leaves(&then.call))) {
            if now != then && changed.iter().all(|(known, _)| known != now) {
                program.numbers.extend((now.number().is_some() && !program.numbers.contains(now)).then(|| now.clone()));
                changed.push((now.clone(), then.clone()));
            }
        }
        program.earlier.push(changed);
    }
    program
}

fn leaves(call: &Call) -> Vec<&Value> {
    fn of(value: &Value) -> Vec<&Value> {
        value.items().map_or(vec![value], |items| items.iter().flat_map(of).collect())
    }
    call.args.iter().flat_map(|arg| of(&arg.value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(api: &str, limit: f64) -> Program {
        let args = vec![Arg { name: "max".into(), value: Value::Float(limit), pass: Default::default(), init: false }];
        Program::of(Call { api: api.into(), form: Form::Function, args })
    }

    #[test]
    fn a_functions_calls_are_tried_alone_and_then_in_turn() {
        let found = candidates(
            vec![round("torch.f", 6.0), round("torch.g", 1.0), round("torch.f", 6.0), round("torch.f", 2.0)],
            false,
        );
        assert_eq!(found[..3], [round("torch.f", 6.0), round("torch.f", 2.0), round("torch.g", 1.0)]);
        assert_eq!(found[3].numbers, [Value::Float(2.0)]);
        assert_eq!(found[3].earlier, [[(Value::Float(2.0), Value::Float(6.0))]]);
        assert_eq!(found.len(), 4);
    }

    #[test]
    fn forged_events_in_any_order_do_no_harm() {
        let step = r#"{"step": {"call": {"api": "torch.f", "args": []}, "scope": null, "is_operator": true}}"#;
        let events = [
            r#"{"function": {}}"#,
            step,
            r#"{"results": null}"#,
            r#"{"results": [[null, 1]]}"#,
            r#"{"too_long": null}"#,
        ];
        for mut choice in 0..events.len().pow(5) {
            let next = |_| {
                let event = serde_json::from_str(events[choice % events.len()]).unwrap();
                choice /= events.len();
                event
            };
            let found = recordings((0..5).map(next).collect(), &Catalogue::new(Vec::new()));
            assert!(found.iter().all(|it| it.program.focus < it.program.steps.len()));
        }
    }
}
