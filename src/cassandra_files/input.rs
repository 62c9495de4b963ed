//! Big-endian input from a file or from memory, like Java's `DataInput`.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use uuid::Uuid;

use super::partition::{DeletionTime, ReplayPosition};
use super::{Error, Result};

pub const FILE_BUFFER_BYTES: usize = 64 << 10;
/// A smaller file does not repay a thread.
const MIN_READ_AHEAD_FILE_BYTES: u64 = 1 << 20;

/// The contents of a file, one verified chunk at a time.
pub trait ChunkSource: Send {
    /// Replaces the contents of `buffer` with the next chunk. Returns false at the end of the file.
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<bool>;
}

pub struct DataInput {
    path: Arc<Path>,
    source: Option<Box<dyn ChunkSource>>,
    buffer: Vec<u8>,
    /// The index of the next unread byte in `buffer`.
    cursor: usize,
    /// The offset of `buffer[0]`.
    buffer_offset: u64,
    end_offset: u64,
}

macro_rules! define_integer_readers {
    ($($name:ident: $integer:ty),*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Result<$integer> {
            self.read_array().map(<$integer>::from_be_bytes)
        }
    )*};
}

impl DataInput {
    /// Opens a file that is neither compressed nor checksummed.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        Ok(Self::from_source(path.into(), length, Box::new(PlainFile { path: path.into(), file })))
    }

    pub fn from_source(path: Arc<Path>, length: u64, source: Box<dyn ChunkSource>) -> Self {
        Self { path, source: Some(source), buffer: Vec::new(), cursor: 0, buffer_offset: 0, end_offset: length }
    }

    /// Reads `bytes`, which are at `offset` in the file at `path`.
    pub fn from_bytes(path: Arc<Path>, offset: u64, bytes: Vec<u8>) -> Self {
        let end_offset = offset + bytes.len() as u64;
        Self { path, source: None, buffer: bytes, cursor: 0, buffer_offset: offset, end_offset }
    }

    /// Moves the reading, verification and decompression of the remaining chunks to another thread.
    pub fn with_read_ahead(mut self) -> Result<Self> {
        if let Some(source) = self.source.take_if(|_| self.end_offset >= MIN_READ_AHEAD_FILE_BYTES) {
            self.source = Some(Box::new(ReadAhead::start(source).map_err(Error::io(&self.path))?));
        }
        Ok(self)
    }

    pub fn get_path(&self) -> &Arc<Path> {
        &self.path
    }

    #[inline]
    pub fn get_offset(&self) -> u64 {
        self.buffer_offset + self.cursor as u64
    }

    #[inline]
    pub fn get_remaining_length(&self) -> u64 {
        self.end_offset.saturating_sub(self.get_offset())
    }

    /// Whether every byte was read. Reaching the end verifies the checksum of the whole file.
    #[inline]
    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.cursor == self.buffer.len() && !self.fill_buffer()?)
    }

    /// Returns a corruption error at the current offset.
    #[cold]
    pub fn corruption(&self, reason: impl Into<String>) -> Error {
        Error::corruption(&self.path, self.get_offset(), reason)
    }

    define_integer_readers!(read_u8: u8, read_u16: u16, read_u32: u32, read_i32: i32, read_u64: u64, read_i64: i64);

    #[inline]
    pub fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        if let Some(&array) = self.buffer[self.cursor..].first_chunk() {
            self.cursor += N;
            return Ok(array);
        }
        self.read_array_across_chunks()
    }

    #[cold]
    fn read_array_across_chunks<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (mut array, mut filled_length) = ([0; N], 0);
        self.consume(N as u64, |bytes| {
            array[filled_length..][..bytes.len()].copy_from_slice(bytes);
            filled_length += bytes.len();
        })?;
        Ok(array)
    }

    /// Returns the next byte without consuming it, or `None` at the end.
    pub fn peek_u8(&mut self) -> Result<Option<u8>> {
        Ok(self.fill_buffer()?.then(|| self.buffer[self.cursor]))
    }

    /// Reads a Java `int` that is a length or a count, and so must not be negative.
    #[inline]
    pub fn read_length(&mut self) -> Result<u64> {
        let length = self.read_i32()?;
        u64::try_from(length).map_err(|_| self.corruption(format!("negative length or count {length}")))
    }

    /// Returns the unread bytes of the current chunk.
    #[inline]
    pub fn get_buffered_bytes(&self) -> &[u8] {
        &self.buffer[self.cursor..]
    }

    /// `length` is at most that of [`Self::get_buffered_bytes`].
    #[inline]
    pub fn skip_buffered_bytes(&mut self, length: usize) {
        self.cursor += length;
    }

    /// Borrows the bytes, unless they span chunks.
    #[inline]
    pub fn read_slice(&mut self, length: u64) -> Result<Cow<'_, [u8]>> {
        if length > (self.buffer.len() - self.cursor) as u64 {
            return self.read_bytes_across_chunks(length).map(Cow::Owned);
        }
        let start_index = self.cursor;
        self.cursor += length as usize;
        Ok(Cow::Borrowed(&self.buffer[start_index..self.cursor]))
    }

    #[cold]
    fn read_bytes_across_chunks(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.consume(length, |bytes| output.extend_from_slice(bytes)).map(|()| output)
    }

    #[inline]
    pub fn read_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.read_slice(length).map(Cow::into_owned)
    }

    #[inline]
    pub fn append_bytes(&mut self, length: u64, output: &mut Vec<u8>) -> Result<()> {
        self.read_slice(length).map(|bytes| output.extend_from_slice(&bytes))
    }

    /// Reads a `u16` length and that many bytes.
    #[inline]
    pub fn read_short_bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.read_u16()?;
        self.read_bytes(length.into())
    }

    /// Reads an `i32` length and that many bytes.
    #[inline]
    pub fn read_long_bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.read_length()?;
        self.read_bytes(length)
    }

    /// Reads what Java's `writeUTF` wrote.
    pub fn read_string(&mut self) -> Result<String> {
        String::from_utf8(self.read_short_bytes()?).map_err(|_| self.corruption("a string is not valid UTF-8"))
    }

    pub fn read_uuid(&mut self) -> Result<Uuid> {
        self.read_array().map(Uuid::from_bytes)
    }

    /// Reads the fixed-size form: the local deletion time, then the timestamp. Returns `None` for no deletion.
    #[inline]
    pub fn read_deletion_time(&mut self) -> Result<Option<DeletionTime>> {
        let (local_deletion_time, timestamp) = (self.read_i32()?, self.read_i64()?);
        Ok((timestamp != i64::MIN).then_some(DeletionTime { timestamp, local_deletion_time }))
    }

    pub fn read_replay_position(&mut self) -> Result<ReplayPosition> {
        Ok(ReplayPosition { segment_id: self.read_i64()?, offset: self.read_i32()? })
    }

    pub fn skip_bytes(&mut self, length: u64) -> Result<()> {
        self.consume(length, |_| ())
    }

    /// Passes the next `length` bytes to `consumer`, in one or more slices.
    fn consume(&mut self, length: u64, mut consumer: impl FnMut(&[u8])) -> Result<()> {
        let mut unread_length = length;
        while unread_length > 0 {
            if unread_length > self.get_remaining_length() || !self.fill_buffer()? {
                return Err(self.corruption(format!("expected {unread_length} more bytes, but the data ends earlier")));
            }
            let available = &self.buffer[self.cursor..];
            let slice_length = unread_length.min(available.len() as u64) as usize;
            consumer(&available[..slice_length]);
            self.cursor += slice_length;
            unread_length -= slice_length as u64;
        }
        Ok(())
    }

    /// Returns whether `buffer` has an unread byte.
    fn fill_buffer(&mut self) -> Result<bool> {
        while self.cursor == self.buffer.len() {
            let Some(source) = &mut self.source else { return Ok(false) };
            self.buffer_offset += std::mem::take(&mut self.cursor) as u64;
            let result = source.read_chunk(&mut self.buffer);
            if !matches!(result, Ok(true)) {
                self.source = None;
                self.buffer = Vec::new();
                return result;
            }
        }
        Ok(true)
    }
}

