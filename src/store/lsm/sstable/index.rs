//! Index blocks. An entry gives the row and name with which a block, or an index partition, starts.

use std::cmp::Ordering;
use std::ops::Range;

use bytes::Bytes;

use super::filter;
use crate::model::ordered::padded;
use crate::store::encoding::coding::{Extent, Input, put_bytes, put_number};

pub const INDEX_PARTITION_BLOCKS: usize = 128;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Location {
    pub offset: u64,
    pub length: usize,
}

/// Never empty, once parsed. Entries stay encoded, so that the indexes of more data fit in the cache.
#[derive(Default)]
pub struct Index {
    bytes: Bytes,
    /// The first bytes of each entry's row and name, apart, so that a search stays in a few cache lines.
    row_prefixes: Vec<u64>,
    /// Empty if no entry has a name.
    name_prefixes: Vec<u64>,
    entry_starts: Vec<u32>,
    filter: Extent,
}

#[derive(Default)]
struct IndexEntry<'a> {
    row: &'a [u8],
    /// Empty if the block starts with the start of the row.
    name: &'a [u8],
    location: Location,
}

impl<'a> IndexEntry<'a> {
    #[inline(always)]
    fn read(input: &mut Input<'a>) -> Option<Self> {
        let (row, name) = (input.bytes()?, input.bytes()?);
        Some(Self { row, name, location: Location { offset: input.number()?, length: input.length()? } })
    }
}

impl Index {
    pub fn parse(bytes: Bytes) -> Option<Self> {
        let mut input = Input::new(&bytes);
        let filter = input.sized()?;
        let (mut row_prefixes, mut entry_starts) =
            (Vec::with_capacity(INDEX_PARTITION_BLOCKS), Vec::with_capacity(INDEX_PARTITION_BLOCKS));
        let mut has_names = false;
        while !input.is_empty() {
            entry_starts.push(input.offset.try_into().ok()?);
            let entry = IndexEntry::read(&mut input)?;
            row_prefixes.push(prefix(entry.row));
            has_names |= !entry.name.is_empty();
        }
        row_prefixes.shrink_to_fit();
        entry_starts.shrink_to_fit();
        let mut index = Self { bytes, row_prefixes, name_prefixes: Vec::new(), entry_starts, filter };
        if has_names {
            index.name_prefixes = index.entry_starts.iter().map(|&start| prefix(index.entry_at(start).name)).collect();
        }
        (index.count() > 0).then_some(index)
    }

    /// [`Self::parse`] has read it once, so this cannot fail.
    #[inline(always)]
    fn entry_at(&self, start: u32) -> IndexEntry<'_> {
        IndexEntry::read(&mut Input { bytes: &self.bytes, offset: start as usize }).unwrap_or_default()
    }

    pub fn filter_in(block: &[u8]) -> Option<&[u8]> {
        Input::new(block).bytes()
    }

    /// In the top index, this field holds the SSTable's summary.
    pub fn get_filter(&self) -> &[u8] {
        self.filter.slice(&self.bytes)
    }

    pub fn get_first_name(&self, entry: usize) -> Option<&[u8]> {
        self.entry_starts.get(entry).map(|&start| self.entry_at(start).name)
    }

    pub fn count(&self) -> usize {
        self.entry_starts.len()
    }

    pub fn memory(&self) -> usize {
        self.bytes.len() + self.count() * (8 + 4) + self.name_prefixes.len() * 8
    }

    pub fn location(&self, entry: usize) -> Location {
        self.entry_at(self.entry_starts[entry]).location
    }

    pub fn may_hold(&self, row_hash: u64) -> bool {
        // The search that is likely to follow would wait for memory at each step. This waits once.
        let prefixes = self.row_prefixes.iter().step_by(8).copied();
        let starts = self.entry_starts.iter().step_by(16).map(|&start| start.into());
        std::hint::black_box(prefixes.chain(starts).fold(0, |sum, word: u64| sum ^ word));
        filter::may_hold(self.get_filter(), row_hash)
    }

    /// The last entry at or before this row and name, where no name means the row's end.
    pub fn find(&self, row: &[u8], name: Option<&[u8]>) -> Option<usize> {
        let mut ties = tied(&self.row_prefixes, 0..self.count(), row);
        let is_of_row = |entry: usize| self.entry_at(self.entry_starts[entry]).row == row;
        if ties.len() > 2
            && !self.name_prefixes.is_empty()
            && let Some(name) = name
            && is_of_row(ties.start)
            && is_of_row(ties.end - 1)
        {
            ties = tied(&self.name_prefixes, ties, name);
        }
        let before = self.entry_starts[ties.clone()].partition_point(|&start| {
            let entry = self.entry_at(start);
            entry.row.cmp(row).then_with(|| name.map_or(Ordering::Less, |name| entry.name.cmp(name))).is_le()
        });
        (ties.start + before).checked_sub(1)
    }
}

fn prefix(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(padded(bytes))
}

/// The entries among these that start as `bytes` do. Those before them are below it.
#[inline]
fn tied(prefixes: &[u64], among: Range<usize>, bytes: &[u8]) -> Range<usize> {
    let target_prefix = prefix(bytes);
    let start = among.start + prefixes[among.clone()].partition_point(|&other| other < target_prefix);
    match prefixes[start..among.end] {
        [first, ref rest @ ..] if first == target_prefix => {
            start..start + 1 + rest.partition_point(|&other| other == target_prefix)
        }
        _ => start..start,
    }
}

#[derive(Default)]
pub struct IndexBuilder {
    entries: Vec<u8>,
    count: usize,
}

impl IndexBuilder {
    pub fn push(&mut self, start: &Start, location: Location) {
        put_bytes(&mut self.entries, &start.row);
        put_bytes(&mut self.entries, &start.name);
        put_number(&mut self.entries, location.offset);
        put_number(&mut self.entries, location.length as u64);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// Returns the block, and starts an empty one.
    pub fn finish(&mut self, filter: &[u8]) -> Vec<u8> {
        let mut block = Vec::new();
        put_bytes(&mut block, filter);
        block.append(&mut self.entries);
        self.count = 0;
        block
    }
}

/// The row and name with which a block starts.
#[derive(Debug, Clone, Default)]
pub struct Start {
    pub row: Vec<u8>,
    pub name: Vec<u8>,
}
