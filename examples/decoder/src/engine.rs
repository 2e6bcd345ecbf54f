//! Continuous batching: requests join and leave between steps, and each step is one graph.

use std::collections::{HashMap, VecDeque};

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::forward::Cache;
use crate::step::{Entry, PAGE, Sampling, Shape};
use crate::{Model, Number};

/// How much an engine takes on.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The requests that run together.
    pub requests: usize,
    /// The tokens of a request, with its prompt.
    pub context: usize,
    /// The tokens of a step. A longer prompt takes several.
    pub step_tokens: usize,
}

/// A prompt, and what to make of it.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Its token ids.
    pub prompt: Vec<u32>,
    /// The most that follow it.
    pub max_tokens: usize,
    /// Those after which none follows.
    pub stops: Vec<u32>,
    /// How they are drawn.
    pub sampling: Sampling,
}

/// One that a step has made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Token {
    /// What [`Engine::add`] gave.
    pub request: usize,
    /// Its id.
    pub id: u32,
    /// Whether its request has ended.
    pub is_last: bool,
}

struct Running {
    number: usize,
    /// Its prompt grows by each new token.
    request: Request,
    end: usize,
    cached: usize,
    pages: Vec<u32>,
}

/// What the graphs read and write.
struct Memory<T> {
    cache: Cache<T>,
    staged_words: PinnedBuffer<u32>,
    words: Buffer<u32>,
    seeds: Buffer<u64>,
    logits: Buffer<T>,
    tokens: Buffer<u32>,
    staged_tokens: PinnedBuffer<u32>,
}

/// A model with its cache and its requests.
pub struct Engine<T> {
    model: Model<T>,
    limits: Limits,
    memory: Memory<T>,
    graphs: HashMap<Shape, Graph>,
    /// Of the last step.
    shape: Option<Shape>,
    seeds: Vec<u64>,
    free_pages: Vec<u32>,
    waiting: VecDeque<Running>,
    running: Vec<Running>,
    added: usize,
}

impl<T: Number> Engine<T> {
    /// The cache has room for that many requests of the whole context.
    pub fn new(stream: &Stream, model: Model<T>, limits: Limits) -> Result<Self> {
        let (config, Limits { requests, context, step_tokens }) = (model.config, limits);
        let positions = config.max_position_embeddings.min(1 << 24);
        if !(1..=step_tokens).contains(&requests)
            || step_tokens > 1 << 16
            || !(1..=positions).contains(&context)
        {
            let problem = format!(
                "is {limits:?}; a step has up to 65,536 tokens and at least one for each request, and the model's \
                 context is {positions}"
            );
            return Err(Error::invalid_argument("limits", problem));
        }
        let (pages, entries) = (requests * context.div_ceil(PAGE), requests.next_power_of_two());
        let part = || {
            stream.scratch(
                (pages * PAGE).saturating_mul(config.num_key_value_heads * config.head_dim),
            )
        };
        let cache = Cache {
            layers: model.layers.iter().map(|_| Ok([part()?, part()?])).collect::<Result<_>>()?,
            rope_table: stream.upload(&rope_table(0..context, &config.frequencies()))?,
            bad_ids: stream.zeros(1)?,
        };
        let (tokens, each) =
            (step_tokens.next_power_of_two(), context.div_ceil(PAGE).next_power_of_two().max(8));
        let words = Shape { tokens, entries, pages: each, is_ragged: true }.words();
        let memory = Memory {
            cache,
            staged_words: stream.device().pinned(words)?,
            words: stream.zeros(words)?,
            seeds: stream.zeros(entries)?,
            logits: stream.zeros(entries * config.vocab_size)?,
            tokens: stream.zeros(entries)?,
            staged_tokens: stream.device().pinned(entries)?,
        };
        let (graphs, shape, seeds, waiting, running, added) = Default::default();
        let free_pages = (0..pages as u32).collect();
        Ok(Self {
            model,
            limits,
            memory,
            graphs,
            shape,
            seeds,
            free_pages,
            waiting,
            running,
            added,
        })
    }

    /// Queues a request, which joins the batch as soon as there is room, and gives its number.
    pub fn add(&mut self, request: Request) -> Result<usize> {
        let (len, words, context) =
            (request.prompt.len(), self.model.config.vocab_size, self.limits.context);
        let end = len.saturating_add(request.max_tokens);
        if len == 0 || end == len || end > context {
            let problem = format!(
                "has {len} tokens and asks for {}; neither may be 0, and the context is {context}",
                end - len
            );
            return Err(Error::invalid_argument("request", problem));
        }
        if let Some(id) = request.prompt.iter().find(|&&id| id as usize >= words) {
            return Err(Error::invalid_argument(
                "request",
                format!("has the token {id}, and the model knows {words}"),
            ));
        }
        self.waiting.push_back(Running {
            number: self.added,
            request,
            end,
            cached: 0,
            pages: Vec::new(),
        });
        self.added += 1;
        Ok(self.added - 1)
    }

