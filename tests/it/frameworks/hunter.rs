//! One long `kinfuzz hunt` for each set of options, so that tests share its fork servers and its index.
//!
//! `hunt` opens each input only when it comes to it, so named pipes let tests hand it reports one at a time.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use nix::sys::{prctl::set_pdeathsig, signal::Signal, stat::Mode};
use serde_json::Value;

use crate::support::{Desk, wait_until};

const MOST_REPORTS: usize = 64;

struct Hunter {
    desk: Desk,
    given: AtomicUsize,
    /// By the pipe's name; `None` once the process has ended.
    answers: Mutex<Option<HashMap<String, Value>>>,
}

impl Hunter {
    fn start(options: &str) -> Arc<Self> {
        let desk = Desk::emptied(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("hunters"));
        desk.write("plugins/planted.py", include_str!("../../../fixtures/planted.py"));
        desk.write("plugins/planted_kinds.py", include_str!("../../../fixtures/planted_kinds.py"));
        desk.write("plugins/faulty_backends.py", include_str!("../../../fixtures/faulty_backends.py"));
        desk.write("alone.yaml", "hunt: {siblings: 0}");
        let pipes: Vec<String> = (0..MOST_REPORTS).map(|at| format!("{at}.md")).collect();
        pipes.iter().for_each(|pipe| nix::unistd::mkfifo(&desk.path(pipe), Mode::S_IRWXU).unwrap());
        let mut command = desk.command(&format!("hunt {} {options} --json", pipes.join(" ")));
        command.env("PYTHONPATH", desk.path("plugins")).env("TMPDIR", desk.path(""));
        command.stdout(Stdio::piped()).stderr(fs::File::create(desk.path("log")).unwrap());
        // SAFETY: `prctl` is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
        let hunter = Arc::new(Self { desk, given: AtomicUsize::new(0), answers: Mutex::new(Some(HashMap::new())) });
        let own = hunter.clone();
        // The process ends with the thread that started it, and this one lasts until the tests end.
        std::thread::spawn(move || {
            let mut process = command.spawn().unwrap();
            for line in BufReader::new(process.stdout.take().unwrap()).lines() {
                let row: Value = serde_json::from_str(&line.unwrap()).unwrap();
                let source = row["source"].as_str().unwrap().to_owned();
                own.answers.lock().unwrap().get_or_insert_default().insert(source, row);
            }
            process.wait().unwrap();
            *own.answers.lock().unwrap() = None;
        });
        hunter
    }
}

/// The row that `hunt OPTIONS --json` gives for `report`. The plugins in `fixtures` are at hand,
/// and `--config alone.yaml` leaves out the siblings and so the index.
pub(crate) fn answer(options: &str, report: &str) -> Value {
    static HUNTERS: LazyLock<Mutex<HashMap<String, Arc<Hunter>>>> = LazyLock::new(Mutex::default);
    let hunter = HUNTERS.lock().unwrap().entry(options.to_owned()).or_insert_with(|| Hunter::start(options)).clone();
    let pipe = format!("{}.md", hunter.given.fetch_add(1, Relaxed));
    let (path, report) = (hunter.desk.path(&pipe), report.to_owned());
    assert!(path.exists(), "raise MOST_REPORTS");
    // Writing waits for a reader, and there is none if the process has failed.
    std::thread::spawn(move || fs::write(path, report));
    let mut row = None;
    wait_until("the report is answered", || {
        let answers = hunter.answers.lock().unwrap().as_mut().map(|answers| answers.remove(&pipe));
        row = answers.unwrap_or_else(|| panic!("`hunt {options}` has ended:\n{}", hunter.desk.read("log")));
        row.is_some()
    });
    row.unwrap()
}
