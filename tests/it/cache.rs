//! The cache is kept to a size, and loses nothing that is in use.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::{Desk, Done};

#[test]
fn pruning_takes_the_least_recently_used_and_nothing_that_is_in_use() {
    let desk = Desk::new();
    let entries = [
        "environments/torch-1.1-a",
        "environments/torch-1.10-b",
        "indexes/torch-1.10-c",
        "environments/torch-2-d",
        "borrowed/left",
    ];
    for (age, entry) in entries.iter().rev().enumerate() {
        desk.write(&format!("cache/{entry}/data"), vec![1; 2 << 20]);
        let time = SystemTime::now() - Duration::from_secs(86_400 * age as u64);
        File::create(desk.path(&format!("cache/{entry}.used"))).unwrap().set_modified(time).unwrap();
    }
    desk.write("cache/private/torch-1.10-c/findings", "");
    let run = |line: &str| Done::of(desk.command(line).arg("--json").env("KINFUZZ_CACHE", desk.path("cache")));
    let names = |line: &str| {
        Vec::from_iter(run(line).exits(0).rows().iter().map(|row| row["name"].as_str().unwrap().to_owned()))
    };
    assert_eq!(names("cache"), ["torch-1.1-a", "torch-1.10-b", "torch-1.10-c", "torch-2-d", "left"]);

    let held = File::open(desk.path("cache/environments/torch-1.1-a.used")).unwrap();
    held.lock_shared().unwrap();
    assert_eq!(names("cache prune --max-mb 5"), ["left", "torch-1.10-b", "torch-1.10-c"]);
    assert!(!desk.path("cache/private/torch-1.10-c").exists());
    held.unlock().unwrap();
    run("cache prune torch-1.10").exits(2).complains("the cache has no torch-1.10");
    assert_eq!(names("cache prune --unused-for 48h"), ["torch-1.1-a"]);
    assert_eq!(names("cache prune torch-2"), ["torch-2-d"]);
}