    /// Whether every request has ended.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.waiting.is_empty()
    }

    /// Takes each running request further, and gives a token for each that is past its prompt.
    pub fn step(&mut self, stream: &Stream) -> Result<Vec<Token>> {
        let joining = self.waiting.len().min(self.limits.requests - self.running.len());
        self.running.extend(self.waiting.drain(..joining));
        if self.running.is_empty() {
            return Ok(Vec::new());
        }
        // Each gets a token, and the prompts share the rest in their order.
        let (mut spare, mut entries) = (self.limits.step_tokens - self.running.len(), Vec::new());
        for own in &mut self.running {
            let more = (own.request.prompt.len() - own.cached - 1).min(spare);
            let end = own.cached + 1 + more;
            let kept = self.free_pages.len() - end.div_ceil(PAGE).saturating_sub(own.pages.len());
            own.pages.extend(self.free_pages.drain(kept..));
            spare -= more;
            let Running { request: Request { prompt, sampling, .. }, cached, pages, .. } = own;
            entries.push(Entry {
                tokens: &prompt[*cached..end],
                cached: *cached,
                pages,
                sampling: *sampling,
            });
        }
        let (shape, seeds) =
            (Shape::of(&entries), Vec::from_iter(entries.iter().map(|it| it.sampling.seed)));
        let taken = Vec::from_iter(entries.iter().map(|it| it.tokens.len()));
        self.memory.staged_words.write(0, &shape.pack(&entries))?;
        if seeds != self.seeds {
            stream.write(self.memory.seeds.slice_mut(..seeds.len())?, &seeds)?;
            self.seeds = seeds;
        }
        if !self.graphs.contains_key(&shape) {
            let graph = stream.capture(|stream| self.memory.record(stream, &self.model, shape))?;
            self.graphs.insert(shape, graph);
        }
        self.shape = Some(shape);
        let ids = self.repeat(stream)?;
        Ok(self.advance(&taken, &ids))
    }

    /// Does the last step's work again, which changes nothing, and gives the token that each entry drew.
    pub fn repeat(&self, stream: &Stream) -> Result<Vec<u32>> {
        let Some(shape) = self.shape else { return Ok(Vec::new()) };
        stream.replay(&self.graphs[&shape])?;
        self.memory.staged_tokens.read(..shape.entries)
    }

    /// Of the last step, for each request that took part.
    pub fn logits(&self, stream: &Stream) -> Result<Vec<T>> {
        stream
            .download(self.memory.logits.slice(..self.seeds.len() * self.model.config.vocab_size)?)
    }

    fn advance(&mut self, taken: &[usize], ids: &[u32]) -> Vec<Token> {
        let (mut results, mut made) = (taken.iter().zip(ids), Vec::new());
        self.running.retain_mut(|own| {
            let Some((taken, &id)) = results.next() else { return true };
            own.cached += taken;
            if own.cached < own.request.prompt.len() {
                return true;
            }
            own.request.prompt.push(id);
            let is_last = own.cached + 1 == own.end || own.request.stops.contains(&id);
            made.push(Token { request: own.number, id, is_last });
            if is_last {
                self.free_pages.append(&mut own.pages);
            }
            !is_last
        });
        made
    }
}

impl<T: Number> Memory<T> {
    fn record(&mut self, stream: &Stream, model: &Model<T>, shape: Shape) -> Result<()> {
        let (entries, words) = (shape.entries, shape.words());
        stream.write_pinned(self.words.slice_mut(..words)?, &self.staged_words, ..words)?;
        let (inputs, rows) = (shape.unpack(&self.words)?, [entries, model.config.vocab_size]);
        let mut logits = self.logits.slice_mut(..entries * rows[1])?.view_mut(rows)?;
        model.forward(stream, (shape, &inputs), &mut self.cache, logits.reborrow())?;
        let [temperature, top_p, min_p] = inputs.shares;
        let args = SampleArgs::new(logits.as_view(), self.tokens.slice_mut(..entries)?);
        let args = args.seeds(self.seeds.slice(..entries)?, inputs.lens).temperature(temperature);
        Sample::launch(stream, args.top_k(inputs.top_k).top_p(top_p).min_p(min_p))?;
        stream.read_pinned(&mut self.staged_tokens, ..entries, self.tokens.slice(..entries)?)
    }
}
