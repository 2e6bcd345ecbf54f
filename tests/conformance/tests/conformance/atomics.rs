use conformance_tests::Group;

use crate::probe::{Outcome, Probe};

/// What the eight cells of one integer type start as: add, sub, min, max, and, or, xor, swap.
const START: [u64; 8] = [5, 5, u64::MAX >> 1, 0, u64::MAX, 0, 5, 5];

/// What they end as. A narrow type leaves the upper half of its cell alone.
macro_rules! model {
    ($T:ty, $inputs:expr) => {{
        let rare_bit = |value: $T| match value % 16 {
            0 => (1 as $T) << ((value as u64 >> 8) % u64::from(<$T>::BITS)),
            _ => 0,
        };
        let steps: [&dyn Fn($T, $T) -> $T; 8] = [
            &<$T>::wrapping_add,
            &<$T>::wrapping_sub,
            &Ord::min,
            &Ord::max,
            &|cell, value| cell & !rare_bit(value),
            &|cell, value| cell | rare_bit(value),
            &|cell, value| cell ^ value,
            &|cell, value| cell ^ value,
        ];
        let used = u64::MAX >> (64 - <$T>::BITS);
        std::array::from_fn::<u64, 8, _>(|cell| {
            let values = $inputs.iter().map(|&input| input as $T);
            values.fold(START[cell] as $T, steps[cell]) as u64 & used | START[cell] & !used
        })
    }};
}

fn check(mut probe: Probe) {
    probe.cells[..40].copy_from_slice(&START.repeat(5));
    let (inputs, threads) = (&probe.inputs, probe.inputs.len());
    let unsigned = model!(u64, inputs);
    let integers =
        [model!(i32, inputs), model!(u32, inputs), model!(i64, inputs), unsigned, unsigned];
    probe.check(|out| {
        assert_eq!(out.cells[..40].as_chunks().0, integers, "on {}", out.device);

        // The values returned, with the one left in the cell, are each number once.
        let take_turns = |out: &mut Outcome, call: &str, cell: usize| {
            let last = out.cells[cell];
            let (mut seen, last) = if call.contains("<float>") {
                (out.values(call), f32::from_bits(last as u32).into())
            } else if call.contains("<double>") {
                (out.values(call), f64::from_bits(last))
            } else {
                (out.values::<u32>(call).into_iter().map(f64::from).collect(), last as f64)
            };
            seen.push(last);
            seen.sort_by(f64::total_cmp);
            let each_once: Vec<_> = (0..=threads).map(|turn| turn as f64).collect();
            assert_eq!(seen, each_once, "`{call}` on {}", out.device);
        };
        take_turns(out, "atomicAdd(next_cell<int>(cells), 1)", 40);
        take_turns(out, "atomicAdd(next_cell<float>(cells), 1.0f)", 41);
        take_turns(out, "atomicAdd(next_cell<double>(cells), 1.0)", 42);
        take_turns(out, "atomicExch(next_cell<int>(cells), id + 1)", 43);
        take_turns(out, "atomicExch(next_cell<float>(cells), id + 1.0f)", 44);
        take_turns(out, "atomicExch(next_cell<uint64_t>(cells), uint64_t(id + 1))", 45);
        let wrapped = threads as u64 % 7;
        assert_eq!(out.cells[46..48], [wrapped, 7 - wrapped], "on {}", out.device);
    });
}

#[test]
fn atomics_on_global_memory() {
    check(Probe::line(Group::GlobalAtomics, 4, 96));
}

#[test]
fn atomics_on_shared_memory() {
    check(Probe::line(Group::SharedAtomics, 1, 256));
}
