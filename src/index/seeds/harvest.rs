//! Runs code that the release ships, or that a user hands in, and records the calls that it makes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::Gatherer;
use crate::lab::protocol::{Job, Snippet};
use crate::lab::{Batch, Ran, parallel_map, snippet};
use crate::model::{Call, Follow, Framework, Outcome, Trial};
use crate::{interrupt, mine, pattern, progress};

/// Differently shaped calls that one child records for an API.
const QUOTA: usize = 5;
const SNIPPETS_PER_CHILD: usize = 120;

impl Gatherer<'_> {
    pub(super) fn docstrings(&self, docstrings: &[(String, String)]) -> Result<Vec<Call>> {
        // These take seconds each, wait for other machines, or change how later examples behave.
        let is_costly = pattern!(
            r"distribut|\.(cuda|xpu|mps|tpu|jit|fx|onnx|export|lite|hub|rpc|profiler)\b|compile\(|\.fit\(|sleep\(|applications\.|load_data|\b(en|dis)able_\w+\(|set_(default|global|floatx|num)"
        );
        let in_scope = |api: &str| {
            self.catalogue.find(api).is_some_and(|api| self.scope.includes(api)) && !is_costly.is_match(api)
        };
        let example = |(_, docstring): &(String, String)| {
            let steps: Vec<String> =
                mine::examples(docstring).into_iter().filter(|step| !is_costly.is_match(step)).collect();
            (!steps.is_empty()).then(|| Snippet { steps, ..Snippet::default() })
        };
        let snippets: Vec<Snippet> = docstrings
            .iter()
            .filter(|(api, doc)| (doc.contains(">>>") || doc.contains("```")) && in_scope(api))
            .filter_map(example)
            .collect();
        self.record("running docstring examples", "", &snippets, SNIPPETS_PER_CHILD, self.lab.time_limit(false) / 10)
    }

    /// The release's test databases and models.
    pub(super) fn samples(&self) -> Result<Vec<Call>> {
        let prelude = format!("from kinfuzz_worker.{}_samples import samples\nsamples()", self.lab.release.framework);
        let time = 2 * self.lab.time_limit(false);
        let listed: Result<Vec<String>> = self.storage.common().step("samples", &self.lab.release.packages, || {
            let _bar = progress::bar("listing test databases", None);
            let run = self.lab.run(
                &Job::script(format!("{prelude}\nprint(*samples(), sep='\\n')")),
                &self.lab.release.framework.settings(),
                time,
            )?;
            anyhow::ensure!(
                !matches!(run.outcome(), Outcome::Stopped(_)),
                "listing the test databases {}",
                run.outcome()
            );
            Ok(run.output.lines().map(str::to_owned).collect())
        });
        // A list that was cut short is not kept for other indexes, and costs this one only some seeds.
        let names =
            listed.or_else(|error| interrupt::check().map(|()| tracing::warn!("{error:#}")).map(|()| Vec::new()))?;
        if self.lab.release.framework == Framework::Torch && !names.iter().any(|name| name.contains("op_db")) {
            tracing::warn!(
                "torch's test databases cannot be imported, so fewer APIs get seeds; they need expecttest and pyyaml"
            );
        }
        let in_scope = |name: &&String| self.scope.includes_name(name.split(' ').next().unwrap_or(name));
        let run = |name: &String| Snippet {
            setup: prelude.clone(),
            steps: vec![format!("samples()[{name:?}](recorder)")],
            ..Snippet::default()
        };
        let snippets: Vec<Snippet> = names.iter().filter(in_scope).map(run).collect();
        // Importing the databases costs each child seconds.
        let per_child = snippets.len().div_ceil(self.lab.workers()).max(SNIPPETS_PER_CHILD);
        self.record("running test databases and models", &prelude, &snippets, per_child, time)
    }

    pub(super) fn scripts(&self, paths: &[PathBuf]) -> Result<Vec<Call>> {
        let mut calls = Vec::new();
        let recording = self.catalogue.recording(QUOTA);
        let run = |path: &PathBuf| {
            let step = format!("from kinfuzz_worker.user_samples import run\nrun({})", serde_json::to_string(path)?);
            let settings = self.lab.release.framework.settings();
            let batch = Batch { record: Some(&recording), ..Batch::new(&settings, self.lab.time_limit(true)) };
            Ok(self.lab.batch(&[&Snippet { steps: vec![step], ..Snippet::default() }], batch)?.remove(0))
        };
        for (path, ran) in paths.iter().zip(parallel_map(paths, self.lab.workers(), run)?) {
            if ran.outcome != Outcome::Returned {
                tracing::warn!("{}: {}; the calls before that are kept", path.display(), ran.outcome);
            }
            calls.extend(candidates(ran));
        }
        Ok(calls)
    }

    /// The calls that the library makes inside `calls` and, for TensorFlow, inside their gradients.
    pub(super) fn inner_calls(&self, calls: &[Call]) -> Result<Vec<Call>> {
        let with_gradient = |call: &Call| {
            let is_differentiable = self.lab.release.framework.profile().tracks_any_tensor
                && call.tensors().iter().any(|tensor| tensor.is_floating());
            snippet(&Trial {
                follow: if is_differentiable { Follow::Backward } else { Follow::Nothing },
                ..self.trial(call)
            })
        };
        let snippets: Vec<Snippet> = calls.iter().filter_map(with_gradient).collect();
        self.record("recording library calls", "", &snippets, 4 * SNIPPETS_PER_CHILD, self.lab.time_limit(false) / 10)
    }

    fn record(
        &self,
        stage: &str,
        prelude: &str,
        snippets: &[Snippet],
        per_child: usize,
        time: Duration,
    ) -> Result<Vec<Call>> {
        if snippets.is_empty() {
            return Ok(Vec::new());
        }
        let (recording, settings) = (self.catalogue.recording(QUOTA), self.lab.release.framework.settings());
        let batch = Batch { prelude, record: Some(&recording), ..Batch::new(&settings, time) };
        let bar = progress::bar(stage, Some(snippets.len()));
        let record = |share: &[Snippet]| {
            let work = || {
                Ok(self.lab.batch(&Vec::from_iter(share), batch)?.into_iter().flat_map(candidates).collect::<Vec<_>>())
            };
            self.storage.step("record", &share, work).inspect(|_| bar.inc(share.len() as u64))
        };
        Ok(parallel_map(snippets.chunks(per_child), self.lab.workers(), record)?.concat())
    }
}

/// The calls that returned, and those in flight at a crash, which may turn out to be findings.
fn candidates(ran: Ran) -> impl Iterator<Item = Call> {
    if ran.outcome != Outcome::Returned {
        tracing::trace!(outcome = %ran.outcome, "a source of seeds fails");
    }
    let crashed = matches!(ran.outcome, Outcome::Killed { .. });
    ran.calls.into_iter().filter(move |seen| seen.returned || crashed).map(|seen| seen.call)
}
