//! Files, folders and standard input as a stream of reports.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;
use walkdir::WalkDir;

use super::MOST_BODY_BYTES;
use super::markdown::fenced;
use crate::error::BadInput;
use crate::file::{MOST_FILE_BYTES, text};
use crate::model::Report;

pub(crate) type Reports = Box<dyn Iterator<Item = Result<Report, BadInput>> + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Markdown,
    Python,
    Notebook,
    Json,
    JsonLines,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" => Self::Markdown,
            "py" => Self::Python,
            "ipynb" => Self::Notebook,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            _ => return None,
        })
    }
}

/// Every report in `inputs`. A bad file or line is one error, and the stream goes on.
pub(crate) fn read(inputs: &[PathBuf]) -> Reports {
    Box::new(Vec::from(inputs).into_iter().flat_map(|path| {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        open(&path, &name).unwrap_or_else(|cause| Box::new(std::iter::once(Err(bad(&name, cause)))))
    }))
}

fn bad(place: &str, cause: impl std::fmt::Display) -> BadInput {
    BadInput(format!("{place}: {cause}"))
}

fn open(path: &Path, name: &str) -> Result<Reports, String> {
    if path == Path::new("-") {
        let text = text(io::stdin())?;
        let first = text.trim_start().lines().next().unwrap_or("");
        let is_json = first.starts_with('{') || first.trim() == "[" || first.starts_with("[{");
        return parse(text, if is_json { Format::Json } else { Format::Markdown }, name);
    }
    let metadata = fs::metadata(path).map_err(|error| match name.contains("://") || name.contains('#') {
        true => "neither a file, nor an issue's URL or owner/repo#N".into(),
        false => error.to_string(),
    })?;
    if metadata.is_dir() {
        let mut files = Vec::new();
        list(path, &mut files).map_err(|error| error.to_string())?;
        files.sort();
        return if files.is_empty() { Err("the folder holds no report files".into()) } else { Ok(read(&files)) };
    }
    let format = Format::of(path).ok_or("not a .md, .py, .ipynb, .json or .jsonl file")?;
    let mut file = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    if format == Format::JsonLines && metadata.len() > MOST_FILE_BYTES {
        if file.fill_buf().is_ok_and(|start| start.starts_with("\u{feff}".as_bytes())) {
            file.consume(3);
        }
        return Ok(json_lines(file, name));
    }
    parse(text(file)?, format, name)
}

/// A linked file's content as Markdown, if it is of a kind that can hold a script.
pub(crate) fn attachment(name: &str, content: &str) -> Option<String> {
    let format = Format::of(Path::new(name)).filter(|format| ![Format::Json, Format::JsonLines].contains(format));
    let format = format.or(content.contains("import ").then_some(Format::Python))?;
    Some(parse(text(content.as_bytes()).ok()?, format, name).ok()?.next()?.ok()?.body)
}

/// The Python files among `paths` and in the folders among them, as absolute paths.
pub(crate) fn python_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, BadInput> {
    let mut all = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        let mut files = vec![path.canonicalize().map_err(|error| bad(&name, error))?];
        if path.is_dir() {
            list(&files.remove(0), &mut files).map_err(|error| bad(&name, error))?;
        }
        files.retain(|file| Format::of(file) == Some(Format::Python));
        if files.is_empty() {
            return Err(bad(&name, "expected a .py file, or a folder that holds some"));
        }
        all.extend(files);
    }
    all.sort();
    Ok(all)
}

/// Follows links. One that leads nowhere is listed if it has a report's name, so that reading it says why.
fn list(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let is_shown =
        |path: &Path| path == folder || !path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    let mut entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| is_shown(entry.path()));
    let mut seen = HashSet::new();
    while let Some(entry) = entries.next() {
        let path = match entry {
            // Several links may lead to one folder.
            Ok(entry) if entry.file_type().is_dir() && !seen.insert(entry.path().canonicalize()?) => {
                entries.skip_current_dir();
                continue;
            }
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) if error.path().is_some_and(|path| !path.exists()) => error.path().map(Path::to_owned),
            Err(error) => return Err(error.into()),
        };
        files.extend(path.filter(|path| is_shown(path) && Format::of(path).is_some()));
    }
    Ok(())
}

fn parse(text: String, format: Format, name: &str) -> Result<Reports, String> {
    if text.trim().is_empty() {
        return Err("empty".into());
    }
    let mut reports = Vec::new();
    match format {
        Format::Markdown => reports.push(checked(markdown(&text, name), name)),
        Format::Python => reports.push(checked(python(&text, name), name)),
        Format::JsonLines => return Ok(json_lines(Cursor::new(text), name)),
        // `gh api --paginate` writes one array after another.
        Format::Json | Format::Notebook => {
            for document in serde_json::Deserializer::from_str(&text).into_iter() {
                match document {
                    Ok(document) => reports.extend(from_json(document, name, name)),
                    Err(error) => reports.push(Err(bad(name, format!("not valid JSON: {error}")))),
                }
            }
        }
    }
    Ok(Box::new(reports.into_iter()))
}

