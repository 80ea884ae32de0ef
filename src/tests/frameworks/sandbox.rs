//! Every target here is a file, a process or a loopback server that the test itself sets up.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;
use std::time::Duration;

use crate::config::Limits;
use crate::lab::protocol::{Job, Snippet};
use crate::lab::{Batch, Lab, Options, Run};
use crate::model::{Limit, Outcome, Settings};

use super::{TENSORFLOW, TORCH, lab, own_lab};

fn run(lab: &Lab, script: &str) -> Run {
    lab.run(&Job::script(script), &Settings::new(), Duration::from_secs(120)).unwrap()
}

#[track_caller]
fn assert_refused(lab: &Lab, script: &str) {
    let outcome = run(lab, &format!("import os, socket, resource\n{script}")).outcome();
    assert!(matches!(&outcome, Outcome::Raised(error) if error.name == "PermissionError"), "`{script}`: {outcome}");
}

#[test]
fn a_script_cannot_read_a_token_from_the_environment_or_a_file() {
    let lab = lab(TORCH);
    // Cargo's own variable stands in for a token in ours.
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    let seen = run(&lab, "import os\nprint(os.environ, open('/proc/self/environ').read())").output;
    assert!(seen.contains("TMPDIR") && !seen.contains("CARGO"), "{seen}");
    assert_refused(&lab, &format!("open('/proc/{}/environ').read()", std::process::id()));

    let folder = tempfile::tempdir().unwrap();
    let token = folder.path().join("token");
    fs::write(&token, "secret").unwrap();
    assert_refused(&lab, &format!("open({token:?})"));
    assert_refused(&lab, &format!("os.symlink({token:?}, 'link'); open('link')"));
    assert_refused(&lab, &format!("os.listdir({:?})", token.parent().unwrap()));
}

#[test]
fn a_script_cannot_connect() {
    let (lab, folder) = (lab(TORCH), tempfile::tempdir().unwrap());
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (stream, datagram) = (folder.path().join("stream"), folder.path().join("datagram"));
    let _listening = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    assert_refused(&lab, &format!("socket.create_connection(('127.0.0.1', {}))", tcp.local_addr().unwrap().port()));
    assert_refused(
        &lab,
        &format!(
            "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
            udp.local_addr().unwrap().port()
        ),
    );
    assert_refused(&lab, &format!("socket.socket(socket.AF_UNIX).connect({stream:?})"));
    assert_refused(&lab, &format!("socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"));
}

#[test]
fn a_script_changes_nothing_outside_its_scratch_folder() {
    let (lab, folder) = (lab(TORCH), tempfile::tempdir().unwrap());
    let (file, new) = (folder.path().join("kept"), folder.path().join("new"));
    fs::write(&file, "before").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let before = fs::metadata(&file).unwrap();
    for attempt in [
        format!("open({file:?}, 'a')"),
        format!("open({new:?}, 'x')"),
        format!("os.remove({file:?})"),
        format!("os.truncate({file:?}, 0)"),
    ] {
        assert_refused(&lab, &attempt);
    }
    assert_eq!(
        run(&lab, &format!("import os\nos.chmod({file:?}, 0o777)\nos.utime({file:?}, (1, 1))")).outcome(),
        Outcome::Returned
    );
    let after = fs::metadata(&file).unwrap();
    assert_eq!(
        (after.permissions(), after.modified().unwrap(), after.len()),
        (before.permissions(), before.modified().unwrap(), 6)
    );

    assert_eq!(run(&lab, "open('mine', 'w').write('x')").outcome(), Outcome::Returned);
    assert_eq!(run(&lab, "import os\nprint(os.path.exists('mine'))").output.trim(), "False");
    assert_refused(&lab, "os.listdir('..')");
}

#[test]
fn a_script_cannot_reach_its_parent_or_kinfuzz() {
    let lab = lab(TORCH);
    assert_refused(&lab, "os.kill(os.getppid(), 9)");
    assert_refused(&lab, &format!("os.kill({}, 0)", std::process::id()));
    assert_refused(&lab, "resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE, (3, 3))");
    assert_refused(&lab, "open(f'/proc/{os.getppid()}/mem', 'rb')");
    assert!(run(&lab, "print(open('/proc/self/status').read())").output.contains("CapEff:\t0000000000000000"));
}

#[test]
fn with_a_device_a_script_can_name_its_threads_and_write_nothing_else_under_proc() {
    // To the sandbox any name is a device, and this one passes its health check everywhere.
    let lab = own_lab(TORCH, Options { devices: vec!["cpu".parse().unwrap()], ..Options::default() });
    let name = "import threading\ndef name(): print(open(f'/proc/self/task/{threading.get_native_id()}/comm', 'w').write('ab'))\n\
        threading.Thread(target=name).run()\nother = threading.Thread(target=name)\nother.start()\nother.join()";
    assert_eq!(run(&lab, name).output, "2\n2\n");
    // Opening alone changes nothing.
    for file in ["sys/kernel/hostname".to_owned(), format!("{}/oom_score_adj", std::process::id())] {
        assert_refused(&lab, &format!("os.open('/proc/{file}', os.O_WRONLY)"));
    }
}

