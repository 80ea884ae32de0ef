//! `kinfuzz report`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Shared;
use crate::error::Exit;
use crate::model::Finding;
use crate::present::page;
use crate::present::report::{self, Contents};
use crate::store::{Store, script_name, write_scripts};
use crate::{file, progress};

type Format<'a> = &'a dyn Fn(&Contents, &mut dyn Write) -> Result<()>;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz report --html report.html
  kinfuzz report --public --junit junit.xml --sarif findings.sarif")]
pub(super) struct ReportCommand {
    /// One page that needs no other file. Each format goes to standard output if it is given no file
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
    /// Markdown, which is the default
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    markdown: Option<PathBuf>,
    /// JUnit XML, with a case for each API
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    junit: Option<PathBuf>,
    /// SARIF 2.1.0
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    sarif: Option<PathBuf>,
    /// Write the reproducers into a folder `reproducers` beside the SARIF file, and locate its results there
    #[arg(long, requires = "sarif")]
    with_scripts: bool,
    /// Leave out the findings that are held back
    #[arg(long)]
    public: bool,
}

impl ReportCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let store = Store::for_reading(&shared.state)?;
        let contents = Contents::of(&store, shared.redaction(self.public, &store)?)?;
        let is_unchosen = self.html.is_none() && self.junit.is_none() && self.sarif.is_none();
        let markdown = self.markdown.or(is_unchosen.then(|| "-".into()));
        let script_of = |finding: &Finding, api: &str| match self.with_scripts {
            true => uri(&script_name(&finding.id, api)),
            false => uri(&store.script_path(&finding.id, api)),
        };
        if let Some(sarif) = self.sarif.as_ref().filter(|_| self.with_scripts) {
            contents.all().try_for_each(|finding| write_scripts(&finding?, &sarif.with_file_name("")))?;
        }
        let formats: [(_, Format); 4] = [
            (self.html, &page::html),
            (markdown, &report::markdown),
            (self.junit, &report::junit),
            (self.sarif, &|contents, to| report::sarif(contents, script_of, to)),
        ];
        for (file, render) in formats {
            match file {
                Some(file) if file.as_os_str() == "-" => progress::print_document(|to| render(&contents, to))?,
                Some(file) => file::replace(&file, |to| render(&contents, to))?,
                None => {}
            }
        }
        Ok(Exit::Done)
    }
}

fn uri(path: &Path) -> String {
    let encoded = crate::github::percent_encoded(&path.to_string_lossy()).replace("%2F", "/");
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}
