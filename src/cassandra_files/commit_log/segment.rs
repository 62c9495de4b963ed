//! The framing of one commit log segment: its header, sync markers, and checksummed entries.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crc32fast::Hasher;

use crate::cassandra_files::compression::Compressor;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::{Error, Result};
use crate::model::ordered::padded;

/// The version of a segment that has none in its name, as 0.7 to 1.1 write it.
const VERSION_0_7: u32 = 1;
pub const VERSION_1_2: u32 = 2;
pub const VERSION_2_0: u32 = 3;
const VERSION_2_1: u32 = 4;
const VERSION_2_2: u32 = 5;
pub const VERSION_3_0: u32 = 6;

const SYNC_MARKER_BYTES: u64 = 8;
/// No mutation is shorter. The limit keeps stray bytes from passing the checksum of a size.
const MIN_ENTRY_BYTES: u32 = 10;
/// How far after an invalid size a valid entry is searched for.
const MAX_SEARCH_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone)]
pub struct Segment {
    pub path: Arc<Path>,
    pub id: i64,
    pub version: u32,
}

pub enum Frame {
    /// A verified mutation, and the offset after its checksum.
    Entry { payload: DataInput, end_offset: u64 },
    /// Bytes that fail verification, which is corruption unless they are the log's torn tail.
    Invalid(Error),
}

type Visitor<'a, E> = dyn FnMut(Frame) -> std::result::Result<(), E> + 'a;

