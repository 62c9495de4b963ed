//! A Cassandra or ScyllaDB cluster as the store. Each of our tables is an ordinary CQL table there.
//!
//! docs/storage-format.md gives the layout, and docs/cluster.md what is atomic.

mod batch_log;
mod catalog;
mod conditional;
mod connect;
mod counters;
mod cql_rows;
mod cursor;
mod dialect;
mod edits;
mod failure;
mod grouping;
mod index;
mod key_list;
mod lease;
mod migration;
mod names;
mod overlay;
mod page;
mod prefetch;
mod query;
mod replicas;
mod retry;
mod scan;
mod send;
mod statements;
mod stored;
mod sweep;
mod table;
mod table_mapping;
mod tombstones;
mod write;

use std::sync::Arc;

use self::batch_log::BatchLog;
use self::catalog::CatalogTable;
pub use self::connect::ClusterOptions;
pub use self::cursor::ClusterCursor;
use self::write::WritePlan;
use super::locks::RowLocks;
use super::*;
use crate::model::clock::{Clock, UniqueClock};

pub struct Cluster {
    catalog: Arc<CatalogTable>,
    clock: Arc<dyn Clock>,
    unique_clock: UniqueClock,
    /// They spare this gateway's own conditional writes from conflicting in the cluster.
    cas_locks: RowLocks,
}

impl Cluster {
    /// Migrates tables of an older format. The driver runs on the current Tokio runtime.
    pub async fn connect(options: &ClusterOptions, clock: Arc<dyn Clock>) -> Result<Self> {
        let catalog = Arc::new(CatalogTable::open(connect::connect(options).await?, &options.keyspace).await?);
        Box::pin(migration::migrate(&catalog, &*clock)).await?;
        BatchLog::new(&catalog).create_table().await?;
        tokio::spawn(batch_log::replay_abandoned_writes(Arc::downgrade(&catalog), clock.clone()));
        tokio::spawn(sweep::sweep_indexes(Arc::downgrade(&catalog), clock.clone()));
        tokio::spawn(replicas::maintain_replication(Arc::downgrade(&catalog)));
        Ok(Self { catalog, unique_clock: UniqueClock::new(clock.clone()), clock, cas_locks: RowLocks::default() })
    }
}

impl Store for Cluster {
    type ReadSnapshot<'a> = TableId;
    type Cursor<'a> = ClusterCursor<'a>;

    fn create_table(&self) -> TableHandle {
        // Gateways do not coordinate ids. With 62 random bits they need not.
        TableHandle::new(uuid::Uuid::new_v4().as_u64_pair().1, ())
    }

    fn open_table(&self, id: TableId, _: TableDefinition<'_>) -> Option<TableHandle> {
        Some(TableHandle::new(id, ()))
    }

    fn pin_table(&self, table: &TableHandle) -> TableId {
        table.get_id()
    }

    fn open_cursor<'a>(&'a self, &table_id: &'a TableId, options: ReadOptions) -> ClusterCursor<'a> {
        ClusterCursor::new(self, table_id, options)
    }

    /// Index entries name their cells' versions, so concurrent writes need no lock.
    async fn lock_indexed_rows(&self, _: &[&[u8]]) -> RowLockGuard<'_> {
        RowLockGuard::default()
    }

    async fn apply(&self, batch: &mut WriteBatch<'_>, options: WriteOptions) -> Result<CommitToken> {
        WritePlan::new(self, batch, options, None)?.send(&mut batch.progress).await.map(|()| CommitToken::default())
    }

    async fn begin_conditional_write(
        &self,
        table: &TableHandle,
        decorated_key: &[u8],
        serial_level: Consistency,
    ) -> Result<CasPrecondition<'_>> {
        self.read_precondition(table, decorated_key, serial_level).await
    }

    async fn apply_if(
        &self,
        precondition: &CasPrecondition<'_>,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
    ) -> Result<CommitToken> {
        let plan = WritePlan::new(self, batch, options, Some(precondition))?;
        plan.send(&mut batch.progress).await.map(|()| CommitToken::default())
    }

    fn get_last_commit_token(&self) -> CommitToken {
        CommitToken::default()
    }

    /// The cluster has acknowledged each write that was applied.
    async fn wait_durable(&self, _: CommitToken) -> Result<()> {
        Ok(())
    }

    fn sync_commit_log(&self) -> Result<()> {
        Ok(())
    }

    async fn load_catalog(&self, after_revision: i64) -> Result<Option<StoredCatalog>> {
        self.catalog.load_after(after_revision).await
    }

    fn is_catalog_current(&self, revision: i64) -> bool {
        self.catalog.is_current(revision)
    }

    async fn commit_catalog(&self, change: CatalogChange<'_>) -> Result<()> {
        self.catalog.commit(change).await
    }

    async fn wait_for_in_flight_writes(&self, _: i64) -> Result<()> {
        self.catalog.wait_for_lease_expiry().await?;
        BatchLog::new(&self.catalog).replay_all(&*self.clock).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn check_writable(&self) -> Result<()> {
        self.catalog.check_reachable()
    }

    fn get_local_admin(&self) -> Option<&dyn LocalAdmin> {
        None
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }
}
