//! Reduces the records at each name to the one entry that ilion stores, by Cassandra's rules.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::record::{CellVersion, Content, Record, RecordSource};
use crate::cassandra_files::counter::CounterContext;
use crate::cassandra_files::partition::{CellRef, CellValue, DeletionTime};
use crate::cassandra_files::sstable::Version;
use crate::model::cell::{Cell, Stamp};
use crate::model::clock::{Clock, SystemClock};
use crate::model::ordered::SmallBytes;
use crate::model::schema::ColumnFamilyDef;

#[derive(Debug, Clone, Copy)]
pub struct ReconcileRules {
    pub is_counter_table: bool,
    /// From 2.1, a counter's tombstone wins whatever its timestamp.
    pub counter_tombstones_always_win: bool,
    /// In 2.1 and 2.2, so does the deletion of its row or of a range.
    pub range_tombstones_always_win: bool,
    pub now_micros: i64,
}

impl ReconcileRules {
    /// `newest_version` is the SSTable version of the release that ran last.
    pub fn new(definition: &ColumnFamilyDef, newest_version: Version<'_>) -> Self {
        Self {
            is_counter_table: definition.is_counter(),
            counter_tombstones_always_win: newest_version >= "ka",
            range_tombstones_always_win: ("ka".."ma").contains(&newest_version),
            now_micros: SystemClock.micros(),
        }
    }
}

struct Counter {
    context: CounterContext,
    timestamp: i64,
    last_delete_timestamp: i64,
    original_name: Vec<u8>,
}

/// The state of one row at the current name.
pub struct Reconciler {
    rules: ReconcileRules,
    now_seconds: i64,
    /// For each deletion, its opening records so far minus its closing ones.
    open_deletion_counts: BTreeMap<DeletionTime, i64>,
    deletion: Option<DeletionTime>,
    /// Of the latest deletion that starts before the row's first name.
    row_deletion_timestamp: i64,
    emitted_deletion: Option<Stamp>,
    winner: Option<CellVersion>,
    counter: Option<Counter>,
    /// Of all rows so far. See [`CounterContext::find_split_replicas`].
    pub split_replicas: BTreeSet<[u16; 2]>,
}

impl Reconciler {
    pub fn new(rules: ReconcileRules) -> Self {
        let open_deletion_counts = BTreeMap::new();
        Self {
            rules,
            now_seconds: rules.now_micros.div_euclid(1_000_000),
            open_deletion_counts,
            deletion: None,
            row_deletion_timestamp: i64::MIN,
            emitted_deletion: None,
            winner: None,
            counter: None,
            split_replicas: BTreeSet::new(),
        }
    }

    /// Reads the current row of `source`. Calls `emit` for each name that has a cell or changes the range tombstone.
    pub fn reconcile_row(
        &mut self,
        source: &mut dyn RecordSource,
        mut emit: impl FnMut(&[u8], Option<Cell<'_>>, Option<Stamp>) -> Result<()>,
    ) -> Result<()> {
        if !self.open_deletion_counts.is_empty() {
            self.open_deletion_counts.clear();
        }
        (self.deletion, self.row_deletion_timestamp, self.emitted_deletion) = (None, i64::MIN, None);
        // That of the records that are added and not yet emitted.
        let mut pending_name = None::<SmallBytes>;
        loop {
            let mut emit_error = None;
            let record = match self.rules.is_counter_table {
                true => source.read_record()?,
                false => source.read_record_after_cells(&mut |name, original_name, cell| {
                    let result = match pending_name.take_if(|pending_name| **pending_name != *name) {
                        Some(pending_name) => self.emit_entry(&pending_name, &mut emit),
                        None if pending_name.is_some() => return false,
                        None => Ok(()),
                    };
                    let result = result.and_then(|()| self.emit_only_cell(name, original_name, cell, &mut emit));
                    result.map_err(|error| emit_error = Some(error)).is_ok()
                })?,
            };
            emit_error.map_or(Ok(()), Err)?;
            if let Some(name) = pending_name.take_if(|name| record.as_ref().is_none_or(|record| record.name != *name)) {
                self.emit_entry(&name, &mut emit)?;
            }
            let Some(Record { name, content }) = record else { return Ok(()) };
            self.add_content(content)?;
            if name.is_empty() {
                self.row_deletion_timestamp = self.deletion.map_or(i64::MIN, |deletion| deletion.timestamp);
            }
            pending_name = Some(name);
        }
    }

    /// Emits a cell that is the only record at its name.
    #[inline(always)]
    fn emit_only_cell(
        &self,
        name: &[u8],
        original_name: &[u8],
        cell: &CellRef<'_>,
        emit: &mut impl FnMut(&[u8], Option<Cell<'_>>, Option<Stamp>) -> Result<()>,
    ) -> Result<()> {
        let cell = self.create_cell(cell.timestamp, &cell.value, original_name);
        if cell.is_covered_by(self.emitted_deletion) { Ok(()) } else { emit(name, Some(cell), self.emitted_deletion) }
    }

    #[inline(always)]
    fn create_cell<'a>(
        &self,
        timestamp: i64,
        value: &'a CellValue<impl AsRef<[u8]>>,
        original_name: &'a [u8],
    ) -> Cell<'a> {
        let (local_write_time, ttl, value) = match value {
            CellValue::Live(value) | CellValue::Counter { context: value, .. } => {
                (self.now_seconds, 0, Some(value.as_ref()))
            }
            CellValue::Expiring { value, ttl, expiration_time } => {
                let ttl = ttl.unsigned_abs().max(1);
                (i64::from(*expiration_time) - i64::from(ttl), ttl, Some(value.as_ref()))
            }
            CellValue::Tombstone { local_deletion_time } => (i64::from(*local_deletion_time), 0, None),
        };
        Cell { stamp: Stamp { timestamp, local_write_time }, ttl, value, original_name }
    }

