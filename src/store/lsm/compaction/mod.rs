//! Merges SSTables, to keep reads short and to reclaim the space of dead data.
//!
//! This module schedules the merges. [`policy`] picks their inputs, with the estimates of
//! [`dead_bytes`] and within the budget of [`space`], and [`job`] runs them.

mod dead_bytes;
mod job;
mod policy;
mod space;

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::MutexGuard;

pub(super) use self::dead_bytes::DeadBytes;
pub(super) use self::policy::needs_compaction;
use self::policy::{CompactionPlan, MAX_SSTABLE_COUNT};
use self::space::SpaceBudget;
use super::cf_store::ColumnFamilyStore;
use super::sstable::SsTable;
use super::{Engine, Lsm, format};
use crate::store::{Result, StoreError};

/// How often idle threads look for work that reads or the passing of time have made.
const IDLE_CHECK: Duration = Duration::from_secs(1);
/// How long they wait after a failure.
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// All column family stores are examined and ranked again after this many merges.
const MERGES_PER_SCAN: usize = 64;

/// Consecutive SSTables, and disk space, that one compaction has to itself until this is dropped.
struct Claim<'a> {
    engine: &'a Engine,
    cf_store: Arc<ColumnFamilyStore>,
    sstables: Vec<Arc<SsTable>>,
    budget: SpaceBudget,
}

impl Claim<'_> {
    fn get_reserved_bytes(&self) -> u64 {
        get_total_size(&self.sstables).min(self.budget.max_output_bytes)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut reserved_bytes = self.engine.claims.lock();
        *reserved_bytes -= self.get_reserved_bytes();
        self.sstables.iter().for_each(|sstable| sstable.claimed.store(false, Ordering::Relaxed));
        self.engine.released.notify_all();
    }
}

fn is_claimed(sstable: &Arc<SsTable>) -> bool {
    sstable.claimed.load(Ordering::Relaxed)
}

fn get_total_size(sstables: &[Arc<SsTable>]) -> u64 {
    sstables.iter().map(|sstable| sstable.size).sum()
}

impl Lsm {
    /// Runs the compactions that are due, on the calling thread.
    pub fn run_pending_compactions(&self) -> Result<()> {
        self.engine.run_pending_compactions()
    }

    /// Merges each column family store's data into one SSTable. The memtables are flushed first if they fit on the
    /// disk, so that their deletions take effect. A column family store that fails does not stop the others.
    pub fn flush_and_compact(&self, cf_stores: &[Arc<ColumnFamilyStore>]) -> Result<()> {
        if cf_stores.iter().any(|cf_store| cf_store.has_unflushed_rows())
            && self.engine.log.check_healthy().is_ok()
            && self.engine.has_space_for_flush()?
        {
            self.flush()?;
        }
        cf_stores.iter().map(|cf_store| self.compact(cf_store)).fold(Ok(()), Result::and)
    }
}

impl Engine {
    pub(super) fn compact_until_stopped(&self) {
        let mut pause = IDLE_CHECK;
        while self.compaction_work.wait(Some(pause)) {
            pause = if self.compact_as_needed() { IDLE_CHECK } else { RETRY_DELAY };
            self.release_freed_memory();
        }
    }

    /// Waits only for compactions that are running, so never for one that lacks disk space.
    pub(super) fn wait_for_compactions(&self) {
        let is_behind = |cf_store: &Arc<ColumnFamilyStore>| {
            let sstables = &cf_store.version.load().sstables;
            let Some(last_claimed) = sstables.iter().rposition(is_claimed) else { return false };
            // In memory, what is written during a merge adds to the peak of its input and output.
            let (older, newer) = sstables.split_at(last_claimed + 1);
            sstables.len() >= MAX_SSTABLE_COUNT
                || self.options.is_ephemeral && get_total_size(newer) > get_total_size(older) / 4
        };
        self.released.wait_while(&mut self.claims.lock(), |_| self.cf_stores.read().values().any(is_behind));
    }

    /// Runs the compactions that are due. Returns false after a failure, which it logs.
    pub(super) fn compact_as_needed(&self) -> bool {
        let result = self.run_pending_compactions();
        if let Err(error) = &result
            && !matches!(error, StoreError::Closed)
        {
            log::error!("a compaction failed, and its input is kept: {error}");
        }
        result.is_ok()
    }

    fn run_pending_compactions(&self) -> Result<()> {
        loop {
            let mut merge_count = 0;
            for cf_store in self.find_compaction_candidates()? {
                merge_count += usize::from(self.compact_if_needed(&cf_store)?);
                if merge_count == MERGES_PER_SCAN {
                    break;
                }
            }
            if merge_count == 0 {
                return Ok(());
            }
        }
    }

