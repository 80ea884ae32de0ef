//! Who a request is sent as: a token, an App's installation, or nobody.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::{Result, bail};
use octocrab::Octocrab;
use sha2::{Digest, Sha256};

use crate::config::{AppConfig, GitHubConfig};
use crate::error::BadInput;

const TOKEN_VARIABLES: [&str; 3] = ["KINFUZZ_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"];
const KEY_VARIABLE: &str = "KINFUZZ_APP_KEY";

pub(super) enum Credentials {
    None,
    Token { sender: Octocrab, fingerprint: String },
    App { sender: Octocrab, id: u64, installations: Mutex<HashMap<String, Octocrab>> },
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Credentials {
    /// Also returns a sender without any.
    pub(crate) fn find(config: &GitHubConfig, base: &str, http: &reqwest::Client) -> Result<(Self, Octocrab)> {
        let builder = || Octocrab::builder().base_uri(base);
        let anonymous = builder()?.build_with_reqwest(http.clone())?;
        let credentials = if let Some(app) = &config.app {
            let sender = builder()?.app(app.id.into(), key(app)?).build_with_reqwest(http.clone())?;
            Self::App { sender, id: app.id, installations: Mutex::default() }
        } else if let Some((name, token)) = TOKEN_VARIABLES.iter().find_map(|name| Some((name, variable(name)?))) {
            if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                bail!(BadInput(format!("{name} holds characters that no token has")));
            }
            let fingerprint = format!("{:.12x}", Sha256::digest(&token));
            Self::Token { sender: builder()?.personal_token(token).build_with_reqwest(http.clone())?, fingerprint }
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
