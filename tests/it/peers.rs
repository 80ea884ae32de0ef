//! The Node programs in `tests/peers`, and the tools from conda-forge that tests need.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

use crate::support::Done;

pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A Node that is new enough for the emulator, with the peers' packages installed.
static NODE: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_new = |node: &PathBuf| {
        Done::of(Command::new(node).args(["-p", "parseInt(process.versions.node) >= 22"])).stdout.contains("true")
    };
    let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join("node");
    let lock = std::fs::File::create(own.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let node = on_path("node").filter(is_new).unwrap_or_else(|| {
        if !own.join("bin/node").exists() {
            let micromamba = on_path("micromamba").expect("the tests need Node 22 or later, or micromamba to fetch it");
            Done::of(
                Command::new(micromamba).args(["create", "-qy", "-c", "conda-forge", "nodejs>=22", "-p"]).arg(&own),
            )
            .exits(0);
        }
        own.join("bin/node")
    });
    let peers = Path::new(ROOT).join("tests/peers");
    let written = |name: &str| std::fs::metadata(peers.join(name)).and_then(|file| file.modified()).ok();
    if written("node_modules/.package-lock.json") < written("package-lock.json") {
        let path = format!("{}:{}", node.parent().unwrap().display(), std::env::var("PATH").unwrap());
        Done::of(Command::new("npm").args(["ci", "--ignore-scripts"]).env("PATH", path).current_dir(peers)).exits(0);
    }
    node
});

/// Runs workflows on this machine.
pub(crate) static ACT: LazyLock<PathBuf> = LazyLock::new(|| {
    let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join("act");
    on_path("act").unwrap_or_else(|| {
        if !own.join("bin/act").exists() {
            let micromamba = on_path("micromamba").expect("the tests need act, or micromamba to fetch it");
            Done::of(Command::new(micromamba).args(["create", "-qy", "-c", "conda-forge", "act", "-p"]).arg(&own))
                .exits(0);
        }
        own.join("bin/act")
    })
});

/// For `LD_PRELOAD`: a clock that is ahead, a disk that fills, and a kill.
pub(crate) static PRELOAD: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("preload.so");
    let source = Path::new(ROOT).join("tests/peers/preload.cc");
    Done::of(Command::new("g++").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl")).exits(0);
    library
});

pub(crate) fn node(script: &str) -> Command {
    let mut command = Command::new(&*NODE);
    command.arg(Path::new(ROOT).join("tests/peers").join(script));
    command
}

/// For loopback. Without certificates it is quick to make.
#[expect(deprecated, reason = "it is the product's provider")]
pub(crate) fn client() -> reqwest::blocking::Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// A stand-in for GitHub on loopback.
pub(crate) struct Server {
    pub url: String,
    client: reqwest::blocking::Client,
    process: Option<Child>,
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().expect("an address").unwrap();
        Self { url, client: client(), process: Some(process) }
    }

    /// An empty fake. One process serves them all, until the tests end.
    pub(crate) fn fake() -> Self {
        static FAKES: LazyLock<Mutex<(ChildStdin, Lines<BufReader<ChildStdout>>)>> = LazyLock::new(|| {
            let mut process = node("fake.js").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let pipes = (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
            std::thread::spawn(move || process.wait());
            Mutex::new(pipes)
        });
        let (orders, addresses) = &mut *FAKES.lock().unwrap();
        writeln!(orders).unwrap();
        Self { url: addresses.next().expect("an address").unwrap(), client: client(), process: None }
    }

    /// `request` is a method and a path. The token is the login.
    #[track_caller]
    pub(crate) fn ask(&self, login: &str, request: &str, body: Value) -> Value {
        let (method, path) = request.split_once(' ').unwrap();
        let mut builder =
            self.client.request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(login);
        if !body.is_null() {
            builder = builder.header("content-type", "application/json").body(body.to_string());
        }
        let answer = builder.send().unwrap();
        let (status, text) = (answer.status(), answer.text().unwrap());
        assert!(status.is_success(), "{request}: {status} {text}");
        serde_json::from_str(&text).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}
