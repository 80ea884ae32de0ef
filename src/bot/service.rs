//! The long-running bot. One thread watches, so that commands are seen while another runs jobs.

use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{Bot, http};
use crate::error::Interrupted;
use crate::interrupt;

const GLANCE: Duration = Duration::from_millis(100);

/// Logs a fault. Returns whether there was none.
fn survived(result: &Result<()>) -> bool {
    if let Some(error) = result.as_ref().err().filter(|error| !error.is::<Interrupted>()) {
        tracing::error!("{error:#}");
    }
    result.is_ok()
}

impl Bot<'_> {
    /// Runs until a signal comes. A job that it cuts short stays in the queue.
    pub(crate) fn serve(&self, address: SocketAddr) -> Result<()> {
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        // A bad token is told now, and not only in a log.
        self.sync()?;
        let key = self.store.announce(listener.local_addr()?)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let site =
            http::Site { store: self.store.clone(), meter: self.meter.clone(), config: self.config.clone(), key };
        let (polled, polls) = mpsc::sync_channel(1);
        let served = std::thread::scope(|scope| {
            let server = scope.spawn(|| site.serve(listener));
            scope.spawn(move || self.keep_watching(&polled));
            self.keep_working(&polls);
            server.join().expect("the server does not panic")
        });
        self.store.withdraw();
        served
    }

    fn keep_watching(&self, polled: &mpsc::SyncSender<()>) {
        loop {
            let result = self.read_home().and_then(|()| self.watch(None));
            survived(&result);
            self.meter.note_poll(result.err().map(|error| format!("{error:#}")));
            self.meter.set_traffic(self.github.traffic());
            let _ = polled.try_send(());
            if interrupt::sleep(self.config.serve.interval).is_err() {
                return;
            }
        }
    }

    fn keep_working(&self, polls: &mpsc::Receiver<()>) {
        while interrupt::check().is_ok() {
            if polls.recv_timeout(GLANCE).is_err() {
                continue;
            }
            // With a long queue, findings still go out once an interval.
            let (mut is_sound, mut is_idle) = (true, false);
            while is_sound && !is_idle {
                let until = Instant::now() + self.config.serve.interval;
                is_sound = survived(&self.work("", Some(until)));
                is_idle = Instant::now() < until;
                survived(&self.publish());
            }
            self.sessions.close();
        }
    }
}
