//! How a gateway knows that its catalog lists every index that its writes must maintain.
//!
//! Each successful read of the catalog grants a lease. A write must hold one before it sends each row, and again
//! after the last row is stored. A gateway that adds an index first puts the catalog on all of its replicas, then
//! waits until every older lease has expired, and only then scans the existing rows. So however long a write
//! takes, either the scan sees its rows, or the write learns of the index before it is acknowledged.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use scylla::statement::Consistency;
use tokio::time::Instant;

use super::catalog::CatalogTable;
use super::failure::{fault, no_node};
use super::query::run_at;
use super::replicas;
use crate::store::{Result, StoreError, StoredCatalog};

const LEASE_DURATION: Duration = Duration::from_millis(1500);
/// Longer than a lease, so that no gateway with a lease is more than one epoch behind.
pub(super) const EPOCH_DURATION: Duration = Duration::from_secs(2);
/// Cassandra's default write timeout. It gives a write that is never acknowledged the time to reach the scan.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Lease {
    /// Held during a refresh, so that concurrent callers share one query.
    refresh_lock: tokio::sync::Mutex<()>,
    state: Mutex<LeaseState>,
    /// See [`super::sweep`].
    pub index_epoch: AtomicI64,
}

#[derive(Default)]
struct LeaseState {
    /// When the last successful refresh started.
    granted_at: Option<Instant>,
    /// When the last refresh ended, and its error, if it failed.
    failure: Option<(Instant, String)>,
}

impl LeaseState {
    fn is_held_at(&self, time: Instant) -> bool {
        self.granted_at.is_some_and(|granted_at| time <= granted_at + LEASE_DURATION)
    }
}

impl CatalogTable {
    /// Reads the catalog, unless a read that started after this call has already succeeded or one has just failed.
    pub async fn refresh(&self) -> Result<()> {
        let request_time = Instant::now();
        let _lock = self.lease.refresh_lock.lock().await;
        match &*self.lease.state.lock() {
            state if state.granted_at > Some(request_time) => return Ok(()),
            LeaseState { failure: Some((failed_at, cause)), .. } if *failed_at > request_time => {
                return Err(StoreError::TimedOut(cause.clone()));
            }
            _ => {}
        }
        let start_time = Instant::now();
        let result = self.fetch().await;
        let mut state = self.lease.state.lock();
        state.failure = result.as_ref().err().map(|error| (Instant::now(), error.to_string()));
        if result.is_ok() {
            state.granted_at = Some(start_time);
        }
        result
    }

    pub async fn load_after(&self, revision: i64) -> Result<Option<StoredCatalog>> {
        let result = self.refresh().await;
        self.get_known_after(revision).map_or(result.map(|()| None), |stored| Ok(Some(stored)))
    }

    /// While the catalog cannot be read, requests go on with the last one, and only writes need the lease.
    pub fn is_current(&self, revision: i64) -> bool {
        let (state, now) = (self.lease.state.lock(), Instant::now());
        let has_just_failed = state.failure.as_ref().is_some_and(|(failed_at, _)| now <= *failed_at + LEASE_DURATION);
        (state.is_held_at(now) || has_just_failed) && self.get_revision() <= revision
    }

    pub fn check_reachable(&self) -> Result<()> {
        self.lease.state.lock().failure.as_ref().map_or(Ok(()), |(_, cause)| Err(fault(cause)))
    }

    async fn renew_expired_lease(&self) -> Result<()> {
        if !self.lease.state.lock().is_held_at(Instant::now())
            && let Err(error) = Box::pin(self.refresh()).await
        {
            crate::log_limited!(Warn, "rejecting writes, because the catalog cannot be read: {error}");
            return Err(no_node());
        }
        Ok(())
    }

    /// Renews the lease if it has expired. Fails if an index has been added since `catalog_revision`.
    pub async fn check_lease(&self, catalog_revision: i64) -> Result<()> {
        self.renew_expired_lease().await?;
        if self.get_last_index_revision() > catalog_revision { Err(StoreError::StaleCatalog) } else { Ok(()) }
    }

    /// Renews the lease if it has expired.
    pub async fn read_index_epoch(&self) -> Result<i64> {
        self.renew_expired_lease().await.map(|()| self.lease.index_epoch.load(Relaxed))
    }

    /// When it returns, every gateway that holds a lease has at least this epoch.
    pub async fn establish_index_epoch(&self, epoch: i64) -> Result<()> {
        let text = format!("UPDATE {} USING TIMESTAMP {epoch} SET index_epoch = {epoch} WHERE id = 0", self.name);
        run_at(&self.session, Consistency::All, &text, &()).await?;
        self.lease.index_epoch.fetch_max(epoch, Relaxed);
        tokio::time::sleep(EPOCH_DURATION).await;
        Ok(())
    }

    /// A lease can be granted by a single replica, so all of them must have the current revision first.
    pub async fn wait_for_lease_expiry(&self) -> Result<()> {
        replicas::fill_replicas(self).await?;
        tokio::time::sleep(LEASE_DURATION + WRITE_TIMEOUT).await;
        Ok(())
    }
}
