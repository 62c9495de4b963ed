//! A node's directories, and which of their files Cassandra would load at its next start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::commit_log::{ReplayFilter, Segment, replay_commit_log};
use super::small_table::{SmallTable, SmallTableBuilder};
use super::sstable::{Descriptor, Statistics, check_version, open_sstable, read_statistics};
use super::table::TableSchema;
use super::transaction_log::list_obsolete_sstables;
use super::{Error, Result};
use crate::model::clock::{Clock, SystemClock};
use crate::model::ordered::padded;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::{Type, composite};

/// Subdirectories of a keyspace's directory that hold no table, up to 1.0.
const NON_TABLE_DIRECTORIES: [&str; 2] = ["snapshots", "backups"];

/// The directories that a cassandra.yaml names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CassandraDirectories {
    pub data_directories: Vec<PathBuf>,
    pub commit_log_directory: PathBuf,
}

impl CassandraDirectories {
    pub fn scan(&self) -> Result<NodeFiles> {
        NodeFiles::scan(&self.data_directories, &self.commit_log_directory)
    }
}

#[derive(Debug, Clone)]
pub struct LiveSsTable {
    pub descriptor: Descriptor,
    pub statistics: Statistics,
    /// The size of the data file.
    pub size: u64,
}

/// The complete SSTables of one table, from all data directories.
#[derive(Debug, Default)]
struct TableFiles {
    /// By what follows the table's name in the directory name: nothing, or from 2.1 the table's ID in hex.
    sstables_by_id: BTreeMap<Option<String>, Vec<Descriptor>>,
}

#[derive(Debug, Default)]
pub struct NodeFiles {
    /// By keyspace and table name.
    tables: BTreeMap<(String, String), TableFiles>,
    /// Sorted by ID.
    pub segments: Vec<Segment>,
    /// By keyspace and table name, the generations in `system.compactions_in_progress`.
    unfinished_compactions: BTreeMap<(String, String), BTreeSet<u64>>,
    newest_version: String,
}

impl NodeFiles {
    /// Lists the files. A directory that does not exist has none.
    pub fn scan(data_directories: &[PathBuf], commit_log_directory: &Path) -> Result<Self> {
        let mut files = Self::default();
        for data_directory in data_directories {
            for (keyspace, path) in list_subdirectories(data_directory)? {
                files.add_directory(&keyspace, None, &path)?;
                for (name, path) in list_subdirectories(&path)? {
                    files.add_directory(&keyspace, Some(&name), &path)?;
                }
            }
        }
        for path in list_directory(commit_log_directory)? {
            files.segments.extend(Segment::from_path(&path)?);
        }
        files.segments.sort_by_key(|segment| segment.id);
        if files.newest_version.as_str() < "ma" {
            files.unfinished_compactions = files.read_unfinished_compactions()?;
        }
        Ok(files)
    }

    /// For the SSTables of a snapshot or a backup, each with its keyspace and table name. There is no commit log.
    pub fn from_sstables(sstables: Vec<(String, String, Descriptor)>) -> Result<Self> {
        let mut files = Self::default();
        for (keyspace, table, descriptor) in sstables {
            check_version(&descriptor)?;
            files.newest_version = files.newest_version.as_str().max(descriptor.get_version()).into();
            files.tables.entry((keyspace, table)).or_default().sstables_by_id.entry(None).or_default().push(descriptor);
        }
        Ok(files)
    }

    /// `directory_name` is `None` for the keyspace's own directory, which holds the SSTables up to 1.0.
    fn add_directory(&mut self, keyspace: &str, directory_name: Option<&str>, directory: &Path) -> Result<()> {
        let (directory_table, id) = match directory_name.map(|name| name.split_once('-')) {
            Some(Some((table, id))) => (Some(table), Some(id.to_owned())),
            _ => (directory_name, None),
        };
        let mut descriptors = list_complete_sstables(directory)?;
        if directory_name.is_some_and(|name| NON_TABLE_DIRECTORIES.contains(&name)) {
            // From 1.1, a table may have such a name.
            descriptors
                .retain(|descriptor| descriptor.table_name.as_deref().is_none_or(|name| Some(name) == directory_name));
        }
        let mut add_table = |table: &str, descriptor: Option<Descriptor>| {
            let files = self.tables.entry((keyspace.into(), table.into())).or_default();
            files.sstables_by_id.entry(id.clone()).or_default().extend(descriptor);
        };
        if let Some(table) = directory_table {
            add_table(table, None);
        }
        for descriptor in descriptors {
            check_version(&descriptor)?;
            self.newest_version = self.newest_version.as_str().max(descriptor.get_version()).into();
            match descriptor.table_name.as_deref().or(directory_table).map(str::to_owned) {
                Some(table) if table.contains('.') => {} // An index, which is rebuilt.
                Some(table) => add_table(&table, Some(descriptor)),
                None => return Err(Error::unsupported(&descriptor.get_data_path(), "it is in no table's directory")),
            }
        }
        Ok(())
    }

