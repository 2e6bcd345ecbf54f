//! The PyTorch peers. One Python process serves a whole run, and idles between its turns.

use std::cell::RefCell;
use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde_json::{Value, json};
use tilekit::{Device, Platform};

use super::Peers;
use super::cuda::filler_bytes;
use crate::data::{Narrow, Number};
use crate::race::{Race, side};

const MODELS: &str = concat!(
    include_str!("torch_models.py"),
    include_str!("torch_training.py"),
    include_str!("torch_vision.py")
);
/// Far more than a start and a compilation take.
const PATIENCE: Duration = Duration::from_secs(240);
/// Processes that compile ahead. Each holds a case's memory on the card.
const MAX_COMPILERS: usize = 8;

/// How PyTorch runs a program.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// As it is written.
    Eager,
    /// Through `torch.compile`, for the one shape.
    Compile,
    /// Compiled, and then captured as a CUDA graph.
    Graph,
    /// With cuDNN's attention, or for a convolution, which is always cuDNN's.
    Cudnn,
    /// With FlashAttention.
    Flash,
    /// Compiled, for a program that calls `flex_attention`.
    Flex,
}

impl Mode {
    pub(super) const ALL: &[Self] =
        &[Self::Eager, Self::Compile, Self::Graph, Self::Cudnn, Self::Flash, Self::Flex];

    /// The peer's name, which is also its key in `MODES` in torch_peer.py.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Eager => "torch",
            Self::Compile => "torch-compile",
            Self::Graph => "torch-graph",
            Self::Cudnn => "cudnn",
            Self::Flash => "torch-flash",
            Self::Flex => "torch-flex",
        }
    }
}

/// A Python expression over random tensors. Its output is checked against itself in float64.
#[derive(Clone, Serialize)]
pub struct Program {
    expression: String,
    inputs: Vec<(String, &'static str, Vec<usize>, f64)>,
    derived: Vec<(String, String)>,
    by_host_clock: bool,
    layers: usize,
    compiles_itself: bool,
    #[serde(skip)]
    modes: &'static [Mode],
}

impl Program {
    /// `expression` gives a tensor or a tuple of them. It sees its inputs, and the names in
    /// torch_models.py, torch_training.py and torch_vision.py.
    pub fn new(expression: impl Into<String>, modes: &'static [Mode]) -> Self {
        let (inputs, derived) = Default::default();
        Self {
            expression: expression.into(),
            inputs,
            derived,
            by_host_clock: false,
            layers: 1,
            compiles_itself: false,
            modes,
        }
    }

    /// Adds a tensor with the distribution of [`Number::random`].
    pub fn input<T: Number>(self, name: &str, shape: impl AsRef<[usize]>) -> Self {
        self.scaled_input::<T>(name, shape, 1.0)
    }

    /// The same, but floats are multiplied by `scale`.
    pub fn scaled_input<T: Number>(
        mut self,
        name: &str,
        shape: impl AsRef<[usize]>,
        scale: f64,
    ) -> Self {
        self.inputs.push((name.into(), T::TORCH, shape.as_ref().into(), scale));
        self
    }

    /// Adds a tensor with the distribution of [`Narrow::draw`].
    pub fn narrow_input<T: Narrow>(mut self, name: &str, shape: impl AsRef<[usize]>) -> Self {
        self.inputs.push((name.into(), T::TORCH, shape.as_ref().into(), 1.0));
        self
    }

    /// Adds the tensor that an expression gives, once and untimed.
    pub fn derived(mut self, name: &str, expression: String) -> Self {
        self.derived.push((name.into(), expression));
        self
    }

    /// For a model that compiles its own layers, and is only captured. Their errors add up at random.
    pub fn in_layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// For a program that is run as it is, and finds the mode's name in `MODE`.
    pub fn compiling_itself(self) -> Self {
        Self { compiles_itself: true, ..self }
    }

