//! Reports in the forms that people save them in: Markdown, `gh`'s text, scripts, notebooks, JSON and CSV.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::MOST_BODY_BYTES;
use super::markdown::fenced;
use crate::error::BadInput;
use crate::model::Report;
use crate::pattern;
use crate::text::plain;

/// More of one file's are only counted.
const MOST_ERRORS: usize = 20;
const MOST_DEPTH: usize = 16;
/// Search results, webhook events and GraphQL answers hold their issues under these.
const WRAPPERS: [&str; 9] = ["items", "issue", "issues", "search", "nodes", "edges", "node", "data", "repository"];

/// Values stay unparsed, so that what is not used costs no memory.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// The reports and the errors of one file.
pub(super) struct Found {
    name: String,
    ready: Vec<Result<Report, BadInput>>,
    errors: usize,
}

impl Found {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ready: Vec::new(), errors: 0 }
    }

    /// `place` follows the file's name in an error.
    pub(super) fn push(&mut self, report: Result<Report, String>, place: &str) {
        match report {
            Ok(report) if report.body.len() + report.title.len() > MOST_BODY_BYTES => {
                self.push(Err(format!("the report is larger than {} MiB", MOST_BODY_BYTES >> 20)), place);
            }
            Ok(report) => {
                let source = plain::line(if report.source.is_empty() { &self.name } else { &report.source });
                self.ready.push(Ok(Report { source, ..report }));
            }
            Err(cause) => {
                self.errors += 1;
                if self.errors <= MOST_ERRORS {
                    self.ready.push(Err(BadInput(format!("{}{place}: {cause}", self.name))));
                }
            }
        }
    }

    pub(super) fn finish(&mut self) {
        if let more @ 1.. = self.errors.saturating_sub(MOST_ERRORS) {
            self.ready.push(Err(BadInput(format!("{}: {more} more entries are bad", self.name))));
        }
    }

    pub(super) fn take(&mut self) -> Vec<Result<Report, BadInput>> {
        std::mem::take(&mut self.ready)
    }

    pub(super) fn read_markdown(&mut self, text: &str) {
        self.push(Ok(viewed(text).unwrap_or_else(|| markdown(text))), "");
    }

    pub(super) fn read_python(&mut self, code: &str) {
        self.push(Ok(Report { body: fenced(code, "python"), ..Report::default() }), "");
    }

    /// `gh api --paginate` writes one document after another.
    pub(super) fn read_json(&mut self, text: &str) {
        for document in serde_json::Deserializer::from_str(text).into_iter() {
            match document {
                Ok(document) => self.read_value(document, "", 0),
                Err(error) => self.push(Err(format!("not valid JSON: {error}")), ""),
            }
        }
    }

    pub(super) fn read_json_line(&mut self, line: &str, number: usize) {
        let place = format!(", line {number}");
        match serde_json::from_str(line.trim()) {
            _ if line.trim().is_empty() => {}
            Ok(document) => self.read_value(document, &place, 0),
            Err(error) => self.push(Err(format!("not valid JSON (column {})", error.column())), &place),
        }
    }

    fn read_value(&mut self, value: &RawValue, place: &str, depth: usize) {
        if depth > MOST_DEPTH {
            return self.push(Err(format!("nested more than {MOST_DEPTH} deep")), "");
        } else if let Some(items) = value.get().starts_with('[').then(|| parsed::<Vec<&RawValue>>(value)).flatten() {
            for (at, item) in items.into_iter().enumerate() {
                self.read_value(item, &format!("{place}, item {}", at + 1), depth + 1);
            }
            return;
        }
        let Some(fields) = value.get().starts_with('{').then(|| parsed::<Fields>(value)).flatten() else {
            return self.push(Err("expected an issue object".into()), place);
        };
        let is_issue = fields.contains_key("title") || fields.contains_key("body");
        match (fields.get("cells"), WRAPPERS.iter().find_map(|name| fields.get(*name))) {
            (Some(cells), _) => self.push(notebook(cells), place),
            _ if is_issue => self.push(issue(&fields), place),
            (_, Some(inner)) => self.read_value(inner, place, depth + 1),
            _ => self.push(Err("not an issue: it has neither `title` nor `body`".into()), place),
        }
    }

    pub(super) fn read_csv(&mut self, text: &str) -> Result<(), String> {
        if !has_issue_columns(text) {
            return Err("its first line names no `title` or `body` column; columns are separated by commas".into());
        }
        let mut table = csv::Reader::from_reader(text.as_bytes());
        let head = table.headers().map_err(|error| error.to_string())?.clone();
        for (at, row) in table.records().enumerate() {
            let report = row.map_err(|error| error.to_string()).and_then(|row| {
                let cell = |names: &[&str]| {
                    let column = |name: &&str| head.iter().position(|own| own.trim().eq_ignore_ascii_case(name));
                    names.iter().find_map(column).and_then(|at| row.get(at)).unwrap_or_default()
                };
                let number = Some(cell(&["number"]).trim().trim_start_matches('#')).filter(|it| !it.is_empty());
                Ok(Report {
                    number: number.map(str::parse).transpose().map_err(|error| format!("`number`: {error}"))?,
                    source: cell(&["html_url", "url"]).to_owned(),
                    title: cell(&["title"]).to_owned(),
                    body: cell(&["body", "description"]).to_owned(),
                    labels: labels(cell(&["labels"])),
                })
            });
            self.push(report, &format!(", row {}", at + 2));
        }
        Ok(())
    }
}

