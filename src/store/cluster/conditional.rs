//! Conditional writes. Each changes its row's version in a lightweight transaction, so one that has
//! read the row while another changed it is not applied.

use scylla::client::session::Session;
use scylla::errors::ExecutionError;
use scylla::response::query_result::QueryResult;
use scylla::statement::batch::BatchType;
use scylla::statement::{Consistency as Level, SerialConsistency, Statement};
use scylla::value::{CqlValue, Row};

use super::Cluster;
use super::edits::RowEdits;
use super::failure::{is_rejection, one_row};
use super::query::{AnyValues, run_query};
use super::retry::RetryOnlyRejections;
use super::send::BoundBatch;
use super::statements::{BackingStatement, Form, Values};
use super::table::BackingTable;
use crate::model::consistency::Consistency;
use crate::model::ordered;
use crate::store::{CasPrecondition, Result, StoreError, TableHandle};

/// A version expires, so that it does not keep an empty row for ever. No call takes nearly this long.
const VERSION_TTL_SECONDS: i32 = 600;

/// Succeeds if a lightweight transaction took effect.
///
/// Cassandra can answer Unavailable after it has accepted the proposal, which a later read then commits. So the
/// outcome is unknown unless the request was rejected outright.
fn check_applied(result: std::result::Result<QueryResult, ExecutionError>) -> Result<()> {
    let result = result.map_err(|error| {
        if is_rejection(&error) { error.into() } else { StoreError::TimedOut(format!("outcome unknown: {error}")) }
    })?;
    let first = one_row::<Row>(result)?.and_then(|row| row.columns.into_iter().next());
    if first == Some(Some(CqlValue::Boolean(true))) { Ok(()) } else { Err(StoreError::Conflict) }
}

/// Runs a lightweight transaction on the catalog's keyspace. It fails with a conflict if its condition is false.
pub(super) async fn run_conditional(session: &Session, text: String, values: AnyValues<'_>) -> Result<()> {
    let mut statement = Statement::new(text);
    statement.set_consistency(Level::Quorum);
    statement.set_serial_consistency(Some(SerialConsistency::Serial));
    statement.set_retry_policy(Some(RetryOnlyRejections::new_policy()));
    check_applied(run_query(session, statement, values).await)
}

/// Returns the row's version and that version's timestamp.
async fn read_version(
    table: &BackingTable,
    key: &[u8],
    serial_level: Consistency,
) -> Result<(Option<i64>, Option<i64>)> {
    let result = table.execute(BackingStatement::ReadVersion, Form::Plain, Values::new([key]), serial_level).await?;
    let (version, timestamp): (Option<Vec<u8>>, _) = one_row(result)?.unwrap_or_default();
    Ok((version.map(|bytes| i64::from_be_bytes(ordered::padded(&bytes))), timestamp))
}

impl Cluster {
    pub(super) async fn read_precondition(
        &self,
        handle: &TableHandle,
        decorated_key: &[u8],
        serial_level: Consistency,
    ) -> Result<CasPrecondition<'_>> {
        let _lock = self.cas_locks.lock_rows(&[decorated_key]).await;
        let table = self.catalog.table(handle.get_id())?;
        let (row_version, timestamp) = read_version(&table, &table.key_of(decorated_key), serial_level).await?;
        // This write's index entries must win over the removals that had the last one's timestamp.
        let min_timestamp = timestamp.map_or(i64::MIN, |timestamp| timestamp.saturating_add(1));
        let (table, decorated_key) = (handle.clone(), ordered::to_small_bytes(decorated_key));
        Ok(CasPrecondition { min_timestamp, table, decorated_key, serial_level, row_version, _lock })
    }

    /// With no `rows`, it only checks that the row still has the precondition's version.
    pub(super) async fn send_conditional(
        &self,
        precondition: &CasPrecondition<'_>,
        rows: &[RowEdits],
        level: Consistency,
    ) -> Result<()> {
        let CasPrecondition { serial_level, row_version, .. } = *precondition;
        let table = self.catalog.table(precondition.table.get_id())?;
        let key = table.key_of(&precondition.decorated_key);
        if rows.is_empty() {
            let (current_version, _) = read_version(&table, &key, serial_level).await?;
            return if current_version == row_version { Ok(()) } else { Err(StoreError::Conflict) };
        }
        let (ttl, new_version) = (VERSION_TTL_SECONDS.to_be_bytes(), fastrand::i64(..).to_be_bytes());
        let old_version = row_version.map(i64::to_be_bytes);
        let statement =
            if old_version.is_some() { BackingStatement::SwapVersion } else { BackingStatement::CreateVersion };
        let values = [&ttl[..], &new_version, &key].into_iter().chain(old_version.iter().map(|bytes| &bytes[..]));
        let mut bound = BoundBatch::new(BatchType::Unlogged, level);
        bound.add(table.prepared(statement, Form::Unstamped).await?, Values::new(values));
        for row in rows {
            bound.add_edits(row, &row.edits, Form::Unstamped).await?;
        }
        let is_local = serial_level == Consistency::LocalSerial;
        let serial_level = if is_local { SerialConsistency::LocalSerial } else { SerialConsistency::Serial };
        bound.batch.set_serial_consistency(Some(serial_level));
        bound.batch.set_retry_policy(Some(RetryOnlyRejections::new_policy()));
        check_applied(bound.send(&table.session).await)
    }
}
