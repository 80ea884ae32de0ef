//! A distribution's members against its own density, and that against SciPy.

use minijinja::context;

use super::definition::Definition;
use super::sides::Sides;
use super::sketch::Sketch;
use crate::model::{Check, Form, Witness, leaf};
use crate::pattern;
use crate::text::template::template;

const MEMBERS: [&str; 9] = ["log_prob", "mode", "mean", "variance", "stddev", "entropy", "cdf", "icdf", "sample"];

/// SciPy's distribution, given a function `p` that reads the framework's parameters.
const IN_SCIPY: [(&str, &str); 22] = [
    ("Bernoulli", "bernoulli(p('probs'))"),
    ("Beta", "beta(p('concentration1'), p('concentration0'))"),
    ("Binomial", "binom(p('total_count'), p('probs'))"),
    ("Cauchy", "cauchy(p('loc'), p('scale'))"),
    ("Chi2", "chi2(p('df'))"),
    ("Exponential", "expon(scale=1 / p('rate'))"),
    ("FisherSnedecor", "f(p('df1'), p('df2'))"),
    ("Gamma", "gamma(p('concentration'), scale=1 / p('rate'))"),
    ("GeneralizedPareto", "genpareto(p('concentration'), p('loc'), p('scale'))"),
    ("Geometric", "geom(p('probs'), loc=-1)"),
    ("Gumbel", "gumbel_r(p('loc'), p('scale'))"),
    ("HalfCauchy", "halfcauchy(scale=p('scale'))"),
    ("HalfNormal", "halfnorm(scale=p('scale'))"),
    ("InverseGamma", "invgamma(p('concentration'), scale=p('rate'))"),
    ("Laplace", "laplace(p('loc'), p('scale'))"),
    ("LogNormal", "lognorm(p('scale'), scale=np.exp(p('loc')))"),
    ("NegativeBinomial", "nbinom(p('total_count'), 1 - p('probs'))"),
    ("Normal", "norm(p('loc'), p('scale'))"),
    ("Pareto", "pareto(p('alpha'), scale=p('scale'))"),
    ("Poisson", "poisson(p('rate'))"),
    ("StudentT", "t(p('df'), p('loc'), p('scale'))"),
    ("Weibull", "weibull_min(p('concentration'), scale=p('scale'))"),
];

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| {
        (call.form == Form::Function && pattern!(r"^torch\.distributions\.(\w+\.)?[A-Z]\w+$").is_match(&call.api))
            .then_some(call)
    },
    for_report: |report| {
        let used = pattern!(r"[.'\x22]r?(\w+)").captures_iter(&report.case.code).map(|found| found[1].to_owned());
        let used: Vec<String> = used.collect();
        let members: Vec<String> = MEMBERS.into_iter().map(str::to_owned).filter(|it| used.contains(it)).collect();
        report.want(!members.is_empty(), Check::Distribution(members), true)
    },
    values: |check, call, _| {
        let asked = if let Check::Distribution(members) = check { &members[..] } else { &[] };
        context! {
            members => MEMBERS.into_iter().filter(|it| asked.iter().any(|name| name == it)).collect::<Vec<_>>(),
            in_scipy => IN_SCIPY.iter().find(|(name, _)| *name == leaf(&call.api)).map(|(_, made)| made),
        }
    },
    narrowed: |check, detail| {
        let member = MEMBERS.into_iter().find(|member| detail.contains(&format!("`{member}`")));
        member.map_or(check.clone(), |member| Check::Distribution(vec![member.to_owned()]))
    },
    allows_chance: true,
    needs_a_complaint: true,
    brief,
    ..Definition::with_own_control(template!("distribution.py.j2"), Witness::Reference, |_| {
        "What its own density gives, because that adds up to 1. For the density itself, what SciPy gives.".into()
    })
};

/// Against what its own draws give, since a density cannot be integrated in a few lines.
fn brief(check: &Check, sketch: &Sketch) -> Vec<Sides> {
    let Check::Distribution(members) = check else { return Vec::new() };
    let member = members.iter().find(|member| sketch.complaint.detail.contains(&format!("`{member}`")));
    let (expected, scale) = match member.map(String::as_str) {
        Some("mode") => ("drawn.gather(0, made.log_prob(drawn).argmax(0, keepdim=True))[0]", "drawn.std(0)"),
        Some("mean") => ("drawn.mean(0)", "drawn.std(0)"),
        Some("variance") => ("drawn.var(0)", "expected"),
        Some("stddev") => ("drawn.std(0)", "expected"),
        Some("entropy") => ("-made.log_prob(drawn).mean(0)", "1"),
        _ => return Vec::new(),
    };
    let draw =
        [sketch.idioms().seed.into(), format!("made = {}", sketch.result()), "drawn = made.sample([100_000])".into()];
    let actual = member.map_or(String::new(), |it| format!("made.{it}{}", if it == "entropy" { "()" } else { "" }));
    let steps = vec![format!("actual = {actual}"), format!("expected = {expected}")];
    let sides = Sides::holding(steps, format!("(abs(actual - expected) <= 0.05 * {scale}).all()"));
    let control = Some(vec![format!("actual = {expected}"), draw[2].clone(), format!("expected = {expected}")]);
    sketch.set_up(vec![Sides { control, ..sides }.after(&draw)], false)
}
