//! Notices new releases, and says what each is compared with.

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use super::Bot;
use super::queue::Job;
use super::release_job::{ReleaseJob, today};
use crate::config::{Channel, Watch};
use crate::github::GitTag;
use crate::pattern;

fn version_of(tag: &str) -> Option<Version> {
    pattern!(r"^(?:refs/tags/)?v?(\d+\.\d+\.\d+(?:-?rc\d+)?)$").captures(tag)?[1].parse().ok()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Watched {
    /// Earlier releases are no news.
    since: Timestamp,
    etag: Option<String>,
}

/// What to tell an operator whose `key` names no index, though the framework keeps that channel in one of its own.
pub(super) fn lacking_index(watch: &Watch, key: &str, index: &Option<String>) -> Option<String> {
    let (framework, repository) = (watch.framework()?, &watch.repository);
    (index.is_none() && framework.profile().has_own_indexes).then(|| {
        format!("{framework} publishes these builds in an index of its own; name it in `{key}` of {repository}")
    })
}

impl Bot<'_> {
    pub(super) fn watch_releases(&self, watch: &Watch) -> Result<()> {
        if let Some(spec) = &watch.nightly {
            let key = format!("cursor/nightly/{}", watch.repository);
            let job = Job::Release(ReleaseJob::nightly(&watch.repository, spec));
            if self.store.note(&key)? != Some(today()) && !self.is_queued(&job)? {
                self.enqueue(job)?;
                self.store.set_note(&key, &today())?;
            }
        }
        let Some(package) = watch.package() else { return Ok(()) };
        watch.releases.iter().try_for_each(|channel| match channel {
            Channel::Stable => self.watch_finals(watch, package),
            Channel::Candidate => self.watch_candidates(watch, package),
        })
    }

    fn watch_finals(&self, watch: &Watch, package: &str) -> Result<()> {
        let key = format!("cursor/releases/{}", watch.repository);
        let Watched { since, etag } = match self.store.note(&key)? {
            Some(watched) => watched,
            None => Watched { since: self.beginning()?, etag: None },
        };
        let Some((releases, etag)) = self.github.releases(&watch.repository, etag)? else { return Ok(()) };
        let known = releases.iter().filter_map(|release| version_of(&release.tag_name).zip(release.published_at));
        let finals: Vec<_> = known.filter(|(version, _)| !version.is_pre()).collect();
        let versions = || finals.iter().map(|(version, _)| version.clone());
        for (version, _) in finals.iter().filter(|(_, published)| *published >= since) {
            let pinned = || version_of(watch.on.as_deref()?.split_once("==")?.1).filter(|pinned| pinned < version);
            let base = versions().filter(|earlier| earlier < version).max().or_else(pinned);
            // A patch to an older series must not reopen what the newest has fixed.
            let is_newest = versions().max().as_ref() == Some(version);
            let (spec, base) = (format!("{package}=={version}"), base.map(|base| format!("{package}=={base}")));
            self.notice(ReleaseJob::new(&watch.repository, &spec, base, is_newest))?;
        }
        self.store.set_note(&key, &Watched { since, etag })
    }

    /// A candidate may be only a git tag, which has no date. So those count that nothing has replaced yet.
    fn watch_candidates(&self, watch: &Watch, package: &str) -> Result<()> {
        if let Some(advice) = lacking_index(watch, "candidate_index", &watch.candidate_index) {
            if self.is_news(advice.clone()) {
                tracing::warn!("release candidates are not watched: {advice}");
            }
            return Ok(());
        }
        let key = format!("cursor/tags/{}", watch.repository);
        let Some((tags, etag)) = self.github.version_tags(&watch.repository, self.store.note(&key)?.flatten())? else {
            return Ok(());
        };
        let known: Vec<(Version, &GitTag)> =
            tags.iter().filter_map(|tag| Some((version_of(&tag.name)?, tag))).collect();
        let versions = || known.iter().map(|(version, _)| version);
        let base = versions().filter(|version| !version.is_pre()).max().map(|base| format!("{package}=={base}"));
        for (version, tag) in known.iter().filter(|(version, _)| version.is_pre()) {
            let mut job = ReleaseJob::new(&watch.repository, &format!("{package}=={version}"), base.clone(), false);
            if versions().any(|other| other > version && (!other.is_pre() || other.release() == version.release())) {
                self.dequeue(&Job::Release(job))?;
            } else {
                job.commit = Some(self.github.commit_of(&watch.repository, tag)?);
                self.notice(job)?;
            }
        }
        self.store.set_note(&key, &etag)
    }

    fn notice(&self, job: ReleaseJob) -> Result<()> {
        let key = format!("noticed/{}", job.name());
        if self.store.has_note(&key)? {
            Ok(())
        } else {
            self.enqueue(Job::Release(job)).and_then(|()| self.store.jot(&key, &true))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_ordered_and_spelled_as_pip_does() {
        let ordered = ["v2.9.0-rc0", "refs/tags/v2.9.0-rc1", "v2.9.0", "2.10.0"].map(|tag| version_of(tag).unwrap());
        assert!(ordered.is_sorted() && ordered[1].to_string() == "2.9.0rc1");
        assert_eq!(version_of("ciflow/trunk/1"), None);
    }
}
