//! A trained model's files: read from the Hugging Face hub or a folder, and written to a folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use checkpoint::tokenizers::Tokenizer;
use checkpoint::{Source, Tensors, parse};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tilekit::Stream;

use crate::{Config, Model};

/// The default model's name on the hub.
pub const DISTILGPT2: &str = "distilbert/distilgpt2";

/// A model's sizes and tokenizer, and where its weights are.
pub struct Checkpoint {
    source: Source,
    config: Config,
    tokenizer: Tokenizer,
}

impl Checkpoint {
    /// `name` is a folder if there is one, and else a name on the hub.
    pub fn open(name: &Path) -> Result<Self> {
        let source = Source::named(name);
        let config = parse(&source.file("config.json")?, parse_config)?;
        let mut tokenizer = source.tokenizer()?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|why| anyhow!(why))?;
        Ok(Self { source, config, tokenizer })
    }

    /// The tokens of a text file in UTF-8. A Windows line end counts as a plain one.
    pub fn tokenize(&self, file: &Path) -> Result<Vec<u32>> {
        parse(file, |text| {
            let encoding = self.tokenizer.encode_fast(text.replace("\r\n", "\n"), false);
            Ok(encoding.map_err(|why| anyhow!(why))?.get_ids().into())
        })
    }

    /// Puts the weights on the stream's device.
    pub fn load(&self, stream: &Stream) -> Result<Model> {
        let tensors = Tensors::open(&self.source)?;
        let prefix = if tensors.has("wte.weight") { "" } else { "transformer." };
        Model::new(stream, self.config, |name, shape| {
            tensors.upload(stream, &format!("{prefix}{name}"), shape)
        })
    }

    /// Writes the model into a folder, which this program and the `transformers` package both read.
    pub fn save(&self, stream: &Stream, model: &Model, folder: &Path) -> Result<()> {
        let tensors = model.tensors(stream)?;
        let views = tensors.iter().map(|(name, shape, values)| {
            Ok((*name, TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(values))?))
        });
        let write = || {
            let format = Some([("format".into(), "pt".into())].into());
            let views = views.collect::<Result<Vec<_>>>()?;
            safetensors::serialize_to_file(views, format, &folder.join("model.safetensors"))?;
            for name in ["config.json", "tokenizer.json"] {
                fs::write(folder.join(name), fs::read(self.source.file(name)?)?)?;
            }
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write the model to {}", folder.display()))
    }
}

fn parse_config(text: &str) -> Result<Config> {
    let all: Value = serde_json::from_str(text)?;
    let choices = [
        ("model_type", json!("gpt2")),
        ("activation_function", json!("gelu_new")),
        ("n_inner", json!(all["n_embd"].as_u64().map(|width| width.saturating_mul(4)))),
        ("scale_attn_weights", json!(true)),
        ("scale_attn_by_inverse_layer_idx", json!(false)),
        ("tie_word_embeddings", json!(true)),
    ];
    for (key, only) in choices {
        let found = &all[key];
        ensure!(found.is_null() || *found == only, "`{key}` is {found}, and only {only} is built");
    }
    Ok(serde_json::from_value(all)?)
}
