//! Made-up findings, for the tests that need no framework.

use kinfuzz::model::{Affected, Finding, Framework, Reliability, Sighting, Symptom};

use crate::support::Desk;

pub fn finding(symptom: Symptom, source: &str, apis: &[&str]) -> Finding {
    let seen = Sighting {
        release: "torch 2.5.1".into(),
        build: "abc".into(),
        device: "cpu".into(),
        driver: None,
        time: "2025-01-01T00:00:00Z".into(),
        clean: false,
    };
    let affected = |api: &&str| Affected {
        api: (*api).into(),
        reproducer: format!("import torch\n{api}()\n"),
        reliability: Reliability { shown: 2, runs: 2 },
        history: vec![seen.clone()],
        ..Affected::default()
    };
    Finding::new(Framework::Torch, symptom, apis[0], source, apis.iter().map(affected).collect())
}

/// One that is grave enough to publish, and is not held back.
pub fn crash(source: &str, apis: &[&str]) -> Finding {
    finding(Symptom::Signal("SIGFPE".into()), source, apis)
}

impl Desk {
    pub fn hold(&self, findings: &[Finding]) -> &Self {
        kinfuzz::store::write_findings(findings, std::fs::File::create(self.path("given.jsonl")).unwrap()).unwrap();
        self.run("import given.jsonl").exits(0);
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn lose_state(&self) {
        std::fs::remove_dir_all(self.path(".kinfuzz")).unwrap();
    }
}
