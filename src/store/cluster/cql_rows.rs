//! Decodes the CQL rows of one row.

use scylla::deserialize::FrameSlice;
use scylla::deserialize::row::{ColumnIterator, RawColumn};
use scylla::response::query_result::QueryRowsResult;

use super::counters::{self, CounterShard};
use super::failure::fault;
use super::migration;
use super::names::{HEAD_BYTES, split};
use super::statements::Kind;
use super::stored::Stored;
use super::table::BackingTable;
use crate::model::ordered::{self, ByteRange, SmallBytes, padded};
use crate::store::{Result, StoreError};

/// Every cell that a row has in some ranges. Both are ascending.
#[derive(Default)]
pub(super) struct Page {
    pub byte_ranges: Vec<ByteRange>,
    pub cells: Vec<Stored>,
}

/// The CQL rows of one row, in the order of reading.
#[derive(Default)]
pub(super) struct CqlRows {
    pub count: usize,
    pub cells: Vec<Stored>,
    pub shards: Vec<CounterShard>,
    /// The names of the first CQL row and the last.
    first: SmallBytes,
    last: SmallBytes,
}

pub(super) fn corruption_error() -> StoreError {
    fault("a table of ilion's holds a cell that ilion did not write")
}

pub(super) fn next_column<'a>(cql_row: &mut ColumnIterator<'a, 'a>) -> Result<RawColumn<'a, 'a>> {
    cql_row.next().ok_or_else(corruption_error)?.map_err(fault)
}

pub(super) fn next_bytes<'a>(cql_row: &mut ColumnIterator<'a, 'a>) -> Result<Option<&'a [u8]>> {
    Ok(next_column(cql_row)?.slice.as_ref().map(FrameSlice::as_slice))
}

/// Reads a blob, and the number in the column after it.
fn next_pair<'a>(cql_row: &mut ColumnIterator<'a, 'a>) -> Result<(Option<&'a [u8]>, i64)> {
    Ok((next_bytes(cql_row)?, i64::from_be_bytes(padded(next_bytes(cql_row)?.unwrap_or_default()))))
}

fn next_cell<'a>(name: &[u8], cql_row: &mut ColumnIterator<'a, 'a>, is_expiring: bool) -> Result<Option<Stored>> {
    let (Some(blob), timestamp) = next_pair(cql_row)? else { return Ok(None) };
    let stored = Stored::decode(name, timestamp, blob, is_expiring).ok_or_else(corruption_error)?;
    Ok((!stored.arrival.is_superseded()).then_some(stored))
}

impl CqlRows {
    pub fn with_capacity(cell_count: usize) -> Self {
        Self { cells: Vec::with_capacity(cell_count), ..Self::default() }
    }

    pub fn add<'a>(&mut self, kind: Kind, cql_row: &mut ColumnIterator<'a, 'a>) -> Result<()> {
        // A row that has only its ghost marker comes as a CQL row with no name.
        let Some(name) = next_bytes(cql_row)? else { return Ok(()) };
        if self.count == 0 {
            self.first = ordered::to_small_bytes(name);
        }
        (self.count, self.last) = (self.count + 1, ordered::to_small_bytes(name));
        match kind {
            Kind::Counters => {
                let (generation, count) = next_pair(cql_row)?;
                let generation = ordered::to_small_bytes(generation.unwrap_or_default());
                self.shards.push(CounterShard { name: self.last.clone(), generation, count });
            }
            // It is the row's version.
            _ if name.is_empty() => {}
            Kind::Cells | Kind::Index => match (next_cell(name, cql_row, false)?, next_cell(name, cql_row, true)?) {
                (Some(plain), Some(expiring)) => self.cells.push(plain.reconcile(expiring)),
                (Some(only), None) | (None, Some(only)) => self.cells.push(only),
                (None, None) => {}
            },
            Kind::Format1 => {
                let plain = next_cell(name, cql_row, false)?;
                self.cells.extend(migration::decode_format_1(name, plain, next_column(cql_row)?)?);
            }
        }
        Ok(())
    }

    /// Narrows the range that was asked for to what these CQL rows show of it, when more may follow them.
    pub fn cut(&mut self, kind: Kind, byte_range: &mut ByteRange, reversed: bool) {
        let head = ordered::to_small_bytes(split(&self.last).0);
        let is_long = head.len() == HEAD_BYTES;
        // Further CQL rows may have shards of the last counter, or long names that belong before the last.
        self.shards.retain(|shard| shard.name != head);
        self.cells.retain(|cell| !is_long || !cell.name.starts_with(&head));
        let after = if is_long { ordered::after_prefix(&head) } else { Some(ordered::just_after(&head)) };
        match (reversed, is_long || kind == Kind::Counters) {
            (false, false) => byte_range.end = after,
            (false, true) => byte_range.end = Some(head),
            (true, false) => byte_range.start = head,
            (true, true) => byte_range.start = after.expect("a name before it has another head"),
        }
    }

    /// Whether [`Self::cut`] would leave nothing.
    pub fn is_indivisible(&self, kind: Kind) -> bool {
        (kind == Kind::Counters || self.last.len() >= HEAD_BYTES) && split(&self.first).0 == split(&self.last).0
    }

    pub fn into_page(mut self, byte_ranges: Vec<ByteRange>) -> Page {
        self.cells.extend(counters::totals(&self.shards));
        self.cells.sort_by(|a, b| a.name.cmp(&b.name));
        Page { byte_ranges, cells: self.cells }
    }
}

pub(super) fn get_cql_rows<'r>(
    table: &BackingTable,
    result: &'r QueryRowsResult,
) -> Result<impl Iterator<Item = Result<ColumnIterator<'r, 'r>>> + use<'r>> {
    table.note_page(result.rows_bytes_size(), result.rows_num());
    Ok(result.rows().map_err(fault)?.map(|cql_row| cql_row.map_err(fault)))
}
