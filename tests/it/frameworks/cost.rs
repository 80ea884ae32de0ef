//! The cost witness, on defects of 40 times the time or a whole copy, planted in a wrapper. No
//! test here depends on how fast the machine is.

use super::hunt::sibling;
use super::witnesses::{hunt_planted, is_shown};

const GROUPED: &str = "def separately(x, w):
    return torch.cat([F.conv2d(part, kernel) for part, kernel in zip(x.chunk(2, 1), w.chunk(2))], 1)
x, w = torch.rand(8, 32, 64, 64), torch.rand(32, 16, 3, 3)
F.conv2d(x, w, groups=2)
separately(x, w)";

#[test]
fn a_grouped_convolution_is_held_to_separate_ones_rewritten_for_each_sibling() {
    let found = hunt_planted("Grouped `F.conv2d` is slower than separate ones", GROUPED, "");
    is_shown(&found, "cost", "performance", "slower than its baseline");
    let script = sibling(&found, "torch.nn.functional.conv1d", "affected")["reproducer"].as_str().unwrap();
    assert!(script.contains("conv1d(part, kernel)") && !script.contains("conv2d"), "{script}");
}

#[test]
fn a_baseline_that_does_other_work_proves_nothing() {
    let found = hunt_planted(
        "Grouped `F.conv2d` is slow",
        &GROUPED.replace("F.conv2d(part, kernel)", "part[:, :, 1:-1, 1:-1]"),
        "",
    );
    assert_eq!([&found["status"], &found["reason"]], ["inconclusive", "no_witness"]);
}

#[test]
fn working_in_place_must_save_memory() {
    let found = hunt_planted("`F.relu` saves no memory in place", "F.relu(torch.rand(2048, 4096), inplace=True)", "");
    is_shown(&found, "cost", "performance", "needs too much memory");
    sibling(&found, "torch.nn.functional.selu", "affected");
    sibling(&found, "torch.nn.functional.elu", "unaffected");
}
