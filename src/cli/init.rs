//! `kinfuzz init`

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;

use super::Shared;
use crate::config::MAKE_STATE_KEY;
use crate::error::{BadInput, Exit};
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
    /// Write over files that are there
    #[arg(long)]
    force: bool,
}

impl Init {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let files: Vec<(PathBuf, String)> =
            text::template::starters().map(|(name, text)| (self.place(name), self.fit(text))).collect();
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
        progress::tell(&format!(
            "in a public repository, fuzzing needs a key for the memory faults that it holds back: {MAKE_STATE_KEY}"
        ));
        progress::tell("try `kinfuzz poll`: it posts nothing until you set `publish.repository`");
        Ok(Exit::Done)
    }

    fn place(&self, name: &str) -> PathBuf {
        self.folder.join(if name.ends_with(".yml") { ".github/workflows" } else { "" }).join(name)
    }

    fn fit(&self, starter: &str) -> String {
        let mut text = starter.replace(LOCAL_ACTION, &self.action);
        if !self.action.starts_with("./") {
            text = pattern!(r"(?m)^ +- run: git submodule .*\n").replace_all(&text, "").into_owned();
        }
        if self.framework == "tensorflow" {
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
