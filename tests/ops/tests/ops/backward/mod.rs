//! The ops of training. Each reference is itself held to finite differences of its forward formula.

mod activation;
mod adamw;
mod attention;
mod cross_entropy;
mod dropout;
mod embedding;
mod norm;
mod softmax;

use tilekit::testing::*;

/// Numbers between -1 and 1 with no pattern.
pub fn scattered(len: usize, seed: f64) -> Vec<f64> {
    (0..len).map(|i| ((i as f64 + seed) * 12.9898).sin()).collect()
}

pub fn reals(values: &[f64]) -> Vec<Real> {
    values.iter().map(|&value| value.into()).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
pub fn assert_is_gradient(gradient: &[Real], x: &[f64], loss: impl Fn(&[f64]) -> f64) {
    assert_eq!(gradient.len(), x.len());
    assert!(gradient.iter().any(|it| it.value().abs() > 1e-3));
    for (i, given) in gradient.iter().enumerate() {
        let moved = |by: f64| loss(&[&x[..i], &[x[i] + by], &x[i + 1..]].concat());
        let slope = (moved(1e-5) - moved(-1e-5)) / 2e-5;
        assert!((slope - given.value()).abs() < 1e-7, "at {i}: {slope} and {}", given.value());
    }
}

#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32]) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-6);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
