//! Merges the files of several nodes into one stream of cells, for an import.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use tempfile::TempDir;

use super::merge::MergedSource;
use super::pipeline::{MemoryLimits, Pipeline};
use super::progress::Progress;
use super::reconcile::{ReconcileRules, Reconciler};
use super::record::{Content, Record, RecordSource};
use super::spill::SpillFile;
use super::sstable_source::UnsortedNames;
use crate::cassandra_files::commit_log::ReplayFilter;
use crate::cassandra_files::directory::{LiveSsTable, NodeFiles};
use crate::cassandra_files::sstable::{open_data_file, open_sstable};
use crate::cassandra_files::table::TableSchema;
use crate::db::{EntryDecoder, ExactEntry};
use crate::migration::chunk::{Chunk, Chunker, full_name};
use crate::migration::import_source::{ImportSource, Part};
use crate::migration::wire::convert_to_cell;
use crate::model::clock::{Clock, SystemClock};
use crate::model::ordered::SmallBytes;
use crate::model::partitioner::Partitioner;
use crate::model::schema::ColumnFamilyDef;

/// So many keys are in order under the wrong partitioner only if it orders all keys alike.
const PARTITIONER_SAMPLE_KEY_COUNT: usize = 32;

pub struct Replica {
    /// For messages.
    pub name: String,
    pub files: NodeFiles,
    pub tables: Vec<TableSchema>,
    /// Whether it is a whole data directory, which has all of its node's increments.
    pub is_data_directory: bool,
}

/// One replica's part of a table.
struct TableReplica {
    replica_index: u16,
    schema: TableSchema,
    sstables: Vec<LiveSsTable>,
    commit_log_files: Vec<SpillFile>,
}

pub struct ReplicaMerger {
    replicas: Vec<Replica>,
    /// By the tables' full names.
    tables: BTreeMap<String, Vec<TableReplica>>,
    /// The tables whose SSTables need an external sort.
    unsorted_names: BTreeSet<String>,
    partitioner: Partitioner,
    spill_directory: TempDir,
    /// Fixed, so that every pass takes the same cells as expired.
    now: i64,
}

/// Marks each cell with the replica that it comes from.
struct ReplicaSource<'a> {
    source: MergedSource<'a>,
    replica_index: u16,
}

impl RecordSource for ReplicaSource<'_> {
    fn read_row(&mut self) -> Result<Option<SmallBytes>> {
        self.source.read_row()
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let mut record = self.source.read_record()?;
        if let Some(Record { content: Content::Cell(cell), .. }) = &mut record {
            cell.replica_index = self.replica_index;
        }
        Ok(record)
    }
}

