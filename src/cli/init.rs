//! `kinfuzz init`

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;

use super::Shared;
use crate::config::{GitHubConfig, MAKE_STATE_KEY};
use crate::error::{BadInput, Exit};
use crate::github::GitHub;
use crate::model::Repository;
use crate::{file, pattern, progress, text};

/// As the starters have it.
const LOCAL_ACTION: &str = "./.github/actions/kinfuzz";

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz init
  kinfuzz init --framework tensorflow --action OWNER/kinfuzz@COMMIT")]
pub(super) struct Init {
    /// The repository's root
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[arg(long, default_value = "torch", value_parser = ["torch", "tensorflow"])]
    framework: String,
    /// The repository to post to, once you turn that on [default: its `origin`]
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<Repository>,
    /// Where the workflows find the Action: OWNER/REPO@COMMIT, or a submodule's path
    #[arg(long, value_name = "USES", default_value = LOCAL_ACTION)]
    action: String,
    /// An https URL or a path of kinfuzz, so that no job builds it [default: that of --action's release of this version]
    #[arg(long, value_name = "URL|PATH")]
    binary: Option<String>,
    /// The checksum of that URL's file
    #[arg(long, value_name = "HEX", requires = "binary")]
    binary_sha256: Option<String>,
    /// Write over files that are there
    #[arg(long)]
    force: bool,
}

impl Init {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let inputs = self.binary_inputs()?;
        let files: Vec<(PathBuf, String)> =
            text::template::starters().map(|(name, text)| (self.place(name), self.fit(text, &inputs))).collect();
        let differs =
            |(path, text): &&(PathBuf, String)| std::fs::read(path).is_ok_and(|known| known != text.as_bytes());
        if let Some((path, _)) = files.iter().find(differs).filter(|_| !self.force) {
            bail!(BadInput(format!(
                "{} is there already, so nothing was written; --force replaces it",
                path.display()
            )));
        }
        for (path, text) in files {
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.with_context(|| format!("cannot write {}", path.display()))?;
            file::replace(&path, |to| Ok(to.write_all(text.as_bytes())?))?;
            shared.print(&json!({"file": path}), || format!("wrote {}", path.display()))?;
        }
        if self.action.starts_with("./") {
            progress::tell(&format!("add kinfuzz as a submodule at {}, or name it with --action", self.action));
        }
        if inputs.is_empty() {
            progress::tell("each job will build kinfuzz from source, for minutes; --binary names a finished one");
        }
        progress::tell(&format!(
            "in a public repository, fuzzing needs a key for the memory faults that it holds back: {MAKE_STATE_KEY}"
        ));
        progress::tell("try `kinfuzz poll`: it posts nothing until you set `publish.repository`");
        Ok(Exit::Done)
    }

    fn place(&self, name: &str) -> PathBuf {
        self.folder.join(if name.ends_with(".yml") { ".github/workflows" } else { "" }).join(name)
    }

    /// The Action's inputs that name a finished kinfuzz, if one is known.
    fn binary_inputs(&self) -> Result<Vec<String>> {
        let (binary, checksum) = match (&self.binary, &self.binary_sha256) {
            (Some(url), None) if url.contains("://") => {
                bail!(BadInput("a URL in --binary needs --binary-sha256".into()))
            }
            (Some(binary), checksum) => (binary.clone(), checksum.clone()),
            (None, _) => match self.released_binary() {
                Some((url, checksum)) => (url, Some(checksum)),
                None => return Ok(Vec::new()),
            },
        };
        let checksum = checksum.map(|checksum| format!("binary-sha256: {}", json!(checksum)));
        Ok([format!("binary: {}", json!(binary))].into_iter().chain(checksum).collect())
    }

    fn released_binary(&self) -> Option<(String, String)> {
        let repository = self.action.split_once('@')?.0.parse().ok()?;
        let config = GitHubConfig { pause: Duration::ZERO, timeout: Duration::from_secs(5), ..GitHubConfig::default() };
        let tag = concat!("v", env!("CARGO_PKG_VERSION"));
        let asset = GitHub::open(&config).and_then(|github| github.asset(&repository, tag, "kinfuzz-x86_64-linux"));
        asset.inspect_err(|error| tracing::warn!("cannot look for a released kinfuzz: {error:#}")).ok()?
    }

    fn fit(&self, starter: &str, inputs: &[String]) -> String {
        let with_inputs = |found: &regex::Captures| {
            inputs.iter().fold(found[0].to_owned(), |text, input| format!("{text}{}  {input}\n", &found[1]))
        };
        let text = pattern!(r"actions/kinfuzz\n(?: +id: .*\n)?( +)with:\n").replace_all(starter, with_inputs);
        let mut text = text.replace(LOCAL_ACTION, &self.action);
        if !self.action.starts_with("./") {
            text = pattern!(r"(?m)^ +- run: git submodule .*\n").replace_all(&text, "").into_owned();
        }
        if self.framework == "tensorflow" {
            text = pattern!(r"(?m)^env:\n(?: .*\n)+\n").replace(&text, "").into_owned();
            text = text.replace("pytorch/pytorch", "tensorflow/tensorflow");
            text = text.replace("'torch'", "'tensorflow-cpu'");
            text = pattern!(r"(?m)(on|default): torch$").replace_all(&text, "$1: tensorflow-cpu").into_owned();
        }
        let repository = self.repository.clone().or_else(|| self.origin());
        repository.map_or(text.clone(), |repository| text.replace("OWNER/NAME", &repository.to_string()))
    }

    fn origin(&self) -> Option<Repository> {
        let url =
            Command::new("git").args(["remote", "get-url", "origin"]).current_dir(&self.folder).output().ok()?.stdout;
        pattern!(r"[@/][\w.-]+\.\w+[:/]([^/]+/[^/]+?)(\.git)?/?$").captures(str::from_utf8(&url).ok()?.trim())?[1]
            .parse()
            .ok()
    }
}
