//! The one file that says what a data directory holds. It is replaced whole, by a rename, so every
//! flush, compaction and schema change takes effect entirely or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cf_store::ColumnFamilyStore;
use super::format::{self, Kind};
use super::fs::{Directory, Handle};
use crate::store::encoding::coding::decompress;
use crate::store::{CatalogJson, Result};

pub const NAME: &str = "MANIFEST";
pub const TEMPORARY_NAME: &str = "MANIFEST.new";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The first log segment to replay, or `None` if everything is in SSTables, as after a clean stop.
    pub first_segment: Option<u64>,
    /// Above the number of every SSTable and column family store so far.
    pub next_number: u64,
    pub last_timestamp: i64,
    /// Each column family store's SSTables, oldest first.
    #[serde(rename = "trees")]
    pub cf_stores: BTreeMap<u64, Vec<SsTableFile>>,
    pub catalog: Option<CatalogJson>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SsTableFile {
    pub number: u64,
    pub size: u64,
}

impl Manifest {
    pub fn read(directory: &Directory) -> Result<Self> {
        let file = directory.open(NAME)?;
        let bytes = file.read_all()?;
        let body = Kind::Manifest.after_header(&bytes, &file)?;
        let (first, second) = body.split_at(body.len() / 2);
        Self::parse(first, &file)
            .and_then(|read| if first == second { Ok(read) } else { Err(file.corruption_error("its copies differ")) })
    }

    /// For salvage, which without a manifest would know no schema.
    pub fn read_either_copy(directory: &Directory) -> Result<Self> {
        let file = directory.open(NAME)?;
        let bytes = file.read_all()?;
        // The checksums are seeded with the format, so they do not pass for a file of another one.
        let body = bytes.get(format::HEADER_BYTES..).unwrap_or_default();
        let (first, second) = body.split_at(body.len() / 2);
        Self::parse(first, &file).or_else(|_| Self::parse(second, &file))
    }

    fn parse(copy: &[u8], file: &Handle) -> Result<Self> {
        let json = format::strip_checksum(copy, format::VERSION.into())
            .and_then(decompress)
            .ok_or_else(|| file.corruption_error("it fails its checksum"))?;
        serde_json::from_slice(&json).map_err(|error| file.corruption_error(error))
    }

    /// Returns the file's size. The files that it names must be durable already. After an error for
    /// lack of space, the previous manifest is still the current one.
    pub fn write(&self, directory: &Directory) -> Result<u64> {
        let mut bytes = Kind::Manifest.header();
        // With hundreds of families, compression makes this frequent write far smaller.
        let json = serde_json::to_vec(self).map_err(|error| directory.corruption_error(TEMPORARY_NAME, error))?;
        bytes.extend(lz4_flex::block::compress_prepend_size(&json));
        format::append_checksum(&mut bytes, format::HEADER_BYTES, format::VERSION.into());
        bytes.extend_from_within(format::HEADER_BYTES..);
        directory.create_synced(TEMPORARY_NAME, &bytes)?;
        directory.rename(TEMPORARY_NAME, NAME)?;
        directory.sync().map(|()| bytes.len() as u64)
    }

    /// Lists exactly these column family stores, with the SSTables that they have now.
    pub fn set_cf_stores<'a>(&mut self, cf_stores: impl IntoIterator<Item = &'a Arc<ColumnFamilyStore>>) {
        let files = |cf_store: &ColumnFamilyStore| {
            cf_store
                .version
                .load()
                .sstables
                .iter()
                .map(|sstable| SsTableFile { number: sstable.number, size: sstable.size })
                .collect()
        };
        self.cf_stores = cf_stores.into_iter().map(|cf_store| (cf_store.id(), files(cf_store))).collect();
    }

    pub fn sstable_numbers(&self) -> impl Iterator<Item = u64> {
        self.cf_stores.values().flatten().map(|sstable| sstable.number)
    }
}
