//! Applies a batch, in an order that leaves no wrong result if it fails midway.

use std::sync::atomic::Ordering::Relaxed;

use scylla::statement::Consistency as Level;
use scylla::statement::batch::BatchType;
use tokio::time::Instant;

use super::Cluster;
use super::batch_log::{self, BatchLog, LogEntry};
use super::counters::CounterRow;
use super::edits::{Editor, RowEdits};
use super::grouping::{Group, group_rows};
use super::index::{IndexEntry, send_entries};
use super::send::{Sender, send_concurrently};
use super::stored::Arrival;
use crate::store::{
    CasPrecondition, CellVersion, IndexOperation, Result, StoreError, WriteBatch, WriteOptions, WriteProgress,
};

/// By default Cassandra rejects a batch of several rows above 50 KiB.
const MAX_LOGGED_BATCH_BYTES: usize = 40 << 10;
/// By default Cassandra rejects a mutation above 16 MiB.
const MAX_CELL_BYTES: usize = (16 << 20) - (256 << 10);

/// The fields are in the order of sending. An index may have an extra entry but must not lack one, so its inserts
/// precede the rows, and its removals follow them. Counters follow the last lease check, so they are never resent.
pub(super) struct WritePlan<'a> {
    index_inserts: Vec<IndexEntry>,
    /// The rows that must be atomic, if the cluster cannot make them so.
    log_entry: Option<LogEntry>,
    rows: Vec<RowEdits>,
    counters: Vec<CounterRow>,
    index_removals: Vec<IndexEntry>,
    cluster: &'a Cluster,
    options: WriteOptions,
    precondition: Option<&'a CasPrecondition<'a>>,
    /// False if the batch changes no cell that an index could have.
    needs_lease: bool,
    sender: Sender,
}

impl<'a> WritePlan<'a> {
    pub fn new(
        cluster: &'a Cluster,
        batch: &mut WriteBatch<'_>,
        options: WriteOptions,
        precondition: Option<&'a CasPrecondition<'a>>,
    ) -> Result<Self> {
        let mut plan = Self {
            index_inserts: Vec::new(),
            log_entry: None,
            rows: Vec::new(),
            counters: Vec::new(),
            index_removals: Vec::new(),
            cluster,
            options,
            precondition: precondition.filter(|_| batch.progress != WriteProgress::Complete),
            needs_lease: !batch.rows.is_empty(),
            sender: Sender {
                level: options.level,
                may_have_applied: (batch.progress != WriteProgress::NotStarted).into(),
            },
        };
        let now_micros = cluster.unique_clock.next_micros();
        let version = *batch.version.get_or_insert(CellVersion(now_micros));
        plan.encode_rows(batch, version, now_micros)
            .and_then(|()| plan.encode_index_writes(batch, version, precondition.is_some()))
            .map_err(|error| plan.classify_error(error))?;
        Ok(plan)
    }

    fn encode_rows(&mut self, batch: &WriteBatch<'_>, version: CellVersion, now_micros: i64) -> Result<()> {
        let catalog = &self.cluster.catalog;
        for write in batch.rows.iter().filter(|_| batch.progress != WriteProgress::Complete) {
            let table = catalog.table(write.table.get_id())?;
            let key = table.key_of(&write.decorated_key);
            let mut editor = Editor::new(table, key, now_micros);
            editor.is_conditional = self.precondition.is_some();
            self.rows.push(editor.encode_mutation(&write.mutation, Arrival::new(version.0))?);
        }
        for write in &batch.counters {
            let table = catalog.table(write.table.get_id())?;
            self.counters.push(CounterRow::new(table, &write.decorated_key, &write.mutation, now_micros)?);
        }
        let logs_all = self.is_atomic_across_rows() && !self.fits_logged_batch();
        let is_logged = |row: &RowEdits| self.precondition.is_none() && (logs_all || !row.is_one_request());
        let logged: Vec<_> =
            batch.rows.iter().zip(&self.rows).filter(|(_, row)| is_logged(row)).map(|(write, _)| write).collect();
        if !logged.is_empty() {
            self.check_cell_sizes()?;
            self.log_entry = Some(LogEntry::encode(&logged, self.options.level, version.0));
        }
        Ok(())
    }

    fn encode_index_writes(
        &mut self,
        batch: &WriteBatch<'_>,
        version: CellVersion,
        is_conditional: bool,
    ) -> Result<()> {
        for write in &batch.index_writes {
            let entry_version = if write.cell_version == CellVersion::PENDING { version } else { write.cell_version };
            let table = self.cluster.catalog.table(write.table.get_id())?;
            let entry = IndexEntry::new(table, write, entry_version, is_conditional);
            match write.operation {
                // A batch that is applied again finds its own cells.
                IndexOperation::Remove if entry_version == version => {}
                IndexOperation::Remove => self.index_removals.push(entry),
                IndexOperation::Insert | IndexOperation::UpdateTimestamp => self.index_inserts.push(entry),
            }
        }
        Ok(())
    }

