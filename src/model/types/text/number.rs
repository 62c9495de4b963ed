//! Numbers as Java spells them.

use std::fmt::{Debug, LowerExp};
use std::str::FromStr;

use num_bigint::{BigInt, Sign};

/// Past this, a decimal is written with an exponent: five stored bytes could otherwise ask for two billion zeros.
const MAX_PLAIN_SCALE: u32 = 1000;
/// More than the longest name has. The time to parse them grows with their square.
const MAX_DIGITS: usize = 160_000;

pub fn integer(text: &str) -> Option<BigInt> {
    // `BigInt` also takes underscores, which Java does not.
    if text.len() > MAX_DIGITS || text.contains('_') { None } else { text.parse().ok() }
}

/// A four-byte scale and then the unscaled integer.
pub fn decimal(text: &str) -> Option<Vec<u8>> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let scale = i32::try_from((fraction.len() as i64).checked_sub(exponent.parse().ok()?)?).ok()?;
    Some([&scale.to_be_bytes()[..], &integer(&format!("{whole}{fraction}"))?.to_signed_bytes_be()].concat())
}

pub fn decimal_text(value: &[u8]) -> Option<String> {
    let (scale, unscaled) = value.split_first_chunk().filter(|(_, unscaled)| !unscaled.is_empty())?;
    let (scale, unscaled) = (i32::from_be_bytes(*scale), BigInt::from_signed_bytes_be(unscaled));
    let decimal_places = scale.unsigned_abs() as usize;
    Some(if scale.unsigned_abs() > MAX_PLAIN_SCALE {
        format!("{unscaled}E{}", -i64::from(scale))
    } else if scale <= 0 {
        format!("{unscaled}{}", "0".repeat(if unscaled == BigInt::ZERO { 0 } else { decimal_places }))
    } else {
        let digits = format!("{:0>1$}", unscaled.magnitude().to_string(), decimal_places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimal_places);
        format!("{}{whole}.{fraction}", if unscaled.sign() == Sign::Minus { "-" } else { "" })
    })
}

/// Java allows a letter after the digits, as in `1.5f`.
pub fn float<F: FromStr>(text: &str) -> Option<F> {
    let text = text.trim();
    text.parse().ok().or_else(|| text.strip_suffix(['d', 'D', 'f', 'F'])?.parse().ok())
}

pub fn float_text<F: Copy + Debug + LowerExp + Into<f64>>(number: F) -> String {
    let size = number.into().abs();
    if size.is_infinite() {
        format!("{number:?}").replace("inf", "Infinity")
    } else if size.is_nan() || size == 0.0 || (1e-3..1e7).contains(&size) {
        format!("{number:?}")
    } else {
        let text = if size.fract() == 0.0 && size < 2_f64.powi(63) {
            let significand_bits = if size_of::<F>() == 4 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
            let sign = if number.into() < 0.0 { "-" } else { "" };
            format!("{sign}{:e}", round_insignificant_digits(size as u64, significand_bits))
        } else {
            format!("{number:e}")
        };
        text.replace('e', if text.contains('.') { "E" } else { ".0E" })
    }
}

/// Java 8 prints the digits of a whole number down to a quarter of the gap between floats, though fewer may identify it.
fn round_insignificant_digits(whole: u64, significand_bits: u32) -> u64 {
    let unit = 10_u64.pow((1_u64 << whole.ilog2().saturating_sub(significand_bits + 1)).ilog10());
    (whole + unit / 2) / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_past_the_limit_is_refused() {
        assert!(integer(&"0".repeat(MAX_DIGITS)).is_some());
        assert!(decimal(&format!("0.{}", "0".repeat(MAX_DIGITS))).is_none());
    }
}
