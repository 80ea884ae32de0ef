//! Reports to cases. Runs nothing and needs no framework.

mod assemble;
mod claim;
mod culprit;
mod hardware;
mod imports;
pub(crate) mod input;
mod markdown;
mod modernise;
mod obstacles;
mod platform;
mod repair;
mod saved;
mod shell;
mod spoken;
mod test_calls;
mod transcript;
mod uses;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use culprit::is_scaffolding;
pub(crate) use modernise::modernised;
pub(crate) use spoken::spoken_lines;

use crate::model::{Case, Edit, Framework, Mined, Report, Skip, SkipReason};
use crate::pattern;
use crate::syntax::{self, Script};
use crate::text::python::string;

/// GitHub allows 65,536 characters; files get more room.
pub(crate) const MOST_BODY_BYTES: usize = 1 << 20;

/// What mining one report may take. The largest sound ones take a second or two.
const MOST_TIME: Duration = Duration::from_secs(10);

/// What the machine that will run the cases has, beyond a CPU, a framework, NumPy and SciPy.
#[derive(Debug, Clone, Default)]
pub(crate) struct Abilities {
    /// Kinds of accelerator, such as `cuda` or `xpu`.
    pub accelerators: BTreeSet<String>,
    /// Top-level modules that can be imported.
    pub packages: BTreeSet<String>,
    /// The processor's vector instructions, as Linux names them.
    pub processor: String,
}

/// Why a report cannot run, and what in it says so.
type Obstacle = (SkipReason, String);

pub(crate) fn extract(report: &Report, abilities: &Abilities) -> Mined {
    syntax::within(MOST_TIME, || mine(report, abilities)).unwrap_or_else(|| {
        let (depth, seconds) = (syntax::MOST_DEPTH, MOST_TIME.as_secs());
        let detail = format!("its code is nested more than {depth} deep, or takes more than {seconds} s to read");
        Mined::Skip(Skip { reason: SkipReason::TooComplex, detail, framework: None, api: None })
    })
}

fn mine(report: &Report, abilities: &Abilities) -> Mined {
    let document = markdown::read(&report.body);
    let mentions = culprit::Mentions::of(&report.title, &document);
    let script = assemble::script(&document, &mentions);
    let mut uses = script.as_ref().map(|(script, _)| uses::in_script(script)).unwrap_or_default();
    // A script may show the other framework for contrast.
    let is_used = |framework: &Framework| uses.iter().any(|used| Framework::of_api(&used.api) == Some(*framework));
    let own = framework_of_tracker(&report.source).or_else(|| framework_in(&report.title)).filter(is_used);
    let own = own.or_else(|| uses::framework(&script.as_ref()?.0).filter(is_used));
    uses.retain(|used| own.is_none() || Framework::of_api(&used.api) == own);
    let api = mentions.culprit(&uses);
    let framework = (own.or_else(|| api.as_deref().and_then(Framework::of_api)))
        .or_else(|| script.as_ref().and_then(|(script, _)| uses::framework(script).or(framework_in(&script.source))))
        .or_else(|| framework_of_tracker(&report.source));
    let filed_as = claim::not_a_bug(report);

    let case = || -> Result<Case, Obstacle> {
        let (Some((script, mut edits)), Some(framework)) = (script, framework) else {
            return Err((SkipReason::NoCode, "no Python that uses a framework".into()));
        };
        let quoted = claim::quoted(report, &document, &script.source);
        let script = obstacles::without_extras(&script, abilities, &mut edits)?;
        let script = hardware::fit(script, report, &document, abilities, &mut edits)?;
        edits.extend(platform::loss(report, &document, &abilities.processor));
        obstacles::check(&script)?;
        let script = test_calls::with_calls(script, &mut edits);
        let case = Case {
            api: api.clone(),
            named: mentions.named(&uses),
            settings: imports::settings(&script),
            filed_as: filed_as.clone(),
            quoted,
            edits,
            ..Case::new(framework, script.source.clone(), claim::claimed(report, &document))
        };
        let mut cases: Vec<Case> =
            shell::commands(&document).into_iter().map(|command| under(command, &case, &script)).collect();
        cases.dedup();
        let others = cases.split_off(1);
        Ok(Case { others, ..cases.remove(0) })
    };
    match (case(), filed_as.clone()) {
        (Ok(case), _) => Mined::Run(case),
        (Err(_), Some(detail)) => Mined::Skip(Skip { reason: SkipReason::NotABug, detail, framework, api }),
        (Err((reason, detail)), None) => Mined::Skip(Skip { reason, detail, framework, api }),
    }
}

