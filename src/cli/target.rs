//! The options that choose a release and how its code is run.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use crate::config::Config;
use crate::error::BadInput;
use crate::index::{Builder, Scope};
use crate::lab::{Device, Lab, Options, Release};
use crate::mine::Abilities;
use crate::model::Framework;
use crate::session::Session;
use crate::triage::Rules;

#[derive(Args)]
#[command(next_help_heading = "The release")]
pub(super) struct Target {
    /// The release as pip would name it (torch==2.16.0, tensorflow-cpu, a wheel); installed once
    #[arg(long, value_name = "SPEC")]
    on: Option<String>,
    /// An interpreter that already has the release; nothing in it is changed
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Args)]
pub(super) struct Base {
    /// An earlier release to compare with
    #[arg(long, value_name = "SPEC")]
    base: Option<String>,
    /// An interpreter that has the release to compare with
    #[arg(long, value_name = "PATH", conflicts_with = "base")]
    base_python: Option<PathBuf>,
}

pub(super) enum Source<'a> {
    Spec(&'a str),
    /// A spec that is not kept in the cache, unless it is there already.
    Borrowed(&'a str),
    /// With what says which framework is meant, if it has both.
    Interpreter(&'a Path, Option<&'a str>),
}

#[derive(Args)]
pub(super) struct Running {
    /// Accelerators to use, by the framework's names (cuda:1, GPU:0, xpu); may be repeated
    #[arg(long, value_name = "DEVICE", value_delimiter = ',')]
    device: Vec<Device>,
    /// Import this module after the framework, such as a vendor's back end; may be repeated
    #[arg(long = "import", value_name = "MODULE")]
    plugins: Vec<String>,
    /// A package that scripts may import, such as torchvision; installed once, beside the release; may be repeated
    #[arg(long = "with", value_name = "PACKAGE")]
    packages: Vec<String>,
    /// Scripts to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// Run reports' code with all your rights; only for code that you trust
    #[arg(long)]
    no_sandbox: bool,
}

#[derive(Args)]
pub(super) struct Part {
    /// Index and compare only the APIs that match, such as '*pool*'; may be repeated
    #[arg(long, value_name = "GLOB")]
    api: Vec<String>,
}

impl Part {
    pub(crate) fn builder<'a>(&self, lab: &'a Lab, config: &'a Config) -> Result<Builder<'a>> {
        Ok(Builder { lab, config: &config.index, scope: Scope::new(&self.api)? })
    }
}

impl Target {
    pub(crate) fn is_given(&self) -> bool {
        self.on.is_some() || self.python.is_some()
    }

    /// Whether the bot runs on this release too, and so may post what is found in it.
    pub(crate) fn is_watched(&self, config: &Config) -> bool {
        !self.running.has_plugins() && config.watches_release(self.on.as_deref(), self.python.as_deref())
    }

    pub(crate) fn session(&self, base: &Base, part: &Part, config: &Config) -> Result<Session> {
        // A bad rule is told before a release is installed.
        Rules::load(&config.triage.rules)?;
        let lab = self.open(config)?;
        let base = base.open(&lab, &self.running, config)?;
        Session::new(lab, base, config, &part.api)
    }

    pub(crate) fn open(&self, config: &Config) -> Result<Lab> {
        let source = match (&self.python, &self.on) {
            (Some(python), spec) => Source::Interpreter(python, spec.as_deref()),
            (None, Some(spec)) => Source::Spec(spec),
            (None, None) => bail!(BadInput(
                "name a release with --on, such as `--on torch==2.16.0`, or an interpreter with --python".into()
            )),
        };
        self.running.open(source, config)
    }
}

impl Base {
    pub(crate) fn is_given(&self) -> bool {
        self.base.is_some() || self.base_python.is_some()
    }

    /// The release that `lab`'s is compared with, if one is named.
    pub(crate) fn open(&self, lab: &Lab, running: &Running, config: &Config) -> Result<Option<Lab>> {
        let base = self.source(lab.release.framework).map(|base| running.open(base, config)).transpose()?;
        if let Some(base) = base.as_ref().filter(|base| base.release.framework != lab.release.framework) {
            bail!(BadInput(format!("{} cannot be a base for {}", base.release, lab.release)));
        }
        Ok(base)
    }

    pub(crate) fn source(&self, framework: Framework) -> Option<Source<'_>> {
        let existing = self.base_python.as_deref().map(|python| Source::Interpreter(python, Some(framework.module())));
        existing.or(self.base.as_deref().map(Source::Spec))
    }
}

impl Running {
    pub(crate) fn open(&self, source: Source, config: &Config) -> Result<Lab> {
        if !self.no_sandbox {
            // Before a download of gigabytes.
            crate::lab::sandbox::landlock_version()?;
        }
        let fitted = |spec| crate::lab::for_devices(spec, &self.abilities().accelerators);
        let release = match source {
            Source::Interpreter(python, spec) => Release::existing(python, spec)?,
            Source::Spec(spec) => Release::install(&fitted(spec))?,
            Source::Borrowed(spec) => Release::borrow(&fitted(spec))?,
        };
        self.lab(release, config)
    }

    pub(crate) fn has_plugins(&self) -> bool {
        !self.plugins.is_empty()
    }

    /// What mining may count on before a release is open.
    pub(crate) fn abilities(&self) -> Abilities {
        let kinds = self.device.iter().filter(|device| device.kind != "cpu").map(|device| device.kind.clone());
        let processor = crate::lab::processor().unwrap_or_default();
        Abilities { accelerators: kinds.collect(), processor, ..Abilities::default() }
    }

    pub(crate) fn lab(&self, release: Release, config: &Config) -> Result<Lab> {
        let configured = Options::of(config, self.device.clone());
        let workers = self.workers.map(usize::from).or(configured.workers);
        let options = Options { workers, plugins: self.plugins.clone(), no_sandbox: self.no_sandbox, ..configured };
        Lab::open(release.with_packages(&self.packages)?, options)
    }
}
