use serde_json::json;

use super::*;

const SCRIPT: &str = "import torch\ntorch.vsplit(torch.ones(2, 2), 0)";
const WATCH: &str = "watch: [{repository: pytorch/pytorch}]";

#[test]
fn a_backfill_misses_nothing_and_an_idle_poll_is_all_conditional() {
    // With 150 issues to a second, pages must be followed as well as times.
    for (per_second, has_cursors) in [(1, false), (150, false), (150, true)] {
        let stage = Stage::new(&format!("{WATCH}\n{LIVE}"));
        stage.steer("set", json!({"repo": TRACKER, "fields": {"has_cursors": has_cursors}}));
        let links = json!({"url": null, "html_url": null, "diff_url": null, "patch_url": null});
        let issues = json!([
            {"title": "torch.vsplit crashes", "body": format!("```\n{SCRIPT}\n```")},
            {"title": "Words only"},
            {"title": "A flaky job", "labels": ["module: ci"], "body": SCRIPT},
            {"title": "A pull request", "body": SCRIPT, "pull_request": links},
        ]);
        stage.steer("fill", json!({"repo": TRACKER, "issues": issues, "count": 640, "per_second": per_second}));
        let poll = |options: &str| summary(&stage.run(&format!("poll --json --queue-only{options}")).exits(0));
        assert_eq!(poll("")["issues_read"], 0);
        let backfill = poll(" --since 2020-01-01");
        assert_eq!([&backfill["issues_read"], &backfill["jobs_waiting"]], [480, 160]);

        stage.traffic();
        poll("");
        assert!(stage.traffic().iter().all(|request| request["status"] == 304));
        stage.fake.ask(
            "stranger",
            &format!("PATCH /repos/{TRACKER}/issues/2"),
            json!({"body": format!("```\n{SCRIPT}\n```")}),
        );
        let edited = poll("");
        assert_eq!([&edited["issues_read"], &edited["jobs_waiting"]], [1, 161]);
    }
}

#[test]
fn a_reproducer_is_found_in_a_comment_a_gist_or_a_colab_gist() {
    let stage = Stage::new("");
    let notebook = json!({"cells": [{"cell_type": "code", "source": SCRIPT}]}).to_string();
    let (script_id, notebook_id) = ("a".repeat(32), "b".repeat(32));
    stage.steer(
        "gist",
        json!({"id": script_id, "files": {"notes.txt": {"content": "hello"}, "bug.py": {"content": SCRIPT}}}),
    );
    let cut = json!({"content": notebook[..9], "truncated": true, "raw_url": format!("{}/raw/whole", stage.fake.url)});
    stage.steer("gist", json!({"id": notebook_id, "files": {"bug.ipynb": cut}}));
    stage.steer("gist", json!({"id": "whole", "files": notebook}));
    for text in [
        format!("See https://gist.github.com/a/{script_id}"),
        format!("https://gist.github.com/{}", "c".repeat(32)),
        String::new(),
    ] {
        stage.open_issue(HOME, json!({"title": "torch.vsplit crashes", "body": text}));
    }
    stage.say("stranger", 2, &format!("[Here](https://colab.research.google.com/gist/a/{notebook_id}/bug.ipynb)"));
    stage.say("stranger", 3, "Me too.");
    stage.say("stranger", 3, &format!("```python\r\n{SCRIPT}\r\n```"));
    stage.steer("fault", json!({"request": "gists", "status": 403}));
    let site = stage.fake.url.trim_end_matches("/api/v3");
    let done = stage.run(&format!("extract {HOME}#1 {site}/{HOME}/issues/2 {HOME}#3 {HOME}#4 --json"));
    let rows = done.exits(2).complains("acme/torch#4: no such issue").rows();
    assert_eq!(rows.iter().map(|row| row["code"].as_str().unwrap().trim()).collect::<Vec<_>>(), [SCRIPT; 3]);
}

#[test]
fn citadels_sampler_takes_a_closed_issue_only_with_a_linked_fix() {
    let stage = Stage::new("watch: [{repository: pytorch/pytorch, preset: citadel}]");
    for commit in [json!("abc"), Value::Null] {
        let timeline = json!([{"event": "closed", "commit_id": commit}]);
        stage.open_issue(
            TRACKER,
            json!({"title": "x", "labels": ["module: crash"], "comments": 3, "state": "closed", "timeline": timeline}),
        );
    }
    let rows = stage.poll().rows();
    assert_eq!((rows.len(), rows[0]["source"].as_str()), (2, Some("https://github.com/pytorch/pytorch/issues/1")));
}

#[test]
fn a_release_waits_until_it_installs_and_candidates_are_a_choice() {
    let stage = Stage::new(WATCH);
    for tag in ["v99.0.0", "v99.1.0-rc1", "ciflow/trunk/1"] {
        stage.fake.ask("maintainer", &format!("POST /repos/{TRACKER}/releases"), json!({"tag_name": tag}));
    }
    let done =
        Done::of(stage.command("poll --json").env("UV_OFFLINE", "1")).exits(0).complains("waiting for torch==99.0.0");
    assert_eq!(summary(&done)["jobs_waiting"], 1);
    stage.desk.lose_state();
    let channels = "releases: [stable, candidate], candidate_index: 'file:///absent', nightly: 'torch>=0.dev0'";
    stage.configure(&format!("watch: [{{repository: pytorch/pytorch, {channels}}}]"));
    let queued_with = |tags: &[&str]| {
        let tags = Vec::from_iter(tags.iter().map(|tag| json!([tag, "1".repeat(40)])));
        stage.steer("set", json!({"repo": TRACKER, "fields": {"tags": tags}}));
        stage.run("poll --queue-only").exits(0);
        Vec::from_iter(
            stage
                .run("jobs --json")
                .rows()
                .iter()
                .map(|row| row["job"].as_str().unwrap()["release/torch".len()..].to_owned()),
        )
    };
    assert_eq!(queued_with(&["v99.0.0-rc1", "v99.0.0", "v99.1.0-rc1"]), ["==99.0.0", "==99.1.0rc1", ">=0.dev0"]);
    assert_eq!(queued_with(&["v99.0.0", "v99.1.0-rc1", "v99.1.0-rc2"]), ["==99.0.0", "==99.1.0rc2", ">=0.dev0"]);
}
