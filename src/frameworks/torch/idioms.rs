//! How a person writes a short test with torch.

use crate::frameworks::{Differentiation, Idioms};

pub(super) static IDIOMS: Idioms = Idioms {
    library: "torch",
    plain: str::to_owned,
    like_actual: |value| format!("torch.as_tensor({value}, dtype=actual.dtype)"),
    cast: |tensor, dtype| format!("{tensor}.to(torch.{dtype})"),
    sum: |tensor| format!("{tensor}.sum()"),
    weighted_sum: |tensor| format!("{tensor}.flatten().cumsum(0).sum()"),
    scalar: |number| format!("torch.tensor({number}, dtype=torch.float64)"),
    derivative: |mode, function, point| {
        let expression = match mode {
            Differentiation::Reverse => {
                format!("torch.autograd.functional.vjp({function}, {point}, create_graph=True)[1]")
            }
            Differentiation::Functional => format!("torch.func.grad({function})({point})"),
            Differentiation::Forward => {
                format!("torch.func.jvp({function}, ({point},), (torch.ones_like({point}),))[1]")
            }
        };
        (expression, None)
    },
    gradient: |call, input, is_weighted| {
        let total = if is_weighted { "flatten().cumsum(0).sum()" } else { "sum()" };
        vec![format!("{call}.{total}.backward()"), format!("return {input}.grad")]
    },
    batched: |function, input| format!("torch.vmap({function})(torch.stack([{input}, {input}]))"),
    refusals: "(RuntimeError, ValueError, IndexError)",
    seed: "torch.manual_seed(0)",
    compiler: "torch.compile",
    without_compiler: "torch.compiler.set_stance(\"force_eager\")",
    converted: |_| Vec::new(),
};
