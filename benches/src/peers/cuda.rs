//! The ground for peers that use the CUDA driver in this process. None of it goes through tilekit.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr};
use cudarc::nvrtc::Ptx;
use tilekit::{Device, Element, Platform};

use super::nvcc;
use crate::data;
use crate::race::{Bench, Race, Side};

/// As in `tilekit::timing`, so that both sides start from the same state.
pub(super) fn filler_bytes(device: &Device) -> usize {
    (2 * device.info().cache_bytes).max(128 << 20)
}

/// As in `tilekit::timing`.
const MAX_FILLS: u32 = 64;

/// A stream of the peers' own, on our card.
pub struct Cuda {
    /// The stream.
    pub stream: Arc<CudaStream>,
    filler: RefCell<CudaSlice<u8>>,
}

impl Cuda {
    fn open(device: &Device) -> Result<Self> {
        let ordinal = device.info().id.strip_prefix("cuda:").context("not a CUDA device")?;
        let stream = CudaContext::new(ordinal.parse()?)?.new_stream()?;
        let filler = RefCell::new(stream.alloc_zeros(filler_bytes(device))?);
        Ok(Self { stream, filler })
    }

    /// A copy of `host` on the device.
    pub fn upload<T: Element>(&self, host: &[T]) -> Result<CudaSlice<u8>> {
        let memory = self.stream.clone_htod(bytemuck::cast_slice::<T, u8>(host))?;
        self.stream.synchronize()?;
        Ok(memory)
    }

    /// An output that nothing has written.
    pub fn poisoned<T: Element>(&self, len: usize) -> Result<CudaSlice<u8>> {
        self.upload(&data::poisoned::<T>(len)?)
    }

    /// Waits for the stream, and gives a copy of `memory`.
    pub fn download<T: Element>(&self, memory: &CudaSlice<u8>) -> Result<Vec<T>> {
        let mut host = data::poisoned(memory.len() / size_of::<T>())?;
        self.stream.memcpy_dtoh(memory, bytemuck::cast_slice_mut::<T, u8>(&mut host))?;
        self.stream.synchronize()?;
        Ok(host)
    }

    /// Where `memory` starts.
    pub fn address(&self, memory: &CudaSlice<u8>) -> u64 {
        memory.device_ptr(&self.stream).0
    }

    /// One sample by device events, as `tilekit::timing` takes it: the fills evict the cache and
    /// keep the device busy until the work is queued.
    pub fn time_launch(&self, mut launch: impl FnMut() -> Result<()>) -> Result<Duration> {
        let mut fills = 1;
        loop {
            for _ in 0..fills {
                self.stream.memset_zeros(&mut *self.filler.borrow_mut())?;
            }
            let start = self.stream.record_event(Some(CU_EVENT_DEFAULT))?;
            launch()?;
            let end = self.stream.record_event(Some(CU_EVENT_DEFAULT))?;
            let may_have_idled = start.is_complete();
            let milliseconds = start.elapsed_ms(&end)?;
            if !may_have_idled || fills == MAX_FILLS {
                return Ok(Duration::from_secs_f64(f64::from(milliseconds) / 1e3));
            }
            fills *= 2;
        }
    }
}

impl Bench {
    /// Compiles CUDA source for a peer, and finds an `extern "C"` kernel in it.
    pub fn cuda_kernel(&self, cuda: &Cuda, source: &str, name: &str) -> Result<CudaFunction> {
        let cubin = Ptx::from_file(self.peers.nvcc.compile(source, nvcc::CUBIN)?);
        Ok(cuda.stream.context().load_module(cubin)?.load_function(name)?)
    }
}

impl<'a> Race<'a> {
    /// On CUDA, enters a peer that calls the driver or a library.
    pub fn cuda_peer(
        self,
        name: &'static str,
        make: impl FnOnce(&'a Cuda) -> Result<Box<dyn Side + 'a>>,
    ) -> Self {
        let peers = &self.bench.peers;
        if self.bench.platform() != Platform::Cuda {
            return self;
        }
        self.peer(name, || make(peers.cuda.get(|| Cuda::open(&peers.device))?))
    }
}
