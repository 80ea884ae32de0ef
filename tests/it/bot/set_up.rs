//! What an operator sets up: the repository, an App, a proxy and the workflows.

use super::*;
use crate::samples::crash;

const SCRIPT: &str = "```\nimport torch\ntorch.vsplit(torch.ones(2, 2), 0)\n```";

#[test]
fn doctor_names_each_mistake_before_the_first_poll() {
    let stage = Stage::new("");
    stage.run("init --force").exits(0).complains("build kinfuzz from source");
    let workflow = ".github/workflows/kinfuzz-poll.yml";
    stage.desk.write(workflow, stage.desk.read(workflow).replace("UV_TORCH_BACKEND", "OTHER"));
    stage
        .configure(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch, releases: [candidate], nightly: torch}}]"));
    stage.steer("set", json!({"repo": HOME, "fields": {"has_issues": false}}));
    let said = stage.run("doctor").exits(3).stdout;
    for (mark, words) in [
        ("FAIL", "turn on Issues"),
        ("FAIL", "candidate_index"),
        ("warn", "nightly_index"),
        ("warn", "from source"),
        ("warn", "UV_TORCH_BACKEND"),
        ("warn", "classic token"),
    ] {
        assert!(said.lines().any(|line| line.starts_with(mark) && line.contains(words)), "{words}: {said}");
    }
    stage.desk.hold(&[crash("fuzz", &["torch.a"])]);
    stage.run("poll --queue-only").exits(3).complains("turn on Issues").complains("candidates are not watched");
}

#[test]
fn init_names_the_released_binary_in_each_use_of_the_action() {
    let (stage, tag) = (Stage::new(""), concat!("v", env!("CARGO_PKG_VERSION")));
    stage.fake.ask("maintainer", "POST /repos/a/kinfuzz/releases", json!({"tag_name": tag}));
    let asset = json!({"name": "kinfuzz-x86_64-linux", "browser_download_url": "https://example.org/it", "digest": "sha256:0123"});
    stage.steer("asset", json!({"repo": "a/kinfuzz", "fields": asset}));
    Done::of(stage.command("init --force --action a/kinfuzz@main").env("GITHUB_API_URL", &stage.fake.url)).exits(0);
    for name in ["change", "commands", "fuzz", "poll"] {
        let workflow: Value =
            serde_norway::from_str(&stage.desk.read(&format!(".github/workflows/kinfuzz-{name}.yml"))).unwrap();
        let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
        let uses = Vec::from_iter(steps.filter(|step| step["uses"] == "a/kinfuzz@main").map(|step| &step["with"]));
        assert!(!uses.is_empty() && workflow["env"]["UV_TORCH_BACKEND"] == "cpu");
        assert!(uses.iter().all(|with| with["binary"] == "https://example.org/it" && with["binary-sha256"] == "0123"));
    }
    stage.run("init --force --binary https://example.org/it").exits(2).complains("--binary-sha256");
}

#[test]
fn an_app_reads_later_pages_as_the_installation_that_read_the_first() {
    let stage = Stage::new("");
    stage.desk.write("app.pem", stage.steer("key", Value::Null).as_str().unwrap());
    stage.desk.write(
        "kinfuzz.yaml",
        format!("github: {{api_url: '{}', app: {{id: 1, private_key: app.pem}}}}", stage.fake.url),
    );
    stage.steer("set", json!({"repo": HOME, "fields": {"installation": 2}}));
    stage.open_issue(HOME, json!({"title": "torch.vsplit crashes"}));
    ["Me too."; 100].into_iter().chain([SCRIPT]).for_each(|text| drop(stage.say("stranger", 1, text)));
    assert_eq!(stage.run(&format!("extract {HOME}#1 --json")).exits(0).rows()[0]["api"], "torch.vsplit");
}

#[test]
fn requests_go_through_the_proxy() {
    let stage = Stage::new("");
    stage.open_issue(HOME, json!({"title": "torch.vsplit crashes", "body": SCRIPT}));
    stage.desk.write("kinfuzz.yaml", "github: {api_url: 'http://github.invalid/api/v3'}");
    let (mut command, proxy) =
        (stage.command(&format!("extract {HOME}#1 --json")), stage.fake.url.trim_end_matches("/api/v3"));
    let done =
        Done::of(command.envs([("HTTP_PROXY", proxy), ("http_proxy", proxy), ("NO_PROXY", ""), ("no_proxy", "")]));
    assert_eq!(done.exits(0).rows()[0]["api"], "torch.vsplit");
}