impl ReplicaMerger {
    /// Sorts the commit logs, and reads all of `families` once, so that a corrupt file is found before any write.
    /// Without `partitioner`, it takes the one that orders the keys as the SSTables do.
    pub fn open(
        mut replicas: Vec<Replica>,
        partitioner: Option<Partitioner>,
        families: &[Arc<ColumnFamilyDef>],
    ) -> Result<Self> {
        let mut tables_by_replica = Vec::new();
        for (index, Replica { files, tables, .. }) in replicas.iter_mut().enumerate() {
            let replica_index = index.try_into().context("too many directories are given")?;
            let find_sstables = |schema: TableSchema| {
                Ok(TableReplica {
                    replica_index,
                    sstables: files.find_live_sstables(&schema)?,
                    schema,
                    commit_log_files: Vec::new(),
                })
            };
            tables_by_replica.push(tables.iter().cloned().map(find_sstables).collect::<Result<Vec<_>>>()?);
        }
        let all_tables = || tables_by_replica.iter().flatten();
        let partitioner = partitioner.map_or_else(|| infer_partitioner(&mut all_tables()), Ok)?;
        let get_length = |sstable: &LiveSsTable| Ok(open_data_file(&sstable.descriptor)?.get_remaining_length());
        let progress =
            &Progress::new(all_tables().flat_map(|table| &table.sstables).map(get_length).sum::<Result<u64>>()?);
        let spill_directory = tempfile::Builder::new().prefix("ilion-import-").tempdir()?;
        let (tables, unsorted_names, now) = (BTreeMap::new(), BTreeSet::new(), SystemClock.second());
        let mut merger = Self { replicas, tables, unsorted_names, partitioner, spill_directory, now };

        progress.start_step("commit log".into());
        for (Replica { files, tables: schemas, .. }, tables) in merger.replicas.iter().zip(tables_by_replica) {
            let create_filter =
                |table: &TableReplica| ReplayFilter::new(&table.schema, &table.sstables, &files.segments);
            let filters: Vec<_> = tables.iter().map(create_filter).collect();
            let sorted_files = merger.create_pipeline(progress).sort_commit_log(&files.segments, schemas, &filters)?;
            for (table, commit_log_files) in tables.into_iter().zip(sorted_files) {
                let parts = merger.tables.entry(full_name(&table.schema.definition)).or_default();
                parts.push(TableReplica { commit_log_files, ..table });
            }
        }
        for family in families {
            merger.check_table(family, progress).with_context(|| format!("table {}", full_name(family)))?;
        }
        Ok(merger)
    }

    /// Changes with the names and sizes of the files, so that an import resumes only on the same ones.
    pub fn compute_fingerprint(&self) -> Result<u32> {
        let sstables = self.tables.values().flatten().flat_map(|table| &table.sstables);
        let segments = self.replicas.iter().flat_map(|replica| &replica.files.segments);
        let mut hasher = crc32fast::Hasher::new();
        for path in sstables
            .map(|sstable| sstable.descriptor.get_data_path())
            .chain(segments.map(|segment| segment.path.to_path_buf()))
        {
            hasher.update(path.as_os_str().as_encoded_bytes());
            hasher.update(&path.metadata()?.len().to_be_bytes());
        }
        Ok(hasher.finalize())
    }

    fn create_pipeline<'a>(&'a self, progress: &'a Progress) -> Pipeline<'a> {
        let mut limits = MemoryLimits::default();
        limits.max_merge_sources = (limits.max_merge_sources / self.replicas.len()).max(2);
        Pipeline { partitioner: self.partitioner, spill_directory: self.spill_directory.path(), limits, progress }
    }

    fn check_table(&mut self, family: &ColumnFamilyDef, progress: &Progress) -> Result<()> {
        progress.start_step(format!("checking {}", full_name(family)));
        let start_position = progress.get_position();
        let result = self.merge_table(family, progress, &mut |_, reconciler, source| {
            reconciler.reconcile_row(source, |_, _, _| Ok(()))
        });
        match result {
            Err(error) if error.is::<UnsortedNames>() && self.unsorted_names.insert(full_name(family)) => {
                progress.rewind_to(start_position);
                self.check_table(family, progress)
            }
            result => self.check_split_counters(&result?.split_replicas),
        }
    }

    /// Two parts of one node's files would have to be summed, and two copies of them must not be. Only against
    /// a whole data directory is the other one known to be a copy.
    fn check_split_counters(&self, replica_pairs: &BTreeSet<[u16; 2]>) -> Result<()> {
        for [first, second] in replica_pairs.iter().map(|pair| pair.map(|index| &self.replicas[usize::from(index)])) {
            if first.is_data_directory == second.is_data_directory {
                bail!(
                    "{} and {} have different increments of the same node. If they are parts of that node's files, join \
                     them with a comma. If they are copies from different times, give only the newer one",
                    first.name,
                    second.name
                );
            }
        }
        Ok(())
    }

