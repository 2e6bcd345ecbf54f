//! Division in a kernel by a number that is known at its launch.

/// An argument from which C++'s `tilekit::Divisor::of` divides numbers below 2³¹ by `value`, with a
/// multiplication. A `value` of 0 counts as 1, and one past 2³¹ as that.
///
/// ```
/// let [value, multiplier, shift] = tilekit::divisor(7).map(u64::from);
/// assert_eq!((value, (2 * 100 * multiplier) >> 32 >> shift), (7, 14));
/// ```
pub fn divisor(value: usize) -> [u32; 3] {
    let value = value.clamp(1, 1 << 31) as u64;
    let shift = value.next_power_of_two().ilog2();
    [value as u32, (1u64 << (31 + shift)).div_ceil(value) as u32, shift]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_divisor_is_exact_below_2_to_the_31() {
        let top = (1u64 << 31) - 1;
        for value in (1..300).chain([641, 65_537, 6_700_417, (1 << 30) - 1, (1 << 30) + 1, top]) {
            let [_, multiplier, shift] = super::divisor(value as usize).map(u64::from);
            let last = top / value * value;
            for n in [0, value - 1, value, last - 1, last, top] {
                assert_eq!((2 * n * multiplier) >> 32 >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
