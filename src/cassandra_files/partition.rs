//! The stream that every reader yields: partitions of atoms in Thrift's layout, with raw Cassandra names.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Result;

/// Of two deletions, the greater one is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeletionTime {
    /// Cells with a timestamp up to and including this one are deleted.
    pub timestamp: i64,
    /// The server's time of the deletion, in seconds since the epoch.
    pub local_deletion_time: i32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionHeader {
    pub key: Vec<u8>,
    pub deletion: Option<DeletionTime>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Atom {
    Cell(Cell),
    RangeTombstone(RangeTombstone),
    /// A range tombstone marker of 3.0 and later. `deletion` applies from `position` to this
    /// partition's next marker, in addition to any [`RangeTombstone`].
    RangeTombstoneMarker {
        position: Bound,
        deletion: Option<DeletionTime>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cell {
    /// Set if and only if the table is a super column family.
    pub super_column: Option<Vec<u8>>,
    pub name: Vec<u8>,
    pub timestamp: i64,
    pub value: CellValue,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CellValue<Bytes = Vec<u8>> {
    Live(Bytes),
    /// `expiration_time` is the first second at which the cell is expired.
    Expiring {
        value: Bytes,
        ttl: i32,
        expiration_time: i32,
    },
    Tombstone {
        local_deletion_time: i32,
    },
    /// `last_delete_timestamp` is `i64::MIN` if the format has none.
    Counter {
        context: Bytes,
        last_delete_timestamp: i64,
    },
}

/// A value in a reader's buffer. One that spans two chunks is owned.
pub type ValueRef<'a> = CellValue<Cow<'a, [u8]>>;

/// A [`Cell`] that borrows from its reader.
#[derive(Clone)]
pub struct CellRef<'a> {
    pub super_column: Option<&'a [u8]>,
    pub name: &'a [u8],
    pub timestamp: i64,
    pub value: ValueRef<'a>,
}

/// Returns whether it has taken the cell.
pub type CellConsumer<'a> = dyn FnMut(&CellRef<'_>) -> bool + 'a;

impl<'a> CellRef<'a> {
    #[inline]
    pub fn new(super_column: Option<&'a [u8]>, name: &'a [u8], (timestamp, value): (i64, ValueRef<'a>)) -> Self {
        Self { super_column, name, timestamp, value }
    }

    pub fn into_atom(self) -> Atom {
        let value = match self.value {
            CellValue::Live(value) => CellValue::Live(value.into_owned()),
            CellValue::Expiring { value, ttl, expiration_time } => {
                CellValue::Expiring { value: value.into_owned(), ttl, expiration_time }
            }
            CellValue::Tombstone { local_deletion_time } => CellValue::Tombstone { local_deletion_time },
            CellValue::Counter { context, last_delete_timestamp } => {
                CellValue::Counter { context: context.into_owned(), last_delete_timestamp }
            }
        };
        let (super_column, name) = (self.super_column.map(Vec::from), self.name.into());
        Atom::Cell(Cell { super_column, name, timestamp: self.timestamp, value })
    }
}

impl CellValue {
    /// Returns the value, unless the cell is deleted or expired at `now_seconds`.
    pub fn get_live_value(&self, now_seconds: i64) -> Option<&[u8]> {
        match self {
            Self::Expiring { expiration_time, .. } if i64::from(*expiration_time) <= now_seconds => None,
            Self::Live(value) | Self::Expiring { value, .. } | Self::Counter { context: value, .. } => Some(value),
            Self::Tombstone { .. } => None,
        }
    }

    /// Orders two versions of a cell that have equal timestamps; Cassandra keeps the greater.
    ///
    /// A dead cell beats a live one. Then the greater value wins, by signed bytes, and then the later deletion time.
    pub fn compare_precedence(&self, other: &Self, now_seconds: i64) -> Ordering {
        let get_deletion_time = |value: &Self| match *value {
            Self::Expiring { expiration_time: time, .. } | Self::Tombstone { local_deletion_time: time } => time,
            Self::Live(_) | Self::Counter { .. } => i32::MAX,
        };
        let by_value = match (self.get_live_value(now_seconds), other.get_live_value(now_seconds)) {
            (Some(left), Some(right)) => {
                left.iter().map(|byte| byte.cast_signed()).cmp(right.iter().map(|byte| byte.cast_signed()))
            }
            (left, right) => left.is_none().cmp(&right.is_none()),
        };
        by_value.then_with(|| get_deletion_time(self).cmp(&get_deletion_time(other)))
    }
}

/// The deletion of all names from `start` to `end`. Range tombstones may overlap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RangeTombstone {
    pub start: Bound,
    pub end: Bound,
    pub deletion: DeletionTime,
}

/// A position between column names, in comparator order.
///
/// A composite name keeps its end-of-component bytes. So the names with a prefix are those from
/// `Before` the prefix with -1 or 0 as its last byte, to `After` the prefix with 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Bound {
    Bottom,
    Before(ColumnPath),
    After(ColumnPath),
    Top,
}

/// A column, a subcolumn, or a whole super column if `column` is `None`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnPath {
    pub super_column: Option<Vec<u8>>,
    pub column: Option<Vec<u8>>,
}

impl RangeTombstone {
    pub fn for_super_column(name: &[u8], deletion: DeletionTime) -> Self {
        let path = ColumnPath { super_column: Some(name.into()), column: None };
        Self { start: Bound::Before(path.clone()), end: Bound::After(path), deletion }
    }
}

/// A streaming reader of one SSTable.
///
/// Partitions come in token order. Atoms come in comparator order, a range tombstone by its start.
pub trait PartitionReader: Send {
    /// Skips the unread atoms of the current partition. Returns `None` only after the whole file is verified.
    fn read_partition_header(&mut self) -> Result<Option<PartitionHeader>>;

    /// Returns `None` at the end of the current partition.
    fn read_atom(&mut self) -> Result<Option<Atom>> {
        self.read_atom_after_cells(&mut |_| false)
    }

    /// Returns the next atom that `consume` does not take. It may be offered the cells before that atom,
    /// which so need no copy.
    fn read_atom_after_cells(&mut self, consume: &mut CellConsumer<'_>) -> Result<Option<Atom>>;

    /// The offset of the next unread byte in the uncompressed data file.
    fn get_offset(&self) -> u64;
}

/// The part of a commit log entry that updates one table. Its atoms are in any order, apart from markers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionUpdate {
    /// An index into the tables that the decoder was given.
    pub table_index: usize,
    pub header: PartitionHeader,
    pub atoms: Vec<Atom>,
}

/// A position in the commit log. The offset of an entry is that of its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplayPosition {
    pub segment_id: i64,
    pub offset: i32,
}

impl ReplayPosition {
    /// Below every position in a commit log.
    pub const NONE: Self = Self { segment_id: -1, offset: 0 };
}