fn json_lines(mut source: impl BufRead + Send + 'static, name: &str) -> Reports {
    let name = name.to_owned();
    let (mut number, mut failed) = (0, false);
    let lines = std::iter::from_fn(move || {
        number += 1;
        let place = format!("{name}, line {number}");
        let mut line = Vec::new();
        Some(match (&mut source).take(MOST_FILE_BYTES).read_until(b'\n', &mut line) {
            _ if failed => return None,
            Ok(0) => return None,
            Ok(length) if length as u64 == MOST_FILE_BYTES => {
                failed = source.skip_until(b'\n').is_err();
                vec![Err(bad(&place, format!("longer than {} MiB", MOST_FILE_BYTES >> 20)))]
            }
            Ok(_) if line.trim_ascii().is_empty() => Vec::new(),
            Ok(_) => match serde_json::from_slice(line.trim_ascii()) {
                Ok(document) => from_json(document, &name, &place),
                Err(error) => vec![Err(bad(&place, format!("not valid JSON (column {})", error.column())))],
            },
            Err(error) => {
                failed = true;
                vec![Err(bad(&place, error))]
            }
        })
    });
    Box::new(lines.flatten())
}

fn from_json(document: Json, name: &str, place: &str) -> Vec<Result<Report, BadInput>> {
    match document {
        Json::Array(items) => (items.into_iter().enumerate())
            .flat_map(|(at, item)| from_json(item, name, &format!("{place}, item {}", at + 1)))
            .collect(),
        Json::Object(mut fields) => {
            // Search results and webhook events wrap their issues.
            if let Some(inner) = fields.remove("items").or_else(|| fields.remove("issue")) {
                return from_json(inner, name, place);
            }
            let report = match fields.get("cells") {
                Some(cells) => notebook(cells, name),
                None => issue(Json::Object(fields), name),
            };
            vec![report.map_err(|cause| bad(place, cause)).and_then(|report| checked(report, place))]
        }
        _ => vec![Err(bad(place, "expected an issue object"))],
    }
}

fn checked(report: Report, place: &str) -> Result<Report, BadInput> {
    if report.body.len() + report.title.len() > MOST_BODY_BYTES {
        return Err(bad(place, format!("the report is larger than {} MiB", MOST_BODY_BYTES >> 20)));
    }
    Ok(report)
}

fn issue(object: Json, name: &str) -> Result<Report, String> {
    fn field<'a, T: Deserialize<'a>>(object: &'a Json, key: &str) -> Result<Option<T>, String> {
        Option::deserialize(&object[key]).map_err(|error| format!("`{key}`: {error}"))
    }
    if object.get("title").is_none() && object.get("body").is_none() {
        return Err("not an issue: it has neither `title` nor `body`".into());
    }
    let labels: Vec<Json> = field(&object, "labels")?.unwrap_or_default();
    let quoted_number = object["number"].as_str().and_then(|number| number.parse().ok());
    Ok(Report {
        number: if quoted_number.is_some() { quoted_number } else { field(&object, "number")? },
        source: field(&object, "html_url")?.or(field(&object, "url")?).unwrap_or_else(|| name.to_owned()),
        title: field(&object, "title")?.unwrap_or_default(),
        body: field(&object, "body")?.unwrap_or_default(),
        labels: labels
            .iter()
            .filter_map(|label| label.as_str().or(label["name"].as_str()))
            .map(str::to_owned)
            .collect(),
    })
}

fn markdown(text: &str, name: &str) -> Report {
    let first = text.trim_start().lines().next().unwrap_or("");
    let title =
        first.strip_prefix('#').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or("").trim().to_owned();
    Report { source: name.to_owned(), title, body: text.to_owned(), ..Report::default() }
}

fn python(code: &str, name: &str) -> Report {
    Report { source: name.to_owned(), body: fenced(code, "python"), ..Report::default() }
}

/// The code cells as one script, after the prose and before the outputs.
fn notebook(cells: &Json, name: &str) -> Result<Report, String> {
    let joined = |text: &Json, separator: &str| match text {
        Json::Array(lines) => lines.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(separator),
        other => other.as_str().unwrap_or("").to_owned(),
    };
    let (mut prose, mut code, mut log) = (String::new(), String::new(), String::new());
    for cell in cells.as_array().ok_or("`cells` is not a list")? {
        let source = joined(&cell["source"], "") + "\n";
        match cell["cell_type"].as_str() {
            Some("code") => code += &source,
            _ => prose += &(source + "\n"),
        }
        for output in cell["outputs"].as_array().into_iter().flatten() {
            log += &joined(&output["text"], "");
            if let (Some(kind), Some(message)) = (output["ename"].as_str(), output["evalue"].as_str()) {
                log += &format!("{kind}: {message}\n");
            }
        }
    }
    Ok(markdown(&(prose + &fenced(&code, "python") + &fenced(&log, "output")), name))
}
