//! One of Cassandra's SSTables as a source of records.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::encoder::{AtomEncoder, EncodedAtom};
use super::progress::Progress;
use super::record::{Content, Record, RecordConsumer, RecordSource};
use crate::cassandra_files::directory::LiveSsTable;
use crate::cassandra_files::partition::{Atom, DeletionTime, PartitionReader};
use crate::cassandra_files::sstable::open_sstable;
use crate::cassandra_files::table::TableSchema;
use crate::cassandra_files::{self};
use crate::model::ordered::{ByteRange, SmallBytes, common_prefix, to_small_bytes};
use crate::model::partitioner::Partitioner;

/// Progress is reported after this many bytes of a data file.
const PROGRESS_STEP_BYTES: u64 = 1 << 20;
/// Within a row, it is checked after this many cells at most.
const PROGRESS_STEP_CELLS: usize = 1024;

/// Some releases order the values of some types differently from 1.2, whose order ilion has.
#[derive(Debug, thiserror::Error)]
#[error("{} is not in comparator order at offset {offset}", path.display())]
pub struct UnsortedNames {
    path: PathBuf,
    offset: u64,
}

/// The fields sort open range tombstones by their ends.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OpenRange {
    is_unbounded: bool,
    end: SmallBytes,
    start: SmallBytes,
    deletion: DeletionTime,
}

pub struct SsTableSource<'a> {
    reader: Box<dyn PartitionReader>,
    path: PathBuf,
    partitioner: Partitioner,
    encoder: AtomEncoder<'a>,
    progress: &'a Progress,
    reported_offset: u64,
    /// If set, records that are out of order fail with [`UnsortedNames`].
    checks_order: bool,
    decorated_key: Option<SmallBytes>,
    /// The records of the last atom that are still to be returned, the next one last.
    pending_records: Vec<Record>,
    open_ranges: BTreeSet<OpenRange>,
    /// The sort key of the last record.
    previous_name: Vec<u8>,
    previous_rank: u8,
}

impl<'a> SsTableSource<'a> {
    pub fn open(
        LiveSsTable { descriptor, statistics, .. }: &LiveSsTable,
        table: &'a TableSchema,
        partitioner: Partitioner,
        progress: &'a Progress,
    ) -> Result<Self> {
        let mut encoder = AtomEncoder::new(table);
        encoder.sstable_max_timestamp = statistics.max_timestamp.unwrap_or(i64::MAX);
        Ok(Self {
            reader: open_sstable(descriptor, table)?,
            path: descriptor.get_data_path(),
            partitioner,
            encoder,
            progress,
            reported_offset: 0,
            checks_order: true,
            decorated_key: None,
            pending_records: Vec::new(),
            open_ranges: BTreeSet::new(),
            previous_name: Vec::new(),
            previous_rank: 0,
        })
    }

    /// For a caller that sorts the records itself.
    pub fn without_order_check(self) -> Self {
        Self { checks_order: false, ..self }
    }

    fn corruption(&self, reason: impl Into<String>) -> cassandra_files::Error {
        cassandra_files::Error::corruption(&self.path, self.reader.get_offset(), reason)
    }

    #[inline]
    fn report_progress(&mut self, min_step_bytes: u64) {
        let step_bytes = self.reader.get_offset() - self.reported_offset;
        if step_bytes >= min_step_bytes {
            self.reported_offset += step_bytes;
            self.progress.advance(step_bytes);
        }
    }

    #[inline]
    fn read_next_record(&mut self, consume: Option<&mut RecordConsumer<'_>>) -> Result<Option<Record>> {
        let mut record = self.read_atom_record(consume)?;
        let is_closed_first =
            |range: &OpenRange| !range.is_unbounded && record.as_ref().is_none_or(|record| range.end <= record.name);
        if self.open_ranges.first().is_some_and(is_closed_first) {
            self.pending_records.extend(record);
            record = (self.open_ranges.pop_first())
                .map(|range| Record { name: range.end, content: Content::CloseDeletion(range.deletion) });
        }
        if let Some(record) = record.as_ref().filter(|_| self.checks_order) {
            let (name, rank) = record.get_sort_key();
            let Self { previous_name, previous_rank, .. } = self;
            if (name, rank) < (previous_name, *previous_rank) {
                return Err(UnsortedNames { path: self.path.clone(), offset: self.reader.get_offset() }.into());
            }
            previous_name.clear();
            previous_name.extend_from_slice(name);
            *previous_rank = rank;
        }
        Ok(record)
    }

