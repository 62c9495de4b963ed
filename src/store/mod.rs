//! Storage: sorted rows of cells. It compares bytes, and knows no types or protocol.
//!
//! The layers above use the [`Store`] trait, through [`AnyStore`]. [`lsm`] and [`cluster`] implement it.

mod admin;
mod batch;
mod boxed_future;
mod catalog;
#[cfg(feature = "cluster")]
pub mod cluster;
mod cursor;
#[cfg(feature = "cluster")]
mod cursor_future;
mod dispatch;
mod encoding;
mod error;
mod locks;
pub mod lsm;
mod memory_table;
mod stats;
mod table;

pub use self::admin::{Checkpoint, LocalAdmin, SnapshotInfo};
pub use self::batch::*;
pub use self::boxed_future::create_boxed;
pub use self::catalog::{CatalogChange, CatalogJson, StoredCatalog};
#[cfg(feature = "cluster")]
use self::cursor::VersionVisitor;
pub use self::cursor::{EntryVisitor, ReadHint, ReadOptions, RowCursor};
pub use self::dispatch::{AnyCursor, AnySnapshot, AnyStore};
pub use self::encoding::row_builder::RowBuilder;
pub use self::encoding::row_mutation::{RowMutation, Step};
pub use self::error::{Result, StoreError};
pub use self::locks::RowLockGuard;
pub use self::memory_table::MemoryTable;
pub use self::stats::{StoreStats, TableStats};
pub use self::table::{TableDefinition, TableHandle, TableId};
use crate::model::consistency::Consistency;

/// Stores tables of rows, and the catalog that defines them.
///
/// A method may block its thread on a local disk, but never on the network.
pub trait Store: Send + Sync {
    type ReadSnapshot<'a>: Send + Sync
    where
        Self: 'a;
    type Cursor<'a>: RowCursor
    where
        Self: 'a;

    /// Returns an empty table. It may be written once [`Self::commit_catalog`] has listed it.
    fn create_table(&self) -> TableHandle;

    /// Returns a table that the stored catalog lists, or `None` if the store has no such table.
    fn open_table(&self, id: TableId, definition: TableDefinition<'_>) -> Option<TableHandle>;

    /// Keeps the table's storage alive for the cursors that borrow the result.
    fn pin_table<'a>(&'a self, table: &'a TableHandle) -> Self::ReadSnapshot<'a>;

    fn open_cursor<'a>(&'a self, snapshot: &'a Self::ReadSnapshot<'_>, options: ReadOptions) -> Self::Cursor<'a>;

    /// Takes the locks that this store needs between reading these rows and applying the index writes
    /// that were derived from them.
    fn lock_indexed_rows(&self, decorated_keys: &[&[u8]]) -> impl Future<Output = RowLockGuard<'_>> + Send;

    /// Makes the batch visible to readers. It is durable once [`Self::wait_durable`] returns.
    ///
    /// After [`StoreError::StaleCatalog`] the batch can be applied again, with the index writes of a
    /// newer catalog.
    fn apply(
        &self,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<CommitToken>> + Send;

    /// Starts a conditional write. The caller then reads the row, and calls [`Self::apply_if`].
    fn begin_conditional_write(
        &self,
        table: &TableHandle,
        decorated_key: &[u8],
        serial_level: Consistency,
    ) -> impl Future<Output = Result<CasPrecondition<'_>>> + Send;

    /// As [`Self::apply`], but fails with [`StoreError::Conflict`] if another conditional write has changed
    /// the row since `precondition` was taken. An empty batch only checks that.
    fn apply_if(
        &self,
        precondition: &CasPrecondition<'_>,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<CommitToken>> + Send;

    /// Returns a token that covers every write applied so far.
    fn get_last_commit_token(&self) -> CommitToken;

    /// Waits until the write may be acknowledged under the configured sync mode. It also applies back-pressure.
    fn wait_durable(&self, token: CommitToken) -> impl Future<Output = Result<()>> + Send;

    /// Makes every write applied so far durable, whatever the sync mode.
    fn sync_commit_log(&self) -> Result<()>;

    /// Returns the stored catalog if its revision is above `after_revision`. The first revision is 1.
    fn load_catalog(&self, after_revision: i64) -> impl Future<Output = Result<Option<StoredCatalog>>> + Send;

    /// Whether a request may start on this revision without calling [`Self::load_catalog`] first.
    fn is_catalog_current(&self, revision: i64) -> bool;

    /// Durably stores the catalog as the next revision, and drops every table that it does not list. Fails
    /// with [`StoreError::Conflict`] if another server has committed since `change.base_revision`.
    fn commit_catalog(&self, change: CatalogChange<'_>) -> impl Future<Output = Result<()>> + Send;

    /// A barrier for an index that `revision` has added. When it returns, each write that used an older catalog
    /// is either visible to a read at `ALL`, or will fail with [`StoreError::StaleCatalog`].
    fn wait_for_in_flight_writes(&self, revision: i64) -> impl Future<Output = Result<()>> + Send;

    /// Whether other servers may use the same data at the same time.
    fn is_shared(&self) -> bool;

    /// Returns the error that a write would fail with, if any.
    fn check_writable(&self) -> Result<()>;

    /// `None` if the store has no local files.
    fn get_local_admin(&self) -> Option<&dyn LocalAdmin>;

    /// No write may be in flight, and later ones are rejected.
    fn close(&self) -> Result<()>;
}
