//! What is to be said of each bug.

use checker_tests::planted::Bug::{self, *};

const MEMCHECK: Option<&str> = Some("memcheck");
const RACECHECK: Option<&str> = Some("racecheck");
const INITCHECK: Option<&str> = Some("initcheck");

/// Each bug, parts of its report, and the tool of compute-sanitizer's that sees it, if one does.
pub const BUGS: &[(Bug, &[&str], Option<&str>)] = &[
    (WritePastTheEnd, &["wrote `y[100]`, past its 100 elements, in block 1, thread 36"], MEMCHECK),
    (ReadPastTheEnd, &["read `x[100]`, past its 100 elements, in block 1, thread 35"], MEMCHECK),
    (ReadBeforeTheStart, &["read `x[-1]`, before its start, in block 0, thread 0"], MEMCHECK),
    (RawPointerOverrun, &["wrote `y[100]`"], MEMCHECK),
    (MemcpyOverrun, &["wrote `y[100]`"], MEMCHECK),
    (MemsetOverrun, &["wrote `y[100]`"], MEMCHECK),
    // The sanitizer knows only the bounds of a block's whole shared memory.
    (SharedIndex, &["the index 64", "thread 63"], None),
    (SharedPointer, &["byte 256 of the shared `tile`, past its 256 bytes"], None),
    (DynamicSharedOverrun, &["byte 256 of the dynamic shared memory"], MEMCHECK),
    (WriteToAnInput, &["wrote `x[7]`, which is a read-only input"], None),
    (MisalignedLoad, &["misaligned access to `x[1]`", "16 bytes"], MEMCHECK),
    (MisalignedStore, &["misaligned access to `y[3]`", "8 bytes"], MEMCHECK),
    (MissingBarrier, &["race on", "`tile`", "thread 31", "thread 32", "no barrier"], RACECHECK),
    (TileReusedTooSoon, &["race on", "`tile`"], RACECHECK),
    (SharedLostUpdate, &["race on", "`count`", "thread 0", "thread 1"], RACECHECK),
    (AssumesLockstep, &["race on", "`tile`", "thread 0", "thread 1"], RACECHECK),
    // It looks for races in shared memory alone, and for unwritten memory everywhere but there.
    (GlobalRaceInABlock, &["race on `y[", "no barrier"], None),
    (RaceBetweenBlocks, &["race on `y[0]`", "block 0", "block 1"], None),
    (FlagWithoutAFence, &["race on `y[1]`", "no fence and flag"], None),
    (UnwrittenShared, &["`tile`, which nothing has written, in block 1"], None),
    (BinsNotCleared, &["dynamic shared memory, which nothing has written"], None),
    (UnwrittenScratch, &["read `scratch[65]`, which nothing has written"], INITCHECK),
    // On a card these two may hang, and synccheck then says nothing.
    (DifferentBarriers, &["different barriers", "thread 0", "thread 16"], None),
    (ShuffleInABranch, &["deadlocked", "a shuffle"], None),
    (ShuffleAfterAReturn, &["thread 48 has returned"], None),
    (LaneOutsideItsMask, &["leaves out its own lane", "thread 16"], None),
    (Assumes32Lanes, &["byte 4 of the shared `sums`, which nothing has written"], None),
    (VolatileLockstep, &["race on", "`tile`", "`volatile` orders nothing"], RACECHECK),
    (VolatileLockstepWithFences, &["race on", "`volatile` orders nothing"], RACECHECK),
    (VolatileAcrossWaves, &["race on", "`volatile` orders nothing"], RACECHECK),
    (VolatileInACountedLoop, &["race on", "`volatile` orders nothing"], RACECHECK),
    (AbsentLanesCancel, &["undefined value of a shuffle from lane"], None),
    (ShuffleFromAnAbsentLane, &["undefined value of a shuffle from lane 20"], None),
    (MaximumWithAnAbsentLane, &["undefined value of a shuffle from lane"], None),
    (CopyNotCommitted, &["`tiles` while a cp.async into it was in flight"], None),
    (CopyWaitsForTooFew, &["`tiles` while a cp.async into it was in flight"], None),
    (CopyWithoutABarrier, &["`tiles`", "had cp.async fill it", "no barrier"], None),
    (CopyOverAStageInUse, &["has a race", "`tiles`"], None),
];
