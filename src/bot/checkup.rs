//! Tries the credentials, the configured repositories and the workflows, without writing anything.

use anyhow::{Result, bail};

use super::releases::lacking_index;
use super::upstream::UPSTREAM_TOKEN;
use crate::config::{Channel, Config, MAKE_STATE_KEY, Watch};
use crate::github::{About, GitHub, TURN_ON_ISSUES};
use crate::model::{Framework, Repository};
use crate::pattern;

const STATE_KEY: &str = "KINFUZZ_STATE_KEY";

/// A check's result that costs time or one feature, and stops nothing else.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Advice(String);

type Check = (&'static str, Result<String>);

fn advice(name: &'static str, words: impl Into<String>) -> Check {
    (name, Err(Advice(words.into()).into()))
}

/// Each check's name, with what it found.
pub(crate) fn checkup(config: &Config) -> Vec<Check> {
    let github = match GitHub::open(&config.github) {
        Ok(github) => github,
        Err(error) => return vec![("token", Err(error))],
    };
    let home = config.publish.repository.as_ref();
    let token = match (github.fingerprint(), home) {
        (None, None) => Ok("none, which allows 60 requests an hour".to_owned()),
        _ => github.login().map(|login| format!("acts as {login}")),
    };
    let mut checks = vec![("token", token)];
    for watch in &config.watch {
        checks.push(("watch", about(&github, &watch.repository).map(|about| named(&watch.repository, &about))));
        checks.extend(channels(watch));
    }
    checks.push((
        "publish",
        home.map_or(Ok("nowhere: every run is a dry run".to_owned()), |home| takes_posts(&github, home)),
    ));
    let workflows = workflows();
    let uses_key = workflows.iter().any(|text| text.contains(STATE_KEY));
    checks.extend(home.filter(|_| uses_key).map(|home| ("state key", state_key(&github, home))));
    checks.extend(workflow_advice(config, &workflows));
    checks
}

fn about(github: &GitHub, repository: &Repository) -> Result<About> {
    Ok(github.about(repository, None)?.unwrap_or_default().0)
}

fn named(repository: &Repository, about: &About) -> String {
    format!("{repository}, which is {}", if about.private { "private" } else { "public" })
}

fn takes_posts(github: &GitHub, home: &Repository) -> Result<String> {
    let about = about(github, home)?;
    // GitHub gives an App's token no such permissions, not even to pull.
    let only_reads = about.permissions.get("pull") == Some(&true) && about.permissions.get("push") == Some(&false);
    if about.archived {
        bail!("{home} is archived, and takes no posts");
    } else if about.has_issues == Some(false) {
        bail!("{home} takes no issues; {TURN_ON_ISSUES}");
    } else if only_reads {
        bail!(Advice(format!("without write access to {home}, this account cannot tell whose commands to obey")));
    }
    Ok(named(home, &about))
}

fn channels(watch: &Watch) -> Vec<Check> {
    let candidates = lacking_index(watch, "candidate_index", &watch.candidate_index);
    let candidates = candidates.filter(|_| watch.releases.contains(&Channel::Candidate));
    let nightly = lacking_index(watch, "nightly_index", &watch.nightly_index).filter(|_| watch.nightly.is_some());
    // The user's own index may have nightly builds, but never tells candidates apart.
    let candidates = candidates.map(|words| ("candidates", Err(anyhow::Error::msg(words))));
    candidates.into_iter().chain(nightly.map(|words| advice("nightly", words))).collect()
}

/// The texts of those that use the Action.
fn workflows() -> Vec<String> {
    let files = std::fs::read_dir(".github/workflows").into_iter().flatten().flatten();
    let texts = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    texts.filter(|text| text.contains(STATE_KEY) || pattern!(r"uses: *\S*kinfuzz").is_match(text)).collect()
}

fn workflow_advice(config: &Config, workflows: &[String]) -> Vec<Check> {
    let hosted = || workflows.iter().filter(|text| pattern!(r"runs-on: *ubuntu").is_match(text));
    let has_torch = config.watch.iter().any(|watch| watch.framework() == Some(Framework::Torch));
    let home = config.publish.repository.as_ref();
    let mut upstreams = config.publish.upstream.iter().chain(config.watch.iter().map(|watch| &watch.repository));
    let has_own_token =
        workflows.iter().any(|text| pattern!(r"(app-key|token): *\$\{\{ *(secrets|steps)\.").is_match(text));
    let mut checks = Vec::new();
    if hosted().any(|text| !text.contains("binary:")) {
        let words = "each job builds kinfuzz from source; set the Action's `binary`, as `init --binary` does";
        checks.push(advice("workflows", words));
    }
    if has_torch && hosted().any(|text| !text.contains("UV_TORCH_BACKEND")) {
        let words = "CUDA builds of torch can fill a hosted runner's disk; set `UV_TORCH_BACKEND: cpu` under `env`";
        checks.push(advice("workflows", words));
    }
    if home.is_some() && !workflows.is_empty() && !has_own_token && upstreams.any(|upstream| Some(upstream) != home) {
        checks.push(advice("upstream", format!("`/kinfuzz upstream` will be refused. {UPSTREAM_TOKEN}")));
    }
    checks
}

fn state_key(github: &GitHub, home: &Repository) -> Result<String> {
    if about(github, home)?.private {
        return Ok("not needed in a private repository".into());
    }
    match github.has_secret(home, "kinfuzz", STATE_KEY)? {
        Some(true) => Ok(format!("the secret {STATE_KEY} is set")),
        Some(false) => bail!("the workflows cannot fuzz without the secret {STATE_KEY}; {MAKE_STATE_KEY}"),
        None => Ok(format!("cannot tell whether the secret {STATE_KEY} is set; that needs an administrator's token")),
    }
}
