//! The engine as a [`Store`]. Reads and writes complete before their futures are polled.

mod admin;
mod counters;
mod cursor;

use std::future::ready;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

pub use self::cursor::EmbeddedCursor;
use super::fs::Directory;
use super::{ColumnFamilyStore, Lsm, LsmOptions, LsmWriteBatch, ReadSnapshot, manifest};
use crate::model::cell::Stamp;
use crate::model::clock::MAX_CLOCK_LEAD_MICROS;
use crate::model::consistency::Consistency;
use crate::model::ordered;
use crate::store::locks::{RowLocks, StripedLocks};
use crate::store::*;

/// Locks are taken in the order of the fields.
pub struct EmbeddedStore {
    lsm: Lsm,
    cas_locks: RowLocks,
    index_locks: RowLocks,
    /// A write that used an older catalog may lack index entries. Each write holds this for reading.
    min_catalog_revision: RwLock<i64>,
    /// Held only within one call of [`Self::append_batch`].
    counter_locks: StripedLocks<Mutex<()>>,
}

#[inline]
pub(super) fn get_cf_store(table: &TableHandle) -> &Arc<ColumnFamilyStore> {
    table.get_state().expect("the handle belongs to the embedded store")
}

fn create_handle(cf_store: Arc<ColumnFamilyStore>) -> TableHandle {
    TableHandle::new(cf_store.id(), cf_store)
}

fn set_gc_grace(cf_store: &ColumnFamilyStore, TableDefinition { family, is_index }: TableDefinition<'_>) {
    // Only the server writes to an index, in timestamp order, so no late write can need a tombstone.
    cf_store.set_grace_seconds(if is_index { 0 } else { family.gc_grace_seconds.into() });
}

/// Runs `commit` with the change's JSON and column family stores, and then applies each table's settings.
fn commit_change(
    change: CatalogChange<'_>,
    commit: impl FnOnce(CatalogJson, &[Arc<ColumnFamilyStore>]) -> Result<()>,
) -> Result<()> {
    commit(change.json, &change.tables.iter().map(|(table, _)| get_cf_store(table).clone()).collect::<Vec<_>>())?;
    change.tables.iter().for_each(|&(table, definition)| set_gc_grace(get_cf_store(table), definition));
    Ok(())
}

impl EmbeddedStore {
    /// Opens a data directory, or creates one where there is none or an empty one.
    pub fn open(directory: Directory, options: LsmOptions) -> Result<Self> {
        Ok(Self {
            lsm: Lsm::open(directory, options)?,
            cas_locks: RowLocks::default(),
            index_locks: RowLocks::default(),
            min_catalog_revision: RwLock::new(0),
            counter_locks: StripedLocks::default(),
        })
    }

    pub fn get_lsm(&self) -> &Lsm {
        &self.lsm
    }

    /// Writes the batch as one log record.
    fn append_batch(&self, batch: &mut WriteBatch<'_>, options: WriteOptions) -> Result<CommitToken> {
        if batch.is_empty() {
            // A conditional write that was not applied has read data that may not be durable yet.
            return Ok(self.lsm.get_last_commit_token());
        }
        let min_catalog_revision = self.min_catalog_revision.read();
        if options.catalog_revision < *min_catalog_revision {
            return Err(StoreError::StaleCatalog);
        }
        let mut record = LsmWriteBatch::default();
        // A query checks the row of each entry, so an extra entry is harmless but a missing one is not.
        self.push_index_writes(&mut record, &batch.index_writes, IndexOperation::Insert, options.now)?;
        for TableWrite { table, decorated_key, mutation } in batch.rows.drain(..) {
            record.push(get_cf_store(table), decorated_key, mutation);
        }
        self.push_index_writes(&mut record, &batch.index_writes, IndexOperation::Remove, options.now)?;
        // The locks are released when the record is visible, before it is synced.
        let _counter_locks = self.push_counters(&mut record, std::mem::take(&mut batch.counters), options.now)?;
        self.lsm.append(record)
    }

