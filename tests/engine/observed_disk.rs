//! A wrapper of [`FaultyDisk`] that counts the bytes read and runs a callback when a table is written.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ilion::store::lsm::fs::{Directory, File, FileSystem, Lock, LockMode};
use parking_lot::Mutex;

use crate::faulty_disk::FaultyDisk;

type Callback = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct ObservedDisk(Arc<State>);

struct State {
    disk: FaultyDisk,
    bytes_read: AtomicU64,
    table_write_callback: Mutex<Option<Callback>>,
}

impl ObservedDisk {
    pub fn new(disk: FaultyDisk) -> Self {
        Self(Arc::new(State { disk, bytes_read: 0.into(), table_write_callback: Mutex::default() }))
    }

    pub fn get_directory(&self) -> Directory {
        Directory::new(Arc::new(self.clone()), "/data")
    }

    /// Returns the number of bytes that `action` reads from files.
    pub fn count_bytes_read(&self, action: impl FnOnce()) -> u64 {
        let start_count = self.0.bytes_read.load(Relaxed);
        action();
        self.0.bytes_read.load(Relaxed) - start_count
    }

    /// Runs `callback` once, before the next write to a table file. A table under 256 KiB is
    /// written in one call, after all of its rows have been merged.
    pub fn run_on_next_table_write(&self, callback: impl FnOnce() + Send + 'static) {
        *self.0.table_write_callback.lock() = Some(Box::new(callback));
    }

    fn wrap_file(&self, file: Box<dyn File>, path: &Path) -> Box<dyn File> {
        Box::new(ObservedFile { file, state: self.0.clone(), is_table: path.extension() == Some("table".as_ref()) })
    }
}

impl FileSystem for ObservedDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(self.wrap_file(self.0.disk.create(path)?, path))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(self.wrap_file(self.0.disk.open(path)?, path))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.disk.remove(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.disk.rename(from, to)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.disk.hard_link(from, to)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        self.0.disk.create_directory(path)
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        self.0.disk.remove_directory(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.0.disk.list(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        self.0.disk.sync_directory(path)
    }

    fn get_free_bytes(&self, path: &Path) -> io::Result<u64> {
        self.0.disk.get_free_bytes(path)
    }

    fn reserve_space(&self, path: &Path, size: u64) -> io::Result<()> {
        self.0.disk.reserve_space(path, size)
    }

    fn lock_file(&self, path: &Path, mode: LockMode) -> io::Result<Lock> {
        self.0.disk.lock_file(path, mode)
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.0.disk.lock(path)
    }
}

struct ObservedFile {
    file: Box<dyn File>,
    state: Arc<State>,
    is_table: bool,
}

impl File for ObservedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.state.bytes_read.fetch_add(buffer.len() as u64, Relaxed);
        self.file.read_at(buffer, offset)
    }

    fn read_if_cached(&self, buffer: &mut [u8], offset: u64) -> bool {
        self.read_at(buffer, offset).is_ok()
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let callback = self.state.table_write_callback.lock().take_if(|_| self.is_table);
        callback.into_iter().for_each(|callback| callback());
        self.file.write_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }
}
