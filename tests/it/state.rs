//! A state loses nothing, and shows nothing to those who should not see it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use serde_json::json;

use crate::samples::{crash, id, memory_fault, note};
use crate::support::{Desk, Done};

impl Desk {
    pub(crate) fn shell(&self, line: &str) -> Done {
        Done::of(self.program("sh").args(["-c", line]).env("BIN", env!("CARGO_BIN_EXE_kinfuzz")))
    }

    /// The files under `folder` that hold anything.
    fn files(&self, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().flatten();
        let files = entries.filter_map(|entry| Some((entry.path().to_owned(), fs::read(entry.path()).ok()?)));
        files.filter(|(_, bytes)| !bytes.is_empty()).collect()
    }

    /// Cuts one file under `folder` short, or flips one of its bits.
    pub(crate) fn damage(&self, folder: &str, rng: &mut Rng) -> String {
        let (path, mut bytes) = rng.choice(self.files(folder)).unwrap();
        // sled pads its file with zeros.
        let used: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
        let ends: Vec<usize> = (1..bytes.len()).filter(|at| bytes[at - 1] == b'\n').collect();
        let (at, way) = (rng.choice(used).unwrap(), rng.u8(..4));
        match way {
            0 => bytes.truncate(at),
            1 => bytes.truncate(rng.choice(ends).unwrap_or(0)),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        fs::write(&path, bytes).unwrap();
        format!("{} at {at}, in way {way}", path.display())
    }
}

/// Twenty findings and a note, from several runs, and their export.
fn filled() -> (Desk, String) {
    let desk = Desk::new();
    for run in 0..4 {
        desk.hold(&Vec::from_iter((0..5).map(|at| crash("fuzz", &[&format!("torch.f{run}{at}")]))));
    }
    desk.write("note.jsonl", note("run/1", json!({"tests": 7}))).run("import note.jsonl").exits(0);
    let export = desk.run("export").exits(0).stdout;
    assert_eq!(export.lines().count(), 21);
    (desk, export)
}

#[test]
fn after_any_cut_or_flipped_bit_everything_is_restored() {
    let (desk, export) = filled();
    let mut rng = Rng::with_seed(0);
    for turn in 0..160 {
        let damage = desk.damage([".kinfuzz/store", ".kinfuzz/journal"][turn % 2], &mut rng);
        assert_eq!(desk.run("export").exits(0).stdout, export, "{damage}");
    }
    for loss in ["truncate -s 999 store/db; rm -f store/snap.*", "rm -r store", "rm -r journal"] {
        desk.shell(&format!("cd .kinfuzz; {loss}")).exits(0);
        assert_eq!(desk.run("export").exits(0).stdout, export, "{loss}");
    }
    assert!(!desk.run("findings").exits(0).stderr.contains("damaged"));
}

#[test]
fn after_a_kill_a_torn_line_is_dropped_and_a_damaged_journal_stops_with_advice() {
    let (desk, export) = filled();
    desk.shell("cd .kinfuzz/journal; rm seal; printf '0123 [[\"find' >>records").exits(0);
    assert_eq!(desk.run("export").exits(0).stdout, export);

    desk.shell("cd .kinfuzz/journal; rm seal; sed -i '$d' records").exits(0);
    let before = desk.files(".kinfuzz");
    desk.run("findings").exits(3).complains("Move .kinfuzz/journal/records elsewhere");
    assert!(desk.files(".kinfuzz") == before);
    desk.shell("mv .kinfuzz/journal/records .").exits(0);
    assert_eq!(desk.run("export").exits(0).stdout, export);
}

#[test]
fn the_journal_stays_in_proportion_to_the_state() {
    let (desk, mut large) = (Desk::new(), crash("fuzz", &["torch.a"]));
    large["affected"][0]["reproducer"] = "x".repeat(100_000).into();
    desk.hold(&vec![large; 60]).shell("rm -r .kinfuzz/store").exits(0);
    assert!(fs::metadata(desk.path(".kinfuzz/journal/records")).unwrap().len() < 200_000);
    assert_eq!(desk.run("findings --json").exits(0).rows().len(), 1);
}

#[test]
fn neither_git_nor_another_user_sees_a_state() {
    for (state, private) in [(".kinfuzz", ".kinfuzz"), (".", "reproducers")] {
        let desk = Desk::new();
        desk.write("mine.txt", "").write(".git/info/exclude", "*.jsonl").shell("git init --quiet").exits(0);
        desk.hold(&[memory_fault("fuzz", &["torch.secret"])])
            .run(&format!("import given.jsonl --state {state}"))
            .exits(0);
        let staged = Done::of(Command::new("git").args(["add", "-An"]).current_dir(desk.path(""))).exits(0).stdout;
        assert_eq!(staged, "add 'mine.txt'\n");
        assert_eq!(fs::metadata(desk.path(private)).unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn a_write_that_fails_leaves_the_last_good_copy() {
    let desk = Desk::new();
    desk.hold(&[crash("fuzz", &["torch.a"])])
        .write(".kinfuzz/campaigns/ab", json!({"format": 1, "body": "x".repeat(9 << 20)}).to_string());
    desk.write("copy", "good")
        .shell("trap '' XFSZ; ulimit -f 8000; $BIN export copy")
        .exits(3)
        .complains("cannot write copy");
    assert_eq!(desk.read("copy"), "good");
    desk.run("export /dev/stdout --no-campaigns").exits(0).rows().remove(0);
    // A reader that has the old file open goes on seeing it whole.
    for line in ["export copy", "report --html copy", "init --force"] {
        let name = if line.contains("copy") { "copy" } else { "kinfuzz.yaml" };
        let reader = fs::File::open(desk.write(name, "good").path(name)).unwrap();
        desk.run(line).exits(0);
        assert!(std::io::read_to_string(reader).unwrap() == "good" && desk.read(name) != "good");
    }
}

#[test]
fn an_import_with_any_bad_line_changes_nothing() {
    let (desk, export) = filled();
    let new = json!({"format": 1, "body": crash("fuzz", &["torch.new"])});
    for key in
        ["run/2", "family/ab", "decision/1", "job/1", "post/a/b/c", "outbox/a", "cursor/issues/a/b", "write/issues/1"]
    {
        desk.write("bad.jsonl", format!("{new}\n{}", note(key, json!({"tests": "many"}))));
        desk.run("import bad.jsonl").exits(2).complains("bad.jsonl, line 2");
    }
    assert_eq!(desk.run("export").exits(0).stdout, export);
    desk.write("newer.jsonl", r#"{"format": 3, "note": "x", "body": 0}"#)
        .run("import newer.jsonl")
        .exits(2)
        .complains("newer kinfuzz");

    let names = ["a", "b"].map(|end| format!("torch.{}{end}", "é".repeat(300)));
    let long = crash("fuzz", &[&names[0], &names[1]]);
    desk.hold(std::slice::from_ref(&long));
    assert_eq!(desk.files(&format!(".kinfuzz/reproducers/{}", id(&long))).len(), 2);
}

#[test]
fn an_export_can_be_imported_even_if_a_campaign_is_damaged() {
    let (desk, export) = filled();
    desk.write(".kinfuzz/campaigns/ab", r#"{"format":1,"body":{"sub"#).write(".kinfuzz/campaigns/cd", b"{\xff");
    desk.run("export all.jsonl").exits(0).complains("campaigns/ab, which is damaged");
    desk.run("import all.jsonl --state copy").exits(0);
    assert_eq!(desk.run("export --state copy").stdout, export);
}

#[test]
fn the_script_on_disk_is_the_stored_one() {
    let (desk, first) = (Desk::new(), crash("fuzz", &["torch.a"]));
    let mut second = first.clone();
    second["affected"][0]["reproducer"] = "other".into();
    desk.hold(std::slice::from_ref(&first)).hold(&[second]);
    let shown = desk.run(&format!("show {} --api torch.a", id(&first))).exits(0).stdout;
    assert_eq!(desk.read(&format!(".kinfuzz/reproducers/{}/torch.a.bug.py", id(&first))), shown);
}
