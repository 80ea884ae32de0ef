use std::process::Command;

use serde_json::{Value, json};

use crate::peers::{node, on_path};
use crate::samples::{crash, finding, id};
use crate::support::{Desk, Done};

const HOSTILE: &str = "</script><img src=x onerror=\"document.title=1\"> ]]> & \u{1b}[2J {0} [a](1)";

fn hostile() -> Value {
    let symptom = json!({"wrong": {"witness": "nan", "kind": "value", "fault": HOSTILE}});
    let mut hostile = finding(symptom, "javascript:x#1", &["torch.a"]);
    (hostile["witness"], hostile["severity"]) = ("nan".into(), "critical".into());
    hostile["affected"][0]["reproducer"] = HOSTILE.into();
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
    fixed["affected"][0]["history"][0]["clean"] = true.into();
    desk.hold(&[hostile(), fixed]).run("report --junit junit.xml --sarif out.sarif --markdown out.md").exits(0);

    let read = "import sys, xml.etree.ElementTree as E; print([[it.text for it in case] for case in E.parse(sys.argv[1]).iter('testcase')])";
    let cases = Done::of(Command::new("python3").args(["-c", read]).arg(desk.path("junit.xml"))).exits(0).stdout;
    assert_eq!(cases.trim(), format!("[['{}'], [], []]", HOSTILE.replace('\u{1b}', "")));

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
fn a_state_without_findings_gives_junit_one_passing_case() {
    let junit = Desk::new().hold(&[]).run("report --junit").exits(0).stdout;
    assert_eq!([junit.matches("<testcase").count(), junit.matches("<failure").count()], [1, 0], "{junit}");
}

#[test]
fn a_script_with_a_control_character_does_the_same_wherever_it_is_printed() {
    let (desk, mut found) = (Desk::new(), crash("fuzz", &["torch.a"]));
    found["affected"][0]["reproducer"] = "raise SystemExit(len('\x1b\u{9b}' + r'\\\x07'))".into();
    desk.hold(std::slice::from_ref(&found));
    let printed = |line: &str| desk.run(&line.replace("ID", id(&found))).exits(0).stdout;
    let between = |line: &str, start: &str, end: &str| {
        printed(line).split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned()
    };
    for script in [
        printed("show ID --api torch.a"),
        format!("raise{}", between("show ID", "raise", "\n")),
        between("report --markdown", "```python\n", "```"),
        between("report --junit", "message=\"SIGFPE\">", "</failure>"),
        format!("exec({})", between("show ID --pytest", "\"torch.a\": ", ",\n")),
    ] {
        assert!(!script.contains(['\x1b', '\u{9b}', '\x07']));
        Done::of(Command::new("python3").args(["-c", &script])).exits(4);
    }
}

#[test]
fn completions_know_the_commands() {
    let script = Desk::new().run("completions bash").exits(0).stdout;
    assert!(script.contains("--queue-only"));
}
