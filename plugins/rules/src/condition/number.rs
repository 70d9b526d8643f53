//! Decimal numbers of any size, compared without rounding or arithmetic.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Answer;
use crate::policy::MAX_COUNT;

/// The value is `sign` × 0.`digits` × 10^`exponent`.
pub struct Number<'a> {
    sign: i8,
    /// Without leading or trailing zeros.
    digits: Cow<'a, str>,
    exponent: i128,
}

impl<'a> Number<'a> {
    /// Reads JSON's spelling of a number.
    pub fn parse(text: &'a str) -> Option<Self> {
        let all_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let padded = whole.len() > 1 && whole.starts_with('0');
        let magnitude = power.strip_prefix(['+', '-']).unwrap_or(power);
        if padded || ![whole, fraction, magnitude].into_iter().all(all_digits) {
            return None;
        }
        // An exponent beyond 64 bits still lies beyond every bound that anyone writes.
        let power =
            power.parse().unwrap_or(if power.starts_with('-') { i64::MIN } else { i64::MAX });

        let fraction = fraction.trim_end_matches('0');
        let (digits, point) = if whole == "0" {
            let digits = fraction.trim_start_matches('0');
            (digits.into(), digits.len() as i128 - fraction.len() as i128)
        } else if fraction.is_empty() {
            (whole.trim_end_matches('0').into(), whole.len() as i128)
        } else {
            (Cow::from([whole, fraction].concat()), whole.len() as i128)
        };
        Some(if digits.is_empty() {
            Self { sign: 0, digits, exponent: 0 }
        } else {
            Self { sign, digits, exponent: point + i128::from(power) }
        })
    }

    pub fn into_owned(self) -> Number<'static> {
        Number { sign: self.sign, digits: self.digits.into_owned().into(), exponent: self.exponent }
    }

    /// Most servers round a fraction to a double, so for a fraction the rounded comparison has
    /// to agree with the exact one.
    pub fn compare(&self, bound: &Number, accepts: fn(Ordering) -> bool) -> Answer {
        let exact = self.exact_order(bound);
        let is_exact = self.is_whole() || (self.survives_rounding() && bound.survives_rounding());
        let rounds_to_bound = !is_exact && self.rounded() == bound.rounded();
        Answer::agreed(
            accepts(exact),
            accepts(if rounds_to_bound { Ordering::Equal } else { exact }),
        )
    }

    /// The number as an amount for a counter, or what is wrong with it.
    pub fn count(&self) -> Result<u64, &'static str> {
        if self.sign == 0 {
            return Ok(0);
        } else if self.sign < 0 {
            return Err("is negative");
        } else if !self.is_whole() {
            return Err("is not a whole number");
        }
        u32::try_from(self.exponent - self.digits.len() as i128)
            .ok()
            .and_then(|zeros| 10_u64.checked_pow(zeros)?.checked_mul(self.digits.parse().ok()?))
            .filter(|count| *count <= MAX_COUNT)
            .ok_or("is too large")
    }

    fn is_whole(&self) -> bool {
        self.exponent >= self.digits.len() as i128
    }

    /// Two such numbers that differ are different doubles too.
    fn survives_rounding(&self) -> bool {
        self.digits.len() <= f64::DIGITS as usize
            && self.exponent.abs() < i128::from(-f64::MIN_10_EXP)
    }

    fn exact_order(&self, other: &Number) -> Ordering {
        let size = (self.exponent, &*self.digits).cmp(&(other.exponent, &*other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }

    fn rounded(&self) -> Option<f64> {
        let size: f64 = format!("0.{}0e{}", self.digits, self.exponent).parse().ok()?;
        Some(size * f64::from(self.sign))
    }
}
