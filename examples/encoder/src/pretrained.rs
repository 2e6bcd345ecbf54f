//! A trained model's files, from the Hugging Face hub or from a folder.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use checkpoint::tokenizers::{Tokenizer, TruncationParams};
use checkpoint::{Source, Tensors, parse};
use tilekit::{Float, Stream};

use crate::{Config, Model};

/// The model's name on the hub.
pub const MINI_LM: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The longest input that the model was made for.
const MAX_TOKENS: usize = 256;

/// A model's sizes, tokenizer and weights.
pub struct Checkpoint {
    config: Config,
    tokenizer: Tokenizer,
    weights: Tensors,
}

impl Checkpoint {
    /// Downloads [`MINI_LM`], unless the hub's cache has it.
    pub fn from_hub() -> Result<Self> {
        Self::open(&Source::Hub(MINI_LM.into()))
    }

    /// Reads `config.json`, `tokenizer.json` and `model.safetensors`.
    pub fn from_folder(folder: &Path) -> Result<Self> {
        Self::open(&Source::Folder(folder.into()))
    }

    fn open(source: &Source) -> Result<Self> {
        let config = parse(&source.file("config.json")?, parse_config)?;
        let mut tokenizer = source.tokenizer()?;
        let max_length = MAX_TOKENS.min(config.max_position_embeddings);
        let truncation = TruncationParams { max_length, ..Default::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|why| anyhow!(why))?;
        Ok(Self { config, tokenizer, weights: Tensors::open(source)? })
    }

    /// A sentence's token ids, and whether its end had to be cut off.
    pub fn tokenize(&self, sentence: &str) -> Result<(Vec<u32>, bool)> {
        let encoding = self.tokenizer.encode(sentence, true).map_err(|why| anyhow!(why))?;
        Ok((encoding.get_ids().into(), !encoding.get_overflowing().is_empty()))
    }

    /// Puts the weights on the stream's device, as `T`.
    pub fn load<T: Float>(&self, stream: &Stream) -> Result<Model<T>> {
        Model::new(stream, self.config, |name, shape| {
            Ok(stream.download(&self.weights.upload(stream, name, shape)?)?)
        })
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
