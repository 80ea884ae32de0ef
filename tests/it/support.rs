use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use kinfuzz::config::Limits;
use kinfuzz::lab::{Lab, Options, Release};
use serde_json::Value;
use tempfile::TempDir;

pub const TORCH: &str = "torch==2.5.1";
pub const NEWER_TORCH: &str = "torch==2.16.0";
pub const TENSORFLOW: &str = "tensorflow-cpu==2.13.0";
pub const NEWER_TENSORFLOW: &str = "tensorflow-cpu==2.22.0";
const BINARY: &str = env!("CARGO_BIN_EXE_kinfuzz");

/// A cache in `folder` that shares the user's environments and models, but no index.
pub fn cache_in(folder: &Path) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    for shared in ["environments", "models", "uv"] {
        let real = kinfuzz::lab::cache_folder().unwrap().join(shared);
        fs::create_dir_all(&real).unwrap();
        let _ = std::os::unix::fs::symlink(real, folder.join(shared));
    }
    folder.to_owned()
}

/// Indexes are shared between tests, and made anew for each build of the binary.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = fs::metadata(BINARY).unwrap().modified().unwrap().duration_since(UNIX_EPOCH).unwrap();
    cache_in(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cache-{}", built.as_secs())))
});

/// An empty working folder, and so an empty state.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// kinfuzz with the arguments in `line`, which are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split(' '));
        command
    }

    /// Without the settings and tokens of whoever runs the tests.
    pub fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        for (name, _) in
            std::env::vars().filter(|(name, _)| ["KINFUZZ_", "GITHUB_", "GH_"].iter().any(|it| name.starts_with(it)))
        {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).env("KINFUZZ_CACHE", &*CACHE);
        command
    }

    pub fn run(&self, line: &str) -> Done {
        Done::of(&mut self.command(line))
    }
}

pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self {
            status: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }

    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn lab(spec: &str, limits: Limits) -> Lab {
    Lab::open(Release::install(spec).unwrap(), Options { limits, ..Options::default() }).unwrap()
}

pub fn python(spec: &str) -> PathBuf {
    Release::install(spec).unwrap().python
}

/// The row of `rows` that goes by `api`, under any of its names.
#[track_caller]
pub fn row_of<'v>(rows: &'v [Value], api: &str) -> &'v Value {
    let is_named = |row: &&Value| row["api"] == api || row["aliases"].as_array().unwrap().contains(&api.into());
    rows.iter()
        .find(is_named)
        .unwrap_or_else(|| panic!("no {api} among {:?}", rows.iter().map(|row| &row["api"]).collect::<Vec<_>>()))
}

/// The live processes whose working folder is inside `folder`.
pub fn processes_in(folder: &Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder)))
        .count()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(600);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
