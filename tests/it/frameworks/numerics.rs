//! Second sides for eager calls, on the defects of `fixtures/planted_kinds.py`.

use super::transforms::{is_quiet, planted};
use super::witnesses::is_shown;

#[test]
fn a_float64_value_that_fits_must_not_overflow_on_the_way() {
    let judged = |api: &str, at: &str| {
        planted(&format!("`{api}` overflows"), &format!("print({api}(torch.tensor([{at}], dtype=torch.float64)))"))
    };
    is_shown(&judged("F.silu", "800.0"), "precision", "value", "loses the true value: it is nan, not 800");
    is_quiet(&judged("torch.exp", "800.0, -800.0"));
    is_quiet(&judged("torch.log1p", "-0.9999999999999999, 1e-300"));
}

#[test]
fn a_nan_must_not_vanish_at_the_edge_of_the_domain_unless_scipy_drops_it_too() {
    let judged = |api: &str, edge: &str| {
        let code = format!("print({api}(torch.tensor([{edge}]), torch.tensor([float('nan')])))");
        planted(&format!("`{api}` drops a NaN"), &code)
    };
    is_shown(&judged("torch.xlogy", "0.0"), "nan", "value", "at the edge of its domain");
    is_quiet(&judged("torch.pow", "1.0"));
    is_quiet(&judged("torch.hypot", "float('inf')"));
}

#[test]
fn a_distribution_is_held_to_its_own_density_and_that_to_scipy() {
    let judged = |made: &str, member: &str| {
        let name = made.split('(').next().unwrap();
        planted(
            &format!("Wrong value of `torch.distributions.{name}`"),
            &format!("print(torch.distributions.{made}.{member})"),
        )
    };
    is_shown(&judged("Laplace(1.0, 3.0)", "variance"), "reference", "value", "`variance`: it is 9, not 18");
    is_shown(&judged("Cauchy(1.0, 3.0)", "log_prob(torch.ones(1))"), "reference", "value", "`log_prob`");
    for (made, member) in [
        ("Laplace(1.0, 3.0)", "mean"),
        ("StudentT(0.8)", "mean"),
        ("Pareto(1.0, 2.05)", "variance"),
        ("Gamma(0.3, 2.0)", "mode"),
        ("InverseGamma(0.5, 0.75)", "mode"),
        ("Poisson(3.0)", "mode"),
    ] {
        is_quiet(&judged(made, member));
    }
}

#[test]
fn a_call_is_timed_against_numpy_and_against_the_dtype_that_the_report_names() {
    let judged = |api: &str, than: &str| {
        let code = format!("torch.{api}(torch.rand(100_000, dtype=torch.float64))");
        planted(&format!("`torch.{api}` is much slower than {than}"), &code)
    };
    is_shown(&judged("tan", "NumPy is"), "cost", "performance", "slower than its baseline");
    is_shown(&judged("tan", "in float32"), "cost", "performance", "slower than its baseline");
}

#[test]
fn an_index_out_of_range_must_be_refused() {
    let judged = |index: i32| {
        planted(
            "`torch.take` silently accepts a bad index",
            &format!("print(torch.take(torch.rand(4), torch.tensor([{index}])))"),
        )
    };
    is_shown(&judged(9), "relation", "status", "accepts an index out of range: 9 for a size of 4");
    is_quiet(&judged(-4));
}
