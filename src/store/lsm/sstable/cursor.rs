mod probe;

use std::sync::Arc;

use bytes::Bytes;

use super::SsTable;
use super::block::{Fragment, Layout};
use super::index::{Index, Location};
use crate::store::encoding::encoded_row::EncodedRowCursor;
use crate::store::{Result, StoreError};

const STREAMING_BYTES: usize = 256 << 10;
/// A read that has gone straight through this many blocks reads ahead, past the cache. One large
/// read costs less than finding or fetching each block, unless they must also be decompressed.
const SCAN_BLOCKS: usize = 3;
const SCAN_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Cached,
    /// For one pass over a whole SSTable: large reads that leave the caches alone.
    Streaming,
}

/// A position on one fragment of an SSTable. It keeps the block in the `data` of the encoded row cursor that
/// its methods are given, and leaves that cursor open on the fragment.
pub struct SsTableCursor<'a> {
    sstable: &'a SsTable,
    access: Access,
    index_partition: Option<(usize, Arc<Index>)>,
    /// The block's number in the index partition, and its place in the file.
    block: usize,
    location: Location,
    layout: Layout,
    fragment: Fragment,
    /// How many uncompressed blocks in a row it has stepped forward from.
    streak: usize,
    /// Bytes read ahead, and their offset.
    ahead: (Bytes, u64),
    /// Blocks loaded since it was last asked.
    loads: usize,
}

impl<'a> SsTableCursor<'a> {
    pub fn new(sstable: &'a SsTable, access: Access) -> Self {
        Self {
            sstable,
            access,
            index_partition: None,
            block: 0,
            location: Location::default(),
            layout: Layout::default(),
            fragment: Fragment::default(),
            streak: 0,
            ahead: Default::default(),
            loads: 0,
        }
    }

    #[cold]
    pub fn malformed(&self) -> StoreError {
        self.sstable.malformed(self.location)
    }

    pub fn take_loads(&mut self) -> usize {
        std::mem::take(&mut self.loads)
    }

