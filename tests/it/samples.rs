//! Made-up findings, for the tests that need no framework.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::Desk;

/// As an export holds it. `symptom` is one that the survival witness sees.
pub(crate) fn finding(symptom: Value, source: &str, apis: &[&str]) -> Value {
    let seen = json!({"release": "torch 2.5.1", "build": "abc", "device": "cpu", "driver": null, "time": "2025-01-01T00:00:00Z"});
    let affected = |api: &&str| json!({"api": api, "reproducer": format!("import torch\n{api}()\n"), "reliability": {"shown": 2, "runs": 2}, "history": [seen]});
    json!({
        "id": format!("{:.10x}", Sha256::digest(format!("{symptom}{}", apis[0]))), "framework": "torch", "witness": "survival",
        "severity": if symptom == "memory_fault" { "critical" } else { "high" }, "symptom": symptom,
        "expected": "A result or an error.", "reports": [source], "affected": apis.iter().map(affected).collect::<Value>(),
    })
}

/// One that is grave enough to publish, and is not held back.
pub(crate) fn crash(source: &str, apis: &[&str]) -> Value {
    finding(json!({"signal": "SIGFPE"}), source, apis)
}

pub(crate) fn memory_fault(source: &str, apis: &[&str]) -> Value {
    finding(json!("memory_fault"), source, apis)
}

pub(crate) fn id(finding: &Value) -> &str {
    finding["id"].as_str().unwrap()
}

/// A line of an export.
pub(crate) fn note(key: &str, body: Value) -> String {
    format!("{}\n", json!({"format": 1, "note": key, "time": "2025-01-01T00:00:00Z", "body": body}))
}

impl Desk {
    pub(crate) fn hold(&self, findings: &[Value]) -> &Self {
        let lines = findings.iter().map(|finding| format!("{}\n", json!({"format": 1, "body": finding})));
        self.write("given.jsonl", lines.collect::<String>()).run("import given.jsonl").exits(0);
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn lose_state(&self) {
        std::fs::remove_dir_all(self.path(".kinfuzz")).unwrap();
    }
}
