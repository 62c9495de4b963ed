//! The CQL statements for one call of a workload, on the tables that a gateway has loaded.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::response::PagingState;
use scylla::serialize::row::SerializeRow;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::statement::{Consistency, Statement};

use super::super::family::ColumnFamilySpec;
use super::super::standard::{GROUP, ROWS, SCORES};
use super::super::workload::{Columns, Operation, Workload};
use crate::model::clock::{Clock, SystemClock};

/// What a gateway selects for each cell.
const CELL_COLUMNS: &str = "name, cell, writetime(cell), expiring_cell, writetime(expiring_cell)";
/// Keeps a batch of several partitions below Cassandra's default limit of 50 KiB.
const COMBINED_BATCH_ROWS: usize = 50;

/// A name, and the blob that the gateway made of its value.
type Cell = (Vec<u8>, Vec<u8>);

pub enum DirectPlan {
    /// Reads `cell_count` cells of each of `row_count` rows, with concurrent requests.
    Slices { select: PreparedStatement, keys: Blobs, starts: Blobs, row_count: usize, cell_count: usize },
    /// Reads `row_count` whole rows with one `IN`.
    KeyList { select: PreparedStatement, keys: Blobs, row_count: usize },
    /// Reads `cell_count` cells in ring order, from one of `tokens`.
    Page { select: PreparedStatement, tokens: Vec<(i64,)>, cell_count: usize },
    /// Writes the `cells` of one loaded row under new keys, with `batch_count` concurrent requests.
    Batches { batch: Batch, cells: Vec<Cell>, batch_count: usize },
}

type Blobs = Vec<(Vec<u8>,)>;

impl DirectPlan {
    /// With `is_combined`, a request has many rows.
    pub async fn new(session: &Session, workload: &Workload, level: Consistency, is_combined: bool) -> Result<Self> {
        let (family, table) = (workload.family, find_table(session, workload.family)?);
        let prepare_select = async |query: String| {
            let mut select = session.prepare(query).await?;
            select.set_consistency(level);
            select.set_use_cached_result_metadata(true);
            anyhow::Ok(select)
        };
        // Only for reads. Before writes, this scan would let the cluster catch up on flushes, as it cannot before a
        // gateway's.
        let select_keys = async || select_rows(session, format!("SELECT DISTINCT key FROM {table}")).await;
        let plan_slices = async |starts, row_count, cell_count| {
            let query = format!("SELECT {CELL_COLUMNS} FROM {table} WHERE key = ? AND name >= ? LIMIT ?");
            let (select, keys) = (prepare_select(query).await?, select_keys().await?);
            Ok(Self::Slices { select, keys, starts, row_count, cell_count })
        };
        let plan_batches = async |batch_count, rows_per_batch: usize| {
            let source = find_table(session, if family.super_column.is_some() { &SCORES } else { &ROWS })?;
            let update = format!("UPDATE {table} USING TIMESTAMP ? SET cell = ? WHERE name = ? AND key = ?");
            let updates = vec![session.prepare(update).await?.into(); rows_per_batch * family.columns];
            let mut batch = Batch::new_with_statements(BatchType::Unlogged, updates);
            batch.set_consistency(level);
            let query = format!("SELECT name, cell FROM {source} LIMIT {}", family.columns);
            Ok(Self::Batches { batch, cells: select_rows(session, query).await?, batch_count })
        };
        let first_name = || vec![(vec![0],)];
        match (workload.operation, is_combined) {
            (Operation::Read(Columns::All), false) => plan_slices(first_name(), 1, family.columns).await,
            (Operation::Read(Columns::Slice(cell_count)), false) => {
                // Every row has the same names.
                let query = format!("SELECT name FROM {table} LIMIT {}", family.columns - cell_count + 1);
                plan_slices(select_rows(session, query).await?, 1, cell_count).await
            }
            (Operation::Multiget(row_count), false) => {
                plan_slices(first_name(), row_count as usize, family.columns).await
            }
            (Operation::Multiget(row_count), true) => {
                let select = prepare_select(format!("SELECT key, {CELL_COLUMNS} FROM {table} WHERE key IN ?")).await?;
                Ok(Self::KeyList { select, keys: select_keys().await?, row_count: row_count as usize })
            }
            (Operation::Page(row_count, Columns::All), false) => {
                let query = format!("SELECT key, {CELL_COLUMNS} FROM {table} WHERE token(key) >= ? LIMIT ?");
                let mut tokens = select_rows(session, format!("SELECT DISTINCT token(key) FROM {table}")).await?;
                let row_count = row_count.clamp(1, tokens.len().max(1));
                tokens.truncate(tokens.len() + 1 - row_count);
                Ok(Self::Page { select: prepare_select(query).await?, tokens, cell_count: row_count * family.columns })
            }
            (Operation::Append, false) => plan_batches(1, 1).await,
            (Operation::AppendRows(row_count), false) => plan_batches(row_count as usize, 1).await,
            (Operation::AppendRows(row_count), true) => {
                plan_batches((row_count as usize).div_ceil(COMBINED_BATCH_ROWS), COMBINED_BATCH_ROWS).await
            }
            _ => bail!("{} has no direct form with these flags", workload.name),
        }
    }