    /// Returns the next record of the atoms, which excludes the ends of `open_ranges`.
    #[inline]
    fn read_atom_record(&mut self, consume: Option<&mut RecordConsumer<'_>>) -> Result<Option<Record>> {
        // The end of an open range could come before any of the cells.
        let mut consume = consume.filter(|_| self.open_ranges.first().is_none_or(|range| range.is_unbounded));
        while self.pending_records.is_empty() {
            let atom = match &mut consume {
                Some(consume) => self.read_atom_after_cells(consume)?,
                None => self.reader.read_atom()?,
            };
            self.report_progress(PROGRESS_STEP_BYTES);
            match atom {
                Some(Atom::Cell(cell)) => match self.encoder.encode_cell(cell) {
                    Ok(None) => {}
                    result => return result.map_err(|error| self.corruption(error.to_string()).into()),
                },
                Some(atom) => self.add_deletion_records(atom)?,
                None => break,
            }
        }
        Ok(self.pending_records.pop())
    }

    #[inline]
    fn read_atom_after_cells(&mut self, consume: &mut RecordConsumer<'_>) -> cassandra_files::Result<Option<Atom>> {
        let Self { reader, encoder, previous_name, previous_rank, .. } = self;
        let mut cell_count = 0;
        reader.read_atom_after_cells(&mut |cell| {
            cell_count += 1;
            let Some((name, original_name)) = encoder.encode_name(cell) else { return false };
            let shared_length = common_prefix(previous_name, name);
            let is_in_order = name.get(shared_length) > previous_name.get(shared_length);
            if !is_in_order || cell_count > PROGRESS_STEP_CELLS || !consume(name, original_name, cell) {
                return false;
            }
            previous_name.truncate(shared_length);
            match name[shared_length..] {
                [byte] => previous_name.push(byte),
                ref suffix => previous_name.extend_from_slice(suffix),
            }
            // Another record with this name is now out of order.
            *previous_rank = u8::MAX;
            true
        })
    }

    fn add_deletion_records(&mut self, atom: Atom) -> Result<()> {
        match self.encoder.encode_atom(atom).map_err(|error| self.corruption(error.to_string()))? {
            Some(EncodedAtom::Deletion(range, deletion)) => self.open_range(range, deletion),
            marker => self.pending_records.extend(marker.into_iter().flat_map(EncodedAtom::into_records).flatten()),
        }
        Ok(())
    }

    /// Ignores a range that is open already: up to 2.2, each index block repeats those.
    fn open_range(&mut self, ByteRange { start, end }: ByteRange, deletion: DeletionTime) {
        let range =
            OpenRange { is_unbounded: end.is_none(), end: end.unwrap_or_default(), start: start.clone(), deletion };
        if self.open_ranges.insert(range) {
            self.pending_records.push(Record { name: start, content: Content::OpenDeletion(deletion) });
        }
    }
}

impl RecordSource for SsTableSource<'_> {
    fn read_row(&mut self) -> Result<Option<SmallBytes>> {
        let Some(header) = self.reader.read_partition_header()? else {
            self.report_progress(0);
            return Ok(None);
        };
        let decorated_key = self.partitioner.decorated_key(&header.key);
        if self.decorated_key.as_deref().is_some_and(|previous_key| *decorated_key <= *previous_key) {
            let (key, partitioner) = (hex::encode(&header.key), self.partitioner);
            return Err(self.corruption(format!("partition key {key:.100} is out of order for {partitioner}")).into());
        }
        self.decorated_key = Some(to_small_bytes(&decorated_key));
        self.encoder.start_partition();
        if !self.open_ranges.is_empty() {
            self.open_ranges.clear();
        }
        self.previous_name.clear();
        self.previous_rank = 0;
        if let Some(deletion) = header.deletion {
            self.open_range(ByteRange::all(), deletion);
        }
        Ok(Some(decorated_key))
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        self.read_next_record(None)
    }

    fn read_record_after_cells(&mut self, consume: &mut RecordConsumer<'_>) -> Result<Option<Record>> {
        self.read_next_record(Some(consume))
    }
}
