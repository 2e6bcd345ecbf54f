//! From what size is a GPU faster than the CPU? Times an add on both, with and without transfers.
//!
//! `cargo run --release --example crossover`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::timing::Timing;

const COUNTS: [usize; 9] =
    [1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000];

/// Each way of adding, and its mark in the picture.
const WAYS: [(&str, char); 3] = [("CPU", 'c'), ("GPU", 'g'), ("GPU with transfers", 't')];

const COLUMNS_PER_DECADE: f64 = 12.0;

fn main() -> ExitCode {
    compare().inspect_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
}

fn compare() -> Result<()> {
    let (cpu, selection) = (Device::open("cpu")?, Device::select()?);
    println!("Using {selection}");
    let gpu = Some(&selection.device).filter(|it| it.info().platform != Platform::Cpu);
    let ways = &WAYS[..if gpu.is_some() { 3 } else { 1 }];

    let heading: String = ways.iter().map(|(name, _)| format!("{name:>20}")).collect();
    println!("\n{:>10}{heading}", "elements");
    let mut rows = Vec::new();
    for count in COUNTS {
        let mut times = vec![from_the_host(&cpu, count)?];
        if let Some(gpu) = gpu {
            times.extend([resident(gpu, count)?, from_the_host(gpu, count)?]);
        }
        let cells: String = times.iter().map(|time| format!("{time:>20.1?}")).collect();
        println!("{count:>10}{cells}");
        rows.push(times);
    }
    draw(&rows, ways);

    for (way, (name, _)) in ways.iter().enumerate().skip(1) {
        let wins = rows.iter().rev().take_while(|times| times[way] < times[0]).count();
        match COUNTS.get(COUNTS.len() - wins) {
            Some(count) => println!("The {name} wins from {count} elements."),
            None => println!("The {name} does not win at {} elements.", COUNTS[COUNTS.len() - 1]),
        }
    }
    if gpu.is_none() {
        println!("There is no GPU to compare the CPU with.");
    }
    Ok(())
}

/// By the host's clock, up to the end of the wait: that is what a caller sees.
fn median(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut sample = || {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let samples = (0..24).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    Ok(Timing::from_samples(samples.into_iter().skip(3))?.median())
}

/// The data is in the device's memory already, and stays there.
fn resident(device: &Device, count: usize) -> Result<Duration> {
    let stream = device.stream()?;
    let (a, b) = (stream.upload(&vec![1.0f32; count])?, stream.upload(&vec![2.0; count])?);
    let mut c = stream.zeros(count)?;
    let time = median(|| {
        VectorAdd::launch(&stream, VectorAddArgs::new(&a, &b, &mut c))?;
        stream.synchronize()
    })?;
    assert!(stream.download(&c)?.iter().all(|&sum| sum == 3.0));
    Ok(time)
}

/// The data starts and ends in the host's memory.
fn from_the_host(device: &Device, count: usize) -> Result<Duration> {
    let (a, b, mut c) = (vec![1.0f32; count], vec![2.0; count], vec![0.0; count]);
    let time = median(|| VectorAdd::run_on(device, VectorAddArgs::new(&a, &b, &mut c)))?;
    assert!(c.iter().all(|&sum| sum == 3.0));
    Ok(time)
}

/// A line for each count, with a mark for each way on a logarithmic axis of time.
fn draw(rows: &[Vec<Duration>], ways: &[(&str, char)]) {
    let decades = ["0.1 µs", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms"];
    let width = (decades.len() - 1) * COLUMNS_PER_DECADE as usize + 1;
    println!();
    for (count, times) in COUNTS.iter().zip(rows) {
        let tick = |column| if column % COLUMNS_PER_DECADE as usize == 0 { '|' } else { ' ' };
        let mut line: Vec<_> = (0..width).map(tick).collect();
        for (time, (_, mark)) in times.iter().zip(ways) {
            let column = (time.as_secs_f64() / 1e-7).log10() * COLUMNS_PER_DECADE;
            let cell = &mut line[(column.round() as usize).min(width - 1)];
            *cell = if cell.is_alphabetic() { '*' } else { *mark };
        }
        println!("{count:>10} {}", String::from_iter(line));
    }
    let axis: String = decades.iter().map(|label| format!("{label:<12}")).collect();
    let legend: Vec<_> = ways.iter().map(|(name, mark)| format!("{mark} {name}")).collect();
    println!("{:>10} {}\n{:>10} {}, * several\n", "", axis.trim_end(), "", legend.join(", "));
}
