//! Finds one node's SSTables and commit log under the paths that the user gives for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::cassandra_files::directory::{CassandraDirectories, NodeFiles, list_complete_sstables, list_directory};
use crate::cassandra_files::sstable::Descriptor;
use crate::migration::convert::check_not_running;

/// Reaches `data/KEYSPACE/TABLE/snapshots/NAME` under two more directories. It also ends a cycle of links.
const MAX_DEPTH: usize = 7;
const COMMIT_LOG_DIRECTORY: &str = "commitlog";

#[derive(Debug, Default, clap::Args)]
pub struct FileSelection {
    /// Read the snapshot of this name in each directory, in place of the live files
    #[arg(long, value_name = "NAME", requires = "from_directory")]
    snapshot: Option<String>,
    /// Read the incremental backups in each directory. With --snapshot, those that are newer than it
    #[arg(long, requires = "from_directory")]
    backups: bool,
}

pub struct DiscoveredNode {
    pub files: NodeFiles,
    /// Whether `files` is a whole data directory, and not some of the SSTables of one.
    pub is_data_directory: bool,
    pub has_only_backups: bool,
    pub commit_log_directory: Option<PathBuf>,
    /// The data directories that the SSTables are in, which may have their schema.
    pub enclosing_directories: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Live,
    Snapshot(String),
    Backups,
}

struct FoundSsTable {
    descriptor: Descriptor,
    location: Location,
    keyspace: String,
    table: String,
    /// From the name of the table's directory, from 2.1.
    table_id: Option<String>,
    /// The directory that has the keyspace's directory.
    data_directory: PathBuf,
}

fn get_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl FoundSsTable {
    /// A file name has the keyspace from 1.1 to 2.1, and the table up to 2.1. The directories give the rest.
    fn new(directory: &Path, descriptor: Descriptor) -> Self {
        let (name, parent) = (get_name(directory), get_parent(directory));
        let is_named = |stored_name: &Option<String>, name| stored_name.as_deref() == Some(name);
        let (location, owner) = if get_name(parent) == "snapshots" && !is_named(&descriptor.keyspace_name, "snapshots")
        {
            (Location::Snapshot(name), get_parent(parent))
        } else if name == "backups" && !is_named(&descriptor.table_name, "backups") {
            (Location::Backups, parent)
        } else {
            (Location::Live, directory)
        };
        let owner_name = get_name(owner);
        let (owner_table, table_id) =
            owner_name.split_once('-').map_or((&*owner_name, None), |(name, id)| (name, Some(id)));
        let table = descriptor.table_name.clone().unwrap_or_else(|| owner_table.into());
        let is_table_directory =
            descriptor.table_name.is_none() || descriptor.keyspace_name.is_some() && table == owner_table;
        let keyspace_directory = if is_table_directory { get_parent(owner) } else { owner };
        Self {
            location,
            keyspace: descriptor.keyspace_name.clone().unwrap_or_else(|| get_name(keyspace_directory)),
            table,
            table_id: table_id.filter(|_| is_table_directory).map(Into::into),
            data_directory: get_parent(keyspace_directory).into(),
            descriptor,
        }
    }
}

/// Leaves out the SSTables of indexes, which have a dot in their table's name or before their directory's.
fn find_sstables(directory: &Path, depth: usize, found: &mut Vec<FoundSsTable>) -> Result<()> {
    let sstables =
        list_complete_sstables(directory)?.into_iter().map(|descriptor| FoundSsTable::new(directory, descriptor));
    found.extend(sstables.filter(|sstable| !sstable.table.contains('.')));
    for path in list_directory(directory)? {
        let name = get_name(&path);
        if depth < MAX_DEPTH && !name.starts_with('.') && name != "lost+found" && path.is_dir() {
            find_sstables(&path, depth + 1, found)?;
        }
    }
    Ok(())
}

