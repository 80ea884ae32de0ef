//! A call that is exported, decomposed, saved and loaded, against the call. A script that exports gets a twin run.

use super::definition::Definition;
use super::sides::Sides;
use super::sketch::Sketch;
use crate::frameworks::operators::Trait;
use crate::literal::tuple;
use crate::model::{Check, Stage, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| Trait::DependsOnPrecision.of(&call.api),
    stage: |_| Some(Stage::Export),
    starts_slowly: true,
    brief,
    ..Definition::with_own_control(template!("exported.py.j2"), Witness::Mode, |_| {
        "What the module does, because exporting must not change behaviour.".into()
    })
};

fn brief(_: &Check, sketch: &Sketch) -> Vec<Sides> {
    let (names, result) = (sketch.variables(), sketch.result());
    let parameters = [&["self".to_owned()], &names[..]].concat().join(", ");
    let model = format!("class Model(torch.nn.Module):\n    def forward({parameters}):\n        return {result}\n");
    let exported = format!("torch.export.export(Model(), {})", tuple(&names));
    let saved = [format!("torch.export.save({exported}, file := io.BytesIO())"), "file.seek(0)".into()];
    let ways = [
        (&[][..], exported.clone()),
        (&saved, "torch.export.load(file)".into()),
        (&[], exported + ".run_decompositions()"),
    ];
    let sides = ways.into_iter().filter_map(|(before, program)| {
        let sides = sketch.complaint.between(&result, &format!("{program}.module()({})", names.join(", ")));
        Some(Sides { setup: vec![model.clone()], ..sides.into_iter().next()?.after(before) })
    });
    sketch.set_up(sides.collect(), false)
}
