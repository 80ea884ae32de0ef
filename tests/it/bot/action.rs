//! Runs the `run` steps of `action.yml` as a runner would, with a local repository for the state branch.

use std::collections::HashMap;
use std::fs;

use super::commands::{COMMITS, open_pull};
use super::*;
use crate::peers::ROOT;
use crate::samples::{crash, id, memory_fault};

/// Stands among the inputs for the one expression that is none.
const PRIVATE: &str = "${{ github.event.repository.private";

impl Stage {
    fn git(&self, line: &str) -> String {
        Done::of(Command::new("git").args(line.split(' ')).current_dir(self.desk.path("."))).exits(0).stdout
    }

    /// As the first step of a new job.
    fn act(&self, event: &str, given: &[(&str, &str)]) -> (HashMap<String, String>, String) {
        let _ = fs::remove_dir_all(self.desk.path("temp"));
        self.act_again(event, given, 0)
    }

    /// Returns the outputs, and all that is public: the log, the summary and the artifact.
    fn act_again(&self, event: &str, given: &[(&str, &str)], status: i32) -> (HashMap<String, String>, String) {
        let action: Value = serde_norway::from_str(&fs::read_to_string(format!("{ROOT}/action.yml")).unwrap()).unwrap();
        let mut inputs: HashMap<&str, &str> = action["inputs"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, input)| (&**name, input["default"].as_str().unwrap()))
            .collect();
        inputs.extend([
            ("token", "bot"),
            ("binary", env!("CARGO_BIN_EXE_kinfuzz")),
            ("config", "kinfuzz.yaml"),
            (PRIVATE, "false"),
        ]);
        inputs.extend(given.iter().copied());
        self.desk.write("output", "").write("summary", "");
        let mut public = String::new();
        for step in action["runs"]["steps"].as_array().unwrap().iter().filter(|step| step["run"].is_string()) {
            let mut shell = self.desk.program("bash");
            for (name, value) in step["env"].as_object().unwrap() {
                shell.env(
                    name,
                    inputs[value.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}")],
                );
            }
            for (name, file) in
                [("OUTPUT", "output"), ("STEP_SUMMARY", "summary"), ("EVENT_PATH", "event.json"), ("SERVER_URL", "")]
            {
                shell.env(format!("GITHUB_{name}"), self.desk.path(file));
            }
            shell.envs([
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_ACTION_PATH", ROOT),
                ("GITHUB_REPOSITORY", HOME),
                ("GITHUB_EVENT_NAME", event),
                ("GITHUB_JOB", "job"),
            ]);
            let done =
                Done::of(shell.env("RUNNER_TEMP", self.desk.path("temp")).args(["-ec", step["run"].as_str().unwrap()]))
                    .exits(if step["id"] == "run" { status } else { 0 });
            public += &(done.stdout + &done.stderr);
        }
        for file in walkdir::WalkDir::new(self.desk.path("temp/kinfuzz/public")) {
            let path = file.unwrap().into_path();
            public += &format!("{}{}", path.display(), String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()));
        }
        let pair = |line: &str| line.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        (self.desk.read("output").lines().filter_map(pair).collect(), public + &self.desk.read("summary"))
    }
}

