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
mod repair;
mod spoken;
mod transcript;
mod uses;

use std::collections::BTreeSet;

pub(crate) use modernise::modernised;
pub(crate) use spoken::spoken_lines;

use crate::model::{Case, Claim, Framework, Mined, Report, Skip, SkipReason};
use crate::syntax::Script;

/// GitHub allows 65,536 characters; files get more room.
pub(crate) const MOST_BODY_BYTES: usize = 1 << 20;

/// What the machine that will run the cases has, beyond a CPU, a framework, NumPy and SciPy.
#[derive(Debug, Clone, Default)]
pub(crate) struct Abilities {
    /// Kinds of accelerator, such as `cuda` or `xpu`.
    pub accelerators: BTreeSet<String>,
    /// Top-level modules that can be imported.
    pub packages: BTreeSet<String>,
}

/// Why a report cannot run, and what in it says so.
type Obstacle = (SkipReason, String);

pub(crate) fn extract(report: &Report, abilities: &Abilities) -> Mined {
    let document = markdown::read(&report.body);
    let mentions = culprit::Mentions::of(&report.title, &document);
    let claim = claim::claimed(report, &document);
    let script = assemble::script(&document, &mentions, claim == Claim::Crash);
    let uses = script.as_ref().map(uses::in_script).unwrap_or_default();
    let api = mentions.culprit(&uses);
    let framework = (api.as_deref().and_then(Framework::of_api))
        .or_else(|| script.as_ref().and_then(uses::framework))
        .or_else(|| framework_of_tracker(&report.source));

    let case = || -> Result<Case, Obstacle> {
        if let Some(evidence) = claim::not_a_bug(report) {
            return Err((SkipReason::NotABug, evidence));
        }
        let (Some(script), Some(framework)) = (&script, framework) else {
            return Err((SkipReason::NoCode, "no Python that uses a framework".into()));
        };
        let script = obstacles::without_extras(script, abilities)?;
        let (script, moved_to_cpu) = hardware::fit(script, report, &document, abilities)?;
        obstacles::check(&script)?;
        Ok(Case {
            framework,
            api: api.clone(),
            named: mentions.named(&uses),
            claim,
            quoted: claim::quoted(report, &document, &script.source),
            settings: imports::settings(&script),
            is_acknowledged: claim::is_acknowledged(report),
            moved_to_cpu,
            code: script.source,
        })
    };
    match case() {
        Ok(case) => Mined::Run(case),
        Err((reason, detail)) => Mined::Skip(Skip { reason, detail, framework, api }),
    }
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
    let statements: Vec<String> = repair::statements(&text).into_iter().map(|statement| statement.source).collect();
    if statements.is_empty() {
        return statements;
    }
    let mut lines = imports::missing(&Script::parse(&statements.join("\n")));
    lines.extend(statements);
    lines
}
