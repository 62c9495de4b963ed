//! The driver's rules for sending a request again, and one more.
//!
//! A node that has just joined or returned may serve before it has the latest tables. It refuses
//! their statements without acting on them, so even an increment can go to the next node.

use std::sync::Arc;

use scylla::errors::{DbError, RequestAttemptError};
use scylla::policies::retry::{DefaultRetrySession, RequestInfo, RetryDecision, RetryPolicy, RetrySession};

#[derive(Debug)]
pub(super) struct StaleSchemaRetryPolicy;

struct Retries(DefaultRetrySession);

impl RetryPolicy for StaleSchemaRetryPolicy {
    fn new_session(&self) -> Box<dyn RetrySession> {
        Box::new(Retries(DefaultRetrySession::new()))
    }
}

impl RetrySession for Retries {
    fn decide_should_retry(&mut self, request: RequestInfo) -> RetryDecision {
        if is_unknown_table(request.error) {
            RetryDecision::RetryNextTarget(None)
        } else {
            self.0.decide_should_retry(request)
        }
    }

    fn reset(&mut self) {
        self.0.reset();
    }
}

/// The protocol has no code for this. The first message is Cassandra's, and the second ScyllaDB's.
fn is_unknown_table(error: &RequestAttemptError) -> bool {
    matches!(error, RequestAttemptError::DbError(DbError::Invalid, message)
        if message.ends_with("does not exist") || message.starts_with("unconfigured table"))
}

/// For lightweight transactions. A resent one could fail its condition against its own first attempt.
#[derive(Debug)]
pub(super) struct RetryOnlyRejections;

impl RetryOnlyRejections {
    pub fn new_policy() -> Arc<dyn RetryPolicy> {
        Arc::new(Self)
    }
}

impl RetryPolicy for RetryOnlyRejections {
    fn new_session(&self) -> Box<dyn RetrySession> {
        Box::new(Self)
    }
}

impl RetrySession for RetryOnlyRejections {
    fn decide_should_retry(&mut self, request: RequestInfo) -> RetryDecision {
        use RequestAttemptError::UnableToAllocStreamId;
        match request.error {
            RequestAttemptError::DbError(DbError::IsBootstrapping, _) | UnableToAllocStreamId => {
                RetryDecision::RetryNextTarget(None)
            }
            error if is_unknown_table(error) => RetryDecision::RetryNextTarget(None),
            _ => RetryDecision::DontRetry,
        }
    }

    fn reset(&mut self) {}
}
