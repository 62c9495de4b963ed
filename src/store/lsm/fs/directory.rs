//! Directories and files whose errors name their path.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{File, FileSystem, Lock, LockMode};
use crate::store::{Result, StoreError};

#[derive(Clone)]
pub struct Directory {
    fs: Arc<dyn FileSystem>,
    path: PathBuf,
}

pub struct Handle {
    file: Box<dyn File>,
    path: PathBuf,
    has_failed_sync: AtomicBool,
}

fn with_path<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| StoreError::Io { path: path.to_owned(), cause })
}

impl Directory {
    pub fn new(fs: Arc<dyn FileSystem>, path: impl Into<PathBuf>) -> Self {
        Self { fs, path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn child(&self, name: &str) -> Self {
        Self { fs: self.fs.clone(), path: self.path.join(name) }
    }

    pub fn make(&self) -> Result<()> {
        with_path(&self.path, self.fs.create_directory(&self.path))
    }

    pub fn remove_child(&self) -> Result<()> {
        with_path(&self.path, self.fs.remove_directory(&self.path))
    }

    pub fn lock(&self) -> Result<Lock> {
        self.map_lock_error(&self.path, self.fs.lock(&self.path))
    }

    /// Returns `None` if the file does not exist and `mode` does not create it.
    pub fn lock_file(&self, name: &str, mode: LockMode) -> Result<Option<Lock>> {
        let path = self.path.join(name);
        match self.fs.lock_file(&path, mode) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && mode != LockMode::CreateExclusive => Ok(None),
            result => self.map_lock_error(&path, result).map(Some),
        }
    }

    fn map_lock_error(&self, path: &Path, result: io::Result<Lock>) -> Result<Lock> {
        match result {
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::AlreadyExists) => {
                Err(self.reject("another ilion is using it"))
            }
            other => with_path(path, other),
        }
    }

    pub fn reject(&self, reason: impl Display) -> StoreError {
        StoreError::DirectoryRejected { path: self.path.clone(), reason: reason.to_string() }
    }

    pub fn corruption_error(&self, name: &str, detail: impl Display) -> StoreError {
        StoreError::Corruption { path: self.path.join(name), detail: detail.to_string() }
    }

    /// The names in it, sorted.
    pub fn list(&self) -> Result<Vec<String>> {
        let mut names = with_path(&self.path, self.fs.list(&self.path))?;
        names.sort();
        Ok(names)
    }

    /// The error is never [`StoreError::is_out_of_space`]: a directory cannot be replaced as a file
    /// can, so recovering from the error would mean retrying the failed sync.
    pub fn sync(&self) -> Result<()> {
        with_path(&self.path, self.fs.sync_directory(&self.path).map_err(io::Error::other))
    }

    /// See [`FileSystem::reserve_space`].
    pub fn reserve_space(&self, name: &str, size: u64) -> Result<()> {
        let path = self.path.join(name);
        with_path(&path, self.fs.reserve_space(&path, size))
    }

    /// Returns the bytes available to this process on the directory's file system.
    pub fn get_free_bytes(&self) -> Result<u64> {
        with_path(&self.path, self.fs.get_free_bytes(&self.path))
    }

    pub fn create(&self, name: &str) -> Result<Handle> {
        let path = self.path.join(name);
        Ok(Handle { file: with_path(&path, self.fs.create(&path))?, path, has_failed_sync: false.into() })
    }

    /// Creates a synced file that contains `bytes`. If that fails, it removes the file, so that a
    /// retry syncs a new one.
    pub fn create_synced(&self, name: &str, bytes: &[u8]) -> Result<Handle> {
        let file = self.create(name)?;
        file.write_at(bytes, 0).and_then(|()| file.sync()).map(|()| file).inspect_err(|_| self.discard(name))
    }

    pub fn open(&self, name: &str) -> Result<Handle> {
        let path = self.path.join(name);
        Ok(Handle { file: with_path(&path, self.fs.open(&path))?, path, has_failed_sync: false.into() })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        with_path(&path, self.fs.remove(&path))
    }

    /// Removes a file that nothing refers to. If that fails, the next start sweeps it up.
    pub fn discard(&self, name: &str) {
        if let Err(error) = self.remove(name) {
            log::warn!("could not remove an unused file: {error}");
        }
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = self.path.join(to);
        with_path(&to, self.fs.rename(&self.path.join(from), &to))
    }

    pub fn hard_link(&self, name: &str, into: &Directory, new_name: &str) -> Result<()> {
        let from = self.path.join(name);
        with_path(&from, self.fs.hard_link(&from, &into.path.join(new_name)))
    }
}

impl Handle {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn corruption_error(&self, detail: impl Display) -> StoreError {
        StoreError::Corruption { path: self.path.clone(), detail: detail.to_string() }
    }

    /// A wait for the disk stalls no other connection: the runtime hands them to another thread.
    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut buffer = vec![0; length];
        if !self.file.read_if_cached(&mut buffer, offset) {
            with_path(&self.path, tokio::task::block_in_place(|| self.file.read_at(&mut buffer, offset)))?;
        }
        Ok(buffer)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0, self.size()? as usize)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        with_path(&self.path, self.file.write_at(bytes, offset))
    }

    /// A failed sync is never retried: the kernel may have dropped the dirty pages, and a second
    /// sync would then report success without writing them.
    pub fn sync(&self) -> Result<()> {
        if self.has_failed_sync.load(Ordering::Relaxed) {
            return with_path(&self.path, Err(io::Error::other("an earlier sync of this file failed")));
        }
        with_path(&self.path, self.file.sync().inspect_err(|_| self.has_failed_sync.store(true, Ordering::Relaxed)))
    }

    pub fn size(&self) -> Result<u64> {
        with_path(&self.path, self.file.size())
    }
}
