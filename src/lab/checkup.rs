//! Tries a lab's release, sandbox and devices for real.

use anyhow::{Result, ensure};

use super::protocol::Job;
use super::{Lab, run};
use crate::model::Outcome;

/// Each check's name, and what it found or why it failed.
pub(crate) fn all(lab: &Lab) -> Vec<(String, Result<String>)> {
    let server = match lab.server(&lab.release.framework.settings()) {
        Ok(server) => server,
        Err(error) => return vec![("release".into(), Err(error))],
    };
    let outcome = |script: &str| {
        Ok::<_, anyhow::Error>(
            run::run(lab, &server, &Job::script(script), &Default::default(), None, lab.time_limit(false), None)?
                .outcome(),
        )
    };
    let confines = || {
        let outside = tempfile::NamedTempFile::new()?;
        let read = format!("open({:?})", outside.path().display().to_string());
        for (what, script) in [("read your files", read.as_str()), ("open a socket", "import socket; socket.socket()")]
        {
            let refused = matches!(outcome(script)?, Outcome::Raised(error) if error.name == "PermissionError");
            ensure!(refused, "a script can {what}");
        }
        Ok(match outcome("open('/dev/shm/probe', 'x'); __import__('os').remove('/dev/shm/probe')")? {
            Outcome::Returned => "files and sockets are refused".to_owned(),
            _ => "files and sockets are refused; user namespaces are off, so scripts get no shared memory".to_owned(),
        })
    };
    let mut checks = vec![
        (
            "release".to_owned(),
            Ok(format!("{}, build {}, {}", lab.release, lab.release.build, lab.release.python.display())),
        ),
        ("sandbox".to_owned(), confines()),
    ];
    if let Some(sandbox) = &lab.sandbox {
        let more = sandbox.opened(&server.imports).into_iter().map(|path| format!(", {}", path.display()));
        checks.push(("readable".to_owned(), Ok(format!("the system, the interpreter{}", more.collect::<String>()))));
    }
    for device in &lab.options.devices {
        let driver = device.driver().unwrap_or("unknown".into());
        let checked = lab.check_health(&server, device).map(|()| format!("computes; driver {driver}"));
        checks.push((device.to_string(), checked));
    }
    checks
}
