//! A vendor's own operators, and the kernels that it replaces.

use super::devices::{found, with_plugin};
use super::hunt::{report, sibling};
use crate::peers::ROOT;
use crate::support::{Desk, Done, NEWER_TENSORFLOW, NEWER_TORCH, python};

const APIS: &str = "--api torch.ops.acme.* --api *.hardswish --api torch.nn.Hardsigmoid";

fn with_vendor() -> Desk {
    let desk = Desk::new();
    desk.write("plugin.py", include_str!("../../../fixtures/vendor.py"));
    desk
}

#[test]
fn a_plugins_operators_are_seeded_and_checked_and_its_override_is_held_to_the_stock_kernel() {
    let desk = with_vendor();
    let run = |line: &str| with_plugin(&desk, NEWER_TORCH, &format!("{line} {APIS} --json"));
    desk.write("seeds/model.py", "import torch\ntorch.ops.acme.unpack(torch.rand(3), 'q7')");
    assert_eq!(run("index --seeds seeds").exits(0).rows()[0]["origins"]["user"], 1);
    assert_eq!(run("affected wrong_fake_kernel").exits(0).rows()[0]["api"], "torch.ops.acme.wrong_fake");

    let summary = run("fuzz --time 10s --fail-on any").exits(1).rows().pop().unwrap();
    assert_eq!(summary["apis_tested"], summary["apis"]);
    let found = found(&desk);
    for row in ["ops.acme.wrong_gradient gradient", "ops.acme.wrong_fake mode", "nn.functional.hardswish device"] {
        assert!(found.contains(&format!("torch.{row} cpu")), "{row}: {found:?}");
    }
    assert!(!found.iter().any(|row| row.contains("acme.sound") || row.contains("sigmoid")), "{found:?}");
}

#[test]
fn a_report_on_a_plugins_operator_or_kernel_is_judged() {
    let desk = with_vendor();
    let gradient =
        "x = torch.ones(3, requires_grad=True)\ntorch.ops.acme.wrong_gradient(x).sum().backward()\nprint(x.grad)";
    desk.write("a.md", report("`torch.ops.acme.wrong_gradient` has a wrong gradient", gradient, ""));
    let value = "print(torch.nn.functional.hardswish(torch.tensor([1.0, 2.0])))";
    desk.write("b.md", report("`torch.nn.functional.hardswish` gives wrong values", value, ""));
    let mut rows = with_plugin(&desk, NEWER_TORCH, &format!("hunt a.md b.md {APIS} --json")).exits(0).rows();
    rows.sort_by_key(|row| row["source"].to_string());
    assert_eq!([&rows[0]["witness"], &rows[1]["witness"]], ["gradient", "device"], "{rows:?}");
    sibling(&rows[0], "torch.ops.acme.sound", "unaffected");
    sibling(&rows[1], "torch.nn.Hardswish", "affected");
}

#[test]
fn an_op_librarys_op_is_indexed_and_its_gradient_is_checked() {
    let (desk, python) = (Desk::new(), python(NEWER_TENSORFLOW));
    let flags = "import tensorflow as tf\nprint(*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags())";
    let flags = Done::of(desk.program(python.to_str().unwrap()).args(["-c", flags])).exits(0).stdout;
    let source = format!("{ROOT}/fixtures/vendor_op.cc");
    desk.write(
        "plugin/__init__.py",
        "import os\nimport tensorflow as tf\nlibrary = tf.load_op_library(os.path.dirname(__file__) + '/op.so')\n\
        tf.RegisterGradient('AcmeTwice')(lambda op, gradient: 3 * gradient)",
    );
    let build = ["-shared", "-fPIC", "-w", "-DNDEBUG", &source, "-o", "plugin/op.so"];
    Done::of(desk.program("g++").args(build).args(flags.split_whitespace())).exits(0);
    let rows = with_plugin(&desk, NEWER_TENSORFLOW, "fuzz --api *Acme* --time 4s --fail-on any --json").exits(1).rows();
    assert_eq!(Vec::from_iter(found(&desk)), ["tf.raw_ops.AcmeTwice gradient cpu"]);
    let script = rows[0]["affected"][0]["reproducer"].as_str().unwrap();
    assert!(Done::of(desk.program(python.to_str().unwrap()).args(["-c", script])).exits(1).stdout.starts_with("BUG:"));
}
