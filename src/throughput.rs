//! Pair tests per CPU second, beside a bare Python loop and a fork for each test, on the same inputs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;

use crate::config::Config;
use crate::fuzz::mutate::{Input, Loans, Mutator};
use crate::index::{Builder, Index, Scope};
use crate::lab::protocol::Job;
use crate::lab::{Lab, Options, Release, parallel_map, snippet};
use crate::model::{Framework, Trial};
use crate::relate::{Equivalence, Relations};
use crate::render::wire::Step;

const PAIRS: usize = 150;
const MUTANTS: usize = 20;
const FORKED: usize = 60;
/// Each child of a campaign runs for about as long as this many passes over the inputs.
const PASSES: usize = 2;
const CHILDREN: usize = 2;
/// A shared machine's speed drifts, so the two loops take turns.
const ROUNDS: usize = 7;

type Case = Vec<Step>;

/// Measures the release that the command line names.
pub fn throughput() -> Result<()> {
    let spec = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).context("name a release")?;
    let lab = Lab::open(Release::install(&spec)?, Options::default())?;
    let index = Builder { lab: &lab, config: &Config::default().index, scope: Scope::new(&[])? }.open()?;
    let mut cases = mutants(&index, &Relations::open(&lab, &index)?, lab.release.framework);
    // A bare loop would not survive a death.
    let mut runs = lab.cases(&cases, |_, _| false)?.into_iter();
    cases.retain(|_| runs.next().is_some_and(|run| run.death.is_none() && run.seconds < 0.05));

    let rate = |children: &[Vec<Case>], workers: usize| -> Result<(f64, f64)> {
        let (cpu, wall) = (lab.cpu_seconds(), Instant::now());
        parallel_map(children, workers, |cases| lab.cases(cases, |_, _| false))?;
        let tests = children.iter().map(Vec::len).sum::<usize>() as f64;
        Ok((tests / (lab.cpu_seconds() - cpu), tests / wall.elapsed().as_secs_f64()))
    };
    let children = vec![vec![cases.clone(); PASSES].concat(); CHILDREN];
    let round = |_| Ok((rate(&children, 1)?, bare_loop(&lab, &cases)?, rate(&children, 2)?.1));
    let mut rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    rounds.sort_by(|a, b| (a.0.0 / a.1).total_cmp(&(b.0.0 / b.1)));
    println!("each round, of the bare loop: {:.2?}", Vec::from_iter(rounds.iter().map(|it| it.0.0 / it.1)));
    let ((ours, alone), bare, together) = rounds[ROUNDS / 2];
    let singles: Vec<_> = cases.iter().step_by(cases.len() / FORKED).map(|case| vec![case.clone()]).collect();
    let forked = rate(&singles, 1)?.0;
    println!("{} inputs; tests per CPU second: {ours:.0}, bare {bare:.0}, forked {forked:.1}", cases.len());
    println!("of_bare={:.2} over_fork={:.0} two_workers={:.2}", ours / bare, ours / forked, together / alone);
    Ok(())
}

/// Mutants of randomly drawn pairs that agree in value.
fn mutants(index: &Index, relations: &Relations, framework: Framework) -> Vec<Case> {
    let mut rng = Rng::with_seed(0);
    let pairs = relations.all().filter(|(_, relation)| relation.equivalence == Equivalence::Value);
    let mut cases = Vec::new();
    for (source, relation) in rng.choose_multiple(pairs, PAIRS) {
        let [api, target] = [source, &relation.target].map(|name| index.catalogue.find(name).expect("a known API"));
        let mutator = Mutator { api, framework, loans: &Loans::default() };
        let seed = Input { call: relations.seeds(index, source)[0].clone(), seed: 0, moves: Vec::new() };
        let case = |_| {
            let call = mutator.mutated(&seed, &mut rng, |_, _| true)?.call;
            let partner = Step { compared: true, ..relation.recipe.applied(&call, target)?.into() };
            Some(vec![call.into(), partner])
        };
        cases.extend((0..10 * MUTANTS).filter_map(case).take(MUTANTS));
    }
    cases
}

/// The same calls as Python that is compiled and warmed up beforehand, and that compares nothing.
/// It has the same cap on memory, or it alone would fill a mutant's huge result.
fn bare_loop(lab: &Lab, cases: &[Case]) -> Result<f64> {
    let framework = lab.release.framework;
    let source = |step: &Step| {
        let snippet = snippet(&Trial::new(framework, step.call.clone())).expect("a call from data");
        let lines = snippet.setup.lines().filter(|line| !line.starts_with("import ") && !line.starts_with("os."));
        lines.chain([snippet.steps[0].as_str()]).collect::<Vec<_>>().join("\n")
    };
    let sources = serde_json::to_string(&cases.iter().flatten().map(source).collect::<Vec<_>>())?;
    let (module, prefix) = (framework.module(), framework.prefix());
    let script = format!(
        "import time, warnings, numpy as np, {module} as {prefix}, kinfuzz_worker.calls
warnings.simplefilter('ignore')
calls = [compile(source, 'call', 'exec') for source in {sources}]
{prefix}.ones([1]) + 1
kinfuzz_worker.calls.cap_memory()
for _ in range(2):
    started = time.process_time()
    for call in calls:
        try:
            exec(call, {{'np': np, '{prefix}': {prefix}}})
        except Exception:
            pass
print()
print(time.process_time() - started)"
    );
    let run = lab.run(&Job::script(script), &framework.settings(), Duration::from_secs(300))?;
    let seconds = run.output.lines().last().and_then(|line| line.parse::<f64>().ok());
    Ok(cases.len() as f64 / seconds.with_context(|| format!("the bare loop failed: {}", run.outcome()))?)
}
