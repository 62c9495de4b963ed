//! Upper bounds on the timestamps in an SSTable, which let a read skip the blocks that a tombstone covers.
//!
//! Bounds are kept for ranges of *interior* blocks: those that start and end inside the same row.
//! The summary is stored in the filter field of the top index. In an SSTable without one, each index
//! partition's summary is computed when a read first needs it.

use std::sync::OnceLock;

use crate::store::encoding::coding::{Input, put_number, put_signed};

/// A row with fewer interior bytes is scanned instead, which keeps the summary small.
const MIN_RANGE_BYTES: usize = 16 << 10;
/// A cell that is newer than the tombstone makes a read scan about this many bytes.
const MAX_RANGE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Summary {
    pub index_partitions: Box<[OnceLock<IndexPartitionSummary>]>,
}

#[derive(Default)]
pub struct IndexPartitionSummary {
    pub block_count: usize,
    /// Sorted and disjoint.
    ranges: Vec<BlockRange>,
}

/// Consecutive interior blocks of one index partition.
#[derive(Clone, Copy)]
pub struct BlockRange {
    pub first_block: u16,
    pub last_block: u16,
    /// The highest timestamp of any cell or range tombstone in the blocks.
    pub highest_timestamp: i64,
}

impl Summary {
    /// Returns the summary and the SSTable's highest timestamp, which is `i64::MAX` if `bytes` is empty.
    pub fn parse(bytes: &[u8], index_partition_count: usize) -> Option<(Self, i64)> {
        if bytes.is_empty() {
            return Some((
                Self { index_partitions: (0..index_partition_count).map(|_| OnceLock::new()).collect() },
                i64::MAX,
            ));
        }
        let mut input = Input::new(bytes);
        let highest_timestamp = input.signed()?;
        let index_partitions =
            (0..index_partition_count).map(|_| IndexPartitionSummary::parse(&mut input).map(OnceLock::from));
        Some((Self { index_partitions: index_partitions.collect::<Option<_>>()? }, highest_timestamp))
    }

    pub fn encode(highest_timestamp: i64, index_partitions: &[IndexPartitionSummary]) -> Vec<u8> {
        let mut output = Vec::new();
        put_signed(&mut output, highest_timestamp);
        for IndexPartitionSummary { block_count, ranges } in index_partitions {
            put_number(&mut output, *block_count as u64);
            put_number(&mut output, ranges.len() as u64);
            for range in ranges {
                put_number(&mut output, range.first_block.into());
                put_number(&mut output, range.last_block.into());
                put_signed(&mut output, range.highest_timestamp);
            }
        }
        output
    }
}

impl IndexPartitionSummary {
    fn parse(input: &mut Input<'_>) -> Option<Self> {
        let block_count = input.length()?;
        let ranges = (0..input.length()?).map(|_| {
            let (first_block, last_block) = (input.number()?.try_into().ok()?, input.number()?.try_into().ok()?);
            Some(BlockRange { first_block, last_block, highest_timestamp: input.signed()? })
        });
        Some(Self { block_count, ranges: ranges.collect::<Option<_>>()? })
    }

    /// Returns the range that contains `block`.
    pub fn find_range(&self, block: usize) -> Option<BlockRange> {
        self.ranges.iter().copied().find(|range| (range.first_block.into()..=range.last_block.into()).contains(&block))
    }
}

#[derive(Default)]
pub struct IndexPartitionSummaryBuilder {
    summary: IndexPartitionSummary,
    open_range: Option<BlockRange>,
    open_range_bytes: usize,
}

impl IndexPartitionSummaryBuilder {
    /// Adds the next block, of `size` uncompressed bytes. `highest_timestamp` is `None` unless it is interior.
    pub fn add_block(&mut self, size: usize, highest_timestamp: Option<i64>) {
        let block = u16::try_from(self.summary.block_count).ok();
        self.summary.block_count += 1;
        let Some((block, highest_timestamp)) = block.zip(highest_timestamp) else { return self.close_range(false) };
        let range =
            self.open_range.get_or_insert(BlockRange { first_block: block, last_block: block, highest_timestamp });
        (range.last_block, range.highest_timestamp) = (block, range.highest_timestamp.max(highest_timestamp));
        self.open_range_bytes += size;
        if self.open_range_bytes >= MAX_RANGE_BYTES {
            self.close_range(true);
        }
    }

    /// A short range is kept only if it may be a part of a longer sequence of interior blocks.
    fn close_range(&mut self, may_continue: bool) {
        let size = std::mem::take(&mut self.open_range_bytes);
        let Some(range) = self.open_range.take() else { return };
        let is_continuation =
            range.first_block.checked_sub(1).is_none_or(|previous| self.summary.find_range(previous.into()).is_some());
        if may_continue || is_continuation || size >= MIN_RANGE_BYTES {
            self.summary.ranges.push(range);
        }
    }

    /// Returns the summary, and resets the builder.
    pub fn finish(&mut self) -> IndexPartitionSummary {
        self.close_range(true);
        std::mem::take(&mut self.summary)
    }
}

#[cfg(test)]
impl super::SsTable {
    /// Makes the SSTable behave as one that was written without a summary.
    pub fn remove_summary(&mut self) {
        (self.summary, self.stats.highest_timestamp) = Summary::parse(&[], self.index_partitions.count()).unwrap();
    }
}
