//! Turns the memtables into SSTables, and drops the part of the log that they stood for.
//!
//! All column family stores flush together, at a boundary between two log segments. Recovery then needs only one
//! number: the first segment that is not yet in SSTables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cf_store::ColumnFamilyStore;
use super::files::Files;
use super::manifest::SsTableFile;
use super::row_cursor::LsmRowCursor;
use super::sstable::{Access, SsTable};
use super::{Engine, format};
use crate::store::encoding::encoded_row::EntryStats;
use crate::store::{Result, StoreError};

/// A write reaches an SSTable within this time, so that compaction can free what an idle family has
/// deleted or let expire.
const MAX_MEMTABLE_AGE_SECONDS: u64 = 5 * 60;
/// How often the flush thread checks the memtables' age and tries to resume suspended writes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// After a failed attempt it waits this many times the attempt's duration, up to the maximum.
const BACKOFF_FACTOR: u32 = 10;
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// Each SSTable needs a sync, and the file system can share one journal commit among concurrent syncs.
/// A flush uses one more thread for this many column family stores, up to the maximum.
const CF_STORES_PER_FLUSH_THREAD: usize = 16;
const MAX_FLUSH_THREADS: usize = 16;

impl Engine {
    /// The log counts too: overwrites lengthen it, and so recovery, without taking memory.
    fn unflushed_bytes(&self) -> usize {
        let in_memory = self.memtable_bytes.load(Ordering::Relaxed).max(0).cast_unsigned();
        in_memory.max(self.log_bytes.load(Ordering::Relaxed) / 2)
    }

    pub(super) fn needs_flush(&self) -> bool {
        self.unflushed_bytes() >= self.options.memtable_bytes
    }

    /// The margin lets writes go on while a flush gets under way.
    pub(super) fn is_overfull(&self) -> bool {
        self.unflushed_bytes() / 5 * 4 >= self.options.memtable_bytes
    }

    /// A backward step of the clock counts too, so that it cannot postpone the flush.
    fn has_reached_max_age(&self) -> bool {
        let now = self.options.clock.second();
        if self.log_bytes.load(Ordering::Relaxed) == 0 {
            self.memtable_start_second.store(now, Ordering::Relaxed);
        }
        now.abs_diff(self.memtable_start_second.load(Ordering::Relaxed)) >= MAX_MEMTABLE_AGE_SECONDS
    }

    pub(super) fn flush_until_stopped(&self) {
        let mut timeout = POLL_INTERVAL;
        while self.flush_work.wait(Some(timeout)) {
            self.wait_for_compactions();
            let start = Instant::now();
            timeout = match self.run_periodic_tasks() {
                Ok(()) => POLL_INTERVAL,
                Err(_) => (start.elapsed() * BACKOFF_FACTOR).clamp(POLL_INTERVAL, MAX_BACKOFF),
            };
            self.release_freed_memory();
        }
    }

    /// The allocator returns the memory of deleted in-memory files only when the thread that wrote them asks it to.
    pub(super) fn release_freed_memory(&self) {
        if self.options.is_ephemeral {
            #[cfg(feature = "tools")]
            mimalloc::collect(true);
        }
    }

    pub(super) fn run_periodic_tasks(&self) -> Result<()> {
        if self.log.is_suspended() {
            self.resume_writes()?;
        }
        if self.needs_flush() || self.has_reached_max_age() { self.flush() } else { self.commit_pending_compactions() }
    }

