use serde_json::json;

use super::*;
use crate::samples::crash;

fn with_issue(config: &str) -> Stage {
    let stage = Stage::new(config);
    stage.desk.hold(&[crash("fuzz", &["torch.vsplit", "torch.hsplit"])]);
    stage.poll();
    stage
}

#[test]
fn only_people_with_write_access_are_obeyed_and_each_command_once() {
    let stage = with_issue(LIVE);
    stage.say("stranger", 1, "/kinfuzz invalid");
    stage.say("other[bot]", 1, "/kinfuzz invalid");
    stage.say("maintainer", 1, "> /kinfuzz invalid\n\n```\n/kinfuzz invalid\n```");
    stage.stays_quiet();

    let id = stage.say("maintainer", 1, "/kinfuzz verfy")["id"].clone();
    stage.poll();
    stage.fake.ask(
        "maintainer",
        &format!("PATCH /repos/{HOME}/issues/comments/{id}"),
        json!({"body": "/kinfuzz verfy\n/kinfuzz help"}),
    );
    stage.poll();
    let [mistake, help] = &stage.posted("comments")[..] else { panic!("two answers") };
    says(mistake, "unrecognized subcommand 'verfy'");
    [mistake, help].iter().for_each(|answer| says(answer, "`/kinfuzz fuzz <API>`"));
    assert_eq!(stage.look(HOME, "reactions"), [format!("{id} bot confused"), format!("{id} bot eyes")]);
    stage.stays_quiet();
}

#[test]
fn a_failed_permission_check_is_a_no() {
    let stage = with_issue(LIVE);
    stage.say("maintainer", 1, "/kinfuzz invalid");
    stage.steer("fault", json!({"request": "permission", "status": 403, "times": 9}));
    stage.poll().complains("not obeying maintainer");
    assert_eq!(stage.posted("issues")[0]["state"], "open");
}

#[test]
fn a_dismissed_finding_stays_so_after_a_lost_state_until_it_is_approved() {
    for command in ["/kinfuzz invalid", "/kinfuzz dup of pytorch/pytorch#7"] {
        let stage = with_issue(LIVE);
        stage.say("maintainer", 1, command);
        stage.poll();
        assert_eq!(stage.posted("issues")[0]["state_reason"], "not_planned");
        for comment in [1, 2] {
            stage.steer(
                "set",
                json!({"repo": HOME, "comment": comment, "fields": {"updated_at": "2020-01-01T00:00:00Z"}}),
            );
        }
        stage.desk.lose_state();
        stage.desk.hold(&[crash("fuzz", &["torch.hsplit"])]);
        stage.stays_quiet();

        stage.say("maintainer", 1, "/kinfuzz approve");
        stage.poll();
        assert_eq!(stage.posted("issues").iter().map(|issue| &issue["state"]).collect::<Vec<_>>(), ["open"]);
    }
}

#[test]
fn upstream_gets_one_post_and_only_on_command() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch}}]"));
    let source = stage.open_issue(TRACKER, json!({"title": "a"}));
    stage.desk.hold(&[crash(&source, &["torch.vsplit"]), crash("fuzz", &["torch.sort"])]);
    stage.poll();
    let upstream = || [stage.look(TRACKER, "issues").len() - 1, stage.look(TRACKER, "comments").len()];
    assert_eq!(upstream(), [0, 0]);
    for number in [1, 2] {
        stage.say("maintainer", number, "/kinfuzz upstream");
    }
    stage.poll();
    assert_eq!(upstream(), [1, 1]);
    let comment = &stage.look(TRACKER, "comments")[0];
    assert!(body(comment).contains("an automated tool") && !body(comment).contains("/kinfuzz"));
    stage.desk.lose_state();
    stage.stays_quiet();
}

pub(crate) const COMMITS: [&str; 3] = [
    "1111111111111111111111111111111111111111",
    "2222222222222222222222222222222222222222",
    "3333333333333333333333333333333333333333",
];

pub(crate) fn open_pull(stage: &Stage, pushed_at: &str) {
    let pull = json!({"base": COMMITS[0], "head": COMMITS[2], "pushed_at": pushed_at});
    let links = json!({"url": null, "html_url": null, "diff_url": null, "patch_url": null});
    stage.open_issue(HOME, json!({"title": "Check it", "body": "Fixes #1.", "pull_request": links, "pull": pull}));
}

#[test]
fn a_pull_request_is_verified_at_its_head_as_of_the_comment_and_never_by_poll() {
    let stage = with_issue(LIVE);
    open_pull(&stage, "2999-01-01T00:00:00Z");
    stage.say("maintainer", 2, "/kinfuzz verify");
    stage.poll();
    says(&stage.posted("comments")[0], "needs the workflow");
    stage.configure(&format!("{LIVE}\ncommands: {{pull_request_workflow: true}}"));

    let event = |options: &str| {
        stage.run(&format!("event --name issue_comment --payload event.json --json {options}")).exits(0)
    };
    stage.write_event(&stage.say("maintainer", 2, "/kinfuzz verify"));
    event("--plan plan.jsonl");
    says(&stage.posted("comments")[1], "The branch has changed");

    let pushes = json!([{"after": COMMITS[2], "timestamp": "2999-01-01T00:00:00Z"}, {"after": COMMITS[1], "timestamp": "2020-01-01T00:00:00Z"}]);
    stage.steer("set", json!({"repo": HOME, "fields": {"pushes": pushes, "merge_base": "4".repeat(40)}}));
    stage.write_event(&stage.say("maintainer", 2, "/kinfuzz verify"));
    stage.poll();
    let plan = event("--plan plan.jsonl").rows().remove(0);
    assert_eq!([&plan["base"], &plan["head"]], [&"4".repeat(40), COMMITS[1]], "where its branch began");

    let row = |api: &str, head: &str| {
        let releases = ["fails", head].map(|state| json!({"release": "@team", "state": state, "detail": "@team"}));
        json!({"finding": plan["findings"][0], "api": api, "aliases": [], "verdict": "fixed", "releases": releases})
    };
    let rows = [row("torch.vsplit", "passes"), row("torch.hsplit", "fails"), row("torch.forged", "passes")];
    stage.desk.write("rows.jsonl", rows.map(|row| format!("{row}\n")).concat());
    stage.steer("fault", json!({"request": "POST .*check-runs", "status": 502, "carried_out": true}));
    stage.run("event --name issue_comment --payload event.json --verified rows.jsonl");
    event("--verified rows.jsonl");
    let ([_, _, answer], [check]) = (&stage.posted("comments")[..], &stage.look(HOME, "checks")[..]) else {
        panic!("one of each")
    };
    says(answer, "fixes 1 of 2 affected APIs");
    assert!(!body(answer).contains("forged") && !body(answer).contains("@team"));
    assert_eq!(
        [&check["head_sha"], &check["conclusion"], &check["output"]["title"]],
        [COMMITS[1], "neutral", "fixes 1 of 2 affected APIs"]
    );
}
