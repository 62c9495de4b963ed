//! Reads rows of a column family store: one by its id, or many in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::memtable::{self, Memtable, RowEntry};
use super::skip::Skipper;
use super::source::Merger;
use super::source::Source;
use super::sstable::{self, Access, SsTable};
use super::yield_budget::{self, YieldBudget};
use crate::model::cell::Cell;
use crate::model::ordered::{ByteRange, SmallBytes};
use crate::store::Result;
use crate::store::encoding::encoded_row::Entry;
use crate::store::encoding::row_mutation::RowMutation;

/// Choose a row with [`Self::select`] or [`Self::next_row`], then read any slices of it. They all
/// see the row as it was when it was chosen.
pub struct LsmRowCursor<'a> {
    /// Its first sources are the SSTables. The current row's encoded rows in memory follow.
    pub(super) merger: Merger<'a>,
    sstable_count: usize,
    memtables: &'a [Arc<Memtable>],
    id: SmallBytes,
    /// Of `id`, for the SSTables' filters. A scan's members are known to have the row, so it needs none.
    row_hash: u64,
    /// In a scan: whether each SSTable has rows left, and each memtable's next row.
    scanning: bool,
    sstables_left: Vec<bool>,
    next_in_memory: Vec<Option<RowEntry<'a>>>,
    now: i64,
    pub(super) yield_budget: YieldBudget,
    /// How many rows have been chosen, and where to report what they cost.
    chosen: u64,
    extra_sstable_reads: Option<&'a AtomicU64>,
}

impl Drop for LsmRowCursor<'_> {
    fn drop(&mut self) {
        if let Some(total) = self.extra_sstable_reads.filter(|_| self.sstable_count > 1) {
            total.fetch_add(self.chosen * (self.sstable_count as u64 - 1), Ordering::Relaxed);
        }
    }
}

impl<'a> LsmRowCursor<'a> {
    pub(super) fn new(sstables: &'a [Arc<SsTable>], memtables: &'a [Arc<Memtable>], access: Access, now: i64) -> Self {
        let mut merger = Merger::new(Vec::with_capacity(sstables.len() + 1));
        merger.sources.extend(sstables.iter().map(|sstable| Source::sstable(sstable, access)));
        Self {
            merger,
            sstable_count: sstables.len(),
            memtables,
            id: SmallBytes::new(),
            row_hash: 0,
            scanning: false,
            sstables_left: Vec::new(),
            next_in_memory: Vec::new(),
            now,
            yield_budget: YieldBudget::unlimited(),
            chosen: 0,
            extra_sstable_reads: None,
        }
    }

    pub fn enable_yielding(&mut self) {
        self.yield_budget = YieldBudget::budgeted();
    }

    /// When it is dropped, adds the number of looks into an SSTable that one SSTable would have spared.
    pub(super) fn counting(mut self, extra_sstable_reads: &'a AtomicU64) -> Self {
        self.extra_sstable_reads = Some(extra_sstable_reads);
        self
    }

    /// The current row's decorated key.
    #[inline]
    pub fn id(&self) -> &[u8] {
        &self.id
    }

    /// Chooses a row, which need not exist, and ends any scan.
    pub fn select(&mut self, id: &[u8]) -> Result<()> {
        self.scanning = false;
        self.chosen += 1;
        self.id.clear();
        self.id.extend_from_slice_copy(id);
        self.row_hash = if self.sstable_count == 0 { 0 } else { sstable::hash(id) };
        self.merger.sources.truncate(self.sstable_count);
        self.merger.members.clear();
        self.merger.members.extend(0..self.sstable_count);
        for row in self.memtables.iter().filter_map(|memtable| memtable.row(id)) {
            add_encoded_rows(&mut self.merger, &row)?;
        }
        Ok(())
    }

    /// Shows the current row as it will be once `mutation` is written.
    pub fn overlay(&mut self, mutation: &RowMutation) -> Result<()> {
        let source = Source {
            highest_timestamp: mutation.stats.highest_timestamp,
            ..Source::memory(mutation.encoded_row.clone())?
        };
        self.merger.members.push(self.merger.sources.len());
        self.merger.sources.push(source);
        Ok(())
    }

    /// Starts a scan of the rows from `start` on.
    pub fn scan_from(&mut self, start: &[u8]) -> Result<()> {
        self.scanning = true;
        self.merger.members.clear();
        self.merger.sources.truncate(self.sstable_count);
        self.sstables_left.clear();
        for Source { encoded_row, sstable, .. } in &mut self.merger.sources {
            self.sstables_left
                .extend(sstable.as_mut().map(|sstable| sstable.seek_row(encoded_row, start)).transpose()?);
        }
        self.next_in_memory = self.memtables.iter().map(|memtable| memtable.first_row_from(start)).collect();
        Ok(())
    }

