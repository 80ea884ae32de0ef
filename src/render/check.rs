//! A trial with a check, as Python: its operands, the call as a function of them, and the check's
//! template with the helpers that it uses.

use minijinja::context;

use super::literal::{Literals, dotted, string};
use super::python::{Program, imports, invocation, program, variable_name};
use super::template::fill;
use crate::model::{
    Answer, Arg, Baseline, Call, Check, Follow, Form, Framework, Pass, Setup, Tensor, Trial, Value, Witness,
};

const MODULES: [&str; 7] = ["contextlib", "ctypes", "functools", "gc", "json", "random", "time"];

pub(super) fn checked(trial: &Trial, check: &Check) -> Program {
    if let Some(Program::Whole(script)) = (trial.setup != Setup::Values).then(|| program(&trial.checked_by(None))) {
        return super::twin::program(trial, &script, false);
    }
    let (framework, focus) = (trial.framework, &trial.focus);
    let writer = Writer(Literals { framework, device: trial.mode.device.as_deref() });
    let backward = trial.follow == Follow::Backward;
    let baseline = baseline_of(check, focus);
    let device = focus.operands().iter().find_map(|tensor| tensor.device.as_deref()).or(writer.0.device);
    let shared = context! {
        torch => framework == Framework::Torch,
        backward,
        precision => focus.precision(),
        device => device.map(dotted),
        baseline => baseline.is_some(),
        twin => matches!(baseline, Some(Baseline::Twin(_))),
    };

    let order = order_of(focus, check, backward);
    let mut parts = vec![writer.operands("operands", focus, &order)];
    let takes_out = matches!(check, Check::Out { .. });
    parts.push(writer.function(if backward { "forward" } else { "call" }, focus, &order, takes_out));
    parts.extend(backward.then(|| "def call(*inputs):\n    return slope(forward, *inputs)".to_owned()));
    parts.extend(baseline.iter().map(|baseline| writer.baseline(baseline, &order)));
    let (name, values) = template(check, focus, writer.0);
    parts.push(fill(&format!("checks/{name}"), context! { ..values, ..shared.clone() }));
    let code = parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n\n");
    let helpers = fill("helpers", context! { allows_rounding => code.contains("inputs="), ..shared });
    let code = with_helpers(code, &helpers);
    let setup = format!("{}\n\n{code}\n", preamble(trial, &code));
    let used = |module: &&str| mentions(&setup, module, &['.']);
    let mut lines: Vec<String> = MODULES.into_iter().filter(used).map(|module| format!("import {module}")).collect();
    lines.push(imports(framework, &trial.mode, "np."));
    lines.extend(code.contains("scipy.special.").then(|| "import scipy.special".to_owned()));
    Program::Parts { imports: lines.join("\n"), setup, action: "check()".to_owned() }
}

