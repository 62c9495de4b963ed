//! The mutations in commit log versions 1 to 5, which 0.7 to 2.2 write.

use super::segment::{VERSION_1_2, VERSION_2_0};
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::legacy_atoms::{AtomDecoder, ColumnLayout, RANGE_TOMBSTONE_FLAG};
use crate::cassandra_files::partition::{Atom, PartitionHeader, PartitionUpdate};
use crate::cassandra_files::table::TableSchema;

/// Returns the updates of those tables that are in `tables`.
pub fn decode_mutation(input: &mut DataInput, version: u32, tables: &[TableSchema]) -> Result<Vec<PartitionUpdate>> {
    let mut updates = Vec::new();
    let keyspace = (version < VERSION_2_0).then(|| input.read_string()).transpose()?;
    let key = input.read_short_bytes()?;
    for _ in 0..input.read_length()? {
        if version < VERSION_1_2 {
            input.read_i32()?; // The table ID, which follows again.
        }
        if input.read_u8()? == 0 {
            continue; // A null column family.
        }
        let table_index = if version < VERSION_1_2 {
            let legacy_id = input.read_i32()?;
            // A dropped table's integer ID may be used again.
            let is_in_keyspace = |table: &TableSchema| Some(&table.definition.keyspace) == keyspace.as_ref();
            tables.iter().position(|table| table.legacy_id == Some(legacy_id) && is_in_keyspace(table))
        } else {
            let id = input.read_uuid()?;
            tables.iter().position(|table| table.id == Some(id))
        };
        let deletion = input.read_deletion_time()?;
        let is_super = table_index.map(|index| tables[index].definition.is_super());
        let atoms = read_atoms(input, version, is_super)?;
        if let Some(table_index) = table_index {
            updates.push(PartitionUpdate {
                table_index,
                header: PartitionHeader { key: key.clone(), deletion },
                atoms,
            });
        }
    }
    Ok(updates)
}

/// `is_super` is `None` for an unknown table, whose atoms are read only to reach the next update.
fn read_atoms(input: &mut DataInput, version: u32, is_super: Option<bool>) -> Result<Vec<Atom>> {
    let mut decoder = AtomDecoder::new(ColumnLayout::new(is_super == Some(true), version < VERSION_2_0));
    let mut atoms = Vec::new();
    if version >= VERSION_1_2 {
        for _ in 0..input.read_length()? {
            let start = input.read_short_bytes()?;
            atoms.extend(decoder.read_range_tombstone(input, start)?);
        }
    }
    for _ in 0..input.read_length()? {
        decoder.read_name(input)?;
        // A cell's name is followed by its flags. A super column's is followed by a deletion time,
        // whose first byte is above all flags for any date after 1979.
        if is_super.is_none() && version < VERSION_2_0 && input.peek_u8()? > Some(RANGE_TOMBSTONE_FLAG) {
            decoder.layout = ColumnLayout::NestedSuper;
        }
        atoms.extend(decoder.read_atom(input, &mut |_| false)?);
        while decoder.has_unread_subcolumns() {
            decoder.read_name(input)?;
            atoms.extend(decoder.read_atom(input, &mut |_| false)?);
        }
    }
    Ok(atoms)
}
