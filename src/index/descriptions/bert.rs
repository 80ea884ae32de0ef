//! A BERT encoder's forward pass, with the mean over a sentence's tokens.

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

pub(super) struct Bert {
    config: Config,
    /// By token, by position, and by segment.
    embeddings: [Vec<f32>; 3],
    embedding_norm: Affine,
    layers: Vec<Layer>,
}

struct Layer {
    /// The query, the key and the value.
    attention: [Affine; 3],
    attended: Affine,
    attended_norm: Affine,
    widened: Affine,
    narrowed: Affine,
    narrowed_norm: Affine,
}

/// A linear layer, or a layer norm's scale and shift.
struct Affine {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

/// A view of row-major numbers.
#[derive(Clone, Copy)]
struct Matrix<'a> {
    numbers: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// Its rows start `stride` numbers apart.
    fn new(numbers: &'a [f32], shape: [usize; 2], stride: usize) -> Self {
        assert!(shape[0] > 0 && shape[1] <= stride && (shape[0] - 1) * stride + shape[1] <= numbers.len());
        Self { numbers, shape, strides: [stride, 1] }
    }

    fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// Adds its product with `other` to `sum`, whose rows start `stride` numbers apart.
    fn multiply_into(self, other: Self, sum: &mut [f32], stride: usize) {
        let ([rows, inner], [other_inner, columns]) = (self.shape, other.shape);
        assert_eq!(inner, other_inner);
        Matrix::new(sum, [rows, columns], stride);
        let ([a0, a1], [b0, b1]) = (self.strides.map(|it| it as isize), other.strides.map(|it| it as isize));
        let (a, b, sum) = (self.numbers.as_ptr(), other.numbers.as_ptr(), sum.as_mut_ptr());
        // SAFETY: `new` has checked that each of the three lies within its slice.
        unsafe { matrixmultiply::sgemm(rows, inner, columns, 1.0, a, a0, a1, b, b0, b1, 1.0, sum, stride as isize, 1) }
    }
}

impl Affine {
    fn linear(&self, input: &[f32]) -> Vec<f32> {
        let (outputs, inputs) = (self.bias.len(), self.weight.len() / self.bias.len());
        let rows = input.len() / inputs;
        let mut output = self.bias.repeat(rows);
        let weight = Matrix::new(&self.weight, [outputs, inputs], inputs).transposed();
        Matrix::new(input, [rows, inputs], inputs).multiply_into(weight, &mut output, outputs);
        output
    }

    /// Adds `change` to `state`, and normalises each row.
    fn add_and_normalise(&self, state: &mut [f32], change: &[f32], epsilon: f32) {
        let width = self.bias.len();
        state.iter_mut().zip(change).for_each(|(number, change)| *number += change);
        for row in state.chunks_mut(width) {
            let mean = row.iter().sum::<f32>() / width as f32;
            let variance = row.iter().map(|number| (number - mean) * (number - mean)).sum::<f32>() / width as f32;
            let scale = (variance + epsilon).sqrt().recip();
            for (number, (weight, bias)) in row.iter_mut().zip(self.weight.iter().zip(&self.bias)) {
                *number = (*number - mean) * scale * weight + bias;
            }
        }
    }
}

