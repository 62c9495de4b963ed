//! A write to one row, as `db` hands it to a store.

use bytes::Bytes;

use super::encoded_row::{Entry, EntryStats};
use super::merge::{Merger, merge_encoded_rows};
use super::source::MemorySource;
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::{ByteRange, SmallBytes, to_small_bytes};
use crate::store::Result;

/// An encoded write to one row.
#[derive(Clone)]
pub struct RowMutation {
    pub(in crate::store) encoded_row: Bytes,
    pub(in crate::store) stats: EntryStats,
}

pub enum Step<'a> {
    Cell(&'a [u8], Cell<'a>),
    Deletion(ByteRange, Stamp),
}

impl RowMutation {
    /// One mutation with the effect of several, in order. There must be at least one.
    pub fn merge(mut changes: Vec<Self>) -> Result<Self> {
        if changes.len() == 1 {
            return Ok(changes.swap_remove(0));
        }
        // By halves, so that very many mutations of one row do not take quadratic time.
        let later = Self::merge(changes.split_off(changes.len() / 2))?;
        let earlier = Self::merge(changes)?;
        Ok(Self {
            encoded_row: merge_encoded_rows(&[earlier.encoded_row, later.encoded_row])?,
            stats: earlier.stats.plus(later.stats),
        })
    }

    /// Returns false only if it cannot change the cell of this name.
    pub fn can_change(&self, name: &[u8]) -> Result<bool> {
        let mut source = MemorySource::memory(self.encoded_row.clone())?;
        let is_on_entry = source.encoded_row.seek(name).ok_or_else(|| source.malformed())?;
        Ok(is_on_entry && source.encoded_row.name() == name || source.encoded_row.range_tombstone_below().is_some())
    }

    /// What it can change, in order: each range that it deletes, and each cell whose name passes the test.
    pub fn list_affected_ranges(&self, is_of_interest: impl Fn(&[u8]) -> bool) -> Result<Vec<ByteRange>> {
        let (mut source, mut byte_ranges) = (MemorySource::memory(self.encoded_row.clone())?, Vec::<ByteRange>::new());
        let mut is_covered = false;
        while source.step(false)? {
            let Entry { name, cell, range_tombstone } = source.encoded_row.entry();
            if is_covered && range_tombstone.is_none() {
                byte_ranges.last_mut().into_iter().for_each(|deleted| deleted.end = Some(to_small_bytes(name)));
            }
            match range_tombstone {
                Some(_) if !is_covered => byte_ranges.push(ByteRange { start: to_small_bytes(name), end: None }),
                None if cell.is_some() && is_of_interest(name) => byte_ranges.push(ByteRange::only(name)),
                _ => {}
            }
            is_covered = range_tombstone.is_some();
        }
        Ok(byte_ranges)
    }

    /// Gives its cells in order, and each deletion after the cells inside it.
    pub fn for_each_step(&self, mut visit: impl FnMut(Step<'_>) -> Result<()>) -> Result<()> {
        let (mut source, mut open) = (MemorySource::memory(self.encoded_row.clone())?, None::<(SmallBytes, Stamp)>);
        while source.step(false)? {
            let Entry { name, cell, range_tombstone } = source.encoded_row.entry();
            if let Some((start, stamp)) = open.take_if(|(_, stamp)| range_tombstone != Some(*stamp)) {
                visit(Step::Deletion(ByteRange { start, end: Some(to_small_bytes(name)) }, stamp))?;
            }
            open = open.or_else(|| range_tombstone.map(|stamp| (to_small_bytes(name), stamp)));
            cell.filter(|cell| !cell.is_covered_by(range_tombstone))
                .map(|cell| visit(Step::Cell(name, cell)))
                .transpose()?;
        }
        open.map_or(Ok(()), |(start, stamp)| visit(Step::Deletion(ByteRange { start, end: None }, stamp)))
    }

    /// Passes the live cells in a range of a row that has had only `mutations` to `visit`, until it returns false.
    /// Returns false in that case.
    pub fn slice_of<'a>(
        mutations: &mut dyn Iterator<Item = &'a Self>,
        byte_range: &ByteRange,
        reversed: bool,
        now: i64,
        visit: &mut dyn FnMut(&[u8], &Cell<'_>) -> bool,
    ) -> Result<bool> {
        let sources = mutations.map(|mutation| MemorySource::memory(mutation.encoded_row.clone()));
        let mut merger = Merger::new(sources.collect::<Result<_>>()?);
        merger.enter(byte_range, reversed)?;
        while merger.step()? {
            let Entry { name, cell, .. } = merger.entry();
            if *name < byte_range.start[..] || !byte_range.ends_after(name) {
                break;
            }
            if cell.is_some_and(|cell| cell.is_live(now) && !visit(name, &cell)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::RowBuilder;

    #[test]
    fn a_mutation_can_change_its_cells_and_its_deleted_ranges() {
        // Enough cells for several restart intervals.
        let (mut builder, stamp) = (RowBuilder::default(), Stamp::default());
        (0..200).step_by(2).for_each(|name| builder.put([&[], &[name]], &[], stamp, 0, Some(b"value")));
        builder.delete(ByteRange { start: [50].into(), end: Some([150].into()) }, stamp);
        builder.delete(ByteRange { start: [220].into(), end: None }, stamp);
        let mutation = builder.finish().unwrap();
        for name in 0..=u8::MAX {
            let expected = matches!(name, 50..150 | 220..) || name < 200 && name % 2 == 0;
            assert_eq!(mutation.can_change(&[name]).unwrap(), expected, "{name}");
        }
    }
}
