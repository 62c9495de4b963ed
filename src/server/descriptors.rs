//! Fits the connections to the limit on open files, so that clients never take the descriptors of storage.

use std::collections::VecDeque;
use std::fmt;

use anyhow::ensure;
use rustix::process::{Resource, getrlimit};
use tokio_util::task::AbortOnDropHandle;

use super::ServerOptions;
use crate::store::lsm::get_descriptor_budget;

/// For the standard streams, the log file, the runtime, and each listener with the connection that it just accepted.
const PROCESS_DESCRIPTORS: usize = 32;
/// The most short-lived connections of one listener, under a high limit on open files.
const MAX_TRANSIENT_CONNECTIONS: usize = 64;

pub struct ConnectionLimits {
    /// Thrift and native connections together.
    pub client_count: usize,
    /// For each listener: connections that are being refused, or requests for metrics.
    pub transient_count: usize,
    /// The limit on open files, if that and not `--max-connections` decides `client_count`.
    open_file_limit: Option<usize>,
}

impl ConnectionLimits {
    pub fn new(options: &ServerOptions) -> anyhow::Result<Self> {
        let open_file_limit = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        let transient_count = (open_file_limit / 32).clamp(1, MAX_TRANSIENT_CONNECTIONS);
        let listener_count = 1 + usize::from(!options.no_native) + usize::from(options.metrics_port.is_some());
        // A gateway has no files, and its driver's connections take the share of storage.
        let reserved_count = get_descriptor_budget() + PROCESS_DESCRIPTORS + listener_count * transient_count;
        ensure!(
            open_file_limit > reserved_count,
            "the limit of {open_file_limit} open files (ulimit -n) leaves none for clients; the server needs {reserved_count}"
        );
        let configured_count = options.limits.max_connections as usize;
        let client_count = configured_count.min(open_file_limit - reserved_count);
        let open_file_limit = (client_count < configured_count).then_some(open_file_limit);
        let limits = Self { client_count, transient_count, open_file_limit };
        if open_file_limit.is_some() {
            log::warn!("--max-connections is {configured_count}, but the server has a {limits}");
        }
        Ok(limits)
    }
}

impl fmt::Display for ConnectionLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "limit of {} connections", self.client_count)?;
        match self.open_file_limit {
            Some(limit) => write!(f, ", set by the limit of {limit} open files (ulimit -n)"),
            None => write!(f, " (--max-connections)"),
        }
    }
}

/// The tasks of a listener's short-lived connections. At `capacity` a new one closes the oldest, so
/// clients that hang cannot keep others from an answer.
pub struct TransientConnections {
    capacity: usize,
    tasks: VecDeque<AbortOnDropHandle<()>>,
}

impl TransientConnections {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, tasks: VecDeque::new() }
    }

    /// Returns after any evicted connection has closed its descriptor.
    pub async fn spawn_connection(&mut self, connection: impl Future<Output = ()> + Send + 'static) {
        self.tasks.retain(|task| !task.is_finished());
        if self.tasks.len() >= self.capacity
            && let Some(oldest) = self.tasks.pop_front()
        {
            oldest.abort();
            let _cancelled = oldest.await;
        }
        self.tasks.push_back(AbortOnDropHandle::new(tokio::spawn(connection)));
    }
}
