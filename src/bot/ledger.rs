//! The local copy of what the bot has posted. GitHub is the record, and this is read from there.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::marker::Marker;
use super::{Bot, Decisions, LOOK_BACK};
use crate::github::{Comment, Cursor, Error, Issue, User};
use crate::model::{Finding, Repository, Thread};

const POSTS: &str = "post/";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Post {
    pub thread: Thread,
    /// Absent if the post is the issue itself.
    pub comment: Option<u64>,
    pub created: Timestamp,
    /// Deleted, out of reach or declined by a person. It is neither edited nor posted again.
    pub is_over: bool,
    pub marker: Marker,
}

impl Post {
    pub(crate) fn of_issue(repository: &Repository, issue: &Issue, marker: Marker) -> Self {
        let is_over = issue.is_declined() && marker.fate == Default::default();
        Self { thread: repository.thread(issue.number), comment: None, created: issue.created_at, is_over, marker }
    }

    pub(crate) fn of_comment(repository: &Repository, comment: &Comment, marker: Marker) -> Self {
        let thread = repository.thread(comment.number());
        Self { thread, comment: Some(comment.id), created: comment.created_at, is_over: false, marker }
    }

    pub(crate) fn is_home_of(&self, finding: &Finding) -> bool {
        finding.ids().any(|id| self.marker.ids.contains(id))
    }
}

