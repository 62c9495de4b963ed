//! CQL 2 and 3: from text to operations of `db`. It knows no protocol.
//!
//! A [`CqlStatement`] is parsed once, and its plan is made again whenever the schema has changed.
//! Bound values stay bytes throughout.

mod edits;
mod prepared;
mod properties;
mod result_set;
mod script;
mod statement;
mod syntax;
mod system;
mod type_names;
mod v2;
mod v3;

use std::net::SocketAddr;

pub use self::prepared::{Prepared, PreparedSource};
pub use self::result_set::{ResultSet, Spec};
pub use self::script::{ForeignStatement, find_foreign_statement, run_script};
pub use self::statement::{CqlStatement, StatementCost};
pub use self::syntax::MAX_STATEMENT_BYTES;
pub use self::system::{Release, build_system_table};
pub use self::v2::{CellRow, CellRows, ResultCell};
use crate::db::{Consistency, Result, SchemaEvent, Session};
use crate::model::types::CollectionFormat;
use crate::store::CommitToken;

/// The version of CQL 3 that Cassandra 1.2.19 reports.
pub const VERSION: &str = "3.0.5";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    Two,
    Three,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchKind {
    Logged,
    /// As atomic as a logged batch. Only its errors differ.
    Unlogged,
    Counter,
}

/// What a statement does to stored data, which decides whether a client may send it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatementKind {
    Read,
    /// A write to one partition, a truncate, or a change of the schema or the users.
    Write,
    /// A write to several partitions, with `IN`.
    MultiPartitionWrite,
    CounterWrite,
    ConditionalWrite,
}

/// Who runs a statement, and what its protocol can take.
pub struct Caller<'a> {
    pub session: &'a mut Session,
    /// Where the client can reach this server. The port is the native protocol's, or 0 without it.
    pub address: SocketAddr,
    pub release: Release,
    /// Whether it is refused the statements that Cassandra 1.2 refuses, and 1.1 or a later release accepts unchanged.
    pub is_limited_to_1_2: bool,
    /// Told the size of a result as it grows, and ends the statement with an error.
    pub reserve_reply_bytes: &'a mut (dyn FnMut(usize) -> Result<()> + Send),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Null,
    /// Leaves its column, or its clause, out.
    Unset,
}

/// What comes with one execution.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueryOptions<'a> {
    pub values: &'a [Value<'a>],
    pub consistency: Consistency,
    pub serial: Option<Consistency>,
    /// For writes that name none.
    pub timestamp: Option<i64>,
    pub page_size: Option<usize>,
    pub paging_state: Option<&'a [u8]>,
    pub collection_format: CollectionFormat,
}

pub struct Answer {
    pub outcome: Outcome,
    /// The outcome must not be sent before this is acknowledged.
    pub commit_token: Option<CommitToken>,
}

pub enum Outcome {
    Void,
    Rows(ResultSet),
    /// CQL 2's.
    CellRows(CellRows),
    Keyspace(String),
    Schema(SchemaEvent),
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, commit_token: None }
    }
}
