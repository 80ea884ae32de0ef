//! The reports that the command line names: files, and issues on GitHub.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use crate::config::GitHubConfig;
use crate::error::BadInput;
use crate::github::GitHub;
use crate::mine::{self, Abilities};
use crate::model::{Report, Thread};

#[derive(Args)]
pub(super) struct Inputs {
    /// An issue's URL or owner/repo#N; a .md, .txt, .py, .ipynb, .json, .jsonl or .csv file; a folder of them; or -
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

fn thread_of(input: &Path) -> Option<Thread> {
    Thread::parse(input.to_str().filter(|_| !input.exists())?, None)
}

impl Inputs {
    /// A bad input is one error, and the stream goes on. Trouble with GitHub itself ends it before it starts.
    pub(crate) fn read(&self, config: impl FnOnce() -> Result<GitHubConfig>) -> Result<mine::input::Reports> {
        let needs_github = self.inputs.iter().any(|input| thread_of(input).is_some());
        let github = needs_github.then(|| GitHub::open(&config()?)).transpose()?;
        let mut streams: Vec<mine::input::Reports> = Vec::new();
        for input in &self.inputs {
            streams.push(match thread_of(input).zip(github.as_ref()) {
                None => mine::input::read(std::slice::from_ref(input)),
                Some((thread, github)) => {
                    let report = fetch(github, &thread, &input.to_string_lossy());
                    Box::new(std::iter::once(report.map(Ok).or_else(|error| error.downcast().map(Err))?))
                }
            });
        }
        Ok(Box::new(streams.into_iter().flatten()))
    }
}

fn fetch(github: &GitHub, thread: &Thread, given: &str) -> Result<Report> {
    if given.contains("://") && !github.serves(given) {
        bail!(BadInput(format!("{given}: this is not on the server of `github.api_url`, by default github.com")));
    }
    let Some(issue) = github.issue(thread)? else {
        bail!(BadInput(format!("{given}: no such issue; if it is private, set GITHUB_TOKEN")));
    };
    github.report(thread, &issue, &Abilities::default())
}
