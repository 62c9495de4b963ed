//! Tokens, and so the order of rows.
//!
//! A *decorated key* is a row's token followed by its key, encoded so that byte order is ring order.

use std::borrow::Cow;
use std::fmt;
use std::ops::Bound;
use std::str::FromStr;

use md5::{Digest, Md5};
use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Serialize};

use super::ordered::{self, ByteRange, SmallBytes};
use super::types::Type;
use super::{murmur3, simple_class_name};

const PACKAGE: &str = "org.apache.cassandra.dht.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Partitioner {
    #[default]
    Murmur3,
    Random,
    ByteOrdered,
    OrderPreserving,
}

/// A token, as the place in the ring just after the rows that have it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    /// Below every row as a start, and above every row as an end.
    Minimum,
    /// The least decorated key with a greater token.
    Before(SmallBytes),
    Maximum,
}

impl Partitioner {
    pub const ALL: [Self; 4] = [Self::Murmur3, Self::Random, Self::ByteOrdered, Self::OrderPreserving];

    pub fn class_name(self) -> String {
        format!("{PACKAGE}{self}")
    }

    pub fn decorated_key(self, key: &[u8]) -> SmallBytes {
        let mut id = SmallBytes::new();
        match self {
            Self::Murmur3 => id.extend_from_slice_copy(&(murmur3_token(key) ^ i64::MIN).to_be_bytes()),
            Self::Random => id.extend_from_slice_copy(&random_token(key).to_be_bytes()),
            Self::ByteOrdered => {}
            Self::OrderPreserving => id = in_java_order(&text_token(key)),
        }
        id.extend_from_slice_copy(key);
        id
    }

    #[inline]
    pub fn key_of(self, decorated_key: &[u8]) -> &[u8] {
        match self {
            Self::Murmur3 => decorated_key.get(8..).unwrap_or_default(),
            Self::Random => decorated_key.get(16..).unwrap_or_default(),
            Self::ByteOrdered => decorated_key,
            Self::OrderPreserving => ordered::undelimit(decorated_key).1,
        }
    }

    /// A key's token, as clients write it.
    pub fn token_text(self, key: &[u8]) -> String {
        match self {
            Self::Murmur3 => murmur3_token(key).to_string(),
            Self::Random => random_token(key).to_string(),
            Self::ByteOrdered => hex::encode(key),
            Self::OrderPreserving => text_token(key).into_owned(),
        }
    }

    /// The type of a token in CQL.
    pub fn token_type(self) -> Type {
        match self {
            Self::Murmur3 => Type::Long,
            Self::Random => Type::Integer,
            Self::ByteOrdered => Type::Bytes,
            Self::OrderPreserving => Type::Utf8,
        }
    }

    /// A key's token, as a value of that type.
    pub fn token_value(self, key: &[u8]) -> Vec<u8> {
        match self {
            Self::Murmur3 => murmur3_token(key).to_be_bytes().into(),
            Self::Random => BigInt::from(random_token(key)).to_signed_bytes_be(),
            Self::ByteOrdered => key.into(),
            Self::OrderPreserving => text_token(key).as_bytes().into(),
        }
    }

    /// The ids of the rows with tokens between two values, if there can be any. As in Cassandra,
    /// the minimum stands for either end of the ring.
    pub fn rows_between(self, low: Bound<&[u8]>, high: Bound<&[u8]>) -> Option<ByteRange> {
        let rows_with = |bound: Bound<&[u8]>| match bound {
            Bound::Included(token) | Bound::Excluded(token) => self.rows_with(token),
            Bound::Unbounded => None,
        };
        let start = match (rows_with(low), low) {
            (None, _) => SmallBytes::new(),
            (Some(rows), Bound::Included(_)) => rows.start,
            (Some(rows), _) => rows.end?,
        };
        let end =
            rows_with(high).and_then(|rows| if let Bound::Included(_) = high { rows.end } else { Some(rows.start) });
        Some(ByteRange { start, end })
    }

