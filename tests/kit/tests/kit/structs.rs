//! A user's structs as elements.

use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable, KernelArgs)]
#[repr(C)]
struct Particle {
    place: [f32; 2],
    id: u32,
}

fn copied(values: Values<Particle>, expected: impl Fn(Particle) -> Expected<Particle>) {
    unchecked().check(lengths(1..=20), |case, len| {
        let x = case.input("x", packed([len]), values.clone());
        let y = case.output("y", packed([len]), |at| expected(x[at]));
        case.submit(|stream, on| stream.copy(on.slice_mut(&y), on.slice(&x)))
    });
}

#[test]
fn each_field_is_compared() {
    copied(Values::any(), Expected::exactly);
    let wrong = |it: Particle| Expected::exactly(Particle { id: it.id ^ 1, ..it });
    assert_reports(|| copied(Values::any(), wrong), &["Particle { place: [", "case: 1\n"]);
}

#[test]
fn each_field_has_its_own_range_and_tolerance() {
    let values = || {
        Values::made(|next| Particle {
            place: [1.0 + next() as f32, 0.5],
            id: (next() * 9.0) as u32,
        })
    };
    let scaled = |factor: f64| {
        move |it: Particle| {
            let x = Real::from(it.place[0]) * Real::from(factor);
            Expected::fields([x, Real::from(0.5), Real::from(f64::from(it.id))])
        }
    };
    copied(values(), scaled(1.0 + 1e-9));
    assert_reports(|| copied(values(), scaled(1.001)), &["± Particle"]);
}
