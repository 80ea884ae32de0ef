use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::*;
use crate::samples::{crash, id, memory_fault};
use crate::support::wait_until;

#[test]
fn the_service_answers_commands_first_lends_its_state_and_stops_cleanly() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch}}]\nserve: {{interval: 200ms}}"));
    stage.desk.hold(&[crash("fuzz", &["torch.vsplit"]), memory_fault("fuzz", &["torch.secret"])]);
    stage.open_issue(TRACKER, json!({"title": "It crashes", "comments": 1}));
    stage.run("poll --queue-only").exits(0);
    stage.say("maintainer", 1, "/kinfuzz help");
    let mut service = stage
        .command("serve --listen 127.0.0.1:0 --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the command is answered", || stage.posted("comments").len() == 1);
    stage.say("maintainer", 1, "/kinfuzz invalid");
    wait_until("the issue is closed", || stage.posted("issues")[0]["state"] == "closed");

    let address = stage.desk.read(".kinfuzz/service").split(' ').next().unwrap().to_owned();
    let client = crate::peers::client();
    let get = |path: &str| client.get(format!("http://{address}{path}")).send().unwrap();
    assert_eq!([get("/healthz").status(), get("/export").status()], [200, 401]);
    assert!(get("/metrics").text().unwrap().contains("\nkinfuzz_jobs_done_total 3\n"));
    let page = get("/").text().unwrap();
    assert!(page.contains("torch.vsplit") && !page.contains("torch.secret"));
    assert_eq!(stage.run("findings --json").exits(0).rows().len(), 2);
    stage.run("poll").exits(3).complains("another kinfuzz");
    assert!(get("/metrics").text().unwrap().contains("kinfuzz_last_success_timestamp_seconds{duty=\"posting\"} 1"));

    let half_sent =
        |_| TcpStream::connect(&address).and_then(|mut it| it.write_all(b"GET / HTTP/1.1\r\nHost").map(|()| it));
    let mut idle: Vec<TcpStream> = (0..300).map(half_sent).collect::<Result<_, _>>().unwrap();
    assert!(get("/healthz").text().unwrap().contains("the oldest of 0 jobs"));
    assert!(!matches!(idle[0].read(&mut [0]), Ok(1)), "the oldest is closed");

    let says_of_health = |words: &str| get("/healthz").text().unwrap().starts_with(words);
    stage.steer("fault", json!({"request": "PATCH", "status": 422, "times": 9999}));
    stage.run(&format!("undo {}", id(&crash("", &["torch.vsplit"])))).exits(0).complains("at its next step");
    wait_until("it cannot reopen the issue", || says_of_health("posting is overdue"));
    stage.steer("fault", json!({"request": "GET", "status": 401, "times": 9999}));
    wait_until("it cannot watch", || says_of_health("watching is overdue"));
    assert_eq!(get("/healthz").status(), 503);

    kill(Pid::from_raw(service.id() as i32), Signal::SIGTERM).unwrap();
    let output = std::io::read_to_string(service.stdout.take().unwrap()).unwrap();
    assert_eq!(service.wait().unwrap().code(), Some(0));
    let kinds: Vec<Value> =
        output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].clone()).collect();
    assert_eq!(kinds[..2], ["post", "report"]);
    assert!(!stage.desk.path(".kinfuzz/service").exists());
}