/// `argument` is a directory, or several that are separated by commas.
fn split_paths(argument: &Path) -> Result<Vec<PathBuf>> {
    let is_separator = |byte: &u8| *byte == b',' && !argument.exists();
    let resolve_path = |path: &Path| {
        ensure!(path.metadata()?.is_dir(), "it is not a directory");
        // Links are kept where that is possible, because the names of the directories matter.
        let has_parent_step = path.components().any(|component| component == std::path::Component::ParentDir);
        Ok(if has_parent_step { path.canonicalize() } else { std::path::absolute(path) }?)
    };
    let paths = argument.as_os_str().as_bytes().split(is_separator).map(|bytes| Path::new(OsStr::from_bytes(bytes)));
    paths.map(|path| resolve_path(path).with_context(|| path.display().to_string())).collect()
}

impl FileSelection {
    /// Without flags it keeps the live files. If there are none, it keeps the only snapshot and the backups.
    fn retain_selected(&self, sstables: &mut Vec<FoundSsTable>) -> Result<()> {
        let get_snapshot_name = |sstable: &FoundSsTable| match &sstable.location {
            Location::Snapshot(name) => Some(name.clone()),
            _ => None,
        };
        let snapshot_names: BTreeSet<_> = sstables.iter().filter_map(get_snapshot_name).collect();
        let listed_names = Vec::from_iter(snapshot_names.iter().map(String::as_str)).join(", ");
        let mut locations = BTreeSet::from_iter(self.backups.then_some(Location::Backups));
        if let Some(expected) = &self.snapshot {
            // 0.7 puts the time before the name.
            let has_time_prefix = |name: &&String| {
                name.split_once('-').is_some_and(|(time, name)| name == expected && time.parse::<u64>().is_ok())
            };
            let name = snapshot_names.get(expected).or_else(|| snapshot_names.iter().rfind(has_time_prefix));
            let name = name.with_context(|| format!("it has no snapshot {expected}; it has [{listed_names}]"))?;
            locations.insert(Location::Snapshot(name.clone()));
        } else if !self.backups && sstables.iter().any(|sstable| sstable.location == Location::Live) {
            locations.insert(Location::Live);
        } else if !self.backups {
            ensure!(
                snapshot_names.len() <= 1,
                "it has several snapshots; choose one of [{listed_names}] with --snapshot"
            );
            locations.extend(snapshot_names.into_iter().map(Location::Snapshot).chain([Location::Backups]));
        }
        sstables.retain(|sstable| locations.contains(&sstable.location));
        Ok(())
    }
}

/// An older backup was compacted into the snapshot, or truncated. Its counters would count twice.
fn remove_backups_before_snapshot(sstables: &mut Vec<FoundSsTable>) {
    let mut last_generations = BTreeMap::<_, u64>::new();
    for sstable in sstables.iter().filter(|sstable| matches!(sstable.location, Location::Snapshot(_))) {
        let generation = last_generations.entry((sstable.keyspace.clone(), sstable.table.clone())).or_default();
        *generation = sstable.descriptor.generation.max(*generation);
    }
    sstables.retain(|sstable| {
        let last_generation = last_generations.get(&(sstable.keyspace.clone(), sstable.table.clone()));
        sstable.location != Location::Backups || Some(&sstable.descriptor.generation) > last_generation
    });
}

/// Keeps one of several copies of an SSTable. Fails if the SSTables cannot all be one node's.
fn remove_copies(sstables: Vec<FoundSsTable>) -> Result<Vec<FoundSsTable>> {
    let (mut by_generation, mut table_ids) = (BTreeMap::<_, FoundSsTable>::new(), BTreeMap::new());
    for sstable in sstables {
        let (name, path) = (format!("{}.{}", sstable.keyspace, sstable.table), sstable.descriptor.get_data_path());
        if let Some(id) = &sstable.table_id
            && let Some(other_id) = table_ids.insert(name.clone(), id.clone()).filter(|other_id| other_id != id)
        {
            bail!("it has two tables named {name}, with the IDs {id} and {other_id}; give the directory of one");
        }
        if let Some(other) = by_generation.insert((name, sstable.descriptor.generation), sstable) {
            let other_path = other.descriptor.get_data_path();
            ensure!(
                path.metadata()?.len() == other_path.metadata()?.len(),
                "{} and {} differ and have the same generation; give each node's directory as its own argument",
                path.display(),
                other_path.display()
            );
        }
    }
    Ok(by_generation.into_values().collect())
}

