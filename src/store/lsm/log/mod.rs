//! The commit log, with group commit.
//!
//! Writers add records to a queue in memory. One thread at a time writes all that are queued as a
//! single frame, so the calls that arrive during one sync share the next.

mod replay;
mod segment;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub(super) use self::replay::{Replay, replay};
use self::segment::{FRAME_HEADER_BYTES, RECORDS, SEAL, Segment};
use super::format::log_name;
use super::fs::Directory;
use super::signal::Signal;
use crate::store::{CommitToken, Result, StoreError};

const SYNC_PERIOD: Duration = Duration::from_secs(1);
/// With no write for this long, the log is idle.
const IDLE_TIME: Duration = Duration::from_millis(10);
/// A queue's buffer that has grown past this is not kept.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SyncMode {
    /// A write is acknowledged once it is on the disk.
    #[default]
    Batch,
    /// A write is acknowledged once the operating system has it, and synced within a second.
    Periodic,
}

/// Locks are taken in the order `syncing`, `output`, `queue`.
pub(super) struct Log {
    directory: Directory,
    pub mode: SyncMode,
    /// One sync at a time: of two at once, the kernel might report a failure to only one.
    syncing: Mutex<()>,
    output: Mutex<Output>,
    queue: Mutex<Queue>,
    written: AtomicU64,
    synced: AtomicU64,
    /// The first fault other than a full disk. It refuses writes for good.
    failure: OnceLock<String>,
    /// Refuses writes until [`Self::restart`]. Changed only with `suspension_cause` locked.
    is_suspended: AtomicBool,
    suspension_cause: Mutex<String>,
    /// Wakes the syncing thread.
    pub work: Signal,
    /// Wakes those who wait for a commit token, whenever their answer may have changed.
    pub progress: Notify,
}

struct Output {
    /// `None` only while writes are suspended.
    segment: Option<Segment>,
    /// Swapped with the queue's.
    frame: Vec<u8>,
}

const HAS_SEGMENT: &str = "a log that is not suspended has a segment";

impl Output {
    /// The caller has passed [`Log::check_healthy`], and has held `syncing` or `output` since.
    fn get_segment(&mut self) -> &mut Segment {
        self.segment.as_mut().expect(HAS_SEGMENT)
    }
}

struct Queue {
    frame: Vec<u8>,
    last: CommitToken,
}

impl Log {
    /// The log is suspended until [`Self::restart`] gives it a segment.
    pub fn new(directory: &Directory, mode: SyncMode) -> Self {
        Self {
            directory: directory.clone(),
            mode,
            syncing: Mutex::new(()),
            output: Mutex::new(Output { segment: None, frame: vec![0; FRAME_HEADER_BYTES] }),
            queue: Mutex::new(Queue { frame: vec![0; FRAME_HEADER_BYTES], last: CommitToken(0) }),
            written: 0.into(),
            synced: 0.into(),
            failure: OnceLock::new(),
            is_suspended: true.into(),
            suspension_cause: Mutex::default(),
            work: Signal::default(),
            progress: Notify::new(),
        }
    }

    /// Fails unless records may be appended.
    pub fn check_healthy(&self) -> Result<()> {
        self.check_not_failed()?;
        if self.is_suspended() { Err(StoreError::DiskFull(self.suspension_cause.lock().clone())) } else { Ok(()) }
    }

