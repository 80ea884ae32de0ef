//! An issue as a report, with the reproducer that one of its comments or gists holds.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::client::Call;
use super::{Error, GitHub, Issue};
use crate::mine::{self, Abilities, MOST_BODY_BYTES};
use crate::model::{Mined, Report, SkipReason, Thread};
use crate::pattern;

/// Each costs a request.
const MOST_GISTS: usize = 4;
const MOST_DOWNLOADS: usize = 2;

#[derive(Deserialize)]
struct Gist {
    files: BTreeMap<String, Option<GistFile>>,
}

#[derive(Deserialize)]
struct GistFile {
    content: Option<String>,
    /// It is cut at a megabyte, which a notebook's plots soon fill.
    #[serde(default)]
    truncated: bool,
    raw_url: Option<String>,
}

fn gists_in(text: &str) -> impl Iterator<Item = String> {
    let link = pattern!(
        r"(?:gist\.github(?:usercontent)?\.com|colab\.(?:research|sandbox)\.google\.com/gist)/(?:[\w-]+/)?([0-9a-f]{20,32})\b"
    );
    link.captures_iter(text).map(|found| found[1].to_owned())
}

fn lacks_code(mined: &Mined) -> bool {
    matches!(mined, Mined::Skip(skip) if matches!(skip.reason, SkipReason::NoCode | SkipReason::IncompleteCode))
}

impl Issue {
    /// Whether its comments or links could change what mining made of its body.
    pub(crate) fn may_hold_more(&self, mined: &Mined) -> bool {
        lacks_code(mined) && (self.comments > 0 || gists_in(&self.body).next().is_some())
    }
}

impl GitHub {
    /// The issue's own text and, where that has no whole script, the first gist or comment that gives it one.
    pub(crate) fn report(&self, thread: &Thread, issue: &Issue, abilities: &Abilities) -> Result<Report> {
        let report = issue.report();
        if !issue.may_hold_more(&mine::extract(&report, abilities)) {
            return Ok(report);
        }
        let completed = |addition: &str| {
            let body = format!("{}\n\n### Reproducer\n\n{}", report.body, addition.replace("\r\n", "\n"));
            let report = Report { body, ..report.clone() };
            (report.body.len() <= MOST_BODY_BYTES && !lacks_code(&mine::extract(&report, abilities))).then_some(report)
        };
        let mut asked = Vec::new();
        let mut from_gists = |text: &str| -> Result<Option<Report>> {
            for id in gists_in(text) {
                if asked.len() < MOST_GISTS && !asked.contains(&id) {
                    if let Some(report) = self.gist(&id)?.iter().find_map(|file| completed(file)) {
                        return Ok(Some(report));
                    }
                    asked.push(id);
                }
            }
            Ok(None)
        };
        if let Some(report) = from_gists(&issue.body)? {
            return Ok(report);
        }
        let comments = if issue.comments > 0 { self.comments(thread)? } else { Vec::new() };
        // Our own scripts are no news.
        for comment in
            comments.iter().filter(|comment| !comment.user.is_bot() && !comment.body.starts_with("<!-- kinfuzz"))
        {
            if let Some(report) =
                completed(&comment.body).map_or_else(|| from_gists(&comment.body), |it| Ok(Some(it)))?
            {
                return Ok(report);
            }
        }
        Ok(report)
    }

    /// Its scripts and notebooks, as Markdown.
    fn gist(&self, id: &str) -> Result<Vec<String>> {
        let call = Call::get(&format!("/gists/{id}"));
        let answer = match self.send(call.clone()) {
            // An App's token, and a workflow's, may not read gists at all.
            Err(error) if Error::status(&error) == Some(403) => self.send(Call { is_anonymous: true, ..call }),
            answer => answer,
        };
        let files = match answer {
            Err(error) if Error::status(&error).is_some() => return Ok(Vec::new()),
            answer => answer?.json::<Gist>()?.files,
        };
        let (mut scripts, mut downloads) = (Vec::new(), 0..MOST_DOWNLOADS);
        for (name, file) in files.into_iter().filter_map(|(name, file)| Some((name, file?))) {
            let content = match file.raw_url.filter(|_| file.truncated) {
                Some(url) if mine::input::may_hold_script(&name) && downloads.next().is_some() => {
                    self.download(&url)?
                }
                _ => file.content.filter(|_| !file.truncated).map(String::into_bytes),
            };
            scripts.extend(content.and_then(|content| mine::input::attachment(&name, &content)));
        }
        Ok(scripts)
    }
}
