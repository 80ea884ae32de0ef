//! Description similarity: each API's summary through a sentence encoder.

mod bert;
mod download;
mod wordpiece;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::words::subwords;
use crate::model::{Api, leaf};
use crate::{interrupt, progress};
use bert::Bert;
use wordpiece::WordPiece;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MOST_TOKENS: usize = 32;
const BATCH: usize = 32;

/// A unit vector for each API, a signed byte a dimension, or zeros for an API that was left out.
#[derive(Debug, Default)]
pub(super) struct Descriptions {
    pub bytes: Vec<u8>,
    width: usize,
}

impl Descriptions {
    pub(crate) fn new(bytes: Vec<u8>, apis: usize) -> Self {
        Self { width: bytes.len() / apis.max(1), bytes }
    }

    pub(crate) fn digest(&self) -> String {
        format!("{:.16x}", Sha256::digest(&self.bytes))
    }

    pub(crate) fn cosine(&self, a: usize, b: usize) -> f32 {
        let row = |at: usize| self.bytes[at * self.width..][..self.width].iter().map(|byte| i32::from(*byte as i8));
        (row(a).zip(row(b)).map(|(x, y)| x * y).sum::<i32>() as f32 / (SCALE * SCALE)).clamp(0.0, 1.0)
    }

    /// Encodes the APIs that are `wanted`. `model` is a folder, or a name on the model hub.
    pub(crate) fn encode(model: &str, apis: &[Api], wanted: &dyn Fn(&Api) -> bool) -> Result<Self> {
        let (tokenizer, bert) =
            if Path::new(model).is_dir() { load(Path::new(model))? } else { download::with_model(model, load)? };
        // Equal sentences are encoded once.
        let mut owners: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for (at, api) in apis.iter().enumerate().filter(|(_, api)| wanted(api)) {
            owners.entry(tokenizer.encode(&sentence(api), MOST_TOKENS)).or_default().push(at);
        }
        let sentences: Vec<&[usize]> = owners.keys().map(Vec::as_slice).collect();
        let bar = progress::bar("encoding descriptions", Some(sentences.len().div_ceil(BATCH)));
        let encode = |batch| {
            interrupt::check()?;
            bert.encode(batch).inspect(|_| bar.inc(1))
        };
        let vectors: Vec<Vec<Vec<f32>>> = sentences.par_chunks(BATCH).map(encode).collect::<Result<_>>()?;
        let width = bert.width();
        let mut bytes = vec![0; apis.len() * width];
        for (owners, vector) in owners.values().zip(vectors.into_iter().flatten()) {
            let row: Vec<u8> = vector.iter().map(|number| (number * SCALE).round() as i8 as u8).collect();
            owners.iter().for_each(|at| bytes[at * width..][..width].copy_from_slice(&row));
        }
        Ok(Self { bytes, width })
    }
}

fn load(folder: &Path) -> Result<(WordPiece, Bert)> {
    let [config, tokenizer, weights] = FILES.map(|name| folder.join(name));
    let bad = |path: &Path| format!("cannot load {}", path.display());
    let read = |path: &Path| fs::read(path).with_context(|| bad(path));
    let config = serde_json::from_slice(&read(&config)?).with_context(|| bad(&config))?;
    Ok((
        serde_json::from_slice(&read(&tokenizer)?).with_context(|| bad(&tokenizer))?,
        Bert::load(config, &read(&weights)?).with_context(|| bad(&weights))?,
    ))
}

/// No part of a unit vector of this width comes near 127 / 400.
const SCALE: f32 = 400.0;

/// An API without a docstring is described by its name.
fn sentence(api: &Api) -> String {
    if api.summary.is_empty() { subwords(leaf(&api.name)).collect::<Vec<_>>().join(" ") } else { api.summary.clone() }
}
