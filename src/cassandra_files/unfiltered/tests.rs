use std::path::Path;

use uuid::Uuid;

use super::*;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{Atom, Bound, Cell, CellValue, ColumnPath, DeletionTime, PartitionReader};
use crate::cassandra_files::table::TableSchema;
use crate::cassandra_files::test_files::create_cell;
use crate::cassandra_files::{Error, Result};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;

const BASE_SECONDS: i32 = 1_442_880_000;
const BASE_TIMESTAMP: i64 = BASE_SECONDS as i64 * 1_000_000;
const NO_PARTITION_DELETION: [u8; 12] = [0x7f, 0xff, 0xff, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0];

fn create_input(bytes: &[u8]) -> DataInput {
    DataInput::from_bytes(Path::new("md-1-big-Data.db").into(), 0, bytes.into())
}

fn create_table(comparator: &str, clustering_count: Option<usize>) -> TableSchema {
    let mut table = TableSchema::new(ColumnFamilyDef::new("shop", "orders"));
    (table.definition.comparator, table.definition.storage) = (comparator.parse().unwrap(), clustering_count.into());
    table
}

/// Prepends a one-byte length.
fn encode_sized(bytes: &[u8]) -> Vec<u8> {
    [&[u8::try_from(bytes.len()).unwrap()], bytes].concat()
}

/// Encodes a row or a marker of an SSTable.
fn encode_unfiltered(head: &[u8], body: &[u8]) -> Vec<u8> {
    [head, &encode_sized(&[&[0], body].concat())].concat()
}

/// Encodes a header with one clustering column of `UTF8Type`.
fn encode_header(static_columns: &[(&str, &str)], regular_columns: &[(&str, &str)]) -> Vec<u8> {
    let mut header = [&[0, 0, 0][..], &encode_sized(b"BytesType"), &[1], &encode_sized(b"UTF8Type")].concat();
    for columns in [static_columns, regular_columns] {
        header.push(columns.len() as u8);
        header.extend(
            columns.iter().flat_map(|&(name, class)| [name, class]).flat_map(|text| encode_sized(text.as_bytes())),
        );
    }
    header
}

fn read_atoms(header: &[u8], table: &TableSchema, unfiltereds: &[Vec<u8>]) -> Result<Vec<Atom>> {
    let data = [&[0, 1, b'k'][..], &NO_PARTITION_DELETION, &unfiltereds.concat(), &[1]].concat();
    let mut reader = UnfilteredReader::new(&mut create_input(header), create_input(&data), table)?;
    assert_eq!(reader.read_partition_header()?.unwrap().key, b"k");
    let atoms: Vec<_> = std::iter::from_fn(|| reader.read_atom().transpose()).collect::<Result<_>>()?;
    assert_eq!(reader.read_partition_header()?, None);

    // A consumer that takes every cell gets the same atoms.
    let mut reader = UnfilteredReader::new(&mut create_input(header), create_input(&data), table)?;
    reader.read_partition_header()?;
    let mut consumed_atoms = Vec::new();
    while let Some(atom) = reader.read_atom_after_cells(&mut |cell| {
        consumed_atoms.push(cell.clone().into_atom());
        true
    })? {
        consumed_atoms.push(atom);
    }
    assert_eq!(atoms, consumed_atoms);
    Ok(atoms)
}

/// Returns the name of each cell, or `deletion` and the start of each range tombstone.
fn list_names(table: &TableSchema, atoms: &[Atom]) -> Vec<String> {
    let format_name = |name: &[u8]| table.definition.column_comparator().text(name);
    let format_atom = |atom: &Atom| match atom {
        Atom::Cell(cell) => format_name(&cell.name),
        Atom::RangeTombstone(tombstone) => match &tombstone.start {
            Bound::Before(ColumnPath { column: Some(name), .. }) => format!("deletion {}", format_name(name)),
            _ => "deletion".into(),
        },
        Atom::RangeTombstoneMarker { .. } => "marker".into(),
    };
    atoms.iter().map(format_atom).collect()
}

/// Returns a row with a TTL, a simple column `z`, and a set `s` that was overwritten.
fn create_cql_row() -> (Vec<u8>, TableSchema, Vec<u8>) {
    let header = encode_header(&[], &[("z", "Int32Type"), ("s", "SetType(BytesType)")]);
    let table = create_table("CompositeType(UTF8Type,UTF8Type,ColumnToCollectionType(73:SetType(BytesType)))", Some(1));
    let body = [&[9, 60, 70][..], &[0x1a, 0, 0, 0, 5], &[8, 10, 1, 0x04, 9, 1, 0xee]].concat();
    (header, table, encode_unfiltered(&[0x6c, 0, 1, b'c'], &body))
}

