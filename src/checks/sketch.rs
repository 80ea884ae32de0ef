//! One call as a person would write it, from which a check builds its short reproducer.

use super::sides::{Complaint, Sides};
use crate::frameworks::{Differentiation, Idioms};
use crate::literal::{Literals, invocation};
use crate::model::{Baseline, Call, Form, Framework, Tensor, Value};
use crate::text::python::dotted;

/// How an operand is written, given its variable.
pub(super) type Spell<'s> = &'s dyn Fn(&str, &Tensor) -> String;

#[derive(Clone, Copy)]
pub(crate) struct Sketch<'a> {
    pub complaint: Complaint<'a>,
    pub call: &'a Call,
    /// The JSON on the objection's second line, where a check gives any.
    pub facts: &'a str,
    /// The result is the gradient for the lead operand.
    pub backward: bool,
    /// The call gives several results, of which the first counts.
    pub takes_first: bool,
}

fn variable(at: usize) -> String {
    ["x", "y", "z"].get(at).map_or(format!("x{at}"), |name| (*name).to_owned())
}

impl Sketch<'_> {
    pub(super) fn idioms(&self) -> &'static Idioms {
        self.complaint.idioms()
    }

    pub(super) fn literals(&self) -> Literals<'static> {
        Literals { framework: self.complaint.framework, device: None }
    }

    pub(super) fn variables(&self) -> Vec<String> {
        (0..self.call.operands().len()).map(variable).collect()
    }

    pub(super) fn lead(&self) -> Option<(usize, String)> {
        let at =
            self.call.operands().iter().position(|it| self.call.lead().is_some_and(|lead| std::ptr::eq(lead, *it)))?;
        Some((at, variable(at)))
    }

    /// The statements that make its module and its operands, in float64 if `is_wide`.
    fn inputs(&self, is_wide: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if self.call.form == Form::Module {
            let module = self.literals().call(&self.call.constructor());
            let must_move = !self.complaint.framework.profile().places_by_itself;
            let dtype =
                self.call.lead().filter(|_| must_move).map(|lead| if is_wide { "float64" } else { &lead.dtype });
            let module = dtype.map_or(module.clone(), |dtype| (self.idioms().cast)(&module, dotted(dtype)));
            lines.extend([self.idioms().seed.to_owned(), format!("module = {module}")]);
        }
        for (at, tensor) in self.call.operands().into_iter().enumerate() {
            let tensor =
                if is_wide && tensor.dtype.contains("float") { tensor.cast("float64") } else { tensor.clone() };
            let literal = self.literals().value(&Tensor { requires_grad: false, ..tensor }.into());
            lines.push(format!("{} = {literal}", variable(at)));
        }
        lines
    }

    /// Each of `sides` after the inputs and the definitions that it needs.
    pub(super) fn set_up(&self, mut sides: Vec<Sides>, is_wide: bool) -> Vec<Sides> {
        for side in &mut sides {
            let code = format!("{:?}{:?}", side.setup, side.steps);
            let modes = [Differentiation::Forward, Differentiation::Reverse].into_iter();
            let helpers = modes.filter_map(|mode| (self.idioms().derivative)(mode, "", "").1);
            let is_called = |helper: &&str| code.contains(&helper["def ".len()..=helper.find('(').unwrap_or(0)]);
            let definitions = helpers.filter(is_called).map(|helper| format!("{helper}\n"));
            side.setup.splice(..0, definitions.chain(self.inputs(is_wide)));
        }
        sides
    }

    /// `call`, which takes this one's operands, as an expression.
    fn spelled(&self, call: &Call, spell: Spell) -> String {
        let (is_module, mut count) = (call.form == Form::Module && call.api == self.call.api, 0);
        let passed = call.args.iter().filter(|arg| !arg.init).cloned().collect();
        let passed = if is_module { &Call { api: "module".into(), form: Form::Function, args: passed } } else { call };
        let mut name = |tensor: &Tensor| {
            count += 1;
            let text = spell(&variable(count - 1), tensor);
            if call.is_in_place() && count == 1 { format!("{text}.clone()") } else { text }
        };
        fn value(it: &Value, literals: Literals, name: &mut dyn FnMut(&Tensor) -> String) -> String {
            match (it.tensor(), it.items()) {
                (Some(tensor), _) if tensor.is_operand() => name(tensor),
                (_, Some(items)) if !it.tensors().is_empty() => {
                    format!("[{}]", Vec::from_iter(items.iter().map(|item| value(item, literals, name))).join(", "))
                }
                _ => literals.value(it),
            }
        }
        invocation(passed, self.literals(), &mut |arg| match arg.init {
            true => self.literals().value(&arg.value),
            false => value(&arg.value, self.literals(), &mut name),
        })
    }

    /// The result, or its derivative of that order for the lead operand.
    pub(super) fn slope(&self, order: usize, spell: Spell) -> String {
        let first = if self.takes_first { "[0]" } else { "" };
        let (Some((at, lead)), 1..) = (self.lead(), order + usize::from(self.backward)) else {
            return self.spelled(self.call, spell) + first;
        };
        let inner = |name: &str, tensor: &Tensor| if name == lead { lead.clone() } else { spell(name, tensor) };
        let mut result = self.spelled(self.call, &inner) + first;
        for left in (0..order + usize::from(self.backward)).rev() {
            let point = if left == 0 { spell(&lead, self.call.operands()[at]) } else { lead.clone() };
            let function = format!("lambda {lead}: {}", (self.idioms().sum)(&result));
            result = (self.idioms().derivative)(Differentiation::Reverse, &function, &point).0;
        }
        result
    }

    pub(super) fn result_with(&self, spell: Spell) -> String {
        self.slope(0, spell)
    }

    pub(super) fn result(&self) -> String {
        self.result_with(&|name, _| name.to_owned())
    }

    pub(super) fn widened(&self, name: &str, tensor: &Tensor) -> String {
        if tensor.dtype.contains("float") { (self.idioms().cast)(name, "float64") } else { name.to_owned() }
    }

    /// The same work done otherwise, where one expression can say how.
    pub(super) fn baseline(&self, baseline: &Baseline) -> Option<String> {
        Some(match baseline {
            Baseline::Partner(call) if Framework::of_api(&call.api).is_none() => self.spelled(call, &|name, tensor| {
                format!("{}.numpy()", if tensor.dtype == "bfloat16" { self.widened(name, tensor) } else { name.into() })
            }),
            Baseline::Partner(call) => Sketch { call, ..*self }.result(),
            Baseline::Twin(call) => self.literals().call(call) + if self.takes_first { "[0]" } else { "" },
            Baseline::Converted { through } => {
                let (own, cast) = (self.call.dtype()?, self.idioms().cast);
                let is_own = |value: &Value| *value == Value::Dtype(own.to_owned());
                let twin = self
                    .call
                    .map_values(|it| if is_own(&it.value) { Value::Dtype(through.clone()) } else { it.value.clone() });
                let input =
                    |name: &str, it: &Tensor| if it.dtype == own { cast(name, dotted(through)) } else { name.into() };
                cast(&self.spelled(&twin, &input), dotted(own))
            }
            Baseline::Function { .. } => return None,
        })
    }

    pub(super) fn refused(&self) -> Vec<Sides> {
        self.set_up(vec![Sides::new(vec![format!("actual = {}", self.result())], self.idioms().refuses())], false)
    }

    /// `actual` against a value that may be an array, or have another dtype.
    pub(super) fn compared(&self, actual: &str, expected: &str) -> Vec<Sides> {
        let Idioms { plain, like_actual, .. } = self.idioms();
        let steps = vec![format!("actual = {}", plain(actual)), format!("expected = {}", like_actual(expected))];
        self.set_up(self.complaint.close(steps), false)
    }

    /// The call against its check's baseline, or against an error where that refuses.
    pub(super) fn against(&self, baseline: Option<Baseline>) -> Vec<Sides> {
        match baseline.and_then(|baseline| self.baseline(&baseline)) {
            _ if self.complaint.detail.starts_with("accepts") => self.refused(),
            Some(expected) => self.compared(&self.result(), &expected),
            None => Vec::new(),
        }
    }

    /// `condition` is about `actual`, a list, and `expected` says it in words.
    pub(super) fn such_that(&self, condition: &str, expected: &str) -> Vec<Sides> {
        let steps = vec![
            format!("actual = {}.tolist()", (self.idioms().plain)(&self.result())),
            format!("expected = {expected:?}"),
        ];
        let test = crate::model::Test::Holds { condition: condition.to_owned(), shown: String::new() };
        self.set_up(vec![Sides::new(steps, test)], false)
    }

    /// A derivative in `modes`, the innermost first, against finite differences of the order below. The operands at
    /// the places in `steps` move by those elements.
    pub(super) fn derivative(&self, modes: &[Differentiation], steps: &[(usize, Vec<f64>)]) -> Vec<Sides> {
        let Idioms { plain, scalar, derivative, library, .. } = self.idioms();
        let operands = self.call.operands();
        let moved = |name: &str, _: &Tensor| match steps.iter().any(|(at, _)| variable(*at) == name) {
            true => format!("({name} + t * d{name})"),
            false => name.to_owned(),
        };
        let direction = |(at, elements): &(usize, Vec<f64>)| {
            let step = Tensor::filled("float64", operands.get(*at)?.shape.clone(), Value::Int(0));
            let step = step.holding(elements.iter().copied().map(Value::Float).collect());
            Some(format!("d{} = {}", variable(*at), self.literals().value(&step.into())))
        };
        let Some((last, inner)) = modes.split_last() else { return Vec::new() };
        let sides =
            |total: fn(&str) -> String| {
                let mut setup: Vec<String> = steps.iter().filter_map(direction).collect();
                setup.push(format!("f0 = lambda t: {}", total(&self.result_with(&moved))));
                let orders = inner.iter().enumerate();
                setup.extend(orders.map(|(at, mode)| {
                    format!("f{} = lambda t: {}", at + 1, derivative(*mode, &format!("f{at}"), "t").0)
                }));
                let below = format!("f{}", inner.len());
                let difference = |h: &str| {
                    plain(&format!("({below}({}) - {below}({})) / (2 * {h})", scalar(h), scalar(&format!("-{h}"))))
                };
                let steps = |actual| vec![format!("actual = {actual}"), format!("expected = {}", difference("1e-5"))];
                let condition = format!("{library}.allclose(actual, expected, rtol=0.01, atol=1e-4)");
                let sides = Sides::holding(steps(plain(&derivative(*last, &below, &scalar("0.0")).0)), condition);
                Sides { setup, control: Some(steps(difference("3e-5"))), ..sides }
            };
        self.set_up(vec![sides(self.idioms().sum), sides(self.idioms().weighted_sum)], true)
    }
}
