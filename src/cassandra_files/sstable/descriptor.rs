//! The file names of an SSTable's components.

use std::path::{Path, PathBuf};

use crate::cassandra_files::{Error, Result};

/// A format version, such as `f` or `ic`. Versions compare as strings: `version >= "ja"`.
pub type Version<'a> = &'a str;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Descriptor {
    directory: PathBuf,
    /// The file name up to the component, with the last hyphen.
    prefix: String,
    version: String,
    /// The table's name, which is in the file name up to 2.1. That of an index is `TABLE.INDEX`.
    pub table_name: Option<String>,
    /// The keyspace's name, which is in the file name from 1.1 to 2.1.
    pub keyspace_name: Option<String>,
    pub generation: u64,
    /// Whether the name marks an SSTable that was still being written.
    pub is_temporary: bool,
}

impl Descriptor {
    /// Parses `[[KEYSPACE-]TABLE-][tmp-]VERSION-GENERATION[-big]-COMPONENT`.
    pub fn from_path(path: &Path) -> Result<Self> {
        Self::parse_path(path).ok_or_else(|| Error::unsupported(path, "the file name is not that of an SSTable"))
    }

    fn parse_path(path: &Path) -> Option<Self> {
        let (stem, _component) = path.file_name()?.to_str()?.rsplit_once('-')?;
        let mut tokens = stem.rsplit('-').peekable();
        let has_format_name = tokens.next_if_eq(&"big").is_some();
        let generation = tokens.next()?.parse().ok()?;
        let version = tokens.next().filter(|version| version.bytes().all(|byte| byte.is_ascii_lowercase()))?;
        // A table may itself be named `tmp`, so the marker must follow all the names that the version has.
        let name_count = match version {
            _ if has_format_name => 0,
            _ if path.parent()?.file_name()?.to_str() == stem.split('-').nth(1) => 2,
            _ if version >= "i" => 2,
            _ => 1,
        };
        let has_marker_token = tokens.clone().count() > name_count;
        let is_temporary = tokens.next_if(|&token| has_marker_token && matches!(token, "tmp" | "tmplink")).is_some();
        Some(Self {
            directory: path.parent()?.into(),
            prefix: format!("{stem}-"),
            version: version.into(),
            table_name: tokens.next().map(Into::into),
            keyspace_name: tokens.next().map(Into::into),
            generation,
            is_temporary,
        })
    }

    pub fn get_version(&self) -> Version<'_> {
        &self.version
    }

    /// `component` is the end of the file name, such as `Statistics.db`.
    pub fn get_component_path(&self, component: &str) -> PathBuf {
        self.directory.join(format!("{}{component}", self.prefix))
    }

    pub fn get_data_path(&self) -> PathBuf {
        self.get_component_path("Data.db")
    }

    /// Returns the path of `component` if the file exists.
    pub fn find_component(&self, component: &str) -> Result<Option<PathBuf>> {
        let path = self.get_component_path(component);
        Ok(path.try_exists().map_err(Error::io(&path))?.then_some(path))
    }
}
