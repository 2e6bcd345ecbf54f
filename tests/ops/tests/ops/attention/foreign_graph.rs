//! Ops in a graph that another library captures.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::*;

#[test]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_an_op_with_scratch_memory_is_captured_by_the_streams_owner() -> Result<()> {
    let (device, theirs) =
        (Device::open("cuda:0")?, CudaContext::new(0).unwrap().new_stream().unwrap());
    // SAFETY: the stream outlives it, and the graph is dropped before the buffers.
    let stream = unsafe { Stream::from_raw(&device, theirs.cu_stream().cast()) }?;
    let (one, many) = ([1, 1, 1, 64], [1, 1, 4096, 64]);
    let (q, mut v, mut out) =
        (stream.zeros::<f16>(64)?, stream.zeros(4096 * 64)?, stream.zeros(64)?);
    let mut elsewhere = device.stream()?.zeros::<f16>(1)?;

    // As strict as the global mode, which would also forbid the other tests' calls.
    theirs.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    let args = AttentionArgs::new(q.view(one)?, v.view(many)?, v.view(many)?, out.view_mut(one)?);
    Attention::launch(&stream, args.window(4000))?;
    assert!(stream.is_capturing());
    assert_says(stream.download(&out), &["owner is capturing"]);
    assert_says(
        Fill::launch(&stream, FillArgs::new(f16::ONE, &mut elsewhere)),
        &["last used on another stream"],
    );
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = theirs.end_capture(flags).unwrap().unwrap();

    for value in [2.0, 3.0].map(f16::from_f32) {
        Fill::launch(&stream, FillArgs::new(value, &mut v))?;
        graph.launch().unwrap();
        assert_eq!(stream.download(&out)?, [value; 64]);
    }
    Ok(())
}
