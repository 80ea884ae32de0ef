//! Decides which commands are obeyed, and shows that they have arrived.

use anyhow::Result;
use jiff::Timestamp;

use super::caps::Write;
use super::command::{self, Command};
use super::jobs::DROPPED;
use super::order::Order;
use super::queue::{COMMANDS, Entry, JOBS, Job};
use super::{Bot, Faults, LOOK_BACK};
use crate::error::Interrupted;
use crate::github::Comment;
use crate::model::Repository;

impl Bot<'_> {
    pub(super) fn queue_commands(&self, repository: &Repository, comment: &Comment) -> Result<()> {
        for line in command::lines(&comment.body) {
            let is_stale = comment.updated_at < Timestamp::now() - LOOK_BACK;
            let is_wanted = !is_stale || Command::of(&line).is_ok_and(|command| command.is_lasting());
            let (thread, author) = (repository.thread(comment.number()), comment.user.login.clone());
            let order =
                Order { thread, comment: comment.id, author, line, time: comment.updated_at, is_admitted: false };
            let (key, job) = (order.reply_key(), Job::Command(order));
            let is_wanted = is_wanted && !self.store.has_note(&format!("{DROPPED}{key}"))?;
            if is_wanted && !comment.user.is_bot() && !self.is_queued(&job)? && !self.is_written(&key)? {
                self.enqueue(job)?;
            }
        }
        Ok(())
    }

    /// The waiting commands whose names start with `prefix`.
    pub(super) fn orders(&self, prefix: &str) -> Result<Vec<Order>> {
        let entries: Result<Vec<_>> = self.store.notes::<Entry>(&format!("{JOBS}{COMMANDS}{prefix}")).collect();
        let order = |(_, entry): (String, Entry)| if let Job::Command(order) = entry.job { Some(order) } else { None };
        Ok(entries?.into_iter().filter_map(order).collect())
    }

    pub(super) fn admit_commands(&self, prefix: &str) -> Result<()> {
        let mut faults = Faults::default();
        for order in self.orders(prefix)?.into_iter().filter(|order| !order.is_admitted) {
            match self.attempt(&order.reply_key(), &mut faults, || self.is_to_be_obeyed(&order))? {
                Some(true) => {
                    self.react(&order)?;
                    self.enqueue(Job::Command(Order { is_admitted: true, ..order }))?;
                }
                Some(false) => self.dequeue(&Job::Command(order))?,
                None => {}
            }
        }
        faults.finish()
    }

    fn is_to_be_obeyed(&self, order: &Order) -> Result<bool> {
        if self.is_written(&order.reply_key())? {
            return Ok(false);
        }
        // A stranger gets no answer, or anyone could make the bot talk.
        if order.author.is_empty() || !self.github.may_write(&order.thread.repository, &order.author)? {
            tracing::info!("ignoring a command in {} from someone without write access", order.thread);
            return Ok(false);
        }
        // The answer may be older than what the ledger has read.
        let _posting = self.posting.lock().expect("no holder panics");
        self.read_thread(&order.thread)?;
        Ok(!self.is_written(&order.reply_key())?)
    }

    /// A courtesy, whose failure stops nothing.
    fn react(&self, order: &Order) -> Result<()> {
        let content = if Command::of(&order.line).is_ok() { "eyes" } else { "confused" };
        let react = || self.github.react(&order.thread.repository, order.comment, content);
        match self.may(Write::Reactions)?.then(|| self.counted(Write::Reactions, Timestamp::now(), react)) {
            Some(Err(error)) if error.is::<Interrupted>() => return Err(error),
            Some(Err(error)) => tracing::warn!("cannot react: {error:#}"),
            _ => {}
        }
        Ok(())
    }
}
