//! Table files: immutable, sorted rows in small checksummed blocks, under a two-level index.
//!
//! Only the top index stays in memory. An *index partition* (the index and bloom filter of up to 128
//! blocks) and the data blocks go through caches, so memory does not grow with the data.

mod block;
mod cache;
mod cursor;
mod file_cache;
mod filter;
mod index;
mod salvage;
mod summary;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;

pub use cache::Caches;
pub use cursor::{Access, SsTableCursor};
pub use file_cache::{CachedFile, FileCache};
pub use filter::{RowFilter, hash};
pub use salvage::copy_intact;
pub use writer::SsTableWriter;

use self::index::{Index, Location};
use self::summary::Summary;
use super::format::{self, HEADER_BYTES, Kind};
use super::fs::Handle;
use crate::store::encoding::coding::Input;
use crate::store::encoding::encoded_row::EntryStats;
use crate::store::{Result, StoreError};

/// Eight numbers and a checksum.
const FOOTER_BYTES: usize = 8 * 8 + 4;

pub struct SsTable {
    pub number: u64,
    pub size: u64,
    pub rows: u64,
    pub stats: EntryStats,
    /// Set while a compaction has it as input.
    pub claimed: AtomicBool,
    /// Set once a compaction has found it damaged, so that it is not tried again.
    pub is_corrupt: AtomicBool,
    file: CachedFile,
    index_partitions: Index,
    summary: Summary,
    caches: Arc<Caches>,
}

impl SsTable {
    pub fn open(file: CachedFile, number: u64, size: u64, caches: Arc<Caches>) -> Result<Self> {
        let (top, rows, stats) = file.with_handle(|handle| read_footer(handle, size))?;
        let mut sstable = Self {
            number,
            size,
            rows,
            stats,
            claimed: false.into(),
            is_corrupt: false.into(),
            file,
            index_partitions: Index::default(),
            summary: Summary::default(),
            caches,
        };
        sstable.index_partitions = sstable.read_index(top)?;
        (sstable.summary, sstable.stats.highest_timestamp) =
            Summary::parse(sstable.index_partitions.get_filter(), sstable.index_partitions.count())
                .ok_or_else(|| sstable.malformed(top))?;
        Ok(sstable)
    }

    /// False only if the SSTable has no such row.
    pub fn may_hold(&self, row: &[u8]) -> Result<bool> {
        let Some(index_partition) = self.index_partitions.find(row, Some(&[])) else { return Ok(false) };
        Ok(self.index_partition_for(index_partition, hash(row))?.is_some())
    }

    /// The index partition, unless its filter rules the row out. Most SSTables do lack a given row, so
    /// a filter is also cached by itself, and a large store's can all stay in memory.
    #[inline]
    fn index_partition_for(&self, number: usize, row_hash: u64) -> Result<Option<Arc<Index>>> {
        let location = self.index_partitions.location(number);
        let block_key = (self.number, location.offset);
        if let Some(index) = self.caches.cached_index(block_key) {
            return Ok(index.may_hold(row_hash).then_some(index));
        }
        let mut block = None;
        let filter = self.caches.filter(block_key, || {
            let filter = Index::filter_in(block.insert(self.read_block(location)?));
            filter.map(Bytes::copy_from_slice).ok_or_else(|| self.malformed(location))
        })?;
        if !filter::may_hold(&filter, row_hash) {
            return Ok(None);
        }
        let parse = || self.parse_index(block.map_or_else(|| self.read_block(location), Ok)?, location).map(Arc::new);
        self.caches.index(block_key, parse).map(Some)
    }

    fn index_partition(&self, number: usize, access: Access) -> Result<Arc<Index>> {
        let location = self.index_partitions.location(number);
        let read = || self.read_index(location).map(Arc::new);
        match access {
            Access::Cached => self.caches.index((self.number, location.offset), read),
            Access::Streaming => read(),
        }
    }

    fn read_index(&self, location: Location) -> Result<Index> {
        self.parse_index(self.read_block(location)?, location)
    }

    fn parse_index(&self, block: Bytes, location: Location) -> Result<Index> {
        Index::parse(block).ok_or_else(|| self.malformed(location))
    }

    fn cached_block(&self, location: Location) -> Result<Bytes> {
        self.caches.block((self.number, location.offset), location.length, || self.read_block(location))
    }

    fn read_block(&self, location: Location) -> Result<Bytes> {
        self.unpack(self.read_stored(location)?, location)
    }

    fn read_stored(&self, location: Location) -> Result<Bytes> {
        if location.offset.checked_add(location.length as u64).is_none_or(|end| end > self.size) {
            return Err(self.malformed(location));
        }
        Ok(self.file.with_handle(|handle| handle.read(location.offset, location.length))?.into())
    }

    fn unpack(&self, stored: Bytes, location: Location) -> Result<Bytes> {
        block::unpack(stored, location.offset).map(|(block, _)| block).ok_or_else(|| {
            self.file.corruption_error(format_args!("the block at byte {} fails its checksum", location.offset))
        })
    }

    #[cold]
    fn malformed(&self, location: Location) -> StoreError {
        self.file.corruption_error(format_args!("the block at byte {} is malformed", location.offset))
    }
}

fn footer(top: Location, rows: u64, stats: EntryStats) -> impl Iterator<Item = u8> {
    let unsigned = [top.offset, top.length as u64, rows, stats.entries, stats.purgeable_count];
    let signed = [stats.lowest_timestamp, stats.min_local_deletion_time, stats.max_local_deletion_time];
    unsigned.into_iter().chain(signed.map(i64::cast_unsigned)).flat_map(u64::to_le_bytes)
}

/// Also checks the file's header, and that it has `size` bytes.
fn read_footer(file: &Handle, size: u64) -> Result<(Location, u64, EntryStats)> {
    let actual = file.size()?;
    if actual != size || size < (HEADER_BYTES + FOOTER_BYTES) as u64 {
        return Err(file.corruption_error(format_args!("it has {actual} bytes and should have {size}")));
    }
    Kind::SsTable.after_header(&file.read(0, HEADER_BYTES)?, file)?;
    let footer_offset = size - FOOTER_BYTES as u64;
    format::strip_checksum(&file.read(footer_offset, FOOTER_BYTES)?, footer_offset)
        .and_then(parse_footer)
        .ok_or_else(|| file.corruption_error("its footer fails its checksum"))
}

fn parse_footer(bytes: &[u8]) -> Option<(Location, u64, EntryStats)> {
    let mut input = Input::new(bytes);
    let mut next = || input.array().map(u64::from_le_bytes);
    let (top, rows) = (Location { offset: next()?, length: next()?.try_into().ok()? }, next()?);
    let stats = EntryStats {
        entries: next()?,
        purgeable_count: next()?,
        lowest_timestamp: next()?.cast_signed(),
        highest_timestamp: i64::MAX,
        min_local_deletion_time: next()?.cast_signed(),
        max_local_deletion_time: next()?.cast_signed(),
    };
    Some((top, rows, stats))
}
