//! Converts the files of a stopped Cassandra node into an ilion data directory.
//!
//! Each table is merged from its SSTables and the commit log into one SSTable of ilion's, which is
//! verified and then committed. So a conversion that was killed resumes at the first missing table.
//! Cassandra's files are only read.

mod encoder;
mod indexes;
mod merge;
mod open_files;
mod pipeline;
mod preconditions;
mod progress;
mod reconcile;
mod record;
mod replicas;
mod running;
mod sorter;
mod spill;
mod sstable_source;
mod state;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use self::preconditions::{check_preconditions, choose_partitioner};
pub(crate) use self::replicas::{Replica, ReplicaMerger};
pub(crate) use self::running::check_not_running;
use self::running::check_storage_port;
use self::state::{ConversionState, SourceFile, list_source_files};
use self::tables::{PendingTable, check_free_space, convert_tables};
use super::users::convert_users;
use crate::cassandra_files::directory::{CassandraDirectories, NodeFiles};
use crate::cassandra_files::node::{self, Node, UnsupportedDefinition};
use crate::db::{Config, Db, check_family_definition};
use crate::model::partitioner::Partitioner;
use crate::store::lsm::fs::{Directory, Disk};
use crate::store::lsm::{EmbeddedStore, LsmOptions, SyncMode, check_unused, is_store};

/// Index scans read each block once.
const CACHE_BYTES: usize = 8 << 20;
const MEMTABLE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct ConversionOptions {
    /// `None` if the configuration names no directory that has Cassandra's files.
    pub source: Option<CassandraDirectories>,
    /// That of the configuration.
    pub storage_port: Option<u16>,
    pub output_directory: PathBuf,
    /// That of the configuration. Most releases store their own.
    pub partitioner: Option<Partitioner>,
    /// That of the configuration.
    pub cluster_name: String,
    /// Whether logins are checked against the converted users.
    pub uses_accounts: bool,
    pub allows_partial_ring: bool,
}

/// Returns once `output_directory` is fit to be served: it converts `source`, resumes doing so, or
/// checks that a finished conversion is still current. It leaves alone a store that no conversion made.
pub fn convert_directory(options: &ConversionOptions) -> Result<()> {
    let output = Directory::new(Arc::new(Disk), &options.output_directory);
    let state = ConversionState::read(&output)?;
    let Some(source) = &options.source else {
        ensure!(
            state.is_none_or(|state| state.is_complete),
            "{} holds an unfinished conversion; give --config with Cassandra's cassandra.yaml to resume it",
            output.path().display()
        );
        return Ok(());
    };
    if state.is_none() && is_store(&output) {
        return Ok(());
    }
    check_not_running(source)?;
    // After the conversion another program may have the port, and any write of Cassandra's shows in its files.
    if !state.as_ref().is_some_and(|state| state.is_complete) {
        options.storage_port.map_or(Ok(()), check_storage_port)?;
    }
    let files = source.scan()?;
    let source_files = list_source_files(&files)?;
    match state {
        Some(state) if state.is_complete => check_no_newer_file(&state, &source_files, &output),
        _ => convert_node(options, source, &files, source_files, &output)
            .context("cannot convert Cassandra's files, which are unchanged"),
    }
}

/// Returns the data centre of the node that `directory` was converted from, which its keyspaces' replication names.
pub fn read_converted_datacenter(directory: &Directory) -> Result<Option<String>> {
    Ok(ConversionState::read(directory)?.and_then(|state| state.datacenter))
}

fn check_no_newer_file(state: &ConversionState, source_files: &BTreeSet<SourceFile>, output: &Directory) -> Result<()> {
    if let Some(SourceFile { name, .. }) = source_files.difference(&state.source_files).next() {
        bail!(
            "Cassandra wrote {name} after its files were converted, so each of the two may have writes that the \
             other lacks. To keep ilion's data, move Cassandra's files away. To convert them again, move {} away",
            output.path().display()
        );
    }
    Ok(())
}

