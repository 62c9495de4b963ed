//! Converts cells to the entries of ilion's own calls, and replies to cells. Cells are slices of their reply.

use bytes::Bytes;

use super::chunk::{Cell, Content, Deletion, Row};
use crate::db::{ExactCell, ExactEntry, ExactOutput, RangeTombstone, ScanPosition};
use crate::model::ordered::{ByteRange, to_small_bytes};
use crate::protocol::thrift::exact;
use crate::protocol::thrift::wire::{Reader, Result, kind};

/// A counter's total is written as an increment by that amount.
pub fn encode_rows(rows: &[Row], output: &mut dyn ExactOutput) {
    for row in rows {
        output.start_row(&row.key);
        row.cells.iter().for_each(|cell| output.push_entry(convert_to_entry(cell)));
        output.end_row();
    }
}

fn convert_to_entry(cell: &Cell) -> ExactEntry<'_> {
    let named = ExactCell { name: &cell.name, super_column: cell.get_super_column(), ..ExactCell::default() };
    ExactEntry::Cell(match cell.content {
        Content::Value { ref bytes, timestamp, ttl, expiry_time } => {
            ExactCell { value: Some(bytes), timestamp: Some(timestamp), ttl, local_deletion_time: expiry_time, ..named }
        }
        Content::Total(total) => ExactCell { counter: Some(total), ..named },
        Content::Deleted(Deletion { timestamp, local_deletion_time }) => {
            ExactCell { timestamp: Some(timestamp), local_deletion_time, ..named }
        }
        Content::DeletedRange(ref range, Deletion { timestamp, local_deletion_time }) => {
            let (start, end) = (&range.start[..], range.end.as_deref());
            return ExactEntry::RangeTombstone(RangeTombstone { start, end, timestamp, local_deletion_time });
        }
    })
}

/// `to_bytes` copies a name or a value, or slices the buffer that has it.
pub fn convert_to_cell(entry: ExactEntry<'_>, to_bytes: impl Fn(&[u8]) -> Bytes) -> Cell {
    match entry {
        ExactEntry::Cell(ExactCell { name, super_column, value, counter, timestamp, ttl, local_deletion_time }) => {
            let timestamp = timestamp.unwrap_or_default();
            let content = match (counter, value.map(&to_bytes)) {
                (Some(total), _) => Content::Total(total),
                (None, Some(bytes)) => Content::Value { bytes, timestamp, ttl, expiry_time: local_deletion_time },
                (None, None) => Content::Deleted(Deletion { timestamp, local_deletion_time }),
            };
            Cell { super_column: super_column.map(&to_bytes).unwrap_or_default(), name: to_bytes(name), content }
        }
        ExactEntry::RangeTombstone(RangeTombstone { start, end, timestamp, local_deletion_time }) => {
            let byte_range = ByteRange { start: to_small_bytes(start), end: end.map(to_small_bytes) };
            Cell::range_tombstone(byte_range, Deletion { timestamp, local_deletion_time })
        }
    }
}

/// Decodes the result of `ilion_scan_exact` to its rows and the next position.
pub fn decode_exact_page(page: &Bytes) -> anyhow::Result<(Vec<Row>, Option<ScanPosition>)> {
    let (mut rows_reader, next_position) = exact::decode_page(&mut Reader::new(page))?;
    let mut rows = Vec::new();
    for _ in 0..rows_reader.list(kind::STRUCT)? {
        let (key, entries) = exact::decode_row(&mut rows_reader)?;
        let cells = entries.map(|entry| Ok(convert_to_cell(entry?, |bytes| page.slice_ref(bytes))));
        rows.push(Row { key: page.slice_ref(key), cells: cells.collect::<anyhow::Result<_>>()? });
    }
    Ok((rows, next_position))
}

/// The value that a read returned.
pub struct Reply(pub Bytes);

impl Reply {
    fn reader(&self) -> Reader<'_> {
        Reader::new(&self.0)
    }

    /// Of `get_range_slices`.
    pub fn key_slices(&self) -> Result<Vec<Row>> {
        let r = &mut self.reader();
        let key_slice = |r: &mut Reader<'_>| {
            let mut row = Row { key: Bytes::new(), cells: Vec::new() };
            while let Some(field) = r.field()? {
                match field {
                    (1, kind::BINARY) => row.key = self.binary(r)?,
                    (2, kind::LIST) => row.cells = self.cells(r, &Bytes::new())?,
                    (_, code) => r.skip(code)?,
                }
            }
            Ok(row)
        };
        (0..r.list(kind::STRUCT)?).map(|_| key_slice(r)).collect()
    }

    /// Of `multiget_slice`.
    pub fn rows_by_key(&self) -> Result<Vec<Row>> {
        let r = &mut self.reader();
        let count = r.map(kind::BINARY, kind::LIST)?;
        (0..count).map(|_| Ok(Row { key: self.binary(r)?, cells: self.cells(r, &Bytes::new())? })).collect()
    }

    /// Of `get_slice`, whose parent named `super_column` or none.
    pub fn slice(&self, super_column: &Bytes) -> Result<Vec<Cell>> {
        self.cells(&mut self.reader(), super_column)
    }

    fn cells(&self, r: &mut Reader<'_>, super_column: &Bytes) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for _ in 0..r.list(kind::STRUCT)? {
            while let Some(field) = r.field()? {
                match field {
                    (1 | 3, kind::STRUCT) => cells.push(self.column(r, super_column)?),
                    (2 | 4, kind::STRUCT) => self.super_column(r, &mut cells)?,
                    (_, code) => r.skip(code)?,
                }
            }
        }
        Ok(cells)
    }

    fn super_column(&self, r: &mut Reader<'_>, cells: &mut Vec<Cell>) -> Result<()> {
        // Every server sends the name before the columns.
        let mut name = Bytes::new();
        while let Some(field) = r.field()? {
            match field {
                (1, kind::BINARY) => name = self.binary(r)?,
                (2, kind::LIST) => {
                    for _ in 0..r.list(kind::STRUCT)? {
                        cells.push(self.column(r, &name)?);
                    }
                }
                (_, code) => r.skip(code)?,
            }
        }
        Ok(())
    }

    /// A `Column` or a `CounterColumn`.
    fn column(&self, r: &mut Reader<'_>, super_column: &Bytes) -> Result<Cell> {
        let (mut name, mut value, mut total, mut timestamp, mut ttl) = Default::default();
        while let Some(field) = r.field()? {
            match field {
                (1, kind::BINARY) => name = self.binary(r)?,
                (2, kind::BINARY) => value = self.binary(r)?,
                (2, kind::I64) => total = Some(r.i64()?),
                (3, kind::I64) => timestamp = r.i64()?,
                (4, kind::I32) => ttl = Some(r.i32()?.into()),
                (_, code) => r.skip(code)?,
            }
        }
        let content = total.map_or_else(|| Content::value(value, timestamp, ttl), Content::Total);
        Ok(Cell { super_column: super_column.clone(), name, content })
    }

    fn binary(&self, r: &mut Reader<'_>) -> Result<Bytes> {
        r.binary().map(|bytes| self.0.slice_ref(bytes))
    }
}
