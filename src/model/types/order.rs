//! Encodes values so that byte order is the comparator's order. The store then needs no types.
//!
//! These encodings are part of the storage format (docs/storage-format.md). Values that compare
//! equal encode alike, and the empty value, which sorts first, encodes as no bytes.

use num_bigint::{BigInt, Sign};

use super::{Type, composite};
use crate::model::ordered::{self, SmallBytes};

/// Where the bytes of a version 1 UUID's time are, from the most significant.
const TIME_BYTES: [usize; 8] = [6, 7, 4, 5, 0, 1, 2, 3];

/// Lengths from here on take four more bytes in an `IntegerType`'s header.
const LONG_INTEGER: usize = 0x7f;

impl Type {
    /// Whether a value is its own encoding.
    #[inline]
    pub fn is_plain(&self) -> bool {
        matches!(
            self,
            Self::Bytes | Self::Ascii | Self::Utf8 | Self::Date | Self::InetAddress | Self::SimpleDate | Self::Time
        )
    }

    /// The encoding of any bytes, or `None` if they are not of this type.
    pub fn sort_key(&self, value: &[u8]) -> Option<SmallBytes> {
        self.validate(value).ok()?;
        let mut encoded = SmallBytes::new();
        self.encode(value, &mut encoded);
        Some(encoded)
    }

    /// Compares the encoding of `value` with `encoded`. Returns `None` if `value` is not of this type.
    #[inline]
    pub fn compare_to_encoded(&self, value: &[u8], encoded: &[u8]) -> Option<std::cmp::Ordering> {
        if self.is_plain() {
            self.validate(value).ok().map(|()| value.cmp(encoded))
        } else {
            self.sort_key(value).map(|sort_key| sort_key[..].cmp(encoded))
        }
    }

    /// Appends the encoding of a valid value. Returns whether [`Self::decode`] gives the same
    /// bytes back; if not, the caller must keep them.
    pub fn encode(&self, value: &[u8], out: &mut SmallBytes) -> bool {
        if value.is_empty() {
            return true;
        }
        let start = out.len();
        match self {
            Self::Integer => return encode_integer(value, out),
            Self::Decimal => {
                encode_decimal(value, out);
                return false;
            }
            Self::Frozen(_) | Self::Tuple(_) | Self::User(_) => {
                self.encode_parts(value, out);
                return false;
            }
            Self::Float | Self::Double => return encode_float(value, out),
            Self::Composite(_) | Self::DynamicComposite(_) => return self.encode_components(value, out),
            Self::Reversed(base) => {
                let exact = base.encode_delimited(value, out);
                invert(&mut out[start..]);
                return exact;
            }
            Self::Uuid | Self::TimeUuid if value[6] >> 4 == 1 => {
                out.extend_from_slice_copy(&TIME_BYTES.map(|index| value[index]));
                out.extend_from_slice_copy(&value[8..]);
            }
            Self::Uuid => {
                out.push(value[6] & 0xf0);
                out.extend_from_slice_copy(value);
            }
            _ => out.extend_from_slice_copy(value),
        }
        self.flip_signs(&mut out[start..]);
        true
    }

    /// As [`Self::encode`], in a form that more bytes can follow.
    pub fn encode_delimited(&self, value: &[u8], out: &mut SmallBytes) -> bool {
        if self.is_plain() {
            ordered::delimit(value, out);
            return true;
        }
        let mut encoded = SmallBytes::new();
        let exact = self.encode(value, &mut encoded);
        ordered::delimit(&encoded, out);
        exact
    }

    /// Appends the value of an encoding for which [`Self::encode`] returned true. Other bytes give
    /// some value, and no panic.
    #[inline(always)]
    pub fn decode(&self, encoded: &[u8], out: &mut SmallBytes) {
        // The usual names of a time series, in one store.
        if let (Self::Long | Self::Timestamp, Ok(bytes)) = (self, encoded.try_into()) {
            out.extend_from_slice_copy(&(i64::from_be_bytes(bytes) ^ i64::MIN).to_be_bytes());
        } else {
            self.decode_any(encoded, out);
        }
    }

    fn decode_any(&self, encoded: &[u8], out: &mut SmallBytes) {
        let Some(&first) = encoded.first() else { return };
        let start = out.len();
        match self {
            Self::Integer => out.extend_from_slice_copy(
                encoded.get(if matches!(first, 0 | 0xff) { 5 } else { 1 }..).unwrap_or_default(),
            ),
            Self::Float | Self::Double => {
                out.extend_from_slice_copy(encoded);
                if first & 0x80 == 0 { invert(&mut out[start..]) } else { out[start] ^= 0x80 }
            }
            Self::Composite(parts) => decode_components(parts, encoded, out),
            Self::Reversed(base) => {
                let inverted: SmallBytes = encoded.iter().map(|byte| !byte).collect();
                base.decode(&ordered::undelimit(&inverted).0, out);
            }
            Self::Uuid if first >> 4 != 1 => out.extend_from_slice_copy(&encoded[1..]),
            Self::Uuid | Self::TimeUuid => {
                let encoded: [u8; 16] = ordered::padded(encoded);
                let mut value = encoded;
                for (index, byte) in TIME_BYTES.into_iter().zip(encoded) {
                    value[index] = byte;
                }
                out.extend_from_slice_copy(&value);
            }
            _ => out.extend_from_slice_copy(encoded),
        }
        self.flip_signs(&mut out[start..]);
    }

