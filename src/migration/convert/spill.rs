//! Temporary files of sorted records, for what does not fit in memory or in one merge.
//!
//! A file is chunks, each a length, a CRC-32 and an LZ4 block. They hold rows, each a decorated
//! key, tagged records and [`END_OF_ROW`].

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use super::record::{CellVersion, Content, Record, RecordSource};
use crate::cassandra_files;
use crate::cassandra_files::input::{ChunkSource, DataInput, FILE_BUFFER_BYTES};
use crate::cassandra_files::partition::{CellValue, DeletionTime};
use crate::model::ordered::SmallBytes;

const END_OF_ROW: u8 = 0;
const OPEN_DELETION: u8 = 1;
const CLOSE_DELETION: u8 = 2;
const LIVE_CELL: u8 = 3;
const EXPIRING_CELL: u8 = 4;
const TOMBSTONE_CELL: u8 = 5;
const COUNTER_CELL: u8 = 6;

/// The file is deleted when this is dropped.
pub struct SpillFile {
    path: TempPath,
    uncompressed_length: u64,
}

impl SpillFile {
    pub fn write(directory: &Path, source: &mut dyn RecordSource) -> Result<Self> {
        let get_context = || format!("cannot write a temporary file in {}", directory.display());
        let mut file = NamedTempFile::new_in(directory).with_context(get_context)?;
        let (mut buffer, mut uncompressed_length) = (Vec::new(), 0);
        let mut write_chunk = |buffer: &mut Vec<u8>, min_length: usize| {
            if buffer.len() < min_length {
                return Ok(());
            }
            uncompressed_length += buffer.len() as u64;
            let (block, mut chunk) = (lz4_flex::block::compress_prepend_size(buffer), Vec::new());
            buffer.clear();
            chunk.extend(crc32fast::hash(&block).to_be_bytes());
            push_bytes(&mut chunk, &block);
            file.write_all(&chunk).with_context(get_context)
        };
        while let Some(decorated_key) = source.read_row()? {
            push_bytes(&mut buffer, &decorated_key);
            while let Some(record) = source.read_record()? {
                push_record(&mut buffer, &record);
                write_chunk(&mut buffer, FILE_BUFFER_BYTES)?;
            }
            buffer.push(END_OF_ROW);
            write_chunk(&mut buffer, FILE_BUFFER_BYTES)?;
        }
        write_chunk(&mut buffer, 1)?;
        Ok(Self { path: file.into_temp_path(), uncompressed_length })
    }

    pub fn open(&self) -> Result<impl RecordSource + use<>> {
        let chunks = SpillChunks(DataInput::open(&self.path)?);
        Ok(SpillSource(DataInput::from_source(chunks.0.get_path().clone(), self.uncompressed_length, Box::new(chunks))))
    }
}

fn push_bytes(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.extend((bytes.len() as u32).to_be_bytes());
    buffer.extend_from_slice(bytes);
}

/// Every record has the same fields, which compress well where they are unused.
fn push_record(buffer: &mut Vec<u8>, record: &Record) {
    let (no_bytes, mut max_timestamp) = (&[][..], 0);
    let (tag, timestamp, seconds, extra, value, original_name) = match &record.content {
        Content::OpenDeletion(time) => (OPEN_DELETION, time.timestamp, time.local_deletion_time, 0, no_bytes, no_bytes),
        Content::CloseDeletion(time) => {
            (CLOSE_DELETION, time.timestamp, time.local_deletion_time, 0, no_bytes, no_bytes)
        }
        Content::Cell(CellVersion { timestamp, value, original_name, sstable_max_timestamp, .. }) => {
            max_timestamp = *sstable_max_timestamp;
            let (tag, seconds, extra, value) = match value {
                CellValue::Live(value) => (LIVE_CELL, 0, 0, &value[..]),
                CellValue::Expiring { value, ttl, expiration_time } => {
                    (EXPIRING_CELL, *expiration_time, i64::from(*ttl), &value[..])
                }
                CellValue::Tombstone { local_deletion_time } => (TOMBSTONE_CELL, *local_deletion_time, 0, no_bytes),
                CellValue::Counter { context, last_delete_timestamp } => {
                    (COUNTER_CELL, 0, *last_delete_timestamp, &context[..])
                }
            };
            (tag, *timestamp, seconds, extra, value, &original_name[..])
        }
    };
    buffer.push(tag);
    buffer.extend(timestamp.to_be_bytes());
    buffer.extend(seconds.to_be_bytes());
    buffer.extend(extra.to_be_bytes());
    buffer.extend(max_timestamp.to_be_bytes());
    [&record.name[..], value, original_name].into_iter().for_each(|bytes| push_bytes(buffer, bytes));
}

struct SpillChunks(DataInput);

impl ChunkSource for SpillChunks {
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> cassandra_files::Result<bool> {
        let input = &mut self.0;
        if input.is_at_end()? {
            return Ok(false);
        }
        let (checksum, block) = (input.read_u32()?, input.read_long_bytes()?);
        if crc32fast::hash(&block) != checksum {
            return Err(input.corruption("a chunk fails its checksum"));
        }
        *buffer =
            lz4_flex::block::decompress_size_prepended(&block).map_err(|error| input.corruption(error.to_string()))?;
        Ok(true)
    }
}

struct SpillSource(DataInput);

impl RecordSource for SpillSource {
    fn read_row(&mut self) -> Result<Option<SmallBytes>> {
        Ok(if self.0.get_remaining_length() == 0 { None } else { Some(self.0.read_long_bytes()?.into()) })
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let input = &mut self.0;
        let tag = input.read_u8()?;
        if tag == END_OF_ROW {
            return Ok(None);
        }
        let (timestamp, seconds, extra) = (input.read_i64()?, input.read_i32()?, input.read_i64()?);
        let sstable_max_timestamp = input.read_i64()?;
        let (name, value, original_name) =
            (input.read_long_bytes()?, input.read_long_bytes()?, input.read_long_bytes()?);
        let deletion = DeletionTime { timestamp, local_deletion_time: seconds };
        let create_cell = |value| {
            Content::Cell(CellVersion { timestamp, value, original_name, sstable_max_timestamp, replica_index: 0 })
        };
        let content = match tag {
            OPEN_DELETION => Content::OpenDeletion(deletion),
            CLOSE_DELETION => Content::CloseDeletion(deletion),
            LIVE_CELL => create_cell(CellValue::Live(value)),
            EXPIRING_CELL => create_cell(CellValue::Expiring { value, ttl: extra as i32, expiration_time: seconds }),
            TOMBSTONE_CELL => create_cell(CellValue::Tombstone { local_deletion_time: seconds }),
            COUNTER_CELL => create_cell(CellValue::Counter { context: value, last_delete_timestamp: extra }),
            _ => return Err(input.corruption(format!("invalid record tag {tag}")).into()),
        };
        Ok(Some(Record { name: name.into(), content }))
    }
}