impl Segment {
    /// Parses `CommitLog-[VERSION-]ID.log`. Returns `None` for a file that is not named like a segment.
    pub fn from_path(path: &Path) -> Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = name.strip_circumfix("CommitLog-", ".log") else { return Ok(None) };
        let (version, id) = stem.split_once('-').map_or((Ok(VERSION_0_7), stem), |(version, id)| (version.parse(), id));
        match (version, id.parse()) {
            (Ok(version @ VERSION_0_7..=VERSION_3_0), Ok(id)) => Ok(Some(Self { path: path.into(), id, version })),
            _ => Err(Error::unsupported(path, "the name is not that of a commit log segment of Cassandra 0.7 to 3.11")),
        }
    }

    /// Reads the `.header` file of 0.7: by table ID, the offset from which the table's entries are unflushed.
    ///
    /// Returns `None` if the file is missing or torn. Cassandra then replays the whole segment,
    /// which is idempotent because 0.7 has no counters.
    pub fn read_dirty_offsets(&self) -> Option<BTreeMap<i32, i32>> {
        let mut input = DataInput::open(&self.path.with_added_extension("header")).ok()?;
        // Java's `Checksum.update(int)` takes only the low byte.
        let table_count = input.read_length().ok()?;
        let mut hasher = Hasher::new();
        hasher.update(&[table_count as u8]);
        input.read_u64().ok()?;
        let mut dirty_offsets = BTreeMap::new();
        for _ in 0..table_count {
            let (table_id, offset) = (input.read_i32().ok()?, input.read_i32().ok()?);
            hasher.update(&[table_id as u8, offset as u8]);
            dirty_offsets.insert(table_id, offset);
        }
        (input.read_u64().ok()? == u64::from(hasher.finalize())).then_some(dirty_offsets)
    }

    pub fn read_frames<E: From<Error>>(&self, visit: &mut Visitor<'_, E>) -> std::result::Result<(), E> {
        let mut input = DataInput::open(&self.path)?;
        if self.version < VERSION_2_1 {
            return self.read_unsectioned_entries(&mut input, visit);
        }
        // A segment has no header if the process stopped while creating it.
        if input.get_remaining_length() < 4 {
            return Ok(());
        }
        let (id, compressor) = match input.read_u32()? {
            0 if is_zero_filled(&mut input)? => return Ok(()),
            version => self.read_header(&mut input, version)?,
        };
        match id == self.id {
            true => {}
            // 2.1 renames a flushed segment for reuse before it rewrites the header.
            false if self.version == VERSION_2_1 && id < self.id => return Ok(()),
            false => return Err(input.corruption(format!("expected segment ID {}, found {id}", self.id)).into()),
        }
        // Replay positions count uncompressed bytes.
        let mut logical_offset = input.get_offset();
        while let Some(end_offset) = self.read_sync_marker(&mut input)? {
            logical_offset += SYNC_MARKER_BYTES;
            match compressor {
                None => self.read_entries(&mut input, end_offset, visit)?,
                Some(compressor) => {
                    let bytes = report_invalid(decompress_section(&mut input, end_offset, compressor), visit)?;
                    let bytes = bytes.unwrap_or_default();
                    let start_offset = logical_offset;
                    logical_offset += bytes.len() as u64;
                    let mut section = DataInput::from_bytes(self.path.clone(), start_offset, bytes);
                    self.read_entries(&mut section, logical_offset, visit)?;
                }
            }
            input.skip_bytes(end_offset.saturating_sub(input.get_offset()).min(input.get_remaining_length()))?;
        }
        Ok(())
    }

    /// Returns a hasher that has consumed `id`, low half first.
    fn hash_id(mut hasher: Hasher, id: i64) -> Hasher {
        hasher.update(&id.rotate_left(32).to_be_bytes());
        hasher
    }

    /// Reads what follows `version`, and returns the segment ID and the compressor.
    fn read_header(&self, input: &mut DataInput, version: u32) -> Result<(i64, Option<Compressor>)> {
        let id = input.read_i64()?;
        let mut hasher = Hasher::new();
        hasher.update(&version.to_be_bytes());
        hasher = Self::hash_id(hasher, id);
        let mut parameters = Vec::from("{}");
        if version >= VERSION_2_2 {
            parameters = input.read_short_bytes()?;
            hasher.update(&(parameters.len() as u32).to_be_bytes());
            hasher.update(&parameters);
        }
        if input.read_u32()? != hasher.finalize() || version != self.version {
            return Err(Error::corruption(&self.path, 0, "the segment's header fails its checksum"));
        }
        let parameters: serde_json::Value = serde_json::from_slice(&parameters)
            .map_err(|error| input.corruption(format!("invalid parameters: {error}")))?;
        if parameters.get("encCipher").is_some() {
            return Err(Error::unsupported(
                &self.path,
                "the segment is encrypted; run `nodetool drain`, then remove it",
            ));
        }
        let compressor = parameters["compressionClass"].as_str().map(Compressor::from_class_name);
        Ok((id, compressor.transpose().map_err(|reason| Error::unsupported(&self.path, reason))?))
    }

    /// Returns the end offset of the section that follows, or `None` after the last synced section.
    fn read_sync_marker(&self, input: &mut DataInput) -> Result<Option<u64>> {
        if input.get_remaining_length() < SYNC_MARKER_BYTES {
            return Ok(None);
        }
        let offset = input.get_offset();
        let mut hasher = Self::hash_id(Hasher::new(), self.id);
        hasher.update(&(offset as u32).to_be_bytes());
        match (u64::from(input.read_u32()?), input.read_u32()?) {
            (0, 0) => Ok(None),
            (end_offset, checksum) if checksum == hasher.finalize() && end_offset >= input.get_offset() => {
                Ok(Some(end_offset))
            }
            _ => Err(Error::corruption(&self.path, offset, "a sync marker fails its checksum")),
        }
    }

    /// Up to 2.0 only an entry's size locates the next one, so an invalid size hides the rest of the segment.
    fn read_unsectioned_entries<E: From<Error>>(
        &self,
        input: &mut DataInput,
        visit: &mut Visitor<'_, E>,
    ) -> std::result::Result<(), E> {
        let (end_offset, mut has_invalid_entry) = (input.get_remaining_length(), false);
        loop {
            match self.read_entry(input, end_offset) {
                Ok(Some(frame)) => {
                    has_invalid_entry |= matches!(frame, Frame::Invalid(_));
                    visit(frame)?;
                }
                // After a torn entry, a recycled segment has stale entries, which prove nothing.
                Err(error) if !has_invalid_entry && self.has_later_entry(input)? => return Err(error.into()),
                result => return report_invalid(result, visit).map(drop),
            }
        }
    }

    /// Searches for a size with a valid checksum.
    fn has_later_entry(&self, input: &mut DataInput) -> Result<bool> {
        let bytes = input.read_bytes(input.get_remaining_length().min(MAX_SEARCH_BYTES))?;
        Ok(bytes.array_windows::<12>().any(|window| {
            let (size, checksum) = (u32::from_be_bytes(padded(window)), u64::from_be_bytes(padded(&window[4..])));
            size >= MIN_ENTRY_BYTES && checksum >> 32 == 0 && checksum == u64::from(self.hash_size(size).finalize())
        }))
    }

    /// Before 2.0 the checksum covers only the size's low byte.
    fn hash_size(&self, size: u32) -> Hasher {
        let mut hasher = Hasher::new();
        hasher.update(&size.to_be_bytes()[if self.version < VERSION_2_0 { 3 } else { 0 }..]);
        hasher
    }

    fn read_entries<E: From<Error>>(
        &self,
        input: &mut DataInput,
        end_offset: u64,
        visit: &mut Visitor<'_, E>,
    ) -> std::result::Result<(), E> {
        while let Some(frame) = report_invalid(self.read_entry(input, end_offset), visit)?.flatten() {
            visit(frame)?;
        }
        Ok(())
    }

    /// Returns `None` at the end of the section, and an error if the next entry cannot be located.
    fn read_entry(&self, input: &mut DataInput, end_offset: u64) -> Result<Option<Frame>> {
        let offset = input.get_offset();
        if offset + 4 > end_offset {
            return Ok(None);
        }
        let size = input.read_u32()?;
        if size == 0 {
            return Ok(None); // A recycled segment has stale entries after this end marker.
        }
        let read_checksum = |input: &mut DataInput| {
            if self.version < VERSION_2_1 { input.read_u64() } else { input.read_u32().map(u64::from) }
        };
        let mut hasher = self.hash_size(size);
        if read_checksum(input)? != u64::from(hasher.clone().finalize()) || size < MIN_ENTRY_BYTES {
            return Err(Error::corruption(&self.path, offset, "an entry's size fails its checksum"));
        }
        let payload_offset = input.get_offset();
        let payload = input.read_bytes(size.into())?;
        hasher.update(&payload);
        Ok(Some(if read_checksum(input)? == u64::from(hasher.finalize()) {
            let payload = DataInput::from_bytes(self.path.clone(), payload_offset, payload);
            Frame::Entry { payload, end_offset: input.get_offset() }
        } else {
            Frame::Invalid(Error::corruption(&self.path, offset, "an entry fails its checksum"))
        }))
    }
}

/// Passes a corruption error to `visit` as an invalid frame, and then returns `None`.
fn report_invalid<T, E: From<Error>>(
    result: Result<T>,
    visit: &mut Visitor<'_, E>,
) -> std::result::Result<Option<T>, E> {
    match result {
        Err(error @ Error::Corruption { .. }) => visit(Frame::Invalid(error)).map(|()| None),
        result => Ok(Some(result?)),
    }
}

fn is_zero_filled(input: &mut DataInput) -> Result<bool> {
    // Enough to cover the rest of the header and the first sync marker.
    Ok(input.read_bytes(input.get_remaining_length().min(64))?.iter().all(|&byte| byte == 0))
}

fn decompress_section(input: &mut DataInput, end_offset: u64, compressor: Compressor) -> Result<Vec<u8>> {
    let (offset, length) = (input.get_offset(), input.read_length()?);
    let compressed = input.read_bytes(end_offset.saturating_sub(input.get_offset()))?;
    let mut section = Vec::new();
    let result = compressor.decompress(&compressed, length as usize, &mut section);
    result.map(|()| section).map_err(|reason| Error::corruption(input.get_path(), offset, reason))
}
