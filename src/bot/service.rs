//! The long-running bot. One thread watches, so that commands are seen while another runs jobs.

use std::net::{SocketAddr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::health::Duty;
use super::{Bot, http};
use crate::error::Interrupted;
use crate::interrupt;

const GLANCE: Duration = Duration::from_millis(100);

impl Bot<'_> {
    /// Runs until a signal comes. A job that it cuts short stays in the queue.
    pub(crate) fn serve(&self, address: SocketAddr) -> Result<()> {
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        // A bad token is told now, and not only in a log.
        self.sync()?;
        let key = self.store.announce(listener.local_addr()?)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let site = http::Site::new(self.store.clone(), self.meter.clone(), self.config.clone(), key);
        let (polled, polls) = mpsc::sync_channel(1);
        let served = std::thread::scope(|scope| {
            let server = scope.spawn(|| site.serve(listener));
            scope.spawn(move || self.keep_watching(&polled));
            let worked = self.keep_working(&polls, || !server.is_finished());
            interrupt::set(true);
            server.join().expect("the server does not panic").and(worked)
        });
        self.store.withdraw();
        served
    }

    /// Logs a fault, even a panic over a stranger's text. Returns whether there was none.
    fn survives(&self, duty: Duty, work: impl FnOnce() -> Result<()>) -> bool {
        match catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("kinfuzz panicked"))) {
            Ok(()) => return true,
            Err(error) if error.is::<Interrupted>() => {}
            Err(error) => {
                tracing::error!("{error:#}");
                self.meter.health.fail(duty, format!("{error:#}"));
            }
        }
        false
    }

    fn keep_watching(&self, polled: &mpsc::SyncSender<()>) {
        loop {
            if self.survives(Duty::Watching, || self.sync().and_then(|()| self.watch(None))) {
                self.meter.health.progress(Duty::Watching);
            }
            self.meter.set_traffic(self.github.traffic());
            let _ = polled.try_send(());
            if interrupt::sleep(self.config.serve.interval).is_err() {
                return;
            }
        }
    }

    fn keep_working(&self, polls: &mpsc::Receiver<()>, is_serving: impl Fn() -> bool) -> Result<()> {
        let health = &self.meter.health;
        while interrupt::check().is_ok() && is_serving() {
            match polls.recv_timeout(GLANCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) if interrupt::check().is_ok() => bail!("the watcher has ended"),
                Err(_) => continue,
            }
            // With a long queue, findings still go out once an interval.
            let (mut is_sound, mut is_idle) = (true, false);
            while is_sound && !is_idle {
                let until = Instant::now() + self.config.serve.interval;
                is_sound = self.survives(Duty::Working, || self.work("", Some(until)));
                is_idle = Instant::now() < until;
                if is_sound && !health.is_queue_blocked(|key| self.store.has_note(key).unwrap_or(true)) {
                    health.progress(Duty::Working);
                }
                if self.survives(Duty::Posting, || self.publish()) {
                    health.progress(Duty::Posting);
                }
            }
            self.sessions.close();
        }
        Ok(())
    }
}