    /// Chooses the scan's next row, if there is one. A row that has only tombstones counts.
    pub fn next_row(&mut self) -> Result<bool> {
        loop {
            let Merger { sources, members, .. } = &mut self.merger;
            sources.truncate(self.sstable_count);
            for &member in members.iter() {
                if let Some(Source { encoded_row, sstable: Some(sstable), .. }) = sources.get_mut(member) {
                    self.sstables_left[member] = sstable.next_row(encoded_row)?;
                }
            }
            members.clear();

            let mut least: Option<&[u8]> = None;
            for (member, Source { encoded_row, sstable, .. }) in sources.iter().enumerate() {
                let Some(sstable) = sstable.as_ref().filter(|_| self.sstables_left[member]) else { continue };
                let id = sstable.row(encoded_row);
                match least.map(|least| id.cmp(least)) {
                    Some(std::cmp::Ordering::Greater) => continue,
                    Some(std::cmp::Ordering::Equal) => {}
                    _ => members.clear(),
                }
                least = Some(id);
                members.push(member);
            }
            for row in self.next_in_memory.iter().flatten() {
                if least.is_none_or(|least| row.key().bytes[..] < *least) {
                    least = Some(&row.key().bytes);
                    members.clear();
                }
            }
            let Some(least) = least else { return Ok(false) };
            self.id.clear();
            self.id.extend_from_slice_copy(least);

            for next in &mut self.next_in_memory {
                if let Some(row) = next.take_if(|row| row.key().bytes[..] == self.id[..]) {
                    add_encoded_rows(&mut self.merger, &row)?;
                    *next = row.next();
                }
            }
            self.yield_budget.spend(yield_budget::SEEK_COST);
            self.chosen += 1;
            // A row that is being created has no encoded rows yet.
            if !self.merger.members.is_empty() {
                return Ok(true);
            }
        }
    }

    /// Gives the live cells of a range of the current row to `visit`, until it returns false.
    #[inline]
    pub fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        mut visit: impl FnMut(&[u8], &Cell<'_>) -> bool,
    ) -> Result<()> {
        self.position_sstables(if reversed { byte_range.end.as_deref() } else { Some(&byte_range.start) })?;
        self.merger.enter(byte_range, reversed)?;
        let (start, end) = (&byte_range.start[..], byte_range.end.as_deref());
        let (now, mut skipper) = (self.now, Skipper::default());
        loop {
            let (should_continue, read) = self.merger.scan_single_source(
                end,
                now,
                #[inline(always)]
                |name, cell| visit(name, cell),
            )?;
            self.yield_budget.spend(1 + read);
            if !should_continue || !self.merger.step()? {
                return Ok(());
            }
            let Entry { name, cell, range_tombstone } = self.merger.entry();
            let is_past = if reversed { name < start } else { end.is_some_and(|end| name >= end) };
            if is_past || cell.is_some_and(|cell| cell.is_live(now) && !visit(name, &cell)) {
                return Ok(());
            }
            if range_tombstone.is_some() && cell.is_none() {
                skipper.skip_covered(&mut self.merger, &self.id, byte_range, &mut self.yield_budget)?;
            }
        }
    }

    /// Returns the merged entry of the current row at exactly `name`, whether it is live or not.
    pub(super) fn find_entry(&mut self, name: &[u8]) -> Result<Option<Entry<'_>>> {
        self.position_sstables(Some(name))?;
        self.merger.enter(&ByteRange::only(name), false)?;
        Ok(self.merger.step()?.then(|| self.merger.entry()).filter(|entry| entry.name == name))
    }

    /// Whether the current row has a cell in the range, alive or not, or a deletion where it starts.
    pub fn has_any_entry(&mut self, byte_range: &ByteRange) -> Result<bool> {
        self.position_sstables(Some(&byte_range.start))?;
        self.merger.enter(byte_range, false)?;
        Ok(self.merger.covered || self.merger.step()? && byte_range.ends_after(self.merger.entry().name))
    }

    /// Whether a slice has shown that no source has the current row.
    pub fn is_absent(&self) -> bool {
        self.merger.members.is_empty()
    }

    /// Puts each SSTable on the fragment that has `name`, and drops those that lack the row.
    #[inline(always)]
    pub(super) fn position_sstables(&mut self, name: Option<&[u8]>) -> Result<()> {
        let Merger { sources, members, .. } = &mut self.merger;
        let mut index = 0;
        while let Some(Source { encoded_row, sstable: Some(sstable), .. }) =
            members.get(index).map(|&member| &mut sources[member])
        {
            if (self.scanning && sstable.holds(name)) || sstable.seek(encoded_row, &self.id, self.row_hash, name)? {
                index += 1;
            } else if self.scanning {
                return Err(sstable.malformed());
            } else {
                members.remove(index);
            }
            self.yield_budget.spend(sstable.take_loads() * yield_budget::BLOCK_COST);
        }
        self.yield_budget.spend(yield_budget::SEEK_COST);
        Ok(())
    }
}

fn add_encoded_rows(merger: &mut Merger<'_>, row: &RowEntry<'_>) -> Result<()> {
    memtable::for_each_source(row, |source| {
        merger.members.push(merger.sources.len());
        merger.sources.push(source);
    })
}
