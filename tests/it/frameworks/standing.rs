//! `triage`, on bugs of the pinned releases.

use serde_json::{Value, json};

use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::support::{Desk, NEWER_TORCH, TORCH};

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
        issue(
            2,
            "Crash in `F.embedding_bag`",
            "F.embedding_bag(torch.ones(3).long(), torch.ones(2, 4).double(), torch.ones(0).long(), mode='sum')",
        ),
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
        table.starts_with("Live (1)\n  #6  torch.nn.functional.softshrink") && table.contains("[with #1]"),
        "{table}"
    );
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