    /// Turns the parts that Java compares as signed into unsigned ones, or back.
    #[inline]
    fn flip_signs(&self, bytes: &mut [u8]) {
        match self {
            Self::Boolean | Self::Int8 | Self::Int16 | Self::Int32 | Self::Long | Self::Counter | Self::Timestamp => {
                bytes[0] ^= 0x80
            }
            Self::LexicalUuid => bytes.iter_mut().step_by(8).for_each(|byte| *byte ^= 0x80),
            Self::TimeUuid => bytes[8..].iter_mut().for_each(|byte| *byte ^= 0x80),
            _ => {}
        }
    }

    fn encode_components(&self, value: &[u8], out: &mut SmallBytes) -> bool {
        let dynamic = matches!(self, Self::DynamicComposite(_));
        let (mut exact, start) = (!dynamic, out.len());
        for component in self.components(value).map_while(Result::ok) {
            if dynamic {
                // Components of different types order by class name.
                component.data_type.encode_class(out);
            }
            exact &= component.data_type.encode_delimited(component.value, out);
            exact &= component.end == component.end.signum();
            out.push((component.end.signum() + 1).cast_unsigned());
        }
        if !dynamic && composite::is_static_name(value) {
            out[start..][..composite::ENCODED_STATIC_START.len()].copy_from_slice(composite::ENCODED_STATIC_START);
            return false;
        }
        exact
    }

    /// Parameters count too, so that `ReversedType`s of two types never compare equal.
    fn encode_class(&self, out: &mut SmallBytes) {
        out.extend_from_slice_copy(self.simple_name().as_bytes());
        out.push(0);
        match self {
            Self::Reversed(base) => base.encode_class(out),
            Self::Composite(parts) => parts.iter().for_each(|part| part.encode_class(out)),
            _ => return,
        }
        out.push(0);
    }
}

fn decode_components(parts: &[Type], mut encoded: &[u8], out: &mut SmallBytes) {
    let mut previous = 0..0;
    for part in parts {
        let Some(part) = part.after(&out[previous]) else { return };
        let (component, [end, rest @ ..]) = ordered::undelimit(encoded) else { return };
        let start = out.len() + 2;
        out.extend_from_slice_copy(&[0, 0]);
        part.decode(&component, out);
        let length = (out.len() - start) as u16;
        out[start - 2..start].copy_from_slice(&length.to_be_bytes());
        previous = start..out.len();
        out.push(end.wrapping_sub(1));
        encoded = rest;
    }
}

/// A header for the sign and length, then the shortest two's complement form.
fn encode_integer(value: &[u8], out: &mut SmallBytes) -> bool {
    let mut digits = value;
    while let [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = digits {
        digits = &digits[1..];
    }
    let start = out.len();
    out.push(0x80 + digits.len().min(LONG_INTEGER) as u8);
    if digits.len() >= LONG_INTEGER {
        out.extend_from_slice_copy(&(digits.len() as u32).to_be_bytes());
    }
    if digits[0] >= 0x80 {
        invert(&mut out[start..]);
    }
    out.extend_from_slice_copy(digits);
    digits.len() == value.len()
}

/// The sign, the power of ten, then the decimal digits without trailing zeros.
fn encode_decimal(value: &[u8], out: &mut SmallBytes) {
    // Cassandra never checks a decimal. What is not one, or too long to convert, sorts first.
    let parts = value.split_first_chunk().filter(|_| (5..=usize::from(u16::MAX)).contains(&value.len()));
    let Some((scale, unscaled)) = parts else {
        out.push(0);
        return out.extend_from_slice_copy(value);
    };
    let (sign, digits) = BigInt::from_signed_bytes_be(unscaled).to_radix_be(10);
    out.push(match sign {
        Sign::Minus => 1,
        Sign::NoSign => return out.push(2),
        Sign::Plus => 3,
    });
    let start = out.len();
    let exponent = digits.len() as i64 - i64::from(i32::from_be_bytes(*scale));
    out.extend_from_slice_copy(&(exponent ^ i64::MIN).to_be_bytes());
    let significant = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
    out.extend(digits[..significant].iter().map(|digit| digit + 1).chain([0]));
    if sign == Sign::Minus {
        invert(&mut out[start..]);
    }
}

/// IEEE total order, except that all NaNs are one value, the greatest.
fn encode_float(value: &[u8], out: &mut SmallBytes) -> bool {
    let canonical: &[u8] = match value.len() {
        4 if f32::from_be_bytes(ordered::padded(value)).is_nan() => &[0x7f, 0xc0, 0, 0],
        8 if f64::from_be_bytes(ordered::padded(value)).is_nan() => &[0x7f, 0xf8, 0, 0, 0, 0, 0, 0],
        _ => value,
    };
    let start = out.len();
    out.extend_from_slice_copy(canonical);
    if canonical[0] & 0x80 == 0 {
        out[start] ^= 0x80;
    } else {
        invert(&mut out[start..]);
    }
    canonical == value
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
