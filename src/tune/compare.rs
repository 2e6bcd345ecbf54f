//! Whether a candidate's output is the default's, but for the order of its sums.

use std::any::TypeId;

use half::{bf16, f16};

use crate::element::Float;
use crate::error::{Error, Result};

/// The bytes of one output.
pub struct Output {
    pub bytes: Vec<u8>,
    pub element_type: TypeId,
}

impl Output {
    /// Says how `self` differs from `expected`, if by more than `tolerance` or the type's own.
    pub fn difference(&self, expected: &Self, tolerance: Option<f64>) -> Result<Option<String>> {
        let (found, wanted) = (&self.bytes[..], &expected.bytes[..]);
        let is = |other| self.element_type == other;
        match () {
            _ if found == wanted => Ok(None),
            _ if is(TypeId::of::<f64>()) => {
                floats::<f64>(found, wanted, tolerance.unwrap_or(1e-10))
            }
            _ if is(TypeId::of::<f32>()) => floats::<f32>(found, wanted, tolerance.unwrap_or(1e-4)),
            _ if is(TypeId::of::<f16>()) => floats::<f16>(found, wanted, tolerance.unwrap_or(2e-3)),
            _ if is(TypeId::of::<bf16>()) => {
                floats::<bf16>(found, wanted, tolerance.unwrap_or(2e-2))
            }
            _ => {
                let byte = found.iter().zip(wanted).position(|(found, wanted)| found != wanted);
                Ok(byte.map(|byte| format!("byte {byte} is {}, not {}", found[byte], wanted[byte])))
            }
        }
    }
}

fn floats<T: Float>(found: &[u8], wanted: &[u8], tolerance: f64) -> Result<Option<String>> {
    let values = |bytes| {
        let widen = |bytes| bytemuck::pod_read_unaligned::<T>(bytes).to_f64().unwrap_or(f64::NAN);
        <[u8]>::chunks_exact(bytes, size_of::<T>()).map(widen)
    };
    // A sum that cancels has the error of its terms, for which the typical element stands. A mean
    // would let one huge element excuse every other.
    let (mut sizes, len) = (Vec::new(), wanted.len() / size_of::<T>());
    let bytes = len as u128 * size_of::<f64>() as u128;
    sizes.try_reserve_exact(len).map_err(|error| Error::host_is_full(bytes, error))?;
    sizes.extend(values(wanted).map(f64::abs).filter(|size| size.is_finite()));
    let middle = sizes.len() / 2;
    let typical = match sizes.is_empty() {
        true => 0.0,
        false => *sizes.select_nth_unstable_by(middle, f64::total_cmp).1,
    };
    let agree = |found: f64, wanted: f64| match wanted.is_finite() {
        true => (found - wanted).abs() <= tolerance * (wanted.abs() + typical),
        false => found == wanted || (found.is_nan() && wanted.is_nan()),
    };
    let mut pairs = values(found).zip(values(wanted)).enumerate();
    let first = pairs.find(|(_, (found, wanted))| !agree(*found, *wanted));
    Ok(first.map(|(index, (found, wanted))| format!("element {index} is {found}, not {wanted}")))
}
