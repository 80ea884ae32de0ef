//! Days of a busy tracker, with a fake clock and seeded faults. `KINFUZZ_TEST_DAYS=7` makes it a week with 1,000 faults.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::{Value, json};

use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::bot::{HOME, Stage, body};
use crate::peers::PRELOAD;
use crate::samples::{crash, id, memory_fault};
use crate::support::{Done, NEWER_TORCH, TORCH};

const HOUR: u64 = 3600;
const FAULTS_AN_HOUR: usize = 6;
const CAPS: [(&str, &str, usize); 4] =
    [("POST", "/issues", 5), ("POST", "/comments", 30), ("PATCH", "", 50), ("POST", "/reactions", 100)];

struct Days {
    stage: Stage,
    rng: fastrand::Rng,
    seconds: u64,
    /// The issues that hold a script and are not deleted.
    reports: Vec<u64>,
    /// They arrive as a shard's do, since a hunt for each would take an hour.
    findings: Vec<Value>,
    /// A maintainer's comments.
    commands: Vec<Value>,
    faults: BTreeMap<String, usize>,
    /// Everything that the bot has printed.
    log: String,
    longest_wait: u64,
    /// Each poll's peak.
    kilobytes: Vec<u64>,
}

/// No release is watched for it, so its job runs no Python.
fn script(number: u64) -> String {
    format!("```python\nimport tensorflow as tf\ntf.gather([1], {number})\n```")
}

impl Days {
    fn command(&self, line: &str) -> Command {
        let mut command = self.stage.command(line);
        command.env("LD_PRELOAD", &*PRELOAD).env("CLOCK_AHEAD", self.seconds.to_string());
        command
    }

    fn advance(&mut self, seconds: u64) {
        self.seconds += seconds;
        self.stage.steer("clock", self.seconds.into());
    }

    fn open(&mut self, title: &str, text: &str) -> (String, u64) {
        let url = self.stage.open_issue(HOME, json!({"title": title, "body": text}));
        let number = url.rsplit('/').next().unwrap().parse().unwrap();
        (url, number)
    }

    fn find(&mut self, source: &str) {
        let mut finding = match self.findings.len() {
            count if count % 3 == 2 => memory_fault(source, &[&format!("tf.secret{count}x")]),
            count => crash(source, &[&format!("tf.open{count}x")]),
        };
        finding["framework"] = "tensorflow".into();
        self.findings.push(finding);
    }

    fn people_act(&mut self, hour: u64) {
        for _ in 0..if hour.is_multiple_of(6) { 5 } else { 4 } {
            let has_script = self.rng.u32(..100) < 35;
            let (url, number) = self.open("It crashes", &if has_script { script(0) } else { "Words only.".into() });
            self.reports.extend(has_script.then_some(number));
            if has_script && self.rng.u32(..4) == 0 {
                self.find(&url);
            }
        }
        // More at first than a day's cap on issues.
        (0..if hour == 0 { 9 } else { u32::from(hour.is_multiple_of(12)) }).for_each(|_| self.find("fuzz"));
        if hour % 24 == 5 {
            let (_, number) = self.open(LOST_NAN[0], &report(LOST_NAN[0], LOST_NAN[1], ""));
            self.reports.push(number);
        } else if hour == 12 {
            let tag = NEWER_TORCH.replace("torch==", "v");
            self.stage.fake.ask("maintainer", &format!("POST /repos/{HOME}/releases"), json!({"tag_name": tag}));
        }
        let Some(&number) = self.rng.choice(&self.reports) else { return };
        match self.rng.u32(..8) {
            0 if self.commands.iter().all(|command| command["number"] != number) => {
                self.reports.retain(|it| *it != number);
                self.stage.steer("set", json!({"repo": HOME, "issue": number, "fields": {"deleted": true}}));
            }
            1..3 => self.commands.push(self.stage.say("maintainer", number, "/kinfuzz help")),
            3 => self.commands.push(self.stage.say("maintainer", number, "/kinfuzz invalid")),
            4 => drop(self.stage.say("stranger", number, "/kinfuzz approve")),
            _ => drop(self.stage.fake.ask(
                "stranger",
                &format!("PATCH /repos/{HOME}/issues/{number}"),
                json!({"body": script(hour)}),
            )),
        }
    }

