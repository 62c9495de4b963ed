//! Opens a data directory: checks that it is ours, replays the log, and sweeps up after a crash.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::batch::LogRecord;
use super::cf_store::ColumnFamilyStore;
use super::files::Files;
use super::format::{self, Kind};
use super::fs::{Directory, LockMode};
use super::lock::{self, DirectoryLock};
use super::log::{self, Log, Replay};
use super::manifest::{self, Manifest};
use super::reserve::Reserve;
use super::{Engine, LsmOptions};
use crate::store::{Result, StoreError};

/// The conversion of Cassandra's files keeps its state in this file, which it creates before the manifest.
pub const CONVERSION_FILE_NAME: &str = "CONVERSION";
pub const CONVERSION_TEMPORARY_NAME: &str = "CONVERSION.new";

/// The numbered files in a directory.
pub(super) struct Listing {
    pub segments: Vec<u64>,
    pub sstables: Vec<u64>,
}

impl Listing {
    pub fn from_names(names: &[String]) -> Self {
        let numbers = |kind| {
            let found = names.iter().filter_map(|name| format::parse_name(name)).filter(|file| file.0 == kind);
            let mut numbers: Vec<u64> = found.map(|file| file.1).collect();
            numbers.sort_unstable();
            numbers
        };
        Self { segments: numbers(Kind::Log), sstables: numbers(Kind::SsTable) }
    }
}

pub(super) struct Recovered {
    pub cf_stores: BTreeMap<u64, Arc<ColumnFamilyStore>>,
    pub last_timestamp: i64,
}

impl Replay for Recovered {
    fn record(&mut self, record: LogRecord<'_>) -> Result<()> {
        self.last_timestamp = self.last_timestamp.max(record.last_timestamp);
        for (cf_store, row, mutation) in record.changes {
            // A column family store that the manifest lacks has been dropped or truncated.
            if let Some(cf_store) = self.cf_stores.get(&cf_store) {
                cf_store.insert(row, mutation.encoded_row, mutation.stats)?;
            }
        }
        Ok(())
    }

    fn report_corruption(&mut self, error: StoreError) -> Result<()> {
        Err(error)
    }
}

/// Nothing is changed until the manifest, the SSTables' indexes and the log have all been read.
/// On a full disk, it returns an engine that has the log's contents in memory and writes suspended.
pub(super) fn recover(directory: Directory, options: LsmOptions) -> Result<Engine> {
    let lock = DirectoryLock::acquire(&directory, LockMode::Exclusive)?;
    let names = directory.list()?;
    let manifest = if names.iter().any(|name| name == manifest::NAME) {
        Manifest::read(&directory)?
    } else {
        check_unused(&directory, &names)?;
        lock.ensure_file_locked()?;
        // First of all, so that a directory with data and no manifest is known to have lost it.
        let manifest = Manifest::default();
        manifest.write(&directory)?;
        manifest
    };
    let present = Listing::from_names(&names);
    let next_number = manifest.next_number.max(present.sstables.last().map_or(1, |last| last.saturating_add(1)));
    let files = Files::new(directory, options.cache_bytes, options.max_open_sstables, next_number);

    let mut recovered = Recovered { cf_stores: BTreeMap::new(), last_timestamp: manifest.last_timestamp };
    for (&id, sstables) in &manifest.cf_stores {
        let sstables = sstables.iter().map(|&sstable| files.open_sstable(sstable)).collect::<Result<_>>()?;
        recovered.cf_stores.insert(id, ColumnFamilyStore::new(id, sstables));
    }
    if let Some(first) = manifest.first_segment {
        log::replay(&files.directory, first, &present.segments, &mut recovered)?;
    }
    let Recovered { cf_stores, last_timestamp } = recovered;

    // If there is no space even for an empty file, `resume_writes` tries again.
    ignore_out_of_space(lock.ensure_file_locked())?;
    delete_orphans(&files, &manifest, &names)?;

    let engine = Engine {
        log: Log::new(&files.directory, options.sync),
        reserve: Reserve::new(files.directory.clone(), options.memtable_bytes),
        memtable_start_second: options.clock.second().into(),
        flush_count: 0.into(),
        options,
        files,
        lock,
        cf_stores: cf_stores.into(),
        manifest: manifest.into(),
        pending_compactions: Default::default(),
        last_timestamp: last_timestamp.into(),
        memtable_bytes: 0.into(),
        log_bytes: 0.into(),
        flushing: ().into(),
        flush_work: Default::default(),
        compaction_work: Default::default(),
        claims: 0.into(),
        released: Default::default(),
        stopping: false.into(),
    };
    // What was replayed may never have been synced, so this writes it out afresh.
    ignore_out_of_space(engine.resume_writes())?;
    engine.compaction_work.raise();
    Ok(engine)
}

