//! A [`ColumnFamilyStore`] is one sorted map of rows: a column family's data, or an index's.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use arc_swap::{ArcSwap, Guard};
use bytes::Bytes;
use parking_lot::Mutex;

use super::compaction::DeadBytes;
use super::late_writes::LateWrites;
use super::memtable::Memtable;
use super::row_cursor::LsmRowCursor;
use super::sstable::{self, Access, SsTable, SsTableCursor};
use crate::store::Result;
use crate::store::encoding::encoded_row::{EncodedRowCursor, EntryStats};

/// [`ReadSnapshot::has_timestamp_in`] does not read a block whose stored size is larger.
const MAX_PROBED_BLOCK_BYTES: usize = 16 << 10;

pub struct ColumnFamilyStore {
    id: u64,
    pub(super) version: ArcSwap<Version>,
    /// How long tombstones are kept. Until it is set, that is for ever.
    pub(super) grace_seconds: AtomicI64,
    /// Held by the one compaction that may drop tombstones.
    pub(super) purging: Mutex<()>,
    /// The writes since that compaction began.
    pub(super) late_writes: LateWrites,
    pub(super) dead_bytes: Mutex<DeadBytes>,
    /// What reads have paid for there being several SSTables, since the oldest was written.
    pub(super) extra_sstable_reads: AtomicU64,
    /// By the compactions that are running.
    pub(super) rows_merged: AtomicU64,
}

/// What a column family store consists of at one moment. Both lists are oldest first.
#[derive(Clone, Default)]
pub(super) struct Version {
    pub sstables: Vec<Arc<SsTable>>,
    /// The last takes the writes. One before it is being flushed.
    pub memtables: Vec<Arc<Memtable>>,
    /// How many of each have led to this version, since the column family store was opened.
    pub flushes: u64,
    pub compactions: u64,
}

/// Keeps a column family store's files and memtables alive for a read, whatever flushes and compactions do.
pub struct ReadSnapshot<'a> {
    version: Guard<Arc<Version>>,
    cf_store: &'a ColumnFamilyStore,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ColumnFamilyStoreSize {
    pub sstables: usize,
    pub sstable_bytes: u64,
    /// A row counts once for each SSTable or memtable that has it.
    pub rows: u64,
}

impl ColumnFamilyStore {
    pub(in crate::store) fn new(id: u64, sstables: Vec<Arc<SsTable>>) -> Arc<Self> {
        Arc::new(Self {
            id,
            version: ArcSwap::from_pointee(Version { sstables, memtables: vec![Arc::default()], ..Version::default() }),
            grace_seconds: i64::MAX.into(),
            purging: Mutex::new(()),
            late_writes: LateWrites::default(),
            dead_bytes: Mutex::default(),
            extra_sstable_reads: 0.into(),
            rows_merged: 0.into(),
        })
    }

    /// Never used for another column family store.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn set_grace_seconds(&self, seconds: i64) {
        self.grace_seconds.store(seconds, Ordering::Relaxed);
    }

    pub fn pin_snapshot(&self) -> ReadSnapshot<'_> {
        ReadSnapshot { version: self.version.load(), cf_store: self }
    }

    pub(super) fn has_unflushed_rows(&self) -> bool {
        self.version.load().memtables.iter().any(|memtable| !memtable.is_empty())
    }

    pub fn size(&self) -> ColumnFamilyStoreSize {
        let Version { sstables, memtables, .. } = &**self.version.load();
        let in_memory: usize = memtables.iter().map(|memtable| memtable.row_count()).sum();
        ColumnFamilyStoreSize {
            sstables: sstables.len(),
            sstable_bytes: sstables.iter().map(|sstable| sstable.size).sum(),
            rows: sstables.iter().map(|sstable| sstable.rows).sum::<u64>() + in_memory as u64,
        }
    }

    pub(super) fn insert(&self, row: &[u8], encoded_row: Bytes, stats: EntryStats) -> Result<isize> {
        let version = self.version.load();
        let added_bytes = version.memtables[version.memtables.len() - 1].insert(row, encoded_row, stats)?;
        self.late_writes.record_write(row, stats.lowest_timestamp);
        Ok(added_bytes)
    }

    pub(super) fn update(&self, edit: impl Fn(&mut Version)) {
        self.version.rcu(|current| {
            let mut next = Version::clone(current);
            edit(&mut next);
            next.flushes += u64::from(next.memtables.len() < current.memtables.len());
            next
        });
    }
}

impl ReadSnapshot<'_> {
    /// Returns whether `row` is found to have a cell or tombstone with a timestamp in `timestamps`.
    /// It can miss one: it checks only the highest timestamp of each memtable encoded row, and of the row's
    /// first block in each SSTable. SSTables whose timestamps are all outside the range are not read.
    pub fn has_timestamp_in(&self, row: &[u8], timestamps: &Range<i64>) -> Result<bool> {
        let Version { sstables, memtables, .. } = &**self.version;
        let mut memtable_rows = memtables.iter().filter_map(|memtable| memtable.row(row));
        if memtable_rows
            .any(|row| row.value().lock().iter().any(|encoded_row| timestamps.contains(&encoded_row.highest_timestamp)))
        {
            return Ok(true);
        }
        for sstable in sstables {
            let (mut cursor, mut encoded_row) =
                (SsTableCursor::new(sstable, Access::Cached), EncodedRowCursor::default());
            let row_hash = sstable::hash(row);
            if sstable.stats.highest_timestamp >= timestamps.start
                && sstable.stats.lowest_timestamp < timestamps.end
                && cursor.get_first_block_size(row, row_hash)?.is_some_and(|size| size <= MAX_PROBED_BLOCK_BYTES)
                && cursor.seek(&mut encoded_row, row, row_hash, Some(&[]))?
                && timestamps.contains(&encoded_row.find_highest_timestamp().ok_or_else(|| cursor.malformed())?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A reader that takes cells to be live or expired as at the second `now`.
    pub fn rows(&self, now: i64) -> LsmRowCursor<'_> {
        LsmRowCursor::new(&self.version.sstables, &self.version.memtables, Access::Cached, now)
            .counting(&self.cf_store.extra_sstable_reads)
    }
}
