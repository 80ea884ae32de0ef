//! Checks stay quiet on the seeds of a release's sound APIs. `KINFUZZ_HEALTHY='*'` lists what they say of all APIs.

use crate::checks::fitted;
use crate::config::IndexConfig;
use crate::index::{Builder, Scope};
use crate::model::{Check, Nesting, Trial};
use crate::witness::{Opinion, screen};

const SEEDS_OF_EACH: usize = 2;

/// Each check must judge some seed, and object to none.
fn stay_quiet(spec: &'static str, apis: &str, checks: &[Check]) {
    let (lab, config) = (super::lab(spec), IndexConfig { model: None, ..IndexConfig::default() });
    let apis = std::env::var("KINFUZZ_HEALTHY").unwrap_or(apis.to_owned());
    let patterns: Vec<String> = apis.split(' ').filter(|it| *it != "*").map(str::to_owned).collect();
    let config = if patterns.is_empty() { IndexConfig::default() } else { config };
    let index = Builder { lab: &lab, config: &config, scope: Scope::new(&patterns).unwrap() }.open().unwrap();
    let public = index.operations().into_iter().filter(|api| !api.private && !api.name.contains("ops.aten"));
    let seeds = public.flat_map(|api| index.seeds(&api.name).iter().take(SEEDS_OF_EACH));
    let seeds: Vec<Trial> = seeds.map(|seed| Trial::new(lab.release.framework, seed.call.clone())).collect();
    let mut objections = Vec::new();
    for check in checks {
        let trials: Vec<Trial> = seeds.iter().filter_map(|seed| fitted(seed, check)).collect();
        let opinions = screen(&lab, &trials).unwrap();
        let accepted = opinions.iter().filter(|opinion| **opinion == Opinion::Accepts).count();
        let objected = trials.iter().zip(&opinions).filter(|(_, opinion)| opinion.symptom().is_some());
        let objected: Vec<String> =
            objected.map(|(trial, it)| format!("{}: {}", trial.focus.api, it.detail())).collect();
        println!("{check:?}: {accepted} accepted, {} objections", objected.len());
        assert!(accepted > 0, "{check:?} judges nothing");
        objections.extend(objected);
    }
    assert!(objections.is_empty(), "{}", objections.join("\n"));
}

fn derivatives(forward: bool, functional: bool, order: usize) -> Check {
    Check::Derivatives(Nesting { forward, reverse: true, starts_forward: forward, functional, order })
}

#[test]
fn torchs_sound_apis_pass_the_checks_of_transforms_and_numerics() {
    let members = "log_prob mode mean variance stddev entropy cdf icdf sample".split(' ').map(str::to_owned);
    let checks = [
        derivatives(true, true, 2),
        derivatives(false, false, 3),
        Check::Exact(0),
        Check::Exact(2),
        Check::EdgeNan,
        Check::Distribution(members.collect()),
        Check::Bounds,
        Check::Batched,
        Check::Meta { strides: false },
        Check::Exported,
    ];
    let apis = "torch.abs torch.amax torch.atan2 torch.erf torch.gather torch.log1p torch.logsumexp torch.matmul torch.sort \
        torch.linalg.cholesky torch.nn.functional.relu torch.distributions.[BGNP][aeo]*";
    stay_quiet("torch==2.16.0", apis, &checks);
}

#[test]
fn tensorflows_sound_apis_pass_them_too() {
    let checks = [derivatives(false, false, 2), Check::Exact(0), Check::EdgeNan, Check::Bounds, Check::Batched];
    let apis = "tf.abs tf.atan2 tf.gather* *.take_along_axis *.embedding_lookup tf.math.erf tf.math.log1p tf.matmul tf.nn.relu tf.reduce_max tf.sort";
    stay_quiet("tensorflow-cpu==2.22.0", apis, &checks);
}
