//! The driver's errors, as the store's.

use std::fmt::Display;

use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};
use scylla::response::query_result::QueryResult;
use scylla::statement::Consistency as Level;

use crate::model::consistency::Consistency;
use crate::store::{Result, StoreError};

pub(super) fn fault(cause: impl Display) -> StoreError {
    StoreError::Cluster(cause.to_string())
}

pub(super) fn one_row<T: for<'a> DeserializeRow<'a, 'a>>(result: QueryResult) -> Result<Option<T>> {
    result.into_rows_result().map_err(fault)?.maybe_first_row().map_err(fault)
}

/// In the order of [`Consistency::ALL`].
const LEVELS: [Level; 11] = {
    use Level::*;
    [Any, One, Two, Three, Quorum, All, LocalQuorum, EachQuorum, Serial, LocalSerial, LocalOne]
};

pub(super) fn driver_level(level: Consistency) -> Level {
    LEVELS[level as usize]
}

/// Whether the request certainly had no effect.
pub(super) fn is_rejection(error: &ExecutionError) -> bool {
    match error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(kind, _)) => {
            matches!(kind, DbError::Invalid | DbError::ConfigError | DbError::Unauthorized | DbError::SyntaxError)
        }
        _ => matches!(
            error,
            ExecutionError::EmptyPlan | ExecutionError::ConnectionPoolError(_) | ExecutionError::PrepareError(_)
        ),
    }
}

pub(super) fn no_node() -> StoreError {
    StoreError::Unavailable { level: Consistency::One, required: 1, alive: 0 }
}

impl From<ExecutionError> for StoreError {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::LastAttemptError(error) => error.into(),
            ExecutionError::PrepareError(error) => error.into(),
            ExecutionError::EmptyPlan | ExecutionError::ConnectionPoolError(_) => no_node(),
            ExecutionError::RequestTimeout(_) => Self::TimedOut(error.to_string()),
            _ => fault(error),
        }
    }
}

impl From<PrepareError> for StoreError {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::AllAttemptsFailed { first_attempt } => first_attempt.into(),
            PrepareError::ConnectionPoolError(_) => no_node(),
            _ => fault(error),
        }
    }
}

impl From<RequestAttemptError> for StoreError {
    fn from(error: RequestAttemptError) -> Self {
        use RequestAttemptError::{BrokenConnectionError, UnableToAllocStreamId};
        let RequestAttemptError::DbError(kind, why) = error else {
            let is_lost = matches!(error, BrokenConnectionError(_) | UnableToAllocStreamId);
            return if is_lost { Self::TimedOut(error.to_string()) } else { fault(error) };
        };
        match kind {
            DbError::Unavailable { consistency, required, alive } => {
                let level = Consistency::ALL.into_iter().find(|&level| driver_level(level) == consistency);
                Self::Unavailable { level: level.unwrap_or_default(), required, alive }
            }
            // Thrift has one exception for all that may have been done in part.
            DbError::ReadTimeout { .. }
            | DbError::WriteTimeout { .. }
            | DbError::ReadFailure { .. }
            | DbError::WriteFailure { .. }
            | DbError::Overloaded
            | DbError::IsBootstrapping
            | DbError::RateLimitReached { .. } => Self::TimedOut(why),
            DbError::Invalid | DbError::ConfigError => Self::InvalidRequest(format!("the cluster refuses it: {why}")),
            _ => fault(why),
        }
    }
}
