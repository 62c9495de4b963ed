//! A counter is a plain cell that holds its total.
//!
//! Under the row's lock an increment reads the total and logs the new one, so replaying the log twice changes
//! nothing. These writes and deletions get strictly increasing timestamps, whatever the clock does, so a deleted
//! counter starts again from zero.

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{EmbeddedStore, get_cf_store};
use crate::model::cell::Stamp;
use crate::model::ordered::{ByteRange, padded};
use crate::store::lsm::{ColumnFamilyStore, LsmWriteBatch};
use crate::store::{CounterMutation, Result, RowBuilder, RowMutation, TableWrite};

impl EmbeddedStore {
    /// Adds the new totals to `record`. The returned locks must be held until it is appended.
    #[inline]
    pub(super) fn push_counters<'a, 't: 'a>(
        &self,
        record: &mut LsmWriteBatch<'a>,
        writes: Vec<TableWrite<'t, CounterMutation>>,
        now: i64,
    ) -> Result<SmallVec<MutexGuard<'_, ()>, 1>> {
        if writes.is_empty() {
            return Ok(SmallVec::new());
        }
        let stripes = self.counter_locks.get_stripes(writes.iter().map(|write| &write.decorated_key[..]));
        let locks = stripes.into_iter().map(Mutex::lock).collect();
        for TableWrite { table, decorated_key, mutation } in writes {
            let totals = self.compute_totals(get_cf_store(table), &decorated_key, mutation, now)?;
            record.push(get_cf_store(table), decorated_key, totals);
        }
        Ok(locks)
    }

    fn compute_totals(
        &self,
        cf_store: &ColumnFamilyStore,
        decorated_key: &[u8],
        mutation: CounterMutation,
        now: i64,
    ) -> Result<RowMutation> {
        let create_stamp = || Stamp { timestamp: self.lsm.next_timestamp(), local_write_time: now };
        let read_snapshot = cf_store.pin_snapshot();
        let mut rows = read_snapshot.rows(now);
        rows.select(decorated_key)?;

        let mut changes = Vec::new();
        if !mutation.deletions.is_empty() {
            let (mut builder, stamp) = (RowBuilder::default(), create_stamp());
            mutation.deletions.into_iter().for_each(|byte_range| builder.delete(byte_range, stamp));
            rows.overlay(changes.push_mut(builder.finish()?))?;
        }
        let mut totals = Vec::with_capacity(mutation.increments.len());
        for (name, &(mut total, _)) in &mutation.increments {
            rows.slice(&ByteRange::only(name), false, |_, cell| {
                total = total.wrapping_add(i64::from_be_bytes(padded(cell.value.unwrap_or_default())));
                false
            })?;
            totals.push(total.to_be_bytes());
        }
        if !totals.is_empty() {
            let (mut builder, stamp) = (RowBuilder::default(), create_stamp());
            for ((name, (_, original_name)), total) in mutation.increments.iter().zip(&totals) {
                builder.put([&[], name], original_name, stamp, 0, Some(total));
            }
            changes.push(builder.finish()?);
        }
        RowMutation::merge(changes)
    }
}
