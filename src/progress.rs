//! Progress bars on a terminal, and logs that do not tear them.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tracing_subscriber::EnvFilter;

const LOG_EVERY: Duration = Duration::from_secs(15);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Sends logs to standard error. `KINFUZZ_LOG` filters them as `RUST_LOG` would.
pub(crate) fn start_logs(verbose: bool) {
    let default = if verbose { "kinfuzz=debug" } else { "kinfuzz=info" };
    let filter = EnvFilter::try_from_env("KINFUZZ_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    let logs = logs.with_writer(|| AboveBars);
    if io::stderr().is_terminal() { logs.without_time().init() } else { logs.with_ansi(false).init() }
}

/// A bar over `length` steps, or a counter if that is not known. Without a terminal it is a log line now and then.
pub(crate) fn bar(stage: &str, length: Option<usize>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        tracing::info!("{stage}");
    }
    let (bar, layout) = match length {
        Some(length) => {
            (ProgressBar::new(length as u64), "{spinner} {prefix} {bar:30} {pos}/{len} {elapsed} {wide_msg}")
        }
        None => (ProgressBar::no_length(), "{spinner} {prefix} {elapsed} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(layout).expect("a valid layout");
    let bar = BARS.add(bar.with_style(style).with_prefix(stage.to_owned()).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(Duration::from_millis(120));
    if !io::stderr().is_terminal() {
        let watched = bar.downgrade();
        std::thread::spawn(move || {
            std::thread::sleep(LOG_EVERY);
            while let Some(bar) = watched.upgrade().filter(|bar| !bar.is_finished()) {
                let done = bar.length().map(|length| format!(" {} of {length},", bar.position())).unwrap_or_default();
                tracing::info!(
                    "{}",
                    format!("{}:{done} {} s. {}", bar.prefix(), bar.elapsed().as_secs(), bar.message()).trim_end()
                );
                drop(bar);
                std::thread::sleep(LOG_EVERY);
            }
        });
    }
    bar
}

/// Writes one result to standard output.
pub(crate) fn print(text: &str) -> io::Result<()> {
    BARS.suspend(|| writeln!(io::stdout().lock(), "{}", defused(text)))
}

/// Writes a line for a person to standard error.
pub(crate) fn tell(text: &str) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{}", defused(text)));
}

/// An Actions runner obeys commands in what a step prints. JSON keeps its meaning.
fn defused(text: &str) -> Cow<'_, str> {
    static IS_IN_ACTIONS: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some());
    match *IS_IN_ACTIONS {
        true => {
            crate::pattern!(r"(?m)(^|\r)(\s*):(:)").replace_all(text, "$1$2: $3").replace("##[", "#\\u0023[").into()
        }
        false => text.into(),
    }
}

/// Writes a whole document to standard output. Unless that is a file, it may be a workflow's log.
pub(crate) fn print_document<T>(fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let is_file = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata()?.is_file();
    let mut to = Lines { to: BufWriter::new(io::stdout().lock()), line: Vec::new(), is_file };
    let filled = fill(&mut to)?;
    to.pass_on(to.line.len()).and_then(|()| to.to.flush())?;
    Ok(filled)
}

/// Holds back the last line until it is whole, since a command may come in two parts.
struct Lines<W> {
    to: W,
    line: Vec<u8>,
    is_file: bool,
}

impl<W: Write> Lines<W> {
    fn pass_on(&mut self, length: usize) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.line[..length]);
        self.to.write_all(if self.is_file { text.clone() } else { defused(&text) }.as_bytes())?;
        self.line.drain(..length);
        Ok(())
    }
}

impl<W: Write> Write for Lines<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.line.extend(bytes);
        if let Some(rest) = bytes.iter().rev().position(|byte| *byte == b'\n') {
            self.pass_on(self.line.len() - rest)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(defused(&String::from_utf8_lossy(bytes)).as_bytes()))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
