//! What people decide about findings, from the command line.

use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::bot::{LIVE, Stage, summary};
use crate::samples::{crash, id, memory_fault};
use crate::support::{Desk, Done};

impl Desk {
    /// Each listed finding's first API and its standing.
    fn listed(&self, options: &str) -> Vec<String> {
        let rows = self.run(format!("findings --json {options}").trim()).exits(0).rows();
        let row = |it: &Value| format!("{} {}", it["affected"][0]["api"], it["standing"]).replace('"', "");
        let mut listed: Vec<String> = rows.iter().map(row).collect();
        listed.sort();
        listed
    }
}

fn later(mut finding: Value, name: &str) -> Value {
    finding["affected"][0]["history"][0]["time"] = "2999-01-01T00:00:00Z".into();
    finding["affected"][0]["reproducer"] = format!("# {name}\n").into();
    finding["id"] = name.into();
    finding
}

#[test]
fn decisions_close_findings_travel_in_exports_and_can_be_undone() {
    let (desk, all) = (Desk::new(), ["torch.a", "torch.b", "torch.c", "torch.d"].map(|api| crash("fuzz", &[api])));
    let [a, b, c, d] = all.each_ref().map(id);
    desk.hold(&all).run(&format!("dismiss {a} --reason documented")).exits(0);
    desk.run(&format!("known {b:.6} pytorch/pytorch#7")).exits(0);
    desk.run(&format!("duplicate {c} {d}")).exits(0);
    let decided = ["torch.a dismissed", "torch.b known", "torch.c duplicate", "torch.d live"];
    assert_eq!(desk.listed(""), decided);
    assert!(desk.run(&format!("show {a}")).stdout.contains("standing dismissed: documented"));
    for (line, words) in [
        (format!("duplicate {d} {c}"), "a duplicate itself"),
        (format!("duplicate {d} {d}"), "its own duplicate"),
        (format!("known {d} soon"), "expected a URL"),
        (format!("dismiss {d} 0000000"), "no finding 0000000"),
        (format!("undo {d}"), "left to undo"),
    ] {
        desk.run(&line).exits(2).complains(words);
    }

    desk.run("export all.jsonl").exits(0);
    desk.run("import all.jsonl --state copy").exits(0);
    assert_eq!(desk.listed("--state copy"), decided);
    desk.run(&format!("undo {a} --state copy")).exits(0);
    desk.run("export all.jsonl --state copy").exits(0);
    desk.run("import all.jsonl").exits(0);
    assert_eq!(desk.listed("--standing live"), ["torch.a live", "torch.d live"]);
}

#[test]
fn a_new_report_neither_replaces_a_script_nor_carries_a_decision_to_another_cause() {
    let (desk, first, other) = (Desk::new(), crash("one", &["torch.a"]), crash("two", &["torch.b"]));
    let mut excused = later(crash("three", &["torch.b"]), "e1");
    excused["affected"][0]["set_aside"] = "documented".into();
    desk.hold(&[first.clone(), other.clone()]).run(&format!("dismiss {}", id(&first))).exits(0);
    desk.hold(&[
        later(crash("four", &["torch.a", "torch.b"]), "e2"),
        later(crash("five", &["torch.c", "torch.a"]), "e3"),
        excused,
    ]);
    assert_eq!(desk.listed(""), ["torch.a dismissed", "torch.b live", "torch.c live"]);
    let shown = desk.run("show e1 --json").exits(0).rows().remove(0);
    assert_eq!(
        [&shown["id"], &shown["affected"][0]["reproducer"]],
        [&other["id"], &other["affected"][0]["reproducer"]]
    );
    let observation = shown["affected"][0]["others"][0]["observation"]["id"].as_str().unwrap();
    assert_eq!(desk.run(&format!("show e1 --api {observation}")).exits(0).stdout, "# e1\n");
}

#[test]
fn a_split_keeps_the_id_with_the_oldest_part_and_gives_each_report_its_script_back() {
    let (desk, first) = (Desk::new(), crash("one", &["torch.a", "torch.b"]));
    desk.hold(&[first.clone(), later(crash("two", &["torch.a"]), "e1")]);
    let split = |part: &str| desk.run(&format!("split {} {part} --json", id(&first)));
    split("torch.x").exits(2).complains("no API, report or observation torch.x");
    split("torch.a torch.b").exits(2).complains("that is all");
    assert_eq!(split("two").exits(0).rows()[1]["affected"][0]["reproducer"], "# e1\n");
    let parts = split("torch.a").exits(0).rows();
    assert_eq!([&parts[0]["id"], &parts[1]["affected"][0]["api"]], [id(&first), "torch.b"]);
    assert_eq!(desk.read(".kinfuzz/reproducers/e1/torch.a.bug.py"), "# e1\n");
    for part in ["e1", id(&parts[1])] {
        desk.run(&format!("undo {part}")).exits(0);
    }
    assert_eq!(desk.listed(""), ["torch.a live"]);
}

