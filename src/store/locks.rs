//! Row locks for writes that first read their row. A task that waits for one does not block its thread.

use std::hash::{BuildHasher, RandomState};

use smallvec::SmallVec;
use tokio::sync::{Mutex, MutexGuard};

const STRIPE_COUNT: usize = 1024;

/// The default holds no lock.
#[derive(Default)]
pub struct RowLockGuard<'a>(SmallVec<MutexGuard<'a, ()>, 1>);

/// Rows share a fixed number of locks, by the hash of their id.
pub(super) struct StripedLocks<L> {
    stripes: Box<[L]>,
    hasher: RandomState,
}

pub(super) type RowLocks = StripedLocks<Mutex<()>>;

impl<L: Default> Default for StripedLocks<L> {
    fn default() -> Self {
        Self { stripes: (0..STRIPE_COUNT).map(|_| L::default()).collect(), hasher: RandomState::new() }
    }
}

impl<L> StripedLocks<L> {
    /// Returns the rows' locks without duplicates, in an order that cannot deadlock.
    pub fn get_stripes<'r>(&self, decorated_keys: impl IntoIterator<Item = &'r [u8]>) -> SmallVec<&L, 4> {
        let mut indexes: SmallVec<usize, 4> = decorated_keys
            .into_iter()
            .map(|decorated_key| self.hasher.hash_one(decorated_key) as usize % STRIPE_COUNT)
            .collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes.iter().map(|&index| &self.stripes[index]).collect()
    }
}

impl RowLocks {
    pub async fn lock_rows(&self, decorated_keys: &[&[u8]]) -> RowLockGuard<'_> {
        let mut guards = RowLockGuard::default();
        for stripe in self.get_stripes(decorated_keys.iter().copied()) {
            guards.0.push(stripe.lock().await);
        }
        guards
    }
}
