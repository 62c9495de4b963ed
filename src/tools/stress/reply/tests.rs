//! The replies here are encoded by the generated code, which shares nothing with the checks.

use thrift::protocol::TSerializable;

use super::*;
use crate::protocol::thrift::generated::{Column, ColumnOrSuperColumn, KeySlice};
use crate::protocol::thrift::wire::Writer;
use crate::tools::stress::family::ColumnFamilySpec;
use crate::tools::stress::standard::{ROWS, SCORES};

fn row_of(table: &DataSet, row: u64) -> Vec<ColumnOrSuperColumn> {
    let column = |position: usize| {
        let value = table.with_value(row, position, <[u8]>::to_vec);
        let column = Column::new(table.names[position].clone(), value, timestamp(row), table.family.ttl_seconds);
        ColumnOrSuperColumn::new(column, None, None, None)
    };
    Selection::all(table).columns().map(column).collect()
}

fn list_of(items: &[impl TSerializable]) -> Vec<u8> {
    let mut out = Writer::default();
    out.list(STRUCT, items.len());
    items.iter().for_each(|item| item.write_to_out_protocol(&mut out).unwrap());
    out.bytes
}

fn key_slices(table: &DataSet, rows: &[u64]) -> Vec<u8> {
    list_of(
        &rows
            .iter()
            .map(|&row| KeySlice::new(HexKey::from_row(row).bytes().into(), row_of(table, row)))
            .collect::<Vec<_>>(),
    )
}

fn accepts_slice(table: &DataSet, reply: &[u8]) -> bool {
    slice(&mut Reader::new(reply), table, 7, Selection::all(table)).is_ok()
}

#[test]
fn any_flipped_bit_or_cut_fails_a_slice() {
    for family in [ROWS, ColumnFamilySpec { columns: 24, ..SCORES }, ColumnFamilySpec { ttl_seconds: Some(60), ..ROWS }]
    {
        let table = DataSet::new(&family, 1.0);
        let reply = list_of(&row_of(&table, 7));
        assert!(accepts_slice(&table, &reply));
        for bit in 0..reply.len() * 8 {
            let mut damaged = reply.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(!accepts_slice(&table, &damaged), "bit {bit} of {}", family.name);
            assert!(!accepts_slice(&table, &reply[..bit / 8]));
        }
    }
}

#[test]
fn missing_misordered_and_foreign_columns_fail_a_slice() {
    let table = DataSet::new(&ROWS, 1.0);
    let mut columns = row_of(&table, 7);
    assert!(!accepts_slice(&table, &list_of(&columns[..4])));
    assert!(!accepts_slice(&table, &list_of(&row_of(&table, 8))));
    columns.swap(1, 2);
    assert!(!accepts_slice(&table, &list_of(&columns)));
}

#[test]
fn a_page_needs_every_row_in_order() {
    let table = DataSet::new(&ROWS, 1.0);
    let accepts =
        |rows| page(&mut Reader::new(&key_slices(&table, rows)), &table, &[9, 2, 5], Selection::all(&table)).is_ok();
    assert!(accepts(&[9, 2, 5]));
    for rows in [&[9, 5, 2][..], &[9, 2], &[9, 2, 6], &[9, 2, 5, 6]] {
        assert!(!accepts(rows), "{rows:?}");
    }
}

#[test]
fn a_multiget_needs_every_row_once_in_any_order() {
    let table = DataSet::new(&ROWS, 1.0);
    let accepts = |rows: &[u64]| {
        let mut out = Writer::default();
        out.map(BINARY, LIST, rows.len());
        for &row in rows {
            out.binary(HexKey::from_row(row).bytes());
            out.raw(&list_of(&row_of(&table, row)));
        }
        row_map(&mut Reader::new(&out.bytes), &table, &mut [3, 14, 25], 10).is_ok()
    };
    assert!(accepts(&[25, 3, 14]));
    for rows in [&[3, 14][..], &[3, 14, 14], &[3, 14, 26], &[3, 14, 35]] {
        assert!(!accepts(rows), "{rows:?}");
    }
}

#[test]
fn an_index_query_needs_every_matching_row_once() {
    let table = DataSet::new(&ROWS, 1.0);
    let accepts = |rows| row_set(&mut Reader::new(&key_slices(&table, rows)), &table, &mut [10, 11, 12]).is_ok();
    assert!(accepts(&[12, 10, 11]));
    for rows in [&[10, 11][..], &[10, 11, 11], &[9, 10, 11], &[10, 11, 13], &[10, 11, 12, 13]] {
        assert!(!accepts(rows), "{rows:?}");
    }
}

#[test]
fn a_count_must_be_exact() {
    let accepts = |found: i32| number("count", &mut Reader::new(&found.to_be_bytes()), 10).is_ok();
    assert_eq!([9, 10, 11, -10].map(accepts), [false, true, false, false]);
}

#[test]
fn a_deleted_column_fails_a_slice() {
    let queue = DataSet::new(&ColumnFamilySpec { deleted: 2, ..ROWS }, 1.0);
    let columns = row_of(&DataSet::new(&ROWS, 1.0), 7);
    assert!(accepts_slice(&queue, &list_of(&columns[2..])));
    assert!(!accepts_slice(&queue, &list_of(&columns[..3])));
}