#[test]
fn a_cql_row_yields_its_marker_and_then_its_columns_by_name() {
    let (header, table, row) = create_cql_row();
    let atoms = read_atoms(&header, &table, &[row]).unwrap();
    assert_eq!(list_names(&table, &atoms), ["c:", "deletion c:s:!", "c:s:ee", "c:z"]);
    let value = CellValue::Expiring { value: vec![0, 0, 0, 5], ttl: 60, expiration_time: BASE_SECONDS + 70 };
    let name = b"\0\x01c\0\0\x01z\0".into();
    assert_eq!(atoms[3], Atom::Cell(Cell { super_column: None, name, timestamp: BASE_TIMESTAMP + 9, value }));
}

#[test]
fn only_cells_up_to_the_drop_time_are_dropped() {
    let (header, mut table, row) = create_cql_row();
    table.dropped_columns = [("s".into(), BASE_TIMESTAMP + 9), ("z".into(), BASE_TIMESTAMP + 8)].into();
    assert_eq!(list_names(&table, &read_atoms(&header, &table, &[row]).unwrap()), ["c:", "c:z"]);
    assert!(table.is_dropped(b"\0\x01c\0\0\x01z\0", BASE_TIMESTAMP + 8));
    assert!(!table.is_dropped(b"\0\x01z\0\0\x01c\0", BASE_TIMESTAMP + 8));
}

#[test]
fn declared_columns_are_merged_with_the_others() {
    let header = encode_header(&[("b", "BytesType"), ("d", "BytesType")], &[("value", "BytesType")]);
    let table = create_table("UTF8Type", None);
    let create_row = |name| encode_unfiltered(&[0x20, 0, 1, name], &[0x04, 1]);
    let rows = [encode_unfiltered(&[0xa0, 1], &[0x04, 1, 0x04, 1]), create_row(b'a'), create_row(b'c')];
    assert_eq!(list_names(&table, &read_atoms(&header, &table, &rows).unwrap()), ["a", "b", "c", "d"]);
}

#[test]
fn a_super_column_merges_its_declared_subcolumns_with_its_map() {
    let header = encode_header(&[], &[("b", "BytesType"), ("", "MapType(UTF8Type,BytesType)")]);
    let mut table = create_table("UTF8Type", None);
    table.definition.subcomparator = Some(Type::Utf8);
    let row = encode_unfiltered(&[0x30, 0, 1, b's'], &[0, 0, 0x04, 1, 2, 0x04, 1, 1, b'a', 0x04, 1, 1, b'c']);
    let atoms = read_atoms(&header, &table, &[row]).unwrap();
    assert_eq!(list_names(&table, &atoms), ["deletion", "a", "b", "c"]);
    assert!(matches!(&atoms[2], Atom::Cell(cell) if cell.super_column.as_deref() == Some(b"s")));
}

#[test]
fn a_super_column_is_read_one_subcolumn_at_a_time() {
    let header = encode_header(&[], &[("", "MapType(UTF8Type,BytesType)")]);
    let mut table = create_table("UTF8Type", None);
    table.definition.subcomparator = Some(Type::Utf8);
    let row = encode_unfiltered(&[0x20, 0, 1, b's'], &[2, 0x04, 1, 1, b'a', 0x04, 1, 1, b'c']);
    let data = [&[0, 1, b'k'][..], &NO_PARTITION_DELETION, &row].concat();
    let mut reader = UnfilteredReader::new(&mut create_input(&header), create_input(&data), &table).unwrap();
    reader.read_partition_header().unwrap();
    assert_eq!(list_names(&table, reader.read_atom().unwrap().as_slice()), ["a"]);
    assert_eq!(reader.get_offset(), data.len() as u64 - 4);
}

#[test]
fn dense_rows_keep_their_times() {
    let (header, table) = (encode_header(&[], &[("value", "BytesType")]), create_table("UTF8Type", None));
    let bodies: [&[u8]; 4] = [&[0, 0xc1, 2, 3, 1, 9], &[0x02, 1, 70, 60, 1, 9], &[0x05, 1, 5], &[0, 0x81, 0, 1, 9]];
    let rows: Vec<_> = (b'a'..).zip(bodies).map(|(name, body)| encode_unfiltered(&[0x20, 0, 1, name], body)).collect();
    let expected = [
        (b"a", 0x01_0203, CellValue::Live(vec![9])),
        (b"b", 1, CellValue::Expiring { value: vec![9], ttl: 60, expiration_time: BASE_SECONDS + 70 }),
        (b"c", 1, CellValue::Tombstone { local_deletion_time: BASE_SECONDS + 5 }),
        (b"d", 0x100, CellValue::Live(vec![9])),
    ];
    let expected = expected.map(|(name, difference, value)| create_cell(name, BASE_TIMESTAMP + difference, value));
    assert_eq!(read_atoms(&header, &table, &rows).unwrap(), expected);
}

