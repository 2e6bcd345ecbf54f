//! Each HIP call fails in turn.

use std::collections::BTreeSet;

use rocm_tests::{Blend, BlendArgs};
use tilekit::prelude::*;

use crate::stand_in::{Machine, ROCM_7, StandIn, on, on_each_release};

pub const UNKNOWN_ERROR: i32 = 999;
const NO_BINARY_FOR_GPU: i32 = 209;
const ILLEGAL_ADDRESS: i32 = 700;

/// Uses every part of the back end, and says which call had failed before anything was dropped.
fn use_everything(hip: &StandIn) -> Result<Option<String>> {
    let device = Device::open("rocm")?;
    let (first, second) = (device.stream()?, device.stream()?);
    let start = first.record()?;
    let x = first.upload(&[1u32, 2, 3])?;
    let mut y = first.zeros::<u32>(3)?;
    Blend::best_occupancy_block(&device, &BlendArgs::new(&x, &mut y))?;
    Blend::launch(&first, BlendArgs::new(&x, &mut y))?;
    let graph = first.capture(|stream| Blend::launch(stream, BlendArgs::new(&x, &mut y)))?;
    second.replay(&graph)?;
    let mut pinned = device.pinned::<u32>(3)?;
    first.read_pinned(&mut pinned, .., &y)?;
    let end = first.record()?;
    end.is_done()?;
    end.elapsed_since(&start)?;
    assert_eq!(pinned.as_slice()?, [2, 4, 6]);
    assert_eq!(second.download(&y)?, [2, 4, 6]);
    device.trim()?;
    device.free_memory()?;
    Ok(hip.failed_function())
}

/// Copies that are large enough to go through pinned memory, and end inside a chunk.
fn use_staging(hip: &StandIn) -> Result<Option<String>> {
    let stream = Device::open("rocm")?.stream()?;
    let host = vec![7u8; (8 << 20) + 5];
    let buffer = stream.upload(&host)?;
    assert!(stream.download(&buffer)? == host);
    Ok(hip.failed_function())
}

/// Fails each call that `work` makes in turn, and gives those whose failure came back.
fn fail_each_call(hip: &StandIn, work: fn(&StandIn) -> Result<Option<String>>) -> BTreeSet<String> {
    let mut reported = BTreeSet::new();
    for skipped in 0.. {
        hip.fail(skipped, UNKNOWN_ERROR);
        let outcome = work(hip);
        let Some(function) = hip.failed_function() else { break };
        assert_eq!(hip.report(), "", "after call {skipped}, {function}, failed");
        match outcome {
            Err(error) => {
                let message = error.to_string();
                assert!(message.contains(function.trim_end_matches("R0600")), "{message}");
                assert!(message.contains("the stand-in refused (code 999)"), "{message}");
                reported.insert(function);
            }
            // A `Drop` has nobody to tell, and logs it.
            Ok(None) => {}
            Ok(Some(_)) => {
                let released = function.ends_with("Destroy") || function == "hipGetDevice";
                assert!(released, "the failure of call {skipped}, {function}, was swallowed");
            }
        }
    }
    hip.fail(-1, 0);
    reported
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_any_failed_call_is_an_error_that_names_it_and_leaks_nothing() {
    on_each_release(|hip| {
        let reported = fail_each_call(hip, use_everything);
        let always = "hipGetDeviceCount hipGetDevice hipRuntimeGetVersion hipDeviceGetName \
            hipDeviceTotalMem hipDeviceGetAttribute hipStreamCreateWithFlags hipStreamSynchronize \
            hipStreamWaitEvent hipEventCreateWithFlags hipEventRecord hipEventSynchronize \
            hipEventQuery hipEventElapsedTime hipMemGetInfo hipHostMalloc hipMemcpyAsync \
            hipMemsetAsync hipModuleLoadData hipModuleGetFunction hipModuleLaunchKernel \
            hipModuleOccupancyMaxActiveBlocksPerMultiprocessor hipMalloc";
        let on_rocm_7 = "hipStreamBeginCapture hipStreamEndCapture hipGraphInstantiate \
            hipGraphLaunch hipGetDevicePropertiesR0600";
        let is_rocm_7 = Device::open("rocm").unwrap().info().driver == "HIP 7.2";
        for function in always.split(' ').chain(on_rocm_7.split(' ').filter(|_| is_rocm_7)) {
            assert!(reported.contains(function), "{function} never failed");
        }
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_staged_copy_that_fails_at_any_call_leaks_nothing() {
    on(ROCM_7, |hip| {
        let reported = fail_each_call(hip, use_staging);
        for function in ["hipHostMalloc", "hipMemcpyAsync", "hipEventSynchronize"] {
            assert!(reported.contains(function), "{function} never failed");
        }
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_card_that_cannot_be_made_current_is_an_error() {
    on(Machine { cards: "gfx942 gfx942", ..ROCM_7 }, |hip| {
        let device = Device::open("rocm:1").unwrap();
        hip.fail(1, UNKNOWN_ERROR);
        let error = device.stream().unwrap_err().to_string();
        assert!(error.contains("hipSetDevice"), "{error}");
        device.stream().unwrap();
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_an_image_that_the_runtime_refuses_is_named_and_the_card_still_works() {
    on(ROCM_7, |hip| {
        let stream = Device::open("rocm").unwrap().stream().unwrap();
        let (x, mut y) = (stream.upload(&[4u32]).unwrap(), stream.zeros::<u32>(1).unwrap());
        hip.fail(1, NO_BINARY_FOR_GPU);
        let error = Blend::launch(&stream, BlendArgs::new(&x, &mut y)).unwrap_err();
        assert!(matches!(error, Error::NoImage { .. }), "{error}");
        assert!(error.to_string().contains("HIP 7.2 refuses it"), "{error}");
        Blend::launch(&stream, BlendArgs::new(&x, &mut y)).unwrap();
        assert_eq!(stream.download(&y).unwrap(), [4]);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_fault_names_the_kernel_and_poisons_the_device() {
    on(ROCM_7, |hip| {
        let stream = Device::open("rocm").unwrap().stream().unwrap();
        let (x, mut y) = (stream.zeros::<u32>(4).unwrap(), stream.zeros::<u32>(4).unwrap());
        Blend::launch(&stream, BlendArgs::new(&x, &mut y)).unwrap();
        hip.fail(1, ILLEGAL_ADDRESS);
        let fault = stream.synchronize().unwrap_err();
        assert_eq!(hip.failed_function().unwrap(), "hipStreamSynchronize");
        assert!(matches!(&fault, Error::Fault { kernels, .. } if kernels == &["Blend"]), "{fault}");
        assert!(matches!(stream.download(&y), Err(Error::Poisoned { .. })));
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_a_runtime_that_lacks_a_function_is_passed_over() {
    on(Machine { lacks: Some("hipGraphLaunch"), ..ROCM_7 }, |_| {
        let error = Device::open("rocm").unwrap_err().to_string();
        assert!(error.contains("libamdhip64.so.7 has no `hipGraphLaunch`"), "{error}");
        assert_eq!(Device::best().unwrap().info().id, "cpu");
    });
}
