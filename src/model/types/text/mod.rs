//! Values as text and back, spelt as Cassandra 1.2 spells them.

mod composite;
mod json;
mod number;
#[cfg(test)]
mod tests;
mod time;
mod tuple;

use std::net::{IpAddr, Ipv6Addr};

use num_bigint::BigInt;
use uuid::Uuid;

pub use self::json::{format_json_members, parse_json_members};
pub use self::time::{EPOCH_DAY, MILLIS_PER_DAY};
use super::Type;
use crate::model::ordered::padded;

impl Type {
    /// A value as Cassandra prints it, or in hex if it is not valid. The text is not escaped.
    pub fn text(&self, value: &[u8]) -> String {
        if value.is_empty() || self.validate(value).is_err() {
            return hex::encode(value);
        }
        match self {
            Self::Ascii | Self::Utf8 => String::from_utf8_lossy(value).into_owned(),
            Self::Boolean => (value[0] != 0).to_string(),
            Self::Bytes | Self::Counter | Self::List(_) | Self::Set(_) | Self::Map(..) | Self::Elements(_) => {
                hex::encode(value)
            }
            Self::Frozen(_) => hex::encode(value),
            Self::Tuple(_) | Self::User(_) => tuple::format_fields(self, value),
            Self::SimpleDate => time::format_day(u32::from_be_bytes(padded(value))),
            Self::Time => time::format_time_of_day(i64::from_be_bytes(padded(value))),
            Self::Date | Self::Timestamp => time::date_text(i64::from_be_bytes(padded(value))),
            Self::Decimal => number::decimal_text(value).unwrap_or_else(|| hex::encode(value)),
            Self::Double => number::float_text(f64::from_be_bytes(padded(value))),
            Self::Float => number::float_text(f32::from_be_bytes(padded(value))),
            Self::InetAddress if value.len() == 4 => IpAddr::from(padded::<4>(value)).to_string(),
            // Java does not shorten a run of zeros.
            Self::InetAddress => {
                Ipv6Addr::from(padded::<16>(value)).segments().map(|part| format!("{part:x}")).join(":")
            }
            Self::Int8 | Self::Int16 | Self::Int32 | Self::Integer | Self::Long => {
                BigInt::from_signed_bytes_be(value).to_string()
            }
            Self::Uuid | Self::TimeUuid | Self::LexicalUuid => Uuid::from_bytes(padded(value)).to_string(),
            Self::Reversed(base) => base.text(value),
            Self::Composite(_) | Self::DynamicComposite(_) => composite::text(self, value),
        }
    }

    /// The value that `text` spells. No text is the empty value, whatever the type.
    ///
    /// Bytes and counters take hex. A date may be `now`, milliseconds or an ISO date, which is local unless it has an
    /// offset. `UUIDType` and `TimeUUIDType` take those forms too, and make a new version 1 UUID of that time.
    pub fn from_text(&self, text: &str) -> Result<Vec<u8>, String> {
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let value = match self {
            Self::Ascii | Self::Utf8 => Some(text.into()),
            Self::Boolean => text.to_ascii_lowercase().parse::<bool>().ok().map(|truth| vec![truth.into()]),
            Self::Bytes | Self::Counter | Self::List(_) | Self::Set(_) | Self::Map(..) | Self::Elements(_) => {
                hex::decode(text).ok()
            }
            Self::Frozen(_) => hex::decode(text).ok(),
            Self::Tuple(_) | Self::User(_) => return tuple::parse_fields(self, text),
            Self::SimpleDate => time::parse_day(text).map(|day| day.to_be_bytes().into()),
            Self::Time => time::parse_time_of_day(text).map(|nanos| nanos.to_be_bytes().into()),
            Self::Int8 => text.parse::<i8>().ok().map(|number| number.to_be_bytes().into()),
            Self::Int16 => text.parse::<i16>().ok().map(|number| number.to_be_bytes().into()),
            Self::Date | Self::Timestamp => time::millis(text).map(|millis| millis.to_be_bytes().into()),
            Self::Decimal => number::decimal(text),
            Self::Double => number::float::<f64>(text).map(|number| number.to_be_bytes().into()),
            Self::Float => number::float::<f32>(text).map(|number| number.to_be_bytes().into()),
            Self::InetAddress => text.parse().ok().map(|address: IpAddr| match address.to_canonical() {
                IpAddr::V4(address) => address.octets().into(),
                IpAddr::V6(address) => address.octets().into(),
            }),
            Self::Int32 => text.parse::<i32>().ok().map(|number| number.to_be_bytes().into()),
            Self::Integer => number::integer(text).map(|number| number.to_signed_bytes_be()),
            Self::Long => text.parse::<i64>().ok().map(|number| number.to_be_bytes().into()),
            Self::LexicalUuid => hyphenated_uuid(text).map(Vec::from),
            Self::Uuid | Self::TimeUuid => hyphenated_uuid(text).or_else(|| time::new_uuid(text)).map(Vec::from),
            Self::Reversed(base) => return base.from_text(text),
            Self::Composite(_) | Self::DynamicComposite(_) => return composite::value(self, text),
        };
        let value = value.ok_or_else(|| match self {
            Self::Bytes | Self::Counter => format!("cannot parse '{text:.100}' as hex bytes"),
            _ => format!("cannot parse '{text:.100}' as {}", self.simple_name()),
        })?;
        self.validate(&value)?;
        Ok(value)
    }
}

fn hyphenated_uuid(text: &str) -> Option<Uuid> {
    text.parse().ok().map(uuid::fmt::Hyphenated::into_uuid)
}
