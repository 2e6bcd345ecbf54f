//! What it costs to launch an add of N elements, by the host's clock.
//!
//! - `launch/type/N`: one launch among many in a row
//! - `graph/type/LxN`: one replay of a graph of L launches
//! - `first-launch/type/N`: a process's first launch and the wait for it, once the device is open

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cudarc::driver::sys::{self, CUgraphExec, CUstreamCaptureMode};
use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg, result};
use tilekit::Dim3;
use tilekit::jit::{Module, Source};
use tilekit::ops::{VectorAdd, VectorAddArgs};
use tilekit::{Buffer, Launch, Stream, bf16, f16};

use super::{Family, Op};
use crate::allocations;
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::cuda::Cuda;
use crate::plan::Plan;
use crate::race::{Bench, side};
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "launch", options: &[], plan: typed!(plan_launch, f32 | f16 | bf16) },
        Op { name: "graph", options: &[], plan: typed!(plan_graph, f32 | f16 | bf16) },
        Op { name: "first-launch", options: &[], plan: typed!(plan_first, f32 | f16 | bf16) },
        Op { name: "cached-compile", options: &[], plan: typed!(plan_cached, f32) },
    ],
    cases: &[
        ("core", &["launch/f32/1024"]),
        ("runtime", &["graph/f32/100x1024"]),
        ("latency", &["first-launch/f32/1024", "cached-compile/f32/1024"]),
    ],
};

/// Launches in a sample, so that the one wait at its end counts for little.
const LAUNCHES: usize = 1000;
const MAX_GRAPH_LAUNCHES: usize = 100_000;
const BLOCK: u32 = 256;

fn plan_launch<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    Ok(Plan::new(3 * len * size_of::<T>(), move |bench| race_launches::<T>(bench, len)))
}

fn plan_graph<T: Number>(case: &Case) -> Result<Plan> {
    let [launches, len] = case.extents()?;
    ensure!(launches <= MAX_GRAPH_LAUNCHES, "a graph has at most {MAX_GRAPH_LAUNCHES} launches");
    Ok(Plan::new(3 * len * size_of::<T>(), move |bench| race_graphs::<T>(bench, launches, len)))
}

fn plan_first<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    Ok(Plan::fresh(3 * len * size_of::<T>(), move |stream| {
        let inputs = Inputs::<T>::random(len)?;
        let mut ours = Ours::new(stream, &inputs)?;
        stream.synchronize()?;
        let start = Instant::now();
        ours.launch(stream)?;
        stream.synchronize()?;
        let elapsed = start.elapsed();
        inputs.check(&stream.download(&ours.c)?)?;
        Ok(elapsed)
    }))
}

/// From source text to a function that can be launched. The first process fills the cache.
fn plan_cached<T: Number>(case: &Case) -> Result<Plan> {
    const TEXT: &str = r#"
        extern "C" __global__ void add(const float* a, const float* b, float* c, size_t len) {
          for (const size_t i : tilekit::grid_stride(len)) c[i] = a[i] + b[i];
        }"#;
    let len = case.elements();
    Ok(Plan::fresh(3 * len * size_of::<T>(), move |stream| {
        let start = Instant::now();
        // SAFETY: the kernel stays below `len`, which is the length of each buffer.
        let module = unsafe { Module::compile(stream.device(), &Source::new("add.cu", TEXT)) }?;
        let (add, elapsed) = (module.function("add")?, start.elapsed());
        let inputs = Inputs::<f32>::random(len)?;
        let Ours { a, b, mut c } = Ours::new(stream, &inputs)?;
        add.launch(stream, tilekit::Plan::new(Dim3::x(4), Dim3::x(BLOCK)), (&a, &b, &mut c, len))?;
        inputs.check(&stream.download(&c)?)?;
        Ok(elapsed)
    }))
}

/// The mean time of `count` calls of `queue` in a row, with one `wait` at the end.
fn in_a_row(
    bench: &Bench,
    count: usize,
    mut queue: impl FnMut() -> Result<()>,
    wait: impl FnOnce() -> Result<()>,
) -> Result<Duration> {
    let all = bench.time_host(|| (0..count).try_for_each(|_| queue()).and_then(|()| wait()))?;
    Ok(all / count as u32)
}

fn race_launches<T: Number>(bench: &Bench, len: usize) -> Result<Measured> {
    let (stream, inputs) = (&bench.stream, &Inputs::<T>::random(len)?);
    let wait = || Ok(stream.synchronize()?);
    let peer = |cuda, launch: fn(&mut Textbook) -> Result<()>| {
        Ok(side(
            Textbook::new(bench, cuda, inputs)?,
            move |add| in_a_row(bench, LAUNCHES, || launch(add), || Ok(cuda.stream.synchronize()?)),
            move |add| inputs.check(&cuda.download(&add.c)?),
        ))
    };
    let ours = side(
        Ours::new(stream, inputs)?,
        |ours| in_a_row(bench, LAUNCHES, || Ok(ours.launch(stream)?), wait),
        |ours| inputs.check(&stream.download(&ours.c)?),
    );
    let measured = bench
        .race(ours)
        .cuda_peer("raw", |cuda| peer(cuda, |add| add.launch_raw()))
        .cuda_peer("cudarc", |cuda| peer(cuda, |add| add.launch_safely()))
        .run()?;

    let mut ours = Ours::new(stream, inputs)?;
    let count = allocations::during(|| (0..LAUNCHES).try_for_each(|_| Ok(ours.launch(stream)?)))?;
    Ok(Measured { allocations: Some(count), ..measured })
}

