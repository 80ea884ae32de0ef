//! An ordinary value for a parameter, from its kind and its name. Repair corrects bad guesses.

use crate::model::{Api, Call, Form, Framework, Holder, Kind, Param, Passing, Tensor, Value};
use crate::pattern;

/// Equal sizes make most shapes compatible with each other.
const SIZE: i64 = 2;

/// `beside` holds the other arguments, whose tensors a guess resembles. `dimensions` is the
/// number of spatial ones, for an API that has them.
pub(super) fn value(param: &Param, beside: &Call, api: &Api, dimensions: Option<usize>) -> Option<Value> {
    if let Some(default) = param.default.as_ref().filter(|default| Kind::of(default) != Kind::Any) {
        return Some(default.clone());
    }
    let name = param.name.to_lowercase();
    let is_raw = api.name.contains(".raw_ops.");
    let lead = beside.tensors().into_iter().find(|tensor| tensor.is_floating()).or(beside.tensors().first().copied());
    let rank = lead.map_or(dimensions.map_or(2, |dimensions| dimensions + 2), |tensor| tensor.shape.len());
    let kind = match param.kind {
        Kind::Any if param.name == "self" && api.form == Form::Method && !api.name.contains(".Tensor.") => return None,
        Kind::Any if param.passing == Passing::Rest => return None,
        Kind::Any => kind_by_name(&name, param.init),
        kind => kind,
    };
    let is_zero =
        pattern!(r"^(dim\d?|axis|axes|dims|offset|start|begin|index|padding|pad|\w*_(dim|axis|index)|low|min)$")
            .is_match(&name);
    let is_one = pattern!(r"stride|dilation|rate|group|ksize|window|^dim1$").is_match(&name);
    let int = if is_one {
        1
    } else if is_zero {
        0
    } else {
        SIZE
    };
    Some(match kind {
        Kind::Tensor => tensor(param, &name, lead, rank).into(),
        Kind::Tensors => Value::List(vec![tensor(param, &name, lead, rank).into(); 2]),
        Kind::Int => {
            // A module's sizes are those of the tensors that it is given.
            let sizes = lead.filter(|_| param.init).map_or(&[][..], |tensor| &tensor.shape);
            let size = match name.as_str() {
                "in_channels" | "num_features" | "num_channels" => sizes.get(1),
                _ if name.starts_with("num_") => sizes.first(),
                _ if pattern!(r"^(in_features|input_size|\w+_dim)$").is_match(&name) => sizes.last(),
                _ => None,
            };
            Value::Int(size.copied().unwrap_or(int).into())
        }
        Kind::Ints => {
            let length = match dimensions {
                _ if pattern!(r"dim|ax[ie]s").is_match(&name) => 1,
                Some(dimensions) if is_raw => dimensions + 2,
                Some(dimensions) if !name.contains("input_size") => dimensions,
                _ => rank,
            };
            Value::ints(vec![int; length])
        }
        Kind::Float => Value::Float(if name.contains("eps") {
            1e-5
        } else if is_zero {
            0.0
        } else {
            0.5
        }),
        Kind::Floats => Value::List(vec![Value::Float(1.0); rank]),
        Kind::Bool => Value::Bool(false),
        Kind::Text => Value::Text(param.choices.first().cloned().unwrap_or_else(|| text_by_name(&name).to_owned())),
        Kind::Dtype => Value::Dtype(dtype(param, lead.map_or("float32", |tensor| &tensor.dtype))),
        Kind::Dtypes => Value::List(vec![Value::Dtype(dtype(param, "float32"))]),
        Kind::Any | Kind::Object => return None,
    })
}

/// The dtype that a module's weights need to meet its input, unless that is the default.
pub(super) fn module_dtype(call: &Call) -> Option<Value> {
    let input = call.tensors().into_iter().find(|tensor| tensor.is_floating())?;
    (input.dtype != "float32" && Framework::of_api(&call.api).is_some()).then(|| Value::Dtype(input.dtype.clone()))
}

