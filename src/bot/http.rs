//! What the service answers over HTTP.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use sha2::{Digest, Sha256};

use super::Decisions;
use super::meter::Meter;
use crate::config::Config;
use crate::interrupt;
use crate::present::report::Contents;
use crate::store::{Redaction, Store};

/// Polls that must fail in a row before the service counts as unwell.
const PATIENT_POLLS: u32 = 10;

pub(super) struct Site {
    pub store: Arc<Store>,
    pub meter: Arc<Meter>,
    pub config: Config,
    /// What a reader of `/export` must show.
    pub key: String,
}

impl Site {
    /// Runs until a signal comes.
    pub(crate) fn serve(self, listener: TcpListener) -> Result<()> {
        let routes = Router::new()
            .route("/", get(page))
            .route("/healthz", get(health))
            .route("/metrics", get(metrics))
            .route("/export", get(export))
            .with_state(Arc::new(self));
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future());
            while interrupt::check().is_ok() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        })
    }
}

/// Off the server's thread, so that `/healthz` is answered meanwhile.
async fn slowly<T: IntoResponse + Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work).await.map_err(Into::into).and_then(|result| result) {
        Ok(answer) => answer.into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")).into_response(),
    }
}

async fn health(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.meter.lasting_fault(PATIENT_POLLS * site.config.serve.interval) {
        Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
        None => (StatusCode::OK, "ok\n".to_owned()),
    }
}

async fn metrics(State(site): State<Arc<Site>>) -> Response {
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4")];
    slowly(move || Ok((kind, site.meter.totals(&site.store).exposition()))).await
}

async fn page(State(site): State<Arc<Site>>) -> Response {
    slowly(move || {
        let decisions = Decisions::load(&site.store, &site.config.publish)?;
        let mut page = Vec::new();
        crate::present::page::html(&Contents::of(&site.store, decisions.redaction(&site.store)?)?, &mut page)?;
        Ok(Html(page))
    })
    .await
}

async fn export(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    // Comparing digests takes the same time however much of the key is right.
    let shown = headers.get(header::AUTHORIZATION).map(|value| Sha256::digest(value.as_bytes()));
    if shown != Some(Sha256::digest(format!("Bearer {}", site.key))) {
        return (StatusCode::UNAUTHORIZED, "use `kinfuzz export` with this service's --state\n").into_response();
    }
    slowly(move || {
        let mut lines = Vec::new();
        site.store.export(&mut lines, &Redaction::default(), false, super::check_note)?;
        Ok(lines)
    })
    .await
}
