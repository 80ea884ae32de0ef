//! How a request fails, and what the operator can do about it.

use http::Method;
use jiff::Timestamp;

pub(crate) const TURN_ON_ISSUES: &str = "turn on Issues under the repository's Settings, General, Features";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Quota {
    Core,
    Search,
    Anonymous,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request was not carried out, and would not be if it were sent again.
    #[error("GitHub refused {request} ({status}: {message}){advice}")]
    Refused { request: String, status: u16, message: String, advice: String },
    #[error("GitHub's rate limit is used up until {0:.0}; nothing is lost, and the next run goes on")]
    RateLimited(Timestamp, Quota),
    /// A write may have been carried out all the same.
    #[error("GitHub gave no answer to {request}: {cause}")]
    Unanswered { request: String, cause: String },
}

impl Error {
    pub(super) fn refused(method: &Method, path: &str, status: u16, message: String) -> Self {
        let path = path.split('?').next().unwrap_or(path);
        let level = if method == Method::GET { "read" } else { "write" };
        let permission = match path {
            _ if path.contains("/check-runs") => "checks",
            _ if path.contains("/pulls") => "pull-requests",
            _ if path.contains("/issues") => "issues",
            _ if path.contains("/releases") || path.ends_with("/activity") => "contents",
            _ => "metadata",
        };
        let also = if path.ends_with("/comments") && level == "write" { " and `pull-requests: write`" } else { "" };
        let grant = format!("grant the token or App `{permission}: {level}`{also} on that repository");
        let advice = match status {
            401 => "; set GITHUB_TOKEN to a valid token, or check `github.app` and its key".to_owned(),
            403 if message.contains("locked") => String::new(),
            403 => format!("; {grant}"),
            404 => format!("; check the name, and {grant}"),
            410 if path.ends_with("/issues") => format!("; {TURN_ON_ISSUES}"),
            _ => String::new(),
        };
        Self::Refused { request: format!("{method} {path}"), status, message, advice }
    }

    /// The status, if `error` refuses this very request. A bad token says nothing about that.
    pub(crate) fn status(error: &anyhow::Error) -> Option<u16> {
        match error.downcast_ref() {
            Some(Self::Refused { status, .. }) => Some(*status).filter(|status| *status != 401),
            _ => None,
        }
    }

    /// Whether the request may have been carried out.
    pub(crate) fn is_unanswered(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Unanswered { .. }))
    }

    /// Whether GitHub is in trouble or has had enough, so that waiting may help.
    pub(crate) fn is_passing(error: &anyhow::Error) -> bool {
        error.is::<Self>() && Self::status(error).is_none()
    }

    /// Whether every other request would fail too.
    pub(crate) fn stops_all(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::RateLimited(_, Quota::Core) | Self::Refused { status: 401, .. }))
    }

    /// Whether the issue or comment was deleted, moved or locked.
    pub(crate) fn is_gone(error: &anyhow::Error) -> bool {
        match error.downcast_ref() {
            Some(Self::Refused { status: 403, message, .. }) => message.contains("locked"),
            _ => matches!(Self::status(error), Some(301 | 404 | 410)),
        }
    }
}

/// `None` in place of the error that a missing thing gives.
pub(super) fn unless_gone<T>(result: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if Error::is_gone(&error) => Ok(None),
        other => other.map(Some),
    }
}