/// Replaces the contents of `buffer` with the next `length` bytes of `file`, or fewer at its end.
pub fn read_up_to(file: &mut File, path: &Path, length: u64, buffer: &mut Vec<u8>) -> Result<()> {
    buffer.clear();
    // With room for all of it, a chunk takes one system call.
    buffer.reserve(length.min(2 * FILE_BUFFER_BYTES as u64) as usize);
    file.take(length).read_to_end(buffer).map(drop).map_err(Error::io(path))
}

struct PlainFile {
    path: Arc<Path>,
    file: File,
}

impl ChunkSource for PlainFile {
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        read_up_to(&mut self.file, &self.path, FILE_BUFFER_BYTES as u64, buffer)?;
        Ok(!buffer.is_empty())
    }
}

/// The chunks of a source that another thread reads, up to three ahead.
struct ReadAhead {
    /// `None` follows the last.
    chunks: Receiver<Result<Option<Vec<u8>>>>,
    used_buffers: Sender<Vec<u8>>,
}

impl ReadAhead {
    fn start(mut source: Box<dyn ChunkSource>) -> std::io::Result<Self> {
        let ((sender, chunks), (used_buffers, free_buffers)) = (sync_channel(2), channel());
        std::thread::Builder::new().name("read-ahead".into()).spawn(move || {
            loop {
                let mut chunk = free_buffers.try_recv().unwrap_or_default();
                let result = source.read_chunk(&mut chunk).map(|has_chunk| has_chunk.then_some(chunk));
                let is_last = !matches!(result, Ok(Some(_)));
                if sender.send(result).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self { chunks, used_buffers })
    }
}

impl ChunkSource for ReadAhead {
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        // The thread has ended once it has read the last chunk.
        _ = self.used_buffers.send(std::mem::take(buffer));
        let chunk = self.chunks.recv().expect("the read-ahead thread panicked")?;
        Ok(chunk.map(|chunk| *buffer = chunk).is_some())
    }
}