    pub(super) fn flush(&self) -> Result<()> {
        let _guard = self.flushing.lock();
        self.log.check_not_failed()?;
        if self.log.is_suspended() {
            return self.flush_and_remove_log();
        }
        if self.log_bytes.load(Ordering::Relaxed) == 0 {
            return Ok(());
        }
        let mut frozen = Vec::new();
        let first_segment = self.log.rotate(|| {
            let cf_stores = self.cf_stores.write();
            frozen = self.freeze_memtables(&cf_stores);
            cf_stores
        })?;
        self.commit_frozen(&frozen, Some(first_segment))?;
        self.files.directory.discard(&format::log_name(first_segment - 1));
        self.flush_count.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Returns the column family stores that have frozen memtables. The caller holds `cf_stores` for writing.
    pub(super) fn freeze_memtables(
        &self,
        cf_stores: &BTreeMap<u64, Arc<ColumnFamilyStore>>,
    ) -> Vec<Arc<ColumnFamilyStore>> {
        self.memtable_bytes.store(0, Ordering::Relaxed);
        self.log_bytes.store(0, Ordering::Relaxed);
        self.memtable_start_second.store(self.options.clock.second(), Ordering::Relaxed);
        cf_stores.values().filter(|cf_store| freeze(cf_store)).cloned().collect()
    }

    /// Replaces the frozen memtables of `cf_stores` with SSTables, and moves the start of replay to
    /// `first_segment`. After an error the memtables stay frozen, for the next attempt.
    pub(super) fn commit_frozen(&self, cf_stores: &[Arc<ColumnFamilyStore>], first_segment: Option<u64>) -> Result<()> {
        let max_thread_count = if self.options.background_threads { MAX_FLUSH_THREADS } else { 1 };
        let sstables = self.log.stop_on_error(write_frozen(&self.files, cf_stores, max_thread_count))?;
        let mut manifest = self.manifest.lock();
        // The SSTables are installed only after this. Otherwise a later manifest could list them, or
        // a compaction's output from them, together with the log that they replace.
        let result = self.commit(&mut manifest, |next| {
            next.first_segment = first_segment;
            next.set_cf_stores(self.cf_stores.read().values());
            for (cf_store, sstable) in cf_stores.iter().zip(&sstables) {
                // A column family store may have been dropped meanwhile.
                if let (Some(listed), Some(sstable)) = (next.cf_stores.get_mut(&cf_store.id()), sstable) {
                    listed.push(SsTableFile { number: sstable.number, size: sstable.size });
                }
            }
        });
        match result {
            Ok(()) => install(cf_stores, &sstables),
            // The new manifest may be the one on disk, so its SSTables must stay.
            Err(ref error) if !error.is_out_of_space() => return result,
            Err(_) => {}
        }
        self.files.discard_unlisted(sstables.iter().flatten().map(|sstable| sstable.number), &manifest);
        self.compaction_work.raise();
        result
    }
}

/// Flushes column family stores that nothing else is using yet.
pub(super) fn flush_alone<'a>(
    files: &Files,
    cf_stores: impl Iterator<Item = &'a Arc<ColumnFamilyStore>>,
) -> Result<()> {
    let frozen: Vec<_> = cf_stores.filter(|cf_store| freeze(cf_store)).cloned().collect();
    write_frozen(files, &frozen, 1).map(|sstables| install(&frozen, &sstables))
}

/// Starts a new memtable, unless the current one is empty, and returns whether the column family store has frozen
/// ones. A failed flush may have left some. Writers must be paused.
pub(super) fn freeze(cf_store: &ColumnFamilyStore) -> bool {
    if cf_store.version.load().memtables.last().is_some_and(|current| !current.is_empty()) {
        cf_store.update(|version| version.memtables.push(Arc::default()));
    }
    cf_store.version.load().memtables.len() > 1
}

/// Writes each column family store's frozen memtables as one durable SSTable. After an error it leaves no SSTable.
fn write_frozen(
    files: &Files,
    cf_stores: &[Arc<ColumnFamilyStore>],
    max_thread_count: usize,
) -> Result<Vec<Option<Arc<SsTable>>>> {
    let write = |cf_store: &Arc<ColumnFamilyStore>| {
        let mut memtables = cf_store.version.load().memtables.clone();
        memtables.pop();
        let mut stats = memtables.iter().fold(EntryStats::default(), |sum, memtable| sum.plus(memtable.stats()));
        files.write_sstable(LsmRowCursor::new(&[], &memtables, Access::Streaming, 0), &mut stats)
    };
    let (sstables, result) = (Mutex::new(vec![None; cf_stores.len()]), Mutex::new(Ok(())));
    let next_index = AtomicUsize::new(0);
    let write_remaining = || {
        while result.lock().is_ok()
            && let index = next_index.fetch_add(1, Ordering::Relaxed)
            && let Some(cf_store) = cf_stores.get(index)
        {
            match write(cf_store) {
                Ok(sstable) => sstables.lock()[index] = sstable,
                Err(error) => {
                    let mut result = result.lock();
                    // A full disk must not hide another thread's error, which is not recoverable.
                    if !result.as_ref().is_err_and(|first: &StoreError| !first.is_out_of_space()) {
                        *result = Err(error);
                    }
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..cf_stores.len().div_ceil(CF_STORES_PER_FLUSH_THREAD).min(max_thread_count) {
            // If a thread cannot be spawned, the others write its share.
            _ = thread::Builder::new().name("flush".into()).spawn_scoped(scope, write_remaining);
        }
        write_remaining();
    });
    let (sstables, mut result) = (sstables.into_inner(), result.into_inner());
    if result.is_ok() && !sstables.is_empty() {
        result = files.directory.sync();
    }
    if result.is_err() {
        sstables.iter().flatten().for_each(|sstable| files.file_cache.remove_when_unused(sstable.number));
    }
    result.map(|()| sstables)
}

/// Puts each SSTable in the place of the memtables that it was written from.
fn install(cf_stores: &[Arc<ColumnFamilyStore>], sstables: &[Option<Arc<SsTable>>]) {
    for (cf_store, sstable) in cf_stores.iter().zip(sstables) {
        cf_store.update(|version| {
            version.memtables.drain(..version.memtables.len() - 1);
            version.sstables.extend(sstable.clone());
        });
    }
}
