//! Builds each call from row and column numbers. Keys and values are computed during encoding, without allocation.

use std::ops::Range;

use super::table::{DataSet, HexKey};
use super::workload::Columns;
use crate::client::arguments::*;
use crate::client::codec::{Binary, List, MapEntries};
use crate::client::{Call, calls};
use crate::protocol::thrift::generated::{ColumnOrSuperColumn, IndexOperator};

/// Evenly spaced columns of a row, in the order that a reply gives them.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    first: usize,
    step: isize,
    pub count: usize,
    kind: Columns,
}

impl Selection {
    pub fn all(table: &DataSet) -> Self {
        let first = table.family.deleted;
        Self { first, step: 1, count: table.family.columns - first, kind: Columns::All }
    }

    pub fn random(table: &DataSet, kind: Columns, random: &mut fastrand::Rng) -> Self {
        let total = table.family.columns;
        let (first, step, count) = match kind {
            Columns::All => return Self::all(table),
            Columns::Slice(count) => (random.usize(..=total - count), 1, count),
            Columns::Reversed(count) => (random.usize(count - 1..total), -1, count),
            Columns::Named(count) => (random.usize(..total / count), (total / count).cast_signed(), count),
        };
        Self { first, step, count, kind }
    }

    #[inline]
    pub fn columns(self) -> impl Iterator<Item = usize> {
        (0..self.count.cast_signed()).map(move |index| self.first.wrapping_add_signed(index * self.step))
    }
}

impl Binary for HexKey {
    #[inline]
    fn with_bytes(self, consume: impl FnOnce(&[u8])) {
        consume(self.bytes());
    }
}

/// The key of a row, or the empty key, which is the start of the ring.
struct StartKey(Option<u64>);

impl Binary for StartKey {
    fn with_bytes(self, consume: impl FnOnce(&[u8])) {
        consume(self.0.map(HexKey::from_row).as_ref().map_or(b"", HexKey::bytes));
    }
}

struct ColumnValue<'a> {
    table: &'a DataSet,
    row: u64,
    column_index: usize,
}

impl Binary for ColumnValue<'_> {
    #[inline]
    fn with_bytes(self, consume: impl FnOnce(&[u8])) {
        self.table.with_value(self.row, self.column_index, consume);
    }
}

pub fn get(table: &DataSet, row: u64, column: Selection) -> impl Call {
    let path = ColumnPath { parent: get_parent(table, row), column: Some(&table.names[column.first]) };
    calls::get(HexKey::from_row(row), path, table.level)
}

pub fn get_slice(table: &DataSet, row: u64, selection: Selection) -> impl Call {
    calls::get_slice(HexKey::from_row(row), get_parent(table, row), build_predicate(table, selection), table.level)
}

/// Counts between the ends of a slice, with no limit that could give the answer away.
pub fn get_count(table: &DataSet, row: u64, Selection { first, count, .. }: Selection) -> impl Call {
    let (start, finish) = (&table.names[first], &table.names[first + count - 1]);
    let range = SliceRange { start, finish, reversed: false, count: i32::MAX };
    calls::get_count(HexKey::from_row(row), get_parent(table, row), range.into_predicate(), table.level)
}

/// Asks for up to `count` rows whose first column has the same value as in `row`.
pub fn get_indexed_slices(table: &DataSet, row: u64, count: usize) -> impl Call {
    let value = ColumnValue { table, row, column_index: 0 };
    let expression = IndexExpression { column_name: &table.names[0], operator: IndexOperator::EQ, value };
    let clause = IndexClause { expressions: [expression], start_key: b"", count: count as i32 };
    calls::get_indexed_slices(
        get_parent(table, row),
        clause,
        build_predicate(table, Selection::all(table)),
        table.level,
    )
}

pub fn multiget_slice(
    table: &DataSet,
    rows: &[u64],
) -> impl Call<Output = MapEntries<Box<[u8]>, Vec<ColumnOrSuperColumn>>> {
    let keys = List(rows.iter().copied().map(HexKey::from_row));
    calls::multiget_slice(keys, get_parent(table, 0), build_predicate(table, Selection::all(table)), table.level)
}

/// Asks for `count` rows from `start` on, or from the start of the ring.
pub fn get_range_slices(table: &DataSet, start: Option<u64>, count: usize, selection: Selection) -> impl Call {
    let range = KeyRange { start_key: StartKey(start), end_key: b"", count: count as i32 };
    calls::get_range_slices(get_parent(table, 0), build_predicate(table, selection), range, table.level)
}

/// Adds one to the row's counter.
pub fn add(table: &DataSet, row: u64) -> impl Call {
    let column = CounterColumn { name: &table.names[0], value: 1 };
    calls::add(HexKey::from_row(row), get_parent(table, row), column, table.level)
}

/// Writes the same columns of each row, at the timestamp that `get_timestamp` returns for the row.
pub fn batch_mutate(
    table: &DataSet,
    rows: Range<u64>,
    columns: Range<usize>,
    get_timestamp: impl Fn(u64) -> i64,
) -> impl Call<Output = ()> {
    let add_rows = move |batch: &mut BatchEncoder<'_>| {
        for row in rows {
            batch.add_row(HexKey::from_row(row), table.family_name(row), |encoder| {
                add_mutations(encoder, table, row, columns.clone(), get_timestamp(row));
            });
        }
    };
    calls::batch_mutate(MutationMap(add_rows), table.level)
}

#[inline]
fn add_mutations(encoder: &mut RowEncoder<'_>, table: &DataSet, row: u64, columns: Range<usize>, timestamp: i64) {
    let build_column = |column_index: usize| Column {
        name: &table.names[column_index],
        value: ColumnValue { table, row, column_index },
        timestamp,
        ttl: table.family.ttl_seconds,
    };
    if let Some(super_column) = table.family.super_column {
        return encoder.add_super_column(super_column, columns.map(build_column));
    }
    for column_index in columns {
        if column_index < table.family.deleted {
            let predicate = Some(SlicePredicate::Names([&table.names[column_index]]));
            encoder.add_deletion(Deletion { timestamp, super_column: None, predicate });
        } else {
            encoder.add_column(build_column(column_index));
        }
    }
}

fn get_parent(table: &DataSet, row: u64) -> ColumnParent<'_> {
    ColumnParent { column_family: table.family_name(row), super_column: table.family.super_column }
}

fn build_predicate(table: &DataSet, selection: Selection) -> SlicePredicate<'_, impl Iterator<Item: Binary>> {
    let Selection { first, count, kind, .. } = selection;
    let build_range =
        |start, reversed| SlicePredicate::Range(SliceRange { start, finish: b"", reversed, count: count as i32 });
    match kind {
        Columns::All => build_range(b"", false),
        Columns::Slice(_) => build_range(&table.names[first], false),
        Columns::Reversed(_) => build_range(&table.names[first], true),
        Columns::Named(_) => SlicePredicate::Names(selection.columns().map(|index| &table.names[index])),
    }
}
