//! Lists: whole, or only what has changed since a cursor.

use anyhow::Result;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::client::{Answer, Call, GitHub};
use super::{Comment, Issue};
use crate::pattern;

/// How far a list has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub since: Timestamp,
    etag: Option<String>,
}

impl From<Timestamp> for Cursor {
    fn from(since: Timestamp) -> Self {
        Self { since, etag: None }
    }
}

pub(crate) trait Dated: DeserializeOwned {
    fn updated(&self) -> Timestamp;
}

impl Dated for Issue {
    fn updated(&self) -> Timestamp {
        self.updated_at
    }
}

impl Dated for Comment {
    fn updated(&self) -> Timestamp {
        self.updated_at
    }
}

impl GitHub {
    fn next_page(&self, answer: &Answer) -> Option<String> {
        Some(self.path_of(&pattern!(r#"<([^>]+)>;\s*rel="next""#).captures(answer.header("link")?)?[1]))
    }

    /// Every item of the list at `path`, a page at a time.
    pub(super) fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let first = Call::get(&format!("{path}?per_page=100"));
        let (mut items, mut next) = (Vec::new(), Some(first.clone()));
        while let Some(call) = next {
            let answer = self.send(call)?;
            items.extend(answer.json::<Vec<T>>()?);
            next = self.next_page(&answer).map(|path| first.clone().continued(path));
        }
        Ok(items)
    }

    /// What is at `path`, with its ETag, unless it still has `etag`.
    pub(super) fn if_changed<T: DeserializeOwned>(
        &self,
        path: &str,
        etag: Option<String>,
    ) -> Result<Option<(T, Option<String>)>> {
        let answer = self.send(Call { etag, ..Call::get(path) })?;
        (answer.status != 304).then(|| Ok((answer.json()?, answer.header("etag").map(str::to_owned)))).transpose()
    }

    /// Hands `take` each page of what was updated since `cursor`, the oldest first, with the cursor to
    /// keep once that page is safe. Items at the edge of a page may come twice. `list` ends in `?` or `&`.
    pub(super) fn follow<T: Dated>(
        &self,
        list: &str,
        mut cursor: Cursor,
        take: &mut dyn FnMut(Vec<T>, &Cursor) -> Result<()>,
    ) -> Result<()> {
        let mut linked: Option<String> = None;
        loop {
            let first = format!("{list}sort=updated&direction=asc&per_page=100&since={:.0}", cursor.since);
            let call = Call::get(&first).continued(linked.clone().unwrap_or(first));
            let answer = self.send(Call { etag: cursor.etag.take(), ..call })?;
            if answer.status == 304 {
                return Ok(());
            }
            let page: Vec<T> = answer.json()?;
            let newest = page.iter().map(|item| item.updated().as_second()).max();
            let later = newest.filter(|newest| *newest > cursor.since.as_second());
            let next = self.next_page(&answer);
            cursor.since = later.map_or(Ok(cursor.since), Timestamp::from_second)?;
            if later.is_none() && next.is_none() {
                // The request that the next poll will make.
                cursor.etag = answer.header("etag").filter(|_| linked.is_none()).map(str::to_owned);
                return take(page, &cursor);
            }
            take(page, &cursor)?;
            // Numbered pages shift when an earlier item is edited, and end at 100. Asking again from the
            // newest time misses nothing, except among equal times.
            linked = next.filter(|next| later.is_none() || next.contains("after="));
        }
    }
}
