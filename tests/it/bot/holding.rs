//! What must not become public, or not yet.

use super::*;
use crate::samples::{crash, finding, id, memory_fault, note};

impl Stage {
    /// Every public form of the state, and all that the bot has posted.
    fn in_public(&self) -> String {
        let files = ["export --public", "report --public --html --markdown --junit --sarif"];
        format!(
            "{:?}{:?}{:?}",
            files.map(|line| self.run(line).exits(0).stdout),
            self.posted("issues"),
            self.posted("comments")
        )
    }
}

#[test]
fn a_memory_fault_is_nowhere_public_until_it_is_approved() {
    let stage = Stage::new(LIVE);
    let source = stage.open_issue(HOME, json!({"title": "a"}));
    let held = memory_fault(&source, &["torch.secret"]);
    stage.desk.hold(std::slice::from_ref(&held));
    stage.say("maintainer", 1, "/kinfuzz verify");
    let polled = stage.run("poll --json --verbose").exits(0);
    assert_eq!(summary(&polled)["findings_held"], 1);
    let public = ["export --public", "report --public --html --markdown --junit --sarif"]
        .map(|line| stage.run(line).exits(0).stdout);
    let everything = format!("{}{}{public:?}{:?}", polled.stdout, polled.stderr, stage.posted("comments"));
    assert!(!everything.contains("torch.secret") && !everything.contains(id(&held)), "{everything}");
    assert!(stage.run("export").stdout.contains("torch.secret"));

    stage.say("maintainer", 1, "/kinfuzz approve");
    stage.poll();
    says(stage.posted("comments").last().unwrap(), "torch.secret");
}

#[test]
fn a_private_repository_gets_it_at_once_and_upstream_does_not() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch}}]"));
    stage.steer("set", json!({"repo": HOME, "fields": {"private": true}}));
    stage.desk.hold(&[memory_fault("fuzz", &["torch.secret"])]);
    stage.poll();
    stage.say("maintainer", 1, "/kinfuzz upstream");
    stage.poll();
    says(&stage.posted("comments")[0], "private security channel");
    says(&stage.posted("issues")[0], "pytorch/issues/195547");
    stage.say("maintainer", 1, "/kinfuzz approve");
    stage.poll();
    stage.say("maintainer", 1, "/kinfuzz upstream");
    stage.poll();
    says(&stage.posted("comments")[2], "so none is opened");
    assert!(stage.look(TRACKER, "issues").is_empty());
}

#[test]
fn no_run_job_or_family_names_what_is_held_back() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: pytorch/pytorch}}]"));
    let (held, open) = (memory_fault("fuzz", &["torch.secret", "torch.secret_"]), crash("fuzz", &["torch.open"]));
    let aborts = finding(json!({"signal": "SIGABRT"}), "fuzz", &["torch.secretly"]);
    let member = |api| json!({"api": api, "verdict": "affected", "similarity": 0.5});
    let job = json!({
        "tracker": TRACKER, "spec": "torch==9", "is_newest": true, "noticed": "2025-01-01T00:00:00Z", "fuzzed": {"secs": 0, "nanos": 0},
        "tests": 0, "found": {id(&held): null, id(&open): null}, "verified": [id(&held)], "fixed": [],
    });
    let notes = [
        note("run/1", json!({"command": "hunt", "findings": [id(&held), id(&open)]})),
        note(
            &format!("family/{}", id(&open)),
            json!({"culprit": "torch.secret", "members": [member("torch.secret_"), member("torch.open")]}),
        ),
        note(
            "job/2-release/torch==9",
            json!({"job": {"release": job}, "queued": "2025-01-01T00:00:00Z", "attempts": 0, "not_before": "2999-01-01T00:00:00Z"}),
        ),
    ];
    stage.desk.hold(&[held.clone(), open.clone(), aborts]).write("notes.jsonl", notes.concat());
    stage.run("import notes.jsonl").exits(0);
    stage.poll();
    let public = stage.in_public();
    assert!(!public.contains("torch.secret") && !public.contains(id(&held)), "{public}");
    stage.desk.write("public.jsonl", stage.run("export --public").stdout);
    assert_eq!(
        stage
            .desk
            .read("public.jsonl")
            .lines()
            .filter(|line| line.contains(id(&open)) && !line.contains("\"gone/"))
            .count(),
        5
    );
    stage.run("import public.jsonl --state next").exits(0);
    assert!(stage.run("report --public --junit").stdout.contains("message=\"Findings that are held back: 2\""));
}

