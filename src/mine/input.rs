//! Files, folders and standard input as a stream of reports.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::MOST_BODY_BYTES;
use super::saved::{Found, has_issue_columns};
use crate::error::BadInput;
use crate::file::{self, MOST_FILE_BYTES, text};
use crate::model::Report;

pub(crate) type Reports = Box<dyn Iterator<Item = Result<Report, BadInput>> + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Markdown,
    Python,
    Notebook,
    Json,
    JsonLines,
    Csv,
    /// Markdown or JSON.
    Text,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" => Self::Markdown,
            "py" => Self::Python,
            "ipynb" => Self::Notebook,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "csv" => Self::Csv,
            "txt" => Self::Text,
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
        return parse(&text(io::stdin())?, Format::Text, name);
    }
    let metadata = fs::metadata(path).map_err(|error| match name.contains("://") || name.contains('#') {
        true => "neither a file, nor an issue's URL or owner/repo#N".into(),
        false => error.to_string(),
    })?;
    if metadata.is_dir() {
        let mut files = Vec::new();
        list(path, &mut files).map_err(|error| error.to_string())?;
        files.retain(|file| !is_data(file));
        files.sort();
        return if files.is_empty() { Err("the folder holds no report files".into()) } else { Ok(read(&files)) };
    }
    let format = Format::of(path).ok_or("not a .md, .txt, .py, .ipynb, .json, .jsonl or .csv file")?;
    let file = File::open(path).map_err(|error| error.to_string())?;
    match format {
        Format::JsonLines if metadata.len() > MOST_FILE_BYTES => Ok(json_lines(file, name)),
        _ => parse(&text(file)?, format, name),
    }
}

/// A table or a list that lies beside the reports in a folder.
fn is_data(path: &Path) -> bool {
    let start = || file::lines(File::open(path).ok()?, MOST_FILE_BYTES).next()?.ok();
    match Format::of(path) {
        Some(Format::Csv) => start().is_some_and(|head| !has_issue_columns(&head)),
        Some(Format::Text) => {
            fs::metadata(path).is_ok_and(|file| file.len() == 0 || file.len() > MOST_BODY_BYTES as u64)
        }
        _ => false,
    }
}

pub(crate) fn may_hold_script(name: &str) -> bool {
    matches!(Format::of(Path::new(name)), Some(Format::Markdown | Format::Python | Format::Notebook))
}

/// A linked file's content as Markdown, if it can hold a script.
pub(crate) fn attachment(name: &str, content: &[u8]) -> Option<String> {
    let content = text(content).ok()?;
    let format = Format::of(Path::new(name)).filter(|_| may_hold_script(name));
    let format = format.or(content.contains("import ").then_some(Format::Python))?;
    Some(parse(&content, format, name).ok()?.next()?.ok()?.body)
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

fn parse(text: &str, format: Format, name: &str) -> Result<Reports, String> {
    if text.trim().is_empty() {
        return Err("empty".into());
    }
    let mut found = Found::new(name);
    let first = text.trim_start().lines().next().unwrap_or("");
    match format {
        Format::Text if first.starts_with('{') || first.trim() == "[" || first.starts_with("[{") => {
            found.read_json(text)
        }
        Format::Markdown | Format::Text => found.read_markdown(text),
        Format::Python => found.read_python(text),
        Format::Csv => found.read_csv(text)?,
        Format::JsonLines => return Ok(json_lines(io::Cursor::new(text.to_owned()), name)),
        Format::Json | Format::Notebook => found.read_json(text),
    }
    found.finish();
    Ok(Box::new(found.take().into_iter()))
}

fn json_lines(source: impl Read + Send + 'static, name: &str) -> Reports {
    let mut found = Found::new(name);
    let lines = file::lines(source, MOST_FILE_BYTES).enumerate().map(Some).chain([None]);
    Box::new(lines.flat_map(move |line| {
        match line {
            Some((at, Ok(line))) => line.split('\r').for_each(|part| found.read_json_line(part, at + 1)),
            Some((at, Err(cause))) => found.push(Err(cause), &format!(", line {}", at + 1)),
            None => found.finish(),
        }
        found.take()
    }))
}
