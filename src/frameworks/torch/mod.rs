//! PyTorch.

mod idioms;

use std::sync::LazyLock;

use super::operators::Table;
use super::{Elements, Harness, Profile};
use crate::model::{Case, Check, Holder, Layout, Tensor};
use crate::pattern;
use crate::text::python::{dotted, float, string};
use crate::text::template::template;

static OPERATORS: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("operators.yaml")));

static HARNESSES: [Harness; 3] = [
    Harness {
        check: Check::Compiled,
        is_used: Case::compiles,
        python: template!("compile.py.j2"),
        judges: || pattern!(r"torch\.compile"),
    },
    Harness {
        check: Check::Exported,
        is_used: exports,
        python: template!("export.py.j2"),
        judges: || pattern!(r"torch\.export\b"),
    },
    Harness {
        check: Check::Batched,
        // Another transform would trace the harness.
        is_used: |case| pattern!(r"(?m)^[^#\n]*\bvmap\(").is_match(&case.code) && !case.compiles() && !exports(case),
        python: template!("vmap.py.j2"),
        judges: || pattern!(r"(?m)from torch\.func import vmap$|(torch\.func\.)?\bvmap\b"),
    },
];

pub(super) static PROFILE: Profile = Profile {
    import: "import torch",
    idioms: &idioms::IDIOMS,
    usual_namespaces: &["torch", "torch.nn.functional"],
    tensor,
    backward: |call, _| {
        format!("result = {call}\n(result[0] if isinstance(result, tuple) else result).sum().backward()")
    },
    wait: |device| {
        Some(match device {
            "cuda" => "torch.cuda.synchronize()".to_owned(),
            _ => format!("torch.ones(1, device={}).cpu()  # Waits for the device.", string(device)),
        })
    },
    placement: |_| None,
    adoption: None,
    invalid_arguments_issue: Some("https://github.com/pytorch/pytorch/issues/195547"),
    health_check: |device| format!("import torch\nassert torch.ones(4).to({}).sum().item() == 4", string(device)),
    one_thread: "torch.set_num_threads(1)\n",
    // TF32 rounds float32 operands to 10 bits, and cuDNN uses it by default.
    full_precision: |device| match device {
        "cuda" => "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False\n",
        _ => "",
    },
    helpers: template!("helpers.py.j2"),
    transform_helpers: template!("transforms.py.j2"),
    program: template!("program.py.j2"),
    twin: template!("twin.py.j2"),
    stage: template!("stage.py.j2"),
    graph: template!("graph.py.j2"),
    patterns: include_str!("patterns.yaml"),
    harnesses: &HARNESSES,
    compiling: &[],
    compiles_slowly: true,
    has_own_indexes: true,
    traces_forward_mode: false,
    early_backends: &["eager", "aot_eager", "aot_eager_decomp_partition"],
    other_kernels: |_| ("ATEN_CPU_CAPABILITY", "default"),
    places_by_itself: false,
    tracks_any_tensor: false,
    has_strides: true,
    converts_arguments: false,
    dispatches_by_api: true,
    operator_api,
    is_gradient_kernel: |api| crate::pattern!(r"[._]backward(_|$)|\.nn\.grad\.|\._\w+_grad$").is_match(api),
    operators: &OPERATORS,
    // Old releases do not declare which NumPy they were built against.
    companions: |is_before| match () {
        () if is_before([1, 11]) => "numpy<1.23 setuptools==59.5.0 expecttest pyyaml",
        () if is_before([2, 3]) => "numpy<2 setuptools<70 expecttest pyyaml",
        () => "numpy setuptools expecttest pyyaml",
    },
    libraries: &["lib/libtorch_cpu.so"],
    namespaces: &["2at6native", "2at4meta"],
    unrelated_calls: ("import torch\nx = torch.ones(2, 2)", ["x + x", "x.t()", "x.sum()"]),
    call_seconds: 0.3,
};

fn exports(case: &Case) -> bool {
    case.code.contains("torch.export") && pattern!(r"(?m)^[^#\n]*\bexport\(").is_match(&case.code)
}

fn operator_api(recorded: &str) -> Option<String> {
    let name = match recorded.strip_prefix("torch.Tensor.")? {
        "__floordiv__" => "floor_divide",
        "__mod__" => "remainder",
        "__truediv__" => "div",
        "__and__" => "bitwise_and",
        "__or__" => "bitwise_or",
        "__xor__" => "bitwise_xor",
        "__invert__" => "bitwise_not",
        "__lshift__" => "bitwise_left_shift",
        "__rshift__" => "bitwise_right_shift",
        name @ ("__pow__" | "__eq__" | "__ne__" | "__matmul__") => name.trim_matches('_'),
        name if name.ends_with('_') => return None,
        name => name,
    };
    Some(format!("torch.{name}"))
}

fn tensor(tensor: &Tensor, elements: Elements, device: Option<&str>) -> String {
    let quantized = matches!(tensor.layout, Layout::Quantized { .. });
    let (dtype, shape) = (dotted(if quantized { "float32" } else { &tensor.dtype }), &tensor.shape);
    let options = match device {
        Some(device) => format!("dtype=torch.{dtype}, device={}", string(device)),
        None => format!("dtype=torch.{dtype}"),
    };
    let dense = match elements {
        Elements::None => format!("torch.zeros({shape:?}, {options})"),
        Elements::Same(value) if shape.is_empty() => format!("torch.tensor({value}, {options})"),
        Elements::Same(value) => format!("torch.full({shape:?}, {value}, {options})"),
        Elements::All(list) if shape.len() == 1 => format!("torch.tensor({list}, {options})"),
        Elements::All(list) | Elements::Array(list) => format!("torch.tensor({list}, {options}).reshape({shape:?})"),
        Elements::Cycle(list, count) => {
            let size = tensor.size();
            format!("torch.tensor({list}, {options}).repeat({})[:{size}].reshape({shape:?})", size / count as i64 + 1)
        }
    };
    let laid_out = match &tensor.layout {
        Layout::Dense => dense,
        Layout::Strided(strides) if strides.contains(&0) => {
            // Nothing can be copied into an expanded tensor.
            let sizes =
                shape.iter().zip(strides).map(|(size, stride)| if *stride == 0 { *size.min(&1) } else { *size });
            let sizes: Vec<i64> = sizes.collect();
            let corner = sizes.iter().map(|size| format!(":{size}")).collect::<Vec<_>>().join(", ");
            format!("torch.empty_strided({sizes:?}, {strides:?}, {options}).copy_({dense}[{corner}]).expand({shape:?})")
        }
        Layout::Strided(strides) => format!("torch.empty_strided({shape:?}, {strides:?}, {options}).copy_({dense})"),
        Layout::Mkldnn => format!("{dense}.to_mkldnn()"),
        Layout::Sparse(format) if format == "coo" => format!("{dense}.to_sparse()"),
        Layout::Sparse(format) => format!("{dense}.to_sparse_{}()", dotted(format)),
        Layout::Quantized { scale, zero_point } => {
            format!(
                "torch.quantize_per_tensor({dense}, {}, {zero_point}, torch.{})",
                float(*scale),
                dotted(&tensor.dtype)
            )
        }
    };
    match (tensor.holder, tensor.requires_grad) {
        (Holder::Variable, true) => format!("torch.nn.Parameter({laid_out})"),
        (Holder::Variable, false) => format!("torch.nn.Parameter({laid_out}, requires_grad=False)"),
        (_, true) => format!("{laid_out}.requires_grad_()"),
        (_, false) => laid_out,
    }
}