#[test]
fn an_approval_covers_only_the_scripts_that_were_there() {
    let stage = Stage::new(LIVE);
    let source = stage.open_issue(HOME, json!({"title": "a"}));
    stage.desk.hold(&[memory_fault(&source, &["torch.seen"])]);
    stage.say("maintainer", 1, "/kinfuzz approve");
    stage.poll();
    let (later, merged) =
        (memory_fault(&source, &["torch.secret"]), memory_fault("fuzz", &["torch.secret2", "torch.seen"]));
    stage.desk.hold(&[later.clone(), merged.clone()]);
    assert_eq!(summary(&stage.poll())["findings_held"], 2);
    let public = stage.in_public();
    assert!(public.contains("torch.seen"));
    assert!(["torch.secret", id(&later), id(&merged)].iter().all(|held| !public.contains(held)), "{public}");

    stage.say("maintainer", 1, "/kinfuzz approve");
    stage.poll();
    assert!(
        ["torch.secret`", "torch.secret2`"].iter().all(|api| format!("{:?}", stage.posted("comments")).contains(api))
    );
}

#[test]
fn what_came_from_an_operators_own_script_or_build_waits_for_approval() {
    let stage = Stage::new(LIVE);
    stage.open_issue(HOME, json!({"title": "a"}));
    let (of_a_file, mut of_a_build) =
        (crash("mine.py", &["torch.mine"]), crash("fuzz", &["torch.open", "torch.mine_"]));
    of_a_build["affected"][1]["local"] = true.into();
    stage.desk.hold(&[of_a_file.clone(), of_a_build]);
    assert_eq!(summary(&stage.poll())["findings_held"], 1, "they share an operator");
    let [issue] = &stage.posted("issues")[..] else { panic!("one issue") };
    assert!(body(issue).contains("torch.open") && !body(issue).contains("torch.mine"));
    stage.say("maintainer", 1, &format!("/kinfuzz approve {}", id(&of_a_file)));
    stage.poll();
    says(&stage.posted("issues")[0], "`torch.mine`");
}

#[test]
fn a_dismissed_finding_fails_no_report() {
    let stage = Stage::new(LIVE);
    stage.desk.hold(&[crash("fuzz", &["torch.vsplit"])]);
    stage.poll();
    stage.say("maintainer", 1, "/kinfuzz invalid");
    stage.poll();
    let report = |format: &str| stage.run(&format!("report --{format}")).exits(0).stdout;
    assert!(
        report("junit").contains("<skipped message=\"A maintainer dismissed it")
            && !report("junit").contains("<failure")
    );
    assert!(report("sarif").contains("\"justification\": \"A maintainer dismissed it"));
    assert!(report("markdown").contains("Findings: 0.") && report("html").contains("\"standing\":\"dismissed\""));
}

#[test]
fn doctor_asks_whether_the_workflows_have_their_key() {
    let stage = Stage::new(LIVE);
    stage.run("init --force").exits(0).complains("gh secret set KINFUZZ_STATE_KEY");
    stage.configure(LIVE);
    assert!(stage.run("doctor").exits(3).stdout.contains("cannot fuzz without the secret"));
    stage.steer("set", json!({"repo": HOME, "fields": {"secrets": ["KINFUZZ_STATE_KEY"]}}));
    assert!(stage.run("doctor").exits(0).stdout.contains("KINFUZZ_STATE_KEY is set"));
    stage.steer("fault", json!({"request": "secrets", "status": 403, "times": 9}));
    assert!(stage.run("doctor").exits(0).stdout.contains("cannot tell"));
}

#[test]
fn a_command_neither_fuzzes_for_nothing_nor_approves_a_script_that_has_changed() {
    let stage = Stage::new(LIVE);
    stage.open_issue(HOME, json!({"title": "It crashes"}));
    stage.desk.write("notes.jsonl", note(&format!("hunted/{HOME}#1"), json!("an earlier script")));
    stage.run("import notes.jsonl").exits(0);
    stage.say("maintainer", 1, "/kinfuzz fuzz torch.abs\n/kinfuzz approve");
    Done::of(stage.command("poll").env("KINFUZZ_DROPS_HELD", "1")).exits(0);
    let said = stage.posted("comments").iter().map(body).collect::<String>();
    assert!(said.contains("would be thrown away") && said.contains("script has changed"), "{said}");
}
