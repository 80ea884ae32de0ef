//! The workflows that `init` writes, run by act on this machine against the emulator.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::bot::says;
use crate::peers::{ACT, ROOT, Server, node};
use crate::support::{Desk, Done, NEWER_TORCH, TORCH};

const HOME: &str = "maintainer/bugs";

struct Runner {
    desk: Desk,
    github: Server,
}

impl Runner {
    fn new() -> Self {
        let desk = Desk::new();
        let runner = Self { github: Server::start(node("emulator.js").arg(desk.path("app.pem"))), desk };
        let (desk, binary) = (&runner.desk, env!("CARGO_BIN_EXE_kinfuzz"));
        desk.run(&format!("init project --action acme/kinfuzz@v1 --binary {binary}")).exits(0);
        let config = format!(
            "github: {{pause: 1ms}}\npublish: {{repository: {HOME}}}\ncommands: {{pull_request_workflow: true}}
watch: [{{repository: maintainer/torch, on: {TORCH}, base: none, api: ['torch.nn.*shrink']}}]"
        );
        desk.write("project/kinfuzz.yaml", config);
        // The tests' releases are installed already, and stand for the builds. act knows no `deployment`.
        for name in ["poll", "commands", "fuzz"] {
            runner.edit(name, r"(?m)^env:\n.*\n|, deployment: false", "");
        }
        runner.edit(
            "commands",
            r"(?m)^ +python3 -m pip wheel.*\n.*$",
            r#"            echo "$$side=$$(cat "kinfuzz-$$side/spec")" >>"$$GITHUB_OUTPUT""#,
        );
        runner.edit("fuzz", r"\[1, 2, 3, 4\]", "[1, 2]");
        // act does not count a matrix's jobs.
        runner.edit("fuzz", r"\$\{\{ strategy.job-total \}\}", "2");
        runner.edit("fuzz", "--time 1h", "--time 5s --api torch.nn.*shrink");

        // The cache steps are for hosted runners, but act would fetch them all the same.
        let mut action: Value =
            serde_norway::from_str(&fs::read_to_string(format!("{ROOT}/action.yml")).unwrap()).unwrap();
        action["runs"]["steps"]
            .as_array_mut()
            .unwrap()
            .retain(|step| !step["uses"].to_string().contains("actions/cache"));
        desk.write("kinfuzz/action.yml", serde_norway::to_string(&action).unwrap());
        Done::of(desk.program("cp").args(["-r", &format!("{ROOT}/action"), "kinfuzz"])).exits(0);

        runner.git(&format!("init --quiet --initial-branch=main --bare ../server/{HOME}"));
        runner.git("init --quiet --initial-branch=main");
        runner.git(&format!("remote add origin https://github.invalid/{HOME}"));
        runner.commit(TORCH, "first");
        runner
    }

    fn edit(&self, workflow: &str, pattern: &str, replacement: &str) {
        let name = format!("project/.github/workflows/kinfuzz-{workflow}.yml");
        let (text, pattern) = (self.desk.read(&name), Regex::new(pattern).unwrap());
        assert!(pattern.is_match(&text), "{pattern}");
        self.desk.write(&name, &*pattern.replace_all(&text, replacement));
    }

    fn git(&self, line: &str) -> String {
        let mut git = self.desk.program("git");
        git.args(["-C", "project", "-c", "user.name=test", "-c", "user.email=test@localhost"]);
        Done::of(git.args(line.split(' '))).exits(0).stdout
    }

    /// A commit whose build is the release `spec`.
    fn commit(&self, spec: &str, name: &str) {
        self.desk.write("project/spec", spec);
        let push = format!("push --quiet --tags ../server/{HOME} main");
        for line in ["add --all", "commit --quiet --allow-empty --message spec", &format!("tag commit-{name}"), &push] {
            self.git(line);
        }
    }

    fn ask(&self, login: &str, request: &str, fields: Value) -> Value {
        self.github.ask(login, &request.replacen(' ', " /repos/maintainer/", 1), fields)
    }