/// `case`, whose script is `script`, as `command` runs it.
fn under(command: shell::Command, case: &Case, script: &Script) -> Case {
    let mut case = case.clone();
    for (name, value) in command.settings {
        case.edits.push(Edit::Harmless(format!("set {name}={value}, as the report's command does")));
        case.settings.entry(name).or_insert(value);
    }
    case.edits.extend(command.ignored.iter().map(|flag| Edit::Loss(format!("ran without the report's `{flag:.80}`"))));
    if !command.arguments.is_empty() && pattern!(r"argv|argparse|absl|optparse").is_match(&script.source) {
        case.code = with_arguments(script, &command.arguments);
        case.edits.push(Edit::Harmless(format!("passed the arguments `{:.200}`", command.arguments.join(" "))));
    }
    for (name, value) in command.variables {
        let assignment = format!("__import__(\"os\").environ[{}] = {}", string(&name), string(&value));
        case.code = Script::parse(&case.code).after(&assignment);
        case.edits.push(Edit::Harmless(format!("set {name:.80}={value:.80}, as the report's command does")));
    }
    case
}

/// The script as it runs with `arguments` on its command line.
pub(crate) fn with_arguments(script: &Script, arguments: &[String]) -> String {
    let words: Vec<String> = arguments.iter().map(|word| string(word)).collect();
    match arguments {
        [] => script.source.clone(),
        _ => script.after(&format!("__import__(\"sys\").argv[1:] = [{}]", words.join(", "))),
    }
}

/// The published version of `framework` that a report was written for. A nightly or a source build is none.
pub(crate) fn reported_version(report: &Report, framework: Framework) -> Option<String> {
    let named = pattern!(
        r"(?i)\b(?:(torch)|tensorflow(?:-cpu)?|tf)\W{0,3}(?:version\W{0,9}(?:(?:py)?torch|tensorflow|tf)?\W{0,3})?v?([12]\.\d{1,2}(?:\.\d)?)(\+\w+)?([.-]?[a-z\d])?"
    );
    let body = report.body.replace("PyTorch", "torch").replace("pytorch", "torch");
    let found = named.captures_iter(&body).find(|found| found.get(1).is_some() == (framework == Framework::Torch))?;
    let patch = if found[2].matches('.').count() == 1 { ".0" } else { "" };
    found.get(4).is_none().then(|| format!("{}{patch}", &found[2]))
}

/// The framework that `text` names first.
fn framework_in(text: &str) -> Option<Framework> {
    let named = pattern!(r"(?i)\b(?:((?:py)?torch)|tensorflow|tf)\b").captures(text)?;
    Some(if named.get(1).is_some() { Framework::Torch } else { Framework::Tensorflow })
}

fn framework_of_tracker(source: &str) -> Option<Framework> {
    let repository = source.strip_prefix("https://")?.split('/').nth(2)?;
    Framework::ALL.into_iter().find(|framework| repository.contains(framework.module()))
}

/// The runnable statements of a docstring's examples, with the imports that they leave out.
pub(crate) fn examples(docstring: &str) -> Vec<String> {
    let text = if docstring.contains(">>>") {
        docstring.to_owned()
    } else {
        let fenced = markdown::read(&repair::dedent(docstring)).segments.into_iter().filter(|part| part.fenced);
        fenced.map(|part| part.text).collect::<Vec<_>>().join("\n")
    };
    let is_output =
        pattern!(r"^(tensor|array|tf\.Tensor|torch\.Size|torch\.return_types\.\w+|TensorShape|Tensor)\s*\(");
    let is_example = |statement: &Script| !statement.is_inert && !is_output.is_match(&statement.source);
    let statements: Vec<String> =
        repair::statements(&text).statements.into_iter().filter(is_example).map(|statement| statement.source).collect();
    if statements.is_empty() {
        return statements;
    }
    let mut lines = imports::missing(&Script::parse(&statements.join("\n")));
    lines.extend(statements);
    lines
}
