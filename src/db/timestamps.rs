//! Notices clients that disagree on the unit of timestamps.
//!
//! Timestamps are compared as sent, so a write in milliseconds always loses to data in
//! microseconds, and nothing tells its client. The log does.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use super::ColumnFamily;
use crate::store::{AnyStore, Store};

/// The years 2001 to 2286.
const MILLISECONDS: Range<i64> = 1_000_000_000_000..10_000_000_000_000;
const MICROSECONDS: Range<i64> = 1000 * MILLISECONDS.start..1000 * MILLISECONDS.end;

/// A check can read one small block of each table, so their rate is limited.
const CHECKS_PER_SECOND: u32 = 100;
const QUIET_SECONDS: i64 = 60;

#[derive(Default)]
pub(super) struct TimestampUnitChecker {
    second: AtomicI64,
    check_count: AtomicU32,
    quiet_until: AtomicI64,
}

impl TimestampUnitChecker {
    #[inline]
    pub fn check(&self, store: &AnyStore, family: &ColumnFamily, row: &[u8], timestamp: i64, now: i64) {
        if MILLISECONDS.contains(&timestamp) && now >= self.quiet_until.load(Relaxed) {
            self.inspect_row(store, family, row, timestamp, now);
        }
    }

    fn inspect_row(&self, store: &AnyStore, family: &ColumnFamily, row: &[u8], timestamp: i64, now: i64) {
        if self.second.swap(now, Relaxed) != now {
            self.check_count.store(0, Relaxed);
        }
        if self.check_count.fetch_add(1, Relaxed) >= CHECKS_PER_SECOND {
            return;
        }
        let has_microseconds = store
            .get_local_admin()
            .map_or(Ok(false), |admin| admin.has_timestamp_in(&family.table, row, &MICROSECONDS));
        if has_microseconds.inspect_err(|error| log::error!("{error}")).unwrap_or(false) {
            self.quiet_until.store(now + QUIET_SECONDS, Relaxed);
            log::warn!(
                "a write to {}.{} has the timestamp {timestamp}, which looks like milliseconds, but its row has data \
                 stamped in microseconds; such a write loses to that data",
                family.def.keyspace,
                family.def.name,
            );
        }
    }
}
