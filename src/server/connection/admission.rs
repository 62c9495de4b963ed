//! Back-pressure: requests wait for memory in arrival order, before they are received and before they are applied.
//!
//! A buffer first grows with the bytes that arrive, from a pool that nobody waits for. When that pool
//! is empty, the request waits for a reservation of its whole size. The holder of a reservation needs
//! nothing more from these pools to complete, so partly received requests cannot deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::protocol::memory::SMALL_BUFFER_BYTES;

/// A semaphore counts permits in a `u32`, so one permit is this many bytes.
const PERMIT_BYTES: usize = 1 << 10;
/// Smaller writes are applied without a reservation.
const MIN_THROTTLED_WRITE_BYTES: usize = 64 << 10;

/// A FIFO semaphore of bytes.
pub struct BytePool {
    semaphore: Arc<Semaphore>,
    capacity_permits: u32,
    waiter_count: AtomicUsize,
}

/// Counts one waiter of a pool until it is dropped.
struct WaiterGuard<'a>(&'a AtomicUsize);

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn count_permits(bytes: usize) -> u32 {
    bytes.div_ceil(PERMIT_BYTES).try_into().unwrap_or(u32::MAX)
}

impl BytePool {
    fn new(capacity_bytes: usize) -> Self {
        let capacity_permits = count_permits(capacity_bytes).max(1);
        Self { semaphore: Semaphore::new(capacity_permits as usize).into(), capacity_permits, waiter_count: 0.into() }
    }

    /// Makes `permit` cover `bytes`. Returns false, and changes nothing, if the pool has too few.
    pub fn try_grow(&self, permit: &mut Option<OwnedSemaphorePermit>, bytes: usize) -> bool {
        let held_permits = permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits) as u32;
        let missing_permits = count_permits(bytes).saturating_sub(held_permits);
        let Ok(acquired) = self.semaphore.clone().try_acquire_many_owned(missing_permits) else { return false };
        match permit {
            Some(permit) => permit.merge(acquired),
            None => *permit = Some(acquired),
        }
        true
    }

    /// A reservation above the capacity takes the whole pool.
    pub async fn reserve_bytes(&self, bytes: usize) -> OwnedSemaphorePermit {
        self.waiter_count.fetch_add(1, Relaxed);
        let _guard = WaiterGuard(&self.waiter_count);
        let permits = count_permits(bytes).min(self.capacity_permits);
        self.semaphore.clone().acquire_many_owned(permits).await.expect("the semaphore is never closed")
    }

    pub fn has_waiters(&self) -> bool {
        self.waiter_count.load(Relaxed) > 0
    }
}

/// Request buffers get less than a third of `--max-in-flight`. The rest is for replies and for the copies of writes.
pub struct Admission {
    /// For buffers that grow without a reservation.
    pub unreserved: BytePool,
    /// Separate, so that requests up to [`SMALL_BUFFER_BYTES`] never wait behind larger ones.
    medium_requests: BytePool,
    large_requests: BytePool,
    /// For writes that are applied and not yet acknowledged. Each has a copy in a memtable and one in
    /// the commit log's queue, and the store's own back-pressure only delays acknowledgements.
    unacknowledged_writes: BytePool,
}

impl Admission {
    pub fn new(max_in_flight_bytes: usize) -> Self {
        let create_pool = |divisor: usize| BytePool::new(max_in_flight_bytes / divisor);
        Self {
            unreserved: create_pool(16),
            medium_requests: create_pool(8),
            large_requests: create_pool(8),
            unacknowledged_writes: create_pool(16),
        }
    }

    pub fn get_request_pool(&self, request_bytes: usize) -> &BytePool {
        if request_bytes <= SMALL_BUFFER_BYTES { &self.medium_requests } else { &self.large_requests }
    }

    /// Waits until a write of this size may be applied. The permit must be held until it is acknowledged.
    #[inline]
    pub async fn admit_write(&self, request_bytes: usize) -> Option<OwnedSemaphorePermit> {
        if request_bytes < MIN_THROTTLED_WRITE_BYTES {
            return None;
        }
        Some(Box::pin(self.unacknowledged_writes.reserve_bytes(request_bytes)).await)
    }
}
