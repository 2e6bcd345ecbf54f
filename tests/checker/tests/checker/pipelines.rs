//! The bugs of a Hopper pipeline, on the device that poses as such a card.

use checker_tests::pipeline::PipelineBug::{self, *};
use checker_tests::pipeline::{SIZES, SoundPipeline, multiply};
use tilekit::prelude::*;
use tilekit::testing::devices;

use crate::reports::{absent_parts, labelled_lines};

/// Each bug, the labels of the lines that its report names, and other parts of the report.
const BUGS: &[(PipelineBug, &[&str], &[&str])] = &[
    (
        WgmmaBeforeTheWait,
        &["SharedProduct", "LoadA"],
        &["had wgmma read", "while a TMA copy into it was in flight"],
    ),
    (
        OneWarpSkipsTheWait,
        &["SharedProduct"],
        &["while a TMA copy into it was in flight", "thread 192"],
    ),
    (
        LoadBeforeTheWait,
        &["LoadBeforeTheWait", "LoadA"],
        &["it read byte", "while a TMA copy into it was in flight"],
    ),
    (ConsumerKeepsItsPhase, &["Wait"], &["wrong phase", "parity 0"]),
    (
        ProducerStartsInTheWrongPhase,
        &["ProducerStartsInTheWrongPhase", "Wait"],
        &["deadlocked", "warp 0 waits", "warps 4 to 11 wait", "phase 0"],
    ),
    (RefillWithoutWaiting, &["LoadB"], &["has a race", "had TMA fill"]),
    (
        ReleaseBeforeWgmmaEnds,
        &["SharedProduct"],
        &["had TMA fill", "while a wgmma that reads it was in flight"],
    ),
    (ReleaseInOneBlock, &["LoadB"], &["has a race"]),
    (
        ReadAfterTheRelease,
        &["ReadAfterTheRelease", "LoadB"],
        &["has a race", "thread 300", "no release and wait"],
    ),
    (
        AccumulatorsRead,
        &["AccumulatorsRead", "SharedProduct"],
        &["read the accumulators while a wgmma was in flight"],
    ),
    (AccumulatorsWritten, &["AccumulatorsWritten", "SharedProduct"], &["wrote the accumulators"]),
    (
        WaitLeavesOneInFlight,
        &["WaitLeavesOneInFlight", "SharedProduct"],
        &["read the accumulators"],
    ),
    (
        OperandOverwritten,
        &["OperandOverwritten", "HeldProduct"],
        &["wrote the registers of operand A"],
    ),
    (NoCommit, &["HeldProduct"], &["while a wgmma was in flight"]),
    (NoWgmmaFence, &["HeldProduct"], &["no `begin_products`"]),
    (HalfAWarpgroup, &["SharedProduct"], &["deadlocked", "64 of its warpgroup's 128"]),
    (
        NoProxyFenceBeforeWgmma,
        &["StageWrite", "SharedProduct"],
        &["lacks a proxy fence", "a wgmma read"],
    ),
    (FenceOnlyInOneThread, &["StageWrite", "SharedProduct"], &["lacks a proxy fence"]),
    (
        NoProxyFenceBeforeStore,
        &["StagingWrite", "Store"],
        &["lacks a proxy fence", "a TMA store read"],
    ),
    (StoreBeforeTheBarrier, &["StagingWrite", "Store"], &["has a race", "no barrier"]),
    (StagingReused, &["StagingReused", "Store"], &["while a TMA copy from it was in flight"]),
    (StagingPartlyWritten, &["Store"], &["had TMA read", "nothing has written"]),
    (
        TooFewBytes,
        &["TooFewBytes", "LoadB"],
        &["wrong byte count", "expect 24560 bytes", "bring it 24576"],
    ),
    (
        TooManyBytes,
        &["TooManyBytes", "Wait"],
        &["deadlocked", "byte count is wrong", "24576 of the 24592 bytes"],
    ),
    (TooManyArrivals, &["TooManyArrivals"], &["deadlocked", "16 of the 17 arrivals"]),
    (NoClusterBarrier, &["LoadB"], &["as an mbarrier", "before block"]),
    (ExitWithoutDraining, &["ExitWithoutDraining"], &["exit while its shared memory was in use"]),
    (ExitDuringAStore, &["Store"], &["exit while its shared memory was in use", "TMA store"]),
    (NamedBarrierTooLarge, &["NamedBarrierTooLarge"], &["deadlocked", "128 of its 160 threads"]),
    (MisalignedTile, &["LoadA"], &["TMA needs a multiple of 128 bytes"]),
    (TooManyRegisters, &["TooManyRegisters"], &["deadlocked", "for 248 registers"]),
    (OneThreadShrinks, &["OneThreadShrinks"], &["only 1 of its warpgroup's 128"]),
    (PeersHalfForgotten, &["TooFewBytes", "LoadB"], &["byte count", "expect 20480 bytes"]),
    (ExpectsInThePeer, &["TooFewBytes"], &["of another block to expect bytes"]),
];

fn inputs() -> [Vec<bf16>; 2] {
    let [m, n, k] = SIZES;
    let element = |i: usize| bf16::from_f32((i * i / 7 % 9) as f32 - 4.0);
    [Vec::from_iter((0..m * k).map(element)), Vec::from_iter((99..99 + n * k).map(element))]
}

fn product([a, b]: &[Vec<bf16>; 2]) -> Vec<f32> {
    let [a, b] = [a, b].map(|all| Vec::from_iter(all.iter().map(|value| value.to_f32())));
    let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(x, y)| x * y).sum();
    Vec::from_iter(a.chunks(SIZES[2]).flat_map(|row| b.chunks(SIZES[2]).map(|col| dot(row, col))))
}

#[test]
fn each_bug_is_reported_at_its_lines_and_the_mended_kernel_is_right() -> Result<()> {
    let (stream, inputs @ [a, b]) = (Device::open("cpu-checked-sm90")?.stream()?, &inputs());
    assert_eq!(Vec::from_iter(BUGS.iter().map(|it| it.0 as u32)), Vec::from_iter(0..None as u32));
    let mut wrong = Vec::new();
    for &(bug, labels, words) in BUGS {
        let source = ("device/pipeline.hpp", include_str!("../../device/pipeline.hpp"));
        let lines = Vec::from_iter(labels.iter().flat_map(|label| labelled_lines(source, label)));
        let outcome = multiply(&stream, a, b, Some(bug));
        wrong.extend(absent_parts(outcome, &lines, words).map(|what| format!("{bug:?}: {what}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(multiply(&stream, a, b, Some(None))? == product(inputs));
    Ok(())
}

#[test]
fn sanitized_the_sound_kernel_is_right_wherever_it_has_code() -> Result<()> {
    let inputs @ [a, b] = &inputs();
    let posing = Device::open("cpu-checked-sm90")?;
    let cards = devices().iter().filter(|it| **it != posing && SoundPipeline::is_available(it));
    for device in cards.chain([&posing]) {
        assert!(multiply(&device.stream()?, a, b, Option::None)? == product(inputs), "on {device}");
    }
    Ok(())
}
