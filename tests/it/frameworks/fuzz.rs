//! Campaigns on a few APIs. The bugs are real ones in the pinned releases, unless a test loads
//! `fixtures/planted.py`.

use std::process::Stdio;

use serde_json::Value;

use super::hunt::replay;
use crate::support::{Desk, Done, NEWER_TORCH, TENSORFLOW, TORCH, python, row_of, wait_until};

const SHRINK: &str = "torch.nn.functional.softshrink";
pub(crate) const PART: &str = "--api torch.nn.*shrink --api torch.neg --api torch.Tensor.neg_";

/// Runs `campaign` again, which goes on where it stopped, until it has a finding with `words` for `api`.
/// So no test depends on how much a machine does in a second.
#[track_caller]
fn until_found(campaign: impl Fn() -> Done, api: &str, words: &str) -> (Value, Done) {
    let is_wanted = |row: &Value| {
        let mut apis = row["affected"].as_array().into_iter().flatten();
        row["type"] == "finding" && row["symptom"].to_string().contains(words) && apis.any(|row| row["api"] == api)
    };
    let found = (0..12).map(|_| campaign()).find_map(|done| Some((done.rows().into_iter().find(is_wanted)?, done)));
    found.unwrap_or_else(|| panic!("no `{words}` for {api}"))
}

fn summary(done: &Done) -> Value {
    done.rows().pop().filter(|row| row["type"] == "summary").expect("a summary comes last")
}

#[test]
fn a_wrong_value_is_found_and_compared_with_a_base() {
    let desk = Desk::new();
    let fuzz = |releases: &str| desk.run(&format!("fuzz {releases} {PART} --json"));
    let (finding, done) = until_found(|| fuzz(&format!("--on {TORCH} --time 8s")).exits(0), SHRINK, "loses a NaN");
    let script = row_of(finding["affected"].as_array().unwrap(), SHRINK)["reproducer"].as_str().unwrap();
    assert!(replay(TORCH, script).starts_with("1 BUG:"));
    // Its values are sound, though a sparse `out` reaches an internal assert.
    let blames_neg =
        |row: &Value| row["witness"] != "survival" && row["affected"].to_string().contains("\"torch.neg\"");
    assert!(!done.rows().iter().any(blames_neg), "{}", done.stdout);
    let summary = summary(&done);
    assert_eq!(summary["apis_tested"], summary["apis"]);
    assert!(summary["relations"].as_u64() > Some(2) && summary["tests"].as_u64() > summary["tests_valid"].as_u64());

    let standing = |done: Done| {
        let row = done.rows().into_iter().find(|row| row["id"] == finding["id"]).expect("the finding is listed");
        row["standing"].clone()
    };
    assert_eq!(standing(fuzz(&format!("--on {TORCH} --base {NEWER_TORCH} --time 1s --fail-on new")).exits(1)), "new");
    assert_eq!(standing(fuzz(&format!("--on {TORCH} --base {TORCH} --time 1s --fail-on new")).exits(0)), "persists");
    assert_eq!(standing(fuzz(&format!("--on {NEWER_TORCH} --base {TORCH} --time 1s")).exits(0)), "fixed");
}

#[test]
fn a_call_that_damages_the_heap_and_returns_is_blamed_for_the_later_death() {
    // The damage is planted, since real damage kills only if the heap happens to lie so.
    let (desk, api) = (Desk::new(), "torch.nn.functional.softsign");
    desk.write("planted.py", include_str!("../../../fixtures/planted.py"));
    let part = format!("--import planted --api {api} --modes pairs");
    let line = format!("fuzz --python {} {part} --time 4s --json", python(TORCH).display());
    let campaign = || Done::of(desk.command(&line).env("PYTHONPATH", desk.path(""))).exits(0);
    let (finding, _) = until_found(campaign, api, "memory_fault");
    assert!(finding["affected"][0]["reproducer"].as_str().unwrap().contains("nan"), "{finding}");
}

#[test]
fn two_forms_of_an_operator_are_held_to_each_other() {
    let desk = Desk::new();
    desk.write("planted.py", include_str!("../../../fixtures/planted.py"));
    let part = "--import planted --api torch.erf --api torch.Tensor.erf";
    let line = format!("fuzz --python {} {part} --time 8s --json", python(TORCH).display());
    let campaign = || Done::of(desk.command(&line).env("PYTHONPATH", desk.path(""))).exits(0);
    let (finding, _) = until_found(campaign, "torch.erf", "differs from its partner");
    assert_eq!(finding["witness"], "relation");
}

