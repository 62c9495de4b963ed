//! The structs of thrift/ilion.thrift, which both the server and its tools encode and decode.

use super::arguments::{fields, require};
use super::wire::{Malformed, Reader, Slot, Writer, kind};
use crate::bail_invalid;
use crate::db::{DbError, ExactCell, ExactEntry, ExactOutput, RangeTombstone, ScanPosition};
use crate::model::ordered::to_small_bytes;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Invalid(#[from] DbError),
}

type Result<T> = std::result::Result<T, DecodeError>;

/// Encodes a `list<ExactRow>`.
pub struct RowsEncoder<'a> {
    out: &'a mut Writer,
    row_count_slot: Slot,
    row_count: usize,
    entry_count_slot: Option<Slot>,
    entry_count: usize,
}

impl<'a> RowsEncoder<'a> {
    pub fn new(out: &'a mut Writer) -> Self {
        Self { row_count_slot: out.open_list(kind::STRUCT), out, row_count: 0, entry_count_slot: None, entry_count: 0 }
    }

    pub fn finish(self) {
        self.out.fill(self.row_count_slot, self.row_count);
    }

    fn encode_binary(&mut self, field_id: i16, bytes: Option<&[u8]>) {
        bytes.into_iter().for_each(|bytes| self.out.field(field_id, kind::BINARY).binary(bytes));
    }

    fn encode_i64(&mut self, field_id: i16, number: Option<i64>) {
        number.into_iter().for_each(|number| self.out.field(field_id, kind::I64).i64(number));
    }
}

impl ExactOutput for RowsEncoder<'_> {
    fn start_row(&mut self, key: &[u8]) {
        self.encode_binary(1, Some(key));
        self.entry_count_slot = Some(self.out.field(2, kind::LIST).open_list(kind::STRUCT));
        (self.row_count, self.entry_count) = (self.row_count + 1, 0);
    }

    fn push_entry(&mut self, entry: ExactEntry<'_>) {
        self.entry_count += 1;
        match entry {
            ExactEntry::Cell(cell) => {
                self.out.field(1, kind::STRUCT);
                self.encode_binary(1, Some(cell.name));
                self.encode_binary(2, cell.super_column);
                self.encode_binary(3, cell.value);
                self.encode_i64(4, cell.counter);
                self.encode_i64(5, cell.timestamp);
                cell.ttl.into_iter().for_each(|ttl| self.out.field(6, kind::I32).i32(ttl));
                self.encode_i64(7, cell.local_deletion_time);
            }
            ExactEntry::RangeTombstone(range_tombstone) => {
                self.out.field(2, kind::STRUCT);
                self.encode_binary(1, Some(range_tombstone.start));
                self.encode_binary(2, range_tombstone.end);
                self.encode_i64(3, Some(range_tombstone.timestamp));
                self.encode_i64(4, range_tombstone.local_deletion_time);
            }
        }
        self.out.raw(&[kind::STOP; 2]);
    }

    fn end_row(&mut self) {
        self.entry_count_slot.take().into_iter().for_each(|slot| self.out.fill(slot, self.entry_count));
        self.out.stop();
    }
}

/// Skips a list, and returns a reader at its start. So a struct's fields can come in any order, and a
/// list's elements are decoded one at a time.
pub fn skip_list<'a>(r: &mut Reader<'a>) -> std::result::Result<Reader<'a>, Malformed> {
    let list_reader = *r;
    r.skip(kind::LIST).map(|()| list_reader)
}

/// Decodes an `ExactRow` to its key and its entries.
pub fn decode_row<'a>(
    r: &mut Reader<'a>,
) -> Result<(&'a [u8], impl Iterator<Item = Result<ExactEntry<'a>>> + use<'a>)> {
    fields!(r: 1 BINARY key = r.binary(), 2 LIST entries = skip_list(r));
    require!(key, entries);
    let mut entries = entries;
    Ok((key, (0..entries.list(kind::STRUCT)?).map(move |_| decode_entry(&mut entries))))
}

fn decode_entry<'a>(r: &mut Reader<'a>) -> Result<ExactEntry<'a>> {
    fields!(r: 1 STRUCT cell = decode_cell(r), 2 STRUCT range_tombstone = decode_range_tombstone(r));
    match (cell, range_tombstone) {
        (Some(cell), None) => Ok(ExactEntry::Cell(cell)),
        (None, Some(range_tombstone)) => Ok(ExactEntry::RangeTombstone(range_tombstone)),
        _ => bail_invalid!("an ExactEntry needs exactly one of cell and range_tombstone"),
    }
}

fn decode_cell<'a>(r: &mut Reader<'a>) -> Result<ExactCell<'a>> {
    fields!(r:
        1 BINARY name = r.binary(),
        2 BINARY super_column = r.binary(),
        3 BINARY value = r.binary(),
        4 I64 counter = r.i64(),
        5 I64 timestamp = r.i64(),
        6 I32 ttl = r.i32(),
        7 I64 local_deletion_time = r.i64(),
    );
    require!(name);
    Ok(ExactCell { name, super_column, value, counter, timestamp, ttl, local_deletion_time })
}

fn decode_range_tombstone<'a>(r: &mut Reader<'a>) -> Result<RangeTombstone<'a>> {
    fields!(r:
        1 BINARY start_name = r.binary(),
        2 BINARY end = r.binary(),
        3 I64 timestamp = r.i64(),
        4 I64 local_deletion_time = r.i64(),
    );
    require!(start_name, timestamp);
    Ok(RangeTombstone { start: start_name, end, timestamp, local_deletion_time })
}

pub fn encode_position(position: &ScanPosition, out: &mut Writer) {
    out.field(1, kind::BINARY).binary(&position.key);
    out.field(2, kind::BINARY).binary(&position.encoded_name);
    out.stop();
}

pub fn decode_position(r: &mut Reader<'_>) -> Result<ScanPosition> {
    fields!(r: 1 BINARY key = r.binary(), 2 BINARY encoded_name = r.binary());
    require!(key, encoded_name);
    Ok(ScanPosition { key: to_small_bytes(key), encoded_name: to_small_bytes(encoded_name) })
}

/// Decodes an `ExactPage` to a reader at its list of rows, and the next position.
pub fn decode_page<'a>(r: &mut Reader<'a>) -> Result<(Reader<'a>, Option<ScanPosition>)> {
    fields!(r: 1 LIST rows = skip_list(r), 2 STRUCT next_position = decode_position(r));
    require!(rows);
    Ok((rows, next_position))
}