fn preamble(trial: &Trial, code: &str) -> String {
    let mut text = "np.seterr(all=\"ignore\")\n".to_owned();
    // Threads that spin while they wait would count as work.
    text += match (trial.check.as_ref().map(Check::witness), trial.framework) {
        (Some(Witness::Cost), Framework::Torch) => "torch.set_num_threads(1)\n",
        (Some(Witness::Cost), _) => {
            "with contextlib.suppress(RuntimeError):\n    tf.config.threading.set_intra_op_parallelism_threads(1)\n"
        }
        _ => "",
    };
    if trial.framework == Framework::Torch && trial.accelerator() == Some("cuda") {
        // TF32 rounds float32 operands to 10 bits, and cuDNN uses it by default.
        text += "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False\n";
    }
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
fn mentions(code: &str, name: &str, next: &[char]) -> bool {
    code.match_indices(name).any(|(at, _)| {
        !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.')
            && code[at + name.len()..].starts_with(next)
    })
}

/// The places of the operands, with the lead first where the check treats it apart.
fn order_of(call: &Call, check: &Check, backward: bool) -> Vec<usize> {
    let operands = call.operands();
    let mut order: Vec<usize> = (0..operands.len()).collect();
    if backward || check.witness() == Witness::Gradient || *check == Check::IsolatedNan {
        order.sort_by_key(|at| !call.lead().is_some_and(|lead| std::ptr::eq(lead, operands[*at])));
    }
    order
}

/// The second function that a check calls.
fn baseline_of(check: &Check, focus: &Call) -> Option<Baseline> {
    match check {
        Check::Time { baseline, .. } => Some(baseline.clone()),
        Check::Peak { baseline, .. } | Check::Ask(baseline) => baseline.clone(),
        Check::Partner(partner) => Some(Baseline::Partner(partner.clone())),
        Check::Related { partner, .. } => Some(Baseline::Twin(partner.clone())),
        Check::OptionNan(option) => {
            let size = focus.value(option).and_then(Value::number).map_or(1.0, |number| number.abs().max(1e-5));
            Some(Baseline::Partner(focus.with(option, Some(Value::Float(size)))))
        }
        Check::Reference(function) => {
            let as_in_numpy = |arg: &Arg| match arg.name.as_str() {
                _ if !arg.value.tensors().is_empty()
                    && arg.pass == Pass::Keyword
                    && focus.api.contains(".raw_ops.") =>
                {
                    Arg { pass: Pass::Position, ..arg.clone() }
                }
                "dim" | "keepdim" => {
                    let name = if arg.name == "dim" { "axis" } else { "keepdims" };
                    Arg { name: name.into(), pass: Pass::Keyword, ..arg.clone() }
                }
                _ => arg.clone(),
            };
            let args = focus.args.iter().map(as_in_numpy).collect();
            Some(Baseline::Partner(Call { api: function.clone(), form: Form::Function, args }))
        }
        _ => None,
    }
}

/// The check's file under `templates/checks`, and the values that only it needs.
fn template(check: &Check, focus: &Call, literals: Literals) -> (&'static str, minijinja::Value) {
    let plain = |name| (name, context! {});
    match check {
        Check::Shape => plain("shape"),
        Check::Emptiness => plain("emptiness"),
        Check::Initialised => plain("initialised"),
        Check::Repeatable => plain("repeatable"),
        Check::Unchanged => plain("unchanged"),
        Check::LostNan => plain("lost_nan"),
        Check::IsolatedNan => plain("isolated_nan"),
        Check::OptionNan(option) => ("option_nan", context! { option => dotted(option) }),
        Check::Wider => plain("wider"),
        Check::Rescaled => plain("rescaled"),
        Check::Strides => plain("strides"),
        Check::Out { strided } => ("out", context! { strided }),
        Check::Tail => plain("tail"),
        Check::ReverseMode => plain("differences"),
        Check::ForwardMode => ("differences", context! { forward => true }),
        Check::FlushedSlope => plain("flushed_slope"),
        Check::Compiled => plain("elsewhere"),
        Check::CompiledRefusal => ("elsewhere", context! { only_refusals => true }),
        Check::Device(device) => {
            ("elsewhere", context! { place => dotted(device), has_operands => !focus.operands().is_empty() })
        }
        Check::Reference(_) => ("reference", context! { imitates => focus.api.contains(".numpy.") }),
        Check::Partner(_) => plain("partner"),
        Check::Related { in_value, .. } => ("related", context! { in_value }),
        Check::Answered { witness, by, answer } => {
            let (size, sample) = match answer {
                Answer::Rejected => (0, None),
                Answer::Sample(size, elements) => {
                    let number = |text: &String| Value::Float(text.parse().unwrap_or(f64::NAN));
                    (*size, Some(literals.value(&Value::List(elements.iter().map(number).collect()))))
                }
            };
            let other = if *witness == Witness::Release { "release" } else { "back end" };
            ("answered", context! { size, sample, other, by => string(by) })
        }
        Check::Ask(_) => plain("ask"),
        Check::Time { margin, .. } => ("time", context! { margin }),
        Check::Peak { margin, .. } => {
            let element_bytes = if focus.precision().epsilon < 1e-10 { 8 } else { 4 };
            ("peak", context! { margin, element_bytes })
        }
        Check::Growth(switches) => {
            let spelled = |call| invocation(call, literals, &mut |arg| literals.value(&arg.value));
            ("growth", context! { switches => switches.iter().map(spelled).collect::<Vec<_>>() })
        }
    }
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
            let built = invocation(&call.constructor(), self.0, &mut |arg| self.0.value(&arg.value));
            let is_torch = self.0.framework == Framework::Torch;
            let seed = if is_torch { "    torch.manual_seed(0)\n" } else { "" };
            builder = format!("@functools.cache\ndef {name}_module():\n{seed}    return {built}\n\n\n");
            let lead = names.iter().find(|(_, value)| value.tensor().is_some_and(Tensor::is_floating));
            let place =
                lead.map(|(lead, _)| lead.clone()).or(names.first().map(|(first, _)| format!("{first}.device")));
            let moved = place.filter(|_| is_torch).map(|place| format!(".to({place})")).unwrap_or_default();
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

    fn baseline(self, baseline: &Baseline, order: &[usize]) -> String {
        match baseline {
            Baseline::Partner(call) => self.function("baseline", call, order, false),
            Baseline::Twin(call) => {
                let order: Vec<usize> = (0..call.operands().len()).collect();
                let operands = self.operands("baseline_operands", call, &order);
                format!("{operands}\n\n\n{}", self.function("baseline", call, &order, false))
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
