//! Programs as Python: a function, its inputs, and the calls to it.

use std::collections::BTreeSet;

use minijinja::context;

use super::call::literals;
use super::source::{Source, imports};
use crate::literal::{Literals, invocation, tuple};
use crate::model::{Call, Follow, Form, Holder, Layout, Program, Step, Tensor, Trial, Value, leaf};
use crate::text::python::{dotted, is_identifier, string};

/// The programs of `trials`. Several become one function, and must share their transform and their number of calls.
pub(crate) fn source(trials: &[Trial], transformed: bool) -> Source {
    let (model, is_joint) = (&trials[0], trials.len() > 1);
    let programs: Vec<Program> = trials.iter().filter_map(Trial::program).collect();
    let (literals, Program { earlier, .. }) = (literals(model), &programs[0]);
    let member = |(at, program)| Function::new(program, literals, is_joint.then_some(at));
    let functions: Vec<Function> = programs.iter().enumerate().map(member).collect();
    let mut definitions: Vec<String> = functions.iter().map(Function::definition).collect();
    if is_joint {
        let calls: Vec<String> = (0..functions.len()).map(|at| format!("function{at}(*members[{at}])")).collect();
        definitions.push(format!("def function(*members):\n    return [{}]", calls.join(", ")));
    }
    let round = |round: usize| {
        let statements: Vec<String> = functions.iter().flat_map(|function| function.inputs_in(round)).collect();
        let arguments: Vec<String> = match is_joint {
            true => functions.iter().map(|function| format!("[{}]", function.arguments().join(", "))).collect(),
            false => functions[0].arguments(),
        };
        context! { statements, arguments }
    };
    let values = context! {
        transformed,
        is_joint,
        shares_memory => functions.iter().any(Function::shares_memory),
        rounds => (0..=earlier.len()).map(round).collect::<Vec<_>>(),
        ..manner(model)
    };
    let part = |part| model.framework.profile().program.fill(context! { part, ..values.clone() }).trim().to_owned();
    let (setup, action) = (format!("\n{}\n\n\n{}", definitions.join("\n\n\n"), part("setup")), part("action"));
    Source::Parts { imports: imports(model.framework, &model.mode, &format!("{setup}{action}")), setup, action }
}

/// How a trial's program is transformed and called, for templates.
pub(super) fn manner(trial: &Trial) -> minijinja::Value {
    let (literals, transform) = (literals(trial), trial.program().unwrap_or_default().transform);
    let spelled = |pairs: &[(String, Value)], is_name: fn(&str) -> bool| -> Vec<(String, String)> {
        pairs
            .iter()
            .filter(|(name, _)| is_name(name))
            .map(|(name, value)| (name.clone(), literals.value(value)))
            .collect()
    };
    context! {
        early_backend => transform.early_backend.as_deref().map(string),
        converts => transform.converts,
        options => spelled(&transform.options, is_identifier),
        switches => spelled(&transform.switches, |name| dotted(name) == name),
        scope => transform.scope.as_ref().map(|scope| literals.call(scope)),
        backward => trial.follow == Follow::Backward,
    }
}

/// Each member's function, and `INPUTS`, which has a maker for each of its inputs.
pub(super) fn members(members: &[(usize, &[Trial])]) -> String {
    let mut lines = vec!["INPUTS = {}".to_owned()];
    for (number, rounds) in members {
        let (literals, programs) = (literals(&rounds[0]), Vec::from_iter(rounds.iter().filter_map(Trial::program)));
        let functions = Vec::from_iter(programs.iter().map(|it| Function::new(it, literals, Some(*number))));
        let maker = |function: &Function| {
            let inputs = function.inputs.iter().map(|(_, value)| literals.value(value));
            format!("lambda: [{}]", Vec::from_iter(inputs).join(", "))
        };
        lines.push(functions[0].definition());
        lines.push(format!("INPUTS[{number}] = [{}]", Vec::from_iter(functions.iter().map(maker)).join(", ")));
    }
    lines.join("\n")
}

pub(super) struct Function<'a> {
    program: &'a Program,
    literals: Literals<'a>,
    /// Its place in a joint function.
    member: Option<usize>,
    /// The parameters, with their values in the last call.
    pub inputs: Vec<(String, &'a Value)>,
    /// The slots that have a variable.
    defined: BTreeSet<usize>,
    modules: Vec<String>,
    body: Vec<String>,
}

