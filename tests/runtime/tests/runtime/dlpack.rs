//! DLPack tensors, from a producer that the tests write by hand.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use dlpack_ffi::*;
use tilekit::interop::dlpack::{self, Abi, Managed, Tensor};
use tilekit::prelude::*;

use crate::harness::{assert_says, device, increment, other_device, stream};

/// The shape, and the strides or nothing.
type Axes = [&'static [i64]; 2];

#[repr(C)]
struct Producer {
    managed: DLManagedTensorVersioned,
    elements: Vec<u32>,
    axes: [Vec<i64>; 2],
    _alive: Arc<()>,
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: it is the start of a boxed `Producer`.
    drop(unsafe { Box::from_raw(managed.cast::<Producer>()) });
}

fn cpu() -> Stream {
    Device::open("cpu").unwrap().stream().unwrap()
}

/// A tensor over the numbers below 12, which holds `alive` until it is deleted.
fn import(
    alive: &Arc<()>,
    axes: Axes,
    edit: impl FnOnce(&mut DLManagedTensorVersioned),
) -> Result<Tensor> {
    let (mut elements, mut axes) = (Vec::from_iter(0..12), axes.map(Vec::from));
    let dl_tensor = DLTensor {
        data: elements.as_mut_ptr().cast(),
        device: DLDevice { device_type: DLDeviceType::kDLCPU, device_id: 0 },
        ndim: axes[0].len() as i32,
        dtype: DLDataType { code: 1, bits: 32, lanes: 1 },
        shape: axes[0].as_mut_ptr(),
        strides: if axes[1].is_empty() { ptr::null_mut() } else { axes[1].as_mut_ptr() },
        byte_offset: 0,
    };
    let (version, manager_ctx) = (DLPackVersion { major: 1, minor: 9 }, ptr::null_mut());
    let mut managed = DLManagedTensorVersioned {
        version,
        manager_ctx,
        deleter: Some(delete),
        flags: 0,
        dl_tensor,
    };
    edit(&mut managed);
    let producer = Box::new(Producer { managed, elements, axes, _alive: alive.clone() });
    let pointer = NonNull::from(Box::leak(producer)).cast::<c_void>();
    // SAFETY: the tensor is new, and each test's edit is refused or stays within the elements.
    unsafe { Managed::from_raw(pointer, Abi::Versioned).import(&cpu(), "x") }
}

#[test]
fn strides_and_offsets_are_honoured() {
    let cases: [(Axes, u64, &[u32]); 6] = [
        ([&[2, 3], &[]], 0, &[0, 1, 2, 3, 4, 5]),
        ([&[2, 2], &[1, 4]], 8, &[2, 6, 3, 7]),
        ([&[2, 3], &[0, -2]], 44, &[11, 9, 7, 11, 9, 7]),
        ([&[1, 2], &[i64::MIN, 1]], 0, &[0, 1]),
        ([&[], &[]], 20, &[5]),
        ([&[3, 0], &[7, i64::MAX]], 1, &[]),
    ];
    for (axes, offset, expected) in cases {
        let x = import(&Arc::new(()), axes, |it| it.dl_tensor.byte_offset = offset).unwrap();
        assert_eq!(cpu().download(x.view::<u32>().unwrap()).unwrap(), expected);
    }
}

#[test]
fn a_bad_tensor_is_refused_by_name_and_deleted() {
    let alive = Arc::new(());
    let refused = |axes, edit: fn(&mut DLManagedTensorVersioned), problem| {
        let viewed = import(&alive, axes, edit).and_then(|mut x| x.view_mut::<u32>().map(drop));
        assert_says(viewed, &["`x` ", problem]);
        assert_eq!(Arc::strong_count(&alive), 1);
    };
    let line: Axes = [&[4], &[]];
    refused(line, |it| it.version.major = 2, "is of DLPack 2.9");
    refused(line, |it| it.flags = 1, "is read-only");
    refused(line, |it| it.dl_tensor.dtype.code = 4, "holds bf32, not u32");
    refused(line, |it| it.dl_tensor.dtype.code = 10, "holds DLPack's type 10 of 32 bits");
    refused(line, |it| it.dl_tensor.dtype.lanes = 4, "holds vectors of 4 × u32");
    refused(
        line,
        |it| it.dl_tensor.device.device_type = DLDeviceType::kDLCUDA,
        "is on cuda:0, but",
    );
    refused(line, |it| it.dl_tensor.device.device_type = DLDeviceType::kDLMetal, "DLPack's type 8");
    refused(line, |it| it.dl_tensor.byte_offset = 2, "aligned to 4 bytes");
    refused(line, |it| it.dl_tensor.data = ptr::null_mut(), "a null address");
    refused(line, |it| it.dl_tensor.shape = ptr::null_mut(), "a null shape");
    refused(line, |it| it.dl_tensor.ndim = -1, "has -1 axes");
    refused([&[1; 9], &[]], |_| (), "has 9 axes; the limit is 8");
    refused([&[2, -3], &[]], |_| (), "[2, -3], with a negative length");
    refused([&[1 << 40, 1 << 40], &[]], |_| (), "has more than");
    refused([&[2], &[1 << 62]], |_| (), "outside the address space");
    refused([&[2, 3], &[0, 1]], |_| (), "has the strides [0, 1], so the axes of 2 × 3 overlap");
}

#[test]
fn a_graph_keeps_a_tensor_that_was_released() {
    let (alive, stream) = (Arc::new(()), cpu());
    let mut x = import(&alive, [&[3], &[]], |_| ()).unwrap();
    let mut y = stream.zeros::<u32>(3).unwrap();
    let graph = stream.capture(|on| {
        increment(on, x.view_mut()?.into_slice().unwrap())?;
        on.copy(&mut y, x.view()?)
    });
    let graph = graph.unwrap();
    // SAFETY: the producer does not use the memory again.
    unsafe { x.release_on(&stream) }.unwrap();
    (0..2).for_each(|_| stream.replay(&graph).unwrap());
    assert_eq!((stream.download(&y).unwrap(), Arc::strong_count(&alive)), (vec![2, 3, 4], 2));
    drop(graph);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn an_export_describes_the_buffer_itself() {
    let stream = stream();
    let buffer = stream.upload(&[bf16::ONE; 6]).unwrap();
    let address = stream.scope(|scope| scope.lend_raw(&buffer)).unwrap();
    let pointer = Managed::export(&stream, buffer, [2, 3], Abi::Unversioned).unwrap().into_raw();
    // SAFETY: the pointer is to this struct, with two axes, until it is deleted at the end.
    unsafe {
        let DLTensor { data, device: home, ndim, dtype, shape, strides, byte_offset } =
            pointer.cast::<DLManagedTensor>().as_ref().dl_tensor;
        assert_eq!(address, data.cast());
        assert_eq!((home.device_type.0 as i32, home.device_id), dlpack::device_code(device()));
        assert_eq!((ndim, dtype.code, dtype.bits, dtype.lanes, byte_offset), (2, 4, 16, 1, 0));
        assert_eq!([shape, strides].map(|axes| axes.cast::<[i64; 2]>().read()), [[2, 3], [3, 1]]);
        let x = Managed::from_raw(pointer, Abi::Unversioned).import(&stream, "x").unwrap();
        assert_eq!(stream.download(x.view::<bf16>().unwrap()).unwrap(), [bf16::ONE; 6]);
    }
}

#[test]
fn a_bad_export_or_device_is_refused() {
    let export = |home: &Stream, len| {
        Managed::export(&stream(), home.zeros::<u8>(6)?, [len], Abi::Versioned)
    };
    assert_says(export(&stream(), 7), &["export: `shape` is 7"]);
    assert_says(export(&other_device().stream().unwrap(), 6), &["export: `buffer` is on cpu"]);
    assert_says(dlpack::open_device((8, 0)), &["device 0 of DLPack's type 8"]);
    assert_eq!(dlpack::open_device((3, 5)), Device::open("cpu"));
}
