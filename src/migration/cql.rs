//! CQL 3 over Thrift: running a statement, and quoting what goes into one.

use anyhow::Result;

use super::server::Server;
use crate::client::calls;
use crate::model::schema::ColumnFamilyDef;
use crate::protocol::thrift::generated::{Compression, ConsistencyLevel, CqlResult};

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

pub fn join_items<T>(items: impl IntoIterator<Item = T>, format_item: impl Fn(T) -> String) -> String {
    items.into_iter().map(format_item).collect::<Vec<_>>().join(", ")
}

pub fn table_name(family: &ColumnFamilyDef) -> String {
    format!("{}.{}", identifier(&family.keyspace), identifier(&family.name))
}

pub fn execute_query(server: &mut Server, statement: &str, level: ConsistencyLevel) -> Result<CqlResult> {
    server.send(None, calls::execute_cql3_query(statement, Compression::NONE, level))
}

/// Returns the first value of a query of the server's own system tables.
pub fn select_value(server: &mut Server, query: &str) -> Result<Option<Vec<u8>>> {
    let rows = execute_query(server, query, ConsistencyLevel::ONE)?.rows.unwrap_or_default();
    Ok(rows.into_iter().flat_map(|row| row.columns).next().and_then(|column| column.value))
}

pub fn execute_statement(server: &mut Server, statement: &str) -> Result<()> {
    execute_query(server, statement, ConsistencyLevel::ONE).map(drop)
}
