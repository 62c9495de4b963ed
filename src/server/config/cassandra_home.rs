//! The default directories of Cassandra 2.1 and later, for a cassandra.yaml that leaves them unset.

use std::env;
use std::path::PathBuf;

use super::Sources;
use super::directories::{CONVERTED_DIRECTORY_NAME, has_ilion_data, on_disk};
use crate::server::ServerOptions;
use crate::store::lsm::find_cassandra_file;

impl Sources<'_> {
    /// Sets each unset directory to Cassandra's default, if that has been used.
    pub(super) fn apply_default_directories(&mut self, options: &ServerOptions) -> anyhow::Result<()> {
        let Some(storage_directory) = self.find_storage_directory()? else { return Ok(()) };
        let commit_log_directory = storage_directory.join("commitlog");
        if self.file.commitlog_directory.is_none() && commit_log_directory.exists() {
            self.file.commitlog_directory = Some(commit_log_directory);
        }
        if self.file.data_file_directories.as_ref().is_some_and(|directories| !directories.is_empty()) {
            return Ok(());
        }
        let data_directory = storage_directory.join("data");
        if !has_ilion_data(&data_directory.join(CONVERTED_DIRECTORY_NAME)) {
            let Some(cassandra_file) = find_cassandra_file(&on_disk(&data_directory)) else { return Ok(()) };
            if !self.given.has("data_dir") && has_ilion_data(&options.data_dir) {
                let (file, store) = (cassandra_file.display(), options.data_dir.display());
                log::warn!("Cassandra's files, such as {file}, are not converted, because {store} has data already");
                return Ok(());
            }
        }
        self.file.data_file_directories = Some(vec![data_directory]);
        Ok(())
    }

    /// Without `CASSANDRA_HOME`, the home is the parent of the directory that holds cassandra.yaml.
    fn find_storage_directory(&mut self) -> anyhow::Result<Option<PathBuf>> {
        let Some(config_path) = &self.path else { return Ok(None) };
        let home_variable = env::var_os("CASSANDRA_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
        let config_home = std::path::absolute(config_path)?.ancestors().nth(2).map(PathBuf::from);
        let default_directory = home_variable.or(config_home).map(|home| home.join("data"));
        Ok(self.properties.take("cassandra.storagedir")?.or(default_directory))
    }
}