    fn is_atomic_across_rows(&self) -> bool {
        self.options.is_atomic && self.rows.len() > 1
    }

    fn fits_logged_batch(&self) -> bool {
        self.rows.iter().map(RowEdits::count_bytes).sum::<usize>() <= MAX_LOGGED_BATCH_BYTES
    }

    /// A replay could never finish a write that has a cell which the cluster refuses.
    fn check_cell_sizes(&self) -> Result<()> {
        let sizes = self.rows.iter().flat_map(|row| row.edits.iter().map(|edit| edit.count_bytes(&row.key)));
        match sizes.max() {
            Some(size) if size > MAX_CELL_BYTES => Err(StoreError::InvalidRequest(format!(
                "a column takes {size} bytes in the cluster, where the limit is {MAX_CELL_BYTES}"
            ))),
            _ => Ok(()),
        }
    }

    /// Clients take a rejection to mean that nothing was applied, and may repeat the call with its increments.
    fn classify_error(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::InvalidRequest(_) | StoreError::Unavailable { .. }
                if self.sender.may_have_applied.load(Relaxed) =>
            {
                StoreError::TimedOut(format!("the write was applied in part: {error}"))
            }
            _ => error,
        }
    }

    pub async fn send(&self, progress: &mut WriteProgress) -> Result<()> {
        self.send_in_order(progress).await.map_err(|error| self.classify_error(error))
    }

    async fn send_in_order(&self, progress: &mut WriteProgress) -> Result<()> {
        self.send_index_entries(&self.index_inserts).await?;
        let result = self.send_rows().await;
        if result.is_ok() && self.needs_lease {
            *progress = WriteProgress::Complete;
            self.sender.may_have_applied.store(true, Relaxed);
        } else if *progress == WriteProgress::NotStarted && self.sender.may_have_applied.load(Relaxed) {
            *progress = WriteProgress::Partial;
        }
        result?;
        self.check_lease().await?;
        send_concurrently(&self.counters, |row| row.send(&self.sender)).await?;
        let _extra_entries_are_harmless = self.send_index_entries(&self.index_removals).await;
        Ok(())
    }

    async fn send_index_entries(&self, entries: &[IndexEntry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        Box::pin(send_entries(entries, &self.cluster.catalog, self.options)).await
    }

    async fn check_lease(&self) -> Result<()> {
        if self.needs_lease { self.cluster.catalog.check_lease(self.options.catalog_revision).await } else { Ok(()) }
    }

    async fn send_rows(&self) -> Result<()> {
        for row in &self.rows {
            self.cluster.catalog.publish_cell_size(row).await;
        }
        self.check_lease().await?;
        match (self.precondition, &self.log_entry, &self.rows[..]) {
            (Some(precondition), _, rows) => {
                Box::pin(self.cluster.send_conditional(precondition, rows, self.options.level)).await
            }
            (None, Some(entry), _) => Box::pin(self.send_through_log(entry)).await,
            (None, None, [row]) => self.sender.send_row(row).await,
            (None, None, rows) if self.is_atomic_across_rows() => {
                Box::pin(self.sender.send_batch(BatchType::Logged, &Vec::from_iter(rows))).await
            }
            (None, None, _) => self.send_groups().await,
        }?;
        if self.rows.iter().all(|row| row.possible_ties.is_empty()) {
            return Ok(());
        }
        send_concurrently(&self.rows, |row| self.sender.settle_ties(row)).await
    }

    async fn send_groups(&self) -> Result<()> {
        let send_under_lease = async |rows: &Group<&RowEdits>| {
            self.check_lease().await?;
            self.sender.send_group(rows).await
        };
        send_concurrently(&group_rows(&self.rows, |row| (&row.table, &row.key, row.count_bytes())), send_under_lease)
            .await
    }

    async fn send_through_log(&self, entry: &LogEntry) -> Result<()> {
        let (log, may_have_applied) = (BatchLog::new(&self.cluster.catalog), &self.sender.may_have_applied);
        log.write_parts(entry).await?;
        // An index build replays the log, so it must find every entry that lacks its index.
        self.check_lease().await?;
        let commit_time = Instant::now();
        log.commit(entry).await.inspect_err(|_| may_have_applied.store(true, Relaxed))?;
        let result = self.send_groups().await;
        if result.is_ok() {
            let _a_replay_is_harmless = log.remove(entry.id, Level::One).await;
        } else if !may_have_applied.load(Relaxed) {
            let is_withdrawn =
                log.remove(entry.id, Level::All).await.is_ok() && commit_time.elapsed() < batch_log::CHECK_INTERVAL;
            may_have_applied.store(!is_withdrawn, Relaxed);
        }
        result
    }
}
