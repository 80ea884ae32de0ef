//! The bot, through HTTP: against our own fake, which can fail on request, and an independent emulator.

mod action;
mod commands;
mod faults;
mod holding;
mod publishing;
mod queue;
mod service;
mod set_up;
mod watching;

use std::process::Command;

use serde_json::{Value, json};

use crate::peers::Server;
use crate::support::{Desk, Done};

pub(crate) const HOME: &str = "acme/torch";
const TRACKER: &str = "pytorch/pytorch";
pub(crate) const LIVE: &str = "publish: {repository: acme/torch}";

/// A working folder whose bot talks to a fake of its own.
pub(crate) struct Stage {
    pub(crate) desk: Desk,
    pub(crate) fake: Server,
}

impl Stage {
    pub(crate) fn new(config: &str) -> Self {
        let stage = Self { desk: Desk::new(), fake: Server::fake() };
        stage.configure(config);
        stage
    }

    pub(crate) fn configure(&self, config: &str) {
        self.desk.write(
            "kinfuzz.yaml",
            format!("github: {{api_url: '{}', pause: 1ms, timeout: 3s}}\n{config}", self.fake.url),
        );
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.desk.command(line);
        command.env("GITHUB_TOKEN", "bot").env("KINFUZZ_CONFIG", "kinfuzz.yaml");
        command
    }

    pub(crate) fn run(&self, line: &str) -> Done {
        Done::of(&mut self.command(line))
    }

    #[track_caller]
    pub(crate) fn poll(&self) -> Done {
        self.run("poll --json").exits(0)
    }

    pub(crate) fn steer(&self, control: &str, body: Value) -> Value {
        self.fake.ask("", &format!("POST /_{control}"), body)
    }

    /// Its `issues`, `comments`, `reactions` or `checks`.
    pub(crate) fn look(&self, repository: &str, list: &str) -> Vec<Value> {
        self.steer("look", json!({"repo": repository}))[list].as_array().unwrap().clone()
    }

    /// The bot's own in the home repository.
    pub(crate) fn posted(&self, list: &str) -> Vec<Value> {
        self.look(HOME, list).into_iter().filter(|post| post["user"]["login"] == "bot").collect()
    }

    pub(crate) fn open_issue(&self, repository: &str, fields: Value) -> String {
        self.steer("issue", json!({"repo": repository, "fields": fields}))["html_url"].as_str().unwrap().to_owned()
    }

    pub(crate) fn say(&self, login: &str, number: u64, text: &str) -> Value {
        self.fake.ask(login, &format!("POST /repos/{HOME}/issues/{number}/comments"), json!({"body": text}))
    }

    /// The requests since the last time.
    pub(crate) fn traffic(&self) -> Vec<Value> {
        self.steer("traffic", Value::Null).as_array().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn stays_quiet(&self) {
        self.traffic();
        self.poll();
        let writes: Vec<_> =
            self.traffic().into_iter().filter(|it| !it["request"].as_str().unwrap().starts_with("GET")).collect();
        assert_eq!(writes, [Value::Null; 0]);
    }

    /// An Actions event for `comment`, as GitHub's description of it allows.
    pub(crate) fn write_event(&self, comment: &Value) {
        let comment = json!({
            "id": comment["id"], "body": comment["body"], "issue_url": comment["issue_url"], "created_at": comment["created_at"],
            "updated_at": comment["updated_at"], "user": {"id": 1, "login": comment["user"]["login"]},
        });
        let fields = json!({"comment": comment, "issue": {"user": {"id": 1, "login": "stranger"}}, "repository": {"full_name": HOME}});
        self.desk.write(
            "event.json",
            self.steer("webhook", json!({"name": "issue-comment-created", "fields": fields})).to_string(),
        );
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.steer("violations", Value::Null), json!([]), "against GitHub's OpenAPI description");
        }
    }
}

pub(crate) fn body(post: &Value) -> &str {
    post["body"].as_str().unwrap()
}

#[track_caller]
pub(crate) fn says(post: &Value, words: &str) {
    assert!(body(post).contains(words), "no `{words}` in:\n{}", body(post));
}

pub(crate) fn summary(done: &Done) -> Value {
    done.rows().pop().unwrap()
}