#[test]
fn a_tensorflow_crash_is_found_once_and_the_campaign_goes_on() {
    let desk = Desk::new();
    let api = "tf.raw_ops.ResourceScatterAdd";
    let campaign = || desk.run(&format!("fuzz --on {TENSORFLOW} --api {api} --time 15s --json")).exits(0);
    let (finding, done) = until_found(campaign, api, "check_failure");
    let script = finding["affected"][0]["reproducer"].as_str().unwrap();
    assert_eq!(replay(TENSORFLOW, script), "signal 6");
    let summary = summary(&done);
    assert!(summary["tests"].as_u64().unwrap() > 10 * summary["deaths"].as_u64().unwrap(), "{summary}");
}

#[test]
fn a_killed_run_resumes() {
    let desk = Desk::new();
    let line = |time: &str| format!("fuzz --on {TORCH} {PART} --time {time} --json");
    let mut first = desk.command(&line("20s")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let saved = || {
        let mut files = std::fs::read_dir(desk.path(".kinfuzz/campaigns")).ok()?.flatten();
        let file = files.find(|file| !file.file_name().to_string_lossy().starts_with(".draft-"))?;
        serde_json::from_slice::<Value>(&std::fs::read(file.path()).ok()?).ok()
    };
    wait_until("progress is saved", || saved().is_some());
    first.kill().unwrap();
    first.wait().unwrap();
    let tests = saved().unwrap()["body"]["tally"]["tests"].clone();
    // That time is already spent, so nothing is added.
    let second = desk.run(&line("1s")).exits(0).complains("resuming after");
    assert_eq!(summary(&second)["tests"], tests);
}

#[test]
fn shards_split_the_apis_and_their_exports_merge_without_duplicates() {
    let desk = Desk::new();
    let shard = |at: usize| {
        desk.run(&format!("fuzz --on {TORCH} {PART} --time 3s --shard {at}/2 --state s{at} --json")).exits(0)
    };
    let whole = || desk.run(&format!("fuzz --on {TORCH} {PART} --time 8s --json")).exits(0);
    let (_, done) = until_found(whole, SHRINK, "loses a NaN");
    let apis = |done: &Done| summary(done)["apis"].as_u64().unwrap();
    let parts = [apis(&shard(1)), apis(&shard(2))];
    assert!(parts[0] + parts[1] == apis(&done) && !parts.contains(&0), "{parts:?}");

    for state in ["s1", "s2", ".kinfuzz"] {
        desk.run(&format!("export {state}.jsonl --state {state}")).exits(0);
    }
    desk.run("import s1.jsonl s2.jsonl .kinfuzz.jsonl .kinfuzz.jsonl --state all").exits(0);
    let merged = desk.run("findings --state all --json").exits(0).rows();
    let lost = merged.iter().filter(|row| row["symptom"].to_string().contains("loses a NaN"));
    assert_eq!(lost.filter(|row| row["affected"].to_string().contains(SHRINK)).count(), 1);

    desk.write("cut.jsonl", &std::fs::read(desk.path(".kinfuzz.jsonl")).unwrap()[..90]);
    desk.run("import .kinfuzz.jsonl cut.jsonl --state none").exits(2).complains("cut.jsonl, line 1");
    assert!(!desk.path("none").exists());
}

#[test]
fn bad_options_are_explained_before_anything_runs() {
    let fuzz = |options: &str| Desk::new().run(&format!("fuzz --on {TORCH} {options}")).exits(2);
    fuzz("--time 20").complains("with its unit");
    fuzz("--shard 3/2").complains("expected I/N");
    fuzz("--fail-on new").complains("--baseline");
}

#[test]
fn a_finding_that_the_base_cannot_judge_does_not_pass_the_gate() {
    let desk = Desk::new();
    let export = include_str!("../../../fixtures/released/export.jsonl");
    let unjudgeable =
        export.replace(r##""reproducer":"# Expected"##, r##""reproducer":"raise SystemExit(7)  # Expected"##);
    desk.write("state.jsonl", unjudgeable).run("import state.jsonl").exits(0);
    let line = format!("fuzz --on {TORCH} --base {TORCH} {PART} --time 1s --fail-on new --json");
    assert_eq!(summary(&desk.run(&line).exits(3).complains("could not be judged on the base"))["untriaged"], 0);
}
