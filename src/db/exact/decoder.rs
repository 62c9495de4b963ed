//! Converts a row's stored entries to [`ExactEntry`]s.

use super::{ExactCell, ExactEntry, RangeTombstone};
use crate::db::names::{self, ColumnParent};
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::{self, SmallBytes};
use crate::model::schema::ColumnFamilyDef;

type Emit<'a> = dyn FnMut(ExactEntry<'_>) + 'a;

pub struct EntryDecoder<'a> {
    family: &'a ColumnFamilyDef,
    /// A value that has expired by this second becomes a tombstone.
    now: i64,
    /// The start and the stamp of the range tombstone that has not ended yet.
    open_range: Option<(SmallBytes, Stamp)>,
    scratch: SmallBytes,
}

impl<'a> EntryDecoder<'a> {
    pub fn new(family: &'a ColumnFamilyDef, now: i64) -> Self {
        Self { family, now, open_range: None, scratch: SmallBytes::new() }
    }

    /// Takes the arguments of a [`crate::store::EntryVisitor`]. A range tombstone is emitted at its end.
    pub fn decode_entry(
        &mut self,
        name: &[u8],
        cell: Option<Cell<'_>>,
        range_stamp: Option<Stamp>,
        emit: &mut Emit<'_>,
    ) {
        // An increment is stamped above all earlier deletions, so a counter table's tombstones have no effect.
        let range_stamp = range_stamp.filter(|_| !self.family.is_counter());
        if self.open_range.as_ref().map(|(_, stamp)| *stamp) != range_stamp {
            self.close_range(Some(name), emit);
            self.open_range = range_stamp.map(|stamp| (ordered::to_small_bytes(name), stamp));
        }
        if let Some(cell) = cell {
            self.decode_cell(name, &cell, emit);
        }
    }

    /// Ends the open range tombstone before `end`, or for `None` at the end of the row.
    pub fn close_range(&mut self, end: Option<&[u8]>, emit: &mut Emit<'_>) {
        if let Some((start, stamp)) = self.open_range.take().filter(|(start, _)| end != Some(start)) {
            let (timestamp, local_deletion_time) = (stamp.timestamp, Some(stamp.local_write_time));
            emit(ExactEntry::RangeTombstone(RangeTombstone { start: &start, end, timestamp, local_deletion_time }));
        }
    }

    fn decode_cell(&mut self, stored_name: &[u8], cell: &Cell<'_>, emit: &mut Emit<'_>) {
        let family = self.family;
        let outer = family.is_super().then(|| names::super_column_of(family, stored_name, cell.original_name));
        let (prefix_length, super_column) =
            outer.as_ref().map_or((0, None), |(prefix, name)| (prefix.len(), Some(&name[..])));
        let name = names::column_name(family, &stored_name[prefix_length..], cell.original_name, &mut self.scratch);
        let named_cell = ExactCell { name, super_column, ..ExactCell::default() };
        if family.is_counter() {
            // This leaves out the empty marker cells that Cassandra 1.2 gives the CQL rows of a counter table.
            let counter = cell.value.and_then(|value| value.as_array().copied()).map(i64::from_be_bytes);
            if counter.is_some() {
                emit(ExactEntry::Cell(ExactCell { counter, ..named_cell }));
            }
            return;
        }
        let (timestamp, local_deletion_time) = (cell.stamp.timestamp, cell.local_deletion_time());
        let stamped_cell = ExactCell { timestamp: Some(timestamp), local_deletion_time, ..named_cell };
        let encode_name = || ColumnParent::new(family, super_column)?.range_of(name);
        if cell.is_live(self.now) {
            let ttl = (cell.ttl != 0).then_some(cell.ttl.cast_signed());
            emit(ExactEntry::Cell(ExactCell { value: cell.value, ttl, ..stamped_cell }));
        } else if encode_name().is_ok_and(|byte_range| byte_range.start[..] == *stored_name) {
            emit(ExactEntry::Cell(stamped_cell));
        } else {
            // A tombstone has no original name. A range of one name deletes the same cells.
            let (start, end) = (stored_name, Some(&ordered::just_after(stored_name)[..]));
            emit(ExactEntry::RangeTombstone(RangeTombstone { start, end, timestamp, local_deletion_time }));
        }
    }
}
