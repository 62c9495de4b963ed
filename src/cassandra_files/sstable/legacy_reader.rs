//! The partitions of SSTable versions `e` to `lb`, which 0.7 to 2.2 write.

use super::{Descriptor, open_data_file};
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::legacy_atoms::{AtomDecoder, ColumnLayout};
use crate::cassandra_files::partition::{Atom, CellConsumer, PartitionHeader, PartitionReader};

pub struct LegacyReader {
    input: DataInput,
    decoder: AtomDecoder,
    /// Up to 1.2 a partition has a size and a column count. From 2.0 an empty name ends it.
    has_partition_size: bool,
    /// Up to 1.1 a partition starts with a bloom filter and an index of its columns.
    has_column_index: bool,
    is_in_partition: bool,
    partition_end_offset: u64,
}

impl LegacyReader {
    pub fn open(descriptor: &Descriptor, is_super: bool) -> Result<Self> {
        let version = descriptor.get_version();
        Ok(Self {
            input: open_data_file(descriptor)?.with_read_ahead()?,
            decoder: AtomDecoder::new(ColumnLayout::new(is_super, version < "ja")),
            has_partition_size: version < "ja",
            has_column_index: version < "ia",
            is_in_partition: false,
            partition_end_offset: 0,
        })
    }

    /// Returns false at the end of the partition.
    #[inline]
    fn read_atom_name(&mut self) -> Result<bool> {
        if self.decoder.has_unread_subcolumns() {
            return self.decoder.read_name(&mut self.input).map(|_| true);
        }
        let (offset, end_offset) = (self.input.get_offset(), self.partition_end_offset);
        if self.has_partition_size && offset >= end_offset {
            if offset > end_offset {
                return Err(self.input.corruption(format!("expected the partition to end at offset {end_offset}")));
            }
            return Ok(false);
        }
        match self.decoder.read_name(&mut self.input)? {
            [] if self.has_partition_size => Err(self.input.corruption("a column name is empty")),
            name => Ok(!name.is_empty()),
        }
    }
}

impl PartitionReader for LegacyReader {
    fn read_partition_header(&mut self) -> Result<Option<PartitionHeader>> {
        while self.is_in_partition && self.read_atom()?.is_some() {}
        let input = &mut self.input;
        if input.is_at_end()? {
            return Ok(None);
        }
        let key = input.read_short_bytes()?;
        if self.has_partition_size {
            let size = input.read_u64()?;
            if size > input.get_remaining_length() {
                return Err(input.corruption(format!("a partition of {size} bytes exceeds the file")));
            }
            self.partition_end_offset = input.get_offset() + size;
        }
        if self.has_column_index {
            for _bloom_filter_then_index in 0..2 {
                let length = input.read_length()?;
                input.skip_bytes(length)?;
            }
        }
        let deletion = input.read_deletion_time()?;
        if self.has_partition_size {
            // The count omits the range tombstones that 1.2 repeats in each index block, so the size ends the partition.
            input.read_length()?;
        }
        self.is_in_partition = true;
        Ok(Some(PartitionHeader { key, deletion }))
    }

    fn read_atom_after_cells(&mut self, consume: &mut CellConsumer<'_>) -> Result<Option<Atom>> {
        while self.is_in_partition && self.read_atom_name()? {
            if let Some(atom) = self.decoder.read_atom(&mut self.input, consume)? {
                return Ok(Some(atom));
            }
        }
        self.is_in_partition = false;
        Ok(None)
    }

    fn get_offset(&self) -> u64 {
        self.input.get_offset()
    }
}
