//! Writes entries with their own expiry and deletion times, for an import.

use super::{RowWrite, check_value};
use crate::bail_invalid;
use crate::db::{ColumnParent, ExactCell, ExactEntry, RangeTombstone, Result};
use crate::model::cell::Stamp;
use crate::model::ordered::{ByteRange, to_small_bytes};

/// Above the encoding of the longest super column and column names.
const MAX_BOUND_BYTES: usize = 1 << 20;
/// An index entry holds the time to its cell's expiry in 32 bits.
const MAX_SECONDS_AHEAD: i64 = u32::MAX as i64;
/// Cassandra's expiry times wrap around to negative values after 2038.
const MIN_LOCAL_DELETION_TIME: i64 = i32::MIN as i64;

impl<'a> RowWrite<'_, '_, 'a> {
    pub fn put_exact(&mut self, entry: ExactEntry<'a>) -> Result<()> {
        match entry {
            ExactEntry::Cell(cell @ ExactCell { counter: Some(amount), .. }) => {
                if cell.value.is_some() || cell.timestamp.or(cell.local_deletion_time).is_some() || cell.ttl.is_some() {
                    bail_invalid!("a counter cannot have a value, a timestamp, a ttl or a local_deletion_time");
                }
                self.add(cell.super_column, &[(cell.name, amount)])
            }
            ExactEntry::Cell(cell) => self.put_exact_cell(cell),
            ExactEntry::RangeTombstone(range_tombstone) => self.put_range_tombstone(range_tombstone),
        }
    }

    fn put_exact_cell(&mut self, cell: ExactCell<'a>) -> Result<()> {
        self.check_counters(false)?;
        let Some(timestamp) = cell.timestamp else { bail_invalid!("a cell needs a timestamp") };
        let (ttl, local_write_time) = match (cell.value, cell.ttl, cell.local_deletion_time) {
            (None, None, deletion_time) => (0, self.resolve_deletion_time(deletion_time)?),
            (None, Some(_), _) => bail_invalid!("a tombstone cannot have a ttl"),
            (Some(_), None, None) => (0, self.write.now),
            (Some(_), None, Some(_)) => bail_invalid!("a value with a local_deletion_time needs a ttl"),
            (Some(_), Some(ttl @ ..=0), _) => bail_invalid!("a ttl must be positive, not {ttl}"),
            (Some(_), Some(ttl), expiry_time) => {
                let expiry_time = expiry_time.unwrap_or(self.write.now + i64::from(ttl));
                (ttl.cast_unsigned(), self.resolve_deletion_time(Some(expiry_time))? - i64::from(ttl))
            }
        };
        let (column_parent, write) = (ColumnParent::of_columns(&self.family.def, cell.super_column)?, &mut *self.write);
        let (name, original_name) = column_parent.encode(cell.name, &mut write.scratch)?;
        cell.value.map_or(Ok(()), |value| check_value(self.family, cell.name, name, value))?;
        write.budget.charge(column_parent.prefix.len() + name.len() + original_name.len())?;
        let stamp = Stamp { timestamp, local_write_time };
        write.builder.put([&column_parent.prefix, name], original_name, stamp, ttl, cell.value);
        Ok(())
    }

    fn put_range_tombstone(&mut self, range_tombstone: RangeTombstone<'_>) -> Result<()> {
        self.check_counters(false)?;
        let RangeTombstone { start, end, timestamp, local_deletion_time } = range_tombstone;
        let bound_bytes = start.len().max(end.map_or(0, <[u8]>::len));
        if bound_bytes > MAX_BOUND_BYTES {
            bail_invalid!("a range tombstone's bound must have at most {MAX_BOUND_BYTES} bytes, not {bound_bytes}");
        }
        if end.is_some_and(|end| end <= start) {
            bail_invalid!("a range tombstone's end must be after its start");
        }
        let stamp = Stamp { timestamp, local_write_time: self.resolve_deletion_time(local_deletion_time)? };
        self.write.budget.charge(2 * bound_bytes)?;
        self.write.builder.delete(ByteRange { start: to_small_bytes(start), end: end.map(to_small_bytes) }, stamp);
        Ok(())
    }

    /// Checks the range of `local_deletion_time`. `None` gives the current second.
    fn resolve_deletion_time(&self, local_deletion_time: Option<i64>) -> Result<i64> {
        let now = self.write.start_time.div_euclid(1_000_000);
        let (second, max_second) = (local_deletion_time.unwrap_or(now), now + MAX_SECONDS_AHEAD);
        if !(MIN_LOCAL_DELETION_TIME..=max_second).contains(&second) {
            bail_invalid!("a local_deletion_time must be {MIN_LOCAL_DELETION_TIME} to {max_second}, not {second}");
        }
        Ok(second)
    }
}
