//! Looks up what the SSTables and memtables outside a compaction hold for one row.

use std::sync::Arc;

use super::memtable::{self, Memtable};
use super::source::Source;
use super::sstable::{self, Access, SsTable};
use crate::model::cell::Cell;
use crate::model::ordered::ByteRange;
use crate::store::Result;

/// If a row costs more to read in an SSTable, the SSTable's lowest timestamp is used for it.
const MAX_ROW_SCAN_COST: usize = 1024;

pub struct Overlap<'a> {
    sstables: Vec<&'a SsTable>,
    memtables: &'a [Arc<Memtable>],
    /// One for each SSTable, then one for each encoded row of `row` in the memtables once they are loaded.
    sources: Vec<Source<'a>>,
    /// The lowest timestamp in all rows, when this was created.
    lowest_timestamp: i64,
    row: Vec<u8>,
    /// A lower bound on the timestamps of the values in `row`, once it is loaded.
    lowest_row_timestamp: Option<i64>,
}

impl<'a> Overlap<'a> {
    /// `sstables` and `memtables` are ordered oldest first.
    pub fn new(sstables: impl IntoIterator<Item = &'a Arc<SsTable>>, memtables: &'a [Arc<Memtable>]) -> Self {
        let sstables: Vec<&SsTable> = sstables.into_iter().map(Arc::as_ref).collect();
        let stats =
            sstables.iter().map(|sstable| sstable.stats).chain(memtables.iter().map(|memtable| memtable.stats()));
        Self {
            lowest_timestamp: stats.map(|stats| stats.lowest_timestamp).min().unwrap_or(i64::MAX),
            sources: sstables.iter().map(|sstable| Source::sstable(sstable, Access::Cached)).collect(),
            sstables,
            memtables,
            row: Vec::new(),
            lowest_row_timestamp: None,
        }
    }

    pub fn select_row(&mut self, row: &[u8]) {
        row.clone_into(&mut self.row);
        self.lowest_row_timestamp = None;
    }

    pub fn get_row(&self) -> &[u8] {
        &self.row
    }

    /// Returns false only if the row has no value with a timestamp at or below `timestamp`.
    #[inline]
    pub fn may_hold_value(&mut self, timestamp: i64) -> bool {
        if timestamp < self.lowest_timestamp {
            return false;
        }
        if self.lowest_row_timestamp.is_none() {
            // An SSTable that cannot be read may hold anything.
            self.lowest_row_timestamp = Some(self.load_row(timestamp).unwrap_or(i64::MIN));
        }
        self.lowest_row_timestamp <= Some(timestamp)
    }

    /// Returns a lower bound on the timestamps of the row's values. `timestamp` is the first query's.
    fn load_row(&mut self, timestamp: i64) -> Result<i64> {
        self.sources.truncate(self.sstables.len());
        for row in self.memtables.iter().filter_map(|memtable| memtable.row(&self.row)) {
            memtable::for_each_source(&row, |source| self.sources.push(source))?;
        }
        let (row_hash, mut lowest_timestamp) = (sstable::hash(&self.row), i64::MAX);
        for (index, source) in self.sources.iter_mut().enumerate() {
            let source_timestamp = match self.sstables.get(index) {
                None => source.find_lowest_value_timestamp(usize::MAX)?,
                Some(sstable) if sstable.stats.lowest_timestamp >= lowest_timestamp => None,
                // Every value of this SSTable is old enough, so its bloom filter decides.
                Some(sstable) if sstable.stats.highest_timestamp <= timestamp => {
                    sstable.may_hold(&self.row)?.then_some(sstable.stats.lowest_timestamp)
                }
                Some(sstable) if source.seek_fragment(&self.row, row_hash, &[])? => {
                    source.find_lowest_value_timestamp(MAX_ROW_SCAN_COST)?.or(Some(sstable.stats.lowest_timestamp))
                }
                Some(_) => None,
            };
            lowest_timestamp = lowest_timestamp.min(source_timestamp.unwrap_or(i64::MAX));
        }
        Ok(lowest_timestamp)
    }

    /// Returns the row's cells with exactly this `name` and `timestamp`, oldest source first, each
    /// with its source's index. Memtables have higher indexes than SSTables.
    pub fn find_tied_cells(&mut self, name: &[u8], timestamp: i64) -> Result<Vec<(usize, Cell<'_>)>> {
        let mut cells = Vec::new();
        if !self.may_hold_value(timestamp) {
            return Ok(cells);
        }
        let (row_hash, byte_range) = (sstable::hash(&self.row), ByteRange::only(name));
        for (index, source) in self.sources.iter_mut().enumerate() {
            if timestamp <= source.highest_timestamp
                && self.sstables.get(index).is_none_or(|sstable| sstable.stats.lowest_timestamp <= timestamp)
                && source.seek_fragment(&self.row, row_hash, name)?
                && source.enter(&byte_range, false)?
                && source.encoded_row.name() == name
            {
                cells.extend(
                    source
                        .encoded_row
                        .cell()
                        .filter(|cell| cell.stamp.timestamp == timestamp)
                        .map(|cell| (index, cell)),
                );
            }
        }
        Ok(cells)
    }
}
