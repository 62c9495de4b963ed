//! Merges a table's SSTables and commit log entries into one sorted source, in bounded memory.

use std::path::Path;

use anyhow::Result;

use super::encoder::{AtomEncoder, EncodedAtom};
use super::merge::MergedSource;
use super::progress::Progress;
use super::record::RecordSource;
use super::sorter::Sorter;
use super::spill::SpillFile;
use super::sstable_source::{SsTableSource, UnsortedNames};
use crate::cassandra_files;
use crate::cassandra_files::commit_log::{ReplayFilter, Segment, replay_commit_log};
use crate::cassandra_files::directory::LiveSsTable;
use crate::cassandra_files::table::TableSchema;
use crate::model::ordered::ByteRange;
use crate::model::partitioner::Partitioner;

#[derive(Debug, Clone, Copy)]
pub struct MemoryLimits {
    pub sort_buffer_bytes: usize,
    /// Each source of a merge holds up to two open files, a thread and about 400 KiB of buffers. At least 2.
    pub max_merge_sources: usize,
}

impl Default for MemoryLimits {
    fn default() -> Self {
        Self { sort_buffer_bytes: 48 << 20, max_merge_sources: 128 }
    }
}

pub struct Pipeline<'a> {
    pub partitioner: Partitioner,
    pub spill_directory: &'a Path,
    pub limits: MemoryLimits,
    pub progress: &'a Progress,
}

pub enum MergeInput<'a> {
    SsTable(&'a LiveSsTable),
    Borrowed(&'a SpillFile),
    Owned(SpillFile),
}

impl Pipeline<'_> {
    /// Reads the commit log once, and returns the unflushed records of each of `tables`.
    pub fn sort_commit_log(
        &self,
        segments: &[Segment],
        tables: &[TableSchema],
        filters: &[ReplayFilter],
    ) -> Result<Vec<Vec<SpillFile>>> {
        let mut sorter = Sorter::new(self.spill_directory, tables.len(), self.limits.sort_buffer_bytes);
        let torn_tail = replay_commit_log::<anyhow::Error>(segments, tables, filters, |update, segment, offset| {
            let decorated_key = self.partitioner.decorated_key(&update.header.key);
            let mut encoder = AtomEncoder::new(&tables[update.table_index]);
            let row_deletion =
                update.header.deletion.map(|time| Ok(Some(EncodedAtom::Deletion(ByteRange::all(), time))));
            for atom in row_deletion.into_iter().chain(update.atoms.into_iter().map(|atom| encoder.encode_atom(atom))) {
                let atom =
                    atom.map_err(|error| cassandra_files::Error::corruption(&segment.path, offset, error.to_string()))?;
                for record in atom.into_iter().flat_map(EncodedAtom::into_records).flatten() {
                    sorter.push(update.table_index, &decorated_key, record)?;
                }
            }
            Ok(())
        })?;
        if let Some(error) = torn_tail {
            log::warn!("{error}; no valid entry follows, so this is taken as a write that a crash interrupted");
        }
        sorter.finish()
    }

    /// Calls `consume` with all records of `table`. If an SSTable's names turn out to be unsorted,
    /// that call fails, and a second one gets the records after an external sort.
    pub fn merge_table(
        &self,
        table: &TableSchema,
        sstables: &[LiveSsTable],
        commit_log_files: &[SpillFile],
        mut consume: impl FnMut(&mut dyn RecordSource) -> Result<()>,
    ) -> Result<()> {
        let mut merge_inputs = |needs_sort| {
            let inputs = self.prepare_inputs(table, sstables, commit_log_files, needs_sort)?;
            consume(&mut self.open_inputs(table, &inputs)?)
        };
        let start_position = self.progress.get_position();
        match merge_inputs(false) {
            Err(error) if error.is::<UnsortedNames>() => {
                log::info!("{error:#}; sorting the table");
                self.progress.rewind_to(start_position);
                merge_inputs(true)
            }
            result => result,
        }
    }

    /// Returns few enough inputs for one merge. Without `needs_sort`, reading them can fail with [`UnsortedNames`].
    pub fn prepare_inputs<'a>(
        &self,
        table: &TableSchema,
        sstables: &'a [LiveSsTable],
        commit_log_files: &'a [SpillFile],
        needs_sort: bool,
    ) -> Result<Vec<MergeInput<'a>>> {
        let mut inputs: Vec<_> = match needs_sort {
            true => self.sort_sstables(table, sstables)?.into_iter().map(MergeInput::Owned).collect(),
            false => sstables.iter().map(MergeInput::SsTable).collect(),
        };
        inputs.extend(commit_log_files.iter().map(MergeInput::Borrowed));
        self.reduce_input_count(table, inputs)
    }

    fn sort_sstables(&self, table: &TableSchema, sstables: &[LiveSsTable]) -> Result<Vec<SpillFile>> {
        let mut sorter = Sorter::new(self.spill_directory, 1, self.limits.sort_buffer_bytes);
        for sstable in sstables {
            let mut source =
                SsTableSource::open(sstable, table, self.partitioner, self.progress)?.without_order_check();
            while let Some(decorated_key) = source.read_row()? {
                while let Some(record) = source.read_record()? {
                    sorter.push(0, &decorated_key, record)?;
                }
            }
        }
        Ok(sorter.finish()?.into_iter().flatten().collect())
    }

    /// Merges adjacent inputs into spill files until one merge can take them all.
    fn reduce_input_count<'a>(
        &self,
        table: &TableSchema,
        mut inputs: Vec<MergeInput<'a>>,
    ) -> Result<Vec<MergeInput<'a>>> {
        let (max_count, mut start_index) = (self.limits.max_merge_sources, 0);
        while inputs.len() > max_count {
            let group_size = max_count.min(inputs.len() - max_count + 1);
            if start_index + group_size > inputs.len() {
                start_index = 0;
            }
            let group = start_index..start_index + group_size;
            let merged = SpillFile::write(self.spill_directory, &mut self.open_inputs(table, &inputs[group.clone()])?)?;
            inputs.splice(group, [MergeInput::Owned(merged)]);
            start_index += 1;
        }
        Ok(inputs)
    }

    pub fn open_inputs<'a>(&'a self, table: &'a TableSchema, inputs: &[MergeInput<'_>]) -> Result<MergedSource<'a>> {
        let open_input = |input: &MergeInput<'_>| -> Result<Box<dyn RecordSource + 'a>> {
            Ok(match input {
                MergeInput::SsTable(sstable) => {
                    Box::new(SsTableSource::open(sstable, table, self.partitioner, self.progress)?)
                }
                &MergeInput::Borrowed(file) | MergeInput::Owned(file) => Box::new(file.open()?),
            })
        };
        inputs.iter().map(open_input).collect::<Result<_>>().map(MergedSource::new)
    }
}
