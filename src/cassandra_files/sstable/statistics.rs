//! The parts of `Statistics.db` that decide which data is live.

use std::path::Path;

use super::{Descriptor, Version};
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::ReplayPosition;
use crate::cassandra_files::{Error, Result};

/// The ordinals of the components that the file has from 2.1.
#[derive(Debug, Clone, Copy)]
pub enum MetadataType {
    Validation = 0,
    Compaction = 1,
    Stats = 2,
    SerializationHeader = 3,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The class name, from 1.0.4.
    pub partitioner: Option<String>,
    /// The generations of the SSTables that were compacted into this one, from 1.1.3 to 2.2.
    pub ancestors: Vec<u64>,
    /// The highest timestamp of a cell or a deletion, from 1.1.3 to 2.0, whose reads skip SSTables by it.
    pub max_timestamp: Option<i64>,
    /// The parts of the commit log whose data was flushed: start exclusive, end inclusive.
    pub commit_log_intervals: Vec<(ReplayPosition, ReplayPosition)>,
}

/// As in Cassandra, an SSTable without the file has default statistics.
pub fn read_statistics(descriptor: &Descriptor) -> Result<Statistics> {
    let version = descriptor.get_version();
    match descriptor.find_component("Statistics.db")? {
        Some(path) if version >= "ka" => read_components(&path, version),
        Some(path) if version >= "g" => read_flat_file(&mut DataInput::open(&path)?, version),
        _ => Ok(Statistics::default()),
    }
}

/// Opens a `Statistics.db` of 2.1 or later at the start of one component.
pub fn open_metadata_component(path: &Path, metadata_type: MetadataType) -> Result<DataInput> {
    let mut input = DataInput::open(path)?;
    for _ in 0..input.read_length()? {
        let (ordinal, offset) = (input.read_i32()?, input.read_length()?);
        if ordinal == metadata_type as i32 {
            let distance = offset.checked_sub(input.get_offset());
            input
                .skip_bytes(distance.ok_or_else(|| input.corruption(format!("invalid component offset {offset}")))?)?;
            return Ok(input);
        }
    }
    Err(Error::corruption(path, 0, format!("the {metadata_type:?} component is missing")))
}

fn read_flat_file(input: &mut DataInput, version: Version<'_>) -> Result<Statistics> {
    let commit_log_intervals = vec![(ReplayPosition::NONE, read_upper_bound(input)?)];
    let mut statistics = Statistics { commit_log_intervals, ..Statistics::default() };
    if version >= "hc" {
        input.skip_bytes(if version >= "ib" { 8 } else { 0 })?; // The minimum timestamp.
        statistics.max_timestamp = (version >= "he").then_some(input.read_i64()?);
        // The compression ratio; `ja` adds the maximum deletion time and the bloom filter's false positive chance.
        input.skip_bytes(if version >= "ja" { 20 } else { 8 })?;
        statistics.partitioner = Some(input.read_string()?);
    }
    if version >= "he" {
        statistics.ancestors = read_ancestors(input)?;
    }
    Ok(statistics)
}

fn read_components(path: &Path, version: Version<'_>) -> Result<Statistics> {
    let open_component = |metadata_type| open_metadata_component(path, metadata_type);
    Ok(Statistics {
        partitioner: Some(open_component(MetadataType::Validation)?.read_string()?),
        ancestors: if version < "ma" {
            read_ancestors(&mut open_component(MetadataType::Compaction)?)?
        } else {
            vec![]
        },
        max_timestamp: None,
        commit_log_intervals: read_commit_log_intervals(&mut open_component(MetadataType::Stats)?, version)?,
    })
}

fn read_commit_log_intervals(
    input: &mut DataInput,
    version: Version<'_>,
) -> Result<Vec<(ReplayPosition, ReplayPosition)>> {
    let upper_bound = read_upper_bound(input)?;
    if version < "lb" || version == "ma" {
        return Ok(vec![(ReplayPosition::NONE, upper_bound)]);
    }
    let is_cassandra_3 = version >= "ma";
    // The bounds of timestamps, deletion times and TTLs, the compression ratio, and a histogram's bin limit.
    input.skip_bytes(if is_cassandra_3 { 44 } else { 32 })?;
    skip_histogram(input)?;
    input.skip_bytes(12)?; // The level and the repair time.
    for _minimum_then_maximum_clustering in 0..2 {
        for _ in 0..input.read_length()? {
            input.read_short_bytes()?;
        }
    }
    input.skip_bytes(if is_cassandra_3 { 17 } else { 1 })?; // The legacy shard flag, and cell and row counts.
    let lower_bound = input.read_replay_position()?;
    if version < "mc" {
        return Ok(vec![(lower_bound, upper_bound)]);
    }
    (0..input.read_length()?).map(|_| Ok((input.read_replay_position()?, input.read_replay_position()?))).collect()
}

/// Skips the histograms of partition sizes and cell counts, and reads the replay position after them.
fn read_upper_bound(input: &mut DataInput) -> Result<ReplayPosition> {
    skip_histogram(input)?;
    skip_histogram(input)?;
    input.read_replay_position()
}

fn skip_histogram(input: &mut DataInput) -> Result<()> {
    let bucket_count = input.read_length()?;
    input.skip_bytes(bucket_count * 16)
}

fn read_ancestors(input: &mut DataInput) -> Result<Vec<u64>> {
    (0..input.read_length()?).map(|_| input.read_length()).collect()
}