    /// Returns the log.
    fn run(&self, workflow: &str, event: &str, mut payload: Value) -> String {
        payload["repository"] = json!({"full_name": HOME, "private": false, "default_branch": "main"});
        self.desk.write("event.json", payload.to_string());
        let _ = fs::remove_dir_all(self.desk.path("artifacts"));
        let (peers, own) =
            (Path::new(ROOT).join("tests/peers"), |name: &str| self.desk.path(name).display().to_string());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut act = self.desk.program(ACT.to_str().unwrap());
        act.args([
            event,
            "-C",
            "project",
            "-W",
            &format!(".github/workflows/kinfuzz-{workflow}.yml"),
            "-e",
            &own("event.json"),
        ]);
        act.args([
            "-P",
            "ubuntu-latest=-self-hosted",
            "--no-skip-checkout",
            "--no-cache-server",
            "--action-offline-mode",
        ]);
        act.args([
            "--container-daemon-socket",
            "-",
            "--action-cache-path",
            &own("act"),
            "--artifact-server-path",
            &own("artifacts"),
        ]);
        act.args(["--artifact-server-addr", "127.0.0.1", "--artifact-server-port", &port.to_string()]);
        act.args(["-s", "GITHUB_TOKEN=maintainer", "-s", "KINFUZZ_STATE_KEY=a secret"]);
        for (name, value) in
            [("API_URL", &self.github.url), ("SERVER_URL", &own("server")), ("REPOSITORY", &HOME.to_owned())]
        {
            act.args(["--env", &format!("GITHUB_{name}={value}")]);
        }
        act.args(["--local-repository", &format!("{}/acme/kinfuzz@v1={}", own("server"), own("kinfuzz"))]);
        let used =
            self.desk.read("project/.github/workflows/kinfuzz-commands.yml") + &self.desk.read("kinfuzz/action.yml");
        for found in Regex::new(r"(actions/[\w-]+)@\w{40}").unwrap().captures_iter(&used) {
            act.args([
                "--local-repository",
                &format!("{}/{}={}", own("server"), &found[0], peers.join(&found[1]).display()),
            ]);
        }
        Done::of(act.env("ACT_DISABLE_VERSION_CHECK", "1")).exits(0).stdout
    }

    fn comment(&self, login: &str, number: u64, text: &str) -> String {
        let comment = self.ask(login, &format!("POST bugs/issues/{number}/comments"), json!({"body": text}));
        self.run("commands", "issue_comment", json!({"action": "created", "comment": comment}))
    }
}

#[test]
fn the_starter_workflows_poll_obey_verify_a_pull_request_and_merge_a_campaign() {
    let runner = Runner::new();
    let get = |path: &str| runner.ask("maintainer", &format!("GET bugs/{path}"), Value::Null);
    runner.ask(
        "maintainer",
        "POST torch/issues",
        json!({"title": LOST_NAN[0], "body": report(LOST_NAN[0], LOST_NAN[1], "")}),
    );
    runner.run("poll", "schedule", json!({"schedule": "17 */6 * * *"}));
    says(&get("issues/1"), "| `torch.nn.Softshrink` |");
    assert_eq!(runner.git(&format!("-C ../server/{HOME} ls-tree --name-only kinfuzz-state")), "state.jsonl.gpg\n");

    assert!(!runner.comment("stranger", 1, "/kinfuzz help").contains("/Obey"), "a stranger starts no job");
    runner.comment("maintainer", 1, "/kinfuzz help");
    says(&get("issues/1/comments")[2], "/kinfuzz verify");

    let post = |path: &str, fields| runner.ask("maintainer", &format!("POST bugs/git/{path}"), fields)["sha"].clone();
    let tree = post("trees", json!({"tree": [{"path": "spec", "mode": "100644", "type": "blob", "content": "new"}]}));
    let parents = [get("git/ref/heads/main")["object"]["sha"].clone()];
    let fix = post("commits", json!({"message": "Keep NaN", "tree": tree, "parents": parents}));
    post("refs", json!({"ref": "refs/heads/fix", "sha": fix}));
    let pull = runner.ask(
        "maintainer",
        "POST bugs/pulls",
        json!({"title": "Keep NaN", "body": "Fixes #1", "head": "fix", "base": "main"}),
    );
    let [base, head] = ["base", "head"].map(|side| pull[side]["sha"].as_str().unwrap());
    runner.commit(TORCH, base);
    runner.commit(NEWER_TORCH, head);
    std::thread::sleep(Duration::from_millis(1100));
    runner.comment("maintainer", 2, "/kinfuzz verify");
    says(&get("issues/2/comments")[1], "fixes 2 of 2 affected APIs");
    assert_eq!(get(&format!("commits/{head}/check-runs"))["check_runs"][0]["conclusion"], "success");

    let log = runner.run("fuzz", "workflow_dispatch", json!({"inputs": {"spec": TORCH}}));
    let imports = log.lines().filter(|line| line.contains("Merge and publish") && line.contains("the state holds"));
    assert!(imports.count() >= 3, "the saved state and both shards are read: {log}");
    let titles = Vec::from_iter(get("issues").as_array().unwrap().iter().map(|issue| issue["title"].to_string()));
    assert_eq!(titles.iter().filter(|title| title.contains("loses a NaN")).count(), 1, "{titles:?}");
}
