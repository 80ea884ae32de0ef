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
