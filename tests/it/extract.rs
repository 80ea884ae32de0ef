use std::fs::{self, File};

use serde_json::json;

use crate::support::{Desk, Done};

const CODE: &str = "import torch\ntorch.det(torch.ones(2, 2))\n";

fn fixtures() -> Vec<(String, String)> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/reports")).unwrap().flatten();
    let mut all: Vec<_> =
        files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect();
    all.sort();
    all
}

#[test]
fn every_form_of_report_gives_its_script_or_its_reason() {
    let desk = Desk::new();
    for (name, text) in fixtures() {
        desk.write(&format!("reports/{name}"), text);
    }
    insta::assert_snapshot!(desk.run("extract reports").exits(0).stdout);
}

#[test]
fn the_claim_comes_from_the_words_and_not_from_a_name_or_a_stray_label() {
    let claim = |title: &str, label: &str, log: &str| {
        let issue = json!({"title": title, "labels": [label], "body": format!("```\n{CODE}```\n\n```\n{log}\n```")});
        Desk::new().write("a.json", issue.to_string()).run("extract a.json --json").exits(0).rows()[0]["claim"].clone()
    };
    assert_eq!(claim("LeakyRelu differs", "", ""), "value");
    assert_eq!(claim("det differs", "type:performance", ""), "value");
    assert_eq!(claim("det", "type:performance", "9 seconds"), "performance");
    assert_eq!(claim("det", "", "KeyError: 'pivot'"), "exception");
    assert_eq!(claim("det", "", "ValueError: the input must be square"), "unstated");
}

#[test]
fn windows_spellings_give_the_same_cases() {
    let desk = Desk::new();
    let extracted = |spell: fn(&str) -> Vec<u8>| {
        for (name, text) in fixtures() {
            desk.write(&format!("reports/{name}"), spell(&text));
        }
        desk.run("extract reports --json").exits(0).rows()
    };
    let plain = extracted(|text| text.into());
    assert_eq!(extracted(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()), plain);
    assert_eq!(extracted(|text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()), plain);
}

#[test]
fn every_kind_of_input_gives_the_same_script() {
    let body = format!("```\n{CODE}```");
    let rest = json!({"number": 7, "title": "t", "body": body, "labels": [{"name": "bug"}], "html_url": "u"});
    let gh = json!({"number": 7, "title": "t", "body": body, "labels": [], "url": "u"});
    let cell = |source: &str| json!({"cell_type": "code", "source": [source], "outputs": []});
    let desk = Desk::new();
    desk.write("a.md", &body).write("b.PY", CODE).write("c.json", rest.to_string());
    desk.write("d.json", format!("[{gh}]\n[{rest}]")).write("e.jsonl", format!("{rest}\n\n{gh}\n"));
    desk.write(
        "f.ipynb",
        json!({"cells": [cell("!pip install torch\nimport torch"), cell("torch.det(torch.ones(2, 2))")]}).to_string(),
    );
    let mut command = desk.command("extract a.md b.PY c.json d.json e.jsonl f.ipynb - --json");
    let rows = Done::of(command.stdin(File::open(desk.path("c.json")).unwrap())).exits(0).rows();
    assert_eq!(rows.len(), 9);
    for row in &rows {
        assert_eq!(
            (&row["code"], &row["api"], &row["framework"]),
            (&json!(CODE), &json!("torch.det"), &json!("torch")),
            "{row}"
        );
    }
    assert_eq!(rows[2]["number"], 7);
}

