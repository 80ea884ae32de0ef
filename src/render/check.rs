//! A trial with a check, as Python: its operands, the call as a function of them, and the check's
//! template with the helpers that it uses.

use minijinja::context;

use super::call::literals;
use super::source::{Source, imports, placed, variable_name};
use crate::checks;
use crate::literal::{Literals, invocation};
use crate::model::{Baseline, Call, Check, Follow, Form, Framework, Setup, Tensor, Trial, Value, Witness};
use crate::text::python::{block, dotted, string};

const MODULES: [&str; 9] = ["contextlib", "ctypes", "functools", "gc", "io", "json", "random", "re", "time"];

const LIBRARIES: [(&str, &str); 3] =
    [("scipy.special", "import scipy.special"), ("scipy.stats", "import scipy.stats"), ("mp", "import mpmath as mp")];

pub(super) fn checked(trial: &Trial, check: &Check) -> Source {
    let (framework, focus, definition) = (trial.framework, &trial.focus, check.definition());
    let writer = Writer(literals(trial));
    let backward = trial.follow == Follow::Backward;
    let baseline = (definition.baseline)(check, focus);
    let device = focus
        .operands()
        .iter()
        .find_map(|tensor| tensor.device.as_deref())
        .or(writer.0.device.filter(|it| *it != "cpu"));
    let shared = context! {
        backward,
        precision => focus.precision(),
        device => device.map(dotted),
        baseline => baseline.is_some(),
        whole => !trial.setup.is_data(),
        in_numpy => matches!(&baseline, Some(Baseline::Partner(call)) if Framework::of_api(&call.api).is_none()),
        twin => matches!(baseline, Some(Baseline::Twin(_))),
    };

    let order = order_of(focus, check, backward);
    let takes_out = matches!(check, Check::Out { .. });
    let mut parts = match &trial.setup {
        // The check finds its functions in the script, which is put in last, as its text is no code of ours.
        Setup::Whole(_) => Vec::new(),
        _ => vec![
            writer.operands("operands", focus, &order),
            writer.function(if backward { "forward" } else { "call" }, focus, &order, takes_out),
        ],
    };
    parts.extend(backward.then(|| "def call(*inputs):\n    return slope(forward, *inputs)".to_owned()));
    parts.extend(baseline.iter().map(|baseline| writer.baseline(baseline, focus, &order)));
    parts.push(definition.python.fill(context! { ..(definition.values)(check, focus, writer.0), ..shared.clone() }));
    let code = parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n\n");
    let helpers = checks::helpers(framework, context! { allows_rounding => code.contains("inputs="), ..shared });
    let code = with_helpers(code, &helpers);
    let setup = format!("{}\n\n{code}\n", preamble(trial, &code));
    let used = |module: &&str| mentions(&setup, module, &['.']);
    let mut lines: Vec<String> = MODULES.into_iter().filter(used).map(|module| format!("import {module}")).collect();
    lines.push(imports(framework, &trial.mode, &setup));
    lines.extend(LIBRARIES.iter().filter(|(name, _)| used(name)).map(|(_, import)| (*import).to_owned()));
    let setup = match &trial.setup {
        Setup::Whole(script) => format!("SCRIPT = {}\n{setup}", block(script)),
        _ => setup,
    };
    Source::Parts { imports: lines.join("\n"), setup, action: placed(trial, "check()") }
}

fn preamble(trial: &Trial, code: &str) -> String {
    let mut text = "np.seterr(all=\"ignore\")\n".to_owned();
    // Threads that spin while they wait would count as work.
    let profile = trial.framework.profile();
    if trial.check.as_ref().map(Check::witness) == Some(Witness::Cost) {
        text += profile.one_thread;
    }
    text += trial.accelerator().map_or("", profile.full_precision);
    for class in ["Objection", "Undecided"].into_iter().filter(|class| code.contains(class)) {
        text += &format!("\n\nclass {class}(Exception):\n    pass\n");
    }
    text
}

/// `code`, after the helpers that it calls or that those call.
fn with_helpers(mut code: String, helpers: &str) -> String {
    let mut unused: Vec<&str> = helpers.trim().split("\n\n\n").collect();
    let is_called =
        |helper: &str, code: &str| mentions(code, helper["def ".len()..].split('(').next().unwrap_or(""), &['(', ')']);
    while let Some(at) = unused.iter().position(|helper| is_called(helper, &code)) {
        code = format!("{}\n\n\n{code}", unused.remove(at));
    }
    code
}

/// Whether `name` starts a dotted name in `code`, with one of `next` after it.
pub(super) fn mentions(code: &str, name: &str, next: &[char]) -> bool {
    code.match_indices(name).any(|(at, _)| {
        !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.')
            && code[at + name.len()..].starts_with(next)
    })
}

