//! The contents of a family: every key, value and timestamp is a cheap function of the row number.

use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use super::family::{ColumnFamilySpec, Values};
use crate::protocol::thrift::generated::ConsistencyLevel;

/// A moment in 2023, in microseconds: before any write that is stamped by the clock.
const FIRST_TIMESTAMP: i64 = 1_700_000_000_000_000;
const HEX_VALUE_BYTES: usize = 34;
const MAX_SCORE: usize = 1000;
const ALPHANUMERIC: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MEBIBYTE: usize = 1 << 20;

/// A family at a given scale. A column is known by its position in the comparator's order.
pub struct DataSet {
    pub family: ColumnFamilySpec,
    pub rows: u64,
    pub names: Vec<Vec<u8>>,
    /// What its Thrift calls ask for.
    pub level: ConsistencyLevel,
    copy_names: Vec<String>,
    decimals: Vec<String>,
    /// Each large value is a different window on these bytes.
    noise: Vec<u8>,
}

impl DataSet {
    pub fn new(family: &ColumnFamilySpec, scale: f64) -> Self {
        let noise_bytes = if family.values == Values::Mebibyte { 2 * MEBIBYTE } else { 0 };
        Self {
            family: *family,
            rows: (family.rows as f64 * scale).ceil() as u64,
            names: family.names.sorted(family.columns),
            level: ConsistencyLevel::ONE,
            decimals: (0..MAX_SCORE).map(|number| number.to_string()).collect(),
            copy_names: family.copy_names(),
            noise: (0..noise_bytes).map(|index| ALPHANUMERIC[seed(0, index) as usize % ALPHANUMERIC.len()]).collect(),
        }
    }

    pub fn replicated(self, replicas: u8) -> Self {
        Self { level: if replicas > 1 { ConsistencyLevel::QUORUM } else { ConsistencyLevel::ONE }, ..self }
    }

    pub fn family_name(&self, row: u64) -> &str {
        &self.copy_names[row as usize % self.copy_names.len()]
    }

    /// The rows whose first column has the same value as in this one.
    pub fn rows_indexed_with(&self, row: u64) -> Range<u64> {
        let Values::Indexed { rows_per_value } = self.family.values else { return row..row + 1 };
        let first = row - row % rows_per_value;
        first..self.rows.min(first + rows_per_value)
    }

    /// Lends out a value. As a closure, `consume` is compiled for each kind's own length.
    #[inline(always)]
    pub fn with_value<T>(&self, row: u64, column: usize, consume: impl FnOnce(&[u8]) -> T) -> T {
        match self.family.values {
            Values::Hex => consume(&hex_value(seed(row, column))),
            Values::RepeatedHex => consume(&hex_value(seed(row, 0))),
            Values::Scores => consume(match self.names[column].strip_prefix(b"MapID_") {
                Some(number) => number,
                None => self.decimals[seed(row, column) as usize % MAX_SCORE].as_bytes(),
            }),
            Values::Indexed { rows_per_value } => {
                consume(&hex_value(seed(if column == 0 { row / rows_per_value } else { row }, column)))
            }
            Values::Mebibyte => consume(&self.noise[seed(row, column) as usize % MEBIBYTE..][..MEBIBYTE]),
            Values::Counter => unreachable!("counters are only added to"),
        }
    }
}

/// The timestamp of a row's first write. Rows numbered by the clock carry their own.
pub fn timestamp(row: u64) -> i64 {
    let row = row.cast_signed();
    if row < FIRST_TIMESTAMP { FIRST_TIMESTAMP + row * 37 } else { row }
}

pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// A row's number in hex: eight digits if they suffice, or else sixteen.
pub struct HexKey {
    digits: [u8; 16],
    start: usize,
}

impl HexKey {
    #[inline]
    pub fn from_row(row: u64) -> Self {
        let digits = |half: u32| {
            let mut spread = u64::from(half);
            spread = (spread | spread << 16) & 0x0000_ffff_0000_ffff;
            spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
            u128::from(hex_digits(spread | spread << 4))
        };
        let high = (row >> 32) as u32;
        Self { digits: (digits(high) << 64 | digits(row as u32)).to_be_bytes(), start: if high == 0 { 8 } else { 0 } }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.digits[self.start..]
    }

    /// The row that has exactly this key.
    pub fn row(key: &[u8]) -> Option<u64> {
        let row = u64::from_str_radix(str::from_utf8(key).ok()?, 16).ok()?;
        (Self::from_row(row).bytes() == key).then_some(row)
    }
}

#[inline]
fn seed(row: u64, column: usize) -> u64 {
    mix(row.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(column as u64 + 1))
}

/// Scrambles a number by folding a wide product.
#[inline]
fn mix(number: u64) -> u64 {
    let product = u128::from(number ^ 0x2d35_8dcc_aa6c_78a5) * u128::from(number ^ 0x8bb8_4b93_962e_acc9);
    (product >> 64) as u64 ^ product as u64
}

#[inline(always)]
fn hex_value(seed: u64) -> [u8; HEX_VALUE_BYTES] {
    let (first, second) = (mix(seed), mix(seed.wrapping_add(1)));
    let mut value = [0; HEX_VALUE_BYTES];
    for (chunk, bits) in value.chunks_mut(8).zip([first, first >> 4, second, second >> 4, seed]) {
        chunk.copy_from_slice(&hex_digits(bits).to_le_bytes()[..chunk.len()]);
    }
    value
}

/// Turns the low half of each of eight bytes into its hex digit, all at once.
#[inline]
fn hex_digits(bits: u64) -> u64 {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let nibbles = bits & (0x0f * EACH_BYTE);
    let letters = ((nibbles + 6 * EACH_BYTE) >> 4) & EACH_BYTE;
    nibbles + u64::from(b'0') * EACH_BYTE + letters * u64::from(b'a' - b'0' - 10)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_key_is_its_row_in_hex() {
        assert_eq!(HexKey::from_row(0x9af).bytes(), b"000009af");
        assert_eq!(HexKey::from_row(0x0123_4567_89ab_cdef).bytes(), b"0123456789abcdef");
        assert_eq!(HexKey::row(b"000009af"), Some(0x9af));
        assert_eq!(HexKey::row(b"9af"), None);
    }

    #[test]
    fn hex_values_do_not_repeat() {
        let table = DataSet::new(&ColumnFamilySpec::new("Rows", 1000, 5), 1.0);
        let values: HashSet<_> = (0..5000).map(|n| table.with_value(n / 5, n as usize % 5, <[u8]>::to_vec)).collect();
        assert_eq!(values.len(), 5000);
        assert!(values.iter().all(|value| value.len() == 34 && value.iter().all(u8::is_ascii_hexdigit)));
    }
}
