//! A fast path for the rows of a Thrift column family with a simple comparator, each of which is one cell.
//!
//! It takes only a live or expiring cell that is wholly in the current chunk. [`super::row`] reads all other rows,
//! and reports all errors.

use std::borrow::Cow;

use super::header::{SerializationHeader, TimeBases, ValueLength, take_vint};
use super::row::{CELL_IS_EXPIRING, HAS_ALL_COLUMNS};
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{CellConsumer, CellRef, CellValue};
use crate::cassandra_files::table::TableSchema;

pub struct DenseRowLayout {
    name_length: ValueLength,
    value_length: ValueLength,
    time_bases: TimeBases,
}

impl DenseRowLayout {
    /// Returns `None` if the rows have another form.
    pub fn new(header: &SerializationHeader, table: &TableSchema) -> Option<Self> {
        let (&[name_length], [column]) = (&header.clustering_lengths[..], &header.regular_columns[..]) else {
            return None;
        };
        let is_dense = table.is_compact_standard() && !table.has_compound_names() && !column.is_complex;
        let layout = Self { name_length, value_length: column.value_length, time_bases: header.time_bases };
        (is_dense && !table.definition.is_counter()).then_some(layout)
    }

    /// Skips the rows of an SSTable that `consume` takes. `input` is between two rows.
    pub fn offer_rows(&self, input: &mut DataInput, consume: &mut CellConsumer<'_>) {
        let buffered_bytes = input.get_buffered_bytes();
        let mut unread_bytes = buffered_bytes;
        loop {
            let mut tail = unread_bytes;
            if self.offer_row(&mut tail, consume) != Some(true) {
                break;
            }
            unread_bytes = tail;
        }
        input.skip_buffered_bytes(buffered_bytes.len() - unread_bytes.len());
    }

    /// Returns the result of `consume`. The cell is built in place for it, because a move would stall on its stores.
    #[inline(always)]
    fn offer_row(&self, bytes: &mut &[u8], consume: &mut CellConsumer<'_>) -> Option<bool> {
        // The second byte says that the clustering value is neither empty nor null.
        *bytes = bytes.strip_prefix(&[HAS_ALL_COLUMNS, 0])?;
        let name = take_value(bytes, self.name_length)?;
        let (expected_size, start_length) = (take_vint(bytes)?, bytes.len());
        take_vint(bytes)?; // The size of the previous row.
        let (&flags, bases) = (bytes.split_off_first()?, self.time_bases);
        let timestamp = bases.get_timestamp(take_vint(bytes)?);
        let expiration = match flags {
            0 => None,
            CELL_IS_EXPIRING => {
                Some((bases.get_local_deletion_time(take_vint(bytes)?), bases.get_ttl(take_vint(bytes)?)))
            }
            _ => return None,
        };
        let value = Cow::Borrowed(take_value(bytes, self.value_length)?);
        ((start_length - bytes.len()) as u64 == expected_size).then(|| match expiration {
            None => consume(&CellRef { super_column: None, name, timestamp, value: CellValue::Live(value) }),
            Some((expiration_time, ttl)) => {
                let value = CellValue::Expiring { value, ttl, expiration_time };
                consume(&CellRef { super_column: None, name, timestamp, value })
            }
        })
    }
}

#[inline(always)]
fn take_value<'a>(bytes: &mut &'a [u8], value_length: ValueLength) -> Option<&'a [u8]> {
    let length = match value_length {
        ValueLength::Fixed(length) => length,
        ValueLength::Prefixed => take_vint(bytes)?,
    };
    bytes.split_off(..usize::try_from(length).ok()?)
}
