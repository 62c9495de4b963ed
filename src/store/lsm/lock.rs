//! Gives one process exclusive use of a data directory.
//!
//! The lock on the `LOCK` file holds between hosts on NFS, where a lock on a directory does not.
//! The directory is locked too: that covers a directory that has no `LOCK` file yet, and it is the
//! only lock that earlier versions take.

use parking_lot::Mutex;

use super::fs::{Directory, Lock, LockMode};
use crate::store::Result;

/// This file is never removed, so a process that creates it knows that no other process has used
/// the directory since it found the file missing.
pub const NAME: &str = "LOCK";

pub struct DirectoryLock {
    directory: Directory,
    _directory_lock: Lock,
    file_lock: Mutex<Option<Lock>>,
}

impl DirectoryLock {
    /// Changes nothing in `directory`. `mode` is `Shared` for a reader and `Exclusive` for a writer.
    pub fn acquire(directory: &Directory, mode: LockMode) -> Result<Self> {
        Ok(Self {
            directory: directory.clone(),
            _directory_lock: directory.lock()?,
            file_lock: directory.lock_file(NAME, mode)?.into(),
        })
    }

    /// Creates and locks the `LOCK` file if it was missing. A writer calls this once it has accepted
    /// the directory, before its first change.
    pub fn ensure_file_locked(&self) -> Result<()> {
        let mut file_lock = self.file_lock.lock();
        if file_lock.is_none() {
            *file_lock = self.directory.lock_file(NAME, LockMode::CreateExclusive)?;
        }
        Ok(())
    }
}
