//! Turns the items of sstable2json into cells. 0.7 writes names and values in hex, and later
//! releases spell them by their type.

use std::collections::HashMap;

use anyhow::{Context, Error, bail, ensure};
use bytes::Bytes;
use hex::FromHex;
use serde_json::Value;

use super::counters::Version;
use super::parse::Item;
use crate::db::{Bounds, ColumnParent};
use crate::migration::chunk::{Cell, Content, Deletion, full_name};
use crate::model::kinds::TableStorage;
use crate::model::ordered::ByteRange;
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::types::{Type, composite};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JsonDialect {
    Hex,
    ByType,
    /// From 2.1, keys are written by their type too.
    TypedKeys,
}

impl JsonDialect {
    /// Only 0.7 has a boolean in its cells.
    pub fn detect(fields: &[Value]) -> Self {
        if fields.get(3).is_some_and(Value::is_boolean) { Self::Hex } else { Self::ByType }
    }
}

pub enum Entry {
    /// The entries that follow are in this row.
    Row(Bytes),
    Cell(Cell),
    Counter {
        super_column: Bytes,
        name: Bytes,
        version: Version,
    },
}

pub struct Decoder<'a> {
    family: &'a ColumnFamilyDef,
    /// Unknown if there is no cell to tell it by.
    dialect: Option<JsonDialect>,
    columns: HashMap<&'a [u8], &'a ColumnDef>,
    super_column: Bytes,
    /// A cell that has expired by this second becomes a tombstone.
    now: i64,
}

impl<'a> Decoder<'a> {
    pub fn new(family: &'a ColumnFamilyDef, dialect: Option<JsonDialect>, now: i64) -> Self {
        let columns = family.columns.iter().map(|column| (&column.name[..], column)).collect();
        Self { family, dialect, columns, super_column: Bytes::new(), now }
    }

    pub fn decode(&mut self, item: Item) -> anyhow::Result<Option<Entry>> {
        let family = self.family;
        Ok(Some(match item {
            Item::TypedKeys => {
                ensure!(
                    self.dialect == Some(JsonDialect::TypedKeys),
                    "the file mixes rows of 2.1 and of earlier releases"
                );
                return Ok(None);
            }
            Item::Row(text) => {
                self.super_column.clear();
                let key = match self.dialect {
                    Some(JsonDialect::TypedKeys) => self.bytes(&family.key_validator, &text),
                    _ => from_hex(&family.key_validator, &text),
                };
                Entry::Row(name(key).context("the row's key")?)
            }
            Item::SuperColumn(text) => {
                ensure!(family.is_super(), "the file has super columns, and {} has not", full_name(family));
                self.super_column = name(self.bytes(&family.comparator, &text)).context("the super column's name")?;
                return Ok(None);
            }
            Item::RowDeleted(deletion) => Entry::Cell(Cell::range_tombstone(ByteRange::all(), deletion)),
            Item::SuperColumnDeleted(deletion) => {
                Entry::Cell(Cell::range_tombstone(self.get_parent()?.range_of_all(), deletion))
            }
            Item::Cell(fields) if self.is_counter_row_marker(&fields) => return Ok(None),
            Item::Cell(fields) => self.cell(&fields)?,
        }))
    }

    /// Cassandra 1.2 gives each CQL row of a counter table a cell with an empty column name and no value.
    fn is_counter_row_marker(&self, fields: &[Value]) -> bool {
        let is_marker = matches!(fields, [_, Value::String(value), _] if value.is_empty());
        is_marker && self.family.is_counter() && self.family.storage.is_sparse()
    }

