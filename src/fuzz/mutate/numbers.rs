//! One number of each telling class.

use fastrand::Rng;

use super::Change;
use crate::model::Precision;

pub(super) fn integer(old: i128, change: Change, rng: &mut Rng) -> Option<i128> {
    Some(match change {
        Change::Ordinary if rng.bool() => old.saturating_add(rng.choice([-1, 1, 1, 2])?),
        Change::Ordinary => rng.i128(1..=6),
        Change::Negative => -rng.choice([1, 1, 2, 3, 36, 1000])?,
        Change::Zero => 0,
        Change::Large => rng.choice([9, 17, 64, 257, 1000, 100_000])?,
        Change::Boundary => {
            let edge: i128 = 1 << rng.choice([31, 31, 32, 62, 63, 63])?;
            let near = if rng.u8(..3) == 0 { -edge - rng.i128(0..=1) } else { edge - rng.i128(0..=1) };
            near.clamp(i64::MIN.into(), i64::MAX.into())
        }
        Change::Scrambled => {
            let change = rng.choice([
                Change::Ordinary,
                Change::Negative,
                Change::Zero,
                Change::Zero,
                Change::Boundary,
                Change::Scrambled,
            ])?;
            return if change == Change::Scrambled { Some(old) } else { integer(old, change, rng) };
        }
        _ => return None,
    })
}

pub(super) fn float(change: Change, limits: Precision, rng: &mut Rng) -> Option<f64> {
    let sign = if rng.bool() { 1.0 } else { -1.0 };
    let hundredths = |rng: &mut Rng, most: i32| f64::from(rng.i32(1..=most)) / 100.0;
    Some(match change {
        Change::Ordinary if rng.bool() => hundredths(rng, 99),
        Change::Ordinary => sign * hundredths(rng, 400),
        Change::Negative => -hundredths(rng, 400),
        Change::Zero => rng.choice([0.0, 0.0, 0.0, -0.0, 1.0, -1.0])?,
        Change::Large => sign * rng.choice([20.0, 90.0, 120.0, 800.0, 3e4])?,
        Change::Nan => f64::NAN,
        Change::Infinite => sign * f64::INFINITY,
        Change::Subnormal => sign * limits.tiny * rng.choice([0.01, 0.5, 4.0])?,
        Change::NearOverflow => {
            sign * rng.choice([0.99 * limits.largest, 0.4 * limits.largest, 2.0 * limits.largest.sqrt()])?
        }
        Change::Boundary => (integer(0, change, rng)? as f64).clamp(-limits.largest, limits.largest),
        _ => return None,
    })
}
