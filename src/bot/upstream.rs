//! Posts to the framework's own tracker what a maintainer has sent there, and nothing else.

use anyhow::Result;
use jiff::Timestamp;

use super::caps::Write;
use super::marker::Marker;
use super::posting::{Draft, Place, Sent};
use super::{Bot, Decisions, Faults, LOOK_BACK};
use crate::github::Error;
use crate::model::{Decision, Finding, Repository, Ruling};
use crate::present::post::{self, Audience};
use crate::text::markdown::code;

pub(super) const UPSTREAM_TOKEN: &str = "A workflow's own token reaches only its repository. Give kinfuzz a classic token \
    with the scope `public_repo`, or an App that is installed there";

impl Bot<'_> {
    pub(super) fn upstream_of(&self, finding: &Finding) -> Option<&Repository> {
        let watched = self.config.watch.iter().filter(|watch| watch.framework() == Some(finding.framework));
        let mut all = self.config.publish.upstream.iter().chain(watched.map(|watch| &watch.repository));
        all.find(|repository| Some(*repository) != self.home())
    }

    pub(super) fn publish_upstream(&self) -> Result<()> {
        // That tracker is public, whatever ours is.
        let decisions = Decisions::load(&self.store, &self.config.publish)?.for_posts();
        let mut faults = Faults::default();
        for finding in self.store.findings()?.iter().filter_map(|finding| decisions.public_part(finding)) {
            // After a lost state, an old order must not bring back a post that was deleted there.
            let order =
                decisions.latest(&finding, &[Ruling::Upstream]).filter(|it| it.time > Timestamp::now() - LOOK_BACK);
            let (Some(order), Some(upstream)) = (order, self.upstream_of(&finding)) else { continue };
            let is_posted =
                self.posts()?.iter().any(|post| post.thread.repository == *upstream && post.is_home_of(&finding));
            let refusal = format!("refused/{}/{}", finding.id, order.time.as_second());
            if is_posted
                || finding.is_dismissed()
                || self.is_written(&refusal)?
                || !(self.is_dry_run() || self.may(Write::Upstream)?)
            {
                continue;
            }
            let send = || match self.send_upstream(&finding, upstream) {
                Err(error) if matches!(Error::status(&error), Some(403 | 404 | 410)) => {
                    tracing::warn!("{error}");
                    self.tell_refusal(order, upstream, refusal)
                }
                sent => sent,
            };
            self.attempt(&format!("upstream/{}", finding.id), &mut faults, send)?;
        }
        faults.finish()
    }

    /// Answers in the thread of the order. That answer also keeps the order from being tried again.
    fn tell_refusal(&self, order: &Decision, upstream: &Repository, key: String) -> Result<()> {
        let posts = self.home_posts()?;
        let Some(reply) = posts.iter().find(|post| post.marker.decision.as_ref() == Some(order)) else { return Ok(()) };
        let text = format!(
            "GitHub refused the post to {}. {UPSTREAM_TOKEN}. Then repeat the command.",
            code(&upstream.to_string())
        );
        self.put_in_outbox(&Draft::new(Place::Comment(reply.thread.clone()), Marker::new(key.clone()), text))?;
        self.send_outbox(&key)
    }

    /// On the report that it came from, if that is there and open to comments.
    fn send_upstream(&self, finding: &Finding, upstream: &Repository) -> Result<()> {
        let marker = Marker { ids: vec![finding.id.clone()], ..Marker::new(format!("upstream/{}", finding.id)) };
        let text = post::findings(&[finding], &[], &self.related(finding)?, Audience::Upstream(upstream));
        let reports = finding.threads().filter(|thread| thread.repository == *upstream).map(Place::Comment);
        let issue = Place::Issue { title: post::title(finding), repository: Some(upstream.clone()) };
        for place in reports.take(1).chain(post::collecting_issue(finding).is_none().then_some(issue)) {
            if self.create(&Draft::new(place, marker.clone(), text.clone()))? != Sent::Never {
                break;
            }
        }
        Ok(())
    }
}
