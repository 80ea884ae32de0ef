//! The parts of GitHub's objects that kinfuzz reads. Unknown fields and values are ignored.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::model::{Report, Repository};

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// The login is empty for a deleted account.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: String,
}

impl User {
    pub(crate) fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Issue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    pub comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    state: String,
    state_reason: Option<String>,
    labels: Vec<serde_json::Value>,
    pull_request: Option<serde_json::Value>,
}

impl Issue {
    pub(crate) fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state == "closed"
    }

    /// Closed as not planned, or as a duplicate.
    pub(crate) fn is_declined(&self) -> bool {
        self.is_closed() && matches!(self.state_reason.as_deref(), Some("not_planned" | "duplicate"))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| label.as_str().or(label["name"].as_str()))
    }

    pub(crate) fn report(&self) -> Report {
        Report {
            number: Some(self.number),
            source: self.html_url.clone(),
            title: self.title.clone(),
            body: self.body.replace("\r\n", "\n"),
            labels: self.labels().map(str::to_owned).collect(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Comment {
    pub id: u64,
    pub html_url: String,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    issue_url: String,
}

impl Comment {
    /// That of its issue or pull request.
    pub(crate) fn number(&self) -> u64 {
        self.issue_url.rsplit('/').next().and_then(|number| number.parse().ok()).unwrap_or(0)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Pull {
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    pub base: Branch,
    pub head: Branch,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Branch {
    pub sha: String,
    #[serde(rename = "ref")]
    pub(super) name: String,
    /// Absent once a fork is deleted.
    pub(super) repo: Option<Origin>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Origin {
    pub full_name: Repository,
    pub pushed_at: Option<Timestamp>,
}

/// What GitHub calls a release.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Tag {
    pub tag_name: String,
    /// Absent for a draft.
    pub published_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct GitTag {
    /// Such as `refs/tags/v1.0.0`.
    #[serde(rename = "ref")]
    pub name: String,
    pub(super) object: GitObject,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct GitObject {
    pub sha: String,
    #[serde(rename = "type")]
    pub kind: String,
}

/// A repository's settings.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    pub private: bool,
    pub archived: bool,
    pub has_issues: Option<bool>,
    /// The token's own.
    pub permissions: std::collections::BTreeMap<String, bool>,
}
