//! `kinfuzz doctor`

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Shared;
use super::target::Target;
use crate::bot;
use crate::error::Exit;
use crate::lab::{self, checkup};
use crate::store::Store;

#[derive(Args)]
pub(super) struct Doctor {
    #[command(flatten)]
    target: Target,
}

impl Doctor {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let mut exit = Exit::Done;
        let mut report = |check: &str, result: Result<String>| {
            let is_advice = result.as_ref().is_err_and(|error| error.is::<bot::Advice>());
            let (ok, mark) = if is_advice {
                (true, "warn")
            } else if result.is_ok() {
                (true, "ok")
            } else {
                (false, "FAIL")
            };
            if let (Err(error), Exit::Done, false) = (&result, exit, ok) {
                exit = Exit::of(error);
            }
            let detail = result.unwrap_or_else(|error| format!("{error:#}"));
            let row = json!({"check": check, "ok": ok, "warning": is_advice, "detail": detail});
            shared.print(&row, || format!("{mark:4}  {check:13}  {detail}"))
        };
        report("configuration", shared.config().map(|_| "valid".into()))?;
        report("kernel", lab::sandbox::landlock_version().map(|version| format!("Landlock version {version}")))?;
        report("cache", lab::cache::folder().map(|folder| folder.display().to_string()))?;
        let count = if Store::exists(&shared.state) {
            Store::for_reading(&shared.state).and_then(|store| Ok(store.findings()?.len()))
        } else {
            Ok(0)
        };
        report("state", count.map(|count| format!("{count} findings in {}", shared.state.display())))?;
        let config = shared.config().unwrap_or_default();
        if !config.watch.is_empty() || config.publish.repository.is_some() {
            bot::checkup(&config).into_iter().try_for_each(|(check, result)| report(check, result))?;
        }
        if self.target.is_given() {
            match self.target.open(&config) {
                Ok(lab) => checkup::all(&lab).into_iter().try_for_each(|(check, result)| report(&check, result))?,
                Err(error) => report("release", Err(error))?,
            }
        } else {
            crate::progress::tell("add --on or --python to try the sandbox and the devices with a release");
        }
        Ok(exit)
    }
}
