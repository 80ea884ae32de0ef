//! The promises of `../promises.rs` that need a release.

use serde_json::json;

use super::fuzz::PART;
use super::hunt::report;
use super::witnesses::LOST_NAN;
use crate::promises::{assert_words, with_released_state};
use crate::support::TORCH;

#[test]
fn rows_keep_their_fields_and_a_released_campaign_goes_on() {
    let desk = with_released_state();
    let run = |line: &str| desk.run(&format!("{line} --on {TORCH} --json"));
    let rows = |line: &str| run(&format!("{line} {PART}")).exits(0).rows();
    desk.write("a.md", report(LOST_NAN[0], LOST_NAN[1], ""));
    let hunt = run(&format!("hunt a.md {PART} --fail-on any")).exits(1).rows().remove(0);
    let verify = run(&format!("verify {}", hunt["findings"][0].as_str().unwrap())).exits(0).rows().remove(0);
    let similar = rows("similar torch.neg").remove(0);

    let campaign = desk.run("export").rows().pop().unwrap();
    let fuzzed = rows("fuzz --time 1s");
    let summary = fuzzed.last().unwrap();
    assert!(summary["tests"].as_u64() >= campaign["body"]["tally"]["tests"].as_u64());
    let campaigns = desk.run("export").rows().iter().filter(|line| line.get("campaign").is_some()).count();
    assert_eq!((campaigns, &fuzzed[0]["type"]), (1, &json!("finding")));

    let rows = json!({
        "sibling": hunt["siblings"][0], "hunt": hunt, "signals": similar["signals"], "similar": similar,
        "index": rows("index")[0], "fuzz": fuzzed[0], "summary": summary, "relation": rows("relations torch.neg")[0],
        "relations": rows("relations")[0], "release": verify["releases"][0], "verify": verify,
    });
    assert_words("fields_with_a_release", |row, field| rows[row].get(field).is_some());
}