pub(super) fn has_issue_columns(table: &str) -> bool {
    let is_telling = |name: &str| ["title", "body"].contains(&&*name.trim().to_lowercase());
    csv::Reader::from_reader(table.as_bytes()).headers().is_ok_and(|head| head.iter().any(is_telling))
}

fn parsed<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

fn labels(list: &str) -> Vec<String> {
    list.split([',', ';']).map(str::trim).filter(|label| !label.is_empty()).map(str::to_owned).collect()
}

/// The names in REST's list of labels, or in GraphQL's `nodes` or `edges`.
fn label_names(value: &Json) -> Vec<String> {
    match value {
        Json::String(name) => vec![name.clone()],
        Json::Array(items) => items.iter().flat_map(label_names).collect(),
        _ => ["name", "nodes", "edges", "node"].iter().find_map(|key| value.get(key)).map_or(Vec::new(), label_names),
    }
}

fn issue(fields: &Fields) -> Result<Report, String> {
    fn field<'a, T: Deserialize<'a>>(fields: &Fields<'a>, key: &str) -> Result<Option<T>, String> {
        let read = |value: &&'a RawValue| serde_json::from_str(value.get());
        let cause = |error: serde_json::Error| {
            pattern!(r" at line \d+ column \d+$").replace(&error.to_string(), "").into_owned()
        };
        fields.get(key).map_or(Ok(None), read).map_err(|error| format!("`{key}`: {}", cause(error)))
    }
    let quoted_number = field::<&str>(fields, "number").ok().flatten().and_then(|number| number.parse().ok());
    Ok(Report {
        number: if quoted_number.is_some() { quoted_number } else { field(fields, "number")? },
        source: field(fields, "html_url")?.or(field(fields, "url")?).unwrap_or_default(),
        title: field(fields, "title")?.unwrap_or_default(),
        body: field(fields, "body")?.unwrap_or_default(),
        labels: field(fields, "labels")?.map_or(Vec::new(), |labels| label_names(&labels)),
    })
}

/// What `gh issue view` prints into a file: lines of `name:` and a value, then `--` and the body.
fn viewed(text: &str) -> Option<Report> {
    let head = pattern!(r"\A(title:.*\n(?:[\w-]+:.*\n)+)--[ \t]*(?:\n|\z)").captures(text)?;
    let field = |name: &str| head[1].lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
    Some(Report {
        number: field("number:").parse().ok(),
        source: field("url:").to_owned(),
        title: field("title:").to_owned(),
        body: text[head[0].len()..].to_owned(),
        labels: labels(field("labels:")),
    })
}

fn markdown(text: &str) -> Report {
    let first = text.trim_start().lines().next().unwrap_or("");
    let title =
        first.strip_prefix('#').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or("").trim().to_owned();
    Report { title, body: text.to_owned(), ..Report::default() }
}

/// The code cells as one script, after the prose and before the outputs.
fn notebook(cells: &RawValue) -> Result<Report, String> {
    let text = |fields: &Fields, key: &str| match fields.get(key) {
        Some(value) => parsed(value).or_else(|| parsed::<Vec<String>>(value).map(|lines| lines.concat())),
        None => None,
    };
    let (mut prose, mut code, mut log) = (String::new(), String::new(), String::new());
    for cell in parsed::<Vec<Fields>>(cells).ok_or("`cells` is not a list of cells")? {
        let source = text(&cell, "source").unwrap_or_default() + "\n";
        match text(&cell, "cell_type").as_deref() {
            Some("code") => code += &source,
            _ => prose += &(source + "\n"),
        }
        for output in cell.get("outputs").and_then(|outputs| parsed::<Vec<Fields>>(outputs)).unwrap_or_default() {
            log += &text(&output, "text").unwrap_or_default();
            if let (Some(kind), Some(message)) = (text(&output, "ename"), text(&output, "evalue")) {
                log += &format!("{kind}: {message}\n");
            }
        }
    }
    Ok(markdown(&(prose + &fenced(&code, "python") + &fenced(&log, "output"))))
}
