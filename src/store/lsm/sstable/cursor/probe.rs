//! Cursor operations that use an SSTable's metadata to avoid reading its blocks.

use super::{Access, SsTableCursor};
use crate::model::ordered::{SmallBytes, to_small_bytes};
use crate::store::Result;
use crate::store::encoding::coding::partition_point;
use crate::store::encoding::encoded_row::EncodedRowCursor;
use crate::store::lsm::sstable::summary::{IndexPartitionSummary, IndexPartitionSummaryBuilder};
use crate::store::lsm::yield_budget::{BLOCK_COST, YieldBudget};

impl<'a> SsTableCursor<'a> {
    /// Finds the longest sequence of interior blocks, from the current one in the direction of travel,
    /// that has no timestamp above `timestamp`. Returns the first name of its farthest block.
    /// The search ends in the index partition of `limit`, where `None` is the end of the row.
    pub fn find_skip_target(
        &self,
        row: &[u8],
        limit: Option<&[u8]>,
        timestamp: i64,
        reversed: bool,
        yield_budget: &mut YieldBudget,
    ) -> Result<Option<SmallBytes>> {
        let (Some(mut index_partition), mut block) = self.get_position() else { return Ok(None) };
        if !(self.fragment.continued && self.fragment.continues) {
            return Ok(None);
        }
        let limit_index_partition = self.sstable.index_partitions.find(row, limit).unwrap_or(0);
        let mut farthest_block = None;
        loop {
            let summary = self.get_summary(index_partition, yield_budget)?;
            let range = summary.find_range(block).filter(|range| range.highest_timestamp <= timestamp);
            let Some(range) = range else { break };
            block = usize::from(if reversed { range.first_block } else { range.last_block });
            farthest_block = Some((index_partition, block));
            (index_partition, block) = match reversed {
                false if block + 1 < summary.block_count => (index_partition, block + 1),
                false if index_partition < limit_index_partition => (index_partition + 1, 0),
                true if block > 0 => (index_partition, block - 1),
                true if index_partition > limit_index_partition => (
                    index_partition - 1,
                    self.get_summary(index_partition - 1, yield_budget)?.block_count.saturating_sub(1),
                ),
                _ => break,
            };
        }
        let Some((index_partition, block)) = farthest_block else { return Ok(None) };
        self.index(index_partition)?
            .get_first_name(block)
            .map(|name| Some(to_small_bytes(name)))
            .ok_or_else(|| self.malformed())
    }

    /// Returns the stored summary of `index_partition`, or computes and caches it.
    fn get_summary(&self, index_partition: usize, yield_budget: &mut YieldBudget) -> Result<&'a IndexPartitionSummary> {
        let cached_summary = &self.sstable.summary.index_partitions[index_partition];
        if let Some(summary) = cached_summary.get() {
            return Ok(summary);
        }
        let index = self.index(index_partition)?;
        let (mut cursor, mut encoded_row) = (Self::new(self.sstable, Access::Streaming), EncodedRowCursor::default());
        let mut builder = IndexPartitionSummaryBuilder::default();
        for block in 0..index.count() {
            // An unreadable block gets no bound, so the error reaches only the reads that need the block.
            let is_interior = cursor.load(&mut encoded_row, index_partition, index.clone(), block).is_ok()
                && cursor.open(&mut encoded_row, 0).is_ok()
                && cursor.fragment.continued
                && cursor.fragment.continues;
            builder
                .add_block(encoded_row.data.len(), is_interior.then(|| encoded_row.find_highest_timestamp()).flatten());
            yield_budget.spend(BLOCK_COST);
        }
        Ok(cached_summary.get_or_init(|| builder.finish()))
    }

    /// Returns the stored size of the block in which `row` would start, unless the bloom filter excludes the row.
    pub fn get_first_block_size(&self, row: &[u8], row_hash: u64) -> Result<Option<usize>> {
        let Some(index_partition) = self.sstable.index_partitions.find(row, Some(&[])) else { return Ok(None) };
        let index = self.sstable.index_partition_for(index_partition, row_hash)?;
        Ok(index.map(|index| index.location(index.find(row, Some(&[])).unwrap_or(0)).length))
    }

    /// Moves to the fragment that is stored at `file_offset`, or to the nearest one. Returns the
    /// corresponding offset in `encoded_row.data`, which is interpolated if the block is compressed.
    pub fn seek_file_offset(&mut self, encoded_row: &mut EncodedRowCursor, file_offset: u64) -> Result<usize> {
        // An index partition is stored after its data blocks.
        let index_partitions = &self.sstable.index_partitions;
        let is_index_partition_before =
            |index_partition| Some(index_partitions.location(index_partition).offset < file_offset);
        let index_partition = partition_point(index_partitions.count() - 1, is_index_partition_before).unwrap_or(0);
        let index = self.index(index_partition)?;
        let is_block_before = |block| Some(index.location(block + 1).offset <= file_offset);
        let block = partition_point(index.count() - 1, is_block_before).unwrap_or(0);
        self.load(encoded_row, index_partition, index, block)?;

        let stored_size = self.location.length as u64;
        let stored_offset = file_offset.saturating_sub(self.location.offset).min(stored_size);
        let data_offset = (stored_offset * encoded_row.data.len() as u64 / stored_size) as usize;
        let is_fragment_before =
            |number| Some(self.layout.fragment(&encoded_row.data, number)?.encoded_row.end <= data_offset);
        let number = partition_point(self.layout.count - 1, is_fragment_before).ok_or_else(|| self.malformed())?;
        self.open(encoded_row, number).map(|()| data_offset)
    }
}
