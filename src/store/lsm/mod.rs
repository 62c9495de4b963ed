//! The embedded store: an LSM-tree for each column family, and one commit log.
//!
//! A write goes to the [`log`] and a [`memtable`]. When the memtables together reach their budget,
//! [`flush`] turns them into [`sstable`] files, which [`compaction`] later merges. The [`manifest`]
//! lists the files that count, and [`recovery`] replays the log over them.

mod batch;
mod bulk_load;
mod cf_store;
mod checkpoint;
mod commit;
mod compaction;
mod descriptors;
mod files;
mod flush;
mod format;
pub mod fs;
mod late_writes;
mod lock;
mod log;
mod manifest;
mod memtable;
mod overlap;
mod purge;
mod recovery;
mod reserve;
mod row_cursor;
mod signal;
mod skip;
mod snapshot;
mod source;
mod sstable;
mod stats;
mod store;
mod suspension;
mod verify;
mod view;
mod yield_budget;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicIsize, AtomicU64, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, RwLock};

pub use self::batch::LsmWriteBatch;
pub use self::bulk_load::BulkWriter;
pub use self::cf_store::{ColumnFamilyStore, ColumnFamilyStoreSize, ReadSnapshot};
pub use self::checkpoint::Checkpoint;
use self::commit::PendingCompactions;
pub use self::descriptors::get_descriptor_budget;
use self::files::Files;
use self::fs::Directory;
use self::lock::DirectoryLock;
use self::log::Log;
pub use self::log::SyncMode;
use self::manifest::Manifest;
pub use self::recovery::{
    CONVERSION_FILE_NAME, CONVERSION_TEMPORARY_NAME, check_unused, find_cassandra_file, is_store,
};
use self::reserve::Reserve;
pub use self::row_cursor::LsmRowCursor;
use self::signal::Signal;
pub use self::snapshot::{Snapshot, snapshots_in};
pub use self::store::{EmbeddedCursor, EmbeddedStore};
pub use self::verify::{VerifyReport, salvage, verify};
use crate::model::clock::{Clock, SystemClock, next_unique_micros};
use crate::store::{CatalogJson, CommitToken, Result, StoreError};

#[derive(Clone)]
pub struct LsmOptions {
    /// A flush starts when all memtables together hold this much.
    pub memtable_bytes: usize,
    pub cache_bytes: usize,
    /// The maximum number of open SSTables. `None` derives it from [`get_descriptor_budget`].
    pub max_open_sstables: Option<usize>,
    pub sync: SyncMode,
    /// The files are in memory, so compaction frees overwritten values early.
    pub is_ephemeral: bool,
    /// Without threads, [`Lsm::acknowledge`] itself syncs, flushes and compacts, so that a seeded
    /// test makes the same file calls every time.
    pub background_threads: bool,
    pub clock: Arc<dyn Clock>,
}

impl Default for LsmOptions {
    fn default() -> Self {
        Self {
            memtable_bytes: 32 << 20,
            cache_bytes: 96 << 20,
            max_open_sstables: None,
            sync: SyncMode::Batch,
            is_ephemeral: false,
            background_threads: true,
            clock: Arc::new(SystemClock),
        }
    }
}

/// Dropping it without [`Self::close`] leaves the directory as a kill would.
pub struct Lsm {
    engine: Arc<Engine>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    drained: AtomicBool,
}

/// Locks are taken in the order `flushing`, `manifest`, the log's, `cf_stores`.
struct Engine {
    options: LsmOptions,
    files: Files,
    log: Log,
    reserve: Reserve,
    /// Writers hold this for reading, so to hold it for writing is to pause them.
    cf_stores: RwLock<BTreeMap<u64, Arc<ColumnFamilyStore>>>,
    /// As last written. Held while SSTables are added or removed.
    manifest: Mutex<Manifest>,
    /// Locked only with `manifest` held.
    pending_compactions: Mutex<PendingCompactions>,
    last_timestamp: AtomicI64,
    /// What has been written since the last flush began.
    memtable_bytes: AtomicIsize,
    log_bytes: AtomicUsize,
    /// No unflushed write is older than this clock second.
    memtable_start_second: AtomicI64,
    flush_count: AtomicU64,
    flushing: Mutex<()>,
    flush_work: Signal,
    compaction_work: Signal,
    /// Held while compactions claim or release SSTables. Holds the disk space that they have reserved, in bytes.
    claims: Mutex<u64>,
    released: Condvar,
    stopping: AtomicBool,
    /// Last, so that it is released after the SSTables have been dropped.
    lock: DirectoryLock,
}

