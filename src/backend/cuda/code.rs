//! Choosing and loading images, and launching their functions.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*, CUresult};
use smallvec::SmallVec;

use super::card::Card;
use super::driver::{self, call};
use crate::backend::{Function, KernelCall, RawFunction, RawModule, RawStream};
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::image::Image;

/// The images for this capability or an older one, the newest first. One whose name ends in `a`
/// runs on exactly its capability, and one that ends in `f` on its family.
pub fn candidates<'a>(capability: u32, images: &[Image<'a>]) -> Vec<Image<'a>> {
    let rank = |image: &Image<'_>| {
        let name = image.arch.strip_prefix("sm_").filter(|_| image.platform == Platform::Cuda)?;
        let digits = name.trim_end_matches(['a', 'f']);
        let built: u32 = digits.parse().ok()?;
        let (fits, closeness) = match &name[digits.len()..] {
            "a" => (built == capability, 2),
            "f" => (built / 10 == capability / 10, 1),
            _ => (true, 0),
        };
        (fits && built <= capability).then_some((built, closeness))
    };
    let mut fitting: Vec<_> =
        images.iter().copied().filter(|image| rank(image).is_some()).collect();
    fitting.sort_by_key(|image| std::cmp::Reverse(rank(image)));
    fitting
}

/// `CUlaunchAttribute`, whose names change with the toolkit while its layout does not.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}
static_assertions::assert_eq_size!(LaunchAttribute, sys::CUlaunchAttribute);

impl LaunchAttribute {
    fn new(id: sys::CUlaunchAttributeID, words: [u32; 3]) -> Self {
        let mut value = [0; 16];
        value[..3].copy_from_slice(&words);
        Self { id: id as u32, padding: 0, value }
    }
}

// Every method here needs the context to be bound, and its handles to be alive.
impl Card {
    pub(super) unsafe fn load_image(&self, image: &[u8]) -> Result<RawModule> {
        // The driver takes no length: it reads PTX up to a NUL, and binary images aligned.
        let mut padded = vec![0u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut padded)[..image.len()].copy_from_slice(image);
        let (mut module, mut log) = (ptr::null_mut(), [0u8; 2048]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values =
            [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the caller vouches for the image; the options describe `log`.
        let loaded = unsafe {
            let (image, options) = (padded.as_ptr().cast(), options.as_mut_ptr());
            call!(
                self.driver,
                cuModuleLoadDataEx(&mut module, image, 2, options, values.as_mut_ptr())
            )
        };
        match loaded {
            Ok(()) => Ok(RawModule(module as usize)),
            Err(error) if driver::is_about_the_image(&error) => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                let reason = format!("the {} driver refused it: {error} {log}", self.info.driver);
                Err(Error::no_image(reason.trim_end()))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) unsafe fn find(&self, module: RawModule, symbol: &str) -> Result<Option<Function>> {
        let Ok(symbol) = CString::new(symbol) else { return Ok(None) };
        let mut function = ptr::null_mut();
        // SAFETY: the module is alive, and the pointers are to locals.
        match unsafe {
            call!(self.driver, cuModuleGetFunction(&mut function, module.0 as _, symbol.as_ptr()))
        } {
            Err(error) if driver::has_code(&error, CUresult::CUDA_ERROR_NOT_FOUND) => {
                return Ok(None);
            }
            found => found?,
        }
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the function was just found, and the pointer is to a local.
            unsafe { call!(self.driver, cuFuncGetAttribute(&mut value, attribute, function)) }
                .map(|()| value as u32)
        };
        let static_shared_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize;
        let dynamic_bytes = self.info.max_shared_bytes.saturating_sub(static_shared_bytes) as i32;
        // SAFETY: as above. This raises a limit only; a launch still gets what it asks for.
        unsafe {
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(self.driver, cuFuncSetAttribute(function, limit, dynamic_bytes))?;
        }
        let parameter_sizes = self.driver.api.cuFuncGetParamInfo.map(|param_info| {
            let size_of = |index| {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: as above. An index past the last parameter gives an error status.
                let status = unsafe { param_info(function, index, &mut offset, &mut size) };
                (status == 0).then_some(size)
            };
            (0..).map_while(size_of).collect()
        });
        Ok(Some(Function {
            raw: RawFunction(function as usize),
            max_threads: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes,
            parameter_sizes,
            // An older architecture's PTX has no `griddepcontrol.wait`, whatever card runs it.
            waits_for_predecessor: get(CU_FUNC_ATTRIBUTE_PTX_VERSION)? >= 90,
        }))
    }

    #[inline]
    pub(super) unsafe fn launch_call(
        &self,
        stream: RawStream,
        call: &KernelCall<'_>,
    ) -> Result<()> {
        use sys::CUlaunchAttributeID::*;
        let KernelCall { function, plan, .. } = call;
        let mut attributes = SmallVec::<[_; 2]>::new();
        if plan.is_cooperative {
            attributes.push(LaunchAttribute::new(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0]));
        } else if function.waits_for_predecessor {
            // The launch overlaps the end of the kernel before it, whose results the entry awaits.
            let overlap = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            attributes.push(LaunchAttribute::new(overlap, [1, 0, 0]));
        }
        if plan.cluster.count() > 1 {
            let cluster = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attributes.push(LaunchAttribute::new(cluster, plan.cluster.axes()));
        }
        let config = sys::CUlaunchConfig {
            gridDimX: plan.grid.x,
            gridDimY: plan.grid.y,
            gridDimZ: plan.grid.z,
            blockDimX: plan.block.x,
            blockDimY: plan.block.y,
            blockDimZ: plan.block.z,
            sharedMemBytes: plan.dynamic_shared_bytes as u32,
            hStream: stream.0 as _,
            attrs: attributes.as_mut_ptr().cast(),
            numAttrs: attributes.len() as u32,
        };
        let mut parameters: SmallVec<[*mut c_void; 16]> =
            call.parameters.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        // SAFETY: the caller vouches for the launch; the driver copies the parameters at once.
        unsafe {
            let function = function.raw.0 as _;
            call!(
                self.driver,
                cuLaunchKernelEx(&config, function, parameters.as_mut_ptr(), ptr::null_mut())
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_image_that_can_run_comes_first() {
        let image = |arch| Image { platform: Platform::Cuda, arch, bytes: &[] };
        let images = ["sm_75", "sm_90a", "sm_80", "sm_100f", "sm_90"].map(image);
        let order = |capability| -> Vec<_> {
            candidates(capability, &images).iter().map(|image| image.arch).collect()
        };
        assert_eq!(order(90), ["sm_90a", "sm_90", "sm_80", "sm_75"]);
        assert_eq!(order(86), ["sm_80", "sm_75"]);
        assert_eq!(order(103), ["sm_100f", "sm_90", "sm_80", "sm_75"]);
        assert_eq!(order(120), ["sm_90", "sm_80", "sm_75"]);
        assert!(order(70).is_empty());
    }
}
