//! Tries the credentials and the configured repositories, without writing anything.

use anyhow::Result;

use crate::config::Config;
use crate::github::GitHub;
use crate::model::Repository;

/// Each check's name, with what it found.
pub fn checkup(config: &Config) -> Vec<(&'static str, Result<String>)> {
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
    checks
}