#[test]
fn markers_keep_exclusive_bounds_and_a_boundary_opens_its_second_deletion() {
    let (header, table) = (encode_header(&[], &[]), create_table("UTF8Type", None));
    let markers = [
        encode_unfiltered(&[2, 7, 0, 1, 0, 1, b'a'], &[1, 0]),
        encode_unfiltered(&[2, 2, 0, 1, 0, 1, b'b'], &[1, 0, 2, 0]),
        encode_unfiltered(&[2, 6, 0, 0], &[2, 0]),
    ];
    let create_path = |name: &str| ColumnPath { super_column: None, column: Some(name.into()) };
    let create_marker = |position, delta: Option<i64>| Atom::RangeTombstoneMarker {
        position,
        deletion: delta
            .map(|delta| DeletionTime { timestamp: BASE_TIMESTAMP + delta, local_deletion_time: BASE_SECONDS }),
    };
    let expected = [
        create_marker(Bound::After(create_path("a")), Some(1)),
        create_marker(Bound::Before(create_path("b")), Some(2)),
        create_marker(Bound::Top, None),
    ];
    assert_eq!(read_atoms(&header, &table, &markers).unwrap(), expected);
    assert!(read_atoms(&header, &table, &markers[..2]).unwrap_err().to_string().contains("inside a range tombstone"));
}

#[test]
fn a_row_of_64_columns_lists_the_smaller_group_of_indexes() {
    let names: Vec<_> = (0..64).map(|index| format!("{index:02}")).collect();
    let header = encode_header(&[], &names.iter().map(|name| (name.as_str(), "BytesType")).collect::<Vec<_>>());
    let table = create_table("CompositeType(UTF8Type,UTF8Type)", Some(1));
    let read_names = |subset: &[u8], cell_count| {
        let row = encode_unfiltered(&[0, 0, 1, b'c'], &[subset, &[0x04, 1].repeat(cell_count)].concat());
        list_names(&table, &read_atoms(&header, &table, &[row]).unwrap())
    };
    assert_eq!(read_names(&[62, 5, 63], 2), ["c:05", "c:63"]);
    let expected: Vec<_> = (32..64).map(|index| format!("c:{index}")).collect();
    assert_eq!(read_names(&[32].into_iter().chain(0..32).collect::<Vec<_>>(), 32), expected);
}

#[test]
fn a_truncated_or_resized_row_is_corruption() {
    let (header, table, row) = create_cql_row();
    let mut resized_row = row.clone();
    resized_row[4] += 1;
    for corrupt_row in (1..row.len()).map(|length| row[..length].to_vec()).chain([resized_row]) {
        let result = read_atoms(&header, &table, std::slice::from_ref(&corrupt_row));
        assert!(matches!(result, Err(Error::Corruption { .. })), "{corrupt_row:?}");
    }
}

#[test]
fn a_mutation_takes_its_types_from_the_schema_and_stops_at_an_unknown_table() {
    let mut table = create_table("CompositeType(Int32Type,UTF8Type)", Some(1));
    table.id = Some(Uuid::from_bytes([7; 16]));
    let (clustering_classes, column_classes) = (vec!["Int32Type".into()], [("v".into(), "BooleanType".into())].into());
    table.row_schema = Some(RowSchema { is_compound: true, clustering_classes, column_classes });
    let update = [1, b'k', 0x14, 0, 0, 0, 1, 1, b'v', 3, 4, 1, 0x20, 0, 0, 0, 0, 9, 0, 5, 1, 1];
    let mutation = [&[2][..], &[7; 16], &update, &[8; 16], &update].concat();

    let updates = decode_mutation(&mut create_input(&mutation), std::slice::from_ref(&table)).unwrap();
    let [update] = &updates[..] else { panic!("{updates:?}") };
    assert_eq!(update.header.deletion.map(|deletion| deletion.timestamp), Some(BASE_TIMESTAMP + 3));
    assert_eq!(list_names(&table, &update.atoms), ["9:v"]);
}
