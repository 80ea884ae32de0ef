//! `triage`, on bugs of the pinned releases.

use serde_json::{Value, json};

use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::bot::{HOME, LIVE, Stage, body, says};
use crate::support::{Desk, Done, NEWER_TORCH, TORCH, python};

const CRASH: [&str; 2] = [
    "Crash in `F.embedding_bag`",
    "F.embedding_bag(torch.ones(3).long(), torch.ones(2, 4).double(), torch.ones(0).long(), mode='sum')",
];
const DIVISION: &str = "torch.div(torch.tensor([-2**63]), torch.tensor([-1]), rounding_mode='trunc')";

fn issue(number: u64, title: &str, code: &str) -> String {
    let url = format!("https://github.com/pytorch/pytorch/issues/{number}");
    json!({"number": number, "title": title, "body": report("", code, ""), "html_url": url}).to_string()
}

#[test]
fn reports_get_their_standing_their_duplicates_and_a_comment() {
    let desk = Desk::new();
    let issues = [
        issue(1, LOST_NAN[0], LOST_NAN[1]),
        issue(2, CRASH[0], CRASH[1]),
        issue(3, "`F.softshrink` loses NaN", &LOST_NAN[1].replace("2.0", "7.0")),
        issue(4, "@team torch crashes", "import ctypes\ntorch.ones(1)\nctypes.string_at(0)"),
        issue(5, "`torch.sin` is wrong", "print(torch.sin(torch.ones(1)))"),
    ];
    desk.write("issues.jsonl", issues.join("\n"));
    let rows = desk.run(&format!("triage issues.jsonl --on {TORCH} --on {NEWER_TORCH} --json")).exits(0).rows();
    let column = |name: &str| rows.iter().map(|row| row[name].clone()).collect::<Value>();
    assert_eq!(column("standing"), json!(["fixed", "live", "fixed", "not_a_bug", "unknown"]));
    assert_eq!([&rows[0]["first_bad"], &rows[0]["first_fixed"]], ["torch 2.5.1", "torch 2.16.0"]);
    assert_eq!((&rows[0]["duplicates"][0]["number"], &rows[1]["duplicates"]), (&json!(3), &json!([])));
    let comment = rows[0]["comment"].as_str().unwrap();
    assert!(
        comment.starts_with("This is fixed in torch 2.16.0 (commit ") && comment.contains("Same cause as #3"),
        "{comment}"
    );

    desk.write("later.jsonl", [issue(6, LOST_NAN[0], LOST_NAN[1]), issues[4].clone()].join("\n"));
    let table = desk.run(&format!("triage later.jsonl --on {TORCH}")).exits(0).stdout;
    assert!(
        table.starts_with("Live (1)\n  #6  torch.nn.functional.softshrink") && table.contains("[with #1, #3]"),
        "{table}"
    );

    desk.write("one.jsonl", &issues[0]);
    let said = desk.run(&format!("triage one.jsonl --on {TORCH}")).exits(0).stdout;
    assert!(said.starts_with("This reproduces on") && said.contains("\n\n```python\n# Expected: "), "{said}");
}

#[test]
fn a_bisection_passes_over_a_wheel_that_cannot_be_installed() {
    let desk = Desk::new();
    desk.write("report.md", report("It dies", DIVISION, "")).write("wheels/torch-2.4.0-py3-none-any.whl", "no archive");
    desk.write("wheels/torch-2.99.0-py3-none-any.whl", "later than any that fails");
    let row =
        desk.run(&format!("triage report.md --on {TORCH} --bisect --wheels wheels --json")).exits(0).rows().remove(0);
    let states: Vec<_> =
        row["releases"].as_array().unwrap().iter().map(|seen| [&seen["release"], &seen["state"]]).collect();
    assert_eq!(states, [["torch 2.4.0", "unknown"], ["torch 2.5.1", "fails"]]);
    assert_eq!([&row["standing"], &row["first_bad"]], ["live", "torch 2.5.1"]);
}

