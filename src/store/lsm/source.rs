//! SSTables as sources of a merge.

use super::sstable::{Access, SsTable, SsTableCursor};
use crate::store::encoding::encoded_row::EncodedRowCursor;
use crate::store::encoding::source::FragmentCursor;
use crate::store::encoding::{merge, source};
use crate::store::{Result, StoreError};

pub type Source<'a> = source::Source<SsTableCursor<'a>>;
pub type Merger<'a> = merge::Merger<SsTableCursor<'a>>;

impl FragmentCursor for SsTableCursor<'_> {
    #[inline]
    fn step_fragment(&mut self, encoded_row: &mut EncodedRowCursor, forward: bool) -> Result<bool> {
        SsTableCursor::step_fragment(self, encoded_row, forward)
    }

    #[inline]
    fn has_next_fragment(&self) -> bool {
        self.continues()
    }

    fn create_corruption_error(&self) -> StoreError {
        self.malformed()
    }
}

impl<'a> Source<'a> {
    pub fn sstable(sstable: &'a SsTable, access: Access) -> Self {
        let highest_timestamp = sstable.stats.highest_timestamp;
        Self {
            encoded_row: EncodedRowCursor::default(),
            sstable: Some(SsTableCursor::new(sstable, access)),
            highest_timestamp,
        }
    }

    /// Moves an SSTable to the fragment of `row` that contains `name`. Returns whether the source has the row.
    pub fn seek_fragment(&mut self, row: &[u8], row_hash: u64, name: &[u8]) -> Result<bool> {
        self.sstable.as_mut().map_or(Ok(true), |sstable| sstable.seek(&mut self.encoded_row, row, row_hash, Some(name)))
    }
}
