//! What 0.1.0 showed its users still works, and what it stored still opens. Each check is also given a
//! promise that nobody made, and must name that one and no other.

use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::bot::{HOME, LIVE, Stage, summary};
use crate::peers::ROOT;
use crate::samples::crash;
use crate::support::{Desk, Done, wait_until};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/released");

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

pub(crate) fn promised(section: &str) -> Value {
    serde_norway::from_str::<Value>(&read(&format!("{RELEASED}/promises.yaml"))).unwrap()[section].take()
}

/// Asks `is_kept` about each word of each entry of `section`.
#[track_caller]
pub(crate) fn assert_words(section: &str, is_kept: impl Fn(&str, &str) -> bool) {
    for (name, words) in promised(section).as_object().unwrap() {
        let words = words.as_str().unwrap().split(' ').chain(["planted"]);
        assert_eq!(words.filter(|word| !is_kept(name, word)).collect::<Vec<_>>(), ["planted"], "{section}: {name}");
    }
}

/// Asks `is_kept` about each entry of `section`, and about a `planted` one.
#[track_caller]
fn assert_entries(section: &str, planted: Value, is_kept: impl Fn(&str, &Value) -> bool) {
    let mut entries = promised(section);
    entries["planted"] = planted;
    let broken = entries.as_object().unwrap().iter().filter(|(name, entry)| !is_kept(name, entry));
    assert_eq!(broken.map(|(name, _)| name).collect::<Vec<_>>(), ["planted"], "{section}");
}

#[test]
fn commands_keep_their_flags_and_exit_statuses() {
    let desk = Desk::new();
    assert_words("flags", |command, flag| {
        let help = desk.run(&format!("{command} --help")).exits(0).stdout;
        help.lines().any(|line| line.split_whitespace().take(2).any(|word| word == flag))
    });
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    desk.write(
        "unreachable.yaml",
        format!("github: {{api_url: 'http://{closed}', pause: 1ms}}\nwatch: [{{repository: a/torch}}]"),
    );
    assert_entries("statuses", json!(0), |line, status| json!(desk.run(line).status) == *status);
}

#[test]
fn configuration_and_rule_keys_are_still_read() {
    let desk = Desk::new();
    desk.write("a.py", "import torch");
    let is_read = |config: &Value, rules: &Value| {
        let mut config = config.clone();
        config["triage"]["rules"] = json!(["rules.yaml"]);
        desk.write("given.yaml", config.to_string()).write("rules.yaml", rules.to_string());
        desk.run("hunt a.py --config given.yaml").stderr.contains("name a release")
    };
    let (config, rules) = (promised("configuration"), promised("rules"));
    assert!(is_read(&config, &rules));
    let (mut more_config, mut more_rules) = (config.clone(), rules.clone());
    (more_config["limits"]["planted"], more_rules[0]["planted"]) = (json!(1), json!(1));
    assert!(!is_read(&more_config, &rules) && !is_read(&config, &more_rules));
}

#[test]
fn variables_are_still_obeyed() {
    let Stage { desk, fake } = &Stage::new(LIVE);
    std::fs::rename(desk.path("kinfuzz.yaml"), desk.path("live.yaml")).unwrap();
    desk.hold(&[]).write("app.yaml", format!("github: {{api_url: '{}', app: {{id: 1}}}}\n{LIVE}", fake.url));
    assert_entries("variables", json!(["elsewhere", "doctor", "elsewhere"]), |name, entry| {
        let [value, line, words] = [0, 1, 2].map(|at| entry[at].as_str().unwrap());
        let prints = |variable: &str| {
            let mut command = desk.command(line);
            let done =
                Done::of(command.envs([("KINFUZZ_LOG", "off"), ("GITHUB_API_URL", &fake.url), (variable, value)]));
            (done.stdout + &done.stderr).contains(words)
        };
        prints(name) && !prints("OTHER")
    });
}

#[test]
fn rows_keep_their_fields() {
    let stage = Stage::new(&format!("{LIVE}\nwatch: [{{repository: {HOME}}}]"));
    stage.open_issue(HOME, json!({"title": "It crashes", "comments": 1}));
    stage.desk.hold(&[crash("fuzz", &["torch.a"])]).write("a.py", "import torch\ntorch.ones(1)");
    let first = |line: &str| stage.run(line).exits(0).rows().remove(0);
    let mut rows = json!({"extract": first("extract a.py --json"), "findings": first("findings --json"), "export": first("export")});
    rows["affected"] = rows["findings"]["affected"][0].clone();
    for row in stage.poll().rows() {
        rows[row["type"].as_str().unwrap()] = row.clone();
    }
    assert_words("fields", |row, field| rows[row].get(field).is_some());
}

#[test]
fn the_action_and_the_python_package_keep_their_names() {
    let action: Value = serde_norway::from_str(&read(&format!("{ROOT}/action.yml"))).unwrap();
    assert_words("action", |kind, name| action[kind].get(name).is_some());

    // The wheel's tests call them. Here they need no build.
    let list = "import ast, json, sys\nprint(json.dumps({it.name: [arg.arg for arg in it.args.args + it.args.kwonlyargs] \
        for it in ast.parse(open(sys.argv[1]).read()).body if isinstance(it, ast.FunctionDef)}))";
    let mut python = Command::new("python3");
    let functions =
        Done::of(python.args(["-c", list, &format!("{ROOT}/python/kinfuzz/__init__.py")])).exits(0).rows().remove(0);
    assert_words("python", |function, name| functions[function].as_array().is_some_and(|it| it.contains(&name.into())));
}

