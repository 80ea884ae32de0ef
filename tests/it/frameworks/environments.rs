use std::fs;
use std::process::{Command, Stdio};

use crate::samples::{crash, id};
use crate::support::{Desk, Done, TORCH, cache_in, python};

/// Writes the smallest wheels that install as a `torch` and its companions into `wheels`: these tests are about
/// installing, not about torch. Each start of the interpreter adds the token that it sees to the file `seen`.
fn write_wheel(desk: &Desk, version: &str, python: &str) -> String {
    const WRITE: &str = r#"
import os, sys, zipfile
_, version, python = sys.argv
os.makedirs("wheels", exist_ok=True)
for name in ("torch", "numpy", "scipy", "setuptools", "expecttest", "pyyaml", "pytest", "mpmath"):
    with zipfile.ZipFile(f"wheels/{name}-{version}-{python}-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}/__init__.py", f"raise SystemExit('installed {version} from the wheel')")
        wheel.writestr(f"{name}.pth", f"import os; open({os.path.abspath('seen')!r}, 'a').write(os.getenv('KINFUZZ_TOKEN', '-'))")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {python}-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
"#;
    Done::of(desk.program("python3").args(["-c", WRITE, version, python])).exits(0);
    format!("wheels/torch-{version}-{python}-none-any.whl")
}

/// `doctor`, with a cache of its own that has only uv, and no index but `wheels`.
fn doctor(desk: &Desk, spec: &str) -> Command {
    let cache = cache_in(&desk.path("cache"));
    if cache.join("environments").is_symlink() {
        fs::remove_file(cache.join("environments")).unwrap();
    }
    let mut command = desk.command(&format!("doctor --on {spec}"));
    command.env("KINFUZZ_CACHE", cache).envs([
        ("KINFUZZ_TOKEN", "secret"),
        ("PIP_FIND_LINKS", "wheels"),
        ("PIP_NO_INDEX", "1"),
    ]);
    command
}

#[test]
fn the_project_around_the_current_folder_does_not_choose_the_release_nor_does_an_installer_get_the_token() {
    let desk = Desk::new();
    for version in ["99.1", "99.2"] {
        write_wheel(&desk, version, "py3");
    }
    desk.write("pyproject.toml", "[tool.uv]\noverride-dependencies = ['torch==99.1']")
        .write("overrides.txt", "torch==99.1");
    let said = |command: &mut Command| Done::of(command).exits(3).stdout;
    let overridden = said(doctor(&desk, "torch==99.2").env("UV_OVERRIDE", desk.path("overrides.txt")));
    assert!(overridden.contains("uv installed 99.1 instead"), "{overridden}");
    assert!(said(&mut doctor(&desk, "torch==99.2")).contains("installed 99.2 from"));
    assert!(desk.read("seen").contains('-') && !desk.read("seen").contains("secret"));
}

#[test]
fn an_open_spec_says_when_a_newer_release_needs_another_python_and_which_index_answered() {
    let desk = Desk::new();
    write_wheel(&desk, "99.1", "py3");
    write_wheel(&desk, "99.2", "cp314");
    let done = Done::of(doctor(&desk, "torch").env("PIP_EXTRA_INDEX_URL", "wheels")).exits(3);
    let is_chosen = done.stdout.contains("installed 99.2");
    assert!(is_chosen || done.stderr.contains("torch==99.2 is newer, but needs Python 3.14"), "{}", done.stderr);
    done.complains("UV_INDEX_STRATEGY");
}

#[test]
fn two_runs_at_once_install_once_and_a_cut_off_install_is_made_again() {
    let desk = Desk::new();
    let wheel = write_wheel(&desk, "9.9", "py3");
    let doctor = || doctor(&desk, &wheel).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let installs = |runs: Vec<std::process::Child>| {
        let outputs: Vec<_> = runs.into_iter().map(|run| run.wait_with_output().unwrap()).collect();
        for output in &outputs {
            assert!(String::from_utf8_lossy(&output.stdout).contains("installed 9.9 from the wheel"), "{output:?}");
        }
        outputs.iter().filter(|output| String::from_utf8_lossy(&output.stderr).contains("installing")).count()
    };
    assert_eq!(installs(vec![doctor(), doctor()]), 1);
    assert_eq!(installs(vec![doctor()]), 0);

    let environment = fs::read_dir(desk.path("cache/environments"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir())
        .unwrap()
        .path();
    fs::remove_file(environment.join("kinfuzz-ready")).unwrap();
    fs::remove_dir_all(environment.join("lib")).unwrap();
    assert_eq!(installs(vec![doctor()]), 1);
}

fn package_folder() -> String {
    let ask = "import importlib.util as u; print(*u.find_spec('torch').submodule_search_locations, end='')";
    Done::of(Command::new(python(TORCH)).args(["-c", ask])).exits(0).stdout
}

#[test]
fn of_a_folder_on_the_module_path_a_script_reads_only_the_packages_that_are_needed() {
    let desk = Desk::new();
    desk.write("home/plugin.py", "import helper").write("home/helper/__init__.py", "").write("home/helper/.env", "");
    desk.write("home/.ssh/key", "").write("home/notes.txt", "").write("home/project/__init__.py", "");
    std::os::unix::fs::symlink(package_folder(), desk.path("home/torch")).unwrap();
    let files = "helper/__init__.py helper/.env .ssh/key notes.txt project/__init__.py torch/version.py";
    let mut found = crash("fuzz", &["torch.a"]);
    found["affected"][0]["reproducer"] = format!(
        "import plugin, torch\nassert 'home' in torch.__file__\nfor name in {files:?}.split():\n    \
        try: open({:?} + name).close() or print(name, end=' ')\n    except PermissionError: pass",
        desk.path("home/")
    )
    .into();
    let run = |line: &str| {
        let line = format!("{line} --python {} --import plugin --json", python(TORCH).display());
        Done::of(desk.command(&line).env("PYTHONPATH", desk.path("home"))).exits(0)
    };
    desk.hold(std::slice::from_ref(&found));
    assert_eq!(
        run(&format!("verify {}", id(&found))).rows()[0]["releases"][0]["detail"],
        "helper/__init__.py torch/version.py"
    );
    let listed = run("doctor").stdout;
    assert!(listed.contains("home/helper") && !listed.contains("home/project"), "{listed}");
}

#[test]
fn a_release_that_cannot_be_had_is_explained() {
    let desk = Desk::new();
    desk.write("a.py", "import torch\ntorch.ones(1)");
    desk.run("hunt a.py").exits(2).complains("--on");
    desk.run("hunt a.py --on numpy").exits(2).complains("expected torch or tensorflow");
    desk.run("hunt a.py --python ./absent").exits(2).complains("./absent");
    desk.run("hunt a.py --on torch==0.0.99").exits(3).complains("cannot install torch==0.0.99");
    desk.run(&format!("hunt a.py --python {} --on tensorflow", python(TORCH).display()))
        .exits(2)
        .complains("tensorflow is not installed");
}