    /// Compactions also run while a full disk suspends writes, because they may free enough space.
    fn can_compact(&self) -> bool {
        !self.stopping.load(Ordering::Relaxed) && self.log.check_not_failed().is_ok()
    }

    /// Returns the column family stores that need a compaction that fits, those with the most SSTables first.
    fn find_compaction_candidates(&self) -> Result<Vec<Arc<ColumnFamilyStore>>> {
        let has_sstables = |cf_store: &&Arc<ColumnFamilyStore>| !cf_store.version.load().sstables.is_empty();
        let mut cf_stores: Vec<_> = self.cf_stores.read().values().filter(has_sstables).cloned().collect();
        if cf_stores.is_empty() {
            return Ok(cf_stores);
        }
        let (now, budget) = (self.options.clock.second(), self.get_space_budget(0)?);
        cf_stores.retain(|cf_store| {
            self.can_compact() && {
                let is_space_scarce = self.options.is_ephemeral
                    || get_total_size(&cf_store.version.load().sstables) > budget.max_output_bytes;
                dead_bytes::refresh_estimate(cf_store, now, is_space_scarce, self.options.is_ephemeral);
                policy::pick_compaction(cf_store, &cf_store.version.load().sstables, now, budget.max_output_bytes)
                    .is_some()
            }
        });
        cf_stores.sort_by_cached_key(|cf_store| Reverse(cf_store.version.load().sstables.len()));
        Ok(cf_stores)
    }

    /// Runs at most one merge of `cf_store`. Returns whether it attempted one.
    fn compact_if_needed(&self, cf_store: &Arc<ColumnFamilyStore>) -> Result<bool> {
        if !self.can_compact() || !self.cf_stores.read().contains_key(&cf_store.id()) {
            return Ok(false);
        }
        let now = self.options.clock.second();
        let reserved_bytes = self.claims.lock();
        let (budget, version) = (self.get_space_budget(*reserved_bytes)?, cf_store.version.load_full());
        let plan = policy::pick_compaction(cf_store, &version.sstables, now, budget.max_output_bytes);
        let Some(CompactionPlan { range, is_for_dead_bytes }) = plan else { return Ok(false) };
        let claim = self.claim_sstables(reserved_bytes, cf_store, &version.sstables[range.clone()], budget);
        drop(version);

        let result = self.run_job(&claim);
        if let Err(StoreError::Corruption { path, .. }) = &result {
            let corrupt_sstables =
                claim.sstables.iter().filter(|sstable| path.ends_with(format::sstable_name(sstable.number)));
            corrupt_sstables.for_each(|sstable| sstable.is_corrupt.store(true, Ordering::Relaxed));
        }
        match result? {
            Some(output_bytes) if is_for_dead_bytes => {
                cf_store.dead_bytes.lock().record_merge(get_total_size(&claim.sstables), output_bytes, now);
            }
            Some(_) => {}
            None => cf_store.dead_bytes.lock().record_oversized_output(range, now),
        }
        Ok(true)
    }

    pub(super) fn compact_fully(&self, cf_store: &Arc<ColumnFamilyStore>) -> Result<()> {
        let mut reserved_bytes = self.claims.lock();
        let (sstables, budget) = loop {
            let (sstables, budget) =
                (cf_store.version.load().sstables.clone(), self.get_space_budget(*reserved_bytes)?);
            let needs_reserved_space = *reserved_bytes > 0 && get_total_size(&sstables) > budget.max_output_bytes;
            if !needs_reserved_space && !sstables.iter().any(is_claimed) {
                break (sstables, budget);
            }
            drop(sstables);
            self.released.wait(&mut reserved_bytes);
        };
        if sstables.is_empty() {
            return Ok(());
        }
        let claim = self.claim_sstables(reserved_bytes, cf_store, &sstables, budget);
        self.run_job(&claim)?
            .map(drop)
            .ok_or_else(|| budget.create_error(&self.files.directory, get_total_size(&sstables)))
    }

    fn claim_sstables(
        &self,
        mut reserved_bytes: MutexGuard<'_, u64>,
        cf_store: &Arc<ColumnFamilyStore>,
        sstables: &[Arc<SsTable>],
        budget: SpaceBudget,
    ) -> Claim<'_> {
        sstables.iter().for_each(|sstable| sstable.claimed.store(true, Ordering::Relaxed));
        let claim = Claim { engine: self, cf_store: cf_store.clone(), sstables: sstables.to_vec(), budget };
        *reserved_bytes += claim.get_reserved_bytes();
        claim
    }
}
