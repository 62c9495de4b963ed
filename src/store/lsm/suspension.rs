//! Suspends writes on a full disk, and resumes them once there is free space.
//!
//! The log segment that was in use is never written again, since its tail is unknown. To resume, the
//! engine flushes the memtables, deletes the log and starts a new one. A store also opens in the
//! suspended state, so a start and a resume are the same steps.

use super::Engine;
use super::format::log_name;
use super::recovery::Listing;
use crate::store::{Result, StoreError};

/// The flush that deletes the log may use this much of the reserve. The rest stays for drops.
const FLUSH_RESERVE_PERCENT: u64 = 50;

impl Engine {
    /// Does nothing unless writes are suspended.
    pub(super) fn resume_writes(&self) -> Result<()> {
        let _flushing = self.flushing.lock();
        self.log.check_not_failed()?;
        if !self.log.is_suspended() {
            return Ok(());
        }
        self.flush_and_remove_log()?;
        self.log.stop_on_error(self.start_log())
    }

    /// Moves the memtables to SSTables, and deletes every log segment. Writes must be suspended, and
    /// the caller holds `flushing`.
    pub(super) fn flush_and_remove_log(&self) -> Result<()> {
        if self.manifest.lock().first_segment.is_none() {
            return self.commit_pending_compactions();
        }
        // If this fails, only the flush can make those records durable.
        _ = self.log.sync_acknowledged();
        let frozen = self.freeze_memtables(&self.cf_stores.write());
        self.reserve.run_with_released(FLUSH_RESERVE_PERCENT, || {
            // This frees the inputs of compactions, and the flush may need that space.
            self.commit_pending_compactions()?;
            self.commit_frozen(&frozen, None)
        })?;
        self.log.close_segment();
        for segment in self.log.stop_on_error(self.list_segments())? {
            self.files.directory.discard(&log_name(segment));
        }
        Ok(())
    }

    fn start_log(&self) -> Result<()> {
        self.lock.ensure_file_locked()?;
        self.reserve.check_headroom()?;
        // Above any segment whose removal failed, which replay would take for a later one.
        let number = self.list_segments()?.last().map_or(1, |last| last.saturating_add(1));
        self.log.restart(number, || self.commit(&mut self.manifest.lock(), |next| next.first_segment = Some(number)))
    }

    pub(super) fn list_segments(&self) -> Result<Vec<u64>> {
        Ok(Listing::from_names(&self.files.directory.list()?).segments)
    }

    /// Calls `operation` with the whole reserve released, after `cause` reported a full disk. Writes
    /// are suspended and `flushing` is held, so that no write or flush takes the released space.
    pub(super) fn run_with_reserve<T>(&self, cause: &StoreError, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let _flushing = self.flushing.lock();
        self.log.suspend_writes(cause);
        self.reserve.run_with_released(100, operation)
    }
}