fn has_commit_log(directory: &Path) -> bool {
    list_directory(directory).is_ok_and(|paths| paths.iter().any(|path| get_name(path).starts_with("CommitLog-")))
}

pub fn discover_node(argument: &Path, selection: &FileSelection) -> Result<DiscoveredNode> {
    let (paths, mut sstables) = (split_paths(argument)?, Vec::new());
    paths.iter().try_for_each(|path| find_sstables(path, 0, &mut sstables))?;
    selection.retain_selected(&mut sstables)?;
    ensure!(!sstables.is_empty(), "it has no SSTables");

    let data_directories =
        Vec::from_iter(BTreeSet::from_iter(sstables.iter().map(|sstable| sstable.data_directory.clone())));
    let get_default_log = |directory: &PathBuf| get_parent(directory).join(COMMIT_LOG_DIRECTORY);
    for path in &paths {
        let inner: Vec<_> = data_directories.iter().filter(|directory| directory.starts_with(path)).collect();
        if let [first, .., last] = inner[..] {
            ensure!(
                get_default_log(first).is_dir() && inner.iter().all(|other| other.parent() == first.parent()),
                "it has several data directories, such as {} and {}. Give each node as its own argument, and join \
                 the directories of one node with commas",
                first.display(),
                last.display()
            );
        }
    }
    let default_logs = data_directories.iter().map(get_default_log);
    let commit_log_directory = paths.iter().cloned().chain(default_logs).find(|path| has_commit_log(path));
    let directories = CassandraDirectories {
        data_directories,
        commit_log_directory: commit_log_directory.clone().unwrap_or_default(),
    };
    let is_live = sstables.iter().all(|sstable| sstable.location == Location::Live);
    let has_system_keyspace = |directory: &PathBuf| directory.join("system").is_dir();
    let is_in_node = directories.data_directories.iter().any(has_system_keyspace);
    if is_live && is_in_node {
        check_not_running(&directories)
            .context("to import from a running node, take a snapshot and pass --snapshot")?;
    }
    let is_given = |directory: &PathBuf| paths.iter().any(|path| directory.starts_with(path));
    if is_live && is_in_node && directories.data_directories.iter().all(is_given) {
        if commit_log_directory.is_none() {
            log::warn!(
                "{}: no commit log is found, so writes that were not flushed are missing. If there is one, add its \
                 directory after a comma",
                argument.display()
            );
        }
        let files = directories.scan()?;
        return Ok(DiscoveredNode {
            files,
            is_data_directory: true,
            has_only_backups: false,
            commit_log_directory,
            enclosing_directories: Vec::new(),
        });
    }
    if is_live && is_in_node {
        log::warn!(
            "{}: the commit log is not read for a part of a data directory. To include it, give the data directory and --only",
            argument.display()
        );
    }
    let has_only_backups = sstables.iter().all(|sstable| sstable.location == Location::Backups);
    remove_backups_before_snapshot(&mut sstables);
    let named_sstables =
        remove_copies(sstables)?.into_iter().map(|found| (found.keyspace, found.table, found.descriptor));
    Ok(DiscoveredNode {
        files: NodeFiles::from_sstables(named_sstables.collect())?,
        is_data_directory: false,
        has_only_backups,
        commit_log_directory: None,
        enclosing_directories: if is_in_node { directories.data_directories } else { Vec::new() },
    })
}
