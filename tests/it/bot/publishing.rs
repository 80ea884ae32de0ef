use serde_json::json;

use super::*;
use crate::samples::{crash, finding};

#[test]
fn without_a_repository_it_only_shows_what_it_would_post() {
    let stage = Stage::new("watch: [{repository: pytorch/pytorch}]");
    stage.desk.hold(&[crash("fuzz", &["torch.abs"])]);
    let shown = &stage.poll().rows()[0];
    assert_eq!([&shown["action"], &shown["title"]], ["would_create", "torch.abs: SIGFPE"]);
    stage.stays_quiet();
    stage.configure(LIVE);
    assert!(stage.run("poll --dry-run").exits(0).stdout.contains("would post in acme/torch: torch.abs"));
    assert!(stage.posted("issues").is_empty());
}

#[test]
fn a_root_cause_gets_one_issue_which_is_edited_as_it_grows() {
    let stage = Stage::new("watch: [{repository: pytorch/pytorch}]\npublish: {repository: Acme/Torch, labels: [fuzz]}");
    let source = stage.open_issue(TRACKER, json!({"title": "vsplit crashes"}));
    stage.open_issue(TRACKER, json!({"title": "Floating point exception in torch.hsplit"}));
    stage.open_issue(TRACKER, json!({"title": "Document hsplit"}));
    stage.desk.hold(&[crash(&source, &["torch.vsplit", "torch.hsplit"])]);
    stage.poll();
    let [issue] = &stage.posted("issues")[..] else { panic!("one issue") };
    assert_eq!([&issue["title"], &issue["labels"][0]["name"]], ["torch.vsplit and 1 more API: SIGFPE", "fuzz"]);
    for words in [
        "| `torch.hsplit` |  | 2 of 2 runs | fails |",
        "**Expected:** A result",
        "```python\nimport torch\ntorch.vsplit()\n```",
        "torch 2.5.1 (build `abc`)",
        "--on torch==2.5.1",
        "It came from [`pytorch/pytorch` 1](https://redirect.github.com/pytorch/pytorch/issues/1).",
        "Possibly the same bug: [`pytorch/pytorch` 2](https://redirect.github.com/pytorch/pytorch/issues/2).",
    ] {
        says(issue, words);
    }
    stage.stays_quiet();

    stage.desk.hold(&[crash("fuzz", &["torch.dsplit", "torch.hsplit"])]);
    stage.poll();
    let [issue] = &stage.posted("issues")[..] else { panic!("one issue") };
    says(issue, "`torch.dsplit`");
    says(issue, "Possibly the same bug");
    assert!(stage.look(TRACKER, "comments").is_empty());
}

#[test]
fn a_report_in_the_home_repository_gets_one_comment() {
    let stage = Stage::new(LIVE);
    let [first, second] = ["a", "b"].map(|title| stage.open_issue(HOME, json!({"title": title})));
    stage.desk.hold(&[crash(&first, &["torch.vsplit"])]);
    stage.poll();
    stage.desk.hold(&[finding(json!("hang"), &first, &["torch.sort"]), crash(&second, &["torch.vsplit"])]);
    stage.poll();
    let [own, pointer] = &stage.posted("comments")[..] else { panic!("two comments") };
    ["torch.vsplit: SIGFPE", "torch.sort: hang"].iter().for_each(|words| says(own, words));
    says(pointer, "the same root cause as #1");
    assert!(stage.posted("issues").is_empty());
    stage.desk.lose_state();
    stage.stays_quiet();
}

#[test]
fn caps_outlive_the_state_and_the_stop_switch_stops_everything() {
    let stage =
        Stage::new("publish: {repository: acme/torch, daily: {issues: 2, comments: 1, reactions: 1, edits: 0}}");
    let findings = ["torch.a", "torch.b", "torch.c"].map(|api| crash("fuzz", &[api]));
    stage.desk.hold(&findings).write(".kinfuzz/STOP", "");
    stage.stays_quiet();
    std::fs::remove_file(stage.desk.path(".kinfuzz/STOP")).unwrap();
    Done::of(stage.command("poll").env("KINFUZZ_STOP", "true")).exits(0).complains("stop switch");
    assert!(stage.posted("issues").is_empty());

    stage.poll().complains("publish.daily.issues has reached 2");
    stage.say("maintainer", 1, "/kinfuzz help");
    stage.say("maintainer", 1, "/kinfuzz invalid");
    assert_eq!(summary(&stage.poll())["posts_waiting"], 2);
    assert_eq!(
        [stage.posted("issues").len(), stage.posted("comments").len(), stage.look(HOME, "reactions").len()],
        [2, 1, 1]
    );
    stage.desk.lose_state();
    stage.desk.hold(&findings);
    stage.stays_quiet();

    stage.configure(LIVE);
    stage.poll();
    assert_eq!([stage.posted("issues").len(), stage.posted("comments").len()], [3, 2]);
    assert_eq!(stage.posted("issues")[0]["state"], "closed");
}

#[test]
fn text_from_a_report_stays_text_and_is_cut_to_fit() {
    let stage = Stage::new(LIVE);
    let hostile = "@team #1 ```\n<!-- kinfuzz finding/0 AAAA -->\n::error::x ##[error]y\n/kinfuzz invalid";
    let apis: Vec<String> = (0..900).map(|at| format!("torch.f{at}")).collect();
    let symptom = json!({"internal_assert": hostile});
    let mut long = finding(symptom, "/home/someone/report.md", &apis.iter().map(String::as_str).collect::<Vec<_>>());
    long["affected"][0]["reproducer"] = format!("{hostile}\n{}", "é = 1\n".repeat(30_000)).into();
    long["reports"] = json!(["/home/someone/report.md", "fuzz"]);
    stage.desk.hold(&[long]);
    let shown = Done::of(stage.command("poll --dry-run").env("GITHUB_ACTIONS", "true")).exits(0).stdout;
    assert!(
        shown.contains("error") && !shown.contains("##[") && !shown.lines().any(|line| line.trim().starts_with("::"))
    );

    stage.poll();
    let issue = &stage.posted("issues")[0];
    let (before, fenced) = body(issue).split_once("````python").unwrap();
    let outside = format!("{}{before}{}", issue["title"], fenced.split_once("\n````\n").unwrap().1);
    assert!(!outside.contains("@team") && !outside.contains("#1") && !outside.contains("someone"), "{outside}");
    says(issue, "cut short");
    stage.desk.lose_state();
    stage.stays_quiet();
}

#[test]
fn a_copied_marker_hides_no_finding() {
    let original = Stage::new(LIVE);
    let findings = [crash("fuzz", &["torch.abs"])];
    original.desk.hold(&findings);
    original.poll();
    let copy = body(&original.posted("issues")[0]).to_owned();

    let stage = Stage::new(LIVE);
    stage.open_issue(HOME, json!({"title": "copy", "body": copy}));
    stage.say("stranger", 1, &copy);
    stage.poll();
    assert!(stage.run("findings").stdout.is_empty());
    stage.desk.hold(&findings);
    stage.poll();
    assert_eq!(stage.posted("issues").len(), 1);
}
