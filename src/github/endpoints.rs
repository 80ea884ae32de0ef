//! One method for each thing that kinfuzz asks of GitHub.

use anyhow::{Context, Result};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::{Error, unless_gone};
use super::{About, Comment, Cursor, GitHub, GitTag, Issue, Pull, Tag};
use crate::model::{Repository, Thread};

type Take<'a, T> = &'a mut dyn FnMut(Vec<T>, &Cursor) -> Result<()>;

pub(crate) fn percent_encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

fn at(Thread { repository, number }: &Thread, rest: &str) -> String {
    format!("/repos/{repository}/issues/{number}{rest}")
}

impl GitHub {
    /// Issues and pull requests, of anyone or of `creator`.
    pub(crate) fn follow_issues(
        &self,
        repository: &Repository,
        creator: Option<&str>,
        cursor: Cursor,
        take: Take<Issue>,
    ) -> Result<()> {
        let creator = creator.map(|login| format!("creator={}&", percent_encoded(login))).unwrap_or_default();
        self.follow(&format!("/repos/{repository}/issues?state=all&{creator}"), cursor, take)
    }

    pub(crate) fn follow_comments(&self, repository: &Repository, cursor: Cursor, take: Take<Comment>) -> Result<()> {
        self.follow(&format!("/repos/{repository}/issues/comments?"), cursor, take)
    }

    /// The latest releases and their ETag, unless nothing has changed.
    pub(crate) fn releases(
        &self,
        repository: &Repository,
        etag: Option<String>,
    ) -> Result<Option<(Vec<Tag>, Option<String>)>> {
        self.if_changed(&format!("/repos/{repository}/releases?per_page=30"), etag)
    }

    /// The tags that start with `v` and their ETag, unless nothing has changed.
    pub(crate) fn version_tags(
        &self,
        repository: &Repository,
        etag: Option<String>,
    ) -> Result<Option<(Vec<GitTag>, Option<String>)>> {
        self.if_changed(&format!("/repos/{repository}/git/matching-refs/tags/v"), etag)
    }

    pub(crate) fn commit_of(&self, repository: &Repository, GitTag { object, .. }: &GitTag) -> Result<String> {
        if object.kind != "tag" {
            return Ok(object.sha.clone());
        }
        let annotated: Json = self.get(&format!("/repos/{repository}/git/tags/{}", object.sha))?;
        Ok(annotated["object"]["sha"].as_str().context("GitHub named no commit for a tag")?.to_owned())
    }

    /// The address and the SHA-256 of a release's file.
    pub(crate) fn asset(&self, repository: &Repository, tag: &str, name: &str) -> Result<Option<(String, String)>> {
        let release: Option<Json> = unless_gone(self.get(&format!("/repos/{repository}/releases/tags/{tag}")))?;
        let mut assets = release.iter().filter_map(|release| release["assets"].as_array()).flatten();
        Ok(assets.find(|asset| asset["name"] == name).and_then(|asset| {
            let digest = asset["digest"].as_str()?.strip_prefix("sha256:")?;
            Some((asset["browser_download_url"].as_str()?.to_owned(), digest.to_owned()))
        }))
    }

    /// Where `head` left the branch whose tip is `base`.
    pub(crate) fn merge_base(&self, repository: &Repository, base: &str, head: &str) -> Result<String> {
        let compared: Json = self.get(&format!("/repos/{repository}/compare/{base}...{head}?per_page=1"))?;
        Ok(compared["merge_base_commit"]["sha"].as_str().context("GitHub named no common commit")?.to_owned())
    }

    /// Whether a job in `environment` gets the secret `name`; `None` if these credentials may not ask.
    pub(crate) fn has_secret(&self, repository: &Repository, environment: &str, name: &str) -> Result<Option<bool>> {
        let lists = |place: &str| match self.get::<Json>(&format!("/repos/{repository}/{place}?per_page=100")) {
            Ok(list) => Ok(Some(list["secrets"].as_array().into_iter().flatten().any(|it| it["name"] == name))),
            Err(error) if Error::status(&error).is_some() => Ok(None),
            Err(error) => Err(error),
        };
        let Some(is_own) = lists("actions/secrets")? else { return Ok(None) };
        let others = [lists(&format!("environments/{environment}/secrets"))?, lists("actions/organization-secrets")?];
        Ok(Some(is_own || others.contains(&Some(true))))
    }

    /// With the repository's ETag, unless nothing has changed.
    pub(crate) fn about(
        &self,
        repository: &Repository,
        etag: Option<String>,
    ) -> Result<Option<(About, Option<String>)>> {
        self.if_changed(&format!("/repos/{repository}"), etag)
    }

    /// `None` if it was deleted.
    pub(crate) fn issue(&self, thread: &Thread) -> Result<Option<Issue>> {
        unless_gone(self.get(&at(thread, "")))
    }

    pub(crate) fn comments(&self, thread: &Thread) -> Result<Vec<Comment>> {
        Ok(unless_gone(self.all(&at(thread, "/comments")))?.unwrap_or_default())
    }