    /// The current fragment's row, or no bytes before the first move.
    #[inline]
    pub fn row<'r>(&self, encoded_row: &'r EncodedRowCursor) -> &'r [u8] {
        self.fragment.row.slice(&encoded_row.data)
    }

    #[inline]
    pub fn continues(&self) -> bool {
        self.fragment.continues
    }

    /// Moves to the fragment of `row` that has the last entry at or before `name`, or to its first.
    /// No name means the row's end. Returns false if the SSTable has no such row.
    pub fn seek(
        &mut self,
        encoded_row: &mut EncodedRowCursor,
        row: &[u8],
        row_hash: u64,
        name: Option<&[u8]>,
    ) -> Result<bool> {
        let on_row = self.layout.count > 0 && self.row(encoded_row) == row;
        if on_row && self.holds(name) {
            return Ok(true);
        }
        let Some(index_partition) = self.sstable.index_partitions.find(row, name) else { return Ok(false) };
        let index = match &self.index_partition {
            _ if on_row => Some(self.index(index_partition)?),
            Some((current, index)) if *current == index_partition => index.may_hold(row_hash).then(|| index.clone()),
            _ => self.sstable.index_partition_for(index_partition, row_hash)?,
        };
        let Some(index) = index else { return Ok(false) };
        self.position_on_fragment(encoded_row, index_partition, index, row, name)?;
        Ok(self.row(encoded_row) == row)
    }

    /// Whether the current fragment is, without a look at the index, the one of its row for `name`.
    #[inline]
    pub fn holds(&self, name: Option<&[u8]>) -> bool {
        let Fragment { continued, continues, .. } = self.fragment;
        (!continued || name.is_none()) && (!continues || name.is_some_and(<[u8]>::is_empty))
    }

    /// Moves to the start of the first row at or after `row`, if there is one.
    pub fn seek_row(&mut self, encoded_row: &mut EncodedRowCursor, row: &[u8]) -> Result<bool> {
        let index_partition = self.sstable.index_partitions.find(row, Some(&[])).unwrap_or(0);
        self.position_on_fragment(encoded_row, index_partition, self.index(index_partition)?, row, Some(&[]))?;
        if self.row(encoded_row) < row { self.next_row(encoded_row) } else { Ok(true) }
    }

    /// Moves to the start of the next row. The rest of a wide row is passed over by the index.
    #[inline(always)]
    pub fn next_row(&mut self, encoded_row: &mut EncodedRowCursor) -> Result<bool> {
        if self.fragment.continues {
            let (row, from) = (self.row(encoded_row).to_vec(), self.get_position());
            if !self.seek(encoded_row, &row, 0, None)? || self.get_position() <= from {
                return Err(self.malformed());
            }
        }
        if self.fragment.number + 1 < self.layout.count {
            return self.open(encoded_row, self.fragment.number + 1).map(|()| true);
        }
        self.step_block(encoded_row, true)
    }

    /// Moves to the row's next fragment, or its previous one, if there is one.
    #[inline]
    pub fn step_fragment(&mut self, encoded_row: &mut EncodedRowCursor, forward: bool) -> Result<bool> {
        if !(if forward { self.fragment.continues } else { self.fragment.continued }) {
            return Ok(false);
        }
        if self.step_block(encoded_row, forward)? { Ok(true) } else { Err(self.malformed()) }
    }

    /// Moves to the nearest fragment of the next block, or of the previous one.
    fn step_block(&mut self, encoded_row: &mut EncodedRowCursor, forward: bool) -> Result<bool> {
        let Some((index_partition, index)) = self.index_partition.clone() else { return Ok(false) };
        self.streak = if forward && self.location.length > encoded_row.data.len() { self.streak + 1 } else { 0 };
        let step = |from: usize, count| from.checked_add_signed(if forward { 1 } else { -1 }).filter(|&to| to < count);
        let nearest = |count: usize| if forward { 0 } else { count - 1 };
        if let Some(block) = step(self.block, index.count()) {
            self.load(encoded_row, index_partition, index, block)?;
        } else if let Some(index_partition) = step(index_partition, self.sstable.index_partitions.count()) {
            let index = self.index(index_partition)?;
            let block = nearest(index.count());
            self.load(encoded_row, index_partition, index, block)?;
        } else {
            return Ok(false);
        }
        self.open(encoded_row, nearest(self.layout.count)).map(|()| true)
    }

    fn get_position(&self) -> (Option<usize>, usize) {
        (self.index_partition.as_ref().map(|(number, _)| *number), self.block)
    }

    fn index(&self, index_partition: usize) -> Result<Arc<Index>> {
        match &self.index_partition {
            Some((current, index)) if *current == index_partition => Ok(index.clone()),
            _ => self.sstable.index_partition(index_partition, self.access),
        }
    }

    fn position_on_fragment(
        &mut self,
        encoded_row: &mut EncodedRowCursor,
        index_partition: usize,
        index: Arc<Index>,
        row: &[u8],
        name: Option<&[u8]>,
    ) -> Result<()> {
        let block = index.find(row, name).unwrap_or(0);
        self.streak = 0;
        self.load(encoded_row, index_partition, index, block)?;
        let fragment = self.layout.find(&encoded_row.data, row).ok_or_else(|| self.malformed())?;
        self.open(encoded_row, fragment)
    }

    fn load(
        &mut self,
        encoded_row: &mut EncodedRowCursor,
        index_partition: usize,
        index: Arc<Index>,
        block: usize,
    ) -> Result<()> {
        let location = index.location(block);
        if location != self.location || self.layout.count == 0 {
            let data = match self.access {
                Access::Cached if self.streak < SCAN_BLOCKS => self.sstable.cached_block(location)?,
                Access::Cached => self.stream(location, SCAN_BYTES.min(self.streak.saturating_mul(location.length)))?,
                Access::Streaming => self.stream(location, STREAMING_BYTES)?,
            };
            self.layout = Layout::parse(&data).ok_or_else(|| self.sstable.malformed(location))?;
            (encoded_row.data, self.location, self.fragment) = (data, location, Fragment::default());
            self.loads += 1;
        }
        (self.index_partition, self.block) = (Some((index_partition, index)), block);
        Ok(())
    }

    fn stream(&mut self, location: Location, ahead: usize) -> Result<Bytes> {
        let Location { offset, length } = location;
        let (bytes, from) = &self.ahead;
        if offset < *from || (offset - from).saturating_add(length as u64) > bytes.len() as u64 {
            let ahead = (ahead as u64).min(self.sstable.size.saturating_sub(offset)) as usize;
            self.ahead = (self.sstable.read_stored(Location { offset, length: length.max(ahead) })?, offset);
        }
        let start = (offset - self.ahead.1) as usize;
        self.sstable.unpack(self.ahead.0.slice(start..start + length), location)
    }

    #[inline(always)]
    fn open(&mut self, encoded_row: &mut EncodedRowCursor, number: usize) -> Result<()> {
        self.fragment = self.layout.fragment(&encoded_row.data, number).ok_or_else(|| self.malformed())?;
        encoded_row.open(self.fragment.encoded_row).ok_or_else(|| self.malformed())
    }
}
