//! What the server has done since it started, counted once for nodetool and for Prometheus.
//!
//! Counting is on the path of every call. So it takes no lock, allocates only the first time, and
//! writes to memory that belongs to the thread's worker.

mod calls;
mod histogram;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::calls::{CallName, CallStats, Calls, Fault, RunningCall, Stage};
pub use self::histogram::{BOUNDS, Distribution, Histogram};

/// Workers beyond this many share.
const SHARDS: usize = 16;

/// A value for each of the runtime's workers, made when that first needs it.
#[derive(Default)]
struct PerWorker<T>([OnceLock<Box<OwnCacheLines<T>>>; SHARDS]);

#[derive(Default)]
#[repr(align(128))]
struct OwnCacheLines<T>(T);

impl<T: Default> PerWorker<T> {
    #[inline]
    fn mine(&self) -> &T {
        &self.0[tokio::runtime::worker_index().unwrap_or(0) % SHARDS].get_or_init(Box::default).0
    }

    fn all(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(OnceLock::get).map(|shard| &shard.0)
    }
}

/// One column family's work. Times are in microseconds, and leave out the wait for the log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Activity<H = Histogram> {
    /// An entry for each row that was read by its key.
    pub reads: H,
    /// For each of those, how many tables had it.
    #[serde(rename = "tables_per_read")]
    pub sstables_per_read: H,
    /// An entry for each read of a range or by an index.
    pub scans: H,
    /// An entry for each row that was written.
    pub writes: H,
}

impl Activity {
    pub fn read(&self) -> Activity<Distribution> {
        Activity {
            reads: self.reads.read(),
            sstables_per_read: self.sstables_per_read.read(),
            scans: self.scans.read(),
            writes: self.writes.read(),
        }
    }
}

impl super::Db {
    /// For work that has read the clock anyway, so that timing it costs one more reading.
    #[inline]
    pub(super) fn micros_since(&self, start_time: i64) -> u64 {
        (self.clock.micros() - start_time).max(0).cast_unsigned()
    }
}
