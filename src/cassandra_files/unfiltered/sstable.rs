//! Reads an SSTable of the versions `ma` to `me`.

use super::header::SerializationHeader;
use super::partition::PartitionDecoder;
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{Atom, CellConsumer, PartitionHeader, PartitionReader};
use crate::cassandra_files::sstable::{Descriptor, MetadataType, open_data_file, open_metadata_component};
use crate::cassandra_files::table::TableSchema;

pub struct UnfilteredReader {
    input: DataInput,
    header: SerializationHeader,
    table: TableSchema,
    decoder: PartitionDecoder,
}

impl UnfilteredReader {
    pub fn open(descriptor: &Descriptor, table: &TableSchema) -> Result<Self> {
        let mut statistics = open_metadata_component(
            &descriptor.get_component_path("Statistics.db"),
            MetadataType::SerializationHeader,
        )?;
        Self::new(&mut statistics, open_data_file(descriptor)?.with_read_ahead()?, table)
    }

    /// `statistics` is at the serialization header, and `input` is the contents of `Data.db`.
    pub fn new(statistics: &mut DataInput, input: DataInput, table: &TableSchema) -> Result<Self> {
        let header = SerializationHeader::read_from_statistics(statistics)?;
        let decoder = PartitionDecoder::for_sstable(&header, table);
        Ok(Self { input, header, table: table.clone(), decoder })
    }
}

impl PartitionReader for UnfilteredReader {
    fn read_partition_header(&mut self) -> Result<Option<PartitionHeader>> {
        while self.decoder.has_unread_atoms() && self.read_atom()?.is_some() {}
        if self.input.is_at_end()? {
            return Ok(None);
        }
        let (key, deletion) = (self.input.read_short_bytes()?, self.input.read_deletion_time()?);
        self.decoder.start(&mut self.input, &self.header, &self.table, !self.header.static_columns.is_empty())?;
        Ok(Some(PartitionHeader { key, deletion }))
    }

    fn read_atom_after_cells(&mut self, consume: &mut CellConsumer<'_>) -> Result<Option<Atom>> {
        self.decoder.read_atom_after_cells(&mut self.input, &self.header, &self.table, consume)
    }

    fn get_offset(&self) -> u64 {
        self.input.get_offset()
    }
}