impl Bot<'_> {
    pub(super) fn post(&self, repository: &Repository, key: &str) -> Result<Option<Post>> {
        self.store.note(&format!("{POSTS}{repository}/{key}"))
    }

    /// In every repository, the oldest first.
    pub(super) fn posts(&self) -> Result<Vec<Post>> {
        let mut posts: Vec<Post> = self.store.notes(POSTS).map(|note| Ok(note?.1)).collect::<Result<_>>()?;
        posts.sort_by_key(|post| (post.created, post.thread.number));
        Ok(posts)
    }

    pub(super) fn keep_post(&self, post: &Post) -> Result<()> {
        self.store.set_note(&format!("{POSTS}{}/{}", post.thread.repository, post.marker.key), post)
    }

    pub(super) fn logins(&self) -> Result<&[String]> {
        if self.logins.get().is_none() {
            let key = format!("login/{}", self.github.fingerprint().unwrap_or_default());
            let login = match self.store.note(&key)? {
                Some(known) => known,
                None => self.github.login()?,
            };
            // A workflow has a new token on each run.
            for note in self.store.notes::<String>("login/") {
                self.store.expire_note(&note?.0)?;
            }
            self.store.jot(&key, &login)?;
            let _ = self.logins.set([&[login], &self.config.github.former_logins[..]].concat());
        }
        Ok(self.logins.get().map_or(&[], Vec::as_slice))
    }

    pub(super) fn is_us(&self, user: &User) -> Result<bool> {
        Ok(self.logins()?.iter().any(|login| login.eq_ignore_ascii_case(&user.login)))
    }

    /// The decisions, as they bear on what is said in the home repository and in its logs.
    pub(super) fn decisions(&self) -> Result<Decisions> {
        let decisions = Decisions::load(&self.store, &self.config.publish)?.for_posts();
        let is_private = self.home().map(|home| self.store.note(&format!("private/{home}"))).transpose()?;
        Ok(if is_private == Some(Some(true)) { decisions.among_insiders() } else { decisions })
    }

    /// A repository can be made public at any time, so this is asked before each post.
    pub(super) fn check_privacy(&self, home: &Repository) -> Result<()> {
        let key = format!("cursor/repository/{home}");
        if let Some((about, etag)) = self.github.about(home, self.store.note(&key)?.flatten())? {
            self.store.jot(&format!("private/{home}"), &about.private)?;
            self.store.jot(&key, &etag)?;
        }
        Ok(())
    }

    /// Where a list is first read from: a week back, or where a lost state last showed life.
    pub(super) fn beginning(&self) -> Result<Timestamp> {
        let recently = Timestamp::now() - LOOK_BACK;
        let earliest = self.posts()?.last().map_or(recently, |post| (post.created - LOOK_BACK).min(recently));
        Ok(Timestamp::from_second(earliest.as_second())?)
    }

    /// Reads what is new in the home repository: our posts go to the ledger, and commands to the queue.
    pub(super) fn sync(&self) -> Result<()> {
        let Some(home) = self.home() else { return Ok(()) };
        let _posting = self.posting.lock().expect("no holder panics");
        self.check_privacy(home)?;
        self.read_own_issues(home)?;
        let key = format!("cursor/comments/{home}");
        let cursor = match self.store.note(&key)? {
            Some(cursor) => cursor,
            None => self.recall(home).map(|()| Cursor::from(Timestamp::now() - LOOK_BACK))?,
        };
        let followed = self.github.follow_comments(home, cursor.clone(), &mut |comments, cursor| {
            comments.iter().try_for_each(|comment| self.read_comment(home, comment))?;
            self.store.set_note(&key, cursor)
        });
        if followed.as_ref().err().and_then(Error::status) != Some(404) {
            return followed;
        }
        // Not every server lists a repository's comments, but a comment also updates its issue.
        self.github.follow_issues(home, None, cursor, &mut |issues, cursor| {
            let mut discussed = issues.iter().filter(|issue| issue.comments > 0);
            discussed.try_for_each(|issue| self.read_thread(&home.thread(issue.number)))?;
            self.store.set_note(&key, cursor)
        })
    }

    pub(super) fn read_own_issues(&self, repository: &Repository) -> Result<()> {
        for login in self.logins()? {
            let key = format!("cursor/posts/{repository}/{login}");
            // From before GitHub began.
            let cursor = self.store.note(&key)?.unwrap_or(Cursor::from(Timestamp::constant(1_200_000_000, 0)));
            self.github.follow_issues(repository, Some(login), cursor, &mut |issues, cursor| {
                for issue in &issues {
                    if let (Some((marker, findings)), true) = (Marker::of(&issue.body), self.is_us(&issue.user)?) {
                        self.take_in(Post::of_issue(repository, issue, marker), findings)?;
                    }
                }
                self.store.set_note(&key, cursor)
            })?;
        }
        Ok(())
    }

    pub(super) fn read_thread(&self, thread: &Thread) -> Result<()> {
        self.github.comments(thread)?.iter().try_for_each(|comment| self.read_comment(&thread.repository, comment))
    }

    /// Reads the older threads that we spoke in. All comments of a large repository would be too many.
    fn recall(&self, home: &Repository) -> Result<()> {
        let mut from = "2008-01-01T00:00:00Z".to_owned();
        loop {
            let found = match self.github.search(home, &format!("kinfuzz in:comments created:>={from}"), true) {
                // The repository is too new to be in the search index.
                Err(error) if Error::status(&error) == Some(422) => return Ok(()),
                found => found?,
            };
            found.iter().try_for_each(|issue| self.read_thread(&home.thread(issue.number)))?;
            match found.last().map(|last| format!("{:.0}", last.created_at)) {
                Some(last) if found.len() == 100 && last > from => from = last,
                _ => return Ok(()),
            }
        }
    }

    pub(super) fn read_comment(&self, repository: &Repository, comment: &Comment) -> Result<()> {
        match Marker::of(&comment.body) {
            // The account alone proves nothing, since a person may have lent us theirs.
            Some((marker, findings)) if self.is_us(&comment.user)? => {
                self.take_in(Post::of_comment(repository, comment, marker), findings)
            }
            None if Some(repository) == self.home() => self.queue_commands(repository, comment),
            _ => Ok(()),
        }
    }

    fn take_in(&self, post: Post, findings: Vec<Finding>) -> Result<()> {
        let known = self.post(&post.thread.repository, &post.marker.key)?;
        let is_other = |known: &Post| (known.thread.number, known.comment) != (post.thread.number, post.comment);
        if known.as_ref().is_some_and(is_other) {
            return Ok(());
        }
        if known.is_none_or(|known| known.marker.digest != post.marker.digest) {
            findings.iter().try_for_each(|finding| self.store.add(finding).map(drop))?;
            post.marker.decision.iter().try_for_each(|decision| self.store.decide(decision, &post.marker.key))?;
        }
        self.keep_post(&post)
    }
}
