use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub(crate) const TORCH: &str = "torch==2.5.1";
pub(crate) const NEWER_TORCH: &str = "torch==2.16.0";
pub(crate) const TENSORFLOW: &str = "tensorflow-cpu==2.13.0";
pub(crate) const NEWER_TENSORFLOW: &str = "tensorflow-cpu==2.22.0";
const BINARY: &str = env!("CARGO_BIN_EXE_kinfuzz");

/// A cache in `folder` that shares the user's environments and models, but no index.
pub(crate) fn cache_in(folder: &Path) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let own = std::env::var_os("KINFUZZ_CACHE").map_or(dirs::cache_dir().unwrap().join("kinfuzz"), PathBuf::from);
    for shared in ["environments", "models", "uv"] {
        let real = std::path::absolute(own.join(shared)).unwrap();
        fs::create_dir_all(&real).unwrap();
        let _ = std::os::unix::fs::symlink(real, folder.join(shared));
    }
    folder.to_owned()
}

/// What no index and no relation depends on.
const BEYOND_INDEXES: &str = "bot cli fuzz github present propagate store sweep tests init posts report";

/// Indexes are shared between tests and between runs, until code changes that could change them.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let matters = |entry: &walkdir::DirEntry| {
        let is_beyond = entry.depth() == 1 && BEYOND_INDEXES.split(' ').any(|name| entry.file_name() == name);
        !is_beyond && entry.file_name() != "__pycache__"
    };
    let mut hash = Sha256::new();
    for source in [
        "src",
        "worker",
        "templates",
        "data",
        "fixtures/planted.py",
        "fixtures/standin.py",
        "fixtures/vendor.py",
        "Cargo.lock",
    ] {
        for entry in walkdir::WalkDir::new(source).sort_by_file_name().into_iter().filter_entry(matters) {
            hash.update(fs::read(entry.unwrap().path()).unwrap_or_default());
        }
    }
    cache_in(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cache-{:.12x}", hash.finalize())))
});

/// An empty working folder, and so an empty state.
pub(crate) struct Desk(TempDir);

impl Desk {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// For a desk that is never dropped. The next run of the tests removes it.
    pub(crate) fn emptied(parent: &Path) -> Self {
        static EMPTIED: std::sync::Once = std::sync::Once::new();
        EMPTIED.call_once(|| drop(fs::remove_dir_all(parent)));
        fs::create_dir_all(parent).unwrap();
        Self(tempfile::tempdir_in(parent).unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// kinfuzz with the arguments in `line`, which are split at spaces.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split(' '));
        command
    }

    /// Without the settings and tokens of whoever runs the tests.
    pub(crate) fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        for (name, _) in
            std::env::vars().filter(|(name, _)| ["KINFUZZ_", "GITHUB_", "GH_"].iter().any(|it| name.starts_with(it)))
        {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).env("KINFUZZ_CACHE", &*CACHE);
        command
    }

    pub(crate) fn run(&self, line: &str) -> Done {
        Done::of(&mut self.command(line))
    }
}

pub(crate) struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub(crate) fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self {
            status: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn complains(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The interpreter of one of the four releases.
pub(crate) fn python(spec: &str) -> PathBuf {
    static KNOWN: LazyLock<BTreeMap<&str, OnceLock<PathBuf>>> =
        LazyLock::new(|| [TORCH, NEWER_TORCH, TENSORFLOW, NEWER_TENSORFLOW].map(|spec| (spec, OnceLock::new())).into());
    let ask = || {
        let rows = Desk::new().run(&format!("doctor --on {spec} --json")).exits(0).rows();
        let release = rows.iter().find(|row| row["check"] == "release").unwrap();
        release["detail"].as_str().unwrap().splitn(3, ", ").last().unwrap().into()
    };
    KNOWN[spec].get_or_init(ask).clone()
}

/// The row of `rows` that goes by `api`, under any of its names.
#[track_caller]
pub(crate) fn row_of<'v>(rows: &'v [Value], api: &str) -> &'v Value {
    let is_named = |row: &&Value| row["api"] == api || row["aliases"].as_array().unwrap().contains(&api.into());
    rows.iter()
        .find(is_named)
        .unwrap_or_else(|| panic!("no {api} among {:?}", rows.iter().map(|row| &row["api"]).collect::<Vec<_>>()))
}

/// The live processes whose working folder is inside `folder`.
pub(crate) fn processes_in(folder: &Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder)))
        .count()
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(600);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
