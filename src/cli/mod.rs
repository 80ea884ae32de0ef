//! The command line: one file a command, and no logic.

mod affected;
mod bot;
mod cache;
mod decide;
mod doctor;
mod event;
mod export;
mod extract;
mod findings;
mod fuzz;
mod gate;
mod hunt;
mod import;
mod index;
mod init;
mod inputs;
mod jobs;
mod poll;
mod relations;
mod report;
mod serve;
mod show;
mod similar;
mod sweep;
mod target;
mod terminal;
mod triage;
mod verify;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use serde::Serialize;

use crate::bot::Decisions;
use crate::config::Config;
use crate::error::Exit;
use crate::store::{Redaction, Store};
use crate::text::plain::{self, safe};
use crate::{interrupt, progress};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Examples:
  kinfuzz triage pytorch/pytorch#NUMBER
  kinfuzz hunt pytorch/pytorch#NUMBER --on torch==2.16.0
  kinfuzz fuzz --on tensorflow-cpu --time 20m
  kinfuzz report --html report.html
  kinfuzz init && kinfuzz poll"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Say of each report whether it is a bug, on which releases, where, and which others have its cause
    Triage(triage::Triage),
    /// Turn reports into runnable cases; runs nothing and needs no framework
    Extract(extract::Extract),
    /// Reproduce each report, then try it on similar APIs
    Hunt(hunt::HuntCommand),
    /// Mutate each API's valid calls, and compare the APIs that should agree
    Fuzz(fuzz::Fuzz),
    /// Compare a device with the CPU, over every seeded API and dtype
    Sweep(sweep::SweepCommand),
    /// Build a release's index: APIs, seed calls and native contexts
    Index(index::IndexCommand),
    /// List the APIs that are most like one, with the reasons
    Similar(similar::Similar),
    /// List the APIs that run the code that a patch changes
    Affected(affected::AffectedCommand),
    /// List the APIs that agree with one, in value or in status
    Relations(relations::RelationsCommand),
    /// Run a finding again on other releases, for every affected API
    Verify(verify::Verify),
    /// List the stored findings, the gravest first
    Findings(crate::present::selection::Selection),
    /// Show one finding, with a script for each API
    Show(show::Show),
    #[command(flatten)]
    Decide(decide::Decide),
    /// Write the findings as a page, Markdown, JUnit or SARIF
    Report(report::ReportCommand),
    /// Write a commented configuration and the workflows for a repository
    Init(init::Init),
    /// Run the bot once: read trackers, releases and commands, do the work, and post
    Poll(poll::Poll),
    /// Run the bot until it is stopped
    Serve(serve::Serve),
    /// Run the bot on one Actions event
    Event(event::EventCommand),
    /// List, retry or drop the bot's jobs
    Jobs(jobs::Jobs),
    /// Write the state as JSON Lines
    Export(export::Export),
    /// Merge exports into the state
    Import(import::Import),
    /// List or prune the installed releases and their indexes
    Cache(cache::Cache),
    /// Check the sandbox, the devices, the token and the configuration
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn is_only_about_files(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Extract(_) | Findings(_) | Show(_) | Decide(_) | Report(_) | Jobs(_) | Export(_) | Import(_) | Init(_)
        )
    }
}

#[derive(Args)]
#[command(next_help_heading = "For every command")]
struct Shared {
    /// Write JSON Lines, and nothing else, to standard output
    #[arg(long, global = true)]
    json: bool,
    /// The folder that holds findings
    #[arg(long, global = true, value_name = "DIR", default_value = ".kinfuzz", env = "KINFUZZ_STATE")]
    state: PathBuf,
    /// The configuration file [default: kinfuzz.yaml, if there is one]
    #[arg(long, global = true, value_name = "FILE", env = "KINFUZZ_CONFIG")]
    config: Option<PathBuf>,
    /// Log each call that is tried
    #[arg(long, short, global = true)]
    verbose: bool,
}

impl Shared {
    fn config(&self) -> Result<Config> {
        Ok(Config::load(self.config.as_deref())?)
    }

    /// What to leave out, if the output will be public.
    fn redaction(&self, is_public: bool, store: &Store) -> Result<Redaction> {
        match is_public {
            true => Decisions::load(store, &self.config()?.publish)?.redaction(store),
            false => Ok(Redaction::default()),
        }
    }

    /// Prints one result, for a program or for a person.
    fn print(&self, row: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        Ok(progress::print(&if self.json { plain::json(serde_json::to_string(row)?) } else { text() })?)
    }
}

/// `arguments` start with the program's name.
pub(crate) fn run(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> Exit {
    let Cli { command, shared } = Cli::parse_from(arguments);
    progress::start_logs(shared.verbose);
    if command.is_only_about_files() {
        interrupt::exit_at_once();
    }
    let result = interrupt::catch().map_err(Into::into).and_then(|()| match command {
        Command::Triage(triage) => triage.run(&shared),
        Command::Extract(extract) => extract.run(&shared),
        Command::Hunt(hunt) => hunt.run(&shared),
        Command::Index(index) => index.run(&shared),
        Command::Similar(similar) => similar.run(&shared),
        Command::Verify(verify) => verify.run(&shared),
        Command::Findings(selection) => findings::run(&selection, &shared),
        Command::Decide(decide) => decide.run(&shared),
        Command::Affected(affected) => affected.run(&shared),
        Command::Cache(cache) => cache.run(&shared),
        Command::Show(show) => show.run(&shared),
        Command::Fuzz(fuzz) => fuzz.run(&shared),
        Command::Sweep(sweep) => sweep.run(&shared),
        Command::Relations(relations) => relations.run(&shared),
        Command::Export(export) => export.run(&shared),
        Command::Import(import) => import.run(&shared),
        Command::Doctor(doctor) => doctor.run(&shared),
        Command::Report(report) => report.run(&shared),
        Command::Init(init) => init.run(&shared),
        Command::Poll(poll) => poll.run(&shared),
        Command::Serve(serve) => serve.run(&shared),
        Command::Jobs(jobs) => jobs.run(&shared),
        Command::Event(event) => event.run(&shared),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kinfuzz", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script).map(|()| Exit::Done).map_err(Into::into)
        }
    });
    result.unwrap_or_else(|error| {
        // Whoever read our output has had enough, as `head` does.
        if error.chain().count() == 1
            && error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return Exit::Done;
        }
        // Ctrl-C also reaches helpers, whose failure is then not the news.
        let error = interrupt::check().map_or_else(Into::into, |()| error);
        complain(&format!("{error:#}"));
        Exit::of(&error)
    })
}

fn complain(message: &str) {
    progress::tell(&format!("error: {}", safe(message)));
}
