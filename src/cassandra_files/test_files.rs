//! Writes files in Cassandra's formats up to 2.2, for tests.

use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::partition::{Atom, Bound, Cell, CellValue, ColumnPath, DeletionTime, PartitionHeader, RangeTombstone};
use super::table::TableSchema;
use crate::model::schema::ColumnFamilyDef;

pub type Partition = (PartitionHeader, Vec<Atom>);

pub const TABLE_ID: Uuid = Uuid::from_u128(7);

pub fn create_table() -> TableSchema {
    TableSchema { id: Some(TABLE_ID), ..TableSchema::new(ColumnFamilyDef::new("ks", "cf")) }
}

pub fn create_cell(name: &[u8], timestamp: i64, value: CellValue) -> Atom {
    Atom::Cell(Cell { super_column: None, name: name.into(), timestamp, value })
}

/// Both bounds are inclusive.
pub fn create_range_tombstone(start: &[u8], end: &[u8], deletion: DeletionTime) -> Atom {
    let create_path = |name: &[u8]| ColumnPath { super_column: None, column: Some(name.into()) };
    let (start, end) = (Bound::Before(create_path(start)), Bound::After(create_path(end)));
    Atom::RangeTombstone(RangeTombstone { start, end, deletion })
}

/// Returns a partition with one live cell, whose name is `key`.
pub fn create_partition(key: &[u8]) -> Partition {
    (PartitionHeader { key: key.into(), deletion: None }, vec![create_cell(key, 1, CellValue::Live(b"value".into()))])
}

pub fn encode_short_bytes(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

pub fn encode_deletion(deletion: Option<DeletionTime>) -> Vec<u8> {
    let time = deletion.unwrap_or(DeletionTime { timestamp: i64::MIN, local_deletion_time: i32::MAX });
    [&time.local_deletion_time.to_be_bytes()[..], &time.timestamp.to_be_bytes()].concat()
}

pub fn encode_atom(atom: &Atom) -> Vec<u8> {
    let encode_bound = |bound: &Bound| match bound {
        Bound::Before(path) | Bound::After(path) => encode_short_bytes(path.column.as_ref().unwrap()),
        Bound::Bottom | Bound::Top => encode_short_bytes(&[]),
    };
    let Cell { name, timestamp, value, .. } = match atom {
        Atom::Cell(cell) => cell,
        Atom::RangeTombstone(RangeTombstone { start, end, deletion }) => {
            return [encode_bound(start), vec![0x10], encode_bound(end), encode_deletion(Some(*deletion))].concat();
        }
        Atom::RangeTombstoneMarker { .. } => panic!("markers need the format of 3.0"),
    };
    let (flags, fields, value) = match value.clone() {
        CellValue::Live(value) => (0, Vec::new(), value),
        CellValue::Tombstone { local_deletion_time } => (1, Vec::new(), local_deletion_time.to_be_bytes().into()),
        CellValue::Expiring { value, ttl, expiration_time } => {
            (2, [ttl.to_be_bytes(), expiration_time.to_be_bytes()].concat(), value)
        }
        CellValue::Counter { context, last_delete_timestamp } => {
            (4, last_delete_timestamp.to_be_bytes().into(), context)
        }
    };
    let value_length = (value.len() as u32).to_be_bytes().into();
    [encode_short_bytes(name), vec![flags], fields, timestamp.to_be_bytes().into(), value_length, value].concat()
}

/// Returns the uncompressed data file of an SSTable of `version`.
pub fn encode_data_file(version: &str, partitions: &[Partition]) -> Vec<u8> {
    let encode_partition = |(header, atoms): &Partition| {
        let (key, deletion) = (encode_short_bytes(&header.key), encode_deletion(header.deletion));
        let encoded_atoms = atoms.iter().flat_map(encode_atom).collect();
        if version >= "ja" {
            return [key, deletion, encoded_atoms, vec![0, 0]].concat();
        }
        let empty_filter_and_index = if version < "ia" { vec![0; 8] } else { Vec::new() };
        let body =
            [empty_filter_and_index, deletion, (atoms.len() as u32).to_be_bytes().into(), encoded_atoms].concat();
        [key, (body.len() as u64).to_be_bytes().into(), body].concat()
    };
    partitions.iter().flat_map(encode_partition).collect()
}

/// Creates the file and its parent directories, and returns its path.
pub fn write_file(directory: &Path, name: &str, contents: &[u8]) -> PathBuf {
    let path = directory.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    path
}

/// Returns a mutation of 2.0 to 2.2 that updates [`TABLE_ID`] with cells.
pub fn encode_mutation((header, cells): &Partition) -> Vec<u8> {
    let mut mutation = [encode_short_bytes(&header.key), vec![0, 0, 0, 1, 1], TABLE_ID.into_bytes().into()].concat();
    mutation.extend(encode_deletion(header.deletion));
    mutation.extend([0, cells.len() as u32].into_iter().flat_map(u32::to_be_bytes));
    mutation.extend(cells.iter().flat_map(encode_atom));
    mutation
}

/// Returns an entry of commit log version 3 or below.
pub fn encode_log_entry(version: u32, mutation: &[u8]) -> Vec<u8> {
    let size = (mutation.len() as u32).to_be_bytes();
    let hashed_size = if version < 3 { &size[3..] } else { &size };
    let encode_checksum = |bytes: &[u8]| u64::from(crc32fast::hash(bytes)).to_be_bytes();
    [&size[..], &encode_checksum(hashed_size), mutation, &encode_checksum(&[hashed_size, mutation].concat())].concat()
}
