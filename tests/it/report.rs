use std::process::Command;

use serde_json::{Value, json};

use crate::peers::{node, on_path};
use crate::samples::{crash, finding, id, memory_fault, note};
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
    browse(&desk, "browser.js");
}

fn browse(desk: &Desk, script: &str) {
    let chromium =
        ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path).expect("Chromium on PATH");
    Done::of(node(script).arg(chromium).arg(desk.path("report.html")).arg(env!("CARGO_TARGET_TMPDIR"))).exits(0);
}

#[test]
fn the_page_answers_a_maintainers_questions() {
    let source = "https://github.com/a/b/issues/1";
    let differs = json!({"wrong": {"witness": "mode", "kind": "value", "fault": "differs from eager execution"}});
    let mut wrong = finding(differs.clone(), source, &["tf.sqrt", "tf.math.rsqrt"]);
    let call = json!({"api": "tf.sqrt", "args": [{"name": "x", "value": {"float": "inf"}}]});
    let row = &mut wrong["affected"][0];
    (row["stage"], row["stage_pass"], row["detail"]) =
        ("xla".into(), "pass fold".into(), "got [nan], expected [inf]".into());
    row["trial"] = json!({"framework": "tensorflow", "focus": call, "check": "compiled"});
    let pass = |at: u32| json!({"release": format!("torch 2.{at}.0"), "build": at.to_string(), "device": "cpu", "driver": null, "time": "", "clean": true});
    row["history"].as_array_mut().unwrap().extend((0..5).map(pass));
    let mut alike = finding(differs, "other.md", &["tf._private"]);
    (alike["affected"][0]["stage_pass"], alike["affected"][0]["private"]) = ("pass fold".into(), true.into());
    let mut root = memory_fault(source, &["tf.root", "tf.second"]);
    (root["affected"][0]["stack"], root["affected"][1]["stack"]) = (json!(["first_frame"]), json!(["second_frame"]));
    let mut aside = crash("fuzz", &["torch.nn.functional.embedding_bag"]);
    aside["affected"][0]["set_aside"] = "documented".into();

    let member = |api: &str, verdict: &str| json!({"api": api, "verdict": verdict, "similarity": 0.5});
    let members = [member("tf.sqrt", "affected"), member("tf.math.rsqrt", "affected"), member("tf.exp", "unaffected")];
    let family = json!({"culprit": "tf.root", "members": members, "unlisted": {"unaffected": 400, "inconclusive": 35}});
    let covered = json!({"apis": 30, "seeded": 20, "tested": 10});
    let run = json!({"command": "hunt", "started": "2025-01-02T03:04:05Z", "findings": [id(&wrong)], "coverage": {"a": covered, "b": covered}});
    let desk = Desk::new();
    desk.write("notes.jsonl", note(&format!("family/{}", id(&wrong)), family) + &note("run/1", run));
    desk.hold(&[wrong, alike, root, aside]).run("import notes.jsonl").exits(0);
    desk.run("report --html report.html").exits(0);
    browse(&desk, "maintainer.js");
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
