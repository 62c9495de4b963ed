//! The timed part of a run: connections add to a tally, and the main thread watches it.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use parking_lot::Mutex;

use super::process::Watch;
use super::report::Interval;

const SAMPLE_PERIOD: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, clap::Args)]
pub struct Timing {
    /// Run each workload for this long before timing it
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    pub warm_up: Duration,
    /// Time each workload for this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub duration: Duration,
    /// Print the rate and the worst stall of each interval of this length
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub interval: Option<Duration>,
    /// Spread the connections over this many threads
    #[arg(long, default_value = "1")]
    pub threads: NonZeroUsize,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse::<f32>()?.into())?)
}

/// One call, or the several that a workload times as one.
#[derive(Default)]
pub struct Round {
    pub latency: Duration,
    pub reply_bytes: u64,
    pub timed_out: bool,
}

#[derive(Clone)]
pub struct Tally {
    /// Of the calls that succeeded.
    pub latency_nanos: Histogram<u64>,
    pub timeouts: u64,
    pub reply_bytes: u64,
    last_success: Instant,
    worst_stall: Duration,
}

impl Tally {
    pub fn new(now: Instant) -> Self {
        let latency_nanos = Histogram::new(3).expect("three digits is a valid precision");
        Self { latency_nanos, timeouts: 0, reply_bytes: 0, last_success: now, worst_stall: Duration::ZERO }
    }

    pub fn calls(&self) -> u64 {
        self.latency_nanos.len()
    }

    pub fn record(&mut self, round: &Round, ended: Instant) -> Result<()> {
        if round.timed_out {
            self.timeouts += 1;
            return Ok(());
        }
        self.worst_stall = self.worst_stall.max(ended - self.last_success);
        self.last_success = self.last_success.max(ended);
        self.reply_bytes += round.reply_bytes;
        Ok(self.latency_nanos.record(round.latency.as_nanos() as u64)?)
    }

    /// The longest time in which no call succeeded, since this was last asked. One that has not ended counts too.
    fn take_worst_stall(&mut self, now: Instant) -> Duration {
        mem::take(&mut self.worst_stall).max(now - self.last_success)
    }
}

pub struct Window {
    pub tally: Tally,
    pub elapsed: Duration,
    /// Just one, unless the options ask for more.
    pub intervals: Vec<Interval>,
    pub client_cpu: Duration,
    pub server: Option<(Duration, Watch)>,
}

impl Window {
    /// Waits out the warm-up, then watches the tally until the time is up or `failed` is set.
    pub fn observe(
        tally: &Mutex<Tally>,
        failed: &AtomicBool,
        timing: &Timing,
        server_pid: Option<u32>,
    ) -> Result<Self> {
        let pause = |remaining: Duration| {
            thread::sleep(remaining.clamp(Duration::from_millis(1), SAMPLE_PERIOD));
            ensure!(!failed.load(Ordering::Relaxed), "a connection failed");
            Ok(())
        };
        let warming = Instant::now();
        while let Some(remaining) = timing.warm_up.checked_sub(warming.elapsed()) {
            pause(remaining)?;
        }
        let (client, mut server) = (Watch::start(std::process::id())?, server_pid.map(Watch::start).transpose()?);
        let started = Instant::now();
        *tally.lock() = Tally::new(started);
        let mut intervals = Vec::new();
        let (mut elapsed_before, mut calls_before) = (Duration::ZERO, 0);
        loop {
            let deadline =
                timing.interval.map_or(Duration::MAX, |interval| interval.saturating_mul(intervals.len() as u32 + 1));
            pause(deadline.min(timing.duration).saturating_sub(started.elapsed()))?;
            server.iter_mut().try_for_each(Watch::sample_memory)?;
            let mut live = tally.lock();
            let elapsed = started.elapsed();
            // A rate needs at least one call, however slow the server is.
            let finished = elapsed >= timing.duration && live.calls() + live.timeouts > 0;
            if !finished && elapsed < deadline {
                continue;
            }
            let (stall, tally) = (live.take_worst_stall(started + elapsed), live.clone());
            drop(live);
            let interval = Interval {
                end_seconds: elapsed.as_secs_f64(),
                rate: (tally.calls() - calls_before) as f64 / (elapsed - elapsed_before).as_secs_f64(),
                worst_stall_ms: stall.as_secs_f64() * 1e3,
            };
            if timing.interval.is_some() {
                println!("{interval}");
            }
            intervals.push(interval);
            (elapsed_before, calls_before) = (elapsed, tally.calls());
            if finished {
                let server = server.map(|watch| watch.cpu_used().map(|cpu| (cpu, watch))).transpose()?;
                return Ok(Self { tally, elapsed, intervals, client_cpu: client.cpu_used()?, server });
            }
        }
    }

    pub fn rate(&self) -> f64 {
        self.tally.calls() as f64 / self.elapsed.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_success_ends_a_stall() {
        let start = Instant::now();
        let get_instant = |millis| start + Duration::from_millis(millis);
        let mut tally = Tally::new(start);
        for (millis, timed_out) in [(10, false), (40, true), (60, false), (65, false)] {
            tally.record(&Round { timed_out, ..Round::default() }, get_instant(millis)).unwrap();
        }
        assert_eq!((tally.calls(), tally.timeouts), (3, 1));
        assert_eq!(tally.take_worst_stall(get_instant(70)).as_millis(), 50);
        assert_eq!(tally.take_worst_stall(get_instant(85)).as_millis(), 20);
    }
}
