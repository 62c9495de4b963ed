//! Operations on the local files of a store. They block their thread.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;

use super::{CatalogChange, CatalogJson, Result, StoreStats, StoredCatalog, TableHandle, TableId, TableStats};

/// Keeps the files of some tables until it is dropped. Its contents are private to the store.
pub type Checkpoint = Box<dyn Any + Send + Sync>;

pub struct SnapshotInfo {
    pub catalog: StoredCatalog,
    /// The size of its SSTables, whether or not the store shares them.
    pub size_bytes: u64,
}

/// The caller checks that a snapshot's name is a plain file name, and makes one snapshot call at a time.
pub trait LocalAdmin: Send + Sync {
    fn get_stats(&self) -> StoreStats;

    fn get_table_stats(&self, table: &TableHandle) -> TableStats;

    /// Moves everything written so far into SSTables.
    fn flush(&self) -> Result<()>;

    /// Flushes, and merges each table's SSTables into one.
    fn compact(&self, tables: &[&TableHandle]) -> Result<()>;

    /// Whether a sample of the row's cells has a timestamp in `range`. Its cost does not depend on the row's size.
    fn has_timestamp_in(&self, table: &TableHandle, decorated_key: &[u8], range: &Range<i64>) -> Result<bool>;

    /// Flushes, and rejects all later writes and schema changes.
    fn drain(&self) -> Result<()>;

    /// Keeps all that has been written to `tables` so far. No snapshot may have the name yet.
    fn take_snapshot(&self, name: &str, catalog: CatalogJson, tables: &[&TableHandle]) -> Result<()>;

    /// As [`Self::take_snapshot`], for tables that the next catalog change drops. It works on a full disk.
    fn take_snapshot_before_drop(&self, name: &str, catalog: CatalogJson, tables: &[&TableHandle]) -> Result<()>;

    fn list_snapshots(&self) -> Result<Vec<String>>;

    fn read_snapshot(&self, name: &str) -> Result<SnapshotInfo>;

    /// Returns new tables with the snapshot's data, by the ids that its catalog has. They are permanent once
    /// a committed catalog lists them.
    fn restore_snapshot_tables(&self, name: &str) -> Result<BTreeMap<TableId, TableHandle>>;

    fn clear_snapshot(&self, name: &str) -> Result<()>;

    /// Returns read-only copies of `tables` as they all are at one moment. Each keeps its files until it is dropped.
    fn pin_view(&self, tables: &[&TableHandle]) -> Vec<TableHandle>;

    fn create_checkpoint(&self, tables: &[&TableHandle]) -> Result<Checkpoint>;

    /// Returns a new table with the data that `table` had at the checkpoint.
    fn restore_checkpoint_table(&self, checkpoint: &Checkpoint, table: &TableHandle) -> TableHandle;

    /// Commits a catalog whose tables come from [`Self::restore_checkpoint_table`].
    fn commit_rollback(&self, checkpoint: &Checkpoint, change: CatalogChange<'_>) -> Result<()>;
}
