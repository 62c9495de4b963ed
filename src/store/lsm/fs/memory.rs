use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::{File, FileSystem, Lock, LockMode};
use crate::store::lsm::format::{self, Kind};

/// Files grow in chunks, because one growing buffer would be copied and have up to half of it unused.
const CHUNK_BYTES: usize = 64 << 10;

/// Every chunk but the last has exactly [`CHUNK_BYTES`].
type Contents = Arc<RwLock<Vec<Vec<u8>>>>;

/// Files that live as long as the process.
#[derive(Default)]
pub struct Memory {
    /// `None` is a directory.
    entries: Mutex<BTreeMap<PathBuf, Option<Contents>>>,
    discards_log: bool,
}

impl Memory {
    /// Returns a file system that discards writes to the commit log, for a store that is never reopened.
    pub fn without_log() -> Self {
        Self { discards_log: true, ..Self::default() }
    }

    fn file(&self, path: &Path) -> io::Result<Contents> {
        self.entries.lock().get(path).cloned().flatten().ok_or_else(|| ErrorKind::NotFound.into())
    }
}

impl FileSystem for Memory {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let contents = Contents::default();
        self.entries.lock().insert(path.to_owned(), Some(contents.clone()));
        let file_kind = path.file_name().and_then(|name| format::parse_name(name.to_str()?));
        let is_discarded = self.discards_log && matches!(file_kind, Some((Kind::Log, _)));
        Ok(if is_discarded { Box::new(NullFile) } else { Box::new(contents) })
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.file(path)?))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.entries.lock().remove(path).map(drop).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.hard_link(from, to)?;
        self.remove(from)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let contents = self.file(from)?;
        self.entries.lock().insert(to.to_owned(), Some(contents));
        Ok(())
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        self.entries.lock().extend(path.ancestors().map(|directory| (directory.to_owned(), None)));
        Ok(())
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        self.remove(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let entries = self.entries.lock();
        let children =
            entries.keys().filter(|entry| entry.parent() == Some(path)).filter_map(|entry| entry.file_name());
        Ok(children.map(|name| name.to_string_lossy().into_owned()).collect())
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn get_free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(u64::MAX)
    }

    /// Memory has no capacity limit, so there is nothing to reserve.
    fn reserve_space(&self, _: &Path, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn lock_file(&self, path: &Path, _: LockMode) -> io::Result<Lock> {
        self.lock(path)
    }

    /// No other process can reach these files.
    fn lock(&self, _: &Path) -> io::Result<Lock> {
        Ok(Box::new(()))
    }
}

impl File for Contents {
    fn read_at(&self, mut buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let (chunks, mut offset) = (self.read(), offset as usize);
        while !buffer.is_empty() {
            let source = chunks.get(offset / CHUNK_BYTES).and_then(|chunk| chunk.get(offset % CHUNK_BYTES..));
            let source = source.filter(|source| !source.is_empty()).ok_or(ErrorKind::UnexpectedEof)?;
            offset += io::Write::write(&mut buffer, source)?;
        }
        Ok(())
    }

    fn read_if_cached(&self, buffer: &mut [u8], offset: u64) -> bool {
        self.read_at(buffer, offset).is_ok()
    }

    fn write_at(&self, mut bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut chunks, mut offset) = (self.write(), offset as usize);
        while !bytes.is_empty() {
            let (chunk_index, chunk_offset) = (offset / CHUNK_BYTES, offset % CHUNK_BYTES);
            while chunks.len() <= chunk_index {
                chunks.last_mut().into_iter().for_each(|chunk| chunk.resize(CHUNK_BYTES, 0));
                // The first chunk grows on demand, so that a small file stays small.
                let capacity = if chunks.is_empty() { 0 } else { CHUNK_BYTES };
                chunks.push(Vec::with_capacity(capacity));
            }
            let (head, tail) = bytes.split_at(bytes.len().min(CHUNK_BYTES - chunk_offset));
            let mut cursor = io::Cursor::new(&mut chunks[chunk_index]);
            cursor.set_position(chunk_offset as u64);
            io::Write::write_all(&mut cursor, head)?;
            (bytes, offset) = (tail, offset + head.len());
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        let chunks = self.read();
        Ok(chunks.split_last().map_or(0, |(last, full_chunks)| full_chunks.len() * CHUNK_BYTES + last.len()) as u64)
    }
}

/// Discards what is written to it.
struct NullFile;

impl File for NullFile {
    fn read_at(&self, _: &mut [u8], _: u64) -> io::Result<()> {
        Err(ErrorKind::UnexpectedEof.into())
    }

    fn read_if_cached(&self, _: &mut [u8], _: u64) -> bool {
        false
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunked_file_behaves_as_one_buffer() {
        let (file, mut expected, mut rng) =
            (Contents::default(), io::Cursor::new(Vec::new()), fastrand::Rng::with_seed(0));
        for round in 1..=40 {
            let offset = rng.u64(..=expected.get_ref().len() as u64 + 2 * CHUNK_BYTES as u64);
            let bytes = vec![round; rng.usize(1..3 * CHUNK_BYTES)];
            file.write_at(&bytes, offset).unwrap();
            expected.set_position(offset);
            io::Write::write_all(&mut expected, &bytes).unwrap();

            let size = expected.get_ref().len();
            let start = rng.usize(..size);
            let mut actual = vec![0; size - start];
            file.read_at(&mut actual, start as u64).unwrap();
            assert!(actual == expected.get_ref()[start..] && file.size().unwrap() == size as u64);
            assert!(file.read_at(&mut actual, start as u64 + 1).is_err());
        }
    }
}