fn convert_node(
    options: &ConversionOptions,
    source: &CassandraDirectories,
    files: &NodeFiles,
    source_files: BTreeSet<SourceFile>,
    output: &Directory,
) -> Result<()> {
    let start_time = Instant::now();
    let mut node = node::read_node(files)?;
    add_invalid_definitions(&mut node);
    check_preconditions(options, files, &node)?;
    let partitioner = choose_partitioner(options, files, &node)?;
    let tables = node.tables.iter().map(|table| PendingTable::new(files, table)).collect::<Result<Vec<_>>>()?;
    node.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    log_unused_sstables(files, &node)?;

    output.make()?;
    if ConversionState::read(output)?.is_none() {
        check_unused(output, &output.list()?)?;
        check_free_space(&tables, output)?;
        // Before the manifest, so that no later start takes the directory for a finished store.
        ConversionState::default().write(output)?;
    }
    let store_options = LsmOptions {
        cache_bytes: CACHE_BYTES,
        memtable_bytes: MEMTABLE_BYTES,
        sync: SyncMode::Periodic,
        ..LsmOptions::default()
    };
    let store = EmbeddedStore::open(output.clone(), store_options)?;
    // Another process may have advanced the conversion before this one got the directory's lock.
    let mut state = ConversionState::read(output)?.unwrap_or_default();
    if state.is_complete {
        return Ok(store.get_lsm().close()?);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?;
    let config = Config { partitioner: Some(partitioner), ..Config::default() };
    let db = runtime.block_on(Db::open(store.into(), config))?;
    if state.source_files == source_files {
        log::info!("resuming the conversion of Cassandra's files into {}", output.path().display());
    } else {
        log::info!("converting Cassandra's files into {}", output.path().display());
        ConversionState::default().write(output)?;
        let families: Vec<_> = node.tables.iter().map(|table| table.definition.clone()).collect();
        runtime.block_on(db.replace_catalog(&node.keyspaces, &families, &convert_users(&node.users)))?;
        state.source_files = source_files;
        state.write(output)?;
    }

    convert_tables(&db, &runtime, files, &tables, output)?;
    check_not_running(source)?;
    ensure!(
        list_source_files(&source.scan()?)? == state.source_files,
        "they changed during the conversion; stop Cassandra, and start ilion again"
    );
    ConversionState { is_complete: true, datacenter: node.ring.datacenter.clone(), ..state }.write(output)?;
    db.close()?;
    log::info!("converted and verified {} tables in {:.1} s", node.tables.len(), start_time.elapsed().as_secs_f64());
    Ok(())
}

/// Adds the tables that the database would reject to `node.unsupported`.
fn add_invalid_definitions(node: &mut Node) {
    for definition in node.tables.iter().map(|table| &table.definition) {
        if let Err(error) = check_family_definition(definition) {
            node.unsupported.push(UnsupportedDefinition::for_table(definition, vec![error.to_string()]));
        }
    }
}

/// Names the SSTables of dropped tables and interrupted compactions, which Cassandra would not load either.
pub(crate) fn log_unused_sstables(files: &NodeFiles, node: &Node) -> Result<()> {
    let mut used_paths = BTreeSet::new();
    for table in &node.tables {
        used_paths.extend(files.find_live_sstables(table)?.iter().map(|sstable| sstable.descriptor.get_data_path()));
    }
    // The tables that cannot be represented are reported by their names.
    let is_reported = |keyspace| node.unsupported.iter().any(|definition| definition.keyspace == keyspace);
    for (keyspace, descriptor) in files.list_sstables() {
        let path = descriptor.get_data_path();
        if !node::SYSTEM_KEYSPACES.contains(&keyspace) && !used_paths.contains(&path) && !is_reported(keyspace) {
            log::warn!("{} is not converted: it is left over from a dropped table or a compaction", path.display());
        }
    }
    Ok(())
}
