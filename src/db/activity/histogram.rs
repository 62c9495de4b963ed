//! Counts of values by size, in the buckets that Cassandra's nodetool shows.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::PerWorker;

/// The highest value of each bucket: a fifth above the one before. One more bucket takes the rest.
pub const BOUNDS: [u32; 90] = {
    let (mut bounds, mut index) = ([1; _], 1);
    while index < bounds.len() {
        let step = (bounds[index - 1] + 2) / 5;
        bounds[index] = bounds[index - 1] + if step == 0 { 1 } else { step };
        index += 1;
    }
    bounds
};

#[derive(Default)]
pub struct Histogram(PerWorker<Shard>);

#[repr(C)]
struct Shard {
    /// First, to share a cache line with the buckets of small values.
    sum: AtomicU64,
    buckets: [AtomicU64; BOUNDS.len() + 1],
}

impl Default for Shard {
    fn default() -> Self {
        Self { sum: 0.into(), buckets: [const { AtomicU64::new(0) }; _] }
    }
}

/// A histogram at one moment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Distribution {
    pub sum: u64,
    /// Empty if nothing was counted.
    buckets: Vec<u64>,
}

impl Histogram {
    #[inline]
    pub fn record(&self, value: u64) {
        self.record_shared(value, 1);
    }

    /// Records `count` equal values that add up to `total`.
    #[inline]
    pub fn record_shared(&self, total: u64, count: u64) {
        let Some(value) = total.checked_div(count) else { return };
        let shard = self.0.mine();
        shard.buckets[BOUNDS.partition_point(|&bound| u64::from(bound) < value)].fetch_add(count, Relaxed);
        shard.sum.fetch_add(total, Relaxed);
    }

    pub fn read(&self) -> Distribution {
        let mut total = Distribution::default();
        for Shard { sum, buckets } in self.0.all() {
            total.sum += sum.load(Relaxed);
            total.buckets.resize(buckets.len(), 0);
            total.buckets.iter_mut().zip(buckets).for_each(|(total, count)| *total += count.load(Relaxed));
        }
        total
    }
}

impl Distribution {
    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// By its place in [`BOUNDS`].
    pub fn bucket(&self, index: usize) -> u64 {
        self.buckets.get(index).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_under_the_first_bound_that_is_not_below_it() {
        assert_eq!((&BOUNDS[6..12], BOUNDS[89]), (&[7, 8, 10, 12, 14, 17][..], 25_109_160));
        let histogram = Histogram::default();
        [0, 1, 9, 10, 11, 25_109_161].into_iter().for_each(|value| histogram.record(value));
        histogram.record_shared(35, 4);
        histogram.record_shared(35, 0);
        let read = histogram.read();
        assert_eq!([0, 7, 8, 9, 90].map(|index| read.bucket(index)), [2, 4, 2, 1, 1]);
        assert_eq!((read.count(), read.sum), (10, 25_109_227));
    }
}