    /// The newest SSTable version, or the empty string if there is no SSTable. Every release
    /// flushes a system table when it starts, so this identifies the release that ran last.
    pub fn get_newest_version(&self) -> &str {
        &self.newest_version
    }

    /// The keyspace and name of each table that has an SSTable, whether or not the schema has the table.
    pub fn list_tables(&self) -> impl Iterator<Item = (&str, &str)> {
        let has_sstables = |files: &TableFiles| files.sstables_by_id.values().any(|sstables| !sstables.is_empty());
        let tables = self.tables.iter().filter(move |(_, files)| has_sstables(files));
        tables.map(|((keyspace, table), _)| (keyspace.as_str(), table.as_str()))
    }

    /// Every complete SSTable that is not of an index, whether or not the schema has its table.
    pub fn list_sstables(&self) -> impl Iterator<Item = (&str, &Descriptor)> {
        self.tables.iter().flat_map(|((keyspace, _), files)| {
            files.sstables_by_id.values().flatten().map(move |descriptor| (keyspace.as_str(), descriptor))
        })
    }

    /// Returns the SSTables that hold the data of `table`, oldest first.
    pub fn find_live_sstables(&self, table: &TableSchema) -> Result<Vec<LiveSsTable>> {
        let table_key = (table.definition.keyspace.clone(), table.definition.name.clone());
        let Some(TableFiles { sstables_by_id }) = self.tables.get(&table_key) else { return Ok(Vec::new()) };
        // Cassandra goes on using a directory from before 2.1 if there is one.
        let expected_id = table.id.map(|id| id.simple().to_string()).filter(|_| !sstables_by_id.contains_key(&None));
        let is_current = |id: &Option<String>| *id == expected_id || table.id.is_none();
        let mut sstables = Vec::new();
        let descriptors = sstables_by_id.iter().filter(|(id, _)| is_current(id)).flat_map(|(_, sstables)| sstables);
        let directories: BTreeSet<PathBuf> =
            descriptors.clone().filter_map(|descriptor| descriptor.get_data_path().parent().map(Into::into)).collect();
        let obsolete_paths = list_obsolete_sstables(&Vec::from_iter(directories))?;
        for descriptor in descriptors.filter(|descriptor| !obsolete_paths.contains(&descriptor.get_data_path())) {
            let path = descriptor.get_data_path();
            let size = path.metadata().map_err(Error::io(&path))?.len();
            if size == 0 {
                check_nothing_is_indexed(descriptor)?;
                continue;
            }
            sstables.push(LiveSsTable {
                descriptor: descriptor.clone(),
                statistics: read_statistics(descriptor)?,
                size,
            });
        }
        sstables.sort_by_key(|sstable| sstable.descriptor.generation);
        // Before 2.0 nothing records whether a compaction finished, and only counters are harmed by duplicates.
        if self.get_newest_version() >= "ja" || table.definition.is_counter() {
            remove_compaction_leftovers(&mut sstables, self.unfinished_compactions.get(&table_key));
        }
        Ok(sstables)
    }

    /// Merges a standard table from the SSTables and the commit logs of some nodes, in memory.
    pub fn read_table(replicas: &[(&Self, TableSchema)]) -> Result<SmallTable> {
        let Some((_, first_table)) = replicas.first() else { return Ok(SmallTable::new()) };
        let mut builder = SmallTableBuilder::new(&first_table.definition.comparator, SystemClock.second());
        replicas.iter().try_for_each(|(files, table)| files.add_partitions(&mut builder, table, &files.segments))?;
        Ok(builder.finish())
    }

    /// As [`Self::read_table`], for this node and without the commit log.
    pub fn read_flushed_table(&self, table: &TableSchema) -> Result<SmallTable> {
        let mut builder = SmallTableBuilder::new(&table.definition.comparator, SystemClock.second());
        self.add_partitions(&mut builder, table, &[]).map(|()| builder.finish())
    }

    fn add_partitions(
        &self,
        builder: &mut SmallTableBuilder<'_>,
        table: &TableSchema,
        segments: &[Segment],
    ) -> Result<()> {
        let sstables = self.find_live_sstables(table)?;
        for LiveSsTable { descriptor, .. } in &sstables {
            let mut reader = open_sstable(descriptor, table)?;
            while let Some(header) = reader.read_partition_header()? {
                let atoms = std::iter::from_fn(|| reader.read_atom().transpose()).collect::<Result<_>>()?;
                let result = builder.add_partition(header, atoms);
                result.map_err(|reason| Error::corruption(&descriptor.get_data_path(), reader.get_offset(), reason))?;
            }
        }
        let filters = [ReplayFilter::new(table, &sstables, segments)];
        replay_commit_log(segments, std::slice::from_ref(table), &filters, |update, segment, offset| {
            let result = builder.add_partition(update.header, update.atoms);
            result.map_err(|reason| Error::corruption(&segment.path, offset, reason))
        })
        .map(drop)
    }

