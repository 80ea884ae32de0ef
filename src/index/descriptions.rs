//! Description similarity: each API's summary through a sentence encoder.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::words::subwords;
use crate::model::{Api, leaf};
use crate::{interrupt, lab, pattern, progress};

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
    pub fn new(bytes: Vec<u8>, apis: usize) -> Self {
        Self { width: bytes.len() / apis.max(1), bytes }
    }

    pub fn cosine(&self, a: usize, b: usize) -> f32 {
        let row = |at: usize| self.bytes[at * self.width..][..self.width].iter().map(|byte| i32::from(*byte as i8));
        (row(a).zip(row(b)).map(|(x, y)| x * y).sum::<i32>() as f32 / (SCALE * SCALE)).clamp(0.0, 1.0)
    }

    /// Encodes the APIs that are `wanted`. `model` is a folder, or a name on the model hub.
    pub fn encode(model: &str, apis: &[Api], wanted: &dyn Fn(&Api) -> bool) -> Result<Self> {
        let folder = if Path::new(model).is_dir() { model.into() } else { fetched(model)? };
        let read = |name: &str| {
            fs::read(folder.join(name)).with_context(|| format!("cannot read {}", folder.join(name).display()))
        };
        let config: Config = serde_json::from_slice(&read(FILES[0])?)?;
        let mut tokenizer = Tokenizer::from_bytes(read(FILES[1])?).map_err(|error| anyhow!(error))?;
        tokenizer.with_padding(None);
        let bert = BertModel::load(
            VarBuilder::from_buffered_safetensors(read(FILES[2])?, DType::F32, &Device::Cpu)?,
            &config,
        )?;

        // Sentences of one length need no padding, and equal ones are encoded once.
        let mut by_length: BTreeMap<usize, BTreeMap<Vec<u32>, Vec<usize>>> = BTreeMap::new();
        for (at, api) in apis.iter().enumerate().filter(|(_, api)| wanted(api)) {
            let mut tokens = tokenizer.encode(sentence(api), true).map_err(|error| anyhow!(error))?.get_ids().to_vec();
            tokens.drain(tokens.len().min(MOST_TOKENS) - 1..tokens.len() - 1);
            by_length.entry(tokens.len()).or_default().entry(tokens).or_default().push(at);
        }
        let by_length: Vec<Vec<(Vec<u32>, Vec<usize>)>> = by_length.into_values().map(Vec::from_iter).collect();
        let batches: Vec<_> = by_length.iter().flat_map(|sentences| sentences.chunks(BATCH)).collect();
        let bar = progress::bar("encoding descriptions", Some(batches.len()));
        let encode = |batch: &&[(Vec<u32>, Vec<usize>)]| -> Result<Vec<Vec<f32>>> {
            interrupt::check()?;
            let tokens = Tensor::new(batch.iter().map(|(tokens, _)| tokens.clone()).collect::<Vec<_>>(), &Device::Cpu)?;
            let mean = bert.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?;
            bar.inc(1);
            Ok(mean.broadcast_div(&mean.sqr()?.sum_keepdim(1)?.sqrt()?)?.to_vec2()?)
        };
        let vectors: Vec<Vec<Vec<f32>>> = batches.par_iter().map(encode).collect::<Result<_>>()?;
        let width = config.hidden_size;
        let mut bytes = vec![0; apis.len() * width];
        for ((_, owners), vector) in batches.into_iter().flatten().zip(vectors.into_iter().flatten()) {
            let row: Vec<u8> = vector.iter().map(|number| (number * SCALE).round() as i8 as u8).collect();
            owners.iter().for_each(|at| bytes[at * width..][..width].copy_from_slice(&row));
        }
        Ok(Self { bytes, width })
    }
}

/// No part of a unit vector of this width comes near 127 / 400.
const SCALE: f32 = 400.0;

/// An API without a docstring is described by its name.
fn sentence(api: &Api) -> String {
    if api.summary.is_empty() { subwords(leaf(&api.name)).collect::<Vec<_>>().join(" ") } else { api.summary.clone() }
}

/// The model's folder in the cache, downloaded first if need be.
fn fetched(model: &str) -> Result<PathBuf> {
    ensure!(
        pattern!(r"^\w[\w.-]*/\w[\w.-]*$").is_match(model),
        "`{model}` is neither a folder nor a name on the model hub"
    );
    let folder = lab::cache_folder()?.join("models").join(model.replace('/', "--"));
    let _lock = lab::lock(&folder)?;
    fs::create_dir_all(&folder)?;
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    for name in FILES.into_iter().filter(|name| !folder.join(name).exists()) {
        ensure!(!std::env::var("HF_HUB_OFFLINE").is_ok_and(|offline| offline == "1"), "HF_HUB_OFFLINE is set");
        let _bar = progress::bar(&format!("fetching {name} of {model}"), None);
        let client = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(300))
            .build()?;
        let mut response = client
            .get(format!("{}/{model}/resolve/main/{name}", hub.trim_end_matches('/')))
            .send()?
            .error_for_status()?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = response.read(&mut buffer)? {
            interrupt::check()?;
            file.write_all(&buffer[..length])?;
        }
        file.persist(folder.join(name))?;
    }
    Ok(folder)
}
