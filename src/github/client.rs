//! Sends one request: waits out rate limits, follows redirects, and repeats only what is safe to.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use http::{HeaderMap, Method};
use http_body_util::BodyExt;
use jiff::Timestamp;
use octocrab::Octocrab;
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::credentials::Credentials;
use super::error::{Error, Quota};
use crate::config::GitHubConfig;
use crate::error::BadInput;
use crate::file::MOST_FILE_BYTES;
use crate::{interrupt, pattern};

const PUBLIC_API: &str = "https://api.github.com";
const MOST_ATTEMPTS: u32 = 5;
/// For a limit that names no time; it doubles with each attempt.
const FIRST_WAIT_SECONDS: i64 = 60;

pub(crate) struct GitHub {
    pub(super) config: GitHubConfig,
    pub(super) credentials: Credentials,
    pub(super) anonymous: Octocrab,
    base: String,
    http: reqwest::Client,
    /// When each kind of quota may be used again.
    blocked: Mutex<HashMap<Quota, Timestamp>>,
    last_write: Mutex<Option<Instant>>,
    requests: AtomicU64,
    unchanged: AtomicU64,
    runtime: tokio::runtime::Runtime,
}

#[derive(Clone, Default)]
pub(super) struct Call {
    pub method: Method,
    /// With its query, and without the base.
    pub path: String,
    /// The request that led here. A later page or a redirect names its repository only by number.
    pub first_path: Option<String>,
    pub body: Option<Json>,
    pub etag: Option<String>,
    pub is_anonymous: bool,
}

pub(super) struct Answer {
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Call {
    pub(crate) fn get(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// The same request, for a page that GitHub has named.
    pub(super) fn continued(self, path: String) -> Self {
        Self { first_path: self.first_path.or(Some(self.path)), path, ..self }
    }

    fn quota(&self) -> Quota {
        match self.is_anonymous {
            true => Quota::Anonymous,
            false if self.path.starts_with("/search/") => Quota::Search,
            false => Quota::Core,
        }
    }
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).context("cannot read GitHub's answer; check `github.api_url`")
    }

    fn message(&self) -> String {
        let body = self.json::<Json>().unwrap_or_default();
        let parts = [&body["message"], &body["errors"][0]["message"]];
        format!("{:.300}", parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(": "))
    }

    /// When its quota is back, if it is used up.
    fn limit(&self, attempt: u32) -> Option<Timestamp> {
        let number = |name| self.header(name)?.parse::<i64>().ok();
        let after = |seconds: i64| Timestamp::from_second(Timestamp::now().as_second() + 1 + seconds.clamp(0, 86_400));
        if let Some(seconds) = number("retry-after").filter(|_| self.status >= 400) {
            after(seconds).ok()
        } else if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
            after(reset.saturating_sub(Timestamp::now().as_second())).ok()
        } else if self.status == 429 || (self.status == 403 && self.message().contains("rate limit")) {
            after(FIRST_WAIT_SECONDS << attempt).ok()
        } else {
            None
        }
    }
}

impl GitHub {
    pub(crate) fn open(config: &GitHubConfig) -> Result<Self> {
        let given = config.api_url.clone().or(std::env::var("GITHUB_API_URL").ok()).filter(|url| !url.is_empty());
        let base = given.as_deref().unwrap_or(PUBLIC_API).trim_end_matches('/').to_owned();
        if !pattern!(r"^https?://[\w.:\[\]-]+(/[\w./-]*)?$").is_match(&base) {
            bail!(BadInput(format!("`{base}` is no API address, such as https://github.example/api/v3")));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        crate::tls::install();
        // A redirect could take the token elsewhere, and a request that is sent again could post twice.
        let http =
            reqwest::Client::builder().redirect(Policy::none()).retry(reqwest::retry::never()).user_agent("kinfuzz");
        let is_loopback = pattern!(r"^\w+://(localhost|127\.[\d.]+|\[::1\])(:|/|$)").is_match(&base);
        let http = if is_loopback { http.no_proxy() } else { http }.build()?;
        let (credentials, anonymous) = runtime.block_on(async { Credentials::find(config, &base, &http) })?;
        Ok(Self {
            config: config.clone(),
            credentials,
            anonymous,
            base,
            http,
            blocked: Mutex::default(),
            last_write: Mutex::default(),
            requests: AtomicU64::default(),
            unchanged: AtomicU64::default(),
            runtime,
        })
    }

    /// Whether `url` is a page of the server that this client asks.
    pub(crate) fn serves(&self, url: &str) -> bool {
        let host = |url: &str| Some(pattern!(r"://(?:www\.|api\.)?([^/]+)").captures(url)?[1].to_lowercase());
        host(url) == host(&self.base)
    }

    /// The requests so far, and those of them that cost no quota since nothing had changed.
    pub(crate) fn traffic(&self) -> (u64, u64) {
        (self.requests.load(Relaxed), self.unchanged.load(Relaxed))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Call::get(path))?.json()
    }

