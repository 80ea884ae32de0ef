//! Fake and meta tensors give the shapes, dtypes, strides and refusals that real ones give.

use minijinja::context;

use super::definition::{Definition, Wanted};
use super::sides::Sides;
use super::sketch::Sketch;
use crate::model::{Check, Follow, Stage, Tensor, Value, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| {
        let call = call.map_tensors(&|tensor| Tensor { device: None, ..tensor.clone() }).with("device", None);
        call.args.iter().all(|arg| !matches!(arg.value, Value::Made(..))).then_some(call)
    },
    for_report: |report| {
        let fits = pattern!(r#"FakeTensor|fake_mode|["']meta["']"#).is_match(&report.case.code);
        let check = Check::Meta { strides: pattern!(r"stride\(|contiguous\(").is_match(&report.case.code) };
        let is_apt = report.says(pattern!(r"(?i)\bmeta|\bfake"));
        Vec::from_iter(fits.then_some(Wanted { check, follow: Follow::Nothing, is_apt }))
    },
    values: |check, _, _| context! { strides => *check == Check::Meta { strides: true } },
    stage: |_| Some(Stage::Meta),
    allows_chance: true,
    needs_a_complaint: true,
    starts_slowly: true,
    brief,
    ..Definition::with_own_control(template!("meta.py.j2"), Witness::Mode, |_| {
        "What real tensors give, because compilers plan with the shapes, dtypes and strides of fake ones.".into()
    })
};

fn brief(_: &Check, sketch: &Sketch) -> Vec<Sides> {
    let mode = "mode = torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)".to_owned();
    let (before, actual) = match sketch.complaint.detail.contains("on fake") {
        true => (vec![mode], sketch.result_with(&|name, _| format!("mode.from_tensor({name})"))),
        false => (Vec::new(), sketch.result_with(&|name, _| format!("{name}.to(\"meta\")"))),
    };
    let sides = sketch.complaint.between(&sketch.result(), &actual).into_iter().map(|it| it.after(&before));
    // Without an operand, nothing would be fake.
    sketch.set_up(sides.filter(|_| actual != sketch.result()).collect(), false)
}
