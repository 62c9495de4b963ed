//! What the store can say about itself and its column family stores.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::files::CompactionFilter;
use super::{ColumnFamilyStore, Lsm, LsmRowCursor, compaction};
use crate::store::encoding::encoded_row::{Entry, EntryStats};
use crate::store::{StoreStats, TableStats};

impl Lsm {
    pub fn collect_stats(&self) -> StoreStats {
        let engine = &*self.engine;
        StoreStats {
            is_drained: self.is_drained(),
            takes_writes: self.check_writable().is_ok(),
            is_flushing: engine.flushing.is_locked(),
            flushes: engine.flush_count.load(Relaxed),
            memtable_bytes: engine.memtable_bytes.load(Relaxed).max(0) as u64,
        }
    }

    pub fn collect_table_stats(&self, cf_store: &ColumnFamilyStore) -> TableStats {
        let (size, version) = (cf_store.size(), cf_store.version.load());
        let claimed = version.sstables.iter().filter(|sstable| sstable.claimed.load(Relaxed));
        TableStats {
            sstables: size.sstables as u64,
            sstable_bytes: size.sstable_bytes,
            rows: size.rows,
            memtable_entries: version.memtables.iter().map(|memtable| memtable.stats().entries).sum(),
            memtable_bytes: version.memtables.iter().map(|memtable| memtable.bytes_written()).sum(),
            flushes: version.flushes,
            compactions: version.compactions,
            awaits_compaction: compaction::needs_compaction(cf_store, self.engine.options.clock.second()),
            rows_to_merge: claimed.map(|sstable| sstable.rows).sum(),
            rows_merged: cf_store.rows_merged.load(Relaxed),
        }
    }
}

impl LsmRowCursor<'_> {
    /// How many SSTables have the current row, once a slice of it has been read.
    #[inline]
    pub fn count_sstables_with_row(&self) -> u64 {
        self.merger.members.iter().filter(|&&member| self.merger.sources[member].sstable.is_some()).count() as u64
    }
}

/// Shows how far a compaction is, in its column family store's `rows_merged`, until it is dropped.
pub(super) struct Progress<'a, R> {
    compaction_filter: &'a mut R,
    shown: &'a AtomicU64,
    rows: u64,
}

/// Readers use the column family store's memory too, so it is seldom written.
const ROWS_PER_REPORT: u64 = 64;

impl<'a, R> Progress<'a, R> {
    pub fn new(cf_store: &'a ColumnFamilyStore, compaction_filter: &'a mut R) -> Self {
        Self { compaction_filter, shown: &cf_store.rows_merged, rows: 0 }
    }
}

impl<R> Drop for Progress<'_, R> {
    fn drop(&mut self) {
        self.shown.fetch_sub(self.rows - self.rows % ROWS_PER_REPORT, Relaxed);
    }
}

impl<R: CompactionFilter> CompactionFilter for Progress<'_, R> {
    fn get_unfiltered_stats(&self) -> Option<EntryStats> {
        self.compaction_filter.get_unfiltered_stats()
    }

    fn start_row(&mut self, row: &[u8]) -> bool {
        self.rows += 1;
        if self.rows.is_multiple_of(ROWS_PER_REPORT) {
            self.shown.fetch_add(ROWS_PER_REPORT, Relaxed);
        }
        self.compaction_filter.start_row(row)
    }

    #[inline]
    fn filter_entry(&mut self, entry: &mut Entry<'_>) {
        self.compaction_filter.filter_entry(entry);
    }
}
