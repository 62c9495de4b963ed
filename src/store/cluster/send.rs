//! Sends statements in as few requests as the cluster accepts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use scylla::client::session::Session;
use scylla::errors::ExecutionError;
use scylla::response::query_result::QueryResult;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

use super::catalog::CatalogTable;
use super::edits::{Edit, Editor, RowEdits};
use super::failure::driver_level;
use super::page::NAMES_PER_QUERY;
use super::statements::{Form, Kind, Values};
use super::table::{BackingTable, PAGE_BYTES};
use crate::model::consistency::Consistency;
use crate::store::{Result, StoreError};

/// A row within these limits is one request: half of the cluster's default limit on a mutation, and as many statements
/// as a node parses well within its write timeout.
const MAX_ROW_BYTES: usize = 8 << 20;
const MAX_ROW_STATEMENTS: usize = 16_384;
/// The size of each part of a larger row, or of a row of counters.
const PART_BYTES: usize = 512 << 10;
const MAX_CONCURRENT_SENDS: usize = 128;

impl RowEdits {
    pub fn is_one_request(&self) -> bool {
        self.edits.len() == 1
            || self.table.def.kind != Kind::Counters
                && self.edits.len() <= MAX_ROW_STATEMENTS
                && self.count_bytes() <= MAX_ROW_BYTES
    }
}

/// Sends the requests of one write.
pub(super) struct Sender {
    pub level: Consistency,
    /// Whether any request may have changed a row or a counter.
    pub may_have_applied: AtomicBool,
}

impl Sender {
    pub fn new(level: Consistency) -> Self {
        Self { level, may_have_applied: false.into() }
    }

    pub async fn send_row(&self, row: &RowEdits) -> Result<()> {
        let (table, mut rest) = (&row.table, &row.edits[..]);
        let max_bytes = if row.is_one_request() { usize::MAX } else { PART_BYTES };
        while !rest.is_empty() {
            let mut byte_count = 0;
            let fits = |edit: &&Edit| {
                byte_count += edit.count_bytes(&row.key);
                byte_count <= max_bytes
            };
            let part;
            (part, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            let result = if let [edit] = part {
                table.execute(edit.statement, Form::Plain, edit.bind(&row.key), self.level).await
            } else {
                let kind = if table.def.kind == Kind::Counters { BatchType::Counter } else { BatchType::Unlogged };
                let mut bound = BoundBatch::new(kind, self.level);
                bound.add_edits(row, part, Form::Plain).await?;
                bound.send(&table.session).await.map_err(StoreError::from)
            };
            self.record_result(table, result)?;
        }
        Ok(())
    }

    /// As [`Self::send_row`], with what large cells and ties need before and after it.
    pub async fn send_cells(&self, row: &RowEdits, catalog: &CatalogTable) -> Result<()> {
        catalog.publish_cell_size(row).await;
        self.send_row(row).await?;
        self.settle_ties(row).await
    }

    pub async fn settle_ties(&self, row: &RowEdits) -> Result<()> {
        if row.possible_ties.is_empty() { Ok(()) } else { Box::pin(self.supersede_tie_losers(row)).await }
    }

    async fn supersede_tie_losers(&self, RowEdits { table, key, possible_ties, .. }: &RowEdits) -> Result<()> {
        let names: Vec<&[u8]> = possible_ties.iter().map(|name| &name[..]).collect();
        let mut rest = &names[..];
        while !rest.is_empty() {
            let names = &rest[..rest.len().min(NAMES_PER_QUERY)];
            let page = table.named_page(key, names, PAGE_BYTES, self.level.for_reading()).await?;
            rest = &rest[page.byte_ranges.len()..];
            let mut editor = Editor::new(table.clone(), key.clone(), 0);
            page.cells.iter().try_for_each(|winner| editor.supersede_tie_loser(winner))?;
            self.send_row(&editor.finish()?).await?;
        }
        Ok(())
    }

    pub async fn send_group(&self, rows: &[&RowEdits]) -> Result<()> {
        match rows {
            [row] => self.send_row(row).await,
            rows => self.send_batch(BatchType::Unlogged, rows).await,
        }
    }

    /// Sends whole rows in one request.
    pub async fn send_batch(&self, kind: BatchType, rows: &[&RowEdits]) -> Result<()> {
        let mut bound = BoundBatch::new(kind, self.level);
        for row in rows {
            bound.add_edits(row, &row.edits, Form::Plain).await?;
        }
        self.record_result(&rows[0].table, bound.send(&rows[0].table.session).await.map_err(StoreError::from))
    }

    fn record_result(&self, table: &BackingTable, result: Result<QueryResult>) -> Result<()> {
        let is_rejected = matches!(result, Err(StoreError::InvalidRequest(_) | StoreError::Unavailable { .. }));
        self.may_have_applied.fetch_or(!is_rejected && table.def.kind != Kind::Index, Relaxed);
        result.map(drop)
    }
}

/// After a failure it starts no more items, but waits for those in flight. Returns the first error.
pub(super) async fn send_concurrently<'a, T, F: Future<Output = Result<()>>>(
    items: &'a [T],
    send: impl Fn(&'a T) -> F,
) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let (mut pending, mut in_flight, mut result) = (items.iter(), FuturesUnordered::new(), Ok(()));
    loop {
        while result.is_ok()
            && in_flight.len() < MAX_CONCURRENT_SENDS
            && let Some(item) = pending.next()
        {
            in_flight.push(send(item));
        }
        match in_flight.next().await {
            Some(item_result) => result = result.and(item_result),
            None => return result,
        }
    }
}

/// A CQL batch with its values.
pub(super) struct BoundBatch<'a> {
    pub batch: Batch,
    values: Vec<Values<'a>>,
}

impl<'a> BoundBatch<'a> {
    pub fn new(kind: BatchType, level: Consistency) -> Self {
        let mut batch = Batch::new(kind);
        batch.set_consistency(driver_level(level));
        batch.set_is_idempotent(true);
        Self { batch, values: Vec::new() }
    }

    pub fn add(&mut self, statement: &PreparedStatement, values: Values<'a>) {
        self.batch.set_is_idempotent(self.batch.get_is_idempotent() && statement.get_is_idempotent());
        self.batch.append_statement(statement.clone());
        self.values.push(values);
    }

    pub async fn add_edits(&mut self, row: &'a RowEdits, edits: &'a [Edit], form: Form) -> Result<()> {
        self.batch.statements.reserve(edits.len());
        self.values.reserve(edits.len());
        for edit in edits {
            self.add(row.table.prepared(edit.statement, form).await?, edit.bind(&row.key));
        }
        Ok(())
    }

    #[expect(clippy::result_large_err, reason = "callers match on the error type of the driver")]
    pub async fn send(&self, session: &Session) -> std::result::Result<QueryResult, ExecutionError> {
        session.batch(&self.batch, &self.values).await
    }
}