fn ignore_out_of_space(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.is_out_of_space() { Ok(()) } else { Err(error) })
}

/// Deletes the files among `names` that `manifest` does not need, to free their space for recovery.
fn delete_orphans(files: &Files, manifest: &Manifest, names: &[String]) -> Result<()> {
    // After a kill, the manifest's rename may not be durable, and the previous one needs other files.
    files.directory.sync()?;
    let present = Listing::from_names(names);
    files.discard_unlisted(present.sstables, manifest);
    let is_flushed = |segment: &u64| manifest.first_segment.is_none_or(|first| *segment < first);
    present.segments.into_iter().filter(is_flushed).for_each(|old| files.directory.discard(&format::log_name(old)));
    // Without a catalog the manifest may be new, and then its write has renamed this file.
    if manifest.catalog.is_some() && names.iter().any(|name| name == manifest::TEMPORARY_NAME) {
        files.directory.discard(manifest::TEMPORARY_NAME);
    }
    Ok(())
}

/// Refuses to start a store among files that are not its own.
pub fn check_unused(directory: &Directory, names: &[String]) -> Result<()> {
    if names.iter().any(|name| format::parse_name(name).is_some()) {
        return Err(directory.corruption_error(manifest::NAME, "the file is missing"));
    }
    let is_harmless = |name: &str| {
        // Scripts make Cassandra's other directories ahead of time, sometimes in here.
        let is_empty_directory = || directory.child(name).list().is_ok_and(|names| names.is_empty());
        name.starts_with('.')
            || ["lost+found", manifest::TEMPORARY_NAME, lock::NAME].contains(&name)
            || [CONVERSION_FILE_NAME, CONVERSION_TEMPORARY_NAME].contains(&name)
            || is_empty_directory()
    };
    match names.iter().find(|name| !is_harmless(name)) {
        None => Ok(()),
        Some(_) if find_cassandra_file(directory).is_some() => {
            Err(directory.reject("it holds Cassandra's own files; ilion converts those into another directory"))
        }
        Some(name) => Err(directory.reject(format_args!("it is not an ilion data directory, and holds {name:?}"))),
    }
}

pub fn is_store(directory: &Directory) -> bool {
    directory.open(manifest::NAME).is_ok()
}

/// An SSTable, commit log or saved cache of Cassandra's, in or below a directory.
pub fn find_cassandra_file(directory: &Directory) -> Option<PathBuf> {
    fn search(directory: &Directory, levels_below: u8) -> Option<PathBuf> {
        let is_cassandras = |name: &&String| {
            name.starts_with("CommitLog-")
                || ["-Data.db", "-KeyCache", "-RowCache"].iter().any(|part| name.contains(part))
        };
        let names = directory.list().ok()?;
        match names.iter().find(is_cassandras) {
            Some(name) => Some(directory.path().join(name)),
            None => names.iter().find_map(|name| search(&directory.child(name), levels_below.checked_sub(1)?)),
        }
    }
    // From Cassandra's top directory, the deepest are in data/KEYSPACE/FAMILY.
    search(directory, 3)
}