#[test]
fn nothing_outlives_a_run() {
    let lab = lab(TORCH);
    let daemon = "import os, time\nif os.fork() == 0:\n    os.setsid()\n    if os.fork() == 0:\n        time.sleep(900)\n    os._exit(0)\nos.wait()\nprint(os.getcwd())";
    let run = run(&lab, daemon);
    assert_eq!(run.outcome(), Outcome::Returned);
    let scratch = std::path::Path::new(run.output.trim());
    let is_alive = || {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        let folder = |process: fs::DirEntry| fs::read_link(process.path().join("cwd")).unwrap_or_default();
        processes.any(|process| folder(process).to_string_lossy().starts_with(run.output.trim()))
    };
    assert!((0..3000).any(|_| !is_alive() || crate::interrupt::sleep(Duration::from_millis(20)).is_err()));
    assert!(!scratch.exists());
}

#[test]
fn a_runaway_script_is_stopped_at_a_limit_and_the_next_one_runs() {
    let limits = Limits { memory_mb: 1000, processes: 8, output_mb: 1, disk_mb: 8, ..Limits::default() };
    let lab = own_lab(TORCH, Options { limits, ..Options::default() });
    let linger = "\nimport time; time.sleep(900)";
    for (script, limit) in [
        (format!("hoard = [b'x' * 2**24 for _ in range(128)]{linger}"), Limit::Memory),
        ("while True: print('x' * 999)".to_owned(), Limit::Output),
        (format!("import os\nfor _ in range(6): os.fork(){linger}"), Limit::Processes),
        (format!("for n in range(16): open(str(n), 'wb').write(b'x' * 2**20){linger}"), Limit::Disk),
        (
            format!(
                "import tempfile\nkept = [tempfile.TemporaryFile() for _ in range(16)]\nfor it in kept: it.write(b'x' * 2**20){linger}"
            ),
            Limit::Disk,
        ),
        (
            format!("import os\nfor _ in range(500): os.write(os.memfd_create('a'), b'x' * 2**22){linger}"),
            Limit::Memory,
        ),
    ] {
        assert_eq!(run(&lab, &script).outcome(), Outcome::Stopped(limit), "{script}");
    }
    // A limit of 1 starts no collector of core dumps. The user's own hard limit may be lower.
    let core = "import resource\nprint(resource.getrlimit(resource.RLIMIT_CORE)[0])";
    let allowed = procfs::process::Process::myself().unwrap().limits().unwrap().max_core_file_size.hard_limit;
    assert_eq!(
        run(&lab, core).output,
        if matches!(allowed, procfs::process::LimitValue::Value(0)) { "0\n" } else { "1\n" }
    );
    let hung = lab.run(&Job::script("while True: pass"), &Settings::new(), Duration::from_millis(300)).unwrap();
    assert_eq!(hung.outcome(), Outcome::Stopped(Limit::Time));
    assert_eq!(run(&lab, "import torch\nprint(int(torch.ones(3).sum()))").output, "3\n");
}

#[test]
fn in_a_batch_a_crash_or_a_hang_costs_only_itself() {
    let lab = lab(TORCH);
    let steps = ["1", "import os; os.abort()", "1 / 0", "while True: pass", "2"];
    let snippets = steps.map(|step| Snippet { steps: vec![step.into()], ..Snippet::default() });
    let ran = lab.batch(&Vec::from_iter(&snippets), Batch::new(&Settings::new(), Duration::from_secs(5))).unwrap();
    let outcomes: Vec<String> = ran.iter().map(|ran| ran.outcome.to_string()).collect();
    assert_eq!(
        outcomes,
        ["returned", "SIGABRT", "ZeroDivisionError: division by zero", "reached the time limit", "returned"]
    );
}

#[test]
fn sandboxed_and_plain_runs_use_the_same_cpu_kernels() {
    let torch = "import torch\nprint(torch.backends.cpu.get_cpu_capability())\ntorch.manual_seed(0)\nx = torch.rand(1, 8, 16, 16)\n\
        print(torch.conv2d(x, x).sum().item().hex(), x.exp().sum().item().hex())";
    let tensorflow = "import tensorflow as tf\nfrom tensorflow.python.util import _pywrap_util_port as port\n\
        x = tf.random.stateless_uniform([64, 64], [1, 2])\nprint(port.IsMklEnabled(), float(tf.reduce_sum(tf.exp(x @ x))).hex())";
    for (spec, script) in [(TORCH, torch), (TENSORFLOW, tensorflow)] {
        let lab = lab(spec);
        let plain = Command::new(&lab.release.python)
            .args(["-c", script])
            .envs([("OMP_NUM_THREADS", "1"), ("TF_NUM_INTRAOP_THREADS", "1")])
            .output()
            .unwrap();
        let plain = String::from_utf8(plain.stdout).unwrap();
        assert!(plain.contains("0x"), "{plain}");
        assert_eq!(run(&lab, script).output, plain);
        assert_eq!(
            lab.run(&Job::Fresh { source: script.into() }, &Settings::new(), Duration::from_secs(120)).unwrap().output,
            plain
        );
    }
}

#[test]
fn the_compilers_work_in_the_sandbox() {
    let inductor = "import torch\nprint(int(torch.compile(lambda x: x * 2 + 1)(torch.ones(4)).sum()))";
    let xla = "import tensorflow as tf\nprint(int(tf.function(lambda x: tf.reduce_sum(x * 2 + 1), jit_compile=True)(tf.ones(4))))";
    for (spec, script) in [(TORCH, inductor), (TENSORFLOW, xla)] {
        let run = lab(spec).run(&Job::script(script), &Settings::new(), Duration::from_secs(600)).unwrap();
        assert_eq!(run.output, "12\n", "{}", run.outcome());
    }
}
