//! A convolution, with the batch norm that follows it folded in.

use tilekit::ops::*;
use tilekit::prelude::*;

/// PyTorch's default for batch norm, which a checkpoint does not store.
const EPSILON: f32 = 1e-5;

/// `[images, height, width, channels]`.
pub struct Maps<T> {
    pub values: Buffer<T>,
    pub shape: [usize; 4],
}

impl<T: Float> Maps<T> {
    /// Room for one pixel of so many channels for each window of `x`.
    pub fn of_windows(
        stream: &Stream,
        x: &[usize],
        windows: Windows<2>,
        channels: usize,
    ) -> Result<Self> {
        let [height, width] = windows.outputs([x[1], x[2]])?;
        let shape = [x[0], height, width, channels];
        Ok(Self { values: stream.scratch(shape.iter().product())?, shape })
    }

    pub fn view(&self) -> Result<View<'_, T>> {
        self.values.view(self.shape)
    }

    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        self.values.view_mut(self.shape)
    }
}

pub struct Layer<T> {
    weights: Buffer<T>,
    bias: Buffer<T>,
    shape: [usize; 4],
    windows: Windows<2>,
}

impl<T: Float> Layer<T> {
    pub fn load<E: From<Error>>(
        stream: &Stream,
        tensor: &mut impl FnMut(&str, &[usize]) -> Result<Vec<f32>, E>,
        [conv, norm]: [String; 2],
        [filters, channels, kernel, stride]: [usize; 4],
    ) -> Result<Self, E> {
        let stored = tensor(&format!("{conv}.weight"), &[filters, channels, kernel, kernel])?;
        let [gain, shift, mean, variance] = ["weight", "bias", "running_mean", "running_var"]
            .map(|part| tensor(&format!("{norm}.{part}"), &[filters]));
        let (gain, shift, mean, variance) = (gain?, shift?, mean?, variance?);
        let scales = Vec::from_iter((0..filters).map(|i| gain[i] / (variance[i] + EPSILON).sqrt()));
        let bias = Vec::from_iter((0..filters).map(|i| shift[i] - mean[i] * scales[i]));

        let (mut folded, scales) = (stream.upload(&stored)?, stream.upload(&scales)?);
        let by_filter = folded.view_mut([filters, channels * kernel * kernel])?;
        Binary::launch(
            stream,
            BinaryArgs::in_place(Operator::Mul, by_filter, scales.view([filters, 1])?),
        )?;
        let (shape, mut weights) =
            ([filters, kernel, kernel, channels], stream.scratch(stored.len())?);
        let channels_last =
            folded.view([filters, channels, kernel, kernel])?.permute([0, 2, 3, 1])?;
        Cast::launch(stream, CastArgs::new(channels_last, weights.view_mut(shape)?))?;
        let windows = Windows::new([kernel; 2]).stride([stride; 2]).padding([kernel / 2; 2]);
        Ok(Self { weights, bias: narrowed(stream, &bias)?, shape, windows })
    }

    pub fn apply(
        &self,
        stream: &Stream,
        x: View<'_, T>,
        activation: Option<Activation>,
    ) -> Result<Maps<T>> {
        let mut y = Maps::of_windows(stream, x.shape(), self.windows, self.shape[0])?;
        Conv::launch(
            stream,
            activation.into_iter().fold(self.args(x, &mut y)?, ConvArgs::activation),
        )?;
        Ok(y)
    }

    /// A block's last layer, whose ReLU comes after the sum with the shortcut.
    pub fn add_to(&self, stream: &Stream, x: View<'_, T>, shortcut: &mut Maps<T>) -> Result<()> {
        Conv::launch(stream, self.args(x, shortcut)?.beta(1.0).activation(Activation::Relu))
    }

    fn args<'a>(&'a self, x: View<'a, T>, y: &'a mut Maps<T>) -> Result<ConvArgs<'a, T>> {
        Ok(ConvArgs::new(self.windows, x, self.weights.view(self.shape)?, y.view_mut()?)
            .bias(&self.bias))
    }
}

pub fn narrowed<T: Float>(stream: &Stream, values: &[f32]) -> Result<Buffer<T>> {
    let mut narrow = stream.scratch(values.len())?;
    Cast::launch(stream, CastArgs::new(&stream.upload(values)?, &mut narrow))?;
    Ok(narrow)
}
