//! A command as it waits in the queue.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::digest;
use crate::model::Thread;

/// One command in one comment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Order {
    pub thread: Thread,
    pub comment: u64,
    pub author: String,
    pub line: String,
    pub time: Timestamp,
    /// Its author may write here.
    pub is_admitted: bool,
}

impl Order {
    /// The same after an edit that leaves this command as it is, so that only new ones run.
    pub(crate) fn name(&self) -> String {
        format!("{}{}", Self::prefix(self.comment), digest(&self.line))
    }

    pub(crate) fn prefix(comment: u64) -> String {
        format!("{comment:020}/")
    }

    pub(crate) fn reply_key(&self) -> String {
        format!("reply/{}/{}", self.comment, digest(&self.line))
    }
}
