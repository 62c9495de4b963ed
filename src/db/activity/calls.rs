//! The calls of every protocol, by name.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Distribution, Histogram, PerWorker};

/// Several times as many as there are names, so that few collide.
const SLOTS: usize = 256;

/// `name` must be one of a fixed few, and never whatever a client sent.
#[derive(Debug, Clone, Copy)]
pub struct CallName<'a> {
    pub protocol: &'static str,
    pub name: &'a str,
    pub stage: Stage,
}

/// The pool that `nodetool tpstats` shows a call under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Read,
    Mutation,
    Migration,
    Misc,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The request was invalid, not allowed, or needed more replicas.
    Refused,
    /// The server did not know the call, was at a limit, or could not do it.
    Failed,
}

/// A hash table that only grows, so a look-up needs no lock.
pub struct Calls([OnceLock<Box<Counters>>; SLOTS]);

struct Counters {
    protocol: &'static str,
    name: Box<str>,
    stage: Stage,
    begun: PerWorker<AtomicU64>,
    micros: Histogram,
    rejected: AtomicU64,
    failed: AtomicU64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CallStats {
    pub protocol: String,
    pub name: String,
    pub stage: Stage,
    pub active: u64,
    /// Of the finished ones, from the whole request to a reply that may be sent.
    pub micros: Distribution,
    #[serde(rename = "refused")]
    pub rejected: u64,
    pub failed: u64,
}

/// The call is finished when this is dropped.
pub struct RunningCall<'a> {
    counters: &'a Counters,
    start_time: Instant,
}

impl Default for Calls {
    fn default() -> Self {
        Self([const { OnceLock::new() }; _])
    }
}

impl Calls {
    #[inline]
    pub fn begin(&self, CallName { protocol, name, stage }: CallName<'_>) -> RunningCall<'_> {
        let new = || {
            let (begun, micros, rejected, failed) = Default::default();
            Box::new(Counters { protocol, name: name.into(), stage, begun, micros, rejected, failed })
        };
        let first = name.bytes().fold(0usize, |sum, byte| sum + usize::from(byte));
        let counters = (first..first + SLOTS)
            .map(|slot| &**self.0[slot % SLOTS].get_or_init(new))
            .find(|counters| *counters.name == *name && counters.protocol == protocol)
            .expect("there are fewer names of calls than slots");
        counters.begun.mine().fetch_add(1, Relaxed);
        RunningCall { counters, start_time: Instant::now() }
    }

    /// Those that have been made, by name.
    pub fn read(&self) -> Vec<CallStats> {
        let read = |counters: &Counters| {
            let micros = counters.micros.read();
            let begun: u64 = counters.begun.all().map(|begun| begun.load(Relaxed)).sum();
            CallStats {
                protocol: counters.protocol.into(),
                name: counters.name.to_string(),
                stage: counters.stage,
                active: begun.saturating_sub(micros.count()),
                micros,
                rejected: counters.rejected.load(Relaxed),
                failed: counters.failed.load(Relaxed),
            }
        };
        let mut calls: Vec<_> = self.0.iter().filter_map(OnceLock::get).map(|counters| read(counters)).collect();
        calls.sort_by(|a, b| (&a.protocol, &a.name).cmp(&(&b.protocol, &b.name)));
        calls
    }
}

impl RunningCall<'_> {
    #[inline]
    pub fn finish(self, fault: Option<Fault>) {
        match fault {
            None => {}
            Some(Fault::Refused) => _ = self.counters.rejected.fetch_add(1, Relaxed),
            Some(Fault::Failed) => _ = self.counters.failed.fetch_add(1, Relaxed),
        }
    }
}

impl Drop for RunningCall<'_> {
    #[inline]
    fn drop(&mut self) {
        self.counters.micros.record((self.start_time.elapsed().as_nanos() as u64 + 500) / 1000);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_share_a_slot_are_counted_apart() {
        let calls = Calls::default();
        let begin = |protocol, name| calls.begin(CallName { protocol, name, stage: Stage::Read });
        begin("one", "ab").finish(Some(Fault::Refused));
        begin("one", "ba").finish(Some(Fault::Failed));
        begin("one", "ba").finish(None);
        let _running = begin("two", "ab");
        let stats = calls.read().into_iter().map(|call| [call.active, call.micros.count(), call.rejected, call.failed]);
        assert_eq!(stats.collect::<Vec<_>>(), [[0, 1, 1, 0], [0, 2, 0, 1], [1, 0, 0, 0]]);
    }
}
