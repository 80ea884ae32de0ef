//! A tensor or array as plain data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Value, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tensor {
    pub dtype: String,
    pub shape: Vec<i64>,
    /// The elements in row-major order, repeated until they fill the shape. A changed shape so needs
    /// no new values. With none, it is all zeros. Of a large tensor they are only a sample.
    pub values: Vec<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub holder: Holder,
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires_grad: bool,
    /// `None` is the CPU.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: Option<String>,
    /// Every element of a large tensor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub packed: Option<Packed>,
    /// Which of a program's tensors this is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<Link>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packed {
    /// NumPy's name for the elements' type.
    pub format: String,
    pub count: i64,
    /// Compressed with zlib, in base64.
    pub bytes: Shared,
}

/// Text that many calls hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Shared(pub Arc<str>);

impl From<String> for Shared {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Shared> for String {
    fn from(Shared(text): Shared) -> Self {
        text.to_string()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Link {
    /// The same in each use of one tensor, and in the result that made it.
    pub slot: usize,
    /// The memory that it lies in, and its offset there in elements.
    pub storage: Option<(usize, i64)>,
    /// A compiler sees its elements.
    pub is_constant: bool,
}

/// The kind of object that holds the elements.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Holder {
    #[default]
    Tensor,
    /// A NumPy array.
    Array,
    /// A `tf.Variable` or a `torch.nn.Parameter`.
    Variable,
    /// The resource handle of a `tf.Variable`.
    Handle,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    #[default]
    Dense,
    Strided(Vec<i64>),
    Mkldnn,
    /// With the format, such as `coo` or `csr`.
    Sparse(String),
    Quantized {
        scale: f64,
        zero_point: i64,
    },
}

/// The limits of a floating-point dtype.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Precision {
    pub epsilon: f64,
    pub tiny: f64,
    pub largest: f64,
    /// The share of a result's largest element by which two right answers may differ.
    pub tolerance: f64,
}

impl Precision {
    pub(crate) fn of(dtype: &str) -> Self {
        let (epsilon, tiny, largest, tolerance) = match dtype {
            "float16" | "complex32" => (9.8e-4, 6.1e-5, 65504.0, 0.05),
            "float8_e4m3fn" => (0.125, 0.0156, 448.0, 0.3),
            "float8_e5m2" => (0.25, 6.1e-5, 57344.0, 0.5),
            "bfloat16" => (7.8e-3, 1.2e-38, 3.38e38, 0.2),
            "float64" | "complex128" => (2.2e-16, 2.2e-308, 1.79e308, 1e-4),
            _ => (1.2e-7, 1.2e-38, 3.4e38, 2e-3),
        };
        Self { epsilon, tiny, largest, tolerance }
    }
}

impl Tensor {
    pub(crate) fn filled(dtype: &str, shape: Vec<i64>, value: Value) -> Self {
        Self {
            dtype: dtype.to_owned(),
            shape,
            values: vec![value],
            holder: Holder::Tensor,
            layout: Layout::Dense,
            requires_grad: false,
            device: None,
            packed: None,
            link: None,
        }
        .cast(dtype)
    }

    pub(crate) fn size(&self) -> i64 {
        self.shape.iter().fold(1, |size, dim| size.saturating_mul(*dim))
    }

    pub(crate) fn is_floating(&self) -> bool {
        self.dtype.contains("float") || self.dtype.contains("complex")
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.dtype.starts_with("int") || self.dtype.starts_with("uint")
    }

    /// Whether checks can read and replace its elements: a framework tensor of plain numbers.
    pub(crate) fn is_operand(&self) -> bool {
        let is_numeric = self.is_floating() || self.is_integer() || self.dtype == "bool";
        is_numeric && self.holder == Holder::Tensor && matches!(self.layout, Layout::Dense | Layout::Strided(_))
    }

    pub(crate) fn holding(&self, values: Vec<Value>) -> Self {
        Self { values, packed: None, ..self.clone() }
    }

    /// With its element number `at` everywhere.
    pub(crate) fn repeating(&self, at: usize) -> Self {
        self.holding(Vec::from_iter(self.values.iter().cycle().nth(at).cloned()))
    }

    /// Whether every element is known.
    pub(crate) fn is_exact(&self) -> bool {
        self.values.len() <= 1 || self.size() <= self.values.len() as i64 || self.all_elements().is_some()
    }

    pub(crate) fn all_elements(&self) -> Option<&Packed> {
        self.packed.as_ref().filter(|packed| packed.count == self.size())
    }

    pub(crate) fn slot(&self) -> Option<usize> {
        self.link.map(|link| link.slot)
    }

    pub(crate) fn reshaped(&self, shape: Vec<i64>) -> Self {
        let layout = match &self.layout {
            Layout::Strided(_) if shape != self.shape => Layout::Dense,
            layout => layout.clone(),
        };
        let packed = self.packed.clone().filter(|_| shape == self.shape);
        let mut tensor = Self { shape, layout, packed, ..self.clone() };
        tensor.values.truncate(tensor.size().max(0) as usize);
        if tensor.values.is_empty() && tensor.size() > 0 {
            // Zero is the one index that is always in range.
            tensor.values = vec![Value::Int(tensor.is_floating().into())];
            tensor = tensor.cast(&self.dtype);
        }
        tensor
    }

    /// The same elements in column-major order, with a gap after each.
    pub(crate) fn strided(&self) -> Self {
        let next = |stride: &mut i64, size: &i64| Some(std::mem::replace(stride, stride.saturating_mul(*size.max(&1))));
        Self { layout: Layout::Strided(self.shape.iter().scan(2, next).collect()), ..self.clone() }
    }

    /// The same numbers under another dtype.
    pub(crate) fn cast(&self, dtype: &str) -> Self {
        let mut tensor = Self { dtype: dtype.to_owned(), ..self.clone() };
        tensor.packed.take_if(|_| dtype != self.dtype);
        let floating = tensor.is_floating();
        let quantized = matches!(self.layout, Layout::Quantized { .. });
        if quantized && !dtype.starts_with('q') {
            tensor.layout = Layout::Dense;
        }
        tensor.requires_grad &= floating;
        for value in &mut tensor.values {
            let number = value.number().unwrap_or(f64::from(*value != Value::Bool(false)));
            *value = match (dtype, &*value) {
                ("string", Value::Text(_) | Value::Bytes(_)) => continue,
                ("string", _) => Value::Text(number.to_string()),
                ("bool", _) => Value::Bool(number != 0.0),
                ("complex64" | "complex128", Value::Complex(..)) => continue,
                _ if floating || quantized => Value::Float(number),
                (_, Value::Int(int)) if dtype.contains("uint") => Value::Int(int.saturating_abs()),
                (_, Value::Int(_)) => continue,
                _ => Value::Int(number.abs().ceil().min(100.0) as i128),
            };
        }
        tensor
    }

    /// The elements one by one, if there are at most `most`.
    pub(crate) fn elements(&self, most: usize) -> Option<Vec<Value>> {
        let size = usize::try_from(self.size()).ok().filter(|size| *size <= most)?;
        Some(self.values.iter().cycle().take(size).cloned().collect())
    }
}