    /// `None` for the minimum.
    fn rows_with(self, token: &[u8]) -> Option<ByteRange> {
        let prefix = match self {
            _ if token.is_empty() => return None,
            Self::Murmur3 => match i64::from_be_bytes(ordered::padded(token)) {
                i64::MIN => return None,
                token => ordered::to_small_bytes(&(token ^ i64::MIN).to_be_bytes()),
            },
            Self::Random => match BigInt::from_signed_bytes_be(token) {
                token if token.sign() == Sign::Minus => return None,
                token => ordered::to_small_bytes(&u128::try_from(token).unwrap_or(u128::MAX).to_be_bytes()),
            },
            Self::ByteOrdered => return Some(ByteRange::only(token)),
            Self::OrderPreserving => in_java_order(&String::from_utf8_lossy(token)),
        };
        Some(ByteRange::with_prefix(&prefix))
    }

    pub fn parse_token(self, text: &str) -> Option<Token> {
        let after = |prefix: &[u8]| ordered::after_prefix(prefix).map_or(Token::Maximum, Token::Before);
        Some(match self {
            Self::Murmur3 => match text.parse().ok()? {
                i64::MIN => Token::Minimum,
                token => after(&(token ^ i64::MIN).to_be_bytes()),
            },
            Self::Random if text == "-1" => Token::Minimum,
            Self::Random => after(&text.parse::<u128>().ok()?.to_be_bytes()),
            Self::ByteOrdered | Self::OrderPreserving if text.is_empty() => Token::Minimum,
            Self::ByteOrdered => {
                let padding = if text.len() % 2 == 1 { "0" } else { "" };
                Token::Before(ordered::just_after(&hex::decode(format!("{padding}{text}")).ok()?))
            }
            Self::OrderPreserving => after(&in_java_order(text)),
        })
    }
}

impl Token {
    /// The end of a range of rows that ends at this token.
    pub fn into_end(self) -> Option<SmallBytes> {
        match self {
            Self::Before(id) => Some(id),
            Self::Minimum | Self::Maximum => None,
        }
    }

    /// The rows after this token, up to and including `end`. A range that wraps has two parts.
    pub fn ranges_to(self, end: Token) -> Vec<ByteRange> {
        let wraps = end != Self::Minimum && self >= end;
        let start = match self {
            Self::Minimum => Some(SmallBytes::new()),
            Self::Before(id) => Some(id),
            Self::Maximum => None,
        };
        let end = end.into_end();
        if wraps {
            start
                .map(|start| ByteRange { start, end: None })
                .into_iter()
                .chain([ByteRange { start: SmallBytes::new(), end }])
                .collect()
        } else {
            start.map(|start| ByteRange { start, end }).into_iter().collect()
        }
    }
}

fn murmur3_token(key: &[u8]) -> i64 {
    match murmur3::hash(key) {
        i64::MIN => i64::MAX,
        token => token,
    }
}

fn random_token(key: &[u8]) -> u128 {
    i128::from_be_bytes(Md5::digest(key).into()).unsigned_abs()
}

fn text_token(key: &[u8]) -> Cow<'_, str> {
    str::from_utf8(key).map_or_else(|_| hex::encode(key).into(), Cow::from)
}

/// Java orders text by UTF-16 units, which puts U+E000 to U+FFFF after the higher planes. Raising
/// their two UTF-8 lead bytes above all others does the same.
fn in_java_order(text: &str) -> SmallBytes {
    let raised: SmallBytes =
        text.bytes().map(|byte| if matches!(byte, 0xee | 0xef) { byte + 8 } else { byte }).collect();
    let mut delimited = SmallBytes::new();
    ordered::delimit(&raised, &mut delimited);
    delimited
}

impl fmt::Display for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}Partitioner")
    }
}

impl FromStr for Partitioner {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let simple = simple_class_name(name, PACKAGE);
        Self::ALL.into_iter().find(|known| known.to_string() == simple).ok_or_else(|| {
            format!("unknown partitioner {name:?}; use one of {}", Self::ALL.map(|known| known.to_string()).join(", "))
        })
    }
}
