//! Who a request is sent as: a token, an App's installation, or nobody.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::client::{Call, GitHub};
use super::error::{Error, unless_gone};
use crate::config::{AppConfig, GitHubConfig};
use crate::error::BadInput;
use crate::pattern;

const TOKEN_VARIABLES: [&str; 3] = ["KINFUZZ_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"];
const KEY_VARIABLE: &str = "KINFUZZ_APP_KEY";

pub(super) enum Credentials {
    None,
    Token { sender: Octocrab, fingerprint: String },
    App { sender: Octocrab, id: u64, installations: Mutex<HashMap<String, Octocrab>> },
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Credentials {
    /// Also returns a sender without any.
    pub(crate) fn find(config: &GitHubConfig, base: &str) -> Result<(Self, Octocrab)> {
        // octocrab would send a POST again, which can post twice.
        let builder = || Octocrab::builder().add_retry_config(RetryConfig::None).base_uri(base);
        let anonymous = builder()?.build()?;
        let credentials = if let Some(app) = &config.app {
            let sender = builder()?.app(app.id.into(), key(app)?).build()?;
            Self::App { sender, id: app.id, installations: Mutex::default() }
        } else if let Some((name, token)) = TOKEN_VARIABLES.iter().find_map(|name| Some((name, variable(name)?))) {
            if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                bail!(BadInput(format!("{name} holds characters that no token has")));
            }
            let fingerprint = format!("{:.12x}", Sha256::digest(&token));
            Self::Token { sender: builder()?.personal_token(token).build()?, fingerprint }
        } else {
            Self::None
        };
        Ok((credentials, anonymous))
    }
}

fn key(app: &AppConfig) -> Result<jsonwebtoken::EncodingKey, BadInput> {
    let (place, pem) = match (&app.private_key, variable(KEY_VARIABLE)) {
        (_, Some(pem)) => (KEY_VARIABLE.to_owned(), Ok(pem)),
        (Some(path), None) => (path.display().to_string(), std::fs::read_to_string(path)),
        (None, None) => return Err(BadInput(format!("github.app needs `private_key` or {KEY_VARIABLE}"))),
    };
    let pem = pem.map_err(|error| BadInput(format!("{place}: {error}")))?;
    jsonwebtoken::EncodingKey::from_rsa_pem(pem.as_bytes())
        .map_err(|_| BadInput(format!("{place}: not an App's private key in PEM form")))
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

    pub(super) fn sender(&self, Call { path, is_anonymous, .. }: &Call) -> Result<Octocrab> {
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