    fn import(&self) {
        let lines = self.findings.iter().map(|finding| format!("{}\n", json!({"format": 1, "body": finding})));
        self.stage.desk.write("shard.jsonl", lines.collect::<String>());
        Done::of(&mut self.command("import shard.jsonl")).exits(0);
    }

    fn arm_github(&mut self) {
        let reads = [
            "GET .*/issues$",
            "GET .*/issues/\\d+$",
            "GET .*/comments$",
            "GET .*/torch$",
            "GET .*/permission",
            "GET .*/releases",
        ];
        for _ in 0..3 {
            let (read, write) = (self.rng.choice(reads).unwrap(), self.rng.choice(["POST", "PATCH"]).unwrap());
            let fault = match self.rng.u32(..10) {
                0..4 => json!({"kind": "5xx", "request": read, "status": 502, "times": self.rng.u32(1..7)}),
                4 => json!({"kind": "5xx", "request": write, "status": 503, "carried_out": self.rng.bool()}),
                5 => json!({"kind": "timeout after a write", "request": write, "silent": true, "carried_out": true}),
                6 => json!({"kind": "timeout after a write", "request": write, "hangs_up": true, "carried_out": true}),
                7 => {
                    json!({"kind": "rate limit", "request": self.rng.choice([read, write]), "status": 403, "headers": {"retry-after": "900"}})
                }
                8 => {
                    json!({"kind": "revoked token", "request": self.rng.choice([read, write]), "status": 401, "times": 99})
                }
                _ => json!({"kind": "hang-up", "request": read, "hangs_up": true}),
            };
            self.stage.steer("fault", fault);
        }
    }

    fn poll(&mut self, has_faults: bool) -> Done {
        let mut poll = self.command("poll --json");
        if has_faults {
            self.arm_github();
            let name = self.rng.choice(["KILL_AT", "FULL_AT", "NONE", "NONE"]).unwrap();
            poll.env(name, self.rng.u32(1..40).to_string());
        }
        let done = Done::of(poll.env("STATUS_TO", self.stage.desk.path("status")));
        assert!(matches!(done.status, None | Some(0 | 3)) && !done.stderr.contains("panicked"), "{}", done.stderr);
        let struck = self.stage.steer("calm", Value::Null);
        let own =
            [done.status.is_none().then_some("kill"), done.stderr.contains("No space left").then_some("full disk")];
        for kind in struck.as_array().unwrap().iter().map(|fault| fault["kind"].as_str()).chain(own).flatten() {
            *self.faults.entry(kind.to_owned()).or_default() += 1;
        }
        if let Some(summary) = done.rows().pop().filter(|row| row["type"] == "summary") {
            self.longest_wait = self.longest_wait.max(summary["oldest_job_seconds"].as_u64().unwrap());
            let status = self.stage.desk.read("status");
            let peak = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
            self.kilobytes.extend(peak);
        }
        self.log += &format!("{}{}", done.stdout, done.stderr);
        done
    }

    /// The day's median peak of memory and the state's size, in kilobytes.
    fn sizes(&mut self) -> [u64; 2] {
        let mut peaks = std::mem::take(&mut self.kilobytes);
        peaks.sort();
        let files = walkdir::WalkDir::new(self.stage.desk.path(".kinfuzz")).into_iter();
        [peaks[peaks.len() / 2], files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() >> 10]
    }
}

