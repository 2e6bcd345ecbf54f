//! The head sizes that kernels are built for.

/// The widest head whose values are not its keys.
pub const MAX_WIDTH: usize = 256;
/// Keys of these two widths have `ROTARY_WIDTH` more columns than their values, as with MLA.
pub const UNEVEN_WIDTH: usize = 192;
pub const LATENT_WIDTH: usize = 576;
pub const ROTARY_WIDTH: usize = 64;

/// The widest keys and values that a kernel of this width takes.
pub fn capacity(width: usize) -> [usize; 2] {
    [width, if matches!(width, UNEVEN_WIDTH | LATENT_WIDTH) { width - ROTARY_WIDTH } else { width }]
}

/// The narrowest kernel for keys and values of these widths, which have been checked.
pub fn narrowest<T>([keys, values]: [usize; 2]) -> usize {
    let is_uneven =
        size_of::<T>() == 2 && keys <= UNEVEN_WIDTH && values <= capacity(UNEVEN_WIDTH)[1];
    match keys.max(values).next_power_of_two() {
        MAX_WIDTH if is_uneven => UNEVEN_WIDTH,
        width @ ..=MAX_WIDTH => width.max(32),
        _ => LATENT_WIDTH,
    }
}
