//! Decodes the mutation in an entry of a version 6 commit log.

use super::header::SerializationHeader;
use super::partition::PartitionDecoder;
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{PartitionHeader, PartitionUpdate};
use crate::cassandra_files::table::TableSchema;

const IS_EMPTY: u8 = 0x01;
const HAS_PARTITION_DELETION: u8 = 0x04;
const HAS_STATIC_ROW: u8 = 0x08;
const HAS_ROW_ESTIMATE: u8 = 0x10;

/// Returns the updates up to the first whose table is not in `tables` with a row schema.
///
/// An update cannot be skipped without its table's types. Those after an update of a dropped table are in SSTables,
/// because Cassandra flushes every table when it drops one.
pub fn decode_mutation(input: &mut DataInput, tables: &[TableSchema]) -> Result<Vec<PartitionUpdate>> {
    let mut updates = Vec::new();
    for _ in 0..input.read_vint()? {
        let table_id = Some(input.read_uuid()?);
        let Some((table_index, table)) = tables.iter().enumerate().find(|(_, table)| table.id == table_id) else {
            return Ok(updates);
        };
        let Some(row_schema) = &table.row_schema else { return Ok(updates) };
        let (key, flags) = (input.read_vint_bytes()?, input.read_u8()?);
        if flags & IS_EMPTY != 0 {
            continue;
        }
        if flags & !(HAS_PARTITION_DELETION | HAS_STATIC_ROW | HAS_ROW_ESTIMATE) != 0 {
            return Err(input.corruption(format!("invalid partition update flags {flags:#04x}")));
        }
        let header = SerializationHeader::read_from_mutation(input, row_schema, flags & HAS_STATIC_ROW != 0)?;
        let has_deletion = flags & HAS_PARTITION_DELETION != 0;
        let deletion = if has_deletion { header.time_bases.read_deletion_time(input)? } else { None };
        let mut decoder = PartitionDecoder::default();
        decoder.start(input, &header, table, flags & HAS_STATIC_ROW != 0)?;
        if flags & HAS_ROW_ESTIMATE != 0 {
            input.read_vint()?;
        }
        let atoms =
            std::iter::from_fn(|| decoder.read_atom_after_cells(input, &header, table, &mut |_| false).transpose())
                .collect::<Result<_>>()?;
        updates.push(PartitionUpdate { table_index, header: PartitionHeader { key, deletion }, atoms });
    }
    match input.get_remaining_length() {
        0 => Ok(updates),
        length => Err(input.corruption(format!("{length} unexpected bytes follow the mutation"))),
    }
}