fn with_shard() -> Stage {
    let stage = Stage::new(LIVE);
    stage.git(&format!("init --quiet --bare {HOME}"));
    stage.desk.hold(&[crash("fuzz", &["torch.vsplit"]), memory_fault("fuzz", &["torch.secret"])]);
    stage
        .desk
        .write("shards/1/state.jsonl", stage.run("export").stdout)
        .write("event.json", r#"{"schedule": "17 * * * *"}"#);
    stage
}

#[test]
fn the_state_travels_on_a_branch_or_in_a_folder_and_what_is_held_is_never_public() {
    for (carrier, keeps_held) in [
        (&[("state-branch", "state")][..], false),
        (&[("state-branch", "state"), ("state-key", "a secret")], true),
        (&[("state-folder", "kept")], true),
    ] {
        let stage = with_shard();
        stage.act("schedule", &[carrier, &[("command", "merge"), ("import", "shards")]].concat());
        let (outputs, public) = stage.act("schedule", carrier);
        assert_eq!(
            [&outputs["writes"], &outputs["findings"], &outputs["held"]],
            ["1", "1", if keeps_held { "1" } else { "0" }]
        );
        assert!(stage.desk.read("summary").contains("## torch.vsplit: SIGFPE") && !public.contains("torch.secret"));
        assert!(
            !stage
                .git(&format!("-C {HOME} log --all --patch --text --format= -- state.jsonl"))
                .contains("torch.secret")
        );
        assert_eq!(stage.run("findings --state temp/kinfuzz/state").stdout.contains("torch.secret"), keeps_held);
        assert_eq!(stage.act("schedule", carrier).0["writes"], "0");
    }
}

#[test]
fn nothing_is_fuzzed_unless_what_it_holds_back_will_be_kept() {
    let stage = with_shard();
    // A release that cannot be had ends the runs that get past the check.
    let refuses = |given: &[(&str, &str)]| {
        let fuzz = [("command", "fuzz"), ("arguments", "--on numpy")];
        stage.act_again("schedule", &[&fuzz, given].concat(), 2).1.contains("would be thrown away")
    };
    assert!(refuses(&[]) && refuses(&[("state-key", "a secret"), ("artifact", "")]));
    assert!(!refuses(&[("state-folder", "kept")]) && !refuses(&[(PRIVATE, "true")]));
}

#[test]
fn a_second_use_in_a_job_has_the_state_of_the_first_and_an_artifact_of_its_own() {
    let stage = with_shard();
    let (first, _) = stage.act("schedule", &[("command", "merge"), ("import", "shards")]);
    let (second, _) = stage.act_again("schedule", &[(PRIVATE, "true")], 0);
    assert_eq!(second["writes"], "1");
    let sarif: Value = serde_json::from_str(&stage.desk.read("temp/kinfuzz/public/findings.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    let script = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(stage.desk.read(&format!("temp/kinfuzz/public/{script}")).contains("torch.vsplit()"));
    assert_eq!(
        result["partialFingerprints"]["primaryLocationLineHash"],
        format!("{}:1", id(&crash("", &["torch.vsplit"])))
    );
    assert!(first["artifact"].starts_with("kinfuzz-job-") && first["artifact"] != second["artifact"]);
    assert!(
        stage.desk.read("temp/kinfuzz/public/state.jsonl").contains("torch.secret"),
        "a private repository keeps it"
    );
}

#[test]
fn a_comment_on_a_pull_request_gives_the_next_job_its_commits_and_a_failed_build_is_answered() {
    let stage = with_shard();
    stage.poll();
    open_pull(&stage, "2020-01-01T00:00:00Z");
    stage.write_event(&stage.say("maintainer", 2, "/kinfuzz verify\n\n$(touch owned) `touch owned`"));
    let (outputs, _) = stage.act("issue_comment", &[]);
    assert_eq!(
        [&outputs["base"], &outputs["head"], &outputs["verify"]],
        [COMMITS[0], COMMITS[2], id(&crash("", &["torch.vsplit"]))]
    );
    assert!(
        stage.desk.read("temp/kinfuzz/public/plan.jsonl").contains("torch.vsplit")
            && !stage.desk.path("owned").exists()
    );
    stage.act("issue_comment", &[("arguments", "--verified missing.jsonl")]);
    says(&stage.posted("comments")[0], "could not be run");
    assert_eq!(stage.look(HOME, "checks")[0]["conclusion"], "neutral");
}

#[test]
fn init_writes_a_configuration_that_posts_nothing_and_overwrites_nothing() {
    let desk = Desk::new();
    assert_eq!(
        desk.run("init --framework tensorflow --repository a/b --action a/kinfuzz@v1 --binary /bin/kinfuzz --json")
            .exits(0)
            .rows()
            .len(),
        5
    );
    let config: Value = serde_norway::from_str(&desk.read("kinfuzz.yaml")).unwrap();
    assert_eq!([&config["watch"][0]["on"], &config["publish"]["repository"]], [&json!("tensorflow-cpu"), &Value::Null]);
    desk.hold(&[]).run("export --public").exits(0);
    let workflow = desk.read(".github/workflows/kinfuzz-fuzz.yml");
    assert!(
        workflow.contains("uses: a/kinfuzz@v1") && !workflow.contains("git submodule") && !workflow.contains("torch")
    );
    desk.run("init").exits(2).complains("nothing was written");
    assert!(desk.read("kinfuzz.yaml").contains("# repository: a/b"));

    let commands: Value = serde_norway::from_str(&desk.read(".github/workflows/kinfuzz-commands.yml")).unwrap();
    for job in ["obey", "build", "answer"].map(|name| &commands["jobs"][name]) {
        let is_trusted = job["permissions"].to_string().contains("write") || job.to_string().contains("secrets.");
        assert_ne!(is_trusted, job["steps"].to_string().contains("outputs.head"), "{job}");
    }
}
