//! The weights. All lie in one buffer, as do their gradients and moments, so the optimizer has two tensors.

use std::ops::Range;

use tilekit::prelude::*;

use crate::Config;

/// Where a tensor lies in each of those buffers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    start: usize,
    /// A vector has one row.
    pub shape: [usize; 2],
}

impl Place {
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.shape[0] * self.shape[1]
    }

    pub fn of<T: Element>(self, all: &Buffer<T>) -> Result<View<'_, T>> {
        all.slice(self.range())?.view(self.shape)
    }

    pub fn of_mut<T: Element>(self, all: &mut Buffer<T>) -> Result<ViewMut<'_, T>> {
        all.slice_mut(self.range())?.view_mut(self.shape)
    }
}

/// A norm, or a product whose weight is `[inputs, outputs]`.
#[derive(Clone, Copy)]
pub(crate) struct Affine {
    pub weight: Place,
    pub bias: Place,
}

pub(crate) struct Layer {
    pub first_norm: Affine,
    pub qkv: Affine,
    pub mix: Affine,
    pub second_norm: Affine,
    pub up: Affine,
    pub down: Affine,
}

pub(crate) struct Places {
    pub words: Place,
    pub positions: Place,
    pub layers: Vec<Layer>,
    pub last_norm: Affine,
    /// The matrices, which decay, end here. The vectors follow.
    pub matrices: usize,
}

/// A tensor's name in the `transformers` package, its shape there, and its place.
type Named = (String, Vec<usize>, Place);

/// A tensor's name, its shape and its elements.
pub type Tensor<'a> = (&'a str, &'a [usize], Vec<f32>);

/// GPT-2's weights in `f32`, on a device.
pub struct Model {
    pub(crate) config: Config,
    pub(crate) places: Places,
    named: Vec<Named>,
    pub(crate) weights: Buffer<f32>,
}

impl Model {
    /// `load` gives each tensor by its name, such as `h.0.attn.c_attn.weight`, and its shape.
    pub fn new<E: From<Error>>(
        stream: &Stream,
        config: Config,
        mut load: impl FnMut(&str, &[usize]) -> std::result::Result<Buffer<f32>, E>,
    ) -> std::result::Result<Self, E> {
        config.check()?;
        // A first pass finds where the vectors start.
        let (_, _, [matrices, _]) = lay_out(config, 0);
        let (places, named, [_, len]) = lay_out(config, matrices);
        let mut weights = stream.zeros(len)?;
        for (name, shape, place) in &named {
            stream.copy(weights.slice_mut(place.range())?, &load(name, shape)?)?;
        }
        Ok(Self { config, places, named, weights })
    }

    /// With weights that any program can make again, for tests and benchmarks. tests/reference.py has the same.
    pub fn seeded(stream: &Stream, config: Config) -> Result<Self> {
        const POOL: usize = 1_000_003;
        let number = |i: usize| ((i * i % POOL * 48_271 + i) % POOL % 255) as f32 - 127.0;
        let pool = Vec::from_iter((0..POOL).map(|i| number(i) / 4096.0));
        Self::new(stream, config, |name, shape| {
            let start = name.bytes().fold(0, |hash, byte| (hash * 131 + usize::from(byte)) % POOL);
            let centre = f32::from(shape.len() == 1 && name.ends_with("weight"));
            let run = pool.iter().cycle().skip(start).take(shape.iter().product());
            stream.upload(&Vec::from_iter(run.map(|value| centre + value)))
        })
    }

    /// Downloads the weights.
    pub fn tensors(&self, stream: &Stream) -> Result<Vec<Tensor<'_>>> {
        let read = |place: &Place| stream.download(self.weights.slice(place.range())?);
        self.named
            .iter()
            .map(|(name, shape, place)| Ok((&**name, &**shape, read(place)?)))
            .collect()
    }
}

/// Also gives the ends of the matrices and of the vectors.
fn lay_out(config: Config, matrices: usize) -> (Places, Vec<Named>, [usize; 2]) {
    let (mut named, mut ends, width) = (Vec::new(), [0, matrices], config.n_embd);
    let mut add = |name: String, shape: &[usize]| {
        let (end, cols) = (&mut ends[2 - shape.len()], shape[shape.len() - 1]);
        let place = Place { start: *end, shape: [shape.iter().product::<usize>() / cols, cols] };
        *end = place.range().end.next_multiple_of(64);
        named.push((name, shape.into(), place));
        place
    };
    let words = add("wte.weight".into(), &[config.vocab_size, width]);
    let positions = add("wpe.weight".into(), &[config.n_positions, width]);
    let mut affine = |name: String, shape: &[usize]| Affine {
        weight: add(format!("{name}.weight"), shape),
        bias: add(format!("{name}.bias"), &shape[shape.len() - 1..]),
    };
    let layers = Vec::from_iter((0..config.n_layer).map(|i| Layer {
        first_norm: affine(format!("h.{i}.ln_1"), &[width]),
        qkv: affine(format!("h.{i}.attn.c_attn"), &[width, 3 * width]),
        mix: affine(format!("h.{i}.attn.c_proj"), &[width, width]),
        second_norm: affine(format!("h.{i}.ln_2"), &[width]),
        up: affine(format!("h.{i}.mlp.c_fc"), &[width, 4 * width]),
        down: affine(format!("h.{i}.mlp.c_proj"), &[4 * width, width]),
    }));
    let last_norm = affine("ln_f".into(), &[width]);
    (Places { words, positions, layers, last_norm, matrices }, named, ends)
}
