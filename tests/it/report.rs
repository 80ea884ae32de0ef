use std::process::Command;

use kinfuzz::model::{BugKind, Symptom, Witness};
use serde_json::{Value, json};

use crate::peers::{ROOT, node, on_path};
use crate::samples::{crash, finding};
use crate::support::{Desk, Done};

const HOSTILE: &str = "</script><img src=x onerror=\"document.title=1\"> ]]> & \u{1b}[2J {0} [a](1)";

fn hostile() -> kinfuzz::model::Finding {
    let mut hostile = finding(
        Symptom::Wrong { witness: Witness::Nan, kind: BugKind::Value, fault: HOSTILE.into() },
        "javascript:x#1",
        &["torch.a"],
    );
    hostile.affected[0].reproducer = HOSTILE.into();
    hostile
}

#[test]
fn the_page_works_by_keyboard_with_two_thousand_findings_in_light_and_dark() {
    let desk = Desk::new();
    let source = "https://github.com/a/b/issues/1";
    let mut findings: Vec<_> =
        (0..2000).map(|at| crash(source, &[&format!("torch.op{at}"), &format!("torch.Tensor.op{at}")])).collect();
    findings.push(hostile());
    let funnel = json!({"read": 9, "run": 4, "reproduced": 2, "with_findings": 2, "reasons": {"no_code": 5}});
    let run = json!({"command": "hunt", "subject": HOSTILE, "funnel": funnel, "coverage": {"torch.nn": {"apis": 30, "seeded": 20, "tested": 10}}});
    desk.hold(&findings).write(
        "run.jsonl",
        json!({"format": 1, "note": "run/1", "time": "2025-01-01T00:00:00Z", "body": run}).to_string(),
    );
    desk.run("import run.jsonl").exits(0);
    desk.run("report --html report.html").exits(0);
    let chromium =
        ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path).expect("Chromium on PATH");
    Done::of(node("browser.js").arg(chromium).arg(desk.path("report.html")).arg(env!("CARGO_TARGET_TMPDIR"))).exits(0);
}

#[test]
fn text_stays_text_in_markdown_junit_and_sarif() {
    let desk = Desk::new();
    let mut fixed = crash("fuzz", &["torch.b"]);
    fixed.affected[0].history[0].clean = true;
    desk.hold(&[hostile(), fixed]).run("report --junit junit.xml --sarif out.sarif --markdown out.md").exits(0);

    let read = "import sys, xml.etree.ElementTree as E; print([[it.text for it in case] for case in E.parse(sys.argv[1]).iter('testcase')])";
    let cases = Done::of(Command::new("python3").args(["-c", read]).arg(desk.path("junit.xml"))).exits(0).stdout;
    assert_eq!(cases.trim(), format!("[['{}'], []]", HOSTILE.replace('\u{1b}', "")));

    let sarif: Value = serde_json::from_str(&desk.read("out.sarif")).unwrap();
    let [result] = &sarif["runs"][0]["results"].as_array().unwrap()[..] else { panic!("only what still fails") };
    assert!(result["message"]["text"].as_str().unwrap().contains(r"{{0}} \[a\](1)"));
    assert_eq!(
        desk.read(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap()),
        HOSTILE
    );

    let markdown = desk.read("out.md");
    let is_markup = |event| matches!(event, pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_));
    assert!(markdown.contains("img src") && !pulldown_cmark::Parser::new(&markdown).any(is_markup), "{markdown}");
}

#[test]
fn the_committed_states_open_whole_and_an_export_round_trips() {
    let desk = Desk::new();
    let fixtures = format!("{ROOT}/fixtures/state");
    Done::of(Command::new("tar").args(["xf", &format!("{fixtures}/format-1.tar.gz"), "-C"]).arg(desk.path(".")))
        .exits(0);
    desk.run(&format!("import {fixtures}/format-1.jsonl --state copy")).exits(0);
    let lines = |text: &str| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let committed = lines(&std::fs::read_to_string(format!("{fixtures}/format-1.jsonl")).unwrap());
    for state in [".kinfuzz", "copy"] {
        assert_eq!(lines(&desk.run(&format!("export --state {state}")).exits(0).stdout), committed);
        assert!(desk.run(&format!("report --html --state {state}")).exits(0).stdout.contains("similarity\":"));
    }
    assert!(["note", "campaign"].iter().all(|kind| committed.iter().any(|line| line.get(kind).is_some())));
    desk.write("newer.jsonl", r#"{"format": 2, "note": "x", "body": 0}"#)
        .run("import newer.jsonl")
        .exits(2)
        .complains("newer kinfuzz");
}

#[test]
fn completions_know_the_commands() {
    let script = Desk::new().run("completions bash").exits(0).stdout;
    assert!(script.contains("--queue-only"));
}
