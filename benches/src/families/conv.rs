//! `conv/type/NxHxWxC`, `maxpool/type/NxHxWxC` and `classifier/type/N`, which is ResNet-50 with random weights.

use anyhow::{Context, Result, ensure};
use classifier::{Config, Model, seeded};
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, Variant, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::launch_as;
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};

pub const FAMILY: Family = Family {
    ops: &[
        Op {
            name: "conv",
            options: &["to=", "kernel=", "stride=", "groups=", "portable"],
            plan: typed!(conv, f32 | f16 | bf16),
        },
        Op {
            name: "maxpool",
            options: &["kernel=", "stride="],
            plan: typed!(max_pool, f32 | f16 | bf16),
        },
        Op { name: "classifier", options: &[], plan: typed!(resnet50, f16) },
    ],
    cases: &[(
        "conv",
        &[
            "conv/bf16/64x56x56x64/to=64,kernel=3",
            "conv/bf16/64x14x14x256/to=256,kernel=3",
            "conv/bf16/8x128x128x512/to=512,kernel=3",
            "conv/bf16/64x224x224x3/to=64,kernel=7,stride=2",
            "conv/bf16/64x56x56x192/to=192,kernel=3,groups=192",
            "maxpool/bf16/64x112x112x64/kernel=3,stride=2",
            "classifier/f16/64",
        ],
    )],
};

/// Square windows, with the padding that keeps the size at a stride of 1.
#[derive(Clone, Copy)]
struct Geometry {
    x: [usize; 4],
    y: [usize; 4],
    kernel: usize,
    stride: usize,
    windows: Windows<2>,
}

impl Geometry {
    fn of(case: &Case) -> Result<Self> {
        let x @ [images, height, width, channels] = case.extents()?;
        let [kernel] = case.values("kernel")?.context("give `kernel=`")?;
        let ([stride], [filters]) =
            (case.values("stride")?.unwrap_or([1]), case.values("to")?.unwrap_or([channels]));
        ensure!(
            kernel <= 1 << 8 && (1..=1 << 14).contains(&filters),
            "`kernel` is at most 256, and `to` is from 1 to 16,384"
        );
        let windows = Windows::new([kernel; 2]).stride([stride; 2]).padding([kernel / 2; 2]);
        let [down, across] = windows.outputs([height, width])?;
        Ok(Self { x, y: [images, down, across, filters], kernel, stride, windows })
    }

    fn outputs(self) -> usize {
        self.y.iter().product()
    }

    /// The input's elements that some window holds.
    fn read(self) -> usize {
        let [height, width] = [1, 2].map(|axis| self.x[axis].min(self.y[axis] * self.kernel));
        self.x[0] * height * width * self.x[3]
    }

    /// Each tap of an output pixel that lies in the input, and its pixel there.
    fn taps(self, pixel: usize) -> impl Iterator<Item = (usize, usize)> {
        let Self { x: [_, height, width, _], y: [_, down, across, _], kernel, stride, .. } = self;
        let place = move |output: usize, tap: usize, len| {
            (output * stride + tap).checked_sub(kernel / 2).filter(|&it| it < len)
        };
        (0..kernel * kernel).filter_map(move |tap| {
            let (row, col) = (
                place(pixel / across % down, tap / kernel, height)?,
                place(pixel % across, tap % kernel, width)?,
            );
            Some((tap, (pixel / across / down * height + row) * width + col))
        })
    }
}

fn conv<T: Number + Float>(case: &Case) -> Result<Plan> {
    let geometry @ Geometry {
        x: of_x @ [.., channels],
        y: of_y @ [.., filters],
        kernel,
        stride,
        windows,
    } = Geometry::of(case)?;
    let [groups] = case.values("groups")?.unwrap_or([1]);
    ensure!(
        channels.is_multiple_of(groups) && filters.is_multiple_of(groups),
        "`groups` must divide the channels and `to`"
    );
    let (each, inputs, outputs) = (channels / groups, case.elements(), geometry.outputs());
    let (of_weights, terms) = ([filters, kernel, kernel, each], kernel * kernel * each);
    let forced = case.has("portable").then_some(Variant::portable("portable"));
    let expression = format!(
        "F.conv2d(channels_first(x), channels_first(w), None, {stride}, {}, 1, {groups})",
        kernel / 2
    );
    let program =
        Program::new(expression, &[Mode::Cudnn]).input::<T>("x", of_x).input::<T>("w", of_weights);
    let race = move |bench: &Bench| {
        let (stream, host) =
            (&bench.stream, [data::random::<T>(inputs)?, data::random(filters * terms)?]);
        let (x, weights) = (stream.upload(&host[0])?, stream.upload(&host[1])?);
        let launch = |y: &mut Buffer<T>| {
            let args =
                ConvArgs::new(windows, x.view(of_x)?, weights.view(of_weights)?, y.view_mut(of_y)?);
            launch_as::<Conv<T>>(stream, args.groups(groups), forced)
        };
        let check = |y: &[T]| {
            data::check_sample(y, [outputs / filters, filters], |pixel, filter| {
                let products = geometry.taps(pixel).flat_map(|(tap, pixel)| {
                    let own =
                        &host[0][pixel * channels + filter / (filters / groups) * each..][..each];
                    own.iter()
                        .zip(&host[1][filter * terms + tap * each..])
                        .map(|(a, b)| a.widen() * b.widen())
                });
                let (due, size) =
                    products.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
                (due, data::tolerance::<T>(due, 2.0 * (terms as f64).sqrt() * size))
            })
        };
        bench.race_op(outputs, launch, &check)?.torch().run()
    };
    let bytes = (geometry.read() + outputs + filters * terms).saturating_mul(size_of::<T>());
    Ok(Plan::new(bytes, race).flops(outputs.saturating_mul(2 * terms)).torch(program))
}

