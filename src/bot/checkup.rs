//! Tries the credentials and the configured repositories, without writing anything.

use anyhow::{Result, bail};

use crate::config::{Config, MAKE_STATE_KEY};
use crate::github::GitHub;
use crate::model::Repository;

const STATE_KEY: &str = "KINFUZZ_STATE_KEY";

/// Each check's name, with what it found.
pub(crate) fn checkup(config: &Config) -> Vec<(&'static str, Result<String>)> {
    let github = match GitHub::open(&config.github) {
        Ok(github) => github,
        Err(error) => return vec![("token", Err(error))],
    };
    let home = config.publish.repository.as_ref();
    let token = match (github.fingerprint(), home) {
        (None, None) => Ok("none, which allows 60 requests an hour".to_owned()),
        _ => github.login().map(|login| format!("acts as {login}")),
    };
    let reach = |repository: &Repository| {
        let is_private = github.is_private(repository, None)?.is_some_and(|(is_private, _)| is_private);
        Ok(format!("{repository}, which is {}", if is_private { "private" } else { "public" }))
    };
    let mut checks = vec![("token", token)];
    checks.extend(config.watch.iter().map(|watch| ("watch", reach(&watch.repository))));
    checks.push(("publish", home.map_or(Ok("nowhere: every run is a dry run".to_owned()), reach)));
    checks.extend(home.filter(|_| workflows_use_key()).map(|home| ("state key", state_key(&github, home))));
    checks
}

fn workflows_use_key() -> bool {
    let workflows = std::fs::read_dir(".github/workflows").into_iter().flatten().flatten();
    workflows.filter_map(|file| std::fs::read_to_string(file.path()).ok()).any(|text| text.contains(STATE_KEY))
}

fn state_key(github: &GitHub, home: &Repository) -> Result<String> {
    if github.is_private(home, None)?.is_some_and(|(is_private, _)| is_private) {
        return Ok("not needed in a private repository".into());
    }
    match github.has_secret(home, "kinfuzz", STATE_KEY)? {
        Some(true) => Ok(format!("the secret {STATE_KEY} is set")),
        Some(false) => bail!("the workflows cannot fuzz without the secret {STATE_KEY}; {MAKE_STATE_KEY}"),
        None => Ok(format!("cannot tell whether the secret {STATE_KEY} is set; that needs an administrator's token")),
    }
}
