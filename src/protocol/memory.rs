//! One budget for the requests and replies that all connections hold at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytesize::ByteSize;

use crate::db::DbError;

/// A buffer has this much without asking, so that small calls are served whatever others do.
pub const FREE_BYTES: usize = 16 << 10;
/// The last quarter of the budget is kept for buffers up to this size.
pub const SMALL_BUFFER_BYTES: usize = 1 << 20;
/// A reply is counted in steps of this size, and in full once it has to wait.
const STEP_BYTES: usize = 1 << 20;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// One buffer's share, given back when it is dropped.
pub struct Lease {
    budget: Arc<Budget>,
    held: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: 0.into() })
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        Lease { budget: self.clone(), held: 0 }
    }

    /// Whether a buffer of this size fits when no other buffer is leased.
    pub fn can_fit(&self, buffer_bytes: usize) -> bool {
        buffer_bytes.saturating_sub(FREE_BYTES) <= self.get_ceiling(buffer_bytes)
    }

    /// The total of all leases up to which a buffer of this size may grow.
    fn get_ceiling(&self, buffer_bytes: usize) -> usize {
        if buffer_bytes <= SMALL_BUFFER_BYTES { self.limit } else { self.limit / 4 * 3 }
    }

    pub fn create_overload_error(&self) -> DbError {
        let limit = ByteSize::b(self.limit as u64);
        DbError::Overloaded(format!(
            "the server is at its limit of {limit} for requests and replies in flight (--max-in-flight); try again"
        ))
    }
}

impl Lease {
    /// Makes the lease cover a buffer of this size, or leaves it as it was.
    pub fn resize(&mut self, bytes: usize) -> Result<(), DbError> {
        let (held, requested) = (self.held, bytes.saturating_sub(FREE_BYTES));
        let ceiling = self.budget.get_ceiling(bytes);
        let swap = |used: usize| Some(used - held + requested).filter(|&used| requested <= held || used <= ceiling);
        if requested != held && self.budget.used.try_update(Relaxed, Relaxed, swap).is_err() {
            return Err(self.budget.create_overload_error());
        }
        self.held = requested;
        Ok(())
    }

    pub fn is_held(&self) -> bool {
        self.held > 0
    }

    pub fn release(&mut self) {
        if self.is_held() {
            self.budget.used.fetch_sub(std::mem::take(&mut self.held), Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

/// How large one reply may grow: up to its own limit, and as far as the budget has room.
pub struct ReplyBudget {
    limit: usize,
    lease: Lease,
    /// The size at which the limits are next looked at.
    checked: usize,
}

impl ReplyBudget {
    pub fn new(limit: usize, lease: Lease) -> Self {
        Self { limit, lease, checked: STEP_BYTES.min(limit) }
    }

    #[inline]
    pub fn check(&mut self, size: usize) -> Result<(), DbError> {
        if size <= self.checked { Ok(()) } else { self.grow(size) }
    }

    #[cold]
    fn grow(&mut self, size: usize) -> Result<(), DbError> {
        if size > self.limit {
            let limit = ByteSize::b(self.limit as u64);
            return Err(DbError::Invalid(format!(
                "the reply would exceed the limit of {limit} (--max-reply); ask for fewer rows or columns"
            )));
        }
        let next = (size + STEP_BYTES).min(self.limit);
        self.lease.resize(next)?;
        self.checked = next;
        Ok(())
    }

    /// Counts all of a reply, because its client is slow to take it.
    pub fn keep(&mut self, size: usize) -> Result<(), DbError> {
        self.lease.resize(size)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.lease.release();
        self.checked = STEP_BYTES.min(self.limit);
    }
}
