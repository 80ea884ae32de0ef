//! The Node programs in `tests/peers`, and the tools from conda-forge that tests need.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::Done;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A Node that is new enough for the emulator, with the peers' packages installed.
static NODE: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_new = |node: &PathBuf| {
        Done::of(Command::new(node).args(["-p", "parseInt(process.versions.node) >= 22"])).stdout.contains("true")
    };
    let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join("node");
    let _lock = kinfuzz::lab::lock(&own).unwrap();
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
    if !peers.join("node_modules/.package-lock.json").exists() {
        let path = format!("{}:{}", node.parent().unwrap().display(), std::env::var("PATH").unwrap());
        Done::of(Command::new("npm").args(["ci", "--ignore-scripts"]).env("PATH", path).current_dir(peers)).exits(0);
    }
    node
});

pub fn node(script: &str) -> Command {
    let mut command = Command::new(&*NODE);
    command.arg(Path::new(ROOT).join("tests/peers").join(script));
    command
}

/// A stand-in for GitHub on loopback. It ends when this is dropped.
pub struct Server {
    pub url: String,
    client: reqwest::blocking::Client,
    process: Child,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().expect("an address").unwrap();
        Self { url, client: reqwest::blocking::Client::builder().no_proxy().build().unwrap(), process }
    }

    /// `request` is a method and a path. The token is the login.
    #[track_caller]
    pub fn ask(&self, login: &str, request: &str, body: Value) -> Value {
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
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