#[test]
fn findings_are_filtered_by_standing_severity_api_stage_and_release() {
    let seen = |api: &str, release: &str| {
        let mut found = crash("fuzz", &[api]);
        let mut pass = found["affected"][0]["history"][0].clone();
        (pass["release"], pass["build"], pass["clean"]) = (release.into(), release.into(), true.into());
        found["affected"][0]["history"].as_array_mut().unwrap().push(pass);
        found
    };
    let (desk, mut compiled) = (Desk::new(), memory_fault("fuzz", &["torch.nn.MaxPool2d"]));
    (compiled["affected"][0]["stage"], compiled["affected"][0]["history"][0]["release"]) =
        ("inductor".into(), "torch 2.16.0".into());
    desk.hold(&[seen("torch.a", "torch 2.16.0"), seen("torch.b", "torch 2.4.0"), compiled]);
    assert_eq!(desk.listed("--standing fixed,regression"), ["torch.a fixed", "torch.b regression"]);
    for options in
        ["--severity critical", "--api *pool*", "--stage inductor", "--release 2.16", "--release torch==2.16.0"]
    {
        assert_eq!(desk.listed(options), ["torch.nn.MaxPool2d live"], "{options}");
    }
    assert!(desk.listed("--release 2.1").is_empty() && desk.listed("--stage inductor --standing fixed").is_empty());
    assert!(desk.run("findings --api torch.a").stdout.contains(" fixed "));
}

#[test]
fn the_bot_obeys_the_command_lines_decisions_and_the_command_line_shows_the_bots() {
    let (stage, all) = (Stage::new(LIVE), [crash("fuzz", &["torch.a"]), crash("fuzz", &["torch.b"])]);
    let [a, b] = all.each_ref().map(id);
    stage.desk.hold(&all).run(&format!("known {b} https://example.org/1")).exits(0);
    assert_eq!(summary(&stage.poll())["writes"], 1);
    let state = || stage.poll().status.map(|_| stage.posted("issues")[0]["state"].clone());
    stage.run(&format!("dismiss {a}")).exits(0);
    assert_eq!(state(), Some(json!("closed")));
    stage.run(&format!("undo {a}")).exits(0);
    assert_eq!(state(), Some(json!("open")));
    std::thread::sleep(std::time::Duration::from_millis(1100));
    stage.say("maintainer", 1, "/kinfuzz dup #7");
    stage.poll();
    assert_eq!(stage.desk.listed(""), ["torch.a duplicate", "torch.b known"]);
}

#[test]
fn many_reports_of_one_cause_take_disk_in_proportion() {
    let desk = Desk::new();
    let all = Vec::from_iter((0..870).map(|at| crash("fuzz", &[&format!("torch.f{at}"), "torch.common"])));
    assert_eq!(desk.hold(&all).listed("").len(), 1);
    let files = walkdir::WalkDir::new(desk.path(".kinfuzz")).into_iter().flatten();
    let bytes: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
    assert!(bytes < 20 * desk.read("given.jsonl").len() as u64, "{bytes}");
}

#[test]
fn readers_keep_nobody_out_and_need_no_right_to_write() {
    let many = Vec::from_iter((0..30).map(|at| crash("fuzz", &[&format!("torch.f{at}")])));
    let desk = Desk::new();
    let piped = desk
        .hold(&many)
        .shell("$BIN findings | while read id rest; do $BIN show $id && $BIN dismiss $id || exit 9; done");
    assert_eq!(piped.exits(0).stdout.matches("standing live").count(), 30);

    for desk in [desk, crate::promises::with_released_state()] {
        desk.shell("cp $BIN kinfuzz; chmod -R a+rX,a-w .").exits(0);
        let mut reader = desk.program("./kinfuzz");
        if nix::unistd::getuid().is_root() {
            reader.uid(65534);
        }
        let listed = Done::of(reader.arg("findings"));
        desk.shell("chmod -R u+w .").exits(0);
        assert_eq!(listed.exits(0).stdout, desk.run("findings").stdout);
    }
}
