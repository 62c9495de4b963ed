//! What an export reads: column family stores as they were at one moment, with their tombstones.

use std::sync::Arc;

use super::flush::freeze;
use super::{ColumnFamilyStore, Lsm, LsmRowCursor};
use crate::model::ordered::{ByteRange, to_small_bytes};
use crate::store::encoding::encoded_row::Entry;
use crate::store::{EntryVisitor, Result};

impl Lsm {
    /// See [`crate::store::LocalAdmin::pin_view`]. Each write is in the copies whole, or not at all.
    pub fn pin_view(&self, cf_stores: &[Arc<ColumnFamilyStore>]) -> Vec<Arc<ColumnFamilyStore>> {
        // The flush only keeps the copies from holding large memtables, so a view also opens on a full disk.
        _ = self.flush();
        // A flush in progress would drop memtables that were frozen after it began.
        let _flushing = self.engine.flushing.lock();
        let _paused = self.engine.cf_stores.write();
        let copy_cf_store = |cf_store: &Arc<ColumnFamilyStore>| {
            freeze(cf_store);
            let mut version = cf_store.version.load().as_ref().clone();
            version.memtables.pop();
            let copy = ColumnFamilyStore::new(cf_store.id(), Vec::new());
            copy.version.store(version.into());
            copy
        };
        cf_stores.iter().map(copy_cf_store).collect()
    }
}

impl LsmRowCursor<'_> {
    /// See [`crate::store::RowCursor::visit_entries`].
    pub fn visit_entries(&mut self, start: &[u8], visit: &mut EntryVisitor<'_>) -> Result<()> {
        self.position_sstables(Some(start))?;
        self.merger.enter(&ByteRange { start: to_small_bytes(start), end: None }, false)?;
        let members = self.merger.members.iter().map(|&member| &self.merger.sources[member]);
        let covering_tombstone = members.filter_map(|source| source.encoded_row.range_tombstone_below()).max();
        let mut should_continue = covering_tombstone.is_none() || visit(start, None, covering_tombstone);
        while should_continue && self.merger.step()? {
            let Entry { name, cell, range_tombstone } = self.merger.entry();
            should_continue = visit(name, cell, range_tombstone);
            self.yield_budget.spend(1);
        }
        Ok(())
    }
}
