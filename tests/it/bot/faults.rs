use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::samples::crash;

fn with_finding() -> Stage {
    let stage = Stage::new(LIVE);
    stage.desk.hold(&[crash("fuzz", &["torch.vsplit"])]);
    stage
}

#[test]
fn a_post_lands_once_whatever_becomes_of_its_request() {
    let request = "POST .*/issues$";
    for fault in [
        json!({"request": request, "silent": true, "carried_out": true}),
        json!({"request": request, "status": 502, "carried_out": true}),
        json!({"request": request, "status": 503}),
        json!({"request": "GET", "status": 500, "times": 3}),
    ] {
        let stage = with_finding();
        stage.steer("fault", fault.clone());
        stage.poll();
        stage.stays_quiet();
        assert_eq!(stage.posted("issues").len(), 1, "{fault}");
    }
}

#[test]
fn a_rate_limit_is_waited_out_or_left_for_the_next_run() {
    let stage = with_finding();
    let in_an_hour = (jiff::Timestamp::now().as_second() + 3600).to_string();
    let spent = json!({"x-ratelimit-remaining": "0", "x-ratelimit-reset": in_an_hour});
    stage.steer("fault", json!({"request": "POST", "status": 403, "headers": spent}));
    stage.run("poll").exits(3).complains("rate limit is used up");
    assert_eq!(stage.traffic().last().unwrap()["status"], 403);

    stage.steer("fault", json!({"request": "POST", "status": 429, "headers": {"retry-after": "1"}}));
    stage.poll();
    let traffic = stage.traffic();
    let [.., refused, repeated] = &traffic.iter().filter(|it| it["status"] != 304).collect::<Vec<_>>()[..] else {
        panic!()
    };
    assert!(repeated["at"].as_u64().unwrap() >= refused["at"].as_u64().unwrap() + 1000);
    assert_eq!(stage.posted("issues").len(), 1);
}

#[test]
fn a_bad_token_or_a_missing_permission_says_what_to_grant() {
    let stage = with_finding();
    Done::of(stage.command("poll").env("GITHUB_TOKEN", "expired"))
        .exits(3)
        .complains("set GITHUB_TOKEN to a valid token");
    Done::of(stage.command("poll").env("GITHUB_TOKEN", "")).exits(3).complains("posting needs credentials");
    Done::of(stage.command("poll").env("GITHUB_TOKEN", "app[bot]")).exits(3).complains("github.login");
    assert!(Done::of(stage.command("doctor").env("GITHUB_TOKEN", "expired")).exits(3).stdout.contains("FAIL  token"));
    stage
        .steer("fault", json!({"request": "POST", "status": 403, "message": "Resource not accessible by integration"}));
    stage.run("poll").exits(3).complains("`issues: write`");
    stage.poll();
    assert_eq!(stage.posted("issues").len(), 1);
}

#[test]
fn a_locked_or_deleted_report_gets_an_issue_and_a_deleted_issue_stays_deleted() {
    let stage = Stage::new(LIVE);
    let locked = stage.open_issue(HOME, json!({"title": "a", "locked": true}));
    let deleted = stage.open_issue(HOME, json!({"title": "b", "deleted": true}));
    stage.desk.hold(&[crash(&locked, &["torch.a"]), crash(&deleted, &["torch.b"])]);
    stage.say("maintainer", 1, "/kinfuzz help");
    stage.poll();
    assert_eq!([stage.posted("issues").len(), stage.posted("comments").len()], [2, 0]);
    stage.stays_quiet();

    for issue in [3, 4] {
        stage.steer("set", json!({"repo": HOME, "issue": issue, "fields": {"deleted": true}}));
    }
    stage.desk.hold(&[crash("fuzz", &["torch.a", "torch.c"])]);
    stage.poll();
    stage.stays_quiet();
    assert_eq!(stage.posted("issues").len(), 2);
}

#[test]
fn a_lost_state_gets_its_findings_back_from_the_posts() {
    let stage = with_finding();
    stage.poll();
    let mut before = stage.run("findings --json").rows();
    stage.desk.lose_state();
    stage.stays_quiet();
    assert_eq!(stage.run("findings --json").rows().pop(), before.pop());
}

#[test]
fn a_hundred_kills_cause_no_duplicate_and_no_loss() {
    let caps = "daily: {issues: 999, comments: 999, edits: 999, reactions: 999}";
    let stage =
        Stage::new(&format!("watch: [{{repository: pytorch/pytorch}}]\npublish: {{repository: {HOME}, {caps}}}"));
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut rounds, mut kills) = (0, 0);
    while kills < 100 {
        // A report that has to be fetched, a finding for an issue, one for a comment, and a command.
        rounds += 1;
        stage.open_issue(TRACKER, json!({"title": "It crashes", "comments": 1}));
        let report = stage.open_issue(HOME, json!({"title": "A report"}));
        stage
            .desk
            .hold(&[crash("fuzz", &[&format!("torch.f{rounds}")]), crash(&report, &[&format!("torch.g{rounds}")])]);
        stage.say("maintainer", report.rsplit('/').next().unwrap().parse().unwrap(), "/kinfuzz help");
        for _ in 0..4 {
            let mut bot = stage.command("poll").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let requests = rng.u32(1..=20);
            std::thread::scope(|scope| {
                let moment = scope.spawn(|| stage.steer("after", json!(requests)));
                while !moment.is_finished() {
                    if bot.try_wait().unwrap().is_some() {
                        stage.steer("release", Value::Null);
                    }
                    std::thread::sleep(Duration::from_micros(200));
                }
            });
            std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
            bot.kill().unwrap();
            kills += u32::from(bot.wait().unwrap().code().is_none());
        }
    }
    assert_eq!(summary(&stage.poll())["jobs_waiting"], 0);
    stage.stays_quiet();
    let posts = [stage.posted("issues"), stage.posted("comments")].concat();
    let keys: BTreeSet<&str> = posts.iter().map(|post| body(post).split(' ').nth(2).unwrap()).collect();
    assert_eq!([posts.len(), keys.len()], [3 * rounds; 2]);
    assert_eq!(stage.run("export").stdout.matches(r#""note":"hunted/"#).count(), rounds);
}