    fn add_content(&mut self, content: Content) -> Result<()> {
        match content {
            Content::OpenDeletion(deletion) => self.count_deletion(deletion, 1),
            Content::CloseDeletion(deletion) => self.count_deletion(deletion, -1),
            Content::Cell(cell) if self.is_deleted(&cell) => {}
            Content::Cell(CellVersion {
                timestamp,
                value: CellValue::Counter { context, last_delete_timestamp },
                original_name,
                replica_index,
                ..
            }) => {
                let context = CounterContext::parse(&context).context("a counter's context is malformed")?;
                let context = context.with_replica_index(replica_index);
                self.add_counter(Counter { context, timestamp, last_delete_timestamp, original_name });
            }
            Content::Cell(cell) => self.add_cell(cell),
        }
        Ok(())
    }

    /// Up to 2.0, Cassandra sums a counter's versions first, so one that is newer than a deletion keeps them all.
    /// The exception is an SSTable that is older than the row's deletion, which its reads skip.
    fn is_deleted(&self, cell: &CellVersion) -> bool {
        let is_summed_first = self.rules.is_counter_table && !self.rules.counter_tombstones_always_win;
        if is_summed_first && cell.sstable_max_timestamp >= self.row_deletion_timestamp {
            return false;
        }
        let ignores_timestamp =
            self.rules.range_tombstones_always_win && matches!(cell.value, CellValue::Counter { .. });
        self.deletion.is_some_and(|deletion| ignores_timestamp || cell.timestamp <= deletion.timestamp)
    }

    fn count_deletion(&mut self, deletion: DeletionTime, change: i64) {
        let count = self.open_deletion_counts.entry(deletion).or_default();
        *count += change;
        if *count == 0 {
            self.open_deletion_counts.remove(&deletion);
        }
        self.deletion = self.open_deletion_counts.iter().rfind(|(_, count)| **count > 0).map(|(deletion, _)| *deletion);
    }

    fn add_cell(&mut self, cell: CellVersion) {
        let now_seconds = self.now_seconds;
        let wins_over = |winner: &CellVersion| {
            let by_timestamp = cell.timestamp.cmp(&winner.timestamp);
            by_timestamp.then_with(|| cell.value.compare_precedence(&winner.value, now_seconds)).is_gt()
        };
        if self.winner.as_ref().is_none_or(wins_over) {
            self.winner = Some(cell);
        }
    }

    /// Tombstones sort first, so `winner` is the counter's latest tombstone, if it has one.
    fn add_counter(&mut self, added: Counter) {
        let is_deleted_by =
            |tombstone: &CellVersion| self.rules.counter_tombstones_always_win || added.timestamp < tombstone.timestamp;
        match &mut self.counter {
            _ if self.winner.as_ref().is_some_and(is_deleted_by) => {}
            Some(counter) if added.timestamp < counter.last_delete_timestamp => {}
            Some(counter) if counter.timestamp >= added.last_delete_timestamp => {
                counter.context.merge(&added.context);
                counter.timestamp = counter.timestamp.max(added.timestamp);
                counter.last_delete_timestamp = counter.last_delete_timestamp.max(added.last_delete_timestamp);
            }
            counter => *counter = Some(added),
        }
    }

    fn emit_entry(
        &mut self,
        name: &[u8],
        emit: &mut impl FnMut(&[u8], Option<Cell<'_>>, Option<Stamp>) -> Result<()>,
    ) -> Result<()> {
        // ilion stamps increments with its clock, so no timestamp in a counter table may be ahead of that.
        let max_timestamp = if self.rules.is_counter_table { self.rules.now_micros } else { i64::MAX };
        let max_deletion_timestamp = max_timestamp - i64::from(self.rules.is_counter_table);
        let create_stamp =
            |timestamp: i64, local_write_time| Stamp { timestamp: timestamp.min(max_timestamp), local_write_time };
        let deletion = (self.deletion)
            .map(|time| create_stamp(time.timestamp.min(max_deletion_timestamp), time.local_deletion_time.into()));
        let is_live = |timestamp: i64| self.deletion.is_none_or(|deletion| timestamp > deletion.timestamp);
        let counter = self.counter.take().filter(|counter| is_live(counter.timestamp));
        let (winner, total) = (self.winner.take().filter(|winner| is_live(winner.timestamp)), &mut [0; 8]);
        let cell = match (&counter, &winner) {
            (Some(Counter { context, timestamp, original_name, .. }), _) => {
                self.split_replicas.extend(context.find_split_replicas());
                *total = context.get_total().to_be_bytes();
                Some(Cell {
                    stamp: create_stamp(*timestamp, self.now_seconds),
                    ttl: 0,
                    value: Some(total),
                    original_name,
                })
            }
            (None, Some(CellVersion { timestamp, value, original_name, .. })) => {
                Some(self.create_cell(max_timestamp.min(*timestamp), value, original_name))
            }
            (None, None) => None,
        };
        if cell.is_some() || deletion != self.emitted_deletion {
            self.emitted_deletion = deletion;
            emit(name, cell, deletion)?;
        }
        Ok(())
    }
}
