//! Posts to the framework's own tracker what a maintainer has sent there, and nothing else.

use anyhow::Result;
use jiff::Timestamp;

use super::caps::Write;
use super::marker::Marker;
use super::posting::{Draft, Place, Sent};
use super::{Bot, Decisions, LOOK_BACK};
use crate::model::{Finding, Repository, Ruling};
use crate::present::post::{self, Audience};

impl Bot<'_> {
    pub(super) fn upstream_of(&self, finding: &Finding) -> Option<&Repository> {
        let watched = self.config.watch.iter().filter(|watch| watch.framework() == Some(finding.framework));
        let mut all = self.config.publish.upstream.iter().chain(watched.map(|watch| &watch.repository));
        all.find(|repository| Some(*repository) != self.home())
    }

    pub(super) fn publish_upstream(&self) -> Result<()> {
        // That tracker is public, whatever ours is.
        let decisions = Decisions::load(&self.store, &self.config.publish)?.for_posts();
        for finding in self.store.findings()?.iter().filter_map(|finding| decisions.public_part(finding)) {
            // After a lost state, an old order must not bring back a post that was deleted there.
            let order =
                decisions.latest(&finding, &[Ruling::Upstream]).filter(|it| it.time > Timestamp::now() - LOOK_BACK);
            let (Some(_), Some(upstream)) = (order, self.upstream_of(&finding)) else { continue };
            let is_posted =
                self.posts()?.iter().any(|post| post.thread.repository == *upstream && post.is_home_of(&finding));
            if !is_posted && !finding.is_dismissed() && (self.is_dry_run() || self.may(Write::Upstream)?) {
                self.send_upstream(&finding, upstream)?;
            }
        }
        Ok(())
    }

    /// On the report that it came from, if that is there and open to comments.
    fn send_upstream(&self, finding: &Finding, upstream: &Repository) -> Result<()> {
        let marker = Marker { ids: vec![finding.id.clone()], ..Marker::new(format!("upstream/{}", finding.id)) };
        let text = post::findings(&[finding], &[], &self.related(finding)?, Audience::Upstream(upstream));
        let reports = finding.threads().filter(|thread| thread.repository == *upstream).map(Place::Comment);
        let issue = Place::Issue { title: post::title(finding), repository: Some(upstream.clone()) };
        for place in reports.take(1).chain([issue]) {
            if self.create(&Draft::new(place, marker.clone(), text.clone()))? != Sent::Never {
                break;
            }
        }
        Ok(())
    }
}
