//! Turns the cells and deletions of one write to one row, in any order, into an encoded row.

use std::collections::BinaryHeap;

use super::coding::Extent;
use super::encoded_row::{EncodedRowBuilder, Entry, EntryStats};
use super::merge::merge_encoded_rows;
use super::row_mutation::RowMutation;
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::{ByteRange, common_prefix, compare_names, padded};
use crate::store::Result;

/// A typical row fits in these, and so needs no reallocation.
const FIRST_CELL_CAPACITY: usize = 12;
const FIRST_ARENA_BYTES: usize = 256;

#[derive(Default)]
pub struct RowBuilder<'a> {
    /// Names and original names.
    arena: Vec<u8>,
    cells: Vec<Pending<'a>>,
    deletions: Vec<(ByteRange, Stamp)>,
    value_bytes: usize,
}

struct Pending<'a> {
    name: Extent,
    original_name_length: u32,
    ttl: u32,
    stamp: Stamp,
    value: Option<&'a [u8]>,
}

impl<'a> RowBuilder<'a> {
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty() && self.deletions.is_empty()
    }

    /// Adds a cell whose name is `prefix` followed by `name`.
    #[inline]
    pub fn put(
        &mut self,
        [prefix, name]: [&[u8]; 2],
        original_name: &[u8],
        stamp: Stamp,
        ttl: u32,
        value: Option<&'a [u8]>,
    ) {
        if self.cells.capacity() == 0 {
            (self.cells, self.arena) = (Vec::with_capacity(FIRST_CELL_CAPACITY), Vec::with_capacity(FIRST_ARENA_BYTES));
        }
        let start = self.arena.len();
        self.arena.extend_from_slice(prefix);
        self.arena.extend_from_slice(name);
        let name = Extent { start, end: self.arena.len() };
        self.arena.extend_from_slice(original_name);
        self.value_bytes += value.map_or(0, <[u8]>::len);
        self.cells.push(Pending { name, original_name_length: original_name.len() as u32, ttl, stamp, value });
    }

    pub fn delete(&mut self, byte_range: ByteRange, stamp: Stamp) {
        self.deletions.push((byte_range, stamp));
    }

    /// Returns the change, and starts an empty one. The builder must not be empty.
    pub fn finish(&mut self) -> Result<RowMutation> {
        let mut stats = EntryStats::default();
        let mut builder =
            EncodedRowBuilder::with_capacity(32 + self.value_bytes + self.arena.len() + 12 * self.cells.len());
        let mut push = |builder: &mut EncodedRowBuilder, entry: &Entry<'_>| {
            stats.count(entry);
            builder.push(entry);
        };
        self.for_each_cell(|entry| push(&mut builder, entry));
        let cells = (builder.size() > 0).then(|| builder.finish());
        if !self.deletions.is_empty() {
            self.for_each_range_tombstone(|entry| push(&mut builder, entry));
        }
        let encoded_row = match cells {
            Some(cells) if builder.size() == 0 => cells,
            Some(cells) => merge_encoded_rows(&[cells, builder.finish()])?,
            None => builder.finish(),
        };
        self.arena.clear();
        self.cells.clear();
        self.deletions.clear();
        self.value_bytes = 0;
        Ok(RowMutation { encoded_row, stats })
    }

    #[inline]
    fn entry(&self, number: usize) -> (&[u8], Cell<'_>) {
        let Pending { name, original_name_length, ttl, stamp, value } = self.cells[number];
        let original_name = &self.arena[name.end..][..original_name_length as usize];
        (name.slice(&self.arena), Cell { stamp, ttl, value, original_name })
    }

    /// The winning cell of each name, in order.
    fn for_each_cell(&self, mut visit: impl FnMut(&Entry<'_>)) {
        let name = |number: usize| self.cells[number].name.slice(&self.arena);
        let mut emit = |(name, cell)| visit(&Entry { name, cell: Some(cell), range_tombstone: None });
        if (1..self.cells.len()).all(|number| compare_names(name(number - 1), name(number)).is_lt()) {
            return (0..self.cells.len()).for_each(|number| emit(self.entry(number)));
        }

        // Sort numbers: twelve bytes from where the names start to differ, then the cell's position.
        let shared = (1..self.cells.len()).fold(name(0).len(), |shared, n| common_prefix(&name(0)[..shared], name(n)));
        let sort_key = |number| u128::from_be_bytes(padded(&name(number)[shared..])) >> 32 << 32 | number as u128;
        let number = |key: &u128| *key as u32 as usize;
        let mut keys: Vec<u128> = (0..self.cells.len()).map(sort_key).collect();
        keys.sort_unstable();
        for ties in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if let [only] = ties {
                emit(self.entry(number(only)));
                continue;
            }
            ties.sort_by(|a, b| name(number(a)).cmp(name(number(b))));
            for versions in ties.chunk_by(|a, b| name(number(a)) == name(number(b))) {
                let versions = versions.iter().map(|key| self.entry(number(key)));
                let winner = versions
                    .reduce(|earlier, later| if later.1.wins_reconciliation(&earlier.1) { later } else { earlier });
                winner.into_iter().for_each(&mut emit);
            }
        }
    }

    /// Each name at which the newest of the overlapping deletions changes.
    fn for_each_range_tombstone(&mut self, mut visit: impl FnMut(&Entry<'_>)) {
        self.deletions.sort_unstable_by(|a, b| a.0.start[..].cmp(&b.0.start));
        let byte_ranges = self.deletions.iter().map(|(byte_range, _)| byte_range);
        let mut edges: Vec<&[u8]> = byte_ranges
            .flat_map(|byte_range| [Some(&byte_range.start[..]), byte_range.end.as_deref()])
            .flatten()
            .collect();
        edges.sort_unstable();
        edges.dedup();

        let mut unopened = self.deletions.iter().enumerate().peekable();
        let mut open = BinaryHeap::new();
        let mut last = None;
        for name in edges {
            while let Some((number, (_, stamp))) =
                unopened.next_if(|(_, (byte_range, _))| byte_range.start[..] <= *name)
            {
                open.push((*stamp, number));
            }
            while open.peek().is_some_and(|&(_, number)| !self.deletions[number].0.ends_after(name)) {
                open.pop();
            }
            let range_tombstone = open.peek().map(|&(stamp, _)| stamp);
            if range_tombstone != last {
                last = range_tombstone;
                visit(&Entry { name, cell: None, range_tombstone });
            }
        }
    }
}
