//! The `CONVERSION` file, which records what a data directory was converted from.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::cassandra_files::directory::NodeFiles;
use crate::cassandra_files::input::FILE_BUFFER_BYTES;
use crate::store::lsm::fs::Directory;
use crate::store::lsm::{CONVERSION_FILE_NAME, CONVERSION_TEMPORARY_NAME};

/// It has no absolute path and no modification time, so that the directories can be moved or copied.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    pub size: u64,
    /// The CRC-32 of a commit log segment. From 1.1, Cassandra writes to one without changing its size.
    pub checksum: Option<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ConversionState {
    pub is_complete: bool,
    /// Empty until the catalog has the schema that these files hold.
    pub source_files: BTreeSet<SourceFile>,
    /// The converted node's, which releases before 1.2 do not store.
    pub datacenter: Option<String>,
}

impl ConversionState {
    pub fn read(directory: &Directory) -> Result<Option<Self>> {
        let path = directory.path().join(CONVERSION_FILE_NAME);
        let get_context = || format!("cannot read {}", path.display());
        if !path.try_exists().with_context(get_context)? {
            return Ok(None);
        }
        serde_json::from_slice(&directory.open(CONVERSION_FILE_NAME)?.read_all()?).with_context(get_context)
    }

    pub fn write(&self, directory: &Directory) -> Result<()> {
        directory.create_synced(CONVERSION_TEMPORARY_NAME, &serde_json::to_vec(self)?)?;
        directory.rename(CONVERSION_TEMPORARY_NAME, CONVERSION_FILE_NAME)?;
        Ok(directory.sync()?)
    }
}

/// Lists the data files and the commit log segments. Each start of Cassandra adds a segment.
pub fn list_source_files(files: &NodeFiles) -> Result<BTreeSet<SourceFile>> {
    let data_files = files.list_sstables().map(|(keyspace, descriptor)| {
        let path = descriptor.get_data_path();
        // Up to 1.0 there is no directory for each table.
        let mut names: Vec<_> = path.iter().rev().take(2).map(|name| name.to_string_lossy()).collect();
        names.push(keyspace.into());
        names.dedup();
        names.reverse();
        read_source_file(names.join("/"), &path, false).with_context(|| path.display().to_string())
    });
    let segments = files.segments.iter().map(|segment| {
        let name = segment.path.file_name().unwrap_or_default().to_string_lossy();
        read_source_file(name.into(), &segment.path, true).with_context(|| segment.path.display().to_string())
    });
    data_files.chain(segments).collect()
}

fn read_source_file(name: String, path: &Path, is_mutable: bool) -> io::Result<SourceFile> {
    let read_checksum = || {
        let mut hasher = flate2::CrcWriter::new(io::sink());
        io::copy(&mut BufReader::with_capacity(FILE_BUFFER_BYTES, File::open(path)?), &mut hasher)?;
        io::Result::Ok(hasher.crc().sum())
    };
    Ok(SourceFile { name, size: path.metadata()?.len(), checksum: is_mutable.then(read_checksum).transpose()? })
}