    #[inline]
    fn push_index_writes<'a>(
        &self,
        record: &mut LsmWriteBatch<'a>,
        writes: &'a [IndexWrite],
        operation: IndexOperation,
        now: i64,
    ) -> Result<()> {
        for write in writes.iter().filter(|write| write.operation == operation) {
            let stamp = Stamp { timestamp: self.lsm.next_timestamp(), local_write_time: now };
            record.push(get_cf_store(&write.table), write.decorated_key.clone(), write.encode(stamp)?);
        }
        Ok(())
    }

    /// Returns a timestamp above those of the row's conditional writes, even if the clock has stepped back.
    fn find_min_cas_timestamp(&self, cf_store: &ColumnFamilyStore, decorated_key: &[u8]) -> Result<i64> {
        let high_water_mark = self.lsm.next_timestamp();
        if high_water_mark - self.lsm.engine.options.clock.micros() <= MAX_CLOCK_LEAD_MICROS {
            return Ok(high_water_mark);
        }
        // Only a row that was written while the clock was ahead needs a timestamp from the future.
        let (read_snapshot, mut min_timestamp) = (cf_store.pin_snapshot(), i64::MIN);
        let mut rows = read_snapshot.rows(0);
        rows.enable_yielding();
        rows.scan_from(decorated_key)?;
        if rows.next_row()? && rows.id() == decorated_key {
            rows.merger.rewrite(
                |_| {},
                |entry| {
                    let stamps = entry.cell.map(|cell| cell.stamp).into_iter().chain(entry.range_tombstone);
                    for stamp in stamps.filter(|stamp| stamp.timestamp <= high_water_mark + MAX_CLOCK_LEAD_MICROS) {
                        // 2, because overwriting a collection deletes at one below the write's timestamp.
                        min_timestamp = min_timestamp.max(stamp.timestamp + 2);
                    }
                    Ok(())
                },
            )?;
        }
        Ok(min_timestamp)
    }
}

impl Store for EmbeddedStore {
    type ReadSnapshot<'a> = ReadSnapshot<'a>;
    type Cursor<'a> = EmbeddedCursor<'a>;

    fn create_table(&self) -> TableHandle {
        create_handle(self.lsm.new_cf_store())
    }

    fn open_table(&self, id: TableId, definition: TableDefinition<'_>) -> Option<TableHandle> {
        let cf_store = self.lsm.engine.cf_stores.read().get(&id)?.clone();
        set_gc_grace(&cf_store, definition);
        Some(create_handle(cf_store))
    }

    #[inline]
    fn pin_table<'a>(&'a self, table: &'a TableHandle) -> ReadSnapshot<'a> {
        get_cf_store(table).pin_snapshot()
    }

    #[inline]
    fn open_cursor<'a>(&'a self, snapshot: &'a ReadSnapshot<'_>, options: ReadOptions) -> EmbeddedCursor<'a> {
        EmbeddedCursor::new(snapshot.rows(options.now))
    }

    fn lock_indexed_rows(&self, decorated_keys: &[&[u8]]) -> impl Future<Output = RowLockGuard<'_>> {
        self.index_locks.lock_rows(decorated_keys)
    }

    #[inline]
    fn apply(&self, batch: &mut WriteBatch<'_>, options: WriteOptions) -> impl Future<Output = Result<CommitToken>> {
        ready(self.append_batch(batch, options))
    }

    async fn begin_conditional_write(
        &self,
        table: &TableHandle,
        decorated_key: &[u8],
        serial_level: Consistency,
    ) -> Result<CasPrecondition<'_>> {
        let _lock = self.cas_locks.lock_rows(&[decorated_key]).await;
        let min_timestamp = self.find_min_cas_timestamp(get_cf_store(table), decorated_key)?;
        let (table, decorated_key) = (table.clone(), ordered::to_small_bytes(decorated_key));
        Ok(CasPrecondition { min_timestamp, table, decorated_key, serial_level, row_version: None, _lock })
    }

    /// The precondition's lock has excluded other conditional writes.
    fn apply_if(
        &self,
        _: &CasPrecondition<'_>,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<CommitToken>> {
        self.apply(batch, options)
    }

    fn get_last_commit_token(&self) -> CommitToken {
        self.lsm.get_last_commit_token()
    }

    #[inline]
    fn wait_durable(&self, token: CommitToken) -> impl Future<Output = Result<()>> {
        self.lsm.acknowledge(token)
    }

    fn sync_commit_log(&self) -> Result<()> {
        self.lsm.sync_commit_log()
    }

    /// The manifest stores no revision, as only this process changes it.
    async fn load_catalog(&self, after_revision: i64) -> Result<Option<StoredCatalog>> {
        let json = if after_revision == 0 { self.lsm.catalog() } else { None };
        Ok(json.map(|json| StoredCatalog {
            revision: 1,
            json,
            origin: self.lsm.directory().path().join(manifest::NAME),
        }))
    }

    #[inline]
    fn is_catalog_current(&self, _: i64) -> bool {
        true
    }

    /// Later writes to a dropped table are discarded.
    async fn commit_catalog(&self, change: CatalogChange<'_>) -> Result<()> {
        commit_change(change, |json, cf_stores| self.lsm.commit_cf_stores(json, cf_stores))
    }

    async fn wait_for_in_flight_writes(&self, revision: i64) -> Result<()> {
        let mut min_catalog_revision = self.min_catalog_revision.write();
        *min_catalog_revision = revision.max(*min_catalog_revision);
        Ok(())
    }

    #[inline]
    fn is_shared(&self) -> bool {
        false
    }

    fn check_writable(&self) -> Result<()> {
        self.lsm.check_writable()
    }

    fn get_local_admin(&self) -> Option<&dyn LocalAdmin> {
        Some(&self.lsm)
    }

    fn close(&self) -> Result<()> {
        self.lsm.close()
    }
}
