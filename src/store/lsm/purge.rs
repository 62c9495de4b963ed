//! Decides which tombstones and expired values a compaction may drop.
//!
//! Client timestamps decide conflicts, so a newer file can hold an older cell. A tombstone is dropped
//! only when its grace period is over and its row has no value that it may shadow in any SSTable or
//! memtable outside the compaction. An expired cell becomes a tombstone from the second of its expiry.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cf_store::Version;
use super::files::CompactionFilter;
use super::overlap::Overlap;
use super::sstable::{RowFilter, SsTable};
use crate::model::cell::{Cell, Stamp};
use crate::store::encoding::encoded_row::{Entry, EntryStats};

/// Cells that expired up to `now` lose their value, and tombstones up to `gc_before` are dropped.
#[derive(Clone, Copy)]
pub struct PurgeTimes {
    pub now: i64,
    pub gc_before: i64,
}

impl PurgeTimes {
    pub const KEEP_ALL: Self = Self { now: i64::MIN, gc_before: i64::MIN };
}

/// What a compaction has dropped.
pub struct DroppedTombstones {
    pub highest_timestamp: i64,
    pub rows: RowFilter,
}

pub struct Purge<'a> {
    input_stats: EntryStats,
    input_row_count: u64,
    overlap: Overlap<'a>,
    /// How many of the SSTables in `overlap` are older than the inputs.
    older_sstable_count: usize,
    times: PurgeTimes,
    stopping: &'a AtomicBool,
    is_row_recorded: bool,
    pub dropped: Option<DroppedTombstones>,
}

impl<'a> Purge<'a> {
    /// `inputs` are consecutive SSTables of `version`.
    pub fn new(version: &'a Version, inputs: &[Arc<SsTable>], times: PurgeTimes, stopping: &'a AtomicBool) -> Self {
        let is_outside = |sstable: &&Arc<SsTable>| inputs.iter().all(|input| input.number != sstable.number);
        Self {
            input_stats: inputs.iter().fold(EntryStats::default(), |sum, sstable| sum.plus(sstable.stats)),
            // The size limits the allocation for a row count that is wrong.
            input_row_count: inputs.iter().map(|sstable| sstable.rows.min(sstable.size)).sum(),
            overlap: Overlap::new(version.sstables.iter().filter(is_outside), &version.memtables),
            older_sstable_count: version.sstables.iter().take_while(is_outside).count(),
            times,
            stopping,
            is_row_recorded: false,
            dropped: None,
        }
    }

    /// Returns whether the tombstone `stamp` may be dropped, and if so records that it is.
    fn try_drop(&mut self, stamp: Stamp) -> bool {
        if stamp.local_write_time > self.times.gc_before || self.overlap.may_hold_value(stamp.timestamp) {
            return false;
        }
        let dropped = self.dropped.get_or_insert_with(|| DroppedTombstones {
            highest_timestamp: i64::MIN,
            rows: RowFilter::with_capacity(self.input_row_count as usize),
        });
        dropped.highest_timestamp = dropped.highest_timestamp.max(stamp.timestamp);
        if !std::mem::replace(&mut self.is_row_recorded, true) {
            dropped.rows.insert(self.overlap.get_row());
        }
        true
    }

    /// Returns what replaces the expired `cell`, whose tombstone would have `stamp`.
    ///
    /// The value matters only against a cell with the same timestamp that was written before the
    /// expiry. Such cells already exist, so the tie is resolved now.
    fn remove_expired_value<'c>(&mut self, name: &[u8], cell: Cell<'c>, stamp: Stamp) -> Option<Cell<'c>> {
        let Ok(tied_cells) = self.overlap.find_tied_cells(name, stamp.timestamp) else { return Some(cell) };
        let older_count = tied_cells.partition_point(|&(index, _)| index < self.older_sstable_count);
        let others = tied_cells.iter().map(|&(_, cell)| cell);
        let all_cells = others.clone().take(older_count).chain([cell]).chain(others.clone().skip(older_count));
        match all_cells.reduce(Cell::reconcile).filter(|winner| winner.is_live(self.times.now)) {
            None => Some(Cell::tombstone(stamp)),
            winner if winner == others.reduce(Cell::reconcile) => None,
            // The cell loses, but it decides which of two other cells wins.
            _ => Some(cell),
        }
    }
}

impl CompactionFilter for Purge<'_> {
    fn get_unfiltered_stats(&self) -> Option<EntryStats> {
        (self.input_stats.min_local_deletion_time > self.times.now).then_some(self.input_stats)
    }

    fn start_row(&mut self, row: &[u8]) -> bool {
        self.overlap.select_row(row);
        self.is_row_recorded = false;
        !self.stopping.load(Ordering::Relaxed)
    }

    #[inline]
    fn filter_entry(&mut self, entry: &mut Entry<'_>) {
        if let Some(range_tombstone) = entry.range_tombstone
            && self.try_drop(range_tombstone)
        {
            entry.range_tombstone = None;
        }
        if let Some(cell) = entry.cell
            && let Some(second) =
                cell.local_deletion_time().filter(|&local_deletion_time| local_deletion_time <= self.times.now)
        {
            let stamp = Stamp { local_write_time: second, ..cell.stamp };
            if self.try_drop(stamp) {
                entry.cell = None;
            } else if cell.value.is_some() {
                entry.cell = self.remove_expired_value(entry.name, cell, stamp);
            }
        }
    }
}
