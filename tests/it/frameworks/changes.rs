//! From a patch to the APIs that it reaches.

use crate::support::{Desk, NEWER_TORCH, TORCH, row_of};

const ON: &str = "--api torch.nn.*shrink";

fn diff(file: &str, function: &str) -> String {
    format!("--- a/{file}\r\n+++ b/{file}\r\n@@ -1,1 +1,2 @@ {function}\r\n   a();\r\n+  b();\r\n")
}

#[test]
fn a_patch_or_a_name_lists_the_apis_that_run_it_or_says_that_it_knows_none() {
    let desk = Desk::new();
    desk.write(
        "native.diff",
        diff("aten/src/ATen/native/cpu/Activation.cpp", "void softshrink_kernel(TensorIteratorBase& iter) {"),
    )
    .write("python.diff", diff("torch/nn/functional.py", "def tanhshrink(input):"))
    .write("unknown.diff", diff("c10/core/Nothing.cpp", "void nothing_runs_this() {"))
    .write("docs.diff", diff("docs/a.md", ""))
    .write("words.txt", "no patch");
    let affected = |input: &str| desk.run(&format!("affected {input} --on {TORCH} {ON} --json"));
    for input in ["native.diff", "at::native::softshrink_kernel"] {
        let rows = affected(input).exits(0).rows();
        assert_eq!(row_of(&rows, "torch.nn.Softshrink")["why"], "it enters at::native::softshrink_kernel");
        assert_eq!(rows.len(), 2, "{rows:?}");
    }
    assert_eq!(affected("python.diff").exits(0).rows()[0]["api"], "torch.nn.functional.tanhshrink");
    assert!(affected("unknown.diff").exits(0).complains("no API is known to run nothing_runs_this").stdout.is_empty());
    affected("docs.diff").exits(0).complains("touches no function");
    affected("words.txt").exits(2).complains("not a unified diff");
    affected("absent.diff").exits(2).complains("absent.diff");

    // The older release stands for a head that loses NaN.
    let fuzz = |patch: &str| {
        desk.run(&format!("fuzz --changed {patch} --on {TORCH} --base {NEWER_TORCH} {ON} --time 6s --fail-on new"))
    };
    let said = fuzz("native.diff").exits(1).stdout;
    assert!(
        said.contains("this change reaches 2 APIs, of which 2 could be tested; ") && said.contains(" now fail"),
        "{said}"
    );
    fuzz("unknown.diff").exits(3).complains("no test ran");
}