    fn cell(&self, fields: &[Value]) -> anyhow::Result<Entry> {
        let family = self.family;
        let is_inside = !self.super_column.is_empty();
        ensure!(is_inside == family.is_super(), "{} has super columns, and the file has not", full_name(family));
        let [Value::String(name_text), Value::String(text), timestamp, rest @ ..] = fields else {
            bail!("a cell must start with a name, a value and a timestamp")
        };
        let is_hex = JsonDialect::detect(fields) == JsonDialect::Hex;
        ensure!(
            is_hex == (self.dialect == Some(JsonDialect::Hex)),
            "the file mixes cells of 0.7 and of later releases"
        );
        let (comparator, timestamp) = (family.column_comparator(), integer(timestamp)?);
        let mark = match rest.first() {
            None | Some(Value::Bool(false)) if rest.len() <= 1 => "",
            Some(Value::Bool(false)) => "e",
            Some(Value::Bool(true)) => "d",
            Some(Value::String(mark)) => mark,
            _ => "?",
        };
        if mark == "t" {
            // From 2.1, `_` stands for a negative end byte, which starts a range as no end byte does.
            let has_start_mark =
                self.dialect == Some(JsonDialect::TypedKeys) && matches!(comparator, Type::Composite(_));
            let start_text = name_text.strip_suffix(":_").filter(|_| has_start_mark).unwrap_or(name_text);
            let finish = &self.parse_name(text).context("the end of a deleted range")?;
            let start = &self.parse_name(start_text).context("the start of a deleted range")?;
            let byte_range = self.get_parent()?.range_between(Bounds { start, finish }, false)?;
            let local_deletion_time = rest.get(1).map(integer).transpose()?;
            return Ok(Entry::Cell(Cell::range_tombstone(byte_range, Deletion { timestamp, local_deletion_time })));
        }

        let name = name(self.parse_name(name_text)).context("a cell's name")?;
        let value = || {
            ensure!(!family.is_counter(), "{} has counters, and the file has other values", full_name(family));
            let validator = self.find_column(&name).map_or(&family.default_validator, |column| &column.validator);
            // An element's value is in hex.
            self.bytes(if validator.is_collection() { &Type::Bytes } else { validator }, text)
                .with_context(|| format!("the value of {name_text:.100}"))
        };
        let content = match (mark, rest) {
            ("", _) => Content::value(value()?, timestamp, None),
            ("d", _) => {
                // A tombstone's value is its local deletion time.
                let local_deletion_time = <[u8; 4]>::from_hex(text).ok().map(|bytes| i32::from_be_bytes(bytes).into());
                Content::Deleted(Deletion { timestamp, local_deletion_time })
            }
            ("e", [_, ttl, expiry_time]) => match integer(expiry_time)? {
                // It still hides the older values that other files may hold.
                second if second <= self.now => {
                    Content::Deleted(Deletion { timestamp, local_deletion_time: Some(second) })
                }
                second => Content::expiring(value()?, timestamp, integer(ttl)?, second),
            },
            ("c", [_, last_deleted]) => {
                ensure!(family.is_counter(), "the file has counters, and {} has not", full_name(family));
                let version = Version::new(&from_hex(&Type::Bytes, text)?, timestamp, integer(last_deleted)?)?;
                return Ok(Entry::Counter { super_column: self.super_column.clone(), name, version });
            }
            _ => bail!("the cell {name_text:.100} is of an unknown kind"),
        };
        Ok(Entry::Cell(Cell { super_column: self.super_column.clone(), name, content }))
    }

    fn find_column(&self, cell_name: &[u8]) -> Option<&ColumnDef> {
        let declared_name = match self.family.storage {
            TableStorage::Compact => cell_name,
            TableStorage::Sparse { clustering_column_count } => {
                composite::split(cell_name).nth(clustering_column_count)?
            }
        };
        self.columns.get(declared_name).copied()
    }

    /// The text of a static cell's name lacks the static marker.
    fn parse_name(&self, text: &str) -> anyhow::Result<Bytes> {
        let name = self.bytes(self.family.column_comparator(), text)?;
        let is_static = self.find_column(&name).is_some_and(|column| column.is_static);
        Ok(if is_static { [&composite::create_static_prefix(0), &name[..]].concat().into() } else { name })
    }

    fn get_parent(&self) -> anyhow::Result<ColumnParent<'_>> {
        Ok(ColumnParent::new(self.family, Some(&self.super_column[..]).filter(|name| !name.is_empty()))?)
    }

    fn bytes(&self, data_type: &Type, text: &str) -> anyhow::Result<Bytes> {
        match self.dialect {
            Some(JsonDialect::ByType | JsonDialect::TypedKeys) => {
                Ok(data_type.from_text(text).map_err(Error::msg)?.into())
            }
            None if *data_type != Type::Bytes => {
                bail!("the file has no cell that shows how names are spelt; import it along with one that has")
            }
            Some(JsonDialect::Hex) | None => from_hex(data_type, text),
        }
    }
}

fn from_hex(data_type: &Type, text: &str) -> anyhow::Result<Bytes> {
    let bytes = Type::Bytes.from_text(text).map_err(Error::msg)?;
    data_type.validate(&bytes).map_err(Error::msg)?;
    Ok(bytes.into())
}

/// An empty name would stand for the whole row or super column.
fn name(bytes: anyhow::Result<Bytes>) -> anyhow::Result<Bytes> {
    bytes.and_then(|bytes| Some(bytes).filter(|bytes| !bytes.is_empty()).context("it is empty"))
}

fn integer(field: &Value) -> anyhow::Result<i64> {
    field.as_i64().with_context(|| format!("expected a whole number, not {:.100}", field.to_string()))
}
