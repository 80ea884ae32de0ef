//! Carries out a command, and leaves its answer in the outbox.

use anyhow::{Result, bail};

use super::command::{Command, Subject};
use super::decisions::script_digest;
use super::marker::Marker;
use super::order::Order;
use super::posting::{Draft, Place};
use super::sessions::Target;
use super::triage::Said;
use super::{Bot, Decisions};
use crate::error::BadInput;
use crate::fuzz::{self, Plan};
use crate::github::Error;
use crate::interrupt;
use crate::model::{Decision, Finding, Framework, Hunt, Ruling, Severity, Status, Thread, leaf};
use crate::present::post::{self, Listed};
use crate::present::standing::comment;
use crate::standing::{Answer, Standing};
use crate::text::markdown::{code, fenced, prose};
use crate::triage::verify;

/// Something that the commenter can put right. It is Markdown, and is posted as the answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Mistake(pub String);

impl Order {
    pub(crate) fn reply(&self, text: &str) -> Draft {
        Draft::new(Place::Comment(self.thread.clone()), Marker::new(self.reply_key()), post::reply(&self.line, text))
    }

    fn named(&self, issue: &str) -> Thread {
        Thread::parse(issue, Some(&self.thread.repository)).unwrap_or_else(|| self.thread.clone())
    }
}

