//! Merges the sources of one row by name. Reads, the memtable, flushes and compactions all settle
//! conflicts here.

use std::borrow::Borrow;

use bytes::Bytes;
use smallvec::SmallVec;

use super::encoded_row::{EncodedRowBuilder, Entry, ScanEnd};
use super::source::{FragmentCursor, MemorySource, Source};
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::{ByteRange, compare_names};
use crate::store::Result;

/// Positions in [`Merger::sources`].
pub type Members = SmallVec<usize, 8>;

pub struct Merger<F> {
    /// In order of arrival, the oldest first.
    pub sources: Vec<Source<F>>,
    /// The sources that hold the current row.
    pub members: Members,
    /// The members that are on an entry, by name in the direction of travel and then by age.
    pub queue: Members,
    /// How many at the front of the queue are on the current name.
    pub heads: usize,
    pub reversed: bool,
    /// Whether any member has shown a range tombstone, so that rows without deletions never look for one.
    pub covered: bool,
}

impl<F: FragmentCursor> Merger<F> {
    /// All of `sources` are members.
    #[inline]
    pub fn new(sources: Vec<Source<F>>) -> Self {
        let members = (0..sources.len()).collect();
        Self { sources, members, queue: Members::new(), heads: 0, reversed: false, covered: false }
    }

    /// Moves to just before the range. Each member must be on the fragment where it starts.
    #[inline(always)]
    pub fn enter(&mut self, byte_range: &ByteRange, reversed: bool) -> Result<()> {
        self.queue.clear();
        (self.heads, self.reversed, self.covered) = (0, reversed, false);
        for index in 0..self.members.len() {
            let member = self.members[index];
            let source = &mut self.sources[member];
            let on_entry = source.enter(byte_range, reversed)?;
            self.covered |=
                source.encoded_row.range_tombstone().is_some() || source.encoded_row.range_tombstone_below().is_some();
            if on_entry {
                self.queue.push(member);
            }
        }
        self.sort_queue();
        Ok(())
    }

    /// Restarts the merge at the current entries of `members`, after they have been moved.
    pub fn reset_queue(&mut self, members: Members) {
        (self.queue, self.heads) = (members, 0);
        self.sort_queue();
    }

    #[inline(always)]
    fn sort_queue(&mut self) {
        (0..self.queue.len().saturating_sub(1)).rev().for_each(|index| self.sift(index));
    }

    /// Moves to the next name, if there is one. It does not stop at the end of the range.
    #[inline(always)]
    pub fn step(&mut self) -> Result<bool> {
        if let [only] = self.queue[..] {
            if std::mem::replace(&mut self.heads, 1) == 0 {
                return Ok(true);
            }
            let source = &mut self.sources[only];
            if source.step(self.reversed)? {
                self.covered |= source.encoded_row.range_tombstone().is_some();
                return Ok(true);
            }
            self.queue.clear();
            self.heads = 0;
            return Ok(false);
        }
        self.step_several()
    }

    fn step_several(&mut self) -> Result<bool> {
        for index in (0..self.heads).rev() {
            let source = &mut self.sources[self.queue[index]];
            if source.step(self.reversed)? {
                self.covered |= source.encoded_row.range_tombstone().is_some();
                self.sift(index);
            } else {
                self.queue.remove(index);
            }
        }
        let Some((&first, rest)) = self.queue.split_first() else {
            self.heads = 0;
            return Ok(false);
        };
        let name = self.sources[first].encoded_row.name();
        self.heads = 1 + rest.iter().take_while(|&&other| self.sources[other].encoded_row.name() == name).count();
        Ok(true)
    }

    /// Moves the source at this place in the queue back to where it belongs.
    #[inline]
    fn sift(&mut self, mut index: usize) {
        while let Some(&[this, next]) = self.queue[index..].first_chunk() {
            let by_name = compare_names(self.sources[this].encoded_row.name(), self.sources[next].encoded_row.name());
            if (if self.reversed { by_name.reverse() } else { by_name }).then(this.cmp(&next)).is_lt() {
                return;
            }
            self.queue.swap(index, index + 1);
            index += 1;
        }
    }