/// The places of the operands, with the lead first where the check treats it apart.
fn order_of(call: &Call, check: &Check, backward: bool) -> Vec<usize> {
    let operands = call.operands();
    let mut order: Vec<usize> = (0..operands.len()).collect();
    if backward || check.definition().varies_the_lead {
        order.sort_by_key(|at| !call.lead().is_some_and(|lead| std::ptr::eq(lead, operands[*at])));
    }
    order
}

#[derive(Clone, Copy)]
struct Writer<'a>(Literals<'a>);

impl Writer<'_> {
    /// A function that builds the operands anew, since a call may change them.
    fn operands(self, name: &str, call: &Call, order: &[usize]) -> String {
        let operands = call.operands();
        let literal = |tensor: &&Tensor| self.0.value(&Tensor { requires_grad: false, ..(*tensor).clone() }.into());
        let lines: String = order
            .iter()
            .filter_map(|at| operands.get(*at))
            .map(|tensor| format!("        {},\n", literal(tensor)))
            .collect();
        format!("def {name}():\n    return [\n{lines}    ]")
    }

    /// The call as a function of its operands. A module is built once, so that its weights stay.
    fn function(self, name: &str, call: &Call, order: &[usize], takes_out: bool) -> String {
        let mut names: Vec<(String, &Value)> = Vec::new();
        let is_module = call.form == Form::Module;
        let passed = Call {
            api: if is_module { "MODULE".to_owned() } else { call.api.clone() },
            form: if is_module { Form::Function } else { call.form },
            args: call.args.iter().filter(|arg| !arg.init).cloned().collect(),
        };
        let mut text = invocation(&passed, self.0, &mut |arg| self.spelled(&arg.name, &arg.value, &mut names));
        let mut parameters: Vec<&str> = order.iter().filter_map(|at| Some(names.get(*at)?.0.as_str())).collect();
        if takes_out {
            let separator = if text.ends_with("()") { "" } else { ", " };
            text.replace_range(text.len() - 1.., &format!("{separator}**out)"));
            parameters.push("**out");
        }
        let mut builder = String::new();
        if is_module {
            let built = self.0.call(&call.constructor());
            let must_move = !self.0.framework.profile().places_by_itself;
            let seed = if must_move { "    reseed()\n" } else { "" };
            builder = format!("@functools.cache\ndef {name}_module():\n{seed}    return {built}\n\n\n");
            let lead = names.iter().find(|(_, value)| value.tensor().is_some_and(Tensor::is_floating));
            let place =
                lead.map(|(lead, _)| lead.clone()).or(names.first().map(|(first, _)| format!("{first}.device")));
            let moved = place.filter(|_| must_move).map(|place| format!(".to({place})")).unwrap_or_default();
            text = text.replacen("MODULE", &format!("{name}_module(){moved}"), 1);
        }
        format!("{builder}def {name}({}):\n    return {text}", parameters.join(", "))
    }

    /// `value`, with a parameter's name for each operand in it.
    fn spelled<'v>(self, argument: &str, value: &'v Value, names: &mut Vec<(String, &'v Value)>) -> String {
        match value {
            Value::Tensor(tensor) if tensor.is_operand() => {
                let name = variable_name(argument, names);
                names.push((name.clone(), value));
                name
            }
            Value::List(items) | Value::Tuple(items) if !value.tensors().is_empty() => {
                let items: Vec<String> = items.iter().map(|item| self.spelled(argument, item, names)).collect();
                format!("[{}]", items.join(", "))
            }
            _ => self.0.value(value),
        }
    }

    fn baseline(self, baseline: &Baseline, focus: &Call, order: &[usize]) -> String {
        match baseline {
            Baseline::Partner(call) => self.function("baseline", call, order, false),
            Baseline::Twin(call) => {
                let order: Vec<usize> = (0..call.operands().len()).collect();
                let operands = self.operands("baseline_operands", call, &order);
                format!("{operands}\n\n\n{}", self.function("baseline", call, &order, false))
            }
            Baseline::Converted { through } => {
                let own = focus.dtype().unwrap_or(through);
                let asked = Value::Dtype(own.to_owned());
                let twin = focus.map_values(|arg| {
                    if arg.value == asked { Value::Dtype(through.clone()) } else { arg.value.clone() }
                });
                let operands = focus.operands();
                let input = |(place, at): (usize, &usize)| match operands[*at].dtype == own {
                    true => format!("converted(inputs[{place}], {})", string(through)),
                    false => format!("inputs[{place}]"),
                };
                format!(
                    "{}\n\n\ndef baseline(*inputs):\n    return converted(first(twin({})), {})",
                    self.function("twin", &twin, order, false),
                    order.iter().enumerate().map(input).collect::<Vec<_>>().join(", "),
                    string(own)
                )
            }
            // Nested, so that the report's names cannot clash with ours.
            Baseline::Function { source, name, arity } => format!(
                "def baseline(*inputs):\n    {}\n\n    return {}(*inputs[:{arity}])",
                source.trim().replace('\n', "\n    "),
                dotted(name)
            ),
        }
    }
}