impl Bot<'_> {
    pub(super) fn run_command(&self, order: &Order) -> Result<()> {
        if self.is_written(&order.reply_key())? {
            return Ok(());
        }
        let command = Command::of(&order.line).map_err(|cause| Mistake(format!("{}.", prose(&cause))).into());
        self.answer_with(order, command.and_then(|command| self.carry_out(order, command)))
    }

    /// A failure is an answer too, unless trying again could help.
    pub(super) fn answer_with(&self, order: &Order, reply: Result<Option<Draft>>) -> Result<()> {
        interrupt::check()?;
        let draft = match reply {
            Ok(Some(draft)) => draft,
            Ok(None) => return Ok(()),
            Err(error) if error.is::<Mistake>() => order.reply(&post::help(&error.to_string(), &Command::catalogue())),
            Err(error) if Error::is_passing(&error) => return Err(error),
            Err(error) => {
                // Its words may hold the operator's paths and hosts.
                tracing::error!("cannot carry out a command in {}: {error:#}", order.thread);
                order.reply("That could not be run. The cause is in the bot's log.")
            }
        };
        draft.marker.decision.iter().try_for_each(|decision| self.store.decide(decision, &draft.marker.key))?;
        self.put_in_outbox(&draft)
    }

    fn carry_out(&self, order: &Order, command: Command) -> Result<Option<Draft>> {
        Ok(Some(match command {
            Command::Help => order.reply(&post::help("", &Command::catalogue())),
            Command::Verify { subjects } if self.pull_of(order)?.is_none() => self.verify(order, &subjects)?,
            // The service holds a write token, so it never runs a pull request's build.
            Command::Verify { .. } if self.config.commands.pull_request_workflow => return Ok(None),
            Command::Verify { .. } => order.reply(
                "Verifying a pull request needs the workflow that builds it. `kinfuzz init` writes one; \
                 then set `commands.pull_request_workflow: true`.",
            ),
            Command::Hunt { issue } => order.reply(&self.hunt_on_order(&order.named(&issue.unwrap_or_default()))?),
            Command::Triage { issue } => order.reply(&self.standing(&order.named(&issue.unwrap_or_default()), false)?),
            Command::Bisect { issue } => order.reply(&self.standing(&order.named(&issue.unwrap_or_default()), true)?),
            Command::Fuzz { api } => order.reply(&self.fuzz(&api)?),
            Command::Dup { original, subject } if order.named(&original) == order.thread && subject.is_none() => {
                bail!(Mistake("An issue cannot be its own duplicate.".into()))
            }
            Command::Dup { original, subject } => {
                let mut draft = self.decide(order, Ruling::Duplicate, subject)?;
                draft.marker.decision.iter_mut().for_each(|it| it.note = Some(order.named(&original).to_string()));
                draft
            }
            Command::Invalid { subject } => self.decide(order, Ruling::Invalid, subject)?,
            Command::Upstream { subject } => self.decide(order, Ruling::Upstream, subject)?,
            Command::Approve { subject } => self.approve(order, subject)?,
        }))
    }

    /// The findings that `subjects` name, held back or not. An issue names those that it shows or led to.
    pub(super) fn findings_of(&self, order: &Order, subjects: &[Subject]) -> Result<Vec<Finding>> {
        let posts = self.posts()?;
        let names = |subject: &Subject, finding: &Finding| match subject {
            Subject::Finding(start) => finding.ids().any(|id| id.starts_with(start)),
            Subject::Issue(issue) => {
                let thread = order.named(issue);
                finding.threads().any(|source| source == thread)
                    || posts.iter().any(|post| post.thread == thread && post.is_home_of(finding))
            }
        };
        let mut findings = self.store.ranked_findings()?;
        findings
            .retain(|finding| finding.severity != Severity::SetAside && subjects.iter().any(|it| names(it, finding)));
        Ok(findings)
    }

    /// Those that may be spoken of, and at least one. Without subjects, those of the command's own thread.
    pub(super) fn open_findings_of(&self, order: &Order, subjects: &[Subject]) -> Result<Vec<Finding>> {
        let here = [Subject::Issue(order.thread.to_string())];
        let named = self.findings_of(order, if subjects.is_empty() { &here } else { subjects })?;
        let decisions = self.decisions()?;
        let findings: Vec<Finding> = named.iter().filter_map(|finding| decisions.public_part(finding)).collect();
        if findings.is_empty() {
            bail!(Mistake(
                "No finding is known for that. Name one, or run `/kinfuzz hunt` on its report first.".into()
            ));
        }
        Ok(findings)
    }

    fn target_for(&self, framework: Framework) -> Result<Target> {
        let watch = self.watch_for(framework, self.home());
        Ok(watch
            .ok_or_else(|| Mistake(format!("No entry of `watch` names a release of {framework} to run on.")))?
            .into())
    }

    fn verify(&self, order: &Order, subjects: &[Subject]) -> Result<Draft> {
        let mut rows = Vec::new();
        for mut finding in self.open_findings_of(order, subjects)? {
            let column = self
                .sessions
                .running(&self.target_for(finding.framework)?, |lab| verify::observe(lab, &mut finding))?;
            let counts = |row: &verify::Row| finding.counted().any(|affected| affected.api == row.api);
            rows.extend(verify::rows(&finding, &[column]).into_iter().filter(counts));
            self.store.add(&finding)?;
        }
        let release = rows.first().map_or("", |row| &row.releases[0].release);
        Ok(order.reply(&post::verified(&format!("{} {}.", prose(release), post::fixes(&rows)), &[release], &rows)))
    }

    fn hunt_from(&self, thread: &Thread, bisects: bool) -> Result<(Hunt, Option<Answer>)> {
        // With our token it could read, and then quote, what the commenter cannot.
        if Some(&thread.repository) != self.home() && self.watch_of(&thread.repository).is_none() {
            bail!(Mistake("Only issues of this repository, and of those that are watched, can be hunted from.".into()));
        }
        let Some(issue) = self.github.issue(thread)? else { bail!(Mistake("There is no such issue.".into())) };
        self.hunt(thread, &self.github.report(thread, &issue, &self.options.abilities)?, bisects)
    }

    fn standing(&self, thread: &Thread, bisects: bool) -> Result<String> {
        Ok(match self.hunt_from(thread, bisects)? {
            (_, Some(mut answer)) if self.may_say(&Said::of(&answer), &self.decisions()?)? => {
                // A number would name an issue of this repository.
                answer.duplicates.retain(|_| Some(&thread.repository) == self.home());
                comment(&answer)
            }
            (_, Some(answer)) if answer.standing == Standing::Unknown => {
                "This could not be judged on the watched release.".into()
            }
            (_, Some(_)) => "The answer is held back until a maintainer says `/kinfuzz approve`.".into(),
            (hunt, None) => format!("This could not be judged: {}.", prose(&hunt.detail.unwrap_or_default())),
        })
    }

    fn hunt_on_order(&self, thread: &Thread) -> Result<String> {
        let (hunt, _) = self.hunt_from(thread, false)?;
        let reason = hunt.reason.as_deref().map(|reason| format!(" ({})", code(reason))).unwrap_or_default();
        let mut lead = format!("The report is **{}**{reason}.\n", hunt.status);
        // What a reproduced report shows may be held back.
        let is_open = hunt.status == Status::Inconclusive && hunt.findings.is_empty();
        let detail = hunt.detail.clone().filter(|_| is_open).map(|detail| ("what happened", detail));
        lead.extend(
            detail.into_iter().chain(hunt.notes()).map(|(name, words)| format!("\n- {name}: {}", prose(&words))),
        );
        lead.extend(
            hunt.output
                .as_deref()
                .filter(|_| is_open)
                .map(|output| format!("\n\nIt printed:\n\n{}", fenced(output, "text"))),
        );
        self.listing(lead.trim_end(), &hunt.findings)
    }

    fn fuzz(&self, api: &str) -> Result<String> {
        let framework = Framework::of_api(api).ok_or_else(|| Mistake("That is no framework's API.".into()))?;
        self.config.publish.check_held_are_kept().map_err(|BadInput(cause)| Mistake(prose(&cause)))?;
        let target = Target { api: vec![format!("*{}*", leaf(api).trim_matches('_'))], ..self.target_for(framework)? };
        let plan = Plan::of(self.config.fuzz.command_time);
        let (release, (findings, summary)) = self.sessions.hunting(&target, |hunter| {
            hunter.index.catalogue.named_by_user(api).map_err(|BadInput(cause)| Mistake(prose(&cause)))?;
            Ok((hunter.lab.release.to_string(), fuzz::campaign(hunter, self.config.fuzz.siblings, &self.store, plan)?))
        })?;
        let lead = format!("Ran {} tests on {} APIs of {}.", summary.tally.tests, summary.apis_tested, prose(&release));
        self.listing(&lead, &findings.into_iter().map(|finding| finding.id).collect::<Vec<_>>())
    }

    fn listing(&self, lead: &str, ids: &[String]) -> Result<String> {
        let (listed, held) = self.listed(ids.iter())?;
        Ok(post::listing(lead, &[("Findings", listed)], held))
    }

    /// The findings that may be named, the gravest first, and how many may not.
    pub(super) fn listed<'i>(&self, ids: impl Iterator<Item = &'i String>) -> Result<(Vec<Listed>, usize)> {
        let (decisions, posts, ids) = (self.decisions()?, self.home_posts()?, Vec::from_iter(ids));
        let is_meant = |finding: &Finding| {
            finding.severity != Severity::SetAside
                && finding.ids().any(|id| ids.contains(&id))
                && !finding.is_dismissed()
        };
        let meant: Vec<Finding> = self.store.ranked_findings()?.into_iter().filter(is_meant).collect();
        let open: Vec<Finding> = meant.iter().filter_map(|finding| decisions.public_part(finding)).collect();
        let home =
            |finding: &Finding| posts.iter().find(|post| post.is_home_of(finding)).map(|post| post.thread.number);
        Ok((open.iter().map(|finding| Listed::of(finding, home(finding))).collect(), meant.len() - open.len()))
    }

    fn decide(&self, order: &Order, ruling: Ruling, subject: Option<Subject>) -> Result<Draft> {
        let findings = self.open_findings_of(order, subject.as_slice())?;
        let names = findings.iter().map(|finding| code(&finding.id)).collect::<Vec<_>>().join(", ");
        let text = match ruling {
            Ruling::Duplicate => format!("Marked {names} as a duplicate, which will not be filed again."),
            Ruling::Invalid => format!("Marked {names} as no bug, which will not be filed again."),
            _ => format!("Sending {names} to {}.", code(&self.upstream_for(&findings)?)),
        };
        Ok(ruled(order, &text, ruling, &findings))
    }

    fn upstream_for(&self, findings: &[Finding]) -> Result<String> {
        let [finding] = findings else { bail!(Mistake("There are several findings here; name one.".into())) };
        let in_public = Decisions::load(&self.store, &self.config.publish)?;
        if in_public.public_part(finding).is_none() {
            bail!(Mistake(
                "This may be a memory-safety bug, which belongs in the framework's private security channel. \
                 To post it in public anyway, say `/kinfuzz approve` first."
                    .into()
            ));
        } else if finding.is_dismissed() {
            bail!(Mistake("This finding was dismissed. `/kinfuzz approve` takes that back.".into()));
        }
        let upstream = self.upstream_of(finding).ok_or_else(|| Mistake("`publish.upstream` is not set.".into()))?;
        let has_report = finding.threads().any(|thread| thread.repository == *upstream);
        if let Some(issue) = post::collecting_issue(finding).filter(|_| !has_report) {
            bail!(Mistake(format!(
                "New issues about memory faults from invalid arguments are closed in favour of {issue}, so none is opened. \
                 If these arguments are valid, use the framework's private security channel."
            )));
        }
        Ok(upstream.to_string())
    }

    fn approve(&self, order: &Order, subject: Option<Subject>) -> Result<Draft> {
        let subject = subject.unwrap_or_else(|| Subject::Issue(order.thread.to_string()));
        let report = if let Subject::Issue(issue) = &subject { Some(order.named(issue)) } else { None };
        let subjects = [subject];
        // A held finding does not travel in a public export, so it may have to be found again.
        if let Some(report) =
            report.as_ref().filter(|_| self.findings_of(order, &subjects).is_ok_and(|it| it.is_empty()))
        {
            let before = self.hunted_script(report)?;
            self.hunt_on_order(report)?;
            if before.is_some() && before != self.hunted_script(report)? {
                bail!(Mistake("The report's script has changed. Read it, and then approve it again.".into()));
            }
        }
        let findings = self.findings_of(order, &subjects)?;
        if findings.is_empty() {
            bail!(Mistake("No finding is known for that.".into()));
        }
        let names = findings.iter().map(|finding| code(&finding.id)).collect::<Vec<_>>().join(", ");
        Ok(ruled(order, &format!("Approved {names} for publication."), Ruling::Approve, &findings))
    }
}

fn ruled(order: &Order, text: &str, ruling: Ruling, findings: &[Finding]) -> Draft {
    let mut draft = order.reply(text);
    let ids = findings.iter().flat_map(Finding::ids).cloned().collect();
    let scripts = findings.iter().flat_map(Finding::each_observation).map(script_digest);
    let scripts = (ruling == Ruling::Approve).then(|| scripts.collect());
    draft.marker.decision = Some(Decision { ruling, ids, scripts, time: order.time, note: None });
    draft
}
