//! Notices new releases, and says what each is compared with.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Bot;
use super::queue::Job;
use super::release_job::ReleaseJob;
use crate::config::{Channel, Watch};
use crate::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    numbers: [u32; 3],
    is_final: bool,
    candidate: u32,
}

impl Version {
    fn of(tag: &str) -> Option<Self> {
        let found = pattern!(r"^v?(\d+)\.(\d+)\.(\d+)(?:-?rc(\d+))?$").captures(tag)?;
        let number = |at: usize| found.get(at).map_or("0", |part| part.as_str()).parse().ok();
        Some(Self {
            numbers: [number(1)?, number(2)?, number(3)?],
            is_final: found.get(4).is_none(),
            candidate: number(4)?,
        })
    }

    fn spec(self, package: &str) -> String {
        let [major, minor, patch] = self.numbers;
        let suffix = if self.is_final { String::new() } else { format!("rc{}", self.candidate) };
        format!("{package}=={major}.{minor}.{patch}{suffix}")
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Watched {
    /// Earlier releases are no news.
    since: Timestamp,
    etag: Option<String>,
}

impl Bot<'_> {
    pub(super) fn watch_releases(&self, watch: &Watch) -> Result<()> {
        if let Some(spec) = &watch.nightly {
            let today = format!("{:.10}", Timestamp::now().to_string());
            let key = format!("cursor/nightly/{}", watch.repository);
            let job = Job::Release(ReleaseJob::nightly(&watch.repository, spec));
            if self.store.note(&key)? != Some(today.clone()) && !self.is_queued(&job)? {
                self.enqueue(job)?;
                self.store.set_note(&key, &today)?;
            }
        }
        let Some(package) = watch.package().filter(|_| !watch.releases.is_empty()) else { return Ok(()) };
        let key = format!("cursor/releases/{}", watch.repository);
        let Watched { since, etag } = match self.store.note(&key)? {
            Some(watched) => watched,
            None => Watched { since: self.beginning()?, etag: None },
        };
        let Some((tags, etag)) = self.github.tags(&watch.repository, etag)? else { return Ok(()) };
        let known: Vec<_> = tags.iter().filter_map(|tag| Version::of(&tag.tag_name).zip(tag.published_at)).collect();
        let finals = || known.iter().map(|(version, _)| *version).filter(|version| version.is_final);
        for (version, _) in known.iter().filter(|(_, published)| *published >= since) {
            let spec = version.spec(package);
            let channel = if version.is_final { Channel::Stable } else { Channel::Candidate };
            if !watch.releases.contains(&channel) || self.store.has_note(&format!("noticed/{spec}"))? {
                continue;
            }
            let pinned = || Version::of(watch.on.as_deref()?.split_once("==")?.1).filter(|pinned| pinned < version);
            let base = finals().filter(|earlier| earlier < version).max().or_else(pinned);
            // A patch to an older series must not reopen what the newest has fixed.
            let is_newest = finals().max() == Some(*version);
            let job = ReleaseJob::new(&watch.repository, &spec, base.map(|base| base.spec(package)), is_newest);
            self.enqueue(Job::Release(job))?;
            self.store.jot(&format!("noticed/{spec}"), &true)?;
        }
        self.store.set_note(&key, &Watched { since, etag })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_ordered_and_spelled_as_pip_does() {
        let [candidate, second, final_, next] =
            ["v2.9.0-rc0", "v2.9.0-rc1", "v2.9.0", "2.10.0"].map(|tag| Version::of(tag).unwrap());
        assert!(candidate < second && second < final_ && final_ < next);
        assert_eq!(second.spec("torch"), "torch==2.9.0rc1");
        assert_eq!(Version::of("ciflow/trunk/1"), None);
    }
}
