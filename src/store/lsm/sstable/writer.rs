use std::sync::Arc;

use super::block::{self, BlockBuilder, Packer};
use super::index::{INDEX_PARTITION_BLOCKS, IndexBuilder, Location, Start};
use super::summary::{IndexPartitionSummary, IndexPartitionSummaryBuilder, Summary};
use super::{filter, footer};
use crate::store::Result;
use crate::store::encoding::encoded_row::{EncodedRowBuilder, Entry, EntryStats, first_name};
use crate::store::lsm::format::{self, Kind};
use crate::store::lsm::fs::Handle;

/// Small, because a point read fetches all of a block to use one row of it.
const BLOCK_BYTES: usize = 2048;
/// Long keys end an index partition early.
const INDEX_PARTITION_BYTES: usize = 256 << 10;
const BUFFER_BYTES: usize = 256 << 10;
/// Syncing as we go keeps a large SSTable's last sync from holding up the commit log's.
const SYNC_BYTES: u64 = 16 << 20;

/// Writes rows, which must come in the order of their ids.
pub struct SsTableWriter {
    output: Output,
    row: Vec<u8>,
    row_has_entries: bool,
    rows: u64,
    encoded_row: EncodedRowBuilder,
    block: BlockBuilder,
    block_start: Start,
    index_partition: IndexBuilder,
    index_partition_start: Start,
    row_hashes: Vec<u64>,
    top: IndexBuilder,
    summary_builder: IndexPartitionSummaryBuilder,
    summaries: Vec<IndexPartitionSummary>,
}

impl SsTableWriter {
    pub fn new(file: Handle) -> Self {
        let mut writer = Self::without_file();
        writer.output.file = Some(Arc::new(file));
        writer
    }

    /// Returns a writer that discards its output, to measure the size of an SSTable.
    pub fn without_file() -> Self {
        Self {
            output: Output {
                file: None,
                size_check: Box::new(|_| Ok(())),
                buffer: Kind::SsTable.header(),
                written: 0,
                synced: 0,
                sync_bytes: SYNC_BYTES,
                packer: Packer::default(),
            },
            row: Vec::new(),
            row_has_entries: false,
            rows: 0,
            encoded_row: EncodedRowBuilder::default(),
            block: BlockBuilder::default(),
            block_start: Start::default(),
            index_partition: IndexBuilder::default(),
            index_partition_start: Start::default(),
            row_hashes: Vec::new(),
            top: IndexBuilder::default(),
            summary_builder: IndexPartitionSummaryBuilder::default(),
            summaries: Vec::new(),
        }
    }

    /// Calls `size_check` before each write, with the size that the SSTable will then have. An error aborts the
    /// SSTable.
    pub fn with_size_check(mut self, size_check: impl Fn(u64) -> Result<()> + 'static) -> Self {
        self.output.size_check = Box::new(size_check);
        self
    }

    /// Returns the file for another thread to sync. This writer then syncs it only at the end.
    pub fn delegate_periodic_syncs(&mut self) -> Option<Arc<Handle>> {
        self.output.sync_bytes = u64::MAX;
        self.output.file.clone()
    }

    /// A row that gets no entries is left out.
    pub fn start_row(&mut self, row: &[u8]) {
        self.end_fragment();
        self.row.clear();
        self.row.extend_from_slice(row);
        self.row_has_entries = false;
    }