impl<'a> Function<'a> {
    pub(super) fn new(program: &'a Program, literals: Literals<'a>, member: Option<usize>) -> Self {
        let (inputs, defined, modules, body) = Default::default();
        let mut function = Self { program, literals, member, inputs, defined, modules, body };
        program.steps.iter().for_each(|step| function.add(step));
        function
    }

    /// A name that no other member of a joint function has.
    fn global(&self, name: &str) -> String {
        self.member.map_or(name.to_owned(), |member| format!("m{member}_{name}"))
    }

    fn add(&mut self, Step { call, results, scope, .. }: &'a Step) {
        let mut spelled =
            call.args.iter().filter(|arg| !arg.init).map(|arg| self.spelled(&arg.value)).collect::<Vec<_>>();
        let passed = call.args.iter().filter(|arg| !arg.init).cloned().collect();
        let mut passed = Call { api: call.api.clone(), form: call.form, args: passed };
        if call.form == Form::Module {
            // A compiler cannot follow a constructor.
            (passed.api, passed.form) = (self.global(&format!("module{}", self.modules.len())), Form::Function);
            self.modules.push(format!("{} = {}", passed.api, self.literals.call(&call.constructor())));
        }
        let expression = match &spelled[..] {
            [target, index, value] if leaf(&call.api) == "__setitem__" => format!("{target}[{index}] = {value}"),
            _ => invocation(&passed, self.literals, &mut |_| spelled.remove(0)),
        };
        let mut lines = match &results[..] {
            [] => vec![expression],
            [(None, slot)] => vec![format!("t{slot} = {expression}")],
            items => {
                let item = |(item, slot): &(Option<usize>, usize)| format!("t{slot} = items[{}]", item.unwrap_or(0));
                [format!("items = {expression}")].into_iter().chain(items.iter().map(item)).collect()
            }
        };
        if let Some(scope) = scope {
            lines.iter_mut().for_each(|line| line.insert_str(0, "    "));
            lines.insert(0, format!("with {}:", self.literals.call(scope)));
        }
        self.body.extend(lines);
        self.defined.extend(results.iter().map(|(_, slot)| *slot));
    }

    /// `value` inside the function, which gets a parameter for each part that comes from outside.
    fn spelled(&mut self, value: &'a Value) -> String {
        // A converted model has one input, and holds the rest.
        let takes_more = !self.program.transform.converts || self.inputs.is_empty();
        match value {
            Value::Tensor(tensor) => match tensor.link {
                Some(link) if self.defined.contains(&link.slot) => format!("t{}", link.slot),
                link if !takes_more || tensor.holder == Holder::Array || link.is_some_and(|link| link.is_constant) => {
                    self.literals.value(value)
                }
                link => {
                    let name = link.map_or(format!("x{}", self.inputs.len()), |link| format!("t{}", link.slot));
                    self.defined.extend(tensor.slot());
                    self.inputs.push((name.clone(), value));
                    name
                }
            },
            Value::List(items) => {
                format!("[{}]", items.iter().map(|item| self.spelled(item)).collect::<Vec<_>>().join(", "))
            }
            Value::Tuple(items) => tuple(&items.iter().map(|item| self.spelled(item)).collect::<Vec<_>>()),
            _ => match self.program.numbers.iter().position(|number| number == value) {
                Some(at) => {
                    let name = format!("n{at}");
                    if self.inputs.iter().all(|(known, _)| *known != name) {
                        self.inputs.push((name.clone(), value));
                    }
                    name
                }
                None => self.literals.value(value),
            },
        }
    }

    fn definition(&self) -> String {
        let names: Vec<&str> = self.inputs.iter().map(|(name, _)| &**name).collect();
        let observed = self.program.observed().into_iter().filter(|slot| self.defined.contains(slot));
        let results: Vec<String> = observed.map(|slot| format!("t{slot}")).collect();
        let modules: String = self.modules.iter().map(|module| format!("{module}\n\n\n")).collect();
        let number = self.member.map(|member| member.to_string()).unwrap_or_default();
        let (names, body, results) = (names.join(", "), self.body.join("\n    "), results.join(", "));
        format!("{modules}def function{number}({names}):\n    {body}\n    return [{results}]")
    }

