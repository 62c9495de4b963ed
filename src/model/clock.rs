//! The server's time, which is passed in so that tests can move it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

pub trait Clock: Send + Sync {
    /// Microseconds since 1970.
    fn micros(&self) -> i64;

    fn second(&self) -> i64 {
        self.micros().div_euclid(1_000_000)
    }
}

/// The time in microseconds, but above `last`, which becomes that.
pub fn next_unique_micros(clock: &dyn Clock, last: &AtomicI64) -> i64 {
    let now = clock.micros();
    let next = |last: i64| now.max(last.saturating_add(1));
    next(last.update(Ordering::SeqCst, Ordering::SeqCst, next))
}

/// How far a server timestamp may be ahead of the clock. It absorbs a leap second.
pub const MAX_CLOCK_LEAD_MICROS: i64 = 1_000_000;

/// Gives strictly increasing timestamps, except that it follows a clock that steps back by more than
/// [`MAX_CLOCK_LEAD_MICROS`]. A timestamp from the future would hide the writes of clients with a correct clock.
pub struct UniqueClock {
    clock: Arc<dyn Clock>,
    last_micros: AtomicI64,
}

impl UniqueClock {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, last_micros: i64::MIN.into() }
    }

    #[inline]
    pub fn next_micros(&self) -> i64 {
        self.next_micros_at_least(i64::MIN)
    }

    #[inline]
    pub fn next_micros_at_least(&self, min_micros: i64) -> i64 {
        let mut next = 0;
        // The clock is read after `last`, so a thread that was descheduled does not see a step back.
        self.last_micros.update(Ordering::SeqCst, Ordering::SeqCst, |last| {
            let now = self.clock.micros();
            let is_ahead = (now..now + MAX_CLOCK_LEAD_MICROS).contains(&last);
            next = min_micros.max(if is_ahead { last + 1 } else { now });
            next
        });
        next
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn micros(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
    }
}

/// A clock that moves only when told to.
pub struct ManualClock(AtomicI64);

impl ManualClock {
    pub fn at_second(second: i64) -> Self {
        Self(AtomicI64::new(second * 1_000_000))
    }

    pub fn advance(&self, seconds: i64) {
        self.0.fetch_add(seconds * 1_000_000, Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    fn micros(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}
