//! Seeds for the APIs that no shipped code calls: borrowed from similar APIs, or generated from
//! their signatures.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;

use super::{Gatherer, Origin, Tried};
use crate::index::words;
use crate::model::{Api, Call, Form, Kind, leaf};
use crate::synthesis::search::{Effort, Problem, solve};
use crate::synthesis::{binding, drafts, guessed};
use crate::{pattern, progress};

/// How many similar APIs lend a call in one round.
const LENDERS: usize = 4;
const LEAST_SIMILARITY: f32 = 0.25;
const REPAIR: Effort = Effort { rounds: 4, width: 12 };
/// How much work an interruption can cost.
const PROBLEMS_PER_STEP: usize = 400;

/// Whether calling the API would change how later calls behave, or wait for a peer that never comes.
pub(super) fn is_disruptive(api: &Api) -> bool {
    let verb = pattern!(
        r"^_*(set|enable|disable|use|register|reset|clear|init|destroy|manual|install|remove|load|save|crash)(_|$)|^_*(seed|compile)$"
    );
    let namespace = pattern!(
        r"\.(config|backends|distributed|distribute|cuda|xpu|mps|mtia|tpu|jit|fx|onnx|profiler|test|testing|multiprocessing|library|compiler|mixed_precision|gfile)\."
    );
    let waits = pattern!(r"raw_ops\..*(Collective|Nccl|Recv|Unstage|Peek|Dequeue)").is_match(&api.name);
    !api.name.contains(".Tensor.") && (waits || verb.is_match(leaf(&api.name)) || namespace.is_match(&api.name))
}

/// Whether the API computes on tensors, as far as its signature shows.
pub(in crate::index) fn is_operation(api: &Api) -> bool {
    let params = || api.signatures.iter().flat_map(|signature| &signature.params);
    let declares_tensor = params().any(|param| matches!(param.kind, Kind::Tensor | Kind::Tensors));
    let operand = pattern!(
        r"^(x\d?|y(_\w+)?|a|input\w*|tensors?|t|values?|images?|data|features|logits|labels|matrix|sp_\w+|signals?|shape|params|indices|ary|arr\w*|m|v|condition|\w+_tensor)$"
    );
    let suggests_tensor =
        params().any(|param| param.kind == Kind::Any && !param.optional && operand.is_match(&param.name));
    let is_callable = match api.form {
        Form::Module => true,
        Form::Method => api.name.contains(".Tensor."),
        Form::Function => api.name.contains(".raw_ops.") || (declares_tensor || suggests_tensor),
    };
    // A private name that is no operator is the framework's own plumbing.
    let is_operator = api.names().any(|name| name.starts_with("torch.ops."));
    (is_operator || (is_callable && !api.private)) && !is_disruptive(api)
}

impl<'a> Gatherer<'a> {
    /// Borrows, generates and records library calls, until no new API is reached.
    pub(super) fn derive(&mut self) -> Result<()> {
        let mut lent: BTreeSet<String> = BTreeSet::new();
        let mut repaired: BTreeSet<String> = BTreeSet::new();
        for round in 0.. {
            let fresh: Vec<Call> = self
                .seeds
                .by_api
                .iter()
                .filter(|(api, _)| !lent.contains(*api))
                .map(|(_, seeds)| seeds[0].call.clone())
                .collect();
            if fresh.is_empty() && round > 0 {
                break;
            }
            lent.extend(fresh.iter().map(|call| call.api.clone()));
            let inner = self.inner_calls(&fresh)?.into_iter();
            let is_new = |call: &Call| {
                self.catalogue.find(&call.api).is_some_and(|api| !self.seeds.by_api.contains_key(&api.name))
            };
            self.offer(inner.filter(is_new).collect(), Origin::Traced)?;

            let bar = progress::bar("borrowing calls", None);
            let loans: Vec<Vec<Call>> =
                self.unseeded().par_iter().map(|(at, api)| self.loans(*at, api, &fresh)).collect();
            let tried = self.try_all(&loans.concat(), true)?;
            self.keep(tried, Origin::Borrowed);
            drop(bar);
            if round == 0 {
                let guesses =
                    self.unseeded().into_iter().filter_map(|(_, api)| guessed(api).into_iter().next()).collect();
                self.repair("generating calls from signatures", guesses, Origin::Generated)?;
            }
            // Repair is costly, so each API gets it for its first loan only.
            let nearest = loans.into_iter().filter_map(|loans| loans.into_iter().next());
            let nearest = nearest
                .filter(|call| !self.seeds.by_api.contains_key(&call.api) && repaired.insert(call.api.clone()))
                .collect();
            self.repair("repairing borrowed calls", nearest, Origin::Borrowed)?;
        }
        Ok(())
    }

    fn unseeded(&self) -> Vec<(usize, &'a Api)> {
        let wanted = |api: &Api| {
            self.scope.includes(api) && !self.seeds.by_api.contains_key(&api.name) && !self.hopeless.contains(&api.name)
        };
        self.catalogue.apis.iter().enumerate().filter(|(_, api)| wanted(api) && is_operation(api)).collect()
    }

    /// Calls to `api` made out of the most similar of `lenders`.
    fn loans(&self, at: usize, api: &Api, lenders: &[Call]) -> Vec<Call> {
        let similar = |call: &'_ Call| {
            let lender = self.catalogue.position(&call.api)?;
            Some((words::cosine(&self.signatures[at], &self.signatures[lender]), lender))
        };
        let mut ranked: Vec<_> = lenders
            .iter()
            .filter_map(|call| Some((similar(call)?, call)))
            .filter(|((score, _), _)| *score >= LEAST_SIMILARITY)
            .collect();
        ranked.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
        let draft = |((_, lender), call): ((f32, usize), &Call)| {
            drafts(call, &self.catalogue.apis[lender], api, None).into_iter().next()
        };
        ranked.into_iter().take(2 * LENDERS).filter_map(draft).map(|draft| draft.call).take(LENDERS).collect()
    }

    fn repair(&mut self, stage: &str, starts: Vec<Call>, origin: Origin) -> Result<()> {
        let bar = progress::bar(stage, Some(starts.len()));
        for share in starts.chunks(PROBLEMS_PER_STEP) {
            let tried = self.storage.step("repair", &share, || {
                let signature = |call: &Call| binding::signature_of(call, self.catalogue.find(&call.api)?);
                let problems: Vec<Problem> = share
                    .iter()
                    .map(|call| Problem { start: call.clone(), signature: signature(call), keep: Vec::new() })
                    .collect();
                let mut tried = Tried::default();
                for (start, solution) in share.iter().zip(solve(self.lab, &self.trial(&share[0]), &problems, REPAIR)?) {
                    solution.death.into_iter().for_each(|(call, outcome)| tried.note(call, &outcome));
                    match solution.result {
                        Ok(call) => tried.returned.push(call),
                        Err(outcome) => tried.note(start.clone(), &outcome),
                    }
                }
                Ok(tried)
            })?;
            self.keep(tried, origin);
            bar.inc(share.len() as u64);
        }
        Ok(())
    }
}