    /// Goes on forwards for as long as one source has the names to itself and no range tombstone is in play,
    /// which is most of the time, and gives the cells that are live at `now` to `visit` with no merging. It stops
    /// before `end`. Returns whether [`Self::step`] has anything to take over, and how many entries it read.
    #[inline(always)]
    pub fn scan_single_source(
        &mut self,
        end: Option<&[u8]>,
        now: i64,
        visit: impl FnMut(&[u8], &Cell<'_>) -> bool,
    ) -> Result<(bool, usize)> {
        if self.heads > 1 || self.covered || self.reversed {
            return Ok((true, 0));
        }
        let is_alone = self.queue.len() == 1;
        let (source, limit) = match self.queue[..] {
            [only] => (&mut self.sources[only], end),
            [first, second, ..] if let Ok([source, next]) = self.sources.get_disjoint_mut([first, second]) => {
                let next = next.encoded_row.name();
                (source, Some(end.map_or(next, |end| end.min(next))))
            }
            _ => return Ok((false, 0)),
        };
        let is_given = std::mem::replace(&mut self.heads, 1) == 1;
        let encoded_row = &mut source.encoded_row;
        let (scan_end, read) = match if is_given { encoded_row.forward() } else { Some(true) } {
            Some(true) => {
                // With no other source, they delete nothing.
                let skipped = if is_alone { encoded_row.skip_cell_tombstones() } else { Some(0) };
                let Some(skipped) = skipped else { return Err(source.malformed()) };
                let Some((scan_end, read)) = encoded_row.visit_live_cells(limit, now, visit) else {
                    return Err(source.malformed());
                };
                (scan_end, skipped + read)
            }
            Some(false) => (ScanEnd::LastEntry, 0),
            None => return Err(source.malformed()),
        };
        match scan_end {
            ScanEnd::Visitor => return Ok((false, read)),
            ScanEnd::Limit if is_alone => return Ok((false, read)),
            ScanEnd::LastEntry => return Ok((!is_alone || source.continues(), read)),
            ScanEnd::Limit | ScanEnd::RangeTombstone => {}
        }
        // The entry that ended it is still to be given.
        (self.heads, self.covered) = (0, source.encoded_row.range_tombstone().is_some());
        self.sift(0);
        Ok((true, read))
    }

    /// The current name, with the cell that wins there, unless the range tombstone removes it.
    #[inline(always)]
    pub fn entry(&self) -> Entry<'_> {
        let first = &self.sources[self.queue[0]].encoded_row;
        if self.heads == 1 && !self.covered {
            return Entry { name: first.name(), cell: first.cell(), range_tombstone: None };
        }
        let (cell, range_tombstone) = self.reconcile_sources();
        Entry { name: first.name(), cell, range_tombstone }
    }

    fn reconcile_sources(&self) -> (Option<Cell<'_>>, Option<Stamp>) {
        let heads = &self.queue[..self.heads];
        let encoded_row = |source: &usize| &self.sources[*source].encoded_row;
        // A source's range tombstone at this name is that of its last entry at or below it.
        let range_tombstone = if !self.covered {
            None
        } else if self.reversed {
            self.queue.iter().filter_map(|source| encoded_row(source).range_tombstone()).max()
        } else {
            let get_range_tombstone = |source| {
                if heads.contains(source) {
                    encoded_row(source).range_tombstone()
                } else {
                    encoded_row(source).range_tombstone_below()
                }
            };
            self.members.iter().filter_map(get_range_tombstone).max()
        };
        let winner = heads.iter().filter_map(|source| encoded_row(source).cell()).reduce(Cell::reconcile);
        (winner.filter(|cell| !cell.is_covered_by(range_tombstone)), range_tombstone)
    }

    /// Gives the whole row's entries to `emit`, after `filter_entry` has processed each. One that
    /// has no cell and leaves the range tombstone as it was is dropped.
    #[inline]
    pub fn rewrite(
        &mut self,
        mut filter_entry: impl FnMut(&mut Entry<'_>),
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.enter(&ByteRange::all(), false)?;
        let mut range_tombstone = None;
        while self.step()? {
            let mut entry = self.entry();
            filter_entry(&mut entry);
            if entry.cell.is_some() || entry.range_tombstone != range_tombstone {
                range_tombstone = entry.range_tombstone;
                emit(&entry)?;
            }
        }
        Ok(())
    }
}

/// One encoded row with the effect of several, given oldest first.
pub fn merge_encoded_rows(encoded_rows: &[impl Borrow<Bytes>]) -> Result<Bytes> {
    let encoded_rows = encoded_rows.iter().map(Borrow::<Bytes>::borrow);
    let mut merger = Merger::new(encoded_rows.clone().cloned().map(MemorySource::memory).collect::<Result<_>>()?);
    let mut merged = EncodedRowBuilder::with_capacity(encoded_rows.map(Bytes::len).sum());
    merger.rewrite(
        |_| {},
        |entry| {
            merged.push(entry);
            Ok(())
        },
    )?;
    Ok(merged.finish())
}