    pub(crate) fn pull(&self, Thread { repository, number }: &Thread) -> Result<Option<Pull>> {
        unless_gone(self.get(&format!("/repos/{repository}/pulls/{number}")))
    }

    /// The commit that a pull request's branch was at before `time`, if GitHub can tell.
    pub(crate) fn head_before(&self, Pull { head, .. }: &Pull, time: Timestamp) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Push {
            after: String,
            timestamp: Timestamp,
        }
        let Some(origin) = &head.repo else { return Ok(None) };
        if origin.pushed_at.is_some_and(|pushed| pushed < time) {
            return Ok(Some(head.sha.clone()));
        }
        let branch = percent_encoded(&format!("refs/heads/{}", head.name));
        let pushes: Option<Vec<Push>> =
            unless_gone(self.get(&format!("/repos/{}/activity?per_page=100&ref={branch}", origin.full_name)))?;
        let earlier = pushes.into_iter().flatten().filter(|push| push.timestamp < time);
        Ok(earlier.max_by_key(|push| push.timestamp).map(|push| push.after))
    }

    /// Whether a commit or a landed pull request closed the issue.
    pub(crate) fn has_linked_fix(&self, thread: &Thread) -> Result<bool> {
        let is_fix = |event: &Json| {
            let source = &event["source"]["issue"];
            // PyTorch's merge bot closes a pull request instead of merging it, and labels it.
            let is_landed = source["pull_request"]["merged_at"].is_string()
                || source["labels"].as_array().into_iter().flatten().any(|label| label["name"] == "Merged");
            (event["event"] == "closed" && event["commit_id"].is_string())
                || (event["event"] == "cross-referenced" && source["pull_request"].is_object() && is_landed)
        };
        Ok(unless_gone(self.all::<Json>(&at(thread, "/timeline")))?.iter().flatten().any(is_fix))
    }

    /// Whether `login` may write there. A refusal to tell is a no.
    pub(crate) fn may_write(&self, repository: &Repository, login: &str) -> Result<bool> {
        match self.get::<Json>(&format!("/repos/{repository}/collaborators/{}/permission", percent_encoded(login))) {
            Ok(access) => Ok([&access["permission"], &access["role_name"]]
                .iter()
                .any(|role| matches!(role.as_str(), Some("admin" | "maintain" | "write")))),
            Err(error) if Error::status(&error) == Some(404) => Ok(false),
            Err(error) if Error::status(&error) == Some(403) => {
                tracing::warn!("not obeying {login}: {error}");
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    /// The first 100 issues there that match, the oldest or the best first.
    pub(crate) fn search(&self, repository: &Repository, words: &str, by_age: bool) -> Result<Vec<Issue>> {
        #[derive(Deserialize)]
        struct Found {
            items: Vec<Issue>,
        }
        let query = percent_encoded(&format!("repo:{repository} is:issue {words}"));
        let order = if by_age { "&sort=created&order=asc" } else { "" };
        let Found { mut items } =
            self.get(&format!("/search/issues?q={query}&advanced_search=true&per_page=100{order}"))?;
        items.retain(|issue| Thread::parse(&issue.html_url, None).is_some_and(|found| found.repository == *repository));
        Ok(items)
    }

    pub(crate) fn create_issue(
        &self,
        repository: &Repository,
        title: &str,
        body: &str,
        labels: &[String],
    ) -> Result<Issue> {
        let issue = json!({"title": title, "body": body, "labels": labels});
        self.write(Method::POST, &format!("/repos/{repository}/issues"), issue)
    }

    /// `fields` as the endpoint names them.
    pub(crate) fn edit_issue(&self, thread: &Thread, fields: Json) -> Result<Issue> {
        self.write(Method::PATCH, &at(thread, ""), fields)
    }

    pub(crate) fn create_comment(&self, thread: &Thread, body: &str) -> Result<Comment> {
        self.write(Method::POST, &at(thread, "/comments"), json!({"body": body}))
    }

    pub(crate) fn edit_comment(&self, repository: &Repository, id: u64, body: &str) -> Result<Comment> {
        self.write(Method::PATCH, &format!("/repos/{repository}/issues/comments/{id}"), json!({"body": body}))
    }

    /// GitHub keeps one reaction of a kind from each account, so this can be repeated.
    pub(crate) fn react(&self, repository: &Repository, comment: u64, content: &str) -> Result<()> {
        let path = format!("/repos/{repository}/issues/comments/{comment}/reactions");
        self.write::<Json>(Method::POST, &path, json!({"content": content})).map(drop)
    }

    pub(crate) fn has_check(&self, repository: &Repository, commit: &str, name: &str, key: &str) -> Result<bool> {
        let query = format!("check_name={}&filter=all&per_page=100", percent_encoded(name));
        let found: Json = self.get(&format!("/repos/{repository}/commits/{commit}/check-runs?{query}"))?;
        Ok(found["check_runs"].as_array().into_iter().flatten().any(|check| check["external_id"] == key))
    }

    /// `fields` as the endpoint names them.
    pub(crate) fn create_check(&self, repository: &Repository, fields: Json) -> Result<()> {
        self.write::<Json>(Method::POST, &format!("/repos/{repository}/check-runs"), fields).map(drop)
    }
}