impl Bert {
    pub(crate) fn load(config: Config, file: &[u8]) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        ensure!(width > 0 && wide > 0 && width.is_multiple_of(config.num_attention_heads), "its sizes do not fit");
        let file = SafeTensors::deserialize(file)?;
        let tensor = |name: &str, fits: &dyn Fn(usize) -> bool| {
            let view = file.tensor(name).or_else(|_| file.tensor(&format!("bert.{name}")))?;
            let numbers = view.data().as_chunks().0;
            ensure!(view.dtype() == Dtype::F32 && fits(numbers.len()), "{name} is not float32, or has the wrong size");
            Ok(numbers.iter().copied().map(f32::from_le_bytes).collect::<Vec<f32>>())
        };
        let affine = |name: &str, inputs: usize, outputs: usize| -> Result<Affine> {
            let weight = tensor(&format!("{name}.weight"), &|size| size == inputs * outputs)?;
            Ok(Affine { weight, bias: tensor(&format!("{name}.bias"), &|size| size == outputs)? })
        };
        let layer = |at: usize| {
            let part = |name: &str, inputs, outputs| affine(&format!("encoder.layer.{at}.{name}"), inputs, outputs);
            let head = |name: &str| part(&format!("attention.self.{name}"), width, width);
            Ok(Layer {
                attention: [head("query")?, head("key")?, head("value")?],
                attended: part("attention.output.dense", width, width)?,
                attended_norm: part("attention.output.LayerNorm", 1, width)?,
                widened: part("intermediate.dense", width, wide)?,
                narrowed: part("output.dense", wide, width)?,
                narrowed_norm: part("output.LayerNorm", 1, width)?,
            })
        };
        let table = |name: &str| tensor(&format!("embeddings.{name}_embeddings.weight"), &|size| size % width == 0);
        Ok(Self {
            embeddings: [table("word")?, table("position")?, table("token_type")?],
            embedding_norm: affine("embeddings.LayerNorm", 1, width)?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    pub(crate) fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// A unit vector for each sentence.
    pub(crate) fn encode(&self, sentences: &[&[usize]]) -> Result<Vec<Vec<f32>>> {
        ensure!(sentences.iter().all(|tokens| !tokens.is_empty()), "the tokenizer is not BERT's");
        let (width, epsilon) = (self.width(), self.config.layer_norm_eps);
        let row = |table: usize, at: usize| {
            self.embeddings[table].get(at * width..(at + 1) * width).context("the tokenizer does not fit the model")
        };
        let (mut state, mut places) = (Vec::new(), Vec::new());
        for (position, token) in sentences.iter().flat_map(|tokens| tokens.iter().enumerate()) {
            state.extend_from_slice(row(0, *token)?);
            places.extend(row(1, position)?.iter().zip(row(2, 0)?).map(|(place, segment)| place + segment));
        }
        self.embedding_norm.add_and_normalise(&mut state, &places, epsilon);
        for layer in &self.layers {
            let attended = layer.attended.linear(&self.attend(layer, &state, sentences));
            layer.attended_norm.add_and_normalise(&mut state, &attended, epsilon);
            let mut wide = layer.widened.linear(&state);
            for number in &mut wide {
                *number *= 0.5 + 0.5 * libm::erff(*number * std::f32::consts::FRAC_1_SQRT_2);
            }
            layer.narrowed_norm.add_and_normalise(&mut state, &layer.narrowed.linear(&wide), epsilon);
        }
        let mut rows = state.chunks(width);
        let pooled = |tokens: &&[usize]| {
            let mut sum = vec![0.0; width];
            for row in rows.by_ref().take(tokens.len()) {
                sum.iter_mut().zip(row).for_each(|(sum, number)| *sum += number);
            }
            let length = sum.iter().map(|number| number * number).sum::<f32>().sqrt();
            sum.iter().map(|number| number / length).collect()
        };
        Ok(sentences.iter().map(pooled).collect())
    }

    /// Each token attends to those of its own sentence.
    fn attend(&self, layer: &Layer, state: &[f32], sentences: &[&[usize]]) -> Vec<f32> {
        let (width, head_width) = (self.width(), self.width() / self.config.num_attention_heads);
        let projections = layer.attention.each_ref().map(|projection| projection.linear(state));
        let scale = (head_width as f32).sqrt().recip();
        let mut attended = vec![0.0; state.len()];
        let mut start = 0;
        for length in sentences.iter().map(|tokens| tokens.len()) {
            for head in (start..start + width).step_by(head_width) {
                let [query, key, value] =
                    projections.each_ref().map(|all| Matrix::new(&all[head..], [length, head_width], width));
                let mut weights = vec![0.0; length * length];
                query.multiply_into(key.transposed(), &mut weights, length);
                for row in weights.chunks_mut(length) {
                    let most = row.iter().copied().fold(f32::MIN, f32::max);
                    row.iter_mut().for_each(|score| *score = ((*score - most) * scale).exp());
                    let total: f32 = row.iter().sum();
                    row.iter_mut().for_each(|score| *score /= total);
                }
                Matrix::new(&weights, [length, length], length).multiply_into(value, &mut attended[head..], width);
            }
            start += length * width;
        }
        attended
    }
}
