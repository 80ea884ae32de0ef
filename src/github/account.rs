//! Who the requests are sent as.

use anyhow::{Context, Result, bail};
use octocrab::Octocrab;
use serde::Deserialize;

use super::client::{Call, GitHub};
use super::credentials::{Credentials, variable};
use super::error::{Error, unless_gone};
use crate::pattern;

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

impl GitHub {
    /// Tells one set of credentials from another, without giving them away.
    pub(crate) fn fingerprint(&self) -> Option<String> {
        match &self.credentials {
            Credentials::None => None,
            Credentials::Token { fingerprint, .. } => Some(fingerprint.clone()),
            Credentials::App { id, .. } => Some(format!("app{id}")),
        }
    }

    /// The author of what is posted.
    pub(crate) fn login(&self) -> Result<String> {
        let field = |path: &str, name: &str| -> Result<String> {
            Ok(self.get::<serde_json::Value>(path)?[name].as_str().context("GitHub named no account")?.to_owned())
        };
        match &self.credentials {
            Credentials::None => bail!("posting needs credentials; set GITHUB_TOKEN, or configure `github.app`"),
            Credentials::App { .. } => Ok(format!("{}[bot]", field("/app", "slug")?)),
            Credentials::Token { .. } => match field("/user", "login") {
                // An installation's token cannot ask who it is.
                Err(error) if Error::status(&error) == Some(403) => {
                    match (&self.config.login, variable("GITHUB_ACTIONS")) {
                        (Some(login), _) => Ok(login.clone()),
                        (None, Some(_)) => Ok("github-actions[bot]".to_owned()),
                        (None, None) => bail!("this token cannot ask for its own account; name it in `github.login`"),
                    }
                }
                login => login,
            },
        }
    }

    pub(super) fn sender(&self, Call { path, first_path, is_anonymous, .. }: &Call) -> Result<Octocrab> {
        let path = first_path.as_ref().unwrap_or(path);
        let (app, installations) = match &self.credentials {
            _ if *is_anonymous => return Ok(self.anonymous.clone()),
            Credentials::None => return Ok(self.anonymous.clone()),
            Credentials::Token { sender, .. } => return Ok(sender.clone()),
            Credentials::App { sender, installations, .. } => (sender, installations),
        };
        if pattern!(r"^/app\b|^/repos/[^/]+/[^/]+/installation$").is_match(path) {
            return Ok(app.clone());
        }
        let named = pattern!(r"^/repos/([^/]+/[^/?]+)|q=repo%3A([^%]+%2F[^%]+)").captures(path);
        let repository = named.and_then(|found| Some(found.get(1).or(found.get(2))?.as_str().replace("%2F", "/")));
        let repository = repository.unwrap_or_default();
        if let Some(known) = installations.lock().expect("no holder panics").get(&repository) {
            return Ok(known.clone());
        }
        let own = (!repository.is_empty()).then(|| unless_gone(self.get(&format!("/repos/{repository}/installation"))));
        // Any installation may read a public repository.
        let Installation { id } = match own.transpose()?.flatten() {
            Some(installation) => installation,
            None => self
                .get::<Vec<Installation>>("/app/installations")?
                .into_iter()
                .next()
                .context("the App is installed nowhere; install it on the repository that it should post to")?,
        };
        let sender = app.installation(id.into())?;
        installations.lock().expect("no holder panics").insert(repository, sender.clone());
        Ok(sender)
    }
}
