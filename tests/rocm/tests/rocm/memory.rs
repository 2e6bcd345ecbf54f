//! The cache of device memory, over the stand-in.

use tilekit::prelude::*;

use crate::foreign::{adopt, create_stream, destroy};
use crate::stand_in::{ROCM_7, call, on, on_each_release};

const MIB: usize = 1 << 20;

fn open() -> (Device, [Stream; 2]) {
    let device = Device::open("rocm").unwrap();
    let streams = [(); 2].map(|()| device.stream().unwrap());
    (device, streams)
}

fn held_bytes(device: &Device) -> usize {
    device.info().memory_bytes - device.free_memory().unwrap()
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_waiting_for_an_earlier_event_gives_no_right_to_memory_that_is_still_in_use() {
    on_each_release(|_| {
        let (_, [first, second]) = open();
        let (x, mut kept) = (first.upload(&[5u32; 64]).unwrap(), first.zeros(64).unwrap());
        let early = first.record().unwrap();
        first.copy(&mut kept, &x).unwrap();
        drop(x);
        second.wait(&early).unwrap();
        let zeros = second.zeros::<u32>(64).unwrap();
        assert_eq!(second.download(&zeros).unwrap(), [0; 64]);
        assert_eq!(first.download(&kept).unwrap(), [5; 64]);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_stream_reuses_its_memory_at_once_and_another_once_the_work_has_run() {
    on_each_release(|hip| {
        let (_, [first, second]) = open();
        (0..100).for_each(|less| drop(first.zeros::<u8>(MIB - less).unwrap()));
        assert!(hip.pending_steps() >= 100);
        first.synchronize().unwrap();
        let _zeros = second.zeros::<u8>(MIB).unwrap();
        assert_eq!([hip.calls("hipMalloc"), hip.calls("hipFree")], [1, 0]);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_ever_larger_buffers_leave_little_behind_and_a_trim_nothing() {
    on(ROCM_7, |_| {
        let (device, [stream, _]) = open();
        for bytes in (1..=80).map(|step| step * MIB / 4 + 1) {
            let _buffer = stream.scratch::<u8>(bytes).unwrap();
            assert!(held_bytes(&device) <= 16 * MIB + 2 * (bytes + bytes / 8), "{bytes}");
        }
        device.trim().unwrap();
        assert_eq!(held_bytes(&device), 0);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_running_out_is_survived_and_idle_memory_makes_room() {
    on_each_release(|_| {
        let (device, [first, second]) = open();
        let held = first.zeros::<u8>(130 * MIB).unwrap();
        assert_eq!(held_bytes(&device), 130 * MIB);
        assert!(matches!(first.scratch::<u8>(130 * MIB), Err(Error::OutOfMemory { .. })));
        drop(held);
        drop(second.scratch::<u8>(140 * MIB).unwrap());
        first.scratch::<u8>(256 * MIB).unwrap();
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_memory_that_was_dropped_on_a_destroyed_stream_is_reused_after_its_work() {
    on(ROCM_7, |hip| {
        let (device, [own, _]) = open();
        let handle = create_stream(hip);
        let adopted = adopt(&device, handle);
        let [before, after] = [2, 1].map(|len| adopted.zeros::<u8>(len * MIB).unwrap());
        drop((before, adopted, after));
        destroy(hip, handle);
        let mut buffers = vec![own.zeros::<u8>(2 * MIB).unwrap()];
        assert_eq!(hip.calls("hipMalloc"), 3);
        device.synchronize().unwrap();
        buffers.extend([1, 2].map(|len| own.zeros::<u8>(len * MIB).unwrap()));
        assert_eq!(hip.calls("hipMalloc"), 3);
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_another_librarys_capture_of_its_own_stream_is_not_disturbed() {
    on_each_release(|hip| {
        let ((device, [first, second]), handle) = (open(), create_stream(hip));
        call!(hip, stand_in_capture_globally(handle) -> ());
        drop(first.zeros::<u8>(MIB).unwrap());
        drop(second.zeros::<u8>(MIB).unwrap());
        device.trim().unwrap();
        call!(hip, stand_in_capture_globally(0usize) -> ());
        destroy(hip, handle);
    });
}
