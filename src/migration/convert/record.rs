//! Cassandra's atoms with names in ilion's encoding, so that byte order is the only order from here on.

use anyhow::Result;

use crate::cassandra_files::partition::{CellRef, CellValue, DeletionTime};
use crate::model::ordered::SmallBytes;

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub name: SmallBytes,
    pub content: Content,
}

/// A deletion applies from its `OpenDeletion` record to its `CloseDeletion` record, or to the end of the row.
#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    OpenDeletion(DeletionTime),
    CloseDeletion(DeletionTime),
    Cell(CellVersion),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CellVersion {
    pub timestamp: i64,
    pub value: CellValue,
    /// See [`crate::model::cell::Cell::original_name`].
    pub original_name: Vec<u8>,
    /// See [`crate::cassandra_files::sstable::Statistics::max_timestamp`]. `i64::MAX` if it is unknown.
    pub sstable_max_timestamp: i64,
    /// Which node's files it is from, in an import of several. It is set last, so a spill file does not store it.
    pub replica_index: u16,
}

impl Record {
    /// At one name, deletions sort before the cells that they may delete.
    #[inline]
    pub fn get_sort_key(&self) -> (&[u8], u8) {
        let rank = match &self.content {
            Content::OpenDeletion(_) | Content::CloseDeletion(_) => 0,
            Content::Cell(CellVersion { value: CellValue::Tombstone { .. }, .. }) => 1,
            Content::Cell(_) => 2,
        };
        (&self.name, rank)
    }
}

/// Is offered a cell that is not a counter, after its encoded name and its original name. Returns whether it has
/// taken the cell.
pub type RecordConsumer<'a> = dyn FnMut(&[u8], &[u8], &CellRef<'_>) -> bool + 'a;

/// Rows in strictly increasing order of their decorated keys, each with its records in sort key order.
pub trait RecordSource {
    /// Returns the next row's decorated key. The previous row's records must all have been read.
    fn read_row(&mut self) -> Result<Option<SmallBytes>>;

    /// Returns `None` at the end of the row.
    fn read_record(&mut self) -> Result<Option<Record>>;

    /// Returns the next record that `consume` does not take. It may be offered the cells before that record,
    /// which so need no copy, but no later record has the name of one that it takes.
    fn read_record_after_cells(&mut self, _consume: &mut RecordConsumer<'_>) -> Result<Option<Record>> {
        self.read_record()
    }
}
