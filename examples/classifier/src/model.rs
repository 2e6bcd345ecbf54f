//! The weights, and the forward pass.

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::layer::{Layer, Maps, narrowed};

/// The sizes of a ResNet.
#[derive(Debug, Clone, Copy)]
pub struct Config {
    /// Of each stage.
    pub blocks: [usize; 4],
    /// Whether a block narrows its input, filters it and widens it again.
    pub has_bottlenecks: bool,
    /// The logits of a picture.
    pub classes: usize,
}

impl Config {
    /// For ImageNet.
    pub const RESNET18: Self = Self { blocks: [2; 4], has_bottlenecks: false, classes: 1000 };
    /// Likewise.
    pub const RESNET50: Self = Self { blocks: [3, 4, 6, 3], has_bottlenecks: true, classes: 1000 };
}

struct Block<T> {
    layers: Vec<Layer<T>>,
    shortcut: Option<Layer<T>>,
}

/// A ResNet's weights on a device.
pub struct Model<T> {
    stem: Layer<T>,
    blocks: Vec<Block<T>>,
    head: Buffer<T>,
    head_bias: Buffer<T>,
}

impl<T: Float> Model<T> {
    /// `tensor` gives the elements that have this name and shape in a checkpoint of timm or torchvision.
    pub fn new<E: From<Error>>(
        stream: &Stream,
        config: Config,
        mut tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>, E>,
    ) -> Result<Self, E> {
        let mut load = |names, sizes| Layer::load(stream, &mut tensor, names, sizes);
        let stem = load(["conv1".into(), "bn1".into()], [64, 3, 7, 2])?;
        let (mut blocks, mut inputs) = (Vec::new(), 64);
        for (stage, count) in config.blocks.into_iter().enumerate() {
            for index in 0..count {
                let (at, width) = (format!("layer{}.{index}", stage + 1), 64 << stage);
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let sizes: &[_] = match config.has_bottlenecks {
                    true => &[
                        [width, inputs, 1, 1],
                        [width, width, 3, stride],
                        [4 * width, width, 1, 1],
                    ],
                    false => &[[width, inputs, 3, stride], [width, width, 3, 1]],
                };
                let names = |number| ["conv", "bn"].map(|kind| format!("{at}.{kind}{number}"));
                let layers =
                    sizes.iter().zip(1..).map(|(&sizes, number)| load(names(number), sizes));
                let (layers, outputs) =
                    (layers.collect::<Result<_, E>>()?, sizes[sizes.len() - 1][0]);
                let names = [0, 1].map(|part| format!("{at}.downsample.{part}"));
                let shortcut =
                    (outputs != inputs).then(|| load(names, [outputs, inputs, 1, stride]));
                blocks.push(Block { layers, shortcut: shortcut.transpose()? });
                inputs = outputs;
            }
        }
        let head = narrowed(stream, &tensor("fc.weight", &[config.classes, inputs])?)?;
        let head_bias = narrowed(stream, &tensor("fc.bias", &[config.classes])?)?;
        Ok(Self { stem, blocks, head, head_bias })
    }

    /// Queues the work that makes `[pictures, classes]` of `[pictures, height, width, 3]`. It can be captured.
    pub fn forward(
        &self,
        stream: &Stream,
        pictures: View<'_, T>,
        logits: ViewMut<'_, T>,
    ) -> Result<()> {
        const RELU: Option<Activation> = Some(Activation::Relu);
        if !matches!(pictures.shape(), [_, _, _, 3]) {
            let problem = format!("is {:?}, not [pictures, height, width, 3]", pictures.shape());
            return Err(Error::invalid_argument("pictures", problem));
        }
        let halves = Windows::new([3, 3]).stride([2, 2]).padding([1, 1]);
        let mut x =
            pooled(stream, Pooling::Max, halves, &self.stem.apply(stream, pictures, RELU)?)?;
        for Block { layers, shortcut } in &self.blocks {
            let mut inner = layers[0].apply(stream, x.view()?, RELU)?;
            for layer in &layers[1..layers.len() - 1] {
                inner = layer.apply(stream, inner.view()?, RELU)?;
            }
            if let Some(shortcut) = shortcut {
                x = shortcut.apply(stream, x.view()?, None)?;
            }
            layers[layers.len() - 1].add_to(stream, inner.view()?, &mut x)?;
        }
        let [images, height, width, channels] = x.shape;
        let means = pooled(stream, Pooling::Average, Windows::new([height, width]), &x)?;
        let head = self.head.view([self.head_bias.len(), channels])?;
        let args = GemmArgs::new(means.values.view([images, channels])?, head.t(), logits);
        Gemm::launch(stream, args.bias(&self.head_bias))
    }
}

fn pooled<T: Float>(
    stream: &Stream,
    pooling: Pooling,
    windows: Windows<2>,
    x: &Maps<T>,
) -> Result<Maps<T>> {
    let mut y = Maps::of_windows(stream, &x.shape, windows, x.shape[3])?;
    Pool::launch(stream, PoolArgs::new(pooling, windows, x.view()?, y.view_mut()?))?;
    Ok(y)
}
