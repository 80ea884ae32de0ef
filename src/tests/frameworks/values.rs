//! What the worker records and what Rust renders must describe the same call.

use crate::lab::protocol::{Recording, Snippet};
use crate::lab::{Batch, snippet};
use crate::model::{Call, Form, Outcome, Settings, Trial};

use super::{TENSORFLOW, TORCH, lab};

/// Records `api(argument)`, runs the rendered recording, and expects to record the same again.
fn assert_round_trips(spec: &'static str, imports: &str, api: &str, arguments: &[&str]) {
    let lab = lab(spec);
    let (recording, settings) = (Recording { apis: vec![(api.into(), Form::Function)], quota: 99 }, Settings::new());
    let record = |snippets: Vec<Snippet>| -> Vec<Call> {
        let batch = Batch { record: Some(&recording), ..Batch::new(&settings, lab.time_limit(true)) };
        let ran = lab.batch(&Vec::from_iter(&snippets), batch).unwrap();
        let call = |(mut ran, snippet): (crate::lab::Ran, &Snippet)| {
            assert_eq!((&ran.outcome, ran.calls.len()), (&Outcome::Returned, 1), "{snippet:?}");
            ran.calls.remove(0).call
        };
        ran.into_iter().zip(&snippets).map(call).collect()
    };
    let written = |argument: &&str| Snippet {
        setup: format!("{imports}\nx = {argument}"),
        steps: vec![format!("{api}(x)")],
        ..Snippet::default()
    };
    let first = record(arguments.iter().map(written).collect());
    assert!(first.iter().all(Call::is_portable), "{first:?}");
    let again =
        record(first.iter().map(|call| snippet(&Trial::new(lab.release.framework, call.clone())).unwrap()).collect());
    assert_eq!(again, first);
}

#[test]
fn torch_values_survive_recording_and_rendering() {
    let arguments = [
        "torch.rand(2, 3)",
        "torch.rand(3, 2, dtype=torch.float64, requires_grad=True).t()",
        "torch.tensor([float('nan'), -float('inf'), 1e-40])",
        "torch.rand(2, dtype=torch.complex64)",
        "torch.rand(4).bfloat16()",
        "torch.tensor([0.0, -0.0])",
        "torch.rand(3, 1).expand(3, 4)",
        "torch.zeros(0, 3, dtype=torch.bool)",
        "torch.tensor(-2**63)",
        "torch.rand(1, 2, 2).to_mkldnn()",
        "torch.eye(3).to_sparse()",
        "torch.eye(2).to_sparse_csr()",
        "torch.quantize_per_tensor(torch.rand(3), 0.25, 2, torch.quint8)",
        "torch.nn.Parameter(torch.ones(2))",
        "[(1, 2.5, None), {'a\\n\"é': b'\\xff\\''}, 2**80, torch.half, torch.channels_last, torch.device('cpu')]",
        "np.arange(6, dtype='uint8').reshape(2, 3)",
    ];
    assert_round_trips(TORCH, "import numpy as np, torch", "torch.is_tensor", &arguments);
}

#[test]
fn tensorflow_values_survive_recording_and_rendering() {
    let arguments = [
        "tf.random.uniform([2, 3])",
        "tf.constant([2**64 - 1, 0], tf.uint64)",
        "tf.constant([[b'\\xff', b'']])",
        "tf.constant([0.5, float('nan')], tf.bfloat16)",
        "tf.zeros([0, 2], tf.complex128)",
        "tf.quantization.quantize([1.0, 3.0], 0.0, 4.0, tf.quint8).output",
        "tf.Variable([1.0, 2.0])",
        "tf.Variable([[1, 2]]).handle",
        "tf.sparse.from_dense([[0, 7]])",
        "tf.ragged.constant([[1.0], [], [2.0, 3.0]])",
    ];
    assert_round_trips(TENSORFLOW, "import tensorflow as tf", "tf.is_tensor", &arguments);
}
