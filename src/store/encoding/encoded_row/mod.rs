//! An *encoded row* is the sorted entries of one row, or of a part of it. The commit log, the memtable and
//! SSTables all hold rows in this one encoding.
//!
//! An entry has a name, perhaps a cell, and a *range tombstone*: the deletion in force from this name up to
//! the next entry's. Row, super column and range deletions are all range tombstones.
//!
//! Each entry is coded against the one before it. Entries come in *restart intervals* that start afresh, so
//! a restart interval can be sought, read backwards or copied alone, and always knows its range tombstone.

mod builder;
mod cursor;

pub use builder::EncodedRowBuilder;
pub use cursor::{EncodedRowCursor, ScanEnd, first_name};

use crate::model::cell::{Cell, Stamp};

const RESTART_INTERVAL_ENTRIES: usize = 32;

/// The bits of an entry's first byte.
mod flag {
    pub const NEW_STAMP: u8 = 1;
    pub const NEW_TTL: u8 = 1 << 1;
    pub const TOMBSTONE: u8 = 1 << 2;
    pub const NO_CELL: u8 = 1 << 3;
    pub const NEW_RANGE_TOMBSTONE: u8 = 1 << 4;
    pub const END_OF_RANGE_TOMBSTONE: u8 = 1 << 5;
    pub const HAS_ORIGINAL_NAME: u8 = 1 << 6;
    pub const RESTART_INTERVAL_START: u8 = 1 << 7;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub cell: Option<Cell<'a>>,
    pub range_tombstone: Option<Stamp>,
}

/// What compaction needs to know about some entries without reading them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryStats {
    pub entries: u64,
    /// Tombstones, range tombstones and cells with a TTL.
    pub purgeable_count: u64,
    pub lowest_timestamp: i64,
    /// `i64::MAX` if it is unknown.
    pub highest_timestamp: i64,
    /// The first and last seconds at which one of the purgeable entries was deleted or expires.
    pub min_local_deletion_time: i64,
    pub max_local_deletion_time: i64,
}

impl Default for EntryStats {
    fn default() -> Self {
        Self {
            entries: 0,
            purgeable_count: 0,
            lowest_timestamp: i64::MAX,
            highest_timestamp: i64::MIN,
            min_local_deletion_time: i64::MAX,
            max_local_deletion_time: i64::MIN,
        }
    }
}

impl EntryStats {
    #[inline]
    pub fn count(&mut self, entry: &Entry<'_>) {
        self.entries += 1;
        if let Some(cell) = &entry.cell {
            self.count_stamp(cell.stamp, cell.local_deletion_time());
        }
        if let Some(range_tombstone) = entry.range_tombstone {
            self.count_stamp(range_tombstone, Some(range_tombstone.local_write_time));
        }
    }

    #[inline]
    fn count_stamp(&mut self, stamp: Stamp, local_deletion_time: Option<i64>) {
        self.lowest_timestamp = self.lowest_timestamp.min(stamp.timestamp);
        self.highest_timestamp = self.highest_timestamp.max(stamp.timestamp);
        if let Some(local_deletion_time) = local_deletion_time {
            self.purgeable_count += 1;
            self.min_local_deletion_time = self.min_local_deletion_time.min(local_deletion_time);
            self.max_local_deletion_time = self.max_local_deletion_time.max(local_deletion_time);
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            entries: self.entries.saturating_add(other.entries),
            purgeable_count: self.purgeable_count.saturating_add(other.purgeable_count),
            lowest_timestamp: self.lowest_timestamp.min(other.lowest_timestamp),
            highest_timestamp: self.highest_timestamp.max(other.highest_timestamp),
            min_local_deletion_time: self.min_local_deletion_time.min(other.min_local_deletion_time),
            max_local_deletion_time: self.max_local_deletion_time.max(other.max_local_deletion_time),
        }
    }
}
