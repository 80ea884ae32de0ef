use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;

use super::hunt::TENSORFLOW_PART;
use crate::support::{Desk, Done, TENSORFLOW, TORCH, cache_in, row_of, wait_until};

const ACTIVATIONS: &str = "--api torch.nn.ReLU6 --api torch.nn.Hardtanh --api torch.nn.Softmax --api torch.det --api torch.logdet --api torch.cumsum --api torch.cumprod";

fn signal(row: &Value, name: &str) -> f64 {
    row["signals"][name].as_f64().unwrap()
}

/// A desk with a cache of its own, for tests that damage or count what is in it.
struct Private(Desk);

impl Private {
    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.0.command(line);
        command.env("KINFUZZ_CACHE", cache_in(&self.0.path("cache")));
        command
    }

    fn run(&self, line: &str) -> Done {
        Done::of(&mut self.command(line))
    }

    fn index(&self, part: &str) -> Option<PathBuf> {
        fs::read_dir(self.0.path("cache").join(part))
            .ok()?
            .flatten()
            .map(|entry| entry.path())
            .find(|path| path.is_dir() && !path.to_string_lossy().ends_with("common"))
    }
}

#[test]
fn native_functions_explain_why_two_torch_apis_are_alike() {
    let desk = Desk::new();
    let summary = desk.run(&format!("index --on {TORCH} {ACTIVATIONS} --json")).exits(0).rows().remove(0);
    assert_eq!(summary["context"], "native");
    assert!(["apis", "apis_invoked", "apis_traced"].iter().all(|count| summary[count] == 7), "{summary}");
    assert!(summary["names_invoked"].as_u64().unwrap() > 7);

    let similar = |api: &str| desk.run(&format!("similar {api} --on {TORCH} {ACTIVATIONS} --json")).exits(0).rows();
    let near = similar("torch.nn.ReLU6");
    assert_eq!(near[0]["api"], "torch.nn.Hardtanh");
    assert!(
        signal(&near[0], "context") > 0.5 && signal(&near[0], "doc") > signal(row_of(&near, "torch.logdet"), "doc"),
        "{near:?}"
    );
    assert!(near[0]["shared_functions"].as_array().unwrap().contains(&"at::native::hardtanh".into()), "{}", near[0]);
    assert_eq!(similar("torch.linalg.det")[0]["api"], "torch.logdet");

    let context = |by: &str| signal(row_of(&similar(&format!("torch.cumsum --by {by}")), "torch.cumprod"), "context");
    assert!(context("context") > context("ungrouped"), "the static analyser groups their kernels");
    desk.run(&format!("similar torch.nn.RelU66 --on {TORCH} {ACTIVATIONS}"))
        .exits(2)
        .complains("did you mean torch.nn.ReLU6");
}

#[test]
fn a_raw_op_is_generated_from_its_definition_and_meets_its_wrapper() {
    let near = Desk::new()
        .run(&format!("similar tensorflow.raw_ops.Gather --on {TENSORFLOW} {TENSORFLOW_PART} --json"))
        .exits(0)
        .rows();
    assert_eq!(near[0]["api"], "tf.gather");
    assert!(signal(&near[0], "context") > 0.0);
}

#[test]
fn a_gradient_op_is_fed_from_its_forward_op_and_the_operator_fallback_says_so() {
    let desk = Desk::new();
    desk.write("kinfuzz.yaml", "index: {context: operator, model: no-such-folder}");
    let done = desk
        .run(&format!("index --on {TENSORFLOW} --api tf.nn.max_pool2d --api tf.raw_ops.MaxPoolGrad --json"))
        .exits(0);
    let summary = done.complains("using operator events").complains("without description similarity").rows().remove(0);
    assert_eq!((&summary["context"], &summary["apis_traced"]), (&"operator".into(), &2.into()));
    assert!(summary["origins"]["traced"].as_u64().unwrap() > 0, "{summary}");
}

