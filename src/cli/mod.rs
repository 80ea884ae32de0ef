//! The command line: one file a command, and no logic.

mod doctor;
mod export;
mod extract;
mod findings;
mod fuzz;
mod gate;
mod hunt;
mod import;
mod index;
mod relations;
mod show;
mod similar;
mod target;
mod verify;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use serde::Serialize;

use crate::config::Config;
use crate::error::Exit;
use crate::render::terminal::safe;
use crate::{interrupt, progress};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Turn reports into runnable cases; runs nothing and needs no framework
    Extract(extract::Extract),
    /// Reproduce each report, then try it on similar APIs
    Hunt(hunt::HuntCommand),
    /// Mutate each API's valid calls, and compare the APIs that should agree
    Fuzz(fuzz::Fuzz),
    /// Build a release's index: APIs, seed calls and native contexts
    Index(index::IndexCommand),
    /// List the APIs that are most like one, with the reasons
    Similar(similar::Similar),
    /// List the APIs that agree with one, in value or in status
    Relations(relations::RelationsCommand),
    /// Run a finding again on other releases, for every affected API
    Verify(verify::Verify),
    /// List the stored findings, the gravest first
    Findings,
    /// Show one finding, with a script for each API
    Show(show::Show),
    /// Write the stored findings as JSON Lines
    Export(export::Export),
    /// Merge exported findings into the state
    Import(import::Import),
    /// Check the sandbox, the devices and the configuration
    Doctor(doctor::Doctor),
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

    /// Prints one result, for a program or for a person.
    fn print(&self, row: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        Ok(progress::print(&if self.json { serde_json::to_string(row)? } else { text() })?)
    }
}

pub fn main() -> Exit {
    let Cli { command, shared } = Cli::parse();
    progress::start_logs(shared.verbose);
    let result = interrupt::catch().map_err(Into::into).and_then(|()| match command {
        Command::Extract(extract) => extract.run(&shared),
        Command::Hunt(hunt) => hunt.run(&shared),
        Command::Index(index) => index.run(&shared),
        Command::Similar(similar) => similar.run(&shared),
        Command::Verify(verify) => verify.run(&shared),
        Command::Findings => findings::run(&shared),
        Command::Show(show) => show.run(&shared),
        Command::Fuzz(fuzz) => fuzz.run(&shared),
        Command::Relations(relations) => relations.run(&shared),
        Command::Export(export) => export.run(&shared),
        Command::Import(import) => import.run(&shared),
        Command::Doctor(doctor) => doctor.run(&shared),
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
    progress::above_bars(|| eprintln!("error: {}", safe(message)));
}
