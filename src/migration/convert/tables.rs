//! Loads each table's merged records into the store.

use std::cmp::Reverse;
use std::thread;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::pipeline::{MemoryLimits, Pipeline};
use super::progress::Progress;
use super::reconcile::{ReconcileRules, Reconciler};
use super::record::RecordSource;
use crate::cassandra_files::commit_log::ReplayFilter;
use crate::cassandra_files::directory::{LiveSsTable, NodeFiles};
use crate::cassandra_files::sstable::open_data_file;
use crate::cassandra_files::table::TableSchema;
use crate::db::Db;
use crate::model::clock::{Clock, SystemClock};
use crate::store::LocalAdmin;
use crate::store::lsm::BulkWriter;
use crate::store::lsm::fs::Directory;

/// In the output directory. It exists only during a conversion.
const SPILL_DIRECTORY_NAME: &str = "conversion-temporary";

/// So many tables are merged at a time. Each has the whole of [`MemoryLimits`], and keeps about two cores busy.
const MERGE_THREAD_COUNT: usize = 2;

pub struct PendingTable<'a> {
    schema: &'a TableSchema,
    pub sstables: Vec<LiveSsTable>,
}

impl<'a> PendingTable<'a> {
    pub fn new(files: &NodeFiles, schema: &'a TableSchema) -> Result<Self> {
        Ok(Self { schema, sstables: files.find_live_sstables(schema)? })
    }

    fn get_source_bytes(&self) -> u64 {
        self.sstables.iter().map(|sstable| sstable.size).sum()
    }
}

/// Converts those of `tables` and their indexes that have no SSTable in `db` yet.
pub fn convert_tables(
    db: &Db,
    runtime: &Runtime,
    files: &NodeFiles,
    tables: &[PendingTable<'_>],
    output: &Directory,
) -> Result<()> {
    let (lsm, mut pending_tables) = (db.store().get_lsm().context("the store is not embedded")?, Vec::new());
    for table in tables {
        let family = db.get_family(&table.schema.definition.keyspace, &table.schema.definition.name)?;
        if lsm.get_table_stats(&family.table).sstables == 0 {
            pending_tables.push((table, family));
        }
    }
    // The largest first, so that the threads finish together.
    pending_tables.sort_by_cached_key(|(table, _)| Reverse(table.get_source_bytes()));
    let spill_directory = output.path().join(SPILL_DIRECTORY_NAME);
    let get_context = || spill_directory.display().to_string();
    if spill_directory.exists() {
        std::fs::remove_dir_all(&spill_directory).with_context(get_context)?;
    }
    let sstables: Vec<_> = pending_tables.iter().flat_map(|(table, _)| &table.sstables).collect();
    check_free_space(pending_tables.iter().map(|&(table, _)| table), output)?;
    std::fs::create_dir(&spill_directory).with_context(get_context)?;

    let get_length = |sstable: &&LiveSsTable| Ok(open_data_file(&sstable.descriptor)?.get_remaining_length());
    let progress = &Progress::new(sstables.iter().map(get_length).sum::<Result<u64>>()?);
    let (partitioner, limits) = (db.partitioner, MemoryLimits::default());
    let pipeline = Pipeline { partitioner, spill_directory: &spill_directory, limits, progress };
    let create_filter = |table: &PendingTable<'_>| ReplayFilter::new(table.schema, &table.sstables, &files.segments);
    let (schemas, filters): (Vec<_>, Vec<_>) =
        pending_tables.iter().map(|(table, _)| (table.schema.clone(), create_filter(table))).collect();
    progress.start_step("commit log".into());
    let commit_log_files = pipeline.sort_commit_log(&files.segments, &schemas, &filters)?;

    let queue = Mutex::new(pending_tables.iter().zip(commit_log_files));
    let take_next = || queue.lock().next();
    let load_tables = |progress: Progress| {
        let pipeline = Pipeline { partitioner, spill_directory: &spill_directory, limits, progress: &progress };
        while let Some(((table, family), commit_log_files)) = take_next() {
            let name = format!("{}.{}", family.def.keyspace, family.def.name);
            progress.start_step(name.clone());
            let rules = ReconcileRules::new(&family.def, files.get_newest_version());
            let load_rows = |source: &mut dyn RecordSource| {
                lsm.bulk_load(&family.table, |writer| write_rows(source, rules, writer))
            };
            pipeline
                .merge_table(table.schema, &table.sstables, &commit_log_files, load_rows)
                .context(format!("table {name}"))
                .inspect_err(|_| queue.lock().by_ref().for_each(drop))?;
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let progresses = [(); MERGE_THREAD_COUNT].map(|()| progress.create_sibling());
        let threads = progresses.map(|progress| scope.spawn(|| load_tables(progress)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("a merge thread panicked"))
    })?;
    for PendingTable { schema, .. } in tables {
        let family = db.get_family(&schema.definition.keyspace, &schema.definition.name)?;
        let index_tables: Vec<_> =
            family.list_index_tables().filter(|table| lsm.get_table_stats(table).sstables == 0).collect();
        if index_tables.is_empty() {
            continue;
        }
        progress.start_step(format!("indexes of {}.{}", family.def.keyspace, family.def.name));
        let rules = ReconcileRules::new(&family.def, files.get_newest_version());
        let sorted_files = pipeline.sort_index_entries(db, runtime, &family, &index_tables, SystemClock.second())?;
        for (index_table, sorted_files) in index_tables.into_iter().zip(sorted_files) {
            pipeline.merge_table(schema, &[], &sorted_files, |source| {
                lsm.bulk_load(index_table, |writer| write_rows(source, rules, writer))
            })?;
        }
    }
    std::fs::remove_dir(&spill_directory).with_context(get_context)
}

fn write_rows(source: &mut dyn RecordSource, rules: ReconcileRules, writer: &mut BulkWriter) -> Result<()> {
    let mut reconciler = Reconciler::new(rules);
    while let Some(decorated_key) = source.read_row()? {
        writer.start_row(&decorated_key);
        reconciler.reconcile_row(
            source,
            #[inline(always)]
            |name, cell, deletion| Ok(writer.push_entry(name, cell, deletion)?),
        )?;
    }
    Ok(())
}

/// The converted data is taken to be as large as the SSTables of `tables`. If it is larger
/// and fills the disk, the conversion fails at that point and can be resumed.
pub fn check_free_space<'a>(tables: impl IntoIterator<Item = &'a PendingTable<'a>>, output: &Directory) -> Result<()> {
    let source_bytes: u64 = tables.into_iter().map(PendingTable::get_source_bytes).sum();
    let free_bytes = output.get_free_bytes()?;
    ensure!(
        free_bytes >= source_bytes,
        "the conversion needs about {}, but {} has {} free; free some space, or give --data-dir on another disk",
        ByteSize::b(source_bytes),
        output.path().display(),
        ByteSize::b(free_bytes)
    );
    Ok(())
}
