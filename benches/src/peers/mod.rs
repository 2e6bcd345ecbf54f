//! What tilekit is timed against.

mod copy;
pub mod cub;
pub mod cublas;
pub mod cuda;
mod nvcc;
pub mod torch;

use std::cell::{OnceCell, RefCell};

use anyhow::{Result, anyhow, ensure};
use tilekit::{Device, Platform};

use crate::plan::Plan;

/// The peers other than PyTorch's modes.
const NAMES: &[&str] = &["copy", "cub", "cublas", "cudarc", "raw", "rayon"];

/// What the peers keep from case to case.
pub(crate) struct Peers {
    device: Device,
    without: Vec<String>,
    copy: Lazy<RefCell<copy::Buffers>>,
    cuda: Lazy<cuda::Cuda>,
    nvcc: nvcc::Nvcc,
    torch: Lazy<torch::Process>,
}

/// Every peer's name.
pub fn names() -> Vec<&'static str> {
    NAMES.iter().copied().chain(torch::Mode::ALL.iter().map(|mode| mode.name())).collect()
}

/// Refuses a name that no peer has.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(names().contains(&name), "there is no peer `{name}`; there are {}", names().join(", "));
    Ok(())
}

impl Peers {
    pub fn new(device: &Device, without: Vec<String>) -> Result<Self> {
        let (device, nvcc) = (device.clone(), nvcc::Nvcc::new(&device.info().arch)?);
        Ok(Self { device, without, nvcc, copy: Lazy::new(), cuda: Lazy::new(), torch: Lazy::new() })
    }

    pub fn is_wanted(&self, name: &str) -> bool {
        self.without.iter().all(|unwanted| unwanted != name)
    }

    /// Compiles the plans' programs on all cores, which is over before anything is timed. Failures
    /// are reported by the cases that they touch.
    pub fn prepare<'a>(&self, plans: impl Iterator<Item = &'a Plan> + Clone) {
        let platform = self.device.info().platform;
        let has_cub = platform == Platform::Cuda && self.is_wanted("cub");
        let cub = plans.clone().filter_map(|plan| plan.cub.as_ref()).filter(|_| has_cub);
        let sources: Vec<_> = cub.map(cub::Program::source).collect();
        let torch = plans.filter_map(|plan| plan.torch.as_ref());
        let nvcc = &self.nvcc;
        std::thread::scope(|scope| {
            scope.spawn(|| nvcc.prepare(sources));
            if platform != Platform::Cpu {
                torch::prepare(self, torch);
            }
        });
    }
}

/// Something that is started on first use. If that fails, every use gives the reason.
struct Lazy<T>(OnceCell<Result<T>>);

impl<T> Lazy<T> {
    fn new() -> Self {
        Self(OnceCell::new())
    }

    fn get(&self, start: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0.get_or_init(start).as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}
