//! Confirming crashes as an old kernel must.

use super::{TORCH, own_lab};
use crate::lab::Options;
use crate::model::{Call, Form, Framework, Trial};
use crate::triage::confirm_together;

#[test]
fn aborts_are_confirmed_where_the_kernel_does_not_scope_signals() {
    let lab = own_lab(TORCH, Options { without_signal_scope: true, ..Options::default() });
    let model = Trial::new(Framework::Torch, Call { api: "torch.f".into(), form: Form::Function, args: Vec::new() });
    let seen = confirm_together(&lab, &["import os; os.abort()", "pass"], &model, 1).unwrap();
    assert_eq!(seen.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_catalogue_has_the_namespaces_of_keras_3() {
    let (lab, config) = (super::lab("tensorflow-cpu==2.22.0"), crate::config::IndexConfig::default());
    let catalogue =
        crate::index::Builder { lab: &lab, config: &config, scope: Default::default() }.catalogue().unwrap();
    for name in ["ops.hypot", "ops.image.resize", "activations.gelu", "losses.huber", "layers.Dense"] {
        assert!(catalogue.find(&format!("tf.keras.{name}")).is_some(), "{name}");
    }
}
