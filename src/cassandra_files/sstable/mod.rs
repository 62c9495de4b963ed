//! SSTables: their file names, data files and statistics.

mod checksum;
mod data_file;
mod descriptor;
mod legacy_reader;
mod statistics;

pub use self::data_file::open_data_file;
pub use self::descriptor::{Descriptor, Version};
use self::legacy_reader::LegacyReader;
pub use self::statistics::{MetadataType, Statistics, open_metadata_component, read_statistics};
use super::partition::PartitionReader;
use super::table::TableSchema;
use super::unfiltered::UnfilteredReader;
use super::{Error, Result};

/// Fails unless the version is one that 0.7 to 3.11 write.
pub fn check_version(descriptor: &Descriptor) -> Result<()> {
    let reason = match descriptor.get_version() {
        version if version < "e" => "predates Cassandra 0.7.0; rewrite it with `nodetool scrub`",
        version if version >= "n" => "is newer than Cassandra 3.11",
        _ => return Ok(()),
    };
    Err(Error::unsupported(
        &descriptor.get_data_path(),
        format!("SSTable version {} {reason}", descriptor.get_version()),
    ))
}

pub fn open_sstable(descriptor: &Descriptor, table: &TableSchema) -> Result<Box<dyn PartitionReader>> {
    check_version(descriptor)?;
    if descriptor.get_version() >= "ma" {
        return Ok(Box::new(UnfilteredReader::open(descriptor, table)?));
    }
    Ok(Box::new(LegacyReader::open(descriptor, table.definition.is_super())?))
}