#[test]
fn reproducers_are_short_fail_only_where_the_bug_is_and_become_plain_tests() {
    let desk = Desk::new();
    let compiled = "f = lambda x: x * 1\nx = torch.ones(2)\nprint(torch.compile(f)(x).data_ptr() == x.data_ptr())";
    desk.write(
        "issues.jsonl",
        [issue(1, LOST_NAN[0], LOST_NAN[1]), issue(2, "`torch.compile` returns an alias of its input", compiled)]
            .join("\n"),
    );
    let rows = desk.run(&format!("triage issues.jsonl --on {TORCH} --on {NEWER_TORCH} --json")).exits(0).rows();
    let scripts = rows.iter().map(|row| row["reproducer"].as_str().unwrap());
    assert!(scripts.clone().all(|script| script.lines().count() <= 25), "{rows:?}");
    assert_eq!(rows[1]["stage_pass"], "pass constant_fold_uniform_value");

    let run = |spec: &str, words: &[&str]| Done::of(desk.program(python(spec).to_str().unwrap()).args(words));
    let script = rows[0]["reproducer"].as_str().unwrap();
    assert!(run(TORCH, &["-c", script]).exits(1).stdout.starts_with("BUG: got [0.0"));
    run(NEWER_TORCH, &["-c", script]).exits(0);
    run(TORCH, &["-c", &script.replace("softshrink(", "absent(")]).exits(2);

    let id = rows[0]["findings"][0].as_str().unwrap();
    let test = desk.run(&format!("show {id} --pytest")).exits(0).stdout;
    assert!(test.lines().count() <= 25 && !test.contains("subprocess"), "{test}");
    desk.write("test_it.py", test);
    run(TORCH, &["-m", "pytest", "-q"]).exits(1);
    run(NEWER_TORCH, &["-m", "pytest", "-q"]).exits(0);

    desk.write("one.json", issue(7, LOST_NAN[0], LOST_NAN[1]))
        .write("none.jsonl", "")
        .write("kinfuzz.yaml", "hunt: {siblings: 0}");
    let gate = format!("hunt one.json --on {TORCH} --fail-on new --baseline none.jsonl");
    desk.run(&gate).exits(1);
    desk.run(&format!("known {id} pytorch/pytorch#1")).exits(0);
    desk.run(&gate).exits(0);
}

#[test]
fn the_bot_tells_a_new_report_its_standing_once_and_keeps_a_memory_fault_to_itself() {
    let watch = format!("watch: [{{repository: {HOME}, on: {NEWER_TORCH}, base: {TORCH}}}]\nhunt: {{siblings: 0}}");
    let stage = Stage::new(&format!("{LIVE}\n{watch}"));
    for [title, code] in [LOST_NAN, CRASH, ["`torch.sin` is wrong", "print(torch.sin(torch.ones(1)))"]] {
        stage.open_issue(HOME, json!({"title": title, "body": report(title, code, "")}));
    }
    stage.poll();
    let [comment] = &stage.posted("comments")[..] else { panic!("{:?}", stage.posted("comments")) };
    says(comment, "This is fixed in torch 2.16.0");
    assert!(stage.posted("issues").is_empty());
    stage.say("maintainer", 2, "/kinfuzz triage\n/kinfuzz triage #1");
    stage.poll();
    let said: String = stage.posted("comments")[1..].iter().map(body).collect();
    assert!(said.contains("held back") && said.contains("This is fixed in") && !said.contains("segfault"), "{said}");
    stage.desk.lose_state();
    stage.stays_quiet();
}

#[test]
fn a_script_may_import_what_the_operator_allows_and_nothing_else() {
    let desk = Desk::new();
    desk.write(
        "report.md",
        report("It dies", &format!("import einops\neinops.reduce(torch.ones(2), 'a -> 1', 'sum')\n{DIVISION}"), ""),
    );
    let standing = |more: &str| {
        desk.run(&format!("triage report.md --on {TORCH} --json{more}")).exits(0).rows()[0]["standing"].clone()
    };
    assert_eq!([standing(""), standing(" --with einops==0.8.1"), standing("")], ["unknown", "live", "unknown"]);
}