    pub async fn send_call(&self, session: &Session) -> Result<()> {
        match self {
            Self::Slices { select, keys, starts, row_count, cell_count } => {
                let read_row = async || {
                    let ((key,), (start,)) = (choose_item(keys)?, choose_item(starts)?);
                    check_select(session, select, &(key, start, *cell_count as i32), *cell_count).await
                };
                repeat_concurrently(*row_count, read_row).await
            }
            Self::KeyList { select, keys, row_count } => {
                // One key from each equal part of the table, so that they are distinct.
                let parts = keys.chunks((keys.len() / row_count).max(1)).take(*row_count);
                let keys = parts.map(|part| Ok(&choose_item(part)?.0)).collect::<Result<Vec<_>>>()?;
                check_select(session, select, &(&keys,), keys.len() * ROWS.columns).await
            }
            Self::Page { select, tokens, cell_count } => {
                check_select(session, select, &(choose_item(tokens)?.0, *cell_count as i32), *cell_count).await
            }
            Self::Batches { batch, cells, batch_count } => {
                repeat_concurrently(*batch_count, || write_batch(session, batch, cells)).await
            }
        }
    }
}

/// Returns the name of the table that backs `family`, with its keyspace.
fn find_table(session: &Session, family: &ColumnFamilySpec) -> Result<String> {
    let (state, prefix) = (session.get_cluster_state(), format!("{}_", family.name.to_lowercase()));
    let keyspaces = state.keyspaces_iter().filter(|(name, _)| name.contains(GROUP.keyspace));
    let mut tables = keyspaces.flat_map(|(name, keyspace)| keyspace.tables.keys().map(move |table| (name, table)));
    let (keyspace, table) = tables
        .find(|(_, table)| table.starts_with(&prefix))
        .with_context(|| format!("the family {} has not been loaded through a gateway", family.name))?;
    Ok(format!("{keyspace}.{table}"))
}

fn choose_item<T>(items: &[T]) -> Result<&T> {
    fastrand::choice(items).context("the table is empty")
}

/// A single request is awaited in place, without the allocations of a join.
async fn repeat_concurrently<F: Future<Output = Result<()>>>(count: usize, send: impl Fn() -> F) -> Result<()> {
    if count == 1 { send().await } else { try_join_all((0..count).map(|_| send())).await.map(drop) }
}

/// `values` is not generic, because the driver's request path is compiled once for each type of values.
async fn check_select(
    session: &Session,
    select: &PreparedStatement,
    values: &(dyn SerializeRow + Sync),
    expected_count: usize,
) -> Result<()> {
    let cell_count = session.execute_unpaged(select, values).await?.into_rows_result()?.rows_num();
    ensure!(cell_count == expected_count, "expected {expected_count} cells, found {cell_count}");
    Ok(())
}

async fn write_batch(session: &Session, batch: &Batch, cells: &[Cell]) -> Result<()> {
    let row_count = batch.statements.len().checked_div(cells.len()).context("the table is empty")?;
    let keys: Vec<_> = (0..row_count).map(|_| fastrand::u128(..).to_be_bytes()).collect();
    let (now, mut values) = (SystemClock.micros(), Vec::with_capacity(batch.statements.len()));
    for key in &keys {
        values.extend(cells.iter().map(|(name, cell)| (now, cell, name, &key[..])));
    }
    Ok(session.batch(batch, values).await.map(drop)?)
}

/// The driver's own pager would compile its request path four more times.
async fn select_rows<T: for<'a> DeserializeRow<'a, 'a>>(session: &Session, query: String) -> Result<Vec<T>> {
    let mut statement = Statement::new(query);
    statement.set_consistency(Consistency::Quorum);
    let (mut rows, mut next_page) = (Vec::new(), ControlFlow::Continue(PagingState::start()));
    while let ControlFlow::Continue(state) = next_page {
        let values: &(dyn SerializeRow + Sync) = &();
        let (page, response) = session.query_single_page(statement.clone(), values, state).await?;
        for row in page.into_rows_result()?.rows()? {
            rows.push(row?);
        }
        next_page = response.into_paging_control_flow();
    }
    Ok(rows)
}
