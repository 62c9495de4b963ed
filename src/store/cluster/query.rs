//! Sends a statement that is not prepared.

use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::ExecutionError;
use scylla::response::query_result::QueryResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::{Consistency, Statement};

use super::failure::{fault, one_row};
use crate::store::Result;

/// Not generic, because the driver's whole request path is compiled once for each type of values.
pub(super) type AnyValues<'a> = &'a (dyn SerializeRow + Sync);

#[expect(clippy::result_large_err, reason = "callers match on the error type of the driver")]
pub(super) async fn run_query(
    session: &Session,
    statement: Statement,
    values: AnyValues<'_>,
) -> std::result::Result<QueryResult, ExecutionError> {
    session.query_unpaged(statement, values).await
}

/// `text` must be idempotent.
pub(super) async fn run_at(
    session: &Session,
    level: Consistency,
    text: &str,
    values: AnyValues<'_>,
) -> Result<QueryResult> {
    let mut statement = Statement::new(text);
    statement.set_is_idempotent(true);
    statement.set_consistency(level);
    Ok(run_query(session, statement, values).await?)
}

/// Clients that ask for one replica must be served while there is no quorum.
pub(super) async fn run_at_quorum_or_one(session: &Session, text: &str, values: AnyValues<'_>) -> Result<QueryResult> {
    match run_at(session, Consistency::Quorum, text, values).await {
        Err(_) => run_at(session, Consistency::One, text, values).await,
        result => result,
    }
}

pub(super) fn collect_rows<T: for<'a> DeserializeRow<'a, 'a>>(result: QueryResult) -> Result<Vec<T>> {
    result.into_rows_result().map_err(fault)?.rows().map_err(fault)?.map(|row| row.map_err(fault)).collect()
}

/// `table` has its keyspace, and either name may be quoted. A missing table has no columns.
pub(super) async fn list_columns(session: &Session, table: &str) -> Result<Vec<String>> {
    let (keyspace, table) = table.split_once('.').unwrap_or_default();
    let query = "SELECT column_name FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?";
    let result = run_query(session, query.into(), &(keyspace.trim_matches('"'), table.trim_matches('"'))).await?;
    Ok(collect_rows(result)?.into_iter().map(|(column,)| column).collect())
}

/// Returns the time on a node's clock, in microseconds.
pub(super) async fn read_cluster_time(session: &Session) -> Result<i64> {
    let result = run_query(session, "SELECT toUnixTimestamp(now()) FROM system.local".into(), &()).await?;
    one_row(result)?.map(|(millis,): (i64,)| millis * 1000).ok_or_else(|| fault("system.local has no row"))
}

/// Gives `creation` an id that depends only on the text of `table`, so that gateways that run it at the same moment
/// make the same table.
pub(super) async fn create_shared_table(session: &Session, table: &str, creation: &str) -> Result<()> {
    let id = uuid::Builder::from_md5_bytes(<md5::Md5 as md5::Digest>::digest(table).into()).into_uuid();
    run_query(session, format!("{creation} AND id = '{id}'").into(), &()).await?;
    Ok(())
}
