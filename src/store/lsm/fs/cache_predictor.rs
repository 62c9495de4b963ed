//! Predicts from the latency of a file's recent reads whether the next one will hit the page cache.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Below the latency of an NVMe drive. A read is allowed one more nanosecond for each byte that it copies.
const MAX_HIT_LATENCY: Duration = Duration::from_micros(50);
/// A hit is predicted after this many consecutive hits.
const REQUIRED_HIT_COUNT: u32 = 32;

/// It starts by predicting a miss. A wrong prediction of a hit blocks a runtime thread for one read.
#[derive(Default)]
pub struct CachePredictor {
    consecutive_hit_count: AtomicU32,
}

impl CachePredictor {
    pub fn predicts_hit(&self) -> bool {
        self.consecutive_hit_count.load(Ordering::Relaxed) >= REQUIRED_HIT_COUNT
    }

    /// While reads keep hitting, this writes no shared memory.
    pub fn record_read(&self, byte_count: usize, latency: Duration) {
        if latency > MAX_HIT_LATENCY + Duration::from_nanos(byte_count as u64) {
            self.consecutive_hit_count.store(0, Ordering::Relaxed);
        } else if !self.predicts_hit() {
            self.consecutive_hit_count.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hit_is_predicted_only_after_consecutive_fast_reads() {
        let predictor = CachePredictor::default();
        for _ in 0..2 {
            for _ in 0..REQUIRED_HIT_COUNT {
                assert!(!predictor.predicts_hit());
                predictor.record_read(4096, Duration::from_micros(2));
            }
            predictor.record_read(1 << 20, Duration::from_micros(200));
            assert!(predictor.predicts_hit(), "copying 1 MiB takes that long");
            predictor.record_read(4096, Duration::from_micros(200));
        }
    }
}
