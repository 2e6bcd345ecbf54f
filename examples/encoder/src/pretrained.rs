//! A trained model's files, from the Hugging Face hub or from a folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hf_hub::{HFClientSync, split_id};
use safetensors::{Dtype, SafeTensors};
use tilekit::{Float, Stream, bf16, f16};
use tokenizers::{Tokenizer, TruncationParams};

use crate::{Config, Model};

/// The model's name on the hub.
pub const MINI_LM: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The longest input that the model was made for.
const MAX_TOKENS: usize = 256;

/// A model's sizes, tokenizer and weights.
pub struct Checkpoint {
    config: Config,
    tokenizer: Tokenizer,
    weights: PathBuf,
}

impl Checkpoint {
    /// Downloads [`MINI_LM`], unless the hub's cache has it.
    pub fn from_hub() -> Result<Self> {
        let (owner, model) = split_id(MINI_LM);
        let repository = HFClientSync::new()?.model(owner, model);
        Self::open(|name| {
            let download = repository.download_file().filename(name).send();
            download.with_context(|| format!("cannot get {name} of {MINI_LM}"))
        })
    }

    /// Reads `config.json`, `tokenizer.json` and `model.safetensors`.
    pub fn from_folder(folder: &Path) -> Result<Self> {
        Self::open(|name| Ok(folder.join(name)))
    }

    fn open(path_of: impl Fn(&str) -> Result<PathBuf>) -> Result<Self> {
        let config = parse(&path_of("config.json")?, parse_config)?;
        let mut tokenizer: Tokenizer = parse(&path_of("tokenizer.json")?, |text| {
            text.parse().map_err(|why| anyhow!("{why}"))
        })?;
        let max_length = MAX_TOKENS.min(config.max_position_embeddings);
        let truncation = TruncationParams { max_length, ..Default::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|why| anyhow!(why))?;
        Ok(Self { config, tokenizer, weights: path_of("model.safetensors")? })
    }

    /// A sentence's token ids, and whether its end had to be cut off.
    pub fn tokenize(&self, sentence: &str) -> Result<(Vec<u32>, bool)> {
        let encoding = self.tokenizer.encode(sentence, true).map_err(|why| anyhow!(why))?;
        Ok((encoding.get_ids().into(), !encoding.get_overflowing().is_empty()))
    }

    /// Puts the weights on the stream's device, as `T`.
    pub fn load<T: Float>(&self, stream: &Stream) -> Result<Model<T>> {
        let load = || {
            let bytes = fs::read(&self.weights)?;
            let tensors = SafeTensors::deserialize(&bytes)?;
            Model::new(stream, self.config, |name, shape| {
                let tensor = tensors.tensor(name)?;
                ensure!(tensor.shape() == shape, "`{name}` is {:?}, not {shape:?}", tensor.shape());
                Ok(match tensor.dtype() {
                    Dtype::F32 => convert(tensor.data(), f32::from_le_bytes),
                    Dtype::F16 => convert(tensor.data(), f16::from_le_bytes),
                    Dtype::BF16 => convert(tensor.data(), bf16::from_le_bytes),
                    other => bail!("`{name}` is of {other:?}, not F32, F16 or BF16"),
                })
            })
        };
        load().with_context(|| format!("cannot load {}", self.weights.display()))
    }
}

fn parse_config(text: &str) -> Result<Config> {
    let all: serde_json::Value = serde_json::from_str(text)?;
    let choices =
        [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")];
    for (key, only) in choices {
        let found = &all[key];
        ensure!(found.is_null() || found == only, "`{key}` is {found}, and only {only} is built");
    }
    Ok(serde_json::from_value(all)?)
}

/// Reads a text file, which may start with a byte-order mark.
pub fn parse<V>(path: &Path, parser: impl FnOnce(&str) -> Result<V>) -> Result<V> {
    let read = || parser(fs::read_to_string(path)?.trim_start_matches('\u{feff}'));
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn convert<S: Float, T: Float, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> S) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&each| T::from(read(each)).unwrap_or(T::nan())).collect()
}
