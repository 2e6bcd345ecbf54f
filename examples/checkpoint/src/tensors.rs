//! The weights, in one file of safetensors or in shards.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use tilekit::ops::{Cast, CastArgs};
use tilekit::{Buffer, Float, Launch, Stream, bf16, f16};

use crate::Source;

/// Each file's bytes, where its data starts, and its index.
pub struct Tensors(Vec<(Mmap, usize, Metadata)>);

impl Tensors {
    /// Maps `model.safetensors`, or the shards that `model.safetensors.index.json` names.
    pub fn open(source: &Source) -> Result<Self> {
        if let Some(path) = source.find("model.safetensors")? {
            return Ok(Self(vec![map(&path)?]));
        }
        let index = source.json("model.safetensors.index.json")?;
        let shards = index["weight_map"]
            .as_object()
            .context("the model has no model.safetensors, and no shards")?;
        let shard = |name: &str| {
            ensure!(
                Path::new(name).file_name() == Some(name.as_ref()),
                "the shard `{name}` is no plain file name"
            );
            map(&source.file(name)?)
        };
        let names = BTreeSet::from_iter(shards.values().filter_map(|name| name.as_str()));
        names.into_iter().map(shard).collect::<Result<_>>().map(Self)
    }

    /// Whether there is one of this name.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(.., index)| index.info(name).is_some())
    }

    /// Puts one, which must have this shape, on the stream's device as `T`.
    pub fn upload<T: Float>(
        &self,
        stream: &Stream,
        name: &str,
        shape: &[usize],
    ) -> Result<Buffer<T>> {
        let found = self
            .0
            .iter()
            .find_map(|(bytes, start, index)| Some((&bytes[*start..], index.info(name)?)));
        let (data, tensor) = found.with_context(|| format!("the weights have no `{name}`"))?;
        ensure!(tensor.shape == shape, "`{name}` is {:?}, not {shape:?}", tensor.shape);
        let bytes = &data[tensor.data_offsets.0..tensor.data_offsets.1];
        match tensor.dtype {
            Dtype::F32 => converted::<f32, T>(stream, bytes),
            Dtype::F16 => converted::<f16, T>(stream, bytes),
            Dtype::BF16 => converted::<bf16, T>(stream, bytes),
            other => bail!("`{name}` is of {other:?}, not F32, F16 or BF16"),
        }
    }
}

fn map(path: &Path) -> Result<(Mmap, usize, Metadata)> {
    let map = || {
        // SAFETY: nothing writes a model's files while it is being loaded.
        let bytes = unsafe { Mmap::map(&File::open(path)?) }?;
        let (header, index) = SafeTensors::read_metadata(&bytes)?;
        anyhow::Ok((bytes, size_of::<u64>() + header, index))
    };
    map().with_context(|| format!("cannot load {}", path.display()))
}

fn converted<S: Float, T: Float>(stream: &Stream, bytes: &[u8]) -> Result<Buffer<T>> {
    let stored = stream.upload(&bytemuck::pod_collect_to_vec::<u8, S>(bytes))?;
    let mut tensor = stream.scratch(stored.len())?;
    Cast::launch(stream, CastArgs::new(&stored, &mut tensor))?;
    Ok(tensor)
}
