use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Instant;
use std::{fs, io};

use super::cache_predictor::CachePredictor;
use super::{File, FileSystem, Lock, LockMode};

const RESERVE_CHUNK_BYTES: usize = 128 << 10;

/// The operating system's files.
pub struct Disk;

impl FileSystem for Disk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(DiskFile::new(fs::File::options().read(true).write(true).create(true).truncate(true).open(path)?)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(DiskFile::new(fs::File::open(path)?)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        fs::create_dir_all(&path)?;
        path.ancestors().skip(1).take(missing).try_for_each(|parent| self.sync_directory(parent))
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }

    fn get_free_bytes(&self, path: &Path) -> io::Result<u64> {
        let stats = rustix::fs::statvfs(path)?;
        Ok(stats.f_bavail.saturating_mul(stats.f_frsize))
    }

    /// Writes random bytes, because a compressing file system allocates nothing for zeros, and
    /// neither ZFS nor NFS before 4.2 honours `fallocate`.
    fn reserve_space(&self, path: &Path, size: u64) -> io::Result<()> {
        let file = fs::File::options().write(true).create(true).truncate(false).open(path)?;
        let current_size = file.metadata()?.len();
        if current_size >= size {
            return file.set_len(size);
        }
        let mut chunk = vec![0; RESERVE_CHUNK_BYTES];
        fastrand::fill(&mut chunk);
        (current_size..size)
            .step_by(RESERVE_CHUNK_BYTES)
            .try_for_each(|offset| file.write_all_at(&chunk[..chunk.len().min((size - offset) as usize)], offset))
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let directory = fs::File::open(path)?;
        directory.try_lock()?;
        Ok(Box::new(directory))
    }

    /// NFS implements `flock` on a file as a byte-range lock on the server. That needs write access
    /// for an exclusive lock.
    fn lock_file(&self, path: &Path, mode: LockMode) -> io::Result<Lock> {
        let (is_exclusive, is_new) = (mode != LockMode::Shared, mode == LockMode::CreateExclusive);
        let file = fs::File::options().read(true).write(is_exclusive).create_new(is_new).open(path)?;
        if is_exclusive { file.try_lock() } else { file.try_lock_shared() }?;
        Ok(Box::new(file))
    }
}

struct DiskFile {
    file: fs::File,
    /// Set at the first read, if the file does not support `RWF_NOWAIT`: on macOS, on tmpfs and in some containers.
    cache_predictor: OnceLock<CachePredictor>,
}

impl DiskFile {
    fn new(file: fs::File) -> Self {
        Self { file, cache_predictor: OnceLock::new() }
    }
}

/// Returns whether it filled `buffer` from the page cache, or `None` if the file does not support `RWF_NOWAIT`.
#[cfg(target_os = "linux")]
fn read_without_blocking(file: &fs::File, buffer: &mut [u8], offset: u64) -> Option<bool> {
    use rustix::io::{Errno, ReadWriteFlags, preadv2};

    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT) {
        // A seccomp filter gives EPERM.
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL | Errno::PERM) => None,
        result => Some(result == Ok(buffer.len())),
    }
}

#[cfg(not(target_os = "linux"))]
fn read_without_blocking(_: &fs::File, _: &mut [u8], _: u64) -> Option<bool> {
    None
}

impl File for DiskFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let Some(predictor) = self.cache_predictor.get() else { return self.file.read_exact_at(buffer, offset) };
        let start_time = Instant::now();
        self.file.read_exact_at(buffer, offset)?;
        predictor.record_read(buffer.len(), start_time.elapsed());
        Ok(())
    }

    fn read_if_cached(&self, buffer: &mut [u8], offset: u64) -> bool {
        match self.cache_predictor.get() {
            Some(predictor) => predictor.predicts_hit() && self.read_at(buffer, offset).is_ok(),
            None => read_without_blocking(&self.file, buffer, offset).unwrap_or_else(|| {
                self.cache_predictor.get_or_init(CachePredictor::default);
                false
            }),
        }
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    /// On macOS, whose `fsync` leaves data in the drive's cache, `sync_data` and `sync_all` use `F_FULLFSYNC`.
    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cached_file_is_read_inline_with_or_without_rwf_nowait() {
        let tmpfs_directory = cfg!(target_os = "linux").then(|| "/dev/shm".into());
        for parent in tmpfs_directory.into_iter().chain([std::env::temp_dir()]) {
            let directory = tempfile::tempdir_in(&parent).unwrap();
            let file = Disk.create(&directory.path().join("file")).unwrap();
            file.write_at(b"0123456789", 0).unwrap();
            let was_read_inline = (0..100_000).any(|_| {
                let mut buffer = [0; 4];
                let is_cached = file.read_if_cached(&mut buffer, 3);
                if !is_cached {
                    file.read_at(&mut buffer, 3).unwrap();
                }
                assert_eq!(&buffer, b"3456");
                is_cached
            });
            assert!(was_read_inline, "{}", parent.display());
            assert!(!file.read_if_cached(&mut [0; 4], 8), "the read passes the end of the file");
        }
    }
}
