//! The forward pass as a graph, which is replayed for each batch.

use tilekit::Graph;
use tilekit::prelude::*;

use crate::model::{Batch, Config, Model};

/// A model's forward pass for batches of one size. It keeps the weights alive.
pub struct Encoder<T> {
    config: Config,
    batch: Batch<T>,
    embeddings: Buffer<f32>,
    graph: Graph,
}

impl<T: Float> Encoder<T> {
    /// For up to `sentences` at a time, of up to `tokens` each.
    pub fn new(stream: &Stream, model: &Model<T>, sentences: usize, tokens: usize) -> Result<Self> {
        let config = *model.config();
        let positions = config.max_position_embeddings;
        if !(1..=positions).contains(&tokens) {
            return Err(Error::invalid_argument(
                "tokens",
                format!("is {tokens}, not 1 to {positions}"),
            ));
        }
        if sentences == 0 {
            return Err(Error::invalid_argument("sentences", "is 0"));
        }
        let mut batch = Batch {
            ids: stream.zeros(sentences.saturating_mul(tokens))?,
            lens: stream.zeros(sentences)?,
            mask: stream.zeros(sentences * tokens)?,
            bad_ids: stream.zeros(1)?,
        };
        let mut embeddings = stream.zeros(sentences * config.hidden_size)?;
        let graph = stream.capture(|stream| model.forward(stream, &mut batch, &mut embeddings))?;
        Ok(Self { config, batch, embeddings, graph })
    }

    /// An embedding of length 1 for each sentence of token ids.
    pub fn encode(&mut self, stream: &Stream, sentences: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (hidden, mut all) = (self.config.hidden_size, Vec::new());
        for batch in sentences.chunks(self.batch.lens.len()) {
            self.write(stream, batch)?;
            self.replay(stream)?;
            all.extend(self.read(stream)?.chunks(hidden).take(batch.len()).map(Vec::from));
        }
        Ok(all)
    }

    fn write(&mut self, stream: &Stream, sentences: &[Vec<u32>]) -> Result<()> {
        let Batch { ids, lens, mask, .. } = &mut self.batch;
        let (tokens, words) = (ids.len() / lens.len(), self.config.vocab_size);
        let mut host = (vec![0; ids.len()], vec![0; lens.len()], vec![T::zero(); ids.len()]);
        for (index, sentence) in sentences.iter().enumerate() {
            let len = sentence.len();
            if len > tokens {
                let problem = format!("has one of {len} tokens, and the limit is {tokens}");
                return Err(Error::invalid_argument("sentences", problem));
            }
            if let Some(id) = sentence.iter().find(|&&id| id as usize >= words) {
                let problem = format!("has the token {id}, and the model knows {words}");
                return Err(Error::invalid_argument("sentences", problem));
            }
            host.0[index * tokens..][..len].copy_from_slice(sentence);
            host.1[index] = len as u32;
            host.2[index * tokens..][..len].fill(T::one());
        }
        stream.write(ids, &host.0)?;
        stream.write(lens, &host.1)?;
        stream.write(mask, &host.2)
    }

    /// Queues the forward pass of the last batch again.
    pub fn replay(&self, stream: &Stream) -> Result<()> {
        stream.replay(&self.graph)
    }

    /// The last batch's embeddings, one after another.
    pub fn read(&self, stream: &Stream) -> Result<Vec<f32>> {
        stream.download(&self.embeddings)
    }
}
