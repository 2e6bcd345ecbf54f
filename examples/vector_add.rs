//! Adds two vectors on the best device, checks every element, and prints the rate.
//!
//! `cargo run --release --example vector_add [COUNT...]`

use std::error::Error;
use std::process::ExitCode;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::timing::Timer;

const USAGE: &str =
    "usage: vector_add [COUNT...], where each is a number of elements, such as 1024";

/// Two inputs and the output.
const BYTES_PER_ELEMENT: usize = 3 * size_of::<f32>();

/// Elements that the host holds at a time, so that only the device's memory limits the count.
const CHUNK: usize = 1 << 24;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut counts = Vec::new();
    for argument in std::env::args_os().skip(1) {
        let text = argument.to_string_lossy();
        if text == "--help" || text == "-h" {
            println!("{USAGE}");
            return Ok(());
        }
        let count = text.replace('_', "").parse::<usize>();
        counts.push(count.map_err(|why| format!("`{text}` is not a count: {why}\n{USAGE}"))?);
    }

    let selection = Device::select()?;
    println!("Using {selection}");
    let device = selection.device;
    let room = device.free_memory()? / BYTES_PER_ELEMENT;
    if counts.is_empty() {
        counts = vec![1024, 10_000, large_count(device.info()).min(room / 4)];
    }
    if let Some(count) = counts.iter().find(|&&count| count > room) {
        return Err(format!("{count} elements do not fit: {device} has room for {room}").into());
    }

    let stream = device.stream()?;
    counts.into_iter().try_for_each(|count| add(&stream, count))
}

/// Enough elements to be bound by memory, and few enough to take a moment.
fn large_count(device: &DeviceInfo) -> usize {
    match device.platform {
        _ if device.checked => 1 << 16,
        Platform::Cpu => 1 << 24,
        _ => 1 << 27,
    }
}

/// The two inputs at an index. The moduli are primes, so a misplaced element shows.
fn inputs(index: usize) -> (f32, f32) {
    ((index % 1_000_003) as f32 + 1.0, (index % 65_537) as f32 * 0.25)
}

fn add(stream: &Stream, count: usize) -> Result<(), Box<dyn Error>> {
    let chunks = || (0..count).step_by(CHUNK).map(|start| start..count.min(start + CHUNK));
    let (mut a, mut b) = (stream.scratch::<f32>(count)?, stream.scratch::<f32>(count)?);
    let mut c = stream.zeros::<f32>(count)?;
    for range in chunks() {
        let (host_a, host_b): (Vec<_>, Vec<_>) = range.clone().map(inputs).unzip();
        stream.write(a.slice_mut(range.clone())?, &host_a)?;
        stream.write(b.slice_mut(range)?, &host_b)?;
    }

    let timing = Timer::new()
        .time(stream, || VectorAdd::launch(stream, VectorAddArgs::new(&a, &b, &mut c)))?;

    for range in chunks() {
        for (index, sum) in range.clone().zip(stream.download(c.slice(range)?)?) {
            let (a, b) = inputs(index);
            if sum != a + b {
                return Err(format!("element {index} is {sum}, not {a} + {b}").into());
            }
        }
    }
    let time = timing.median();
    let rate = (count * BYTES_PER_ELEMENT) as f64 / time.as_nanos().max(1) as f64;
    println!("{count:>12} elements, all correct: {time:>9.1?}, {rate:>7.1} GB/s");
    Ok(())
}
