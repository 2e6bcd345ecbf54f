//! Whatever an op does, the tuner leaves its arguments as they are.

use std::sync::Mutex;
use std::{fs, thread};

use tilekit::prelude::*;
use tilekit::tune::{Choice, Tuner};
use tune_tests::*;

use crate::files::new_file;
use crate::{quick, stream};

const TIED: &str = "only on the stream that `enqueue` is given";

#[derive(Debug, Clone, Copy, OpArgs)]
enum Way {
    Given,
    OwnStream,
    OwnThread,
    Run,
    OwnGraph,
    EarlierGraph,
}

static EARLIER_GRAPH: Mutex<Option<Graph>> = Mutex::new(None);

/// `x += 1`, in one of several ways. The output lies deep in the arguments.
struct Wayward;

impl Launch for Wayward {
    type Arguments<'a> = (Way, [Option<IncrementArgs<'a>>; 1]);

    fn enqueue(given: &Stream, (way, [x]): Self::Arguments<'_>, _variant: Variant) -> Result<()> {
        let (x, own) = (x.unwrap(), given.device().stream()?);
        match way {
            Way::Given => Increment::launch(given, x),
            Way::OwnStream => Increment::launch(&own, x),
            Way::OwnThread => {
                thread::scope(|scope| scope.spawn(|| Increment::launch(&own, x)).join().unwrap())
            }
            Way::Run => Increment::run(x),
            Way::OwnGraph => own.replay(&own.capture(|on| Increment::launch(on, x))?),
            Way::EarlierGraph => own.replay(EARLIER_GRAPH.lock().unwrap().as_ref().unwrap()),
        }
    }
}

fn args(way: Way, x: &mut Buffer<f32>) -> <Wayward as Launch>::Arguments<'_> {
    (way, [Some(IncrementArgs { x: x.into() })])
}

#[test]
fn an_op_that_leaves_its_stream_is_refused_and_changes_nothing() -> Result<()> {
    let ((_folder, path), stream) = (new_file(), stream());
    let mut x = stream.upload(&[10.0])?;
    quick(Tuner::open(&path)?).tune::<Wayward>(&stream, &args(Way::Given, &mut x))?.stored?;
    let stored = fs::read(&path).unwrap();
    let graph = stream.capture(|on| Wayward::launch(on, args(Way::Given, &mut x)))?;
    *EARLIER_GRAPH.lock().unwrap() = Some(graph);
    for way in [Way::OwnStream, Way::OwnThread, Way::Run, Way::OwnGraph, Way::EarlierGraph] {
        stream.write(&mut x, &[10.0])?;
        let tuner = quick(Tuner::open(&path)?);
        tuner.winner::<Wayward>(&stream, &args(way, &mut x))?;
        assert_eq!(stream.download(&x)?, [10.0], "`winner` with {way:?}");
        let refusal = tuner.tune::<Wayward>(&stream, &args(way, &mut x)).unwrap_err().to_string();
        assert!(refusal.contains("the tuner"), "{refusal}");
        assert_eq!(stream.download(&x)?, [10.0], "`tune` with {way:?}");
        Tuner::open(&path)?.launch::<Wayward>(&stream, args(way, &mut x))?;
        assert_eq!(stream.download(&x)?, [11.0], "`launch` with {way:?}");
    }
    assert_eq!(fs::read(&path).unwrap(), stored);
    Ok(())
}

static HOARD: Mutex<Vec<SliceMut<'static, f32>>> = Mutex::new(Vec::new());

/// Keeps its output, which it can as the type ignores the lifetime of the call.
struct Hoarder;

impl Launch for Hoarder {
    type Arguments<'a> = SliceMut<'static, f32>;

    fn enqueue(_stream: &Stream, y: SliceMut<'static, f32>, _variant: Variant) -> Result<()> {
        HOARD.lock().unwrap().push(y);
        Ok(())
    }
}

#[test]
fn an_output_that_an_op_keeps_is_no_second_borrow() -> Result<()> {
    let (stream, tuner) = (stream(), quick(Tuner::in_memory()));
    let original = Box::leak(Box::new(stream.upload(&[10.0])?)).as_slice_mut();
    tuner.tune::<Hoarder>(&stream, &original)?;
    let hoard = std::mem::take(&mut *HOARD.lock().unwrap());
    assert!(hoard.len() > 1);
    for mut kept in hoard {
        let refusals = [
            stream.download(&kept).unwrap_err(),
            tuner.tune::<Sevens>(&stream, &kept).unwrap_err(),
            Sevens::run(kept.reborrow()).unwrap_err(),
            Sevens::launch(&stream, kept).unwrap_err(),
        ];
        assert!(refusals.iter().all(|it| it.to_string().contains(TIED)), "{refusals:?}");
    }
    assert_eq!(stream.download(&original)?, [10.0]);
    Ok(())
}

/// Tunes and launches another op.
struct Nested;

impl Launch for Nested {
    type Arguments<'a> = IncrementArgs<'a>;

    fn enqueue(stream: &Stream, args: IncrementArgs<'_>, _variant: Variant) -> Result<()> {
        let tuner = quick(Tuner::in_memory());
        tuner.tune::<Increment>(stream, &args)?;
        tuner.launch::<Increment>(stream, args)
    }
}

#[test]
fn an_op_may_use_a_tuner_under_run_and_under_a_tuner() -> Result<()> {
    let mut host = [10.0];
    Nested::run_on(&Device::open("cpu-checked")?, IncrementArgs { x: (&mut host).into() })?;
    let stream = Device::open("cpu")?.stream()?;
    let mut x = stream.upload(&host)?;
    let tuner = quick(Tuner::in_memory());
    tuner.tune::<Nested>(&stream, &IncrementArgs { x: x.as_slice_mut() })?;
    assert_eq!(stream.download(&x)?, [11.0]);
    Ok(())
}

#[test]
fn a_stored_winner_can_be_captured() -> Result<()> {
    let ((_folder, path), stream) = (new_file(), stream());
    fs::write(&path, crate::files::version_1(&path)?).unwrap();
    let (tuner, mut y) = (Tuner::open(&path)?, stream.zeros::<f32>(128)?);
    let graph = stream.capture(|on| tuner.launch::<Sevens>(on, y.as_slice_mut()))?;
    assert_eq!(tuner.winner::<Sevens>(&stream, &y.as_slice_mut())?, Some(Choice::Variant(PACKED)));
    assert_eq!(stream.download(&y)?, [0.0; 128]);
    stream.replay(&graph)?;
    assert_eq!(stream.download(&y)?, [7.0; 128]);
    Ok(())
}