#[test]
fn comment_commands_are_understood_and_routes_answered() {
    let stage = Stage::new(&format!("{LIVE}\nserve: {{interval: 1h}}"));
    stage.open_issue(HOME, json!({"title": "a"}));
    let lines: Vec<String> = serde_json::from_value(promised("comments")).unwrap();
    for line in lines.iter().map(String::as_str).chain(["planted"]) {
        stage.say("maintainer", 1, &format!("/kinfuzz {line}"));
    }
    stage.run("poll --queue-only").exits(0);
    let reactions = stage.look(HOME, "reactions");
    let understood: Vec<bool> = reactions.iter().map(|it| it.as_str().unwrap().ends_with("eyes")).collect();
    assert_eq!(understood, [vec![true; lines.len()], vec![false]].concat());

    let mut serve = stage.command("serve --listen 127.0.0.1:0 --dry-run");
    let mut service = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let announced = || std::fs::read_to_string(stage.desk.path(".kinfuzz/service")).unwrap_or_default();
    wait_until("it listens", || announced().contains(' '));
    let client = crate::peers::client();
    let url =
        |route: &str| format!("http://{}/{}", announced().split(' ').next().unwrap(), route.trim_start_matches('/'));
    assert_entries("routes", json!(200), |route, status| {
        *status == client.get(url(route)).send().unwrap().status().as_u16()
    });
    service.kill().and_then(|()| service.wait()).unwrap();
}

fn records(export: &str) -> Vec<Value> {
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Whether `now` still says all that `released` said.
fn holds(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(now), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| name == "format" || now.get(name).is_some_and(|own| holds(own, field)))
        }
        (Value::Array(now), Value::Array(items)) => {
            now.len() == items.len() && now.iter().zip(items).all(|(a, b)| holds(a, b))
        }
        _ => now == released,
    }
}

/// A desk with the state folder that 0.1.0 wrote.
pub(crate) fn with_released_state() -> Desk {
    let desk = Desk::new();
    Done::of(Command::new("tar").args(["xf", &format!("{RELEASED}/state.tar.gz"), "-C"]).arg(desk.path("."))).exits(0);
    desk
}

#[test]
fn a_released_state_folder_and_its_export_open_whole() {
    let (desk, released) = (with_released_state(), records(&read(&format!("{RELEASED}/export.jsonl"))));
    let has =
        |field: &str, start: &str| released.iter().any(|it| it[field].as_str().is_some_and(|it| it.starts_with(start)));
    assert!(
        ["run/", "family/", "post/", "decision/", "job/", "cursor/"].iter().all(|kind| has("note", kind))
            && has("campaign", "")
    );
    desk.run(&format!("import {RELEASED}/export.jsonl --state copy")).exits(0);
    for state in [".kinfuzz", ".kinfuzz", "copy"] {
        let now = records(&desk.run(&format!("export --state {state}")).exits(0).stdout);
        assert!(holds(&json!(now), &json!(released)) && now[0]["format"] == 2, "{state}");
        let page = desk.run(&format!("report --html --state {state}")).exits(0);
        assert!(page.stdout.contains("similarity\":") && page.stderr.is_empty(), "{}", page.stderr);
    }
    // The folder and the export become the same observations.
    let migrated = desk.run("export").stdout;
    desk.run(&format!("import {RELEASED}/export.jsonl")).exits(0);
    assert_eq!([desk.run("export").stdout, desk.run("export --state copy").stdout], [&*migrated; 2]);
    // A field that this version does not know is lost, and the comparison sees that.
    let mut planted = released[0].clone();
    planted["body"]["planted"] = json!(1);
    desk.write("planted.jsonl", planted.to_string()).run("import planted.jsonl --state planted").exits(0);
    assert!(!holds(&records(&desk.run("export --state planted").stdout)[0], &planted));
}

#[test]
fn a_released_state_that_is_damaged_keeps_its_findings_or_says_how_to_restore_them() {
    let ids = |done: Done| done.rows().iter().map(|row| row["id"].clone()).collect::<Vec<_>>();
    let (all, mut rng, mut stops) = (ids(with_released_state().run("findings --json")), Rng::with_seed(0), 0);
    for _ in 0..60 {
        let desk = with_released_state();
        let damage = desk.damage(".kinfuzz/store", &mut rng);
        let before = std::fs::read(desk.path(".kinfuzz/store/db")).unwrap();
        let done = desk.run("findings --json");
        if done.status == Some(0) {
            assert_eq!(ids(done), all, "{damage}");
        } else {
            done.exits(3).complains("import your last export");
            assert!(std::fs::read(desk.path(".kinfuzz/store/db")).unwrap() == before, "{damage}");
            stops += 1;
        }
    }
    assert!(stops > 0);
}

#[test]
fn a_released_post_gives_back_its_finding_and_is_not_posted_again() {
    let restored = |post: &str| {
        let stage = Stage::new(LIVE);
        stage.fake.ask("bot", &format!("POST /repos/{HOME}/issues"), json!({"title": "a", "body": post}));
        assert_eq!(summary(&stage.poll())["writes"], 0);
        stage.run("findings --json").exits(0).rows()
    };
    let post = read(&format!("{RELEASED}/post.md"));
    let [finding] = &restored(&post)[..] else { panic!("one finding") };
    assert!(records(&read(&format!("{RELEASED}/export.jsonl"))).iter().any(|record| holds(finding, &record["body"])));
    assert!(restored(&post.replacen(" -->", "planted -->", 1)).is_empty());
}
