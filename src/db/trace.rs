//! What the server did for the requests that ask for it. The latest traces are kept in memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use uuid::Uuid;

use super::{Db, RequiredPermission, Result, Session};
use crate::model::time_uuid;

const KEPT_TRACES: usize = 1000;
const MAX_EVENTS: usize = 100;
const MAX_PARAMETER_CHARS: usize = 2000;

#[derive(Default)]
pub(super) struct Traces(Mutex<VecDeque<Arc<Trace>>>);

#[derive(Default)]
pub struct Trace {
    pub id: Uuid,
    pub request: String,
    pub parameters: Vec<(&'static str, String)>,
    /// In microseconds, as are the other times.
    pub started_at: i64,
    pub duration: i64,
    pub events: Vec<TraceEvent>,
    user: Option<String>,
}

pub struct TraceEvent {
    pub elapsed: i64,
    pub thread: String,
    pub activity: String,
}

/// A trace under way. It can be read once this is dropped, which must be before its reply is sent.
pub struct Tracer {
    db: Arc<Db>,
    start_time: Instant,
    trace: Mutex<Trace>,
}

impl Tracer {
    pub fn note(&self, activity: String) {
        let (elapsed, thread) = (self.elapsed(), std::thread::current().name().unwrap_or_default().to_owned());
        let events = &mut self.trace.lock().events;
        if events.len() < MAX_EVENTS {
            events.push(TraceEvent { elapsed, thread, activity });
        }
    }

    /// Leaves no trace.
    pub fn abandon(&self) {
        self.trace.lock().id = Uuid::nil();
    }

    fn elapsed(&self) -> i64 {
        self.start_time.elapsed().as_micros() as i64
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let trace = Trace { duration: self.elapsed(), ..std::mem::take(self.trace.get_mut()) };
        if trace.id.is_nil() {
            return;
        }
        let mut kept = self.db.traces.0.lock();
        if kept.len() == KEPT_TRACES {
            kept.pop_front();
        }
        kept.push_back(trace.into());
    }
}

impl Session {
    pub fn new_trace_id(&self) -> Uuid {
        Uuid::from_bytes(time_uuid::numbered(self.unique_micros(), fastrand::u64(..)))
    }

    /// Traces what this session does until [`Self::take_tracer`]. Who has not logged in gets no trace.
    pub fn start_trace(&mut self, id: Uuid, request: &str) {
        if self.authorize(RequiredPermission::Login).is_ok() {
            let (started_at, user) = (self.db.clock.micros(), self.user().map(str::to_owned));
            let trace = Trace { id, request: request.into(), started_at, user, ..Trace::default() }.into();
            self.tracer = Some(Tracer { db: self.db.clone(), start_time: Instant::now(), trace }.into());
        }
    }

    #[inline]
    pub fn take_tracer(&mut self) -> Option<Arc<Tracer>> {
        self.tracer.take()
    }

    #[inline]
    pub fn trace(&self, activity: impl FnOnce() -> String) {
        if let Some(tracer) = &self.tracer {
            tracer.note(activity());
        }
    }

    #[inline]
    pub fn trace_parameter(&self, name: &'static str, value: impl std::fmt::Display) {
        if let Some(tracer) = &self.tracer {
            tracer.trace.lock().parameters.push((name, format!("{value:.MAX_PARAMETER_CHARS$}")));
        }
    }

    /// A statement can hold data, so only an administrator sees the traces of other users.
    pub fn traces(&self) -> Result<Vec<Arc<Trace>>> {
        self.authorize(RequiredPermission::Login)?;
        let sees_all = self.authorize(RequiredPermission::Administration).is_ok();
        let kept = self.db.traces.0.lock();
        Ok(kept.iter().filter(|trace| sees_all || trace.user.as_deref() == self.user()).cloned().collect())
    }
}
