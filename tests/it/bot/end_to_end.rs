use std::time::Duration;

use serde_json::{Value, json};

use super::{body, says, summary};
use crate::hunt::report;
use crate::peers::{Server, node};
use crate::support::{Desk, NEWER_TORCH, TORCH};
use crate::witnesses::LOST_NAN;

#[test]
fn a_report_is_filed_verified_on_a_pull_request_and_closed_by_a_release() {
    let desk = Desk::new();
    let github = Server::start(node("emulator.js").arg(desk.path("app.pem")));
    let config = format!(
        "github: {{api_url: '{}', pause: 1ms, app: {{id: 7, private_key: app.pem}}}}
watch: [{{repository: maintainer/torch, on: {TORCH}, api: ['torch.nn.*shrink']}}]
publish: {{repository: maintainer/bugs}}
commands: {{pull_request_workflow: true}}
fuzz: {{release_time: 2s}}",
        github.url
    );
    desk.write("kinfuzz.yaml", config);
    let get = |path: &str| github.ask("maintainer", &format!("GET /repos/maintainer/bugs/{path}"), Value::Null);
    let post = |path: &str, fields| github.ask("maintainer", &format!("POST /repos/maintainer/{path}"), fields);
    let writes = || summary(&desk.run("poll --json").exits(0))["writes"].as_u64().unwrap();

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
    let event = "event --name issue_comment --payload event.json --json";
    let plan = desk.run(&format!("{event} --state first --plan plan.jsonl")).exits(0).rows().remove(0);
    assert_eq!(plan["head"], head, "{plan}");
    desk.run("import plan.jsonl --state second").exits(0);
    let id = plan["findings"][0].as_str().unwrap();
    desk.write(
        "rows.jsonl",
        desk.run(&format!("verify {id} --base {TORCH} --on {NEWER_TORCH} --json --state second")).exits(0).stdout,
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