    /// Times the call and the wait for it, and not the device's work alone.
    pub fn by_host_clock(self) -> Self {
        Self { by_host_clock: true, ..self }
    }
}

/// torch_peer.py, which answers each line of JSON with one.
pub(super) struct Process {
    child: RefCell<Child>,
    requests: ChildStdin,
    replies: Receiver<String>,
}

impl Process {
    fn start(device: &Device) -> Result<Self> {
        let python = env::var_os("PYTHON").unwrap_or("python3".into());
        let ordinal = device.info().id.split_once(':').map_or("0", |(_, ordinal)| ordinal);
        let mut command = Command::new(&python);
        command.args(["-c", include_str!("torch_peer.py"), ordinal]);
        command.args([&filler_bytes(device).to_string(), MODELS]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", python.display()))?;
        let (requests, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Ok(Self { child: child.into(), requests, replies })
    }

    fn ask(&self, verb: &str, mode: Mode, program: Option<&Program>) -> Result<Value> {
        let ended =
            || anyhow!("Python has ended; set PYTHON to one with PyTorch, or use --without");
        let request = json!({"verb": verb, "mode": mode.name(), "program": program});
        (&self.requests).write_all(format!("{request}\n").as_bytes()).map_err(|_| ended())?;
        let mut reply: Value = match self.replies.recv_timeout(PATIENCE) {
            Ok(line) => serde_json::from_str(&line)?,
            Err(RecvTimeoutError::Disconnected) => return Err(ended()),
            Err(RecvTimeoutError::Timeout) => {
                // Its late answer must not be taken for another request's.
                self.child.borrow_mut().kill()?;
                bail!("Python gave no answer in {PATIENCE:?}");
            }
        };
        match reply["error"].as_str() {
            Some(error) => bail!("{error}"),
            None => Ok(reply["value"].take()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It holds nothing that needs an orderly end, and Python's takes seconds.
        let child = self.child.get_mut();
        _ = child.kill().and_then(|()| child.wait());
    }
}

/// Starts the process, while others fill `torch.compile`'s cache on disk.
pub(super) fn prepare<'a>(peers: &Peers, programs: impl Iterator<Item = &'a Program>) {
    let wanted = |mode: &&Mode| peers.is_wanted(mode.name());
    let jobs: Vec<_> = programs
        .flat_map(|it| it.modes.iter().filter(wanted).map(move |mode| (*mode, it)))
        .collect();
    let Some(&(mode, program)) = jobs.first() else { return };
    let slow: Vec<_> =
        jobs.iter().filter(|(mode, _)| matches!(mode, Mode::Compile | Mode::Flex)).collect();
    let (device, compilers) = (&peers.device, rayon::current_num_threads().min(MAX_COMPILERS));
    let load = |process: &Process, (mode, program): (Mode, &Program)| {
        process.ask("load", mode, Some(program)).and_then(|_| process.ask("drop", mode, None))
    };
    std::thread::scope(|scope| {
        for share in slow.chunks(slow.len().div_ceil(compilers).max(1)) {
            scope.spawn(move || {
                let process = Process::start(device)?;
                share.iter().try_for_each(|job| load(&process, **job).map(drop))
            });
        }
        // Its own first compilation is slow even from the cache, so that overlaps too.
        let first = slow.first().map_or((mode, program), |job| **job);
        _ = peers.torch.get(|| Process::start(device)).and_then(|process| load(process, first));
    });
}

impl Race<'_> {
    /// On a GPU, enters the plan's PyTorch program in each of its modes.
    pub fn torch(self) -> Self {
        let bench = self.bench;
        let Some(program) = bench.torch.as_ref().filter(|_| bench.platform() != Platform::Cpu)
        else {
            return self;
        };
        program.modes.iter().fold(self, |race, &mode| {
            race.peer(mode.name(), || {
                let process = bench.peers.torch.get(|| Process::start(&bench.peers.device))?;
                process.ask("load", mode, Some(program))?;
                let sample = move |process: &mut &Process| {
                    let seconds = process.ask("sample", mode, None)?.as_f64();
                    Ok(Duration::from_secs_f64(seconds.context("Python gave no time")?))
                };
                Ok(side(process, sample, move |process| {
                    process.ask("check", mode, None).and(process.ask("drop", mode, None)).map(drop)
                }))
            })
        })
    }
}
