//! The keys that say what the bot watches, and where and how much it posts.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time;
use crate::error::BadInput;
use crate::model::{Framework, Repository, Severity};

pub(crate) const MAKE_STATE_KEY: &str =
    "make the secret with `openssl rand -base64 32 | gh secret set KINFUZZ_STATE_KEY`";
pub(crate) const NO_BASE: &str = "none";
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GitHubConfig {
    pub api_url: Option<String>,
    pub app: Option<AppConfig>,
    /// The account of a token that cannot ask for its own.
    pub login: Option<String>,
    /// Accounts that the bot has posted as before.
    pub former_logins: Vec<String>,
    #[serde(deserialize_with = "time")]
    pub timeout: Duration,
    /// Between two writes, and before the first retry.
    #[serde(deserialize_with = "time")]
    pub pause: Duration,
    /// The longest that a rate limit is waited out.
    #[serde(deserialize_with = "time")]
    pub patience: Duration,
}

impl Default for GitHubConfig {
    fn default() -> Self {
        Self {
            api_url: None,
            app: None,
            login: None,
            former_logins: Vec::new(),
            timeout: MINUTE / 2,
            pause: Duration::from_secs(1),
            patience: 5 * MINUTE,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AppConfig {
    pub id: u64,
    pub private_key: Option<PathBuf>,
}

/// One tracker, and the release that its reports run on.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watch {
    pub repository: Repository,
    pub preset: Option<Preset>,
    // Each of these replaces the preset's.
    pub labels: Option<Vec<String>>,
    pub skip_labels: Option<Vec<String>>,
    pub min_comments: Option<u64>,
    pub closed: Option<Closed>,
    /// As `--on`. Its package is also the one that new releases are installed from.
    pub on: Option<String>,
    pub python: Option<PathBuf>,
    /// The release that reports also run on, or `none`. By default it is the one published before `on`'s.
    pub base: Option<String>,
    /// As `--with`.
    #[serde(default)]
    pub packages: Vec<String>,
    #[serde(default)]
    pub api: Vec<String>,
    #[serde(default = "stable")]
    pub releases: Vec<Channel>,
    /// A spec that pip resolves to the latest nightly build.
    pub nightly: Option<String>,
    /// Package indexes that are asked first for those two channels.
    pub candidate_index: Option<String>,
    pub nightly_index: Option<String>,
}

fn stable() -> Vec<Channel> {
    vec![Channel::Stable]
}

impl Watch {
    /// The package as pip names it.
    pub(crate) fn package(&self) -> Option<&str> {
        let Some(spec) = &self.on else {
            let name = self.repository.to_string();
            let usual = [("torch", "torch"), ("tensorflow", "tensorflow-cpu")];
            return usual.into_iter().find(|(word, _)| name.contains(word)).map(|(_, package)| package);
        };
        let name = if spec.ends_with(".whl") { spec.rsplit('/').next()?.split('-').next()? } else { spec };
        Some(crate::pattern!(r"^[\w.-]+(\[[\w,-]+\])?").find(name)?.as_str())
    }

    pub(crate) fn framework(&self) -> Option<Framework> {
        Framework::of_package(self.package()?.split('[').next()?)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Preset {
    Pytorch,
    Tensorflow,
    Citadel,
    Everything,
}

/// Which closed issues are read.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Closed {
    All,
    Fixed,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Channel {
    Stable,
    Candidate,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PublishConfig {
    /// Without one, every run is a dry run.
    pub repository: Option<Repository>,
    /// Where `/kinfuzz upstream` posts; by default the watched repository of the finding's framework.
    pub upstream: Option<Repository>,
    pub labels: Vec<String>,
    pub least_severity: Severity,
    /// Whether a possible memory-safety bug needs approval before it becomes public.
    pub hold_back: bool,
    pub daily: Caps,
    pub stop: bool,
}

impl Default for PublishConfig {
    fn default() -> Self {
        Self {
            repository: None,
            upstream: None,
            labels: Vec::new(),
            least_severity: Severity::Medium,
            hold_back: true,
            daily: Caps::default(),
            stop: false,
        }
    }
}

impl PublishConfig {
    /// The Action sets this variable where it can save only public findings. A report can be hunted again, but
    /// what fuzzing finds would be gone.
    pub(crate) fn check_held_are_kept(&self) -> Result<(), BadInput> {
        if self.hold_back && std::env::var_os("KINFUZZ_DROPS_HELD").is_some() {
            return Err(BadInput(format!(
                "not fuzzing, since the memory faults that it finds would be thrown away. Give the Action a \
                 `state-key` or a `state-folder`. For the starter workflows, {MAKE_STATE_KEY}"
            )));
        }
        Ok(())
    }
}

/// The most writes of each kind in any 24 hours.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Caps {
    pub issues: usize,
    pub comments: usize,
    pub edits: usize,
    pub reactions: usize,
    pub checks: usize,
    pub upstream: usize,
}

impl Default for Caps {
    fn default() -> Self {
        Self { issues: 5, comments: 30, edits: 50, reactions: 100, checks: 30, upstream: 2 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CommandsConfig {
    /// Whether a workflow answers `verify` on pull requests, so that `poll` leaves those alone.
    pub pull_request_workflow: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServeConfig {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "time")]
    pub interval: Duration,
}

impl Default for ServeConfig {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 8747).into(), interval: MINUTE }
    }
}
