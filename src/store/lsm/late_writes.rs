//! Tracks the writes that arrive during a compaction with a timestamp that a dropped tombstone may shadow.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};

use crate::model::ordered::{SmallBytes, to_small_bytes};

/// Used by the one compaction of a column family store that holds `ColumnFamilyStore::purging`.
pub struct LateWrites {
    /// The lowest timestamp written since [`Self::reset`].
    lowest_timestamp: AtomicI64,
    /// While a [`Recording`] exists, the rows of writes at or below this timestamp are added to `rows`.
    max_recorded_timestamp: AtomicI64,
    rows: Mutex<Option<BTreeSet<SmallBytes>>>,
}

pub struct Recording<'a>(&'a LateWrites);

impl Default for LateWrites {
    fn default() -> Self {
        Self { lowest_timestamp: i64::MAX.into(), max_recorded_timestamp: i64::MIN.into(), rows: Mutex::default() }
    }
}

impl LateWrites {
    /// Call this after the write is in the memtable, so that a compaction sees it in one or the other.
    #[inline]
    pub fn record_write(&self, row: &[u8], lowest_timestamp: i64) {
        if lowest_timestamp < self.lowest_timestamp.load(SeqCst) {
            self.lowest_timestamp.fetch_min(lowest_timestamp, SeqCst);
        }
        if lowest_timestamp <= self.max_recorded_timestamp.load(SeqCst)
            && let Some(rows) = &mut *self.rows.lock()
        {
            rows.insert(to_small_bytes(row));
        }
    }

    pub fn reset(&self) {
        self.lowest_timestamp.store(i64::MAX, SeqCst);
    }

    pub fn get_lowest_timestamp(&self) -> i64 {
        self.lowest_timestamp.load(SeqCst)
    }

    pub fn start_recording(&self, max_timestamp: i64) -> Recording<'_> {
        *self.rows.lock() = Some(BTreeSet::new());
        self.max_recorded_timestamp.store(max_timestamp, SeqCst);
        Recording(self)
    }
}

impl Recording<'_> {
    /// Returns the recorded rows, and a guard that blocks further late writes until it is dropped.
    pub fn take_rows(&self) -> (BTreeSet<SmallBytes>, MutexGuard<'_, Option<BTreeSet<SmallBytes>>>) {
        let mut guard = self.0.rows.lock();
        (guard.take().unwrap_or_default(), guard)
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.0.max_recorded_timestamp.store(i64::MIN, SeqCst);
        *self.0.rows.lock() = None;
    }
}