fn kind_by_name(name: &str, init: bool) -> Kind {
    let kinds = [
        (
            Kind::Object,
            pattern!(
                r"(^|_)(f|fn|func|function|callback|hook|module|model|layer|cls|obj|path|dir|file|filename|device|config|graph|session|dataset)s?$"
            ),
        ),
        (Kind::Text, pattern!(r"^(padding|mode|name|equation|pattern|\w+_format|\w+_type|reduction|method)$")),
        (Kind::Ints, pattern!(r"(^|_)(shape|sizes|perm|multiples|axes|dims|seed)$|^size$")),
        (
            Kind::Int,
            pattern!(
                r"^(axis|dim\d?|k|n|m|num|depth|units|ksize|strides?|dilations?|shift|groups|seed)$|^(num|n)_|_(size|channels|features|dim|axis|length|step|rank)$"
            ),
        ),
        (
            Kind::Float,
            pattern!(r"^(p|rate|alpha|beta|eps|epsilon|momentum|threshold|delta|factor|lower|upper|scale|stddev)$"),
        ),
        (Kind::Bool, pattern!(r"^(is_|use_|keep)|^training$")),
    ];
    let fallback = if init { Kind::Int } else { Kind::Tensor };
    kinds.into_iter().find(|(_, names)| names.is_match(name)).map_or(fallback, |(kind, _)| kind)
}

fn text_by_name(name: &str) -> &'static str {
    match name {
        "padding" => "VALID",
        "reduce" | "reduction" | "mode" => "sum",
        "equation" => "ij->ji",
        _ => "a",
    }
}

fn dtype(param: &Param, wanted: &str) -> String {
    let allowed = |dtype: &&str| param.choices.is_empty() || param.choices.iter().any(|choice| choice == dtype);
    let first = param.choices.first().map_or(wanted, String::as_str);
    [wanted, "float32", "int32", "int64", "complex64"].into_iter().find(allowed).unwrap_or(first).to_owned()
}

fn tensor(param: &Param, name: &str, lead: Option<&Tensor>, rank: usize) -> Tensor {
    let is_index =
        pattern!(r"ind(ex|ices)|(^|_)(ids?|offsets|axis|axes|dim|perm|begin|paddings|crops|argmax)$").is_match(name);
    let is_size =
        pattern!(r"(^|_)(shape|sizes?|dims|multiples|seed|lengths?)$|^(num_\w+|k|depth|strides|ksize)$").is_match(name);
    let index_dtype = if param.choices.is_empty() { "int64" } else { "int32" };
    let like = lead.map_or("float32", |lead| lead.dtype.as_str());
    let dtype = match dtype(param, if is_index || is_size { index_dtype } else { like }) {
        _ if param.choices.is_empty() && pattern!(r"mask|^cond").is_match(name) => "bool".to_owned(),
        dtype => dtype,
    };
    let is_scalar = pattern!(
        r"^(axis|\w*_?dim|k|depth|num_\w+|lr\w*|l[12]\w*|beta\d\w*|rho|epsilon|momentum|alpha|delta|\w*(min|max)\w*|\w+_(size|threshold|value))$"
    );
    let shape = match lead {
        _ if is_scalar.is_match(name) && name != "argmax" => vec![],
        _ if name.ends_with("paddings") || name == "crops" => vec![rank as i64, 2],
        _ if name.contains("seed") => vec![2],
        _ if is_size => vec![rank as i64],
        _ if is_index || pattern!(r"bias|mean|var|scale|offset").is_match(name) && dtype != "resource" => vec![SIZE],
        Some(lead) if lead.size() <= 1 << 16 => lead.shape.clone(),
        _ => vec![SIZE; rank],
    };
    let mut tensor = Tensor::filled(&dtype, shape, Value::Int(if is_size { SIZE.into() } else { 0 }));
    if dtype == "resource" {
        tensor = Tensor { holder: Holder::Handle, ..tensor.cast("float32") };
    }
    match tensor.dtype.as_str() {
        "string" => tensor.holding(vec![Value::Text("a".into())]),
        _ if name.contains("min") => tensor,
        _ if name.contains("stride") || name == "ksize" => tensor.holding(vec![Value::Int(1)]).cast(&tensor.dtype),
        _ if tensor.is_floating() => tensor.holding([0.9, 0.2, 0.3, 0.8, 0.6].map(Value::Float).into()),
        _ if is_index || is_size => tensor,
        _ => tensor.holding(vec![Value::Int(1)]).cast(&tensor.dtype),
    }
}
