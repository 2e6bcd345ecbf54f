use std::sync::Arc;

use tilekit::interop::Scope;
use tilekit::interop::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceSlice, SyncOnDrop};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Pixel([f32; 4]);

impl DeviceSlice<Pixel> for CudaSlice<u8> {
    fn len(&self) -> usize {
        CudaSlice::len(self)
    }

    fn stream(&self) -> &Arc<CudaStream> {
        CudaSlice::stream(self)
    }
}

impl DevicePtr<Pixel> for CudaSlice<u8> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        DevicePtr::<u8>::device_ptr(self, stream)
    }
}

fn borrow<'env>(scope: &Scope<'env>, bytes: &'env CudaSlice<u8>) {
    let _ = scope.borrow_cudarc::<Pixel>(bytes);
}

fn main() {}
