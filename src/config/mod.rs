//! The YAML configuration. Every key has a default.

mod bot;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use bot::{AppConfig, Channel, Closed, GitHubConfig, MAKE_STATE_KEY, NO_BASE, Preset, PublishConfig, Watch};
use bot::{CommandsConfig, ServeConfig};

use crate::error::BadInput;
use crate::model::{Settings, Thread};

pub(crate) const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const DEFAULT_FILES: [&str; 2] = ["kinfuzz.yaml", "kinfuzz.yml"];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// Scripts that run at once; by default one for each core.
    pub workers: Option<NonZeroUsize>,
    pub workers_per_device: Option<NonZeroUsize>,
    pub limits: Limits,
    pub sandbox: SandboxConfig,
    pub hunt: HuntConfig,
    pub fuzz: FuzzConfig,
    pub index: IndexConfig,
    pub triage: TriageConfig,
    pub cache: CacheConfig,
    pub github: GitHubConfig,
    pub watch: Vec<Watch>,
    pub publish: PublishConfig,
    pub commands: CommandsConfig,
    pub serve: ServeConfig,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    #[serde(deserialize_with = "positive")]
    pub seconds: u64,
    #[serde(deserialize_with = "positive")]
    pub compiled_seconds: u64,
    #[serde(deserialize_with = "positive")]
    pub memory_mb: u64,
    #[serde(deserialize_with = "positive")]
    pub disk_mb: u64,
    #[serde(deserialize_with = "positive")]
    pub output_mb: u64,
    #[serde(deserialize_with = "positive")]
    pub processes: u64,
    #[serde(deserialize_with = "positive")]
    pub threads: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            seconds: 30,
            compiled_seconds: 180,
            memory_mb: 4096,
            disk_mb: 1024,
            output_mb: 16,
            processes: 32,
            threads: 1,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxConfig {
    /// More paths that scripts may read, such as a vendor's libraries.
    pub readable: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HuntConfig {
    /// The candidates for one report.
    pub siblings: usize,
    /// Where many of them are affected, the search widens to at most this many.
    pub widen_to: usize,
    /// A check of values is cheap, so it also goes to this many more distant APIs.
    pub distant: usize,
    /// New interpreters in which a bug must recur.
    #[serde(deserialize_with = "positive")]
    pub confirmations: u64,
    /// Import-time settings for the reports that do not set them.
    pub settings: Settings,
}

impl Default for HuntConfig {
    fn default() -> Self {
        Self { siblings: 40, widen_to: 100, distant: 400, confirmations: 1, settings: Settings::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FuzzConfig {
    /// The candidates that each finding is propagated to.
    pub siblings: usize,
    /// What the bot gives to a new release, and to `/kinfuzz fuzz`.
    #[serde(deserialize_with = "time")]
    pub release_time: Duration,
    #[serde(deserialize_with = "time")]
    pub command_time: Duration,
}

impl Default for FuzzConfig {
    fn default() -> Self {
        Self { siblings: 8, release_time: Duration::from_secs(1200), command_time: Duration::from_secs(180) }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct IndexConfig {
    /// The sentence encoder for descriptions: a name on the model hub, a folder, or null for none.
    pub model: Option<String>,
    pub context: ContextKind,
}

impl Default for IndexConfig {
    fn default() -> Self {
        Self { model: Some(DEFAULT_MODEL.into()), context: ContextKind::Native }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TriageConfig {
    /// Files with more rules for setting hits aside.
    pub rules: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CacheConfig {
    /// Beyond this, the least recently used environments and indexes are removed.
    pub max_mb: u64,
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self { max_mb: 50_000 }
    }
}

/// What an API's context is made of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ContextKind {
    #[default]
    Native,
    Operator,
}

fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    std::num::NonZeroU32::deserialize(input).map(|number| NonZeroU64::from(number).get())
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.to_lowercase().parse::<jiff::SignedDuration>().ok();
    let sane = parsed.filter(|time| time.is_positive() && time.as_hours() < 1 << 20);
    sane.map(|time| time.unsigned_abs()).ok_or("expected a time with its unit, such as 90s, 20m or 1h30m")
}

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    struct Time;
    impl serde::de::Visitor<'_> for Time {
        type Value = Duration;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a time with its unit")
        }

        // An error from here has its key and line.
        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Duration, E> {
            duration(text).map_err(E::custom)
        }
    }
    input.deserialize_str(Time)
}

impl Config {
    /// Reads `path`, or else `kinfuzz.yaml` in the current folder if there is one.
    pub(crate) fn load(named: Option<&Path>) -> Result<Self, BadInput> {
        // A link that leads nowhere is an error, not a wish for the defaults.
        let is_there = |path: &&Path| path.symlink_metadata().is_ok();
        let Some(path) = named.or_else(|| DEFAULT_FILES.iter().map(Path::new).find(is_there)) else {
            return Ok(Self::default());
        };
        let mut config: Self = read_yaml(path)?;
        if let Some(key) = config.key_that_needs_trust().filter(|_| named.is_none()) {
            let path = path.display();
            return Err(BadInput(format!(
                "{path}: `{key}` is obeyed only in a file that you name. If you trust this one, pass `--config {path}`"
            )));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        let key = config.github.app.iter_mut().flat_map(|app| &mut app.private_key);
        config.triage.rules.iter_mut().chain(key).for_each(|file| *file = folder.join(&file));
        if let Some(watch) = config.watch.iter().find(|watch| watch.framework().is_none()) {
            let advice = "say with `on` which release its reports run on, such as `on: torch`";
            return Err(BadInput(format!("{}: watch {}: {advice}", path.display(), watch.repository)));
        }
        Ok(config)
    }

    /// A key that can send the token elsewhere, run code outside the sandbox, open the sandbox, or empty the cache. A file in the
    /// current folder may be a stranger's, as in a checkout of their branch.
    fn key_that_needs_trust(&self) -> Option<&'static str> {
        let official =
            crate::pattern!(r"^(torch|(tensorflow|tf[-_]nightly)([-_]cpu)?)(\[[\w,-]+\])?( ?[<>=!~][\w.*+<>=!~, ]+)?$");
        let is_other = |spec: &Option<String>| {
            spec.as_ref().is_some_and(|spec| spec.ends_with(".whl") || !official.is_match(spec))
        };
        let keys = [
            ("github.api_url", self.github.api_url.is_some()),
            ("sandbox.readable", !self.sandbox.readable.is_empty()),
            ("hunt.settings", !self.hunt.settings.is_empty()),
            ("watch.python", self.watch.iter().any(|watch| watch.python.is_some())),
            ("watch.on", self.watch.iter().any(|watch| is_other(&watch.on))),
            (
                "watch.base",
                self.watch.iter().any(|watch| watch.base.as_deref() != Some(NO_BASE) && is_other(&watch.base)),
            ),
            ("watch.packages", self.watch.iter().any(|watch| !watch.packages.is_empty())),
            ("cache.max_mb", self.cache.max_mb < CacheConfig::default().max_mb),
            ("watch.nightly", self.watch.iter().any(|watch| is_other(&watch.nightly))),
            ("watch.candidate_index", self.watch.iter().any(|watch| watch.candidate_index.is_some())),
            ("watch.nightly_index", self.watch.iter().any(|watch| watch.nightly_index.is_some())),
            ("serve.listen", !self.serve.listen.ip().is_loopback()),
        ];
        keys.into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| key)
    }

    /// Whether an entry of `watch` runs on this interpreter, or else on releases of this spec's package.
    pub(crate) fn watches_release(&self, spec: Option<&str>, python: Option<&Path>) -> bool {
        let package = |spec: &str| match spec.ends_with(".whl") {
            true => spec.to_owned(),
            false => spec.split(['[', '<', '>', '=', '!', '~', ' ']).next().unwrap_or(spec).to_owned(),
        };
        self.watch.iter().any(|watch| match python {
            Some(python) => watch.python.as_deref() == Some(python),
            None => {
                let mut watched = watch.on.as_deref().or(watch.package()).into_iter().chain(watch.nightly.as_deref());
                watched.any(|watched| Some(package(watched)) == spec.map(package))
            }
        })
    }

    /// Whether `source` is an issue of a watched repository, or of the one that is posted to.
    pub(crate) fn watches_report(&self, source: &str) -> bool {
        let mut trackers = self.watch.iter().map(|watch| &watch.repository).chain(&self.publish.repository);
        Thread::parse(source, None).is_some_and(|thread| trackers.any(|tracker| *tracker == thread.repository))
    }
}

/// A YAML file's content; the default if it is empty. An error names the file and the line.
pub(crate) fn read_yaml<T: DeserializeOwned + Default>(path: &Path) -> Result<T, BadInput> {
    let text = std::fs::File::open(path).map_err(|error| error.to_string()).and_then(crate::file::text);
    text.and_then(|text| parse(&text)).map_err(|cause| BadInput(format!("{}: {cause}", path.display())))
}

fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    serde_norway::from_str::<Option<T>>(text).map(Option::unwrap_or_default).map_err(|error| {
        let message = error.to_string();
        match error.location() {
            Some(place) if !message.contains(" at line ") => format!("{message} at line {}", place.line()),
            _ => message,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_key_and_the_line() {
        for (text, key, line) in [
            ("workers: 2\nlimits:\n  secnods: 3\n", "secnods", 3),
            ("limits:\n  seconds: soon\n", "limits.seconds", 2),
            ("hunt:\n  confirmations: 0\n", "hunt.confirmations", 2),
            ("serve:\n  interval: 60\n", "serve.interval", 2),
            ("wrokers: 2\n", "wrokers", 1),
        ] {
            let error = parse::<Config>(text).unwrap_err();
            assert!(error.contains(key) && error.contains(&format!("line {line}")), "{error}");
        }
    }

    #[test]
    fn missing_keys_keep_their_defaults() {
        assert_eq!(parse::<Config>("# nothing\n").unwrap(), Config::default());
        let limits = parse::<Config>("limits: {seconds: 5}").unwrap().limits;
        assert_eq!(limits, Limits { seconds: 5, ..Limits::default() });
    }
}