#[test]
fn an_index_resumes_is_rebuilt_when_damaged_and_travels() {
    let line = format!("index --on {TORCH} --api torch.cumsum --api torch.cumprod --json");
    let home = Private(Desk::new());
    let mut cut_off = home.command(&line).stderr(Stdio::null()).spawn().unwrap();
    let steps = |index: PathBuf| fs::read_dir(index.join("steps")).map_or(0, Iterator::count);
    wait_until("some steps are done", || home.index("private").is_some_and(|index| steps(index) > 0));
    cut_off.kill().unwrap();
    cut_off.wait().unwrap();
    let resumed = home.run(&format!("{line} --export index.tgz")).exits(0);
    assert!(resumed.stderr.contains("tracing") && !resumed.stderr.contains("listing the APIs"), "{}", resumed.stderr);
    assert!(!home.run(&line).exits(0).stderr.contains("indexing"));

    let away = Private(Desk::new());
    let export = home.0.path("index.tgz");
    let imported = away.run(&format!("{line} --from {}", export.display())).exits(0);
    assert!(!imported.stderr.contains("indexing") && !imported.stderr.contains("encoding"), "{}", imported.stderr);
    assert_eq!(imported.rows()[0]["functions"], resumed.rows()[0]["functions"]);
    away.run(&format!("index --on {TENSORFLOW} --from {}", export.display())).exits(2).complains("but this build");
    away.0.write("junk", "junk");
    away.run(&format!("{line} --from junk")).exits(2).complains("junk: not an exported index");

    let truncate = |file: &Path| fs::write(file, &fs::read(file).unwrap()[..200]).unwrap();
    truncate(&home.index("indexes").unwrap().join("seeds"));
    assert_eq!(home.run(&line).exits(0).complains("is damaged").rows()[0]["apis_traced"], 2);
}

#[test]
fn a_users_seeds_are_added_and_one_that_crashes_becomes_a_finding() {
    let home = Private(Desk::new());
    home.0.write(
        "mine/test_pool.py",
        "import torch\ndef test_pool():\n    torch.mkldnn_max_pool2d(torch.ones(1, 1, 6, 6).to_mkldnn(), 3)",
    );
    home.0.write("mine/crash.py", "import torch\ntorch.mkldnn_max_pool3d(torch.ones(1, 1, 2, 2, 2).to_mkldnn(), 2, 0)");
    let line = format!("index --on {TORCH} --api torch.mkldnn_max_pool?d --json --seeds");
    let summary = home.run(&format!("{line} mine")).exits(0).complains("crash.py: SIGFPE").rows().remove(0);
    assert_eq!(summary["origins"]["user"], 1, "{summary}");
    let findings = home.run("findings").exits(0).stdout;
    assert!(findings.contains("torch.mkldnn_max_pool3d: SIGFPE"), "{findings}");
    for file in fs::read_dir(home.index("indexes").unwrap()).unwrap() {
        let text = String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned();
        assert!(!text.contains("SIGFPE"), "an index is shared, so it holds no crash");
    }
    home.run(&format!("{line} absent")).exits(2).complains("absent");
}

#[test]
fn a_sign_in_page_is_not_kept_as_the_model() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, asked) = (hub.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let count = asked.clone();
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            count.fetch_add(1, Relaxed);
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 7\r\n\r\nSign in");
        }
    });
    let home = Private(Desk::new());
    let index = |config: &str, offline: &str| {
        home.0.write("kinfuzz.yaml", config);
        let mut command = home.command(&format!("index --on {TORCH} --api torch.neg"));
        if fs::remove_file(home.0.path("cache/models")).is_ok() {
            fs::create_dir(home.0.path("cache/models")).unwrap();
        }
        let done = Done::of(command.env("HF_ENDPOINT", format!("http://{address}")).env("HF_HUB_OFFLINE", offline));
        (done.exits(0), asked.swap(0, Relaxed))
    };
    let (done, requests) = index("", "True");
    assert!(done.stderr.contains("HF_HUB_OFFLINE") && requests == 0);
    index("", "").0.complains("config.json has the wrong checksum");
    for _ in 0..2 {
        let (done, requests) = index("index: {model: some/other}", "");
        assert!(done.stderr.contains("other/config.json") && requests == 3, "{}", done.stderr);
    }
}
