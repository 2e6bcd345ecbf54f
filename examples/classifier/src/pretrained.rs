//! A trained model's files in timm's format, from the Hugging Face hub or from a folder.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use checkpoint::{Source, Tensors, parse};
use tilekit::{Float, Stream};

use crate::picture::Preparation;
use crate::{Config, Model};

/// The default model's name on the hub.
pub const RESNET18: &str = "timm/resnet18.a1_in1k";
/// timm's ImageNet models do not name their classes, and this one's `config.json` does.
const IMAGENET_NAMES: &str = "microsoft/resnet-50";

/// `config.json`.
#[derive(serde::Deserialize)]
struct Stored {
    architecture: String,
    num_classes: usize,
    label_names: Option<Vec<String>>,
    pretrained_cfg: Preparation,
}

/// A model's sizes, and where its weights are.
pub struct Checkpoint {
    source: Source,
    config: Config,
    label_names: Option<Vec<String>>,
    /// What it expects of a picture.
    pub preparation: Preparation,
}

impl Checkpoint {
    /// `name` is a folder if there is one, and else a name on the hub.
    pub fn open(name: &Path) -> Result<Self> {
        let source = Source::named(name);
        parse(&source.file("config.json")?, |text| {
            let Stored { architecture, num_classes: classes, label_names, pretrained_cfg } =
                serde_json::from_str(text).context("it is not in timm's format")?;
            let sizes = match &*architecture {
                "resnet18" => Config::RESNET18,
                "resnet34" => Config { has_bottlenecks: false, ..Config::RESNET50 },
                "resnet50" => Config::RESNET50,
                "resnet101" => Config { blocks: [3, 4, 23, 3], ..Config::RESNET50 },
                "resnet152" => Config { blocks: [3, 8, 36, 3], ..Config::RESNET50 },
                other => {
                    bail!("`architecture` is {other}; only resnet18, 34, 50, 101 and 152 are built")
                }
            };
            Ok(Self {
                source,
                config: Config { classes, ..sizes },
                label_names,
                preparation: pretrained_cfg.check()?,
            })
        })
    }

    /// Each class's name: from a folder's `labels.txt` or `label_names`, or ImageNet's for one of timm's `_in1k` models on the hub.
    /// Else it is the class's number.
    pub fn labels(&self) -> Result<Vec<String>> {
        let classes = self.config.classes;
        let file = match self.source {
            Source::Folder(_) => self.source.find("labels.txt")?,
            Source::Hub(_) => None,
        };
        let labels = match (file, &self.label_names, &self.source) {
            (Some(file), ..) => {
                parse(&file, |text| Ok(text.trim_end().lines().map(String::from).collect()))?
            }
            (_, Some(names), _) => names.clone(),
            (.., Source::Hub(id)) if id.ends_with("_in1k") => {
                let names = &Source::Hub(IMAGENET_NAMES.into()).json("config.json")?["id2label"];
                (0..)
                    .map_while(|class| names[class.to_string()].as_str().map(String::from))
                    .collect()
            }
            _ => (0..classes).map(|class| format!("class {class}")).collect(),
        };
        ensure!(labels.len() == classes, "there are {} labels for {classes} classes", labels.len());
        Ok(labels)
    }

    /// Puts the weights on the stream's device, as `T`.
    pub fn load<T: Float>(&self, stream: &Stream) -> Result<Model<T>> {
        let tensors = Tensors::open(&self.source)?;
        Model::new(stream, self.config, |name, shape| {
            Ok(stream.download(&tensors.upload(stream, name, shape)?)?)
        })
    }
}