    /// For each result that is compared, the function with that one alone.
    pub(super) fn definitions_by_result(&self) -> Vec<String> {
        let head: String = self.modules.iter().map(|module| format!("{module}\n")).collect();
        let head = format!("{head}def function({}):", self.arguments().join(", "));
        let returning = |name: String| {
            let mut body = self.body.clone();
            match body.last_mut().filter(|last| last.trim_start().starts_with(&format!("{name} = "))) {
                Some(last) => *last = last.replacen(&format!("{name} = "), "return ", 1),
                None => body.push(format!("return {name}")),
            }
            format!("{head}\n    {}", body.join("\n    "))
        };
        let observed = self.program.observed().into_iter().rev().filter(|slot| self.defined.contains(slot));
        let names: Vec<String> = observed.map(|slot| format!("t{slot}")).collect();
        if names.is_empty() { vec![returning("None".into())] } else { names.into_iter().map(returning).collect() }
    }

    pub(super) fn has_modules(&self) -> bool {
        !self.modules.is_empty()
    }

    pub(super) fn shares_memory(&self) -> bool {
        self.inputs.iter().any(|(_, value)| self.memory_of(value).is_some())
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        self.inputs.iter().map(|(name, _)| self.global(name)).collect()
    }

    /// The memory that an input shares with another, and its offset there.
    fn memory_of(&self, value: &Value) -> Option<(usize, i64)> {
        let (memory, offset) = value.tensor()?.link?.storage?;
        (self.sharing(memory).count() > 1).then_some((memory, offset))
    }

    fn sharing(&self, memory: usize) -> impl Iterator<Item = (&Tensor, i64)> {
        let tensors = self.inputs.iter().filter_map(|(_, value)| value.tensor());
        tensors.filter_map(move |it| it.link?.storage.filter(|(own, _)| *own == memory).map(|(_, offset)| (it, offset)))
    }

    /// The statements that make the inputs of one call.
    pub(super) fn inputs_in(&self, round: usize) -> Vec<String> {
        let then = self.program.earlier.get(round).map_or(&[][..], Vec::as_slice);
        let (mut statements, mut allocated) = (Vec::new(), BTreeSet::new());
        for (name, value) in &self.inputs {
            let is_it = |last: &Value| match (last.tensor(), value.tensor()) {
                (Some(last), Some(tensor)) => last.slot().is_some() && last.slot() == tensor.slot(),
                _ => last == *value,
            };
            let value = then.iter().find(|(last, _)| is_it(last)).map_or(*value, |(_, earlier)| earlier);
            let mut literal = self.literals.value(value);
            if let Some(((memory, offset), tensor)) = self.memory_of(value).zip(value.tensor()) {
                let variable = self.global(&format!("memory{memory}"));
                if allocated.insert(memory) {
                    let size = self.sharing(memory).map(|(tensor, offset)| offset.saturating_add(extent(tensor))).max();
                    let zeros = Tensor::filled(&tensor.dtype, vec![size.unwrap_or(0)], Value::Int(0));
                    let zeros = Tensor { device: tensor.device.clone(), ..zeros };
                    statements.push(format!("{variable} = {}", self.literals.value(&zeros.into())));
                }
                literal = format!("lying_in({variable}, {offset}, {:?}, {literal})", strides(tensor));
            }
            statements.push(format!("{} = {literal}", self.global(name)));
        }
        statements
    }
}

fn strides(tensor: &Tensor) -> Vec<i64> {
    match &tensor.layout {
        Layout::Strided(strides) => strides.clone(),
        _ => {
            (1..=tensor.shape.len()).map(|at| tensor.shape[at..].iter().copied().fold(1, i64::saturating_mul)).collect()
        }
    }
}

/// The elements of memory from a tensor's first to its last.
fn extent(tensor: &Tensor) -> i64 {
    let reaches =
        tensor.shape.iter().zip(strides(tensor)).map(|(size, stride)| (size - 1).max(0).saturating_mul(stride));
    reaches.fold(1, i64::saturating_add)
}