fn max_pool<T: Number + Float>(case: &Case) -> Result<Plan> {
    let geometry @ Geometry { x: of_x @ [.., channels], y: of_y, kernel, stride, windows } =
        Geometry::of(case)?;
    let (inputs, outputs) = (case.elements(), geometry.outputs());
    let expression = format!("F.max_pool2d(channels_first(x), {kernel}, {stride}, {})", kernel / 2);
    let program = Program::new(expression, &[Mode::Eager]).input::<T>("x", of_x);
    let race = move |bench: &Bench| {
        let (stream, host) = (&bench.stream, data::random::<T>(inputs)?);
        let x = stream.upload(&host)?;
        let launch = |y: &mut Buffer<T>| {
            Pool::launch(
                stream,
                PoolArgs::new(Pooling::Max, windows, x.view(of_x)?, y.view_mut(of_y)?),
            )
        };
        let check = |y: &[T]| {
            data::check_equal(y, |i| {
                let values = geometry
                    .taps(i / channels)
                    .map(|(_, pixel)| host[pixel * channels + i % channels]);
                values.fold(T::neg_infinity(), T::max)
            })
        };
        bench.race_op(outputs, launch, &check)?.copy().torch().run()
    };
    Ok(Plan::new((geometry.read() + outputs) * size_of::<T>(), race).torch(program))
}

fn resnet50<T: Number + Float>(case: &Case) -> Result<Plan> {
    const FLOPS: usize = 8_178_000_000;
    const WEIGHTS: usize = 25_530_000;
    let [batch] = case.extents()?;
    ensure!(batch <= 1 << 16, "the batch is at most 65,536");
    let (of_x, of_logits) = ([batch, 224, 224, 3], [batch, Config::RESNET50.classes]);
    let (inputs, outputs) = (of_x.iter().product::<usize>(), of_logits.iter().product());
    let program = Program::new("resnet50(x, layers, MODE == 'torch')", &[Mode::Eager, Mode::Graph])
        .by_host_clock()
        .input::<T>("x", of_x)
        .derived("layers", format!("resnet50_layers(torch.{})", T::TORCH));
    let race = move |bench: &Bench| {
        let (stream, host) = (&bench.stream, data::random::<T>(inputs)?);
        // In f32 the model runs on other kernels, which its own test holds to PyTorch.
        let (wide, mut due) = (
            stream.upload(&Vec::from_iter(host.iter().map(|it| it.widen() as f32)))?,
            stream.zeros(outputs)?,
        );
        Model::new(stream, Config::RESNET50, seeded)?.forward(
            stream,
            wide.view(of_x)?,
            due.view_mut(of_logits)?,
        )?;
        let due = stream.download(&due)?;
        let limit = 4.0
            * T::epsilon().widen()
            * due.iter().fold(0.0, |most, it| it.widen().abs().max(most));

        let (model, x, mut logits) = (
            Model::new(stream, Config::RESNET50, seeded)?,
            stream.upload(&host)?,
            bench.poisoned(outputs)?,
        );
        let graph = stream
            .capture(|stream| model.forward(stream, x.view(of_x)?, logits.view_mut(of_logits)?))?;
        let sample = |_: &mut Buffer<T>| {
            bench.time_host(|| Ok(stream.replay(&graph).and_then(|()| stream.synchronize())?))
        };
        let check = |logits: &mut Buffer<T>| {
            data::check_close(&stream.download(&*logits)?, |i| (due[i].widen(), limit))
        };
        bench.race(side(logits, sample, check)).torch().run()
    };
    Ok(Plan::new((WEIGHTS + inputs) * size_of::<T>(), race).flops(batch * FLOPS).torch(program))
}