impl Lsm {
    /// Opens a data directory, or starts one where there is none or an empty one.
    pub fn open(directory: Directory, options: LsmOptions) -> Result<Self> {
        directory.make()?;
        let engine = Arc::new(recovery::recover(directory, options)?);
        let store = Self { engine, threads: Mutex::default(), drained: false.into() };
        if store.engine.options.background_threads {
            store.spawn("log", |engine| engine.log.sync_until_stopped())?;
            store.spawn("flush", Engine::flush_until_stopped)?;
            // Two, so that small SSTables are still merged during a long compaction.
            store.spawn("compact-1", Engine::compact_until_stopped)?;
            store.spawn("compact-2", Engine::compact_until_stopped)?;
        }
        Ok(store)
    }

    fn spawn(&self, name: &'static str, work: fn(&Engine)) -> Result<()> {
        let engine = self.engine.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            // Writers would otherwise wait for ever on a thread that is gone.
            if catch_unwind(AssertUnwindSafe(|| work(&engine))).is_err() {
                engine.log.reject_writes(&StoreError::Panicked(name));
            }
        });
        let path = self.directory().path().to_owned();
        self.threads.lock().push(thread.map_err(|cause| StoreError::Io { path, cause })?);
        Ok(())
    }

    pub fn directory(&self) -> &Directory {
        &self.engine.files.directory
    }

    /// What was last given to [`Self::commit_cf_stores`].
    pub fn catalog(&self) -> Option<CatalogJson> {
        self.engine.manifest.lock().catalog.clone()
    }

    pub fn cf_stores(&self) -> BTreeMap<u64, Arc<ColumnFamilyStore>> {
        self.engine.cf_stores.read().clone()
    }

    /// See [`super::Store::commit_catalog`]. On a full disk it accepts only a change that removes a column family store
    /// or shortens the catalog, as a drop or a truncate does.
    pub fn commit_cf_stores(&self, catalog: CatalogJson, cf_stores: &[Arc<ColumnFamilyStore>]) -> Result<()> {
        let commit = || self.replace_cf_stores(&mut self.engine.manifest.lock(), catalog.clone(), cf_stores);
        self.check_not_drained()?;
        match self.engine.log.check_healthy().and_then(|()| commit()) {
            Err(error) if error.is_out_of_space() && self.is_removal(&catalog, cf_stores) => {
                self.engine.run_with_reserve(&error, commit)
            }
            result => result,
        }
    }

    fn is_removal(&self, catalog: &CatalogJson, cf_stores: &[Arc<ColumnFamilyStore>]) -> bool {
        let manifest = self.engine.manifest.lock();
        let kept_count = cf_stores.iter().filter(|cf_store| manifest.cf_stores.contains_key(&cf_store.id())).count();
        kept_count < manifest.cf_stores.len()
            || manifest.catalog.as_ref().is_some_and(|current| catalog.get().len() < current.get().len())
    }

    fn replace_cf_stores(
        &self,
        manifest: &mut Manifest,
        catalog: CatalogJson,
        cf_stores: &[Arc<ColumnFamilyStore>],
    ) -> Result<()> {
        self.engine.commit(manifest, |next| {
            next.catalog = Some(catalog);
            next.set_cf_stores(cf_stores);
        })?;
        *self.engine.cf_stores.write() = cf_stores.iter().map(|cf_store| (cf_store.id(), cf_store.clone())).collect();
        Ok(())
    }

    /// Logs the batch and shows it to readers. It does not wait for the disk.
    pub fn append(&self, batch: LsmWriteBatch<'_>) -> Result<CommitToken> {
        let engine = &*self.engine;
        let _not_paused = engine.cf_stores.read();
        self.check_writable()?;
        let last_timestamp = engine.last_timestamp.load(Ordering::SeqCst);
        let (commit_token, logged) = engine.log.append(|record| batch.write_record(last_timestamp, record));
        let mut grown = 0;
        for (cf_store, row, mutation) in batch.changes {
            grown += engine.log.stop_on_error(cf_store.insert(&row, mutation.encoded_row, mutation.stats))?;
        }
        engine.memtable_bytes.fetch_add(grown, Ordering::Relaxed);
        engine.log_bytes.fetch_add(logged, Ordering::Relaxed);
        if engine.needs_flush() {
            engine.flush_work.raise();
        }
        Ok(commit_token)
    }

    /// A commit token for everything written so far.
    pub fn get_last_commit_token(&self) -> CommitToken {
        self.engine.log.get_last_commit_token()
    }

    /// Waits until the write is durable. If flushes are behind, it also waits for them, so that
    /// writers slow down and memory does not grow.
    pub async fn acknowledge(&self, commit_token: CommitToken) -> Result<()> {
        let engine = &*self.engine;
        if !engine.options.background_threads {
            return self.sync_commit_log();
        }
        if engine.log.mode == SyncMode::Periodic {
            // The other calls that are ready get to share this one's write.
            tokio::task::yield_now().await;
        }
        loop {
            let progress = engine.log.progress.notified();
            let durable = engine.log.has_reached(commit_token);
            match engine.log.check_healthy() {
                Ok(()) if !durable || engine.is_overfull() => progress.await,
                Err(error) if !durable => return Err(error),
                _ => return Ok(()),
            }
        }
    }

    /// Moves everything written so far into SSTables.
    pub fn flush(&self) -> Result<()> {
        self.engine.flush()
    }

    /// Resumes writes that a full disk suspended, and flushes if the memtables are full or old. The
    /// flush thread does this every second; a store without threads needs this call.
    pub fn run_periodic_tasks(&self) -> Result<()> {
        self.engine.run_periodic_tasks()
    }

    /// Refuses all later writes and schema changes, and flushes the earlier ones.
    pub fn drain(&self) -> Result<()> {
        let paused = self.engine.cf_stores.write();
        self.drained.store(true, Ordering::Relaxed);
        drop(paused);
        self.flush()
    }

    pub fn is_drained(&self) -> bool {
        self.drained.load(Ordering::Relaxed)
    }

    fn check_not_drained(&self) -> Result<()> {
        if self.is_drained() { Err(StoreError::ReadOnly("it has been drained".into())) } else { Ok(()) }
    }

    /// Merges a column family store's SSTables into one.
    pub fn compact(&self, cf_store: &Arc<ColumnFamilyStore>) -> Result<()> {
        self.engine.compact_fully(cf_store)
    }

    /// Flushes and removes the log, or keeps the log if the disk is too full for that. No write may
    /// be in flight, and later ones are refused.
    pub fn close(&self) -> Result<()> {
        self.stop_threads();
        let engine = &*self.engine;
        engine.log.suspend_writes(&StoreError::Closed);
        let result = match engine.flush() {
            Err(error) if error.is_out_of_space() => {
                ::log::warn!("{error}; keeping the commit log, which the next start replays");
                engine.log.sync_acknowledged()
            }
            result => result,
        };
        engine.log.reject_writes(&StoreError::Closed);
        result
    }

    fn stop_threads(&self) {
        let engine = &*self.engine;
        engine.stopping.store(true, Ordering::Relaxed);
        [&engine.log.work, &engine.flush_work, &engine.compaction_work].into_iter().for_each(Signal::stop);
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
    }

    fn new_cf_store(&self) -> Arc<ColumnFamilyStore> {
        ColumnFamilyStore::new(self.engine.files.take_number(), Vec::new())
    }

    /// The time in microseconds, but above every earlier result, across restarts too.
    fn next_timestamp(&self) -> i64 {
        next_unique_micros(&*self.engine.options.clock, &self.engine.last_timestamp)
    }

    /// Syncs the log on this thread.
    fn sync_commit_log(&self) -> Result<()> {
        let engine = &*self.engine;
        engine.log.sync()?;
        engine.log.write_sync_marker();
        // The writes are safe in the log, whatever becomes of the flush.
        if engine.needs_flush() && engine.flush().is_ok() && !engine.options.background_threads {
            engine.compact_as_needed();
        }
        Ok(())
    }

    pub fn check_writable(&self) -> Result<()> {
        self.engine.log.check_healthy()?;
        self.check_not_drained()
    }
}

impl Drop for Lsm {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
