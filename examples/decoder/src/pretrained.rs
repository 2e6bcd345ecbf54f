//! A trained model's sizes, tokenizer, chat template and weights.

use anyhow::{Context, Result, anyhow, bail, ensure};
use checkpoint::tokenizers::Tokenizer;
use checkpoint::{Source, Tensors, parse};
use minijinja::{Environment, ErrorKind, context};
use serde_json::{Value, json};
use tilekit::Stream;

use crate::{Config, Model, Number, WeightFormat};

/// The default model's name on the hub.
pub const SMOL_LM: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// All of a model but its weights, which are read by [`load`](Self::load).
pub struct Checkpoint {
    source: Source,
    config: Config,
    /// Between text and token ids.
    pub tokenizer: Tokenizer,
    /// The tokens that end an answer.
    pub stops: Vec<u32>,
    template: Option<String>,
    /// `tokenizer_config.json`.
    settings: Value,
}

impl Checkpoint {
    /// Reads the small files.
    pub fn open(source: Source) -> Result<Self> {
        let given: Value = parse(&source.file("config.json")?, |text| Ok(text.parse()?))?;
        let config = config_of(given.clone()).context("cannot use config.json")?;
        let (tokenizer, settings) = (source.tokenizer()?, source.json("tokenizer_config.json")?);
        let ends =
            [given, source.json("generation_config.json")?].map(|it| it["eos_token_id"].clone());
        let ends = ends
            .iter()
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        let stops = ends.filter_map(|id| id.as_u64()?.try_into().ok()).collect();
        let named = settings["chat_template"]
            .as_array()
            .and_then(|all| all.iter().find(|it| it["name"] == "default"));
        let template = match named.map_or(&settings["chat_template"], |it| &it["template"]).as_str()
        {
            Some(template) => Some(template.into()),
            None => source
                .find("chat_template.jinja")?
                .map(|path| parse(&path, |it| Ok(it.into())))
                .transpose()?,
        };
        // Jinja reads every line ending as a newline.
        let template = template.map(|text: String| text.replace("\r\n", "\n"));
        Ok(Self { source, config, tokenizer, stops, template, settings })
    }

    /// The tokens of a user's message in the chat template, or with none, those of the text itself.
    pub fn prompt(&self, message: &str) -> Result<Vec<u32>> {
        let text =
            self.template.as_ref().map_or(Ok(message.into()), |it| self.render(it, message))?;
        let encoding =
            self.tokenizer.encode(text, self.template.is_none()).map_err(|why| anyhow!(why))?;
        Ok(encoding.get_ids().into())
    }

    fn render(&self, template: &str, message: &str) -> Result<String> {
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |why: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, why))
        });
        let token =
            |name: &str| self.settings[name].as_str().or(self.settings[name]["content"].as_str());
        let values = context! {
            messages => [context! { role => "user", content => message }],
            add_generation_prompt => true,
            bos_token => token("bos_token").unwrap_or(""),
            eos_token => token("eos_token").unwrap_or(""),
        };
        jinja.render_str(template, values).context("the chat template failed")
    }

    /// Puts the weights on the stream's device, as `T`.
    pub fn load<T: Number>(&self, stream: &Stream, format: WeightFormat) -> Result<Model<T>> {
        let tensors = Tensors::open(&self.source)?;
        Model::new(stream, self.config, format, |name, shape| tensors.upload(stream, name, shape))
    }
}

/// Fills in what a file may leave out, and refuses what would change the arithmetic.
fn config_of(mut all: Value) -> Result<Config> {
    let kind = all["model_type"].clone();
    ensure!(
        kind == "llama" || kind == "qwen2",
        "`model_type` is {kind}, and only llama and qwen2 are built"
    );
    let choices = [
        ("hidden_act", json!("silu")),
        ("attention_bias", json!(false)),
        ("mlp_bias", json!(false)),
        ("use_sliding_window", json!(false)),
        ("quantization_config", Value::Null),
    ];
    for (key, only) in choices {
        ensure!(
            all[key].is_null() || all[key] == only,
            "`{key}` is {}, and only {only} is built",
            all[key]
        );
    }
    let rope = [&all["rope_parameters"], &all["rope_scaling"]]
        .into_iter()
        .find(|it| !it.is_null())
        .cloned();
    let rope = rope.unwrap_or_default();
    all["rope_scaling"] = match rope["rope_type"].as_str().or(rope["type"].as_str()) {
        None | Some("default") => Value::Null,
        Some("llama3") => rope.clone(),
        Some(other) => bail!("RoPE's scaling is `{other}`, and only llama3 is built"),
    };
    let (hidden, heads) = (all["hidden_size"].as_u64(), all["num_attention_heads"].as_u64());
    let defaults = [
        ("num_key_value_heads", json!(heads)),
        (
            "head_dim",
            json!(hidden.zip(heads).and_then(|(hidden, heads)| hidden.checked_div(heads))),
        ),
        ("rope_theta", json!(rope["rope_theta"].as_f64().unwrap_or(1e4))),
        ("tie_word_embeddings", json!(false)),
        ("qkv_bias", json!(kind == "qwen2")),
    ];
    for (key, default) in defaults {
        if all[key].is_null() {
            all[key] = default;
        }
    }
    Ok(serde_json::from_value(all)?)
}
