//! The engine's file operations as a [`LocalAdmin`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{commit_change, create_handle, get_cf_store};
use crate::store::lsm::{self, ColumnFamilyStore, Lsm};
use crate::store::*;

fn get_cf_stores(tables: &[&TableHandle]) -> Vec<Arc<ColumnFamilyStore>> {
    tables.iter().map(|table| get_cf_store(table).clone()).collect()
}

fn get_checkpoint(checkpoint: &Checkpoint) -> &lsm::Checkpoint {
    checkpoint.downcast_ref().expect("the checkpoint belongs to the embedded store")
}

impl LocalAdmin for Lsm {
    fn get_stats(&self) -> StoreStats {
        self.collect_stats()
    }

    fn get_table_stats(&self, table: &TableHandle) -> TableStats {
        self.collect_table_stats(get_cf_store(table))
    }

    fn flush(&self) -> Result<()> {
        Lsm::flush(self)
    }

    fn compact(&self, tables: &[&TableHandle]) -> Result<()> {
        self.flush_and_compact(&get_cf_stores(tables))
    }

    fn has_timestamp_in(&self, table: &TableHandle, decorated_key: &[u8], range: &Range<i64>) -> Result<bool> {
        get_cf_store(table).pin_snapshot().has_timestamp_in(decorated_key, range)
    }

    fn drain(&self) -> Result<()> {
        Lsm::drain(self)
    }

    fn take_snapshot(&self, name: &str, catalog: CatalogJson, tables: &[&TableHandle]) -> Result<()> {
        Lsm::take_snapshot(self, name, catalog, &get_cf_stores(tables))
    }

    fn take_snapshot_before_drop(&self, name: &str, catalog: CatalogJson, tables: &[&TableHandle]) -> Result<()> {
        Lsm::take_snapshot_before_drop(self, name, catalog, &get_cf_stores(tables))
    }

    fn list_snapshots(&self) -> Result<Vec<String>> {
        self.snapshot_names()
    }

    fn read_snapshot(&self, name: &str) -> Result<SnapshotInfo> {
        self.open_snapshot(name)?.get_info()
    }

    fn restore_snapshot_tables(&self, name: &str) -> Result<BTreeMap<TableId, TableHandle>> {
        Ok(self
            .restore_cf_stores(&self.open_snapshot(name)?)?
            .into_iter()
            .map(|(id, cf_store)| (id, create_handle(cf_store)))
            .collect())
    }

    fn clear_snapshot(&self, name: &str) -> Result<()> {
        Lsm::clear_snapshot(self, name)
    }

    fn pin_view(&self, tables: &[&TableHandle]) -> Vec<TableHandle> {
        Lsm::pin_view(self, &get_cf_stores(tables)).into_iter().map(create_handle).collect()
    }

    fn create_checkpoint(&self, tables: &[&TableHandle]) -> Result<Checkpoint> {
        Ok(Box::new(self.checkpoint(&get_cf_stores(tables))?))
    }

    fn restore_checkpoint_table(&self, checkpoint: &Checkpoint, table: &TableHandle) -> TableHandle {
        create_handle(self.get_checkpoint_cf_store(get_checkpoint(checkpoint), get_cf_store(table)))
    }

    fn commit_rollback(&self, checkpoint: &Checkpoint, change: CatalogChange<'_>) -> Result<()> {
        commit_change(change, |json, cf_stores| Lsm::commit_rollback(self, get_checkpoint(checkpoint), json, cf_stores))
    }
}
