//! What the service answers over HTTP.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::Decisions;
use super::health::Duty;
use super::meter::Meter;
use crate::config::Config;
use crate::interrupt;
use crate::present::page;
use crate::present::report::Contents;
use crate::store::{Redaction, Store};
use crate::text::plain;

/// Beyond this the oldest is closed, so that idle clients cannot keep out a health check.
const MOST_CONNECTIONS: usize = 128;
const HEADER_TIME: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(100);
const TEXT: &str = "text/plain; charset=utf-8";

type Answer = (StatusCode, &'static str, Bytes);

/// The last answer on one path, and when it was finished. Its lock lets one request at a time make another.
type Latest = Arc<Mutex<Option<(Instant, Answer)>>>;

pub(super) struct Site {
    store: Arc<Store>,
    meter: Arc<Meter>,
    config: Config,
    /// What a reader of `/export` must show.
    key: String,
    latest: [Latest; 4],
}

impl Site {
    pub(super) fn new(store: Arc<Store>, meter: Arc<Meter>, config: Config, key: String) -> Self {
        Self { store, meter, config, key, latest: Default::default() }
    }

    /// Runs until a signal comes.
    pub(super) fn serve(self, listener: TcpListener) -> Result<()> {
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(Arc::new(self).accept(listener));
        runtime.shutdown_timeout(GLANCE);
        served
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) -> Result<()> {
        let (listener, mut open) = (tokio::net::TcpListener::from_std(listener)?, VecDeque::<JoinHandle<_>>::new());
        while interrupt::check().is_ok() {
            let stream = match tokio::time::timeout(GLANCE, listener.accept()).await {
                Ok(Ok((stream, _))) => stream,
                Ok(Err(_)) => {
                    tokio::time::sleep(GLANCE).await;
                    continue;
                }
                Err(_) => continue,
            };
            open.retain(|connection| !connection.is_finished());
            if open.len() == MOST_CONNECTIONS {
                open.pop_front().inspect(JoinHandle::abort);
            }
            let site = self.clone();
            let service = hyper::service::service_fn(move |request| site.clone().respond(request));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
            open.push_back(tokio::spawn(http.serve_connection(TokioIo::new(stream), service)));
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let refusal = |status, words: &'static str| (status, TEXT, words.into());
        let (status, kind, body) = match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => refusal(StatusCode::METHOD_NOT_ALLOWED, ""),
            "/" => self.shared(0, Self::page).await,
            "/healthz" => self.shared(1, Self::health).await,
            "/metrics" => self.shared(2, Self::metrics).await,
            "/export" if self.has_key(request.headers()) => self.shared(3, Self::export).await,
            "/export" => refusal(StatusCode::UNAUTHORIZED, "use `kinfuzz export` with this service's --state\n"),
            _ => refusal(StatusCode::NOT_FOUND, ""),
        };
        let response = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
        Ok(response.body(Full::new(body)).expect("a valid header"))
    }

    /// Makes the answer off the server's thread, once for all requests that come meanwhile.
    async fn shared(self: Arc<Self>, slot: usize, make: fn(&Self) -> Result<Answer>) -> Answer {
        let (asked, mut latest) = (Instant::now(), self.latest[slot].clone().lock_owned().await);
        if let Some((_, answer)) = latest.as_ref().filter(|(finished, _)| *finished > asked) {
            return answer.clone();
        }
        // The lock goes along, so that a client that hangs up does not free it.
        let made = tokio::task::spawn_blocking(move || {
            *latest = None;
            make(&self).map(|answer| latest.insert((Instant::now(), answer)).1.clone())
        });
        let made = made.await.map_err(Into::into).and_then(|made| made);
        made.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, TEXT, format!("{error:#}\n").into()))
    }

    fn has_key(&self, headers: &HeaderMap) -> bool {
        // Comparing digests takes the same time however much of the key is right.
        let shown = headers.get(header::AUTHORIZATION).map(|value| Sha256::digest(value.as_bytes()));
        shown == Some(Sha256::digest(format!("Bearer {}", self.key)))
    }

    fn health(&self) -> Result<Answer> {
        let (health, totals) = (&self.meter.health, self.meter.totals(&self.store)?);
        let overdue = |duty: Duty| Some(format!("{} is overdue: {}", duty.name(), health.overdue(duty, &self.config)?));
        let mut lines: Vec<String> = Duty::ALL.into_iter().filter_map(overdue).collect();
        let status = if lines.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        lines.extend(lines.is_empty().then(|| "ok".to_owned()));
        lines.extend(Duty::ALL.map(|duty| match health.succeeded(duty) {
            Some(time) => format!("{} last succeeded at {time:.0}", duty.name()),
            None => format!("{} has not succeeded yet", duty.name()),
        }));
        lines.push(format!("the oldest of {} jobs has waited {} s", totals.jobs_waiting, totals.oldest_job_seconds));
        Ok((status, TEXT, lines.iter().map(|line| plain::line(line) + "\n").collect::<String>().into()))
    }

    fn metrics(&self) -> Result<Answer> {
        Ok((StatusCode::OK, "text/plain; version=0.0.4", self.meter.exposition(&self.store)?.into()))
    }

    fn page(&self) -> Result<Answer> {
        let held = Decisions::load(&self.store, &self.config.publish)?.redaction(&self.store)?;
        let mut html = Vec::new();
        page::html(&Contents::of(&self.store, held)?, &mut html)?;
        Ok((StatusCode::OK, "text/html; charset=utf-8", html.into()))
    }

    fn export(&self) -> Result<Answer> {
        let mut lines = Vec::new();
        self.store.export(&mut lines, &Redaction::default(), false, super::check_note)?;
        Ok((StatusCode::OK, "application/jsonl", lines.into()))
    }
}
