//! Damaged and repeated input for each of our parsers. None may panic, and a slow one would stall the test.

use crate::bot::{check_note, read_as_comment};
use crate::mine::{self, Abilities};
use crate::store::{Export, Store};

const PIECES: [&str; 20] = [
    "\n",
    "\r",
    "```",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "é",
    "\u{202e}",
    "#",
    "-1",
    "99999999999999999999",
    "null",
    " ",
    "> ",
    "/kinfuzz ",
];
const ISSUE: &str = r#"{"data": {"nodes": [{"number": 1, "title": "It crashes", "labels": ["bug"], "body": "```\nimport torch\ntorch.neg(torch.ones(1))\n```"}]}}"#;
const NOTEBOOK: &str =
    r#"{"cells": [{"cell_type": "code", "source": ["import torch\n", "torch.ones(1)"], "outputs": [{"text": "a"}]}]}"#;
const DIFF: &str = "diff --git a/x.cpp b/x.cpp\n--- a/aten/x.cpp\n+++ b/aten/x.cpp\n@@ -1,2 +1,2 @@ void f(int a) {\n-  a();\n+  b();\n }\n";

fn damaged(text: &str, rng: &mut fastrand::Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=chars.len());
        let end = (start + rng.usize(..12)).min(chars.len());
        let new = match rng.usize(..20) {
            0 => String::from_iter(&chars[start..end]).repeat(2000),
            1 => rng.choice(PIECES).unwrap().repeat(2000),
            2..6 => String::new(),
            _ => rng.choice(PIECES).unwrap().to_owned(),
        };
        chars.splice(start..if rng.bool() { end } else { start }, new.chars());
    }
    String::from_iter(chars)
}

/// Hands `read` damaged copies of `text`. `KINFUZZ_TEST_ROUNDS` asks for more.
fn each_damaged(text: &str, mut read: impl FnMut(&str)) {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..std::env::var("KINFUZZ_TEST_ROUNDS").map_or(100, |it| it.parse().unwrap()))
        .for_each(|_| read(&damaged(text, &mut rng)));
}

#[test]
fn damaged_files_give_reports_or_errors_that_name_them() {
    let folder = tempfile::tempdir().unwrap();
    let transcript = include_str!("../../fixtures/reports/transcript.md");
    let viewed = format!("title:\ta\nnumber:\t1\n--\n{}", include_str!("../../fixtures/reports/several-blocks.md"));
    for (name, text) in [
        ("a.json", ISSUE),
        ("a.jsonl", ISSUE),
        ("a.ipynb", NOTEBOOK),
        ("a.md", transcript),
        ("a.txt", &viewed),
        ("a.csv", "number,title,body\n1,a,\"b\nc\"\n"),
    ] {
        let path = folder.path().join(name);
        each_damaged(text, |text| {
            std::fs::write(&path, text).unwrap();
            for report in mine::input::read(std::slice::from_ref(&path)) {
                let mined = report.map(|report| mine::extract(&report, &Abilities::default()));
                assert!(mined.err().is_none_or(|error| error.0.contains(name)));
            }
        });
    }
    let path = folder.path().join("a.diff");
    each_damaged(DIFF, |text| {
        std::fs::write(&path, text).unwrap();
        assert!(
            crate::change::read(&[path.display().to_string()])
                .err()
                .is_none_or(|error| error.to_string().contains("a.diff"))
        );
    });
}

#[test]
fn a_damaged_comment_holds_a_marker_a_few_commands_or_nothing() {
    let post = include_str!("../../fixtures/released/post.md");
    for text in [post, "/kinfuzz dup of a/b#1 abcdef\n\n- /kinfuzz fuzz `torch.neg`\n/kinfuzz verify #2"] {
        each_damaged(text, |text| assert!(read_as_comment(text) <= 5));
    }
}

#[test]
fn a_damaged_export_is_refused_or_leaves_a_state_that_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let (store, path) = (Store::open(&folder.path().join("state")).unwrap(), folder.path().join("export"));
    each_damaged(include_str!("../../fixtures/released/export.jsonl"), |text| {
        std::fs::write(&path, text).unwrap();
        match Export::read(&path, check_note) {
            Ok(export) => store.import(export).unwrap(),
            Err(error) => assert!(error.is::<crate::error::BadInput>()),
        }
    });
    let contents = crate::present::report::Contents::of(&store, Default::default()).unwrap();
    crate::present::page::html(&contents, &mut Vec::new()).unwrap();
    assert!(store.count() > 0);
}
