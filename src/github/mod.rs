//! GitHub's REST API, as plain blocking calls. The only module that knows octocrab.

mod client;
mod credentials;
mod endpoints;
mod error;
mod feed;
mod reports;
mod types;

pub use client::GitHub;
pub use endpoints::percent_encoded;
pub use error::Error;
pub use feed::{Cursor, Dated};
pub use types::{Comment, Issue, Pull, Tag, User};
