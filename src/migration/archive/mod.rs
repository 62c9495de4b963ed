//! The format of `ilion export`: one JSON value a line. docs/moving-data.md describes it.

mod read;
mod write;

pub use read::Archive;
use serde::{Deserialize, Serialize};
pub use write::write;

use super::schema::Keyspace;
use crate::db::auth::Roles;
use crate::model::schema::ColumnFamilyDef;

const FORMAT: &str = "ilion-export";
/// Version 1 has no expiry times, tombstones or roles, and is otherwise the same.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// Any line after the header.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Line {
    Roles(Roles),
    Keyspace(Keyspace),
    /// Its rows follow it.
    Family(Box<ColumnFamilyDef>),
    Row(Piece),
    End {
        cells: u64,
        /// Of the lines before it, without the white space around them.
        crc32: Option<u32>,
    },
}

/// Cells of one row, and of one super column if the family has those.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Piece {
    key: Hex,
    #[serde(rename = "super", skip_serializing_if = "Option::is_none")]
    super_column: Option<Hex>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cells: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counters: Vec<(Hex, i64)>,
    /// Name, timestamp and local deletion time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tombstones: Vec<(Hex, i64, Option<i64>)>,
    /// Encoded start, encoded end, timestamp and local deletion time. They are independent of `super_column`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    range_tombstones: Vec<(Hex, Option<Hex>, i64, Option<i64>)>,
}

impl Piece {
    fn count_entries(&self) -> usize {
        self.cells.len() + self.counters.len() + self.tombstones.len() + self.range_tombstones.len()
    }
}

/// Name, value, timestamp, TTL and expiry time.
#[derive(Serialize, Deserialize)]
struct Value(
    Hex,
    Hex,
    i64,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<i64>,
);

#[derive(Default, Serialize, Deserialize)]
struct Hex(#[serde(with = "hex")] Vec<u8>);