    /// Unlike [`Self::check_healthy`], passes while writes are suspended.
    pub fn check_not_failed(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(StoreError::ReadOnly(cause.clone())))
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended.load(Ordering::Acquire)
    }

    /// If `result` is an error, suspends writes for a full disk, and otherwise refuses them for good.
    pub fn stop_on_error<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| match error {
            StoreError::DiskFull(_) => {}
            _ if error.is_out_of_space() => self.suspend_writes(error),
            _ if self.reject_writes(error) => {
                log::error!("{error}; reads go on, and writes are refused until a restart");
            }
            _ => {}
        })
    }

    pub fn suspend_writes(&self, cause: &StoreError) {
        let mut stored_cause = self.suspension_cause.lock();
        if stored_cause.is_empty() {
            *stored_cause = cause.to_string();
            if cause.is_out_of_space() {
                log::error!("{cause}; reads go on, and writes are refused until the disk has free space");
            }
        }
        self.is_suspended.store(true, Ordering::Release);
        drop(stored_cause);
        self.progress.notify_waiters();
    }

    /// Syncs the records that periodic mode has acknowledged, without writing queued ones.
    pub fn sync_acknowledged(&self) -> Result<()> {
        let _guard = self.syncing.lock();
        let written = self.written.load(Ordering::Acquire);
        if self.mode == SyncMode::Periodic && written > self.synced.load(Ordering::Acquire) {
            let file = self.with_output(|output| Ok(output.get_segment().file.clone()))?;
            file.sync()?;
            self.synced.store(written, Ordering::Release);
        }
        Ok(())
    }

    /// Closes the segment of a suspended log, once every appended record is durable in SSTables.
    pub fn close_segment(&self) {
        let _guard = self.syncing.lock();
        let mut output = self.output.lock();
        output.frame.truncate(FRAME_HEADER_BYTES);
        let CommitToken(last) = self.take_queued(&mut output);
        *output = Output { segment: None, frame: vec![0; FRAME_HEADER_BYTES] };
        self.written.store(last, Ordering::Release);
        self.synced.store(last, Ordering::Release);
    }

    /// Creates segment `number`, calls `commit` to list it in the manifest, and accepts records again.
    pub fn restart(&self, number: u64, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let segment = Segment::create(&self.directory, number, self.mode == SyncMode::Batch)?;
        if let Err(error) = commit() {
            // After any other error, the manifest may list the segment.
            if error.is_out_of_space() {
                self.directory.discard(&log_name(number));
            }
            return Err(error);
        }
        self.output.lock().segment = Some(segment);
        let mut cause = self.suspension_cause.lock();
        if !std::mem::take(&mut *cause).is_empty() {
            log::info!("the disk has free space; writes are accepted again");
        }
        self.is_suspended.store(false, Ordering::Release);
        Ok(())
    }

    /// Returns whether this is the first reason to.
    pub fn reject_writes(&self, reason: &StoreError) -> bool {
        let is_first = self.failure.set(reason.to_string()).is_ok();
        self.progress.notify_waiters();
        is_first
    }

    /// Queues a record, and returns its size too.
    pub fn append(&self, write: impl FnOnce(&mut Vec<u8>)) -> (CommitToken, usize) {
        let mut queue = self.queue.lock();
        let before = queue.frame.len();
        write(&mut queue.frame);
        queue.last.0 += 1;
        let appended = (queue.last, queue.frame.len() - before);
        drop(queue);
        if before == FRAME_HEADER_BYTES && self.mode == SyncMode::Batch {
            self.work.raise();
        }
        appended
    }

    pub fn get_last_commit_token(&self) -> CommitToken {
        self.queue.lock().last
    }

    /// Whether the record is as durable as the mode promises. It never waits for a sync. In
    /// periodic mode the caller does the write itself, which is cheaper than waking a thread.
    pub fn has_reached(&self, CommitToken(sequence_number): CommitToken) -> bool {
        if self.mode == SyncMode::Batch {
            return self.synced.load(Ordering::Acquire) >= sequence_number;
        }
        if self.written.load(Ordering::Acquire) < sequence_number
            && let Some(mut output) = self.output.try_lock()
        {
            let _kept_as_failure = self.write_queued(&mut output);
            drop(output);
            self.progress.notify_waiters();
        }
        self.written.load(Ordering::Acquire) >= sequence_number
    }

    fn with_output<T>(&self, work: impl FnOnce(&mut Output) -> Result<T>) -> Result<T> {
        let result = self.stop_on_error(work(&mut self.output.lock()));
        if self.mode == SyncMode::Periodic {
            // A writer may have found the lock taken.
            self.progress.notify_waiters();
        }
        result
    }

    fn take_queued(&self, output: &mut Output) -> CommitToken {
        let mut queue = self.queue.lock();
        std::mem::swap(&mut queue.frame, &mut output.frame);
        queue.last
    }

    fn write_queued(&self, output: &mut Output) -> Result<CommitToken> {
        self.check_healthy()?;
        let last = self.take_queued(output);
        self.write_taken(output, last).map(|()| last)
    }

    fn write_taken(&self, output: &mut Output, last: CommitToken) -> Result<()> {
        if output.frame.len() > FRAME_HEADER_BYTES {
            self.stop_on_error(output.segment.as_mut().expect(HAS_SEGMENT).write(RECORDS, &mut output.frame))?;
            output.frame.truncate(FRAME_HEADER_BYTES);
            output.frame.shrink_to(KEPT_BUFFER_BYTES);
        }
        self.written.store(last.0, Ordering::Release);
        Ok(())
    }

    /// Writes and syncs every record queued so far.
    pub fn sync(&self) -> Result<()> {
        let _guard = self.syncing.lock();
        let (CommitToken(last), file, end) = self.with_output(|output| {
            Ok((self.write_queued(output)?, output.get_segment().file.clone(), output.get_segment().end))
        })?;
        if last == self.synced.load(Ordering::Acquire) {
            return Ok(());
        }
        self.stop_on_error(file.sync())?;
        self.synced.store(last, Ordering::Release);
        self.progress.notify_waiters();
        self.with_output(|output| {
            output.get_segment().synced = end;
            Ok(())
        })
    }

    /// Each frame records how much of the log was synced. When no frame follows a sync, this
    /// writes an empty one, so that damage to the last writes is not taken for a torn tail.
    pub fn write_sync_marker(&self) {
        let _kept_as_failure = self.with_output(|output| match &mut output.segment {
            Some(segment) if segment.has_unrecorded_sync() && self.check_healthy().is_ok() => {
                segment.write_empty(RECORDS)
            }
            _ => Ok(()),
        });
    }

    /// The syncing thread.
    pub fn sync_until_stopped(&self) {
        let mut timeout = None;
        while self.work.wait(if self.mode == SyncMode::Periodic { Some(SYNC_PERIOD) } else { timeout }) {
            let is_idle = self.get_last_commit_token().0 == self.synced.load(Ordering::Acquire);
            if is_idle {
                self.write_sync_marker();
            }
            // An error has suspended or refused writes. The next record after a resume wakes this thread.
            timeout = (!is_idle && self.sync().is_ok()).then_some(IDLE_TIME);
        }
    }

    /// Seals the segment, goes on in a new one and returns its number. `pause_writers` marks the
    /// boundary: it returns a guard, while which is held no record may be appended.
    pub fn rotate<Guard>(&self, pause_writers: impl FnOnce() -> Guard) -> Result<u64> {
        let number = self.with_output(|output| self.check_healthy().map(|()| output.get_segment().number + 1))?;
        let next = self.stop_on_error(Segment::create(&self.directory, number, self.mode == SyncMode::Batch))?;
        // Writers wait for the sync below, so leave it little to do.
        self.sync()?;
        let _guard = self.syncing.lock();
        self.with_output(|output| {
            self.check_healthy()?;
            let paused = pause_writers();
            let last = self.take_queued(output);
            drop(paused);
            self.write_taken(output, last)?;
            output.get_segment().write_empty(SEAL)?;
            output.get_segment().file.sync()?;
            output.segment = Some(next);
            self.synced.store(last.0, Ordering::Release);
            Ok(())
        })?;
        self.progress.notify_waiters();
        Ok(number)
    }
}
