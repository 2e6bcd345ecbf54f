use custom_op::jacobi::{Jacobi, STEPS_PER_ROUND};
use tilekit::prelude::*;

const ROWS: usize = 19;
const COLS: usize = 37;

/// One step, and its largest change.
fn step(plate: &mut [f64]) -> f64 {
    let (old, mut change) = (plate.to_vec(), 0.0f64);
    for at in (1..ROWS - 1).flat_map(|row| (1..COLS - 1).map(move |col| row * COLS + col)) {
        plate[at] = (old[at - COLS] + old[at + COLS] + old[at - 1] + old[at + 1]) / 4.0;
        change = change.max((plate[at] - old[at]).abs());
    }
    change
}

#[test]
fn a_thousand_steps_match_the_reference_and_a_graph_gives_the_same_bits() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let start: Vec<f32> = (0..ROWS * COLS).map(|at| if at < COLS { 1.0 } else { 0.0 }).collect();
    let mut expected: Vec<f64> = start.iter().copied().map(f64::from).collect();
    let mut plain = Jacobi::new(&stream, [ROWS, COLS], &start)?;
    let mut graph = Jacobi::new(&stream, [ROWS, COLS], &start)?;
    graph.capture(&stream)?;
    for round in 1..=1000 / STEPS_PER_ROUND {
        let change = (0..STEPS_PER_ROUND).fold(0.0, |_, _| step(&mut expected));
        let residual = plain.round(&stream)?;
        assert_eq!(graph.round(&stream)?, residual);
        // A step averages, so it passes errors on undiminished at worst, and adds one rounding.
        let tolerance = (round * STEPS_PER_ROUND) as f64 * f64::from(f32::EPSILON);
        assert!((f64::from(residual) - change).abs() < 1e-6, "{residual} is not {change}");
        let plate = plain.plate(&stream)?;
        assert_eq!(graph.plate(&stream)?, plate);
        assert!(plate.iter().zip(&expected).all(|(&a, b)| (f64::from(a) - b).abs() < tolerance));
    }
    Ok(())
}