    #[inline]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        if self.encoded_row.is_between_restart_intervals() {
            self.before_restart_interval(entry.name)?;
        }
        self.encoded_row.push(entry);
        Ok(())
    }

    pub fn push_restart_interval(&mut self, restart_interval: &[u8]) -> Result<()> {
        self.before_restart_interval(first_name(restart_interval).unwrap_or_default())?;
        self.encoded_row.push_restart_interval(restart_interval);
        Ok(())
    }

    /// Blocks end only between restart intervals.
    fn before_restart_interval(&mut self, name: &[u8]) -> Result<()> {
        if self.block.size() + self.encoded_row.size() >= BLOCK_BYTES {
            self.end_block(self.row_has_entries)?;
            let long_keys = self.index_partition.size() >= INDEX_PARTITION_BYTES && self.index_partition.count() >= 8;
            if long_keys || self.index_partition.count() >= INDEX_PARTITION_BLOCKS {
                self.end_index_partition()?;
            }
        }
        if self.block.size() + self.encoded_row.size() == 0 {
            self.block_start.row.clone_from(&self.row);
            self.block_start.name.clear();
            if self.row_has_entries {
                self.block_start.name.extend_from_slice(name);
            }
        }
        if !self.row_has_entries {
            self.row_has_entries = true;
            self.rows += 1;
        }
        Ok(())
    }

    fn end_fragment(&mut self) {
        if self.encoded_row.size() > 0 {
            self.block.push(&self.row, &mut self.encoded_row);
            self.row_hashes.push(filter::hash(&self.row));
        }
    }

    fn end_block(&mut self, inside_row: bool) -> Result<()> {
        // Only a block that starts inside a row has a name in the index.
        let is_interior = inside_row && self.block.size() == 0 && !self.block_start.name.is_empty();
        self.summary_builder.add_block(
            self.encoded_row.size(),
            is_interior.then(|| self.encoded_row.find_highest_timestamp()).flatten(),
        );
        self.end_fragment();
        let location = self.block.finish(inside_row, |block| self.output.append(block, block::Kind::Data))?;
        if self.index_partition.count() == 0 {
            self.index_partition_start.clone_from(&self.block_start);
        }
        self.index_partition.push(&self.block_start, location);
        Ok(())
    }

    fn end_index_partition(&mut self) -> Result<()> {
        self.row_hashes.dedup();
        let location =
            self.output.append(&self.index_partition.finish(&filter::build(&self.row_hashes)), block::Kind::Index)?;
        self.summaries.push(self.summary_builder.finish());
        self.row_hashes.clear();
        self.top.push(&self.index_partition_start, location);
        Ok(())
    }

    /// Completes and syncs the file. Returns its size, or `None` if it has no rows.
    pub fn finish(mut self, stats: EntryStats) -> Result<Option<u64>> {
        if self.rows == 0 {
            return Ok(None);
        }
        self.end_block(false)?;
        self.end_index_partition()?;
        let mut output = self.output;
        let summary = Summary::encode(stats.highest_timestamp, &self.summaries);
        let top = output.append(&self.top.finish(&summary), block::Kind::Index)?;
        let (start, offset) = (output.buffer.len(), output.offset());
        output.buffer.extend(footer(top, self.rows, stats));
        format::append_checksum(&mut output.buffer, start, offset);
        output.drain()?;
        output.sync()?;
        Ok(Some(output.written))
    }
}

struct Output {
    file: Option<Arc<Handle>>,
    size_check: Box<dyn Fn(u64) -> Result<()>>,
    buffer: Vec<u8>,
    written: u64,
    synced: u64,
    sync_bytes: u64,
    packer: Packer,
}

impl Output {
    fn offset(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn append(&mut self, block: &[u8], kind: block::Kind) -> Result<Location> {
        let offset = self.offset();
        self.packer.pack(block, kind, offset, &mut self.buffer);
        let length = (self.offset() - offset) as usize;
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()?;
        }
        if self.written - self.synced >= self.sync_bytes {
            self.sync()?;
        }
        Ok(Location { offset, length })
    }

    fn sync(&mut self) -> Result<()> {
        self.synced = self.written;
        self.file.as_deref().map_or(Ok(()), Handle::sync)
    }

    fn drain(&mut self) -> Result<()> {
        (self.size_check)(self.offset())?;
        self.file.as_ref().map_or(Ok(()), |file| file.write_at(&self.buffer, self.written))?;
        self.written = self.offset();
        self.buffer.clear();
        Ok(())
    }
}
