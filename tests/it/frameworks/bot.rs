use std::time::Duration;

use serde_json::{Value, json};

use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::bot::{HOME, LIVE, Stage, body, says, summary};
use crate::peers::{Server, node};
use crate::samples::{crash, note};
use crate::support::{Desk, Done, NEWER_TORCH, TORCH};

#[test]
fn a_report_is_filed_verified_on_a_pull_request_and_closed_by_a_release() {
    let desk = Desk::new();
    let github = Server::start(node("emulator.js").arg(desk.path("app.pem")));
    let config = format!(
        "github: {{api_url: '{}', pause: 1ms, app: {{id: 7, private_key: app.pem}}}}
watch: [{{repository: maintainer/torch, on: {TORCH}, base: none, api: ['torch.nn.*shrink']}}]
publish: {{repository: maintainer/bugs}}
commands: {{pull_request_workflow: true}}
fuzz: {{release_time: 2s}}",
        github.url
    );
    desk.write("kinfuzz.yaml", config);
    let get = |path: &str| github.ask("maintainer", &format!("GET /repos/maintainer/bugs/{path}"), Value::Null);
    let post = |path: &str, fields| github.ask("maintainer", &format!("POST /repos/maintainer/{path}"), fields);
    let writes = || summary(&desk.run("poll --json --config kinfuzz.yaml").exits(0))["writes"].as_u64().unwrap();

    post("torch/issues", json!({"title": LOST_NAN[0], "body": report(LOST_NAN[0], LOST_NAN[1], "")}));
    assert_eq!([writes(), writes()], [1, 0]);
    let issue = get("issues/1");
    assert_eq!(issue["user"]["login"], "kinfuzz[bot]");
    says(&issue, "| `torch.nn.Softshrink` |");

    // Three jobs, each with a state of its own. Two releases stand for the builds.
    let head = post("bugs/pulls", json!({"title": "Keep NaN", "body": "Fixes #1", "head": "fix", "base": "main"}))["head"]["sha"].clone();
    std::thread::sleep(Duration::from_millis(1100));
    let comment = post("bugs/issues/2/comments", json!({"body": "/kinfuzz verify"}));
    desk.write(
        "event.json",
        json!({"action": "created", "comment": comment, "repository": {"full_name": "maintainer/bugs"}}).to_string(),
    );
    let event = "event --name issue_comment --payload event.json --json --config kinfuzz.yaml";
    let plan = desk.run(&format!("{event} --state first --plan plan.jsonl")).exits(0).rows().remove(0);
    assert_eq!(plan["head"], head, "{plan}");
    desk.run("import plan.jsonl --state second").exits(0);
    let id = plan["findings"][0].as_str().unwrap();
    desk.write(
        "rows.jsonl",
        desk.run(&format!("verify {id} --base {TORCH} --on {NEWER_TORCH} --json --state second --config kinfuzz.yaml"))
            .exits(0)
            .stdout,
    );
    desk.run(&format!("{event} --state third --verified rows.jsonl")).exits(0);
    says(&get("issues/2/comments")[1], "fixes 2 of 2 affected APIs");
    assert_eq!(
        get(&format!("commits/{}/check-runs", head.as_str().unwrap()))["check_runs"][0]["conclusion"],
        "success"
    );
    assert_eq!(writes(), 0);

    post("torch/releases", json!({"tag_name": NEWER_TORCH.replace("torch==", "v")}));
    assert!(writes() >= 3);
    assert_eq!((get("issues/1")["state"].as_str(), writes()), (Some("closed"), 0));
    says(&get("issues/1"), "| fails | passes |");
    says(&get("issues/1/comments")[0], "torch 2.16.0, and none fails");
    let release = get("issues/3");
    assert!(body(&release).contains("**Fixed: 1**") && body(&release).contains(id), "{release}");
    desk.lose_state();
    assert_eq!(writes(), 0);
}