#[test]
fn no_fault_doubles_a_post_loses_a_report_starves_a_job_passes_a_cap_or_leaks() {
    let (stage, days) = (Stage::new(""), std::env::var("KINFUZZ_TEST_DAYS").map_or(2, |it| it.parse().unwrap()));
    let config = format!(
        "github: {{api_url: '{}', pause: 1ms, timeout: 400ms}}\npublish: {{repository: {HOME}}}\nfuzz: {{release_time: 1s}}
watch: [{{repository: {HOME}, on: {TORCH}, base: none, api: ['torch.nn.*shrink'], nightly: {TORCH}}}]",
        stage.fake.url
    );
    stage.desk.write("kinfuzz.yaml", config);
    let (reports, findings, commands, faults, log, kilobytes) = Default::default();
    let rng = fastrand::Rng::with_seed(0);
    let mut run = Days { stage, rng, seconds: 0, reports, findings, commands, faults, log, longest_wait: 0, kilobytes };
    let mut sizes = Vec::new();
    for hour in 0..24 * days {
        run.advance((hour * HOUR).saturating_sub(run.seconds));
        run.people_act(hour);
        if hour % 72 == 30 {
            run.stage.desk.lose_state();
            *run.faults.entry("lost state".into()).or_default() += 1;
        }
        run.import();
        let due = (hour as usize + 1) * if days < 7 { 2 } else { FAULTS_AN_HOUR };
        while run.faults.values().sum::<usize>() < due {
            run.poll(true);
            run.advance(120);
        }
        sizes.extend((hour % 24 == 23).then(|| run.sizes()));
    }
    for _ in 0..9 {
        run.poll(false);
        run.advance(8 * HOUR);
    }
    let last = run.poll(false).exits(0).rows().pop().unwrap();
    println!(
        "faults {:?}\nlongest wait {} s\nkilobytes of memory and disk {sizes:?}\n{last}",
        run.faults, run.longest_wait
    );
    assert_eq!([&last["jobs_waiting"], &last["posts_waiting"]], [0, 0]);

    let issues = run.stage.look(HOME, "issues");
    let posts = [run.stage.posted("issues"), run.stage.posted("comments")].concat();
    let keys: Vec<&str> = posts.iter().map(|post| body(post).split(' ').nth(2).unwrap()).collect();
    println!("{} issues, {} posts", issues.len(), posts.len());
    assert_eq!(keys.len(), BTreeSet::from_iter(&keys).len(), "a post is doubled: {keys:?}");
    let is_live = |post: &&Value| issues[post["number"].as_u64().unwrap() as usize - 1]["deleted"] != true;
    let state = run.stage.run("export").exits(0).stdout;
    for finding in run.findings.iter().filter(|finding| finding["severity"] == "high") {
        let api = format!("`{}`", finding["affected"][0]["api"].as_str().unwrap());
        let homes =
            || posts.iter().filter(|post| body(post).contains(&api) && !body(post).starts_with("<!-- kinfuzz reply"));
        let is_decided = state.lines().any(|line| line.contains("\"decision/") && line.contains(id(finding)));
        assert!(homes().filter(is_live).count() <= 1 && (is_decided || homes().next().is_some()), "{api}");
    }
    assert!(
        run.reports.iter().all(|number| state.contains(&format!("\"hunted/{HOME}#{number}\""))),
        "a report is lost"
    );
    let answered =
        BTreeSet::from_iter(keys.iter().filter_map(|key| key.strip_prefix("reply/")?.split('/').next()?.parse().ok()));
    assert_eq!(answered, BTreeSet::from_iter(run.commands.iter().map(|command| command["id"].as_u64().unwrap())));
    assert!([TORCH, NEWER_TORCH].iter().all(|spec| keys.contains(&&*format!("release/{spec}"))), "{keys:?}");
    assert!(run.longest_wait < 12 * HOUR, "a job starves");

    let traffic = run.stage.traffic();
    let is_ours = |request: &&Value| request["has_landed"] == true && request["login"] == "bot";
    for (method, end, cap) in CAPS {
        let is_kind =
            |it: &&Value| it["request"].as_str().is_some_and(|it| it.starts_with(method) && it.ends_with(end));
        let times =
            Vec::from_iter(traffic.iter().filter(is_ours).filter(is_kind).map(|it| it["at"].as_u64().unwrap() / 1000));
        assert!(
            times.windows(cap + 1).all(|times| times[cap] - times[0] + 2 >= 24 * HOUR),
            "{method} {end}: {times:?}"
        );
    }
    let public = format!("{posts:?}{}{}", run.log, run.stage.run("export --public").exits(0).stdout);
    let held = run.findings.iter().filter(|finding| finding["severity"] == "critical");
    assert!(!public.contains("tf.secret") && held.map(id).all(|id| !public.contains(id)));
    let (first, last) = (sizes[0], sizes[sizes.len() - 1]);
    assert!(last[0] < 2 * first[0] && last[1] < (days + 1) * first[1], "{sizes:?}");
}