    /// Calls `read_row` with each decorated key. It must read all of the row's records.
    fn merge_table(
        &self,
        family: &ColumnFamilyDef,
        progress: &Progress,
        read_row: &mut RowReader<'_>,
    ) -> Result<Reconciler> {
        let (pipeline, name) = (self.create_pipeline(progress), full_name(family));
        let (tables, needs_sort) =
            (self.tables.get(&name).map_or(&[][..], Vec::as_slice), self.unsorted_names.contains(&name));
        let (mut inputs, mut sources) = (Vec::new(), Vec::<Box<dyn RecordSource>>::new());
        for table in tables {
            inputs.push(pipeline.prepare_inputs(
                &table.schema,
                &table.sstables,
                &table.commit_log_files,
                needs_sort,
            )?);
        }
        for (table, inputs) in tables.iter().zip(&inputs) {
            let (source, replica_index) = (pipeline.open_inputs(&table.schema, inputs)?, table.replica_index);
            sources.push(Box::new(ReplicaSource { source, replica_index }));
        }
        let newest_version = self.replicas.iter().map(|replica| replica.files.get_newest_version()).max();
        let mut reconciler = Reconciler::new(ReconcileRules::new(family, newest_version.unwrap_or_default()));
        let mut source = MergedSource::new(sources);
        while let Some(decorated_key) = source.read_row()? {
            read_row(&decorated_key, &mut reconciler, &mut source)?;
        }
        Ok(reconciler)
    }

    /// It resumes at the start of the row of `part.from`.
    fn read_part(&self, Part { family, from }: &Part, mut out: Chunker<'_>) -> Result<()> {
        let start_key = from.as_ref().map_or_else(SmallBytes::new, |from| self.partitioner.decorated_key(&from.key));
        let (mut decoder, mut cells) = (EntryDecoder::new(family, self.now), Vec::new());
        let copy_entry = |entry: ExactEntry<'_>| convert_to_cell(entry, Bytes::copy_from_slice);
        self.merge_table(family, &Progress::create_silent(), &mut |decorated_key, reconciler, source| {
            if *decorated_key < start_key[..] {
                return reconciler.reconcile_row(source, |_, _, _| Ok(()));
            }
            let key = Bytes::copy_from_slice(self.partitioner.key_of(decorated_key));
            reconciler.reconcile_row(source, |name, cell, range_stamp| {
                decoder.decode_entry(name, cell, range_stamp, &mut |entry| cells.push(copy_entry(entry)));
                cells.drain(..).try_for_each(|cell| out.push(&key, cell))
            })?;
            decoder.close_range(None, &mut |entry| cells.push(copy_entry(entry)));
            cells.drain(..).try_for_each(|cell| out.push(&key, cell))
        })?;
        out.finish()
    }
}

type RowReader<'a> = dyn FnMut(&[u8], &mut Reconciler, &mut dyn RecordSource) -> Result<()> + 'a;

impl ImportSource for ReplicaMerger {
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> Result<()> {
        parts.iter().try_for_each(|part| {
            let result = self.read_part(part, Chunker::new(&part.family, out));
            result.with_context(|| format!("table {}", full_name(&part.family)))
        })
    }
}

fn infer_partitioner(tables: &mut dyn Iterator<Item = &TableReplica>) -> Result<Partitioner> {
    let mut candidates = Vec::from(Partitioner::ALL);
    for table in tables {
        for LiveSsTable { descriptor, .. } in &table.sstables {
            let mut reader = open_sstable(descriptor, &table.schema)?;
            let headers = std::iter::from_fn(|| reader.read_partition_header().transpose());
            let headers = headers.take(PARTITIONER_SAMPLE_KEY_COUNT).collect::<Result<Vec<_>, _>>()?;
            candidates.retain(|partitioner| headers.is_sorted_by_key(|header| partitioner.decorated_key(&header.key)));
            if candidates.is_empty() {
                bail!(
                    "no partitioner orders the keys as {} and the other SSTables do",
                    descriptor.get_data_path().display()
                );
            }
        }
    }
    Ok(candidates[0])
}