#[test]
fn hunt_fuzz_and_verify_run_for_real() {
    let watch =
        "watch: [{repository: acme/torch, on: torch==2.5.1, base: none, api: ['torch.nn.*shrink'], labels: [none]}]";
    let stage = Stage::new(&format!("{LIVE}\n{watch}\nfuzz: {{command_time: 2s}}"));
    let [title, code] = LOST_NAN;
    stage.open_issue(HOME, json!({"title": title, "body": report(title, code, "")}));
    stage.say("maintainer", 1, "/kinfuzz hunt\n/kinfuzz hunt other/private#1");
    stage.poll();
    stage.say(
        "maintainer",
        1,
        "/kinfuzz verify\n/kinfuzz fuzz torch.nn.Tanhshrink\n/kinfuzz fuzz torch.nn.Tanhshrinks",
    );
    stage.poll();
    let said = stage.posted("comments").iter().map(body).collect::<String>();
    for words in [
        "The report is **reproduced**",
        "Only issues of this repository",
        "| `torch.nn.Softshrink` |",
        "torch 2.5.1 fixes 0 of 2 affected APIs",
        " APIs of torch 2.5.1.",
        "torch.nn.Tanhshrinks",
    ] {
        assert!(said.contains(words), "no `{words}` in:\n{said}");
    }
}

#[test]
fn a_release_job_passes_over_a_lost_finding_and_closes_only_what_has_failed_on_this_processor() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch}}]"));
    let seen_elsewhere = |api: &str, script: &str| {
        let mut found = crash("fuzz", &[api]);
        (found["affected"][0]["reproducer"], found["affected"][0]["history"][0]["processor"]) =
            (script.into(), "other".into());
        found
    };
    let fails_on_old = "import importlib.metadata as m, os\nif m.version('torch') == '2.5.1': os.kill(os.getpid(), 8)";
    stage.desk.hold(&[seen_elsewhere("torch.fixed", fails_on_old), seen_elsewhere("torch.unproven", "pass")]);
    stage.poll();
    let job = json!({
        "tracker": "pytorch/pytorch", "spec": NEWER_TORCH, "base": TORCH, "is_newest": true, "noticed": "2025-01-01T00:00:00Z",
        "fuzzed": {"secs": 9999, "nanos": 0}, "tests": 1, "found": {"abcdef": null}, "verified": [], "fixed": [],
    });
    let entry = json!({"job": {"release": job}, "queued": "2025-01-01T00:00:00Z", "attempts": 0, "not_before": "2025-01-01T00:00:00Z"});
    stage
        .desk
        .write("job.jsonl", note(&format!("job/2-release/{NEWER_TORCH}"), entry))
        .run("import job.jsonl")
        .exits(0);
    assert_eq!(summary(&stage.poll())["jobs_waiting"], 0);
    let issues = stage.posted("issues");
    let state = |title: &str| &issues.iter().find(|issue| issue["title"] == title).unwrap()["state"];
    assert_eq!([state("torch.fixed: SIGFPE"), state("torch.unproven: SIGFPE")], ["closed", "open"]);
}

#[test]
fn a_candidate_comes_from_its_own_index_and_waits_for_the_wheel_of_its_commit() {
    let stage = Stage::new("");
    let (wheel, about) = ("torch-99.0.0-py3-none-any.whl", "torch-99.0.0.dist-info");
    stage.desk.write("torch/__init__.py", "").write("torch/version.py", "git_version = '2222222222'");
    stage.desk.write(&format!("{about}/METADATA"), "Metadata-Version: 2.1\nName: torch\nVersion: 99.0.0\n");
    stage.desk.write(&format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    stage
        .desk
        .write(&format!("{about}/RECORD"), "")
        .write("index/torch/index.html", format!("<a href=\"{wheel}\">{wheel}</a>"));
    Done::of(stage.desk.program("python3").args([
        "-m",
        "zipfile",
        "-c",
        &format!("index/torch/{wheel}"),
        "torch",
        about,
    ]))
    .exits(0);
    let index = stage.desk.path("index");
    stage.configure(&format!(
        "watch: [{{repository: pytorch/pytorch, releases: [candidate], candidate_index: 'file://{}'}}]",
        index.display()
    ));
    stage.steer("set", json!({"repo": "pytorch/pytorch", "fields": {"tags": [["v99.0.0-rc2", "1".repeat(40)]]}}));
    Done::of(stage.command("poll").env("KINFUZZ_CACHE", stage.desk.path("cache")))
        .exits(0)
        .complains("waiting for torch==99.0.0rc2: the index still has the wheel of commit 2222222222");
}
