//! Retries of an optimistic change that conflicted with another server's.

use std::time::Duration;

use super::DbError;
use crate::store::StoreError;

/// With the delays, these take up to ten seconds.
const MAX_ATTEMPTS: u32 = 100;
const MAX_DELAY_MILLIS: u64 = 100;

#[derive(Default)]
pub struct ConflictBackoff {
    attempt_count: u32,
}

impl ConflictBackoff {
    /// Returns true, after a random delay, if `error` is a conflict and attempts remain.
    pub async fn should_retry(&mut self, error: &DbError) -> bool {
        self.attempt_count += 1;
        let should_retry = matches!(error, DbError::Store(StoreError::Conflict)) && self.attempt_count < MAX_ATTEMPTS;
        if should_retry {
            let max_delay_millis = MAX_DELAY_MILLIS.min(1 << self.attempt_count.min(16));
            tokio::time::sleep(Duration::from_micros(fastrand::u64(..1000 * max_delay_millis))).await;
        }
        should_retry
    }
}