    /// 2.0 to 2.2 flush a row to `system.compactions_in_progress` before each compaction, and its deletion after.
    fn read_unfinished_compactions(&self) -> Result<BTreeMap<(String, String), BTreeSet<u64>>> {
        let inputs = Type::Elements([(Vec::from("inputs"), Type::Set(Type::Int32.into()))].into());
        let comparator = Type::Composite(vec![Type::Utf8, inputs]);
        let table = TableSchema::new(ColumnFamilyDef {
            comparator,
            ..ColumnFamilyDef::new("system", "compactions_in_progress")
        });
        let mut compactions = BTreeMap::<_, BTreeSet<u64>>::new();
        for cells in self.read_flushed_table(&table)?.into_values() {
            let (mut table_key, mut generations) = (<(String, String)>::default(), Vec::new());
            for (name, value) in &cells {
                match composite::split(name).collect::<Vec<_>>()[..] {
                    [b"keyspace_name"] => table_key.0 = String::from_utf8_lossy(value).into(),
                    [b"columnfamily_name"] => table_key.1 = String::from_utf8_lossy(value).into(),
                    [b"inputs", generation] => generations.push(u64::from(u32::from_be_bytes(padded(generation)))),
                    _ => {}
                }
            }
            compactions.entry(table_key).or_default().extend(generations);
        }
        Ok(compactions)
    }
}

/// An empty data file is left over from an interrupted write, unless its index shows that it had rows.
fn check_nothing_is_indexed(descriptor: &Descriptor) -> Result<()> {
    match descriptor.find_component("Index.db")? {
        Some(path) if path.metadata().map_err(Error::io(&path))?.len() > 0 => {
            Err(Error::corruption(&descriptor.get_data_path(), 0, "it is empty, but its Index.db is not"))
        }
        _ => Ok(()),
    }
}

/// Removes the outputs of unfinished compactions, and the inputs of finished ones.
fn remove_compaction_leftovers(sstables: &mut Vec<LiveSsTable>, unfinished_inputs: Option<&BTreeSet<u64>>) {
    let generations: BTreeSet<u64> = sstables.iter().map(|sstable| sstable.descriptor.generation).collect();
    let is_unfinished_input = |generation: &u64| {
        generations.contains(generation) && unfinished_inputs.is_some_and(|inputs| inputs.contains(generation))
    };
    let is_partial_output = |ancestors: &[u64]| !ancestors.is_empty() && ancestors.iter().all(is_unfinished_input);
    sstables.retain(|sstable| !is_partial_output(&sstable.statistics.ancestors));
    let compacted: BTreeSet<u64> = sstables.iter().flat_map(|sstable| &sstable.statistics.ancestors).copied().collect();
    sstables.retain(|sstable| !compacted.contains(&sstable.descriptor.generation));
}

/// Lists the SSTables in `directory` that are not temporary, compacted, or part of an unfinished stream.
pub fn list_complete_sstables(directory: &Path) -> Result<Vec<Descriptor>> {
    let paths = list_directory(directory)?;
    let mut obsolete_paths = BTreeSet::new();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "lockfile")) {
        for base_path in std::fs::read_to_string(path).map_err(Error::io(path))?.lines() {
            let base_name = base_path.rsplit(['/', '\\']).next().unwrap_or_default();
            obsolete_paths.insert(directory.join(format!("{base_name}-Data.db")));
        }
    }
    let mut descriptors = Vec::new();
    for path in
        paths.iter().filter(|path| path.to_string_lossy().ends_with("-Data.db") && !obsolete_paths.contains(*path))
    {
        let descriptor = Descriptor::from_path(path)?;
        if !descriptor.is_temporary && descriptor.find_component("Compacted")?.is_none() {
            descriptors.push(descriptor);
        }
    }
    Ok(descriptors)
}

/// A directory that does not exist is empty.
pub fn list_directory(directory: &Path) -> Result<Vec<PathBuf>> {
    match std::fs::read_dir(directory) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => {
            entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).map_err(Error::io(directory))
        }
    }
}

/// Lists the subdirectories whose names a keyspace or a table can have, which excludes `lost+found`.
fn list_subdirectories(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let is_valid_name = |name: &&str| name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
    let attach_name = |path: PathBuf| Some((path.file_name()?.to_str().filter(is_valid_name)?.to_owned(), path));
    Ok(list_directory(directory)?.into_iter().filter(|path| path.is_dir()).filter_map(attach_name).collect())
}
