//! One place that holds entries of a row: an encoded row in memory, or an SSTable.

use std::convert::Infallible;

use bytes::Bytes;

use super::encoded_row::EncodedRowCursor;
use crate::model::ordered::ByteRange;
use crate::store::{Result, StoreError};

const VALUE_BYTES_PER_COST: usize = 256;

/// Steps through a row that a file stores in several fragments.
pub trait FragmentCursor {
    /// Loads the row's adjacent fragment into `encoded_row`, if there is one.
    fn step_fragment(&mut self, encoded_row: &mut EncodedRowCursor, forward: bool) -> Result<bool>;

    fn has_next_fragment(&self) -> bool;

    fn create_corruption_error(&self) -> StoreError;
}

impl FragmentCursor for Infallible {
    fn step_fragment(&mut self, _: &mut EncodedRowCursor, _: bool) -> Result<bool> {
        match *self {}
    }

    fn has_next_fragment(&self) -> bool {
        match *self {}
    }

    fn create_corruption_error(&self) -> StoreError {
        match *self {}
    }
}

/// A source that is never in a file.
pub type MemorySource = Source<Infallible>;

/// Its moves return whether it is now on an entry.
pub struct Source<F> {
    pub encoded_row: EncodedRowCursor,
    pub sstable: Option<F>,
    /// An upper bound on the timestamps of all its entries.
    pub highest_timestamp: i64,
}

impl<F: FragmentCursor> Source<F> {
    pub fn memory(encoded_row: Bytes) -> Result<Self> {
        Ok(Self {
            encoded_row: EncodedRowCursor::over(encoded_row).ok_or_else(malformed_in_memory)?,
            sstable: None,
            highest_timestamp: i64::MAX,
        })
    }

    /// Returns the cost of reading the current entry, where an entry with a short value costs 1.
    pub fn get_entry_cost(&self) -> usize {
        1 + self.encoded_row.cell().and_then(|cell| cell.value).map_or(0, |value| value.len() / VALUE_BYTES_PER_COST)
    }

    /// Returns the lowest timestamp of the row's values, or `None` if reading the row costs more than
    /// `max_cost`. An SSTable must be on the row's first fragment.
    pub fn find_lowest_value_timestamp(&mut self, max_cost: usize) -> Result<Option<i64>> {
        let (mut lowest_timestamp, mut cost) = (i64::MAX, 0);
        let mut is_on_entry = self.enter(&ByteRange::all(), false)?;
        while is_on_entry {
            if cost > max_cost {
                return Ok(None);
            }
            cost += self.get_entry_cost();
            if let Some(cell) = self.encoded_row.cell().filter(|cell| cell.value.is_some()) {
                lowest_timestamp = lowest_timestamp.min(cell.stamp.timestamp);
            }
            is_on_entry = self.step(false)?;
        }
        Ok(Some(lowest_timestamp))
    }

    /// Moves to the first entry in the direction of travel that is not before the range.
    /// An SSTable must already be on the right fragment.
    #[inline]
    pub fn enter(&mut self, byte_range: &ByteRange, reversed: bool) -> Result<bool> {
        let found = if reversed {
            self.encoded_row.seek_backward(byte_range.end.as_deref())
        } else {
            self.encoded_row.seek(&byte_range.start)
        };
        if found == Some(true) { Ok(true) } else { self.leave_fragment(found, reversed) }
    }

    #[inline(always)]
    pub fn step(&mut self, reversed: bool) -> Result<bool> {
        let found = if reversed { self.encoded_row.backward() } else { self.encoded_row.forward() };
        if found == Some(true) { Ok(true) } else { self.leave_fragment(found, reversed) }
    }

    fn leave_fragment(&mut self, mut found: Option<bool>, reversed: bool) -> Result<bool> {
        while !found.ok_or_else(|| self.malformed())? {
            if !self.next_fragment(reversed)? {
                return Ok(false);
            }
            found = if reversed { self.encoded_row.seek_backward(None) } else { self.encoded_row.forward() };
        }
        Ok(true)
    }

    #[inline]
    fn next_fragment(&mut self, reversed: bool) -> Result<bool> {
        self.sstable.as_mut().map_or(Ok(false), |sstable| sstable.step_fragment(&mut self.encoded_row, !reversed))
    }

    /// Whether the row goes on after the current encoded row.
    #[inline]
    pub fn continues(&self) -> bool {
        self.sstable.as_ref().is_some_and(F::has_next_fragment)
    }

    /// Gives the encoded restart intervals of the row, from the current fragment on.
    pub fn for_each_restart_interval(&mut self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        loop {
            for restart_interval in 0..self.encoded_row.restart_interval_count() {
                visit(self.encoded_row.restart_interval(restart_interval).ok_or_else(|| self.malformed())?)?;
            }
            if !self.next_fragment(false)? {
                return Ok(());
            }
        }
    }

    #[cold]
    pub fn malformed(&self) -> StoreError {
        self.sstable.as_ref().map_or_else(malformed_in_memory, F::create_corruption_error)
    }
}

#[cold]
fn malformed_in_memory() -> StoreError {
    StoreError::Corruption { path: "the memtable".into(), detail: "an encoded row is malformed".into() }
}
