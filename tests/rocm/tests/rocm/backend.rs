//! The back end from upload to download, over the stand-in.

use std::time::Duration;

use rocm_tests::{Blend, BlendArgs, BlendTogether};
use tilekit::prelude::*;

use crate::stand_in::{Machine, ROCM_7, call, on, on_each_release};

pub fn blend_on(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = stream.upload(&[1u32, 2, 3, 4, 5])?;
    let mut y = stream.upload(&[10u32, 20, 30, 40, 50])?;
    let args = BlendArgs::new(x.slice(2..)?, y.slice_mut(1..4)?);
    Blend::launch(&stream, BlendArgs { keep: 200, offset: 50_000, ..args })?;
    let mut copied = stream.zeros::<u32>(6)?;
    stream.copy(copied.slice_mut(1..)?, &y)?;
    assert_eq!(stream.download(&copied)?, [0, 10, 54_003, 56_004, 58_005, 50]);
    Ok(())
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_upload_launch_and_download_on_each_release() {
    on_each_release(|_| {
        let device = Device::best().unwrap();
        assert_eq!(device.info().id, "rocm:0");
        blend_on(&device).unwrap();
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_each_card_gets_its_own_code_and_the_threads_card_is_left_alone() {
    on(Machine { cards: "gfx942 gfx1100 gfx942 gfx1100", ..ROCM_7 }, |hip| {
        call!(hip, hipSetDevice(2i32) -> i32);
        let devices: Vec<_> = (0..4).map(|n| Device::open(&format!("rocm:{n}")).unwrap()).collect();
        devices.iter().try_for_each(blend_on).unwrap();
        let waves: Vec<_> = devices.iter().map(|device| device.info().wave_size).collect();
        assert_eq!(waves, [64, 32, 64, 32]);
        let mut current = 0i32;
        call!(hip, hipGetDevice(&raw mut current) -> i32);
        assert_eq!(current, 2);
        let error = Device::open("rocm:4").unwrap_err().to_string();
        assert!(error.contains("the last card is rocm:3"), "{error}");
        std::thread::spawn(move || drop(devices)).join().unwrap();
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_variables_and_cooperative_launches_reach_the_runtime() {
    let body = || -> Result<()> {
        let device = Device::open("rocm")?;
        let stream = device.stream()?;
        // SAFETY: it holds `uint32_t`, and no kernel reads it.
        let variable = |name| unsafe { Blend::variable::<u32>(&device, name) };
        variable("spare")?.write(&stream, &[4, 5])?;
        assert_eq!(variable("spare")?.read(&stream)?, [4, 5, 0]);
        assert!(variable("absent").unwrap_err().to_string().contains("`absent`"));

        let (x, mut y) = (stream.upload(&[1u32, 2])?, stream.zeros::<u32>(2)?);
        let mut launch = |stream: &Stream, blocks| {
            BlendTogether::launch(stream, BlendArgs { blocks, ..BlendArgs::new(&x, &mut y) })
        };
        launch(&stream, 104 * 16)?;
        stream.replay(&stream.capture(|stream| launch(stream, 2))?)?;
        let refusal = launch(&stream, 104 * 16 + 1).unwrap_err().to_string();
        assert!(refusal.contains("at most 1664"), "{refusal}");
        assert_eq!(stream.download(&y)?, [2, 4]);
        Ok(())
    };
    on(ROCM_7, |_| body().unwrap());
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_limits_are_the_cards() {
    on(ROCM_7, |_| {
        let device = Device::open("rocm").unwrap();
        let info = device.info();
        assert_eq!([&*info.name, &info.arch, &info.driver], ["Stand-in 0", "gfx942", "HIP 7.2"]);
        assert_eq!((info.multiprocessors, info.max_threads_per_multiprocessor), (104, 2048));
        assert_eq!(
            (info.max_threads_per_block, info.max_block),
            (1024, Dim3::xyz(1023, 1022, 1021))
        );
        assert_eq!(info.max_grid, Dim3::xyz(i32::MAX as u32, 65535, 65534));
        assert_eq!(
            [info.max_shared_bytes, info.cache_bytes, info.memory_bytes],
            [64 << 10, 8 << 20, 256 << 20]
        );
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_geometry_is_checked_before_hip_sees_it() {
    on(ROCM_7, |hip| {
        let device = Device::open("rocm").unwrap();
        let stream = device.stream().unwrap();
        let (x, mut y) = (stream.zeros::<u32>(4).unwrap(), stream.zeros::<u32>(4).unwrap());
        let mut launch =
            |blocks| Blend::launch(&stream, BlendArgs { blocks, ..BlendArgs::new(&x, &mut y) });
        launch(0).unwrap();
        // With 128 threads a block, this many make 2³² threads.
        assert!(matches!(launch(1 << 25), Err(Error::InvalidGeometry { .. })));
        assert_eq!(hip.calls("hipModuleLaunchKernel"), 0);
        launch((1 << 25) - 1).unwrap();
        let block = Blend::best_occupancy_block(&device, &BlendArgs::new(&x, &mut y));
        assert_eq!(block, Ok(Dim3::x(128)));
        assert_ne!(hip.calls("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor"), 0);
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_card_with_no_image_is_named_with_the_setting_to_rebuild_with() {
    on(Machine { cards: "gfx1101", ..ROCM_7 }, |_| {
        let error = blend_on(&Device::open("rocm").unwrap()).unwrap_err();
        assert!(matches!(error, Error::NoImage { .. }), "{error}");
        let selection = Device::select().unwrap();
        assert_eq!(selection.device.info().id, "cpu");
        for message in [error.to_string(), selection.to_string()] {
            for part in ["Stand-in 0 (gfx1101)", "gfx942", "TILEKIT_ROCM_ARCHS=gfx1101"] {
                assert!(message.contains(part), "{message}");
            }
        }
    });
}

#[test]
#[ignore = "needs HIP's headers"]
fn tool_events_are_polled_and_timed() {
    on(ROCM_7, |_| {
        let stream = Device::open("rocm").unwrap().stream().unwrap();
        let (start, end) = (stream.record().unwrap(), stream.record().unwrap());
        assert_eq!([end.is_done(), end.is_done()], [Ok(false), Ok(true)]);
        assert_eq!(end.elapsed_since(&start), Ok(Duration::from_millis(1)));
        assert_eq!(start.elapsed_since(&end), Ok(Duration::ZERO));
    });
}

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_graph_replays_on_any_stream_and_keeps_its_memory() {
    on_each_release(|hip| {
        let device = Device::open("rocm").unwrap();
        let streams = [(); 2].map(|()| device.stream().unwrap());
        let (x, mut y) =
            (streams[0].upload(&[1u32, 2]).unwrap(), streams[0].zeros::<u32>(2).unwrap());
        let graph = streams[0].capture(|stream| {
            let mut scratch = stream.zeros::<u32>(2)?;
            Blend::launch(stream, BlendArgs::new(&x, &mut scratch))?;
            Blend::launch(stream, BlendArgs::new(&scratch, &mut y))
        });
        let graph = graph.unwrap();
        drop(x);
        [0, 1, 0].into_iter().try_for_each(|stream| streams[stream].replay(&graph)).unwrap();
        drop(graph);
        assert_eq!(streams[1].download(&y).unwrap(), [3, 6]);
        let native_replays = if device.info().driver == "HIP 5.2" { 0 } else { 3 };
        assert_eq!(hip.calls("hipGraphLaunch"), native_replays);
    });
}
