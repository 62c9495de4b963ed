//! Selects a store at run time. With enums the layers above are compiled once, and a reader's visitor is still
//! inlined into the embedded store's loop.

use futures::future::Either::{Left, Right};

#[cfg(feature = "cluster")]
use super::cluster::{Cluster, ClusterCursor};
#[cfg(feature = "cluster")]
use super::cursor_future::CursorFuture;
use super::lsm::{EmbeddedCursor, EmbeddedStore, ReadSnapshot};
use super::memory_table::MemoryCursor;
use super::*;
use crate::model::cell::Cell;
use crate::model::ordered::{ByteRange, SmallBytes};

pub struct AnyStore(Backend);

enum Backend {
    Embedded(Box<EmbeddedStore>),
    #[cfg(feature = "cluster")]
    Cluster(Box<Cluster>),
}

pub struct AnySnapshot<'a>(Snapshot<'a>);

enum Snapshot<'a> {
    Embedded(&'a EmbeddedStore, ReadSnapshot<'a>),
    #[cfg(feature = "cluster")]
    Cluster(&'a Cluster, TableId),
    Memory(&'a MemoryTable),
}

pub struct AnyCursor<'a>(Cursor<'a>);

#[expect(clippy::large_enum_variant, reason = "boxing the embedded cursor would cost each read an allocation")]
enum Cursor<'a> {
    Embedded(EmbeddedCursor<'a>),
    #[cfg(feature = "cluster")]
    Cluster(Box<ClusterCursor<'a>>),
    Memory(Box<MemoryCursor<'a>>),
}

impl From<EmbeddedStore> for AnyStore {
    fn from(store: EmbeddedStore) -> Self {
        Self(Backend::Embedded(store.into()))
    }
}

#[cfg(feature = "cluster")]
impl From<Cluster> for AnyStore {
    fn from(store: Cluster) -> Self {
        Self(Backend::Cluster(store.into()))
    }
}

impl AnyStore {
    /// For bulk loads, and for the tests and fuzzers of the engine.
    pub fn get_lsm(&self) -> Option<&lsm::Lsm> {
        match &self.0 {
            Backend::Embedded(store) => Some(store.get_lsm()),
            #[cfg(feature = "cluster")]
            Backend::Cluster(_) => None,
        }
    }
}

macro_rules! call_store {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match &$self.0 {
            Backend::Embedded(store) => store.$method($($argument),*),
            #[cfg(feature = "cluster")]
            Backend::Cluster(store) => store.$method($($argument),*),
        }
    };
}

/// The cluster's futures take kilobytes, so they are boxed.
#[cfg(feature = "cluster")]
macro_rules! call_store_async {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match &$self.0 {
            Backend::Embedded(store) => Left(store.$method($($argument),*)),
            #[cfg(feature = "cluster")]
            Backend::Cluster(store) => Right(create_boxed(move || store.$method($($argument),*))),
        }
    };
}

#[cfg(not(feature = "cluster"))]
use call_store as call_store_async;

macro_rules! call_cursor {
    ($cursor:expr, $method:ident($($argument:expr),*)) => {
        match $cursor {
            Cursor::Embedded(cursor) => cursor.$method($($argument),*),
            #[cfg(feature = "cluster")]
            Cursor::Cluster(cursor) => cursor.$method($($argument),*),
            Cursor::Memory(cursor) => cursor.$method($($argument),*),
        }
    };
}

#[cfg(not(feature = "cluster"))]
macro_rules! call_cursor_async {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match &mut $self.0 {
            Cursor::Embedded(cursor) => Left(cursor.$method($($argument),*)),
            Cursor::Memory(cursor) => Right(cursor.$method($($argument),*)),
        }
    };
}

#[cfg(feature = "cluster")]
macro_rules! call_cursor_async {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match &mut $self.0 {
            Cursor::Embedded(cursor) => CursorFuture::from_ready(cursor.$method($($argument),*)),
            Cursor::Cluster(cursor) => CursorFuture::Pending(create_boxed(move || cursor.$method($($argument),*))),
            Cursor::Memory(cursor) => CursorFuture::from_ready(cursor.$method($($argument),*)),
        }
    };
}

impl Store for AnyStore {
    type ReadSnapshot<'a> = AnySnapshot<'a>;
    type Cursor<'a> = AnyCursor<'a>;

    fn create_table(&self) -> TableHandle {
        call_store!(self.create_table())
    }

    fn open_table(&self, id: TableId, definition: TableDefinition<'_>) -> Option<TableHandle> {
        call_store!(self.open_table(id, definition))
    }

    #[inline]
    fn pin_table<'a>(&'a self, table: &'a TableHandle) -> AnySnapshot<'a> {
        AnySnapshot(match (table.get_state(), &self.0) {
            (Some(memory_table), _) => Snapshot::Memory(memory_table),
            (None, Backend::Embedded(store)) => Snapshot::Embedded(store, store.pin_table(table)),
            #[cfg(feature = "cluster")]
            (None, Backend::Cluster(store)) => Snapshot::Cluster(store, store.pin_table(table)),
        })
    }

