//! The running server: its options, its listener, and a clean stop.

#[cfg(feature = "tls")]
mod certificate;
mod config;
mod connection;
mod descriptors;
mod features;
mod gateway;
#[cfg(feature = "tls")]
mod keystore;
mod limits;
#[cfg(feature = "metrics")]
mod metrics;
mod options;
mod process;
mod security;
#[cfg_attr(not(feature = "tls"), path = "tls_disabled.rs")]
mod tls;
#[cfg(feature = "tls")]
mod trust;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::runtime::{self, Handle, Runtime};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::connection::{Protocol, Shared};
use self::descriptors::{ConnectionLimits, TransientConnections};
pub use self::features::DisabledFeature;
pub use self::gateway::Gateway;
pub use self::limits::{Limits, raise_open_file_limit};
pub use self::options::ServerOptions;
pub use self::process::{READY, run};
pub use self::security::Security;
#[cfg(feature = "tls")]
pub use self::tls::{client_config, load_keystore_client_config};
use crate::db::Db;
use crate::store::lsm::EmbeddedStore;

const LISTEN_BACKLOG: u32 = 4096;
/// A burst of disk reads starts dozens of threads, and each holds a megabyte or two of free memory until it ends.
const IDLE_THREAD_TIMEOUT: Duration = Duration::from_millis(50);
const DEFAULT_NATIVE_PORT: u16 = 9042;

/// A server on threads of its own. Dropping it without [`Self::stop`] loses no acknowledged write.
pub struct Server {
    runtime: Runtime,
    address: SocketAddr,
    thrift_address: Option<SocketAddr>,
    native_address: Option<SocketAddr>,
    metrics_address: Option<SocketAddr>,
    shared: Arc<Shared>,
    tasks: TaskTracker,
}

impl Server {
    /// Returns once it can serve. `prepare` has the database before any client does.
    pub fn start(
        options: &ServerOptions,
        prepare: impl FnOnce(&Arc<Db>, &Handle) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let options = &options.resolve()?;
        let connection_limits = ConnectionLimits::new(options)?;
        let mut builder = runtime::Builder::new_multi_thread();
        if let Some(worker_count) = options.gateway.choose_worker_count() {
            builder.worker_threads(worker_count);
        }
        let runtime = builder.enable_all().thread_name("serve").thread_keep_alive(IDLE_THREAD_TIMEOUT).build()?;
        let requested = options.address()?;
        let listen_on_port = |port| {
            let (_runtime_guard, address) = (runtime.enter(), SocketAddr::new(requested.ip(), port));
            listen(address).with_context(|| format!("cannot listen on {address}"))
        };
        let thrift = (!options.no_thrift).then(|| listen_on_port(requested.port())).transpose()?;
        let native = match options.native_port {
            _ if options.no_native => None,
            Some(port) => Some(listen_on_port(port)?),
            // Nobody asked for this port, so it is no reason not to start.
            None => Some(listen_on_port(DEFAULT_NATIVE_PORT).or_else(|error| {
                log::warn!("{error:#}; the native protocol takes a free port instead");
                listen_on_port(0)
            })?),
        };
        #[cfg(not(feature = "metrics"))]
        anyhow::ensure!(
            options.metrics_port.is_none(),
            DisabledFeature { setting: "--metrics-port", feature: "metrics" }
        );
        let metrics = options.metrics_port.map(listen_on_port).transpose()?;
        let address_of = |listener: &Option<TcpListener>| listener.as_ref().map(TcpListener::local_addr).transpose();
        let (native_address, metrics_address) = (address_of(&native)?, address_of(&metrics)?);
        let thrift_address = address_of(&thrift)?;
        let address = thrift_address.or(native_address).expect("resolve rejects options without a protocol");
        if !address.ip().is_loopback() && !options.security.needs_login() {
            log::warn!("anyone who can reach {address} can read and change all data; --passwd-file requires logins");
        }
        let tls = options.security.tls()?;
        let db = if options.gateway.is_enabled() {
            runtime.block_on(options.gateway.connect(options.db_config()?))?
        } else {
            let config = options.db_config()?;
            let store = EmbeddedStore::open(options.directory(), options.get_store_options()?)?;
            runtime.block_on(Db::open(store.into(), config))?
        };
        runtime.block_on(options.security.prepare_users(&db, address.ip().is_loopback()))?;
        prepare(&db, runtime.handle())?;
        let shared = Arc::new(Shared::new(db, tls, options, connection_limits)?);
        let tasks = TaskTracker::new();
        for (listener, protocol) in [(thrift, Protocol::Thrift), (native, Protocol::Native)] {
            if let Some(listener) = listener {
                tasks.spawn_on(accept(listener, protocol, shared.clone(), tasks.clone()), runtime.handle());
            }
        }
        if options.gateway.is_enabled() {
            tasks.spawn_on(gateway::follow_catalog(shared.clone()), runtime.handle());
        }
        #[cfg(feature = "metrics")]
        if let Some(listener) = metrics {
            tasks.spawn_on(metrics::serve(listener, shared.clone()), runtime.handle());
        }
        Ok(Self { runtime, address, thrift_address, native_address, metrics_address, shared, tasks })
    }

    /// Of Thrift, or else of the native protocol.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each listener's address, under its name in the ready line.
    pub fn listeners(&self) -> impl Iterator<Item = (&'static str, SocketAddr)> {
        let all = [("thrift", self.thrift_address), ("native", self.native_address), ("metrics", self.metrics_address)];
        all.into_iter().filter_map(|(name, address)| Some((name, address?)))
    }

    pub fn get_runtime(&self) -> &Handle {
        self.runtime.handle()
    }

    pub fn db(&self) -> &Arc<Db> {
        &self.shared.db
    }

    /// Finishes the calls in flight, then flushes, so that the next start has no log to replay.
    pub fn stop(self) -> anyhow::Result<()> {
        self.shared.begin_shutdown();
        self.tasks.close();
        self.runtime.block_on(self.tasks.wait());
        Ok(self.shared.db.close()?)
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit these. Keepalive is what ends one whose client has vanished.
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

async fn accept(listener: TcpListener, protocol: Protocol, shared: Arc<Shared>, tasks: TaskTracker) {
    let stopping: CancellationToken = shared.stopping.clone();
    let mut rejected_connections = TransientConnections::new(shared.connection_limits.transient_count);
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            // Counted before the next accept, so that a burst of connections cannot exceed the limit on open files.
            Ok((stream, peer)) => match shared.try_admit_connection() {
                Some(permit) => {
                    _ = tasks.spawn(connection::serve(stream, peer, protocol, shared.clone(), Some(permit)))
                }
                None => {
                    let rejection = connection::serve(stream, peer, protocol, shared.clone(), None);
                    rejected_connections.spawn_connection(rejection).await;
                }
            },
            Err(error) => {
                // Out of file descriptors, most likely. Some will come free.
                crate::log_limited!(Warn, "cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}
