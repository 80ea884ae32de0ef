//! `kinfuzz triage`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::inputs::Inputs;
use super::target::{Running, Source};
use super::{Shared, complain, terminal};
use crate::config::Config;
use crate::error::{Exit, Interrupted};
use crate::lab::{self, Lab, parallel_map};
use crate::model::{Framework, Mined, Report};
use crate::present::standing::{comment, table, with_reproducer};
use crate::session::Session;
use crate::standing::{self, Bisection, Inquiry};
use crate::store::Store;
use crate::{interrupt, mine, progress};

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz triage pytorch/pytorch#NUMBER
  kinfuzz triage issues.jsonl --on torch==2.10.0 --on torch==2.16.0
  kinfuzz triage report.md --on torch --bisect")]
pub(super) struct Triage {
    #[command(flatten)]
    inputs: Inputs,
    /// A release to run on; repeat it, oldest first [default: the one that each report names, and the newest]
    #[arg(long, value_name = "SPEC")]
    on: Vec<String>,
    /// An interpreter that has a release to run on; these come after those of --on
    #[arg(long, value_name = "PATH")]
    python: Vec<PathBuf>,
    /// Find the first bad and the first fixed release among those of pip's index. Each is removed after its run
    #[arg(long)]
    bisect: bool,
    /// Bisect over the wheels in this folder
    #[arg(long, value_name = "DIR", requires = "bisect")]
    wheels: Option<PathBuf>,
    /// Bisect over the index's nightly builds and release candidates too
    #[arg(long, requires = "bisect")]
    pre: bool,
    #[command(flatten)]
    running: Running,
}

/// A report, what has been seen of it, and whether that may be private.
struct Item {
    report: Report,
    inquiry: Inquiry,
    is_local: bool,
}

impl Triage {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let (config, mut exit, mut items) = (shared.config()?, Exit::Done, Vec::new());
        for report in self.inputs.read(|| Ok(config.github.clone()))? {
            match report {
                Ok(report) => {
                    let is_local = !config.watches_report(&report.source) || !self.is_watched(&config);
                    items.push(Item { report, inquiry: Inquiry::default(), is_local });
                }
                Err(error) => {
                    complain(&error.0);
                    exit = Exit::BadInput;
                }
            }
        }
        if items.is_empty() {
            return Ok(exit);
        }
        let store = Store::open(&shared.state)?;
        match self.on.is_empty() && self.python.is_empty() {
            true => self.on_own_releases(&mut items, &config)?,
            false => self.on_given_releases(&mut items, &config)?,
        }
        if self.bisect {
            items.iter_mut().try_for_each(|item| self.bisect(&mut item.inquiry, &config))?;
        }
        let inquiries = Vec::from_iter(items.iter().map(|item| (&item.inquiry, item.is_local)));
        let mut answers = standing::answers(&inquiries, Some(&store))?;
        answers.iter_mut().for_each(|answer| answer.comment = comment(answer));
        match &answers[..] {
            [_, _, ..] if !shared.json => progress::print(&table(&answers))?,
            _ => answers.iter().try_for_each(|answer| shared.print(answer, || with_reproducer(answer)))?,
        }
        Ok(exit)
    }

    fn is_watched(&self, config: &Config) -> bool {
        let specs = self.on.iter().map(|spec| config.watches_release(Some(spec), None));
        let pythons = self.python.iter().map(|python| config.watches_release(None, Some(python)));
        !self.running.has_plugins() && specs.chain(pythons).all(|is_watched| is_watched)
    }

    fn on_given_releases(&self, items: &mut [Item], config: &Config) -> Result<()> {
        let specs = self.on.iter().map(|spec| Source::Spec(spec));
        let sources = specs.chain(self.python.iter().map(|python| Source::Interpreter(python, None)));
        let labs: Vec<Lab> = sources.map(|source| self.running.open(source, config)).collect::<Result<_>>()?;
        standing::check_comparable(labs.iter())?;
        let sessions: Vec<Session> =
            labs.into_iter().rev().map(|lab| Session::new(lab, None, config, &[])).collect::<Result<_>>()?;
        look(items.iter_mut().collect(), &Vec::from_iter(&sessions), &[])
    }

    /// The newest release of each report's framework, and the one that it names.
    fn on_own_releases(&self, items: &mut [Item], config: &Config) -> Result<()> {
        let abilities = self.running.abilities();
        let framework_of = |report: &Report| match mine::extract(report, &abilities) {
            Mined::Run(case) => Some(case.framework),
            Mined::Skip(skip) => skip.framework,
        };
        let frameworks: Vec<Option<Framework>> = items.iter().map(|item| framework_of(&item.report)).collect();
        // A report without a framework is skipped on any release.
        let usual = frameworks.iter().flatten().next().copied().unwrap_or(Framework::Torch);
        for framework in Framework::ALL {
            let mut by_version = BTreeMap::<Option<String>, Vec<&mut Item>>::new();
            for (item, _) in items.iter_mut().zip(&frameworks).filter(|(_, own)| own.unwrap_or(usual) == framework) {
                by_version.entry(mine::reported_version(&item.report, framework)).or_default().push(item);
            }
            if by_version.is_empty() {
                continue;
            }
            let package = self.package(framework);
            let newest = Session::new(self.running.open(Source::Spec(package), config)?, None, config, &[])?;
            for (version, mut items) in by_version {
                look(items.iter_mut().map(|item| &mut **item).collect(), &[&newest], &[])?;
                items.retain(|item| item.inquiry.has_run());
                let version = version.filter(|version| *version != newest.lab.release.version && !items.is_empty());
                match version
                    .map(|version| self.running.open(Source::Borrowed(&format!("{package}=={version}")), config))
                {
                    Some(Ok(lab)) => look(items, &[&Session::new(lab, None, config, &[])?], &[&newest])?,
                    Some(Err(error)) if error.is::<Interrupted>() => return Err(error),
                    Some(Err(error)) => tracing::warn!("going on without the reported release: {error:#}"),
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn package(&self, framework: Framework) -> &str {
        let usual =
            if self.running.abilities().accelerators.is_empty() { framework.cpu_package() } else { framework.module() };
        self.on.last().map_or(usual, |spec| lab::package_of(spec))
    }

    fn bisect(&self, inquiry: &mut Inquiry, config: &Config) -> Result<()> {
        let Some(framework) = inquiry.finding().map(|finding| finding.framework) else { return Ok(()) };
        let versions = lab::versions(self.package(framework), self.wheels.as_deref(), self.pre)?;
        Bisection { versions, open: &|spec| self.running.open(Source::Borrowed(spec), config) }.run(inquiry)
    }
}

/// Runs each report on `sessions`, the newest first. `earlier` have been looked at already.
fn look(items: Vec<&mut Item>, sessions: &[&Session], earlier: &[&Session]) -> Result<()> {
    let look = |Item { report, inquiry, .. }: &mut Item| {
        for session in sessions {
            interrupt::check()?;
            let tell =
                |hunt: &_| progress::tell(&format!("{}: {}", session.lab.release, terminal::first_verdict(hunt)));
            inquiry.look(session, report, tell)?;
        }
        earlier.iter().chain(sessions).try_for_each(|session| inquiry.settle(&session.lab))
    };
    parallel_map(items, sessions[0].lab.workers(), look).map(drop)
}
