//! GitHub's REST API, as plain blocking calls. The only module that knows octocrab.

mod account;
mod client;
mod credentials;
mod endpoints;
mod error;
mod feed;
mod reports;
mod types;

pub(crate) use client::GitHub;
pub(crate) use endpoints::percent_encoded;
pub(crate) use error::{Error, TURN_ON_ISSUES};
pub(crate) use feed::Cursor;
pub(crate) use types::{About, Comment, GitTag, Issue, Pull, Tag, User};