fn race_graphs<T: Number>(bench: &Bench, launches: usize, len: usize) -> Result<Measured> {
    let (stream, inputs) = (&bench.stream, &Inputs::<T>::random(len)?);
    let replays = LAUNCHES.div_ceil(launches);
    let mut ours = Ours::new(stream, inputs)?;
    let graph = stream.capture(|stream| (0..launches).try_for_each(|_| ours.launch(stream)))?;
    let ours = side(
        ours,
        |_| in_a_row(bench, replays, || Ok(stream.replay(&graph)?), || Ok(stream.synchronize()?)),
        |ours| inputs.check(&stream.download(&ours.c)?),
    );
    let race = bench.race(ours).cuda_peer("raw", |cuda| {
        let mut add = Textbook::new(bench, cuda, inputs)?;
        let graph = RawGraph::capture(cuda, || (0..launches).try_for_each(|_| add.launch_raw()))?;
        let wait = || Ok(cuda.stream.synchronize()?);
        Ok(side(
            (graph, add),
            move |(graph, _)| in_a_row(bench, replays, || graph.replay(cuda), wait),
            move |(_, add)| inputs.check(&cuda.download(&add.c)?),
        ))
    });
    race.run()
}

struct Inputs<T> {
    a: Vec<T>,
    b: Vec<T>,
}

impl<T: Number> Inputs<T> {
    fn random(len: usize) -> Result<Self> {
        Ok(Self { a: data::random(len)?, b: data::random(len)? })
    }

    fn check(&self, c: &[T]) -> Result<()> {
        data::check_equal(c, |index| self.a[index] + self.b[index])
    }
}

struct Ours<T> {
    a: Buffer<T>,
    b: Buffer<T>,
    c: Buffer<T>,
}

impl<T: Number> Ours<T> {
    fn new(stream: &Stream, Inputs { a, b }: &Inputs<T>) -> Result<Self> {
        let c = stream.upload(&data::poisoned(a.len())?)?;
        Ok(Self { a: stream.upload(a)?, b: stream.upload(b)?, c })
    }

    fn launch(&mut self, stream: &Stream) -> tilekit::Result<()> {
        VectorAdd::launch(stream, VectorAddArgs::new(&self.a, &self.b, &mut self.c))
    }
}

/// The add with a thread for each element, and its memory.
struct Textbook<'a> {
    cuda: &'a Cuda,
    kernel: CudaFunction,
    blocks: u32,
    /// The three addresses and the length.
    parameters: [u64; 4],
    a: CudaSlice<u8>,
    b: CudaSlice<u8>,
    c: CudaSlice<u8>,
}

impl<'a> Textbook<'a> {
    fn new<T: Number>(bench: &Bench, cuda: &'a Cuda, inputs: &Inputs<T>) -> Result<Self> {
        let source = format!(
            r#"#include <cuda_bf16.h>
#include <cuda_fp16.h>
using T = {};
extern "C" __global__ void add(const T* a, const T* b, T* c, size_t len) {{
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < len) c[i] = a[i] + b[i];
}}
"#,
            T::CUDA
        );
        let (kernel, len) = (bench.cuda_kernel(cuda, &source, "add")?, inputs.a.len());
        let (a, b, c) =
            (cuda.upload(&inputs.a)?, cuda.upload(&inputs.b)?, cuda.poisoned::<T>(len)?);
        let parameters = [cuda.address(&a), cuda.address(&b), cuda.address(&c), len as u64];
        let blocks = len.div_ceil(BLOCK as usize).try_into()?;
        Ok(Self { cuda, kernel, blocks, parameters, a, b, c })
    }

    fn launch_raw(&mut self) -> Result<()> {
        let mut pointers = self.parameters.each_mut().map(|it| std::ptr::from_mut(it).cast());
        let (kernel, stream) = (self.kernel.cu_function(), self.cuda.stream.cu_stream());
        let (grid, block) = ((self.blocks, 1, 1), (BLOCK, 1, 1));
        // SAFETY: the parameters are the kernel's, and `self` owns that many elements at each.
        Ok(unsafe { result::launch_kernel(kernel, grid, block, 0, stream, &mut pointers) }?)
    }

    fn launch_safely(&mut self) -> Result<()> {
        let (grid_dim, block_dim) = ((self.blocks, 1, 1), (BLOCK, 1, 1));
        let mut launch = self.cuda.stream.launch_builder(&self.kernel);
        launch.arg(&self.a).arg(&self.b).arg(&mut self.c).arg(&self.parameters[3]);
        // SAFETY: as for the raw launch.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        Ok(())
    }
}

struct RawGraph(CUgraphExec);

impl RawGraph {
    fn capture(cuda: &Cuda, record: impl FnOnce() -> Result<()>) -> Result<Self> {
        cuda.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let (recorded, mut executable) = (record(), std::ptr::null_mut());
        // SAFETY: the stream is capturing, and the graph is not used after it is instantiated.
        unsafe {
            let graph = result::stream::end_capture(cuda.stream.cu_stream())?;
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
            result::graph::destroy(graph)?;
        }
        recorded.and(Ok(Self(executable)))
    }

    fn replay(&self, cuda: &Cuda) -> Result<()> {
        // SAFETY: the side that holds the graph holds its kernel and memory too.
        Ok(unsafe { result::graph::launch(self.0, cuda.stream.cu_stream()) }?)
    }
}

impl Drop for RawGraph {
    fn drop(&mut self) {
        // SAFETY: this is the only handle.
        _ = unsafe { result::graph::exec_destroy(self.0) };
    }
}
