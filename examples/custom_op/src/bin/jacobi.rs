//! 1,000 steps of Jacobi's method, launch by launch and as a graph.
//!
//! `cargo run --release -p custom_op --bin jacobi`

use std::time::Instant;

use custom_op::jacobi::{Jacobi, STEPS_PER_ROUND};
use tilekit::prelude::*;

const SIDE: usize = 128;
const STEPS: usize = 1000;

fn main() -> Result<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    println!("A plate of {SIDE} x {SIDE} with one hot edge, on {device}");
    let mut plate = vec![0.0; SIDE * SIDE];
    plate[..SIDE].fill(100.0);

    for as_graph in [false, true] {
        let mut solver = Jacobi::new(&stream, [SIDE; 2], &plate)?;
        if as_graph {
            solver.capture(&stream)?;
        }
        // The first round loads the kernels, so it is not timed.
        let mut residuals = vec![solver.round(&stream)?];
        let (free, start) = (device.free_memory()?, Instant::now());
        while residuals.len() < STEPS / STEPS_PER_ROUND {
            residuals.push(solver.round(&stream)?);
        }
        let step = start.elapsed() / (STEPS - STEPS_PER_ROUND) as u32;
        let taken = free.saturating_sub(device.free_memory()?);
        let way = if as_graph { "As a graph" } else { "Launch by launch" };
        println!("\n{way}: {step:.1?} a step; free memory fell by {taken} bytes");
        println!("The residual every {STEPS_PER_ROUND} steps: {residuals:.4?}");
    }
    Ok(())
}
