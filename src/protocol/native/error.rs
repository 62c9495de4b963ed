//! Encodes the body of an `ERROR` response.
//!
//! Drivers send a request to another host after `ServerError` or `Overloaded`, which would apply an
//! increment or a list append twice. So a write with an unknown outcome is always a write timeout.

use bytes::BufMut;

use super::Failure;
use super::error_code::{
    ALREADY_EXISTS, BAD_CREDENTIALS, CONFIGURATION_ERROR, INVALID, OVERLOADED, PROTOCOL_ERROR, READ_TIMEOUT,
    SERVER_ERROR, SYNTAX_ERROR, UNAUTHORIZED, UNAVAILABLE, UNPREPARED, WRITE_TIMEOUT,
};
use super::wire::Write;
use crate::cql::{BatchKind, CqlStatement, QueryOptions, StatementKind};
use crate::db::activity::Fault;
use crate::db::{Consistency, DbError, Session};
use crate::store::StoreError;

/// The fields of a timeout error that depend on the request.
#[derive(Debug, Clone, Copy)]
pub struct TimeoutDetails {
    consistency: Consistency,
    block_for: i32,
    /// `None` if the request writes nothing. Never `BATCH_LOG`, which drivers retry.
    write_type: Option<&'static str>,
}

impl Default for TimeoutDetails {
    fn default() -> Self {
        Self { consistency: Consistency::One, block_for: 1, write_type: None }
    }
}

impl TimeoutDetails {
    /// `batch_kind` is set if `statements` are executed as a batch.
    pub(super) fn new<'a>(
        session: &Session,
        mut statements: impl Iterator<Item = &'a CqlStatement> + Clone,
        batch_kind: Option<BatchKind>,
        options: &QueryOptions<'_>,
    ) -> Self {
        let kind = statements.clone().filter_map(CqlStatement::get_kind).max();
        let write_type = match (kind, batch_kind) {
            (Some(StatementKind::Read), _) => None,
            (Some(StatementKind::ConditionalWrite), _) => Some("CAS"),
            (Some(StatementKind::CounterWrite), _) => Some("COUNTER"),
            (_, Some(BatchKind::Logged)) => Some("BATCH"),
            (Some(StatementKind::MultiPartitionWrite), _) | (_, Some(_)) => Some("UNLOGGED_BATCH"),
            (_, None) => Some("SIMPLE"),
        };
        let consistency = match kind {
            Some(StatementKind::ConditionalWrite) => options.serial.unwrap_or(Consistency::Serial),
            _ => options.consistency,
        };
        let block_for = match consistency {
            // The usual level needs no catalog lookup.
            Consistency::One | Consistency::LocalOne => None,
            _ => statements.next().and_then(|first| first.count_required_replicas(session, consistency)),
        };
        Self { consistency, block_for: block_for.unwrap_or(1).max(1), write_type }
    }
}

/// Returns whose fault the failure was.
pub fn encode_error(out: &mut Vec<u8>, failure: Failure, details: TimeoutDetails) -> Fault {
    let error = match failure {
        Failure::Db(error) => error,
        Failure::Protocol(message) => {
            out.put_i32(PROTOCOL_ERROR);
            out.put_string(&message);
            return Fault::Refused;
        }
    };
    let code = get_error_code(&error, details.write_type.is_some());
    out.put_i32(code);
    out.put_string(&error.to_string());
    if matches!(code, WRITE_TIMEOUT | READ_TIMEOUT) {
        out.put_u16(details.consistency as u16);
        // With `received` 0, no stock retry policy resends the request or reports it as applied.
        [0, details.block_for].into_iter().for_each(|replica_count| out.put_i32(replica_count));
        match details.write_type {
            Some(write_type) => out.put_string(write_type),
            None => out.put_u8(0), // `data_present`
        }
    }
    match error {
        DbError::Unavailable { level, required, alive } => {
            out.put_u16(level as u16);
            [required, alive].into_iter().for_each(|replica_count| out.put_i32(replica_count));
        }
        DbError::AlreadyExists { subject: Some(names), .. } => names.iter().for_each(|name| out.put_string(name)),
        DbError::Unprepared(id) => out.put_short_bytes(&id),
        DbError::Overloaded(_) | DbError::TimedOut(_) => return Fault::Failed,
        DbError::Store(error) => {
            crate::log_limited!(Error, "a native request failed: {error}");
            return Fault::Failed;
        }
        _ => {}
    }
    Fault::Refused
}

fn get_error_code(error: &DbError, is_write: bool) -> i32 {
    match error {
        // The store returns these before it applies anything.
        DbError::Store(StoreError::ReadOnly(_) | StoreError::DiskFull(_) | StoreError::Closed) => SERVER_ERROR,
        DbError::TimedOut(_) | DbError::Store(_) if is_write => WRITE_TIMEOUT,
        DbError::TimedOut(_) | DbError::Store(StoreError::SyncFailed(_) | StoreError::Conflict) => READ_TIMEOUT,
        DbError::Store(_) => SERVER_ERROR,
        DbError::Authentication(_) => BAD_CREDENTIALS,
        DbError::Unavailable { .. } => UNAVAILABLE,
        DbError::Overloaded(_) => OVERLOADED,
        DbError::Syntax(_) => SYNTAX_ERROR,
        DbError::Unauthorized(_) => UNAUTHORIZED,
        DbError::Invalid(_) | DbError::AlreadyExists { subject: None, .. } => INVALID,
        DbError::Configuration(_) => CONFIGURATION_ERROR,
        DbError::AlreadyExists { .. } => ALREADY_EXISTS,
        DbError::Unprepared(_) => UNPREPARED,
    }
}