    #[inline]
    fn open_cursor<'a>(&'a self, snapshot: &'a AnySnapshot<'_>, options: ReadOptions) -> AnyCursor<'a> {
        AnyCursor(match &snapshot.0 {
            Snapshot::Embedded(store, snapshot) => Cursor::Embedded(store.open_cursor(snapshot, options)),
            #[cfg(feature = "cluster")]
            Snapshot::Cluster(store, snapshot) => Cursor::Cluster(store.open_cursor(snapshot, options).into()),
            Snapshot::Memory(table) => Cursor::Memory(table.open_cursor(options.now).into()),
        })
    }

    fn lock_indexed_rows(&self, decorated_keys: &[&[u8]]) -> impl Future<Output = RowLockGuard<'_>> {
        call_store_async!(self.lock_indexed_rows(decorated_keys))
    }

    #[inline]
    fn apply(&self, batch: &mut WriteBatch<'_>, options: WriteOptions) -> impl Future<Output = Result<CommitToken>> {
        call_store_async!(self.apply(batch, options))
    }

    fn begin_conditional_write(
        &self,
        table: &TableHandle,
        decorated_key: &[u8],
        serial_level: Consistency,
    ) -> impl Future<Output = Result<CasPrecondition<'_>>> {
        call_store_async!(self.begin_conditional_write(table, decorated_key, serial_level))
    }

    fn apply_if(
        &self,
        precondition: &CasPrecondition<'_>,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
    ) -> impl Future<Output = Result<CommitToken>> {
        call_store_async!(self.apply_if(precondition, batch, options))
    }

    fn get_last_commit_token(&self) -> CommitToken {
        call_store!(self.get_last_commit_token())
    }

    #[inline]
    fn wait_durable(&self, token: CommitToken) -> impl Future<Output = Result<()>> {
        match &self.0 {
            #[cfg(feature = "cluster")]
            Backend::Embedded(store) => Left(store.wait_durable(token)),
            #[cfg(feature = "cluster")]
            Backend::Cluster(store) => Right(store.wait_durable(token)),
            #[cfg(not(feature = "cluster"))]
            Backend::Embedded(store) => store.wait_durable(token),
        }
    }

    fn sync_commit_log(&self) -> Result<()> {
        call_store!(self.sync_commit_log())
    }

    fn load_catalog(&self, after_revision: i64) -> impl Future<Output = Result<Option<StoredCatalog>>> {
        call_store_async!(self.load_catalog(after_revision))
    }

    #[inline]
    fn is_catalog_current(&self, revision: i64) -> bool {
        call_store!(self.is_catalog_current(revision))
    }

    fn commit_catalog(&self, change: CatalogChange<'_>) -> impl Future<Output = Result<()>> {
        call_store_async!(self.commit_catalog(change))
    }

    fn wait_for_in_flight_writes(&self, revision: i64) -> impl Future<Output = Result<()>> {
        call_store_async!(self.wait_for_in_flight_writes(revision))
    }

    #[inline]
    fn is_shared(&self) -> bool {
        call_store!(self.is_shared())
    }

    fn check_writable(&self) -> Result<()> {
        call_store!(self.check_writable())
    }

    fn get_local_admin(&self) -> Option<&dyn LocalAdmin> {
        call_store!(self.get_local_admin())
    }

    fn close(&self) -> Result<()> {
        call_store!(self.close())
    }
}

impl RowCursor for AnyCursor<'_> {
    #[inline]
    fn set_hint(&mut self, build_hint: impl FnOnce() -> ReadHint) {
        call_cursor!(&mut self.0, set_hint(build_hint))
    }

    #[inline]
    fn get_decorated_key(&self) -> &[u8] {
        call_cursor!(&self.0, get_decorated_key())
    }

    #[inline(always)]
    fn seek(&mut self, decorated_key: &[u8], upcoming: &[SmallBytes]) -> impl Future<Output = Result<()>> {
        call_cursor_async!(self.seek(decorated_key, upcoming))
    }

    fn set_overlay(&mut self, mutation: Option<&RowMutation>) -> Result<()> {
        call_cursor!(&mut self.0, set_overlay(mutation))
    }

    fn start_scan(&mut self, start: &[u8]) -> Result<()> {
        call_cursor!(&mut self.0, start_scan(start))
    }

    #[inline(always)]
    fn next_row(&mut self) -> impl Future<Output = Result<bool>> {
        call_cursor_async!(self.next_row())
    }

    #[inline(always)]
    fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        visit: impl FnMut(&[u8], &Cell<'_>) -> bool + Send,
    ) -> impl Future<Output = Result<()>> {
        call_cursor_async!(self.slice(byte_range, reversed, visit))
    }

    #[inline]
    fn slice_versions(
        &mut self,
        byte_range: &ByteRange,
        visit: impl FnMut(&[u8], &Cell<'_>, CellVersion) -> bool + Send,
    ) -> impl Future<Output = Result<()>> {
        call_cursor_async!(self.slice_versions(byte_range, visit))
    }

    fn visit_entries(&mut self, start: &[u8], visit: &mut EntryVisitor<'_>) -> impl Future<Output = Result<()>> {
        call_cursor_async!(self.visit_entries(start, visit))
    }

    #[inline]
    fn is_row_absent(&self) -> bool {
        call_cursor!(&self.0, is_row_absent())
    }

    fn has_any_entry(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> {
        call_cursor_async!(self.has_any_entry(byte_range))
    }

    fn may_have_cells(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> {
        call_cursor_async!(self.may_have_cells(byte_range))
    }

    #[inline]
    fn get_sstable_count(&self) -> u64 {
        call_cursor!(&self.0, get_sstable_count())
    }
}
