//! A job or a post that fails keeps no other waiting, and an operator can see, retry and drop it.

use super::*;
use crate::samples::crash;

const WATCH: &str = "watch: [{repository: pytorch/pytorch, releases: []}]";

fn open_with_gist(stage: &Stage, digit: char) {
    let body = format!("https://gist.github.com/a/{}", digit.to_string().repeat(32));
    stage.open_issue(TRACKER, json!({"title": "It crashes", "body": body}));
}

fn queued(stage: &Stage, options: &str) -> Vec<Value> {
    stage.run(&format!("jobs list --json{options}")).exits(0).rows().iter().map(|row| row["job"].clone()).collect()
}

#[test]
fn gists_that_never_answer_cost_only_their_own_jobs_which_can_be_retried_and_dropped() {
    let stage = Stage::new(WATCH);
    "aaaab".chars().for_each(|digit| open_with_gist(&stage, digit));
    stage.steer("fault", json!({"request": "gists/a", "status": 502, "times": 999}));
    stage.run("poll").exits(3).complains("job report/pytorch/pytorch#1 failed");
    assert_eq!([queued(&stage, " --failed").len(), queued(&stage, "").len()], [3, 5], "three in a row end a cycle");
    stage.run("jobs retry").exits(0);
    (0..2).for_each(|_| drop(stage.run("poll").exits(3)));
    assert_eq!([queued(&stage, " --failed").len(), queued(&stage, "").len()], [4, 4]);
    assert!(
        stage.run("jobs").stdout.contains("status 502") && !stage.run("export --public").stdout.contains("status 502")
    );

    stage.run("jobs drop report/pytorch/pytorch#9").exits(2).complains("no job");
    stage.run("jobs drop report/pytorch/pytorch#1").exits(0);
    stage.steer("calm", Value::Null);
    stage.run("jobs retry").exits(0);
    let done = summary(&stage.poll());
    assert_eq!([&done["jobs_done"], &done["jobs_waiting"]], [3, 0]);
}

#[test]
fn a_spent_anonymous_quota_or_a_revoked_token_loses_no_report_and_stops_no_other() {
    let stage = Stage::new(WATCH);
    open_with_gist(&stage, 'a');
    stage.open_issue(TRACKER, json!({"title": "It crashes", "comments": 1}));
    stage.steer("fault", json!({"request": "gists", "status": 401}));
    stage.run("poll").exits(3).complains("valid token");
    assert_eq!([queued(&stage, " --failed").len(), queued(&stage, "").len()], [0, 2]);
    stage.steer("fault", json!({"request": "gists", "status": 403}));
    stage.steer("fault", json!({"request": "gists", "status": 403, "headers": {"retry-after": "100"}}));
    stage.run("poll").exits(3).complains("rate limit");
    assert_eq!(queued(&stage, ""), ["report/pytorch/pytorch#1"]);
}

#[test]
fn an_older_copy_of_the_state_brings_no_finished_job_back() {
    let stage = Stage::new(WATCH);
    stage.open_issue(TRACKER, json!({"title": "It crashes", "comments": 1}));
    stage.run("poll --queue-only").exits(0);
    stage.run("export old.jsonl").exits(0);
    stage.poll();
    stage.run("export new.jsonl").exits(0);
    for (files, state) in [("old.jsonl", ".kinfuzz"), ("old.jsonl new.jsonl", "a"), ("new.jsonl old.jsonl", "b")] {
        stage.run(&format!("import {files} --state {state}")).exits(0);
        assert_eq!(queued(&stage, &format!(" --state {state}")), [Value::Null; 0]);
    }
    stage.fake.ask("stranger", &format!("PATCH /repos/{TRACKER}/issues/1"), json!({"title": "It still crashes"}));
    stage.run("poll --queue-only").exits(0);
    stage.run("import new.jsonl").exits(0);
    assert_eq!(queued(&stage, "").len(), 1, "nor does it remove one that has come again");
}

#[test]
fn a_thread_that_never_answers_keeps_no_other_post_back() {
    let stage = Stage::new(LIVE);
    let sources = ["a", "b"].map(|title| stage.open_issue(HOME, json!({"title": title})));
    stage.desk.hold(&[crash(&sources[0], &["torch.a"]), crash(&sources[1], &["torch.b"])]);
    stage.steer("fault", json!({"request": "issues/1/comments", "status": 502, "times": 999}));
    stage.run("poll").exits(3);
    says(&stage.posted("comments")[0], "torch.b");
}

#[test]
fn a_refusal_upstream_is_final_and_is_told_once() {
    let stage = Stage::new(&format!("{LIVE}\n{WATCH}"));
    stage.steer("set", json!({"repo": TRACKER, "fields": {"is_foreign": true}}));
    stage.desk.hold(&[crash("fuzz", &["torch.a"])]);
    stage.poll();
    stage.say("maintainer", 1, "/kinfuzz upstream");
    stage.poll();
    says(&stage.posted("comments")[1], "classic token");
    stage.stays_quiet();
    stage.desk.lose_state();
    stage.stays_quiet();
}