    pub(super) fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: Json) -> Result<T> {
        self.send(Call { method, body: Some(body), ..Call::get(path) })?.json()
    }

    /// The path of a URL that GitHub gave. Its host is dropped, so that the token goes nowhere else.
    pub(super) fn path_of(&self, url: &str) -> String {
        let path = |url| pattern!(r"^https?://[^/]+").replace(url, "").into_owned();
        let (full, prefix) = (path(url), path(&self.base));
        format!("/{}", full.strip_prefix(&prefix).unwrap_or(&full).trim_start_matches('/'))
    }

    pub(super) fn send(&self, mut call: Call) -> Result<Answer> {
        let mut attempt = 0;
        loop {
            self.wait_for_turn(&call)?;
            let is_last = attempt + 1 == MOST_ATTEMPTS;
            let cause = match self.exchange(&call)? {
                Ok(answer) => {
                    let limit = answer.limit(attempt);
                    self.blocked.lock().expect("no holder panics").extend(limit.map(|until| (call.quota(), until)));
                    let is_followed = answer.status >= 307 || call.method == Method::GET;
                    match (answer.status, limit, answer.header("location")) {
                        (200..=299 | 304, ..) => return Ok(answer),
                        (403 | 429, Some(until), _) if is_last => bail!(Error::RateLimited(until, call.quota())),
                        (403 | 429, Some(_), _) => None,
                        (301 | 302 | 307 | 308, _, Some(url)) if is_followed && !is_last => {
                            call = call.continued(self.path_of(url));
                            None
                        }
                        (500.., ..) => Some(format!("status {}", answer.status)),
                        (status, ..) => bail!(Error::refused(&call.method, &call.path, status, answer.message())),
                    }
                }
                Err(cause) => Some(cause),
            };
            if let Some(cause) = cause {
                if is_last || call.method == Method::POST {
                    let path = call.path.split('?').next().unwrap_or_default();
                    bail!(Error::Unanswered { request: format!("{} {}{path}", call.method, self.base), cause });
                }
                interrupt::sleep(self.config.pause * (1 << attempt))?;
            }
            attempt += 1;
        }
    }

    /// A gist's raw file, asked for without the token. `None` if it is refused, elsewhere or too large.
    pub(super) fn download(&self, url: &str) -> Result<Option<Vec<u8>>> {
        if !url.starts_with("https://gist.githubusercontent.com/") && !self.serves(url) {
            return Ok(None);
        }
        let download = async {
            let (mut answer, mut bytes) = (self.http.get(url).timeout(self.config.timeout).send().await?, Vec::new());
            if answer.status().is_server_error() || answer.status() == 429 {
                answer.error_for_status_ref()?;
            }
            while let Some(chunk) = answer.chunk().await?.filter(|_| bytes.len() as u64 <= MOST_FILE_BYTES) {
                bytes.extend(chunk);
            }
            Ok((answer.status().is_success() && bytes.len() as u64 <= MOST_FILE_BYTES).then_some(bytes))
        };
        let unanswered = |error: reqwest::Error| Error::Unanswered {
            request: "GET a gist's file".into(),
            cause: anyhow::Error::new(error).root_cause().to_string(),
        };
        Ok(self.runtime.block_on(download).map_err(unanswered)?)
    }

    fn wait_for_turn(&self, call: &Call) -> Result<()> {
        interrupt::check()?;
        let until = self.blocked.lock().expect("no holder panics").get(&call.quota()).copied();
        if let Some((until, Ok(wait))) = until.map(|until| (until, Timestamp::now().duration_until(until).try_into())) {
            if wait > self.config.patience || call.is_anonymous {
                bail!(Error::RateLimited(until, call.quota()));
            }
            tracing::info!("waiting until {until:.0} for GitHub's rate limit");
            interrupt::sleep(wait)?;
        }
        if call.method != Method::GET {
            let mut last = self.last_write.lock().expect("no holder panics");
            interrupt::sleep(last.map_or(Duration::ZERO, |last| self.config.pause.saturating_sub(last.elapsed())))?;
            *last = Some(Instant::now());
        }
        Ok(())
    }

    /// The inner error is a request that got no answer.
    fn exchange(&self, call: &Call) -> Result<Result<Answer, String>> {
        let sender = self.sender(call)?;
        let mut request = http::Request::builder().method(call.method.clone()).uri(&call.path);
        request = request.header("accept", "application/vnd.github+json");
        if let Some(etag) = &call.etag {
            request = request.header("if-none-match", etag);
        }
        let request = sender.build_request(request, call.body.as_ref())?;
        let exchange = async {
            let (parts, body) = sender.execute(request).await?.into_parts();
            let body = body.collect().await?.to_bytes().into();
            Ok::<_, octocrab::Error>(Answer { status: parts.status.as_u16(), headers: parts.headers, body })
        };
        self.requests.fetch_add(1, Relaxed);
        Ok(match self.runtime.block_on(async { tokio::time::timeout(self.config.timeout, exchange).await }) {
            Ok(Ok(answer)) => {
                tracing::debug!(method = %call.method, path = call.path, status = answer.status, "GitHub");
                self.unchanged.fetch_add(u64::from(answer.status == 304), Relaxed);
                Ok(answer)
            }
            // It was asking for an installation's token.
            Ok(Err(octocrab::Error::GitHub { source, .. })) if source.status_code.is_client_error() => {
                bail!("GitHub gave the App no token: {}; check `github.app` and its installation", source.message)
            }
            Ok(Err(error)) => Err(anyhow::Error::new(error).root_cause().to_string()),
            Err(_) => Err(format!("nothing came within {:?}", self.config.timeout)),
        })
    }
}