#[test]
fn each_bad_file_is_named_with_its_cause_and_costs_no_other_result() {
    let desk = Desk::new();
    desk.write("empty.md", " \n")
        .write("latin.md", b"ok\ncaf\xe9")
        .write("cut.json", "{\"title\": ")
        .write("good.py", CODE);
    desk.write("huge.md", "x".repeat(2 << 20)).write("notes.pdf", CODE).write("other.json", "{\"id\": 1}");
    desk.write("mixed.jsonl", "{\"title\": \"a\", \"body\": null}\nnot json\n{\"title\": \"b\", \"number\": []}\n");
    let done = (desk
        .run("extract empty.md latin.md cut.json huge.md notes.pdf other.json absent.md mixed.jsonl good.py --json")
        .exits(2))
    .complains("empty.md: empty")
    .complains("latin.md: line 2 is not UTF-8")
    .complains("cut.json: not valid JSON")
    .complains("huge.md: the report is larger than 1 MiB")
    .complains("notes.pdf: not a .md")
    .complains("other.json: not an issue")
    .complains("absent.md: No such file")
    .complains("mixed.jsonl, line 2: not valid JSON")
    .complains("mixed.jsonl, line 3: `number`");
    assert_eq!(done.rows().iter().map(|row| &row["action"]).collect::<Vec<_>>(), ["skip", "run"]);
}

#[test]
fn with_a_device_its_code_is_kept() {
    let desk = Desk::new();
    desk.write("gpu.md", include_str!("../../fixtures/reports/cuda-only.md"));
    let row = &desk.run("extract gpu.md --device cuda:1 --json").exits(0).rows()[0];
    assert!(row["code"].as_str().unwrap().contains("device=\"cuda\""), "{row}");
}

#[test]
fn a_configuration_error_names_the_file_the_key_and_the_line() {
    let desk = Desk::new();
    desk.write("kinfuzz.yaml", "limits:\n  seconds: soon\n").write("a.py", CODE);
    desk.run("hunt a.py --on torch").exits(2).complains("kinfuzz.yaml: limits.seconds").complains("line 2");
}

#[test]
fn an_issue_gives_the_same_case_however_it_was_saved() {
    let desk = Desk::new();
    let (title, url) = ("`torch.vsplit` crashes, \"always\"", "https://github.com/a/b/issues/7");
    let body = "It dies.\n\n```python\nimport torch\ntorch.vsplit(torch.ones(2, 2), 0)\n```\n";
    let node = json!({"number": 7, "title": title, "body": body, "url": url, "labels": {"nodes": [{"name": "bug"}]}});
    let rest = json!({"number": 7, "title": title, "body": body, "html_url": url, "labels": [{"name": "bug"}], "repository": {}});
    let table = format!(
        "\u{feff}Number,Title,Body,Labels,URL\r\n7,\"{}\",\"{body}\",\"bug, cpu\",{url}\r\n",
        title.replace('"', "\"\"")
    );
    let viewed =
        format!("title:\t{title}\nstate:\tOPEN\nlabels:\tbug\nmilestone:\t\nnumber:\t7\nurl:\t{url}\n--\n{body}");
    desk.write("all/rest.txt", rest.to_string()).write("all/table.csv", table).write("all/viewed.txt", viewed);
    desk.write("all/one.json", json!({"data": {"repository": {"issue": node}}}).to_string())
        .write("all/data.csv", "x,y\n1,2\n");
    desk.write("all/many.json", json!({"data": {"search": {"pageInfo": {}, "edges": [{"node": node}]}}}).to_string());
    let clean = desk.write("clean.json", rest.to_string()).run("extract clean.json --json").exits(0).rows().remove(0);
    assert_eq!(desk.run("extract all --json").exits(0).rows(), vec![clean; 5]);
    desk.run("extract all/data.csv").exits(2).complains("no `title` or `body` column");
}

#[test]
fn a_flood_of_bad_entries_is_counted_and_costs_no_good_one() {
    let desk = Desk::new();
    desk.write("list.json", format!("[{}{{\"title\": \"a\"}}]", "1,".repeat(10_000)))
        .write("lines.jsonl", "1\n".repeat(10_000));
    let done = desk
        .write("deep.json", "[".repeat(100_000) + &"]".repeat(100_000))
        .run("extract list.json lines.jsonl deep.json --json");
    let done = done.exits(2).complains("list.json: 9980 more entries are bad").complains("nested more than");
    assert_eq!([done.rows().len(), done.stderr.lines().count()], [1, 43]);
}
