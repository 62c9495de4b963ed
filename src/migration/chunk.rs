//! Cells on their way from one place to another, in chunks that each fit one call.

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::Context;
use bytes::Bytes;

use crate::db::{self, ColumnParent};
use crate::model::ordered::ByteRange;
use crate::model::schema::ColumnFamilyDef;

/// Far below a frame, and large enough that a sync for each chunk costs little.
const CHUNK_BYTES: usize = 1 << 20;
/// About what Thrift adds to a cell.
const CELL_OVERHEAD_BYTES: usize = 48;
/// Twenty years, the most that a write may ask for.
const MAX_TTL: i64 = 630_720_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Value {
        bytes: Bytes,
        timestamp: i64,
        /// The original TTL.
        ttl: Option<i32>,
        /// In Unix seconds. Without it, the TTL starts again when the cell is written.
        expiry_time: Option<i64>,
    },
    Total(i64),
    Deleted(Deletion),
    /// Its bounds are encoded names, and its cell's names are empty.
    DeletedRange(Box<ByteRange>, Deletion),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deletion {
    pub timestamp: i64,
    /// In Unix seconds. Without it, the grace period starts again when the tombstone is written.
    pub local_deletion_time: Option<i64>,
}

impl Content {
    /// Old releases took any TTL. A cell with one that is too long to start again is kept for ever.
    pub fn value(bytes: Bytes, timestamp: i64, ttl: Option<i64>) -> Self {
        let ttl = ttl.filter(|ttl| (1..=MAX_TTL).contains(ttl)).map(|ttl| ttl as i32);
        Self::Value { bytes, timestamp, ttl, expiry_time: None }
    }

    pub fn expiring(bytes: Bytes, timestamp: i64, ttl: i64, expiry_time: i64) -> Self {
        let ttl = Some(ttl.clamp(1, i32::MAX.into()) as i32);
        Self::Value { bytes, timestamp, ttl, expiry_time: Some(expiry_time) }
    }

    pub fn ttl(&self) -> Option<i32> {
        if let Self::Value { ttl, .. } = self { *ttl } else { None }
    }

    pub fn is_tombstone(&self) -> bool {
        matches!(self, Self::Deleted(_) | Self::DeletedRange(..))
    }

    /// Compares all that Cassandra's own calls return, which excludes the expiry time.
    pub fn reads_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Value { bytes, timestamp, ttl, .. },
                Self::Value { bytes: other_bytes, timestamp: other_timestamp, .. },
            ) => (bytes, timestamp, *ttl) == (other_bytes, other_timestamp, other.ttl()),
            _ => self == other,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Cell {
    /// Empty in a standard family.
    pub super_column: Bytes,
    pub name: Bytes,
    pub content: Content,
}

impl Cell {
    pub fn range_tombstone(byte_range: ByteRange, deletion: Deletion) -> Self {
        Self {
            super_column: Bytes::new(),
            name: Bytes::new(),
            content: Content::DeletedRange(byte_range.into(), deletion),
        }
    }

    /// The name by which a slice of the row finds it.
    pub fn outer_name(&self) -> &Bytes {
        if self.super_column.is_empty() { &self.name } else { &self.super_column }
    }

    pub fn get_super_column(&self) -> Option<&[u8]> {
        (!self.super_column.is_empty()).then_some(&self.super_column)
    }

    /// The range of encoded names that has only this cell. It must not be a range tombstone.
    pub fn encode_name(&self, family: &ColumnFamilyDef) -> db::Result<ByteRange> {
        ColumnParent::of_columns(family, self.get_super_column())?.range_of(&self.name)
    }

    fn size(&self) -> usize {
        let content = match &self.content {
            Content::Value { bytes, .. } => bytes.len(),
            Content::DeletedRange(range, _) => range.start.len() + range.end.as_ref().map_or(0, |end| end.len()),
            Content::Total(_) | Content::Deleted(_) => 0,
        };
        self.super_column.len() + self.name.len() + content + CELL_OVERHEAD_BYTES
    }
}

/// A row, or a part of one.
#[derive(Debug)]
pub struct Row {
    pub key: Bytes,
    pub cells: Vec<Cell>,
}

impl Row {
    /// Its columns or super columns, as a slice counts them.
    pub fn width(&self) -> usize {
        self.cells.chunk_by(|a, b| a.outer_name() == b.outer_name()).count()
    }

    /// The cells of each super column. In a standard family they are all one group.
    pub fn groups(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.super_column == b.super_column)
    }
}

/// Only its first and last rows can be parts of rows.
pub struct Chunk {
    pub family: Arc<ColumnFamilyDef>,
    pub rows: Vec<Row>,
    pub bytes: usize,
    /// Each family has a last chunk, which may be empty.
    pub is_last: bool,
}

impl Chunk {
    fn new(family: Arc<ColumnFamilyDef>) -> Self {
        Self { family, rows: Vec::new(), bytes: 0, is_last: false }
    }

    /// Each value and counter, with its row's key.
    pub fn get_live_cells(&self) -> impl Iterator<Item = (&Bytes, &Cell)> {
        let cells = self.rows.iter().flat_map(|row| row.cells.iter().map(|cell| (&row.key, cell)));
        cells.filter(|(_, cell)| !cell.content.is_tombstone())
    }

    /// Returns the rows with the cells that `convert` gives, without the rows that are then empty.
    pub fn filter_map_cells(&self, mut convert: impl FnMut(&Cell) -> Option<Cell>) -> Vec<Row> {
        let convert_row =
            |row: &Row| Row { key: row.key.clone(), cells: row.cells.iter().filter_map(&mut convert).collect() };
        self.rows.iter().map(convert_row).filter(|row| !row.cells.is_empty()).collect()
    }
}

/// Cuts the cells of one family into chunks.
pub struct Chunker<'a> {
    out: &'a SyncSender<Chunk>,
    open: Chunk,
}

impl<'a> Chunker<'a> {
    pub fn new(family: &Arc<ColumnFamilyDef>, out: &'a SyncSender<Chunk>) -> Self {
        Self { out, open: Chunk::new(family.clone()) }
    }

    pub fn push(&mut self, key: &Bytes, cell: Cell) -> anyhow::Result<()> {
        if self.open.bytes + cell.size() > CHUNK_BYTES && !self.open.rows.is_empty() {
            self.send()?;
        }
        self.open.bytes += cell.size();
        match self.open.rows.last_mut() {
            Some(row) if row.key == key => row.cells.push(cell),
            _ => {
                self.open.bytes += key.len();
                self.open.rows.push(Row { key: key.clone(), cells: vec![cell] });
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.open.is_last = true;
        self.send()
    }

    fn send(&mut self) -> anyhow::Result<()> {
        let next = Chunk::new(self.open.family.clone());
        self.out.send(mem::replace(&mut self.open, next)).ok().context("nothing takes the rows any more")
    }
}

/// `keyspace.family`.
pub fn full_name(family: &ColumnFamilyDef) -> String {
    format!("{}.{}", family.keyspace, family.name)
}

/// A cell's place as the shell writes it, for messages.
pub fn describe_cell(family: &ColumnFamilyDef, key: &[u8], cell: &Cell) -> String {
    let outer = family.is_super().then(|| format!("[{:.100}]", family.comparator.text(&cell.super_column)));
    let (key, name) = (family.key_validator.text(key), family.column_comparator().text(&cell.name));
    format!("{}[{key:.100}]{}[{name:.100}]", full_name(family), outer.unwrap_or_default())
}
