//! The seam through which all file access goes. It gives `--ephemeral`, and lets tests lose
//! unsynced bytes or fail any call.

mod cache_predictor;
mod directory;
mod disk;
mod memory;

use std::any::Any;
use std::io;
use std::path::Path;

pub use directory::{Directory, Handle};
pub use disk::Disk;
pub use memory::Memory;

/// Holds a directory's lock until it is dropped.
pub type Lock = Box<dyn Any + Send + Sync>;

/// How [`FileSystem::lock_file`] opens and locks its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    /// Needs only read access to an existing file.
    Shared,
    /// Needs write access to an existing file.
    Exclusive,
    /// Creates the file, or fails with `AlreadyExists`.
    CreateExclusive,
}

/// A change to a directory's entries is durable only after [`Self::sync_directory`].
pub trait FileSystem: Send + Sync {
    /// Makes an empty file, in place of any of that name.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;
    /// Opens a file for reading. It stays readable after it is removed.
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Makes a directory and its missing parents, durably.
    fn create_directory(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty directory.
    fn remove_directory(&self, path: &Path) -> io::Result<()>;
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    fn sync_directory(&self, path: &Path) -> io::Result<()>;
    /// Returns the bytes available to this process on the file system that contains `path`.
    fn get_free_bytes(&self, path: &Path) -> io::Result<u64>;
    /// Creates, extends or truncates a file so that it occupies `size` bytes. Its contents are
    /// arbitrary. If the file system fills up, the file keeps the bytes that it got.
    fn reserve_space(&self, path: &Path, size: u64) -> io::Result<()>;
    /// Locks a directory against other processes on this host, or fails with `WouldBlock`.
    fn lock(&self, path: &Path) -> io::Result<Lock>;
    /// Locks a file against other processes on any host, or fails with `WouldBlock`.
    fn lock_file(&self, path: &Path, mode: LockMode) -> io::Result<Lock>;
}

/// Written bytes are durable only after [`Self::sync`].
pub trait File: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Fills the buffer if that needs no wait for the disk, or is predicted not to.
    fn read_if_cached(&self, buffer: &mut [u8], offset: u64) -> bool;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn size(&self) -> io::Result<u64>;
}
