//! Chooses the data directory, and finds the files of Cassandra's that are to be converted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use super::Sources;
use crate::cassandra_files::directory::CassandraDirectories;
use crate::logging::WithSteps;
use crate::server::ServerOptions;
use crate::store::lsm::fs::{Directory, Disk};
use crate::store::lsm::{CONVERSION_FILE_NAME, find_cassandra_file, is_store};

/// Converted data goes to this subdirectory of Cassandra's first data directory. No keyspace can have its name.
pub(super) const CONVERTED_DIRECTORY_NAME: &str = "ilion-data";

pub(super) fn on_disk(path: &Path) -> Directory {
    Directory::new(Arc::new(Disk), path)
}

/// Whether `path` has a store, or the start of a conversion.
pub(super) fn has_ilion_data(path: &Path) -> bool {
    is_store(&on_disk(path)) || path.join(CONVERSION_FILE_NAME).exists()
}

impl Sources<'_> {
    pub(super) fn directories(&self, options: &mut ServerOptions) -> anyhow::Result<()> {
        if options.ephemeral || options.gateway.is_enabled() {
            return Ok(());
        }
        let data_directories = self.file.data_file_directories.clone().unwrap_or_default();
        let commit_log_directory = self.file.commitlog_directory.clone();
        let find_file = |path: &PathBuf| find_cassandra_file(&on_disk(path));
        let has_cassandra_files =
            data_directories.iter().chain(&commit_log_directory).any(|path| find_file(path).is_some());
        if !self.given.has("data_dir") {
            let subdirectories: Vec<_> =
                data_directories.iter().map(|path| path.join(CONVERTED_DIRECTORY_NAME)).collect();
            let existing = data_directories.iter().chain(&subdirectories).find(|path| has_ilion_data(path));
            let new = if has_cassandra_files { subdirectories.first() } else { data_directories.first() };
            if let Some(chosen) = existing.or(new) {
                options.data_dir = chosen.clone();
            }
        }
        // Without the record of a conversion, Cassandra's files are what an import has left behind.
        if is_store(&options.directory()) && !options.data_dir.join(CONVERSION_FILE_NAME).exists() {
            return Ok(());
        }
        if has_cassandra_files {
            let commit_log_directory = commit_log_directory
                .context("data_file_directories hold Cassandra's files, so commitlog_directory must be set too")?;
            options.cassandra_directories = Some(CassandraDirectories { data_directories, commit_log_directory });
            options.cassandra_storage_port = self.file.storage_port;
        }
        // An empty store would look like a server that had lost its data.
        let saved_caches_directory =
            self.file.saved_caches_directory.iter().filter(|_| !has_cassandra_files && !self.given.has("data_dir"));
        let unconverted_file = [&options.data_dir].into_iter().chain(saved_caches_directory).find_map(find_file);
        match unconverted_file.filter(|_| !has_ilion_data(&options.data_dir)) {
            Some(path) => Err(list_conversion_steps(&path).into()),
            None => Ok(()),
        }
    }
}

fn list_conversion_steps(found: &Path) -> WithSteps {
    WithSteps {
        problem: format!(
            "{} is one of Cassandra's own files. Nothing was changed. To convert the data:",
            found.display()
        ),
        steps: vec![
            "Stop Cassandra.".into(),
            "Check data_file_directories and commitlog_directory in its cassandra.yaml.".into(),
            "ilion serve --config cassandra.yaml    (without --data-dir, or with an empty directory)".into(),
        ],
    }
}
