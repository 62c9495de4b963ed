//! One client's connection. Whatever it sends, only this connection can suffer for it.

mod admission;
mod framed_stream;
mod native;
mod thrift;

use std::future::poll_fn;
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;
use tokio::time::timeout;

use tokio_util::sync::CancellationToken;

use self::admission::Admission;
use super::descriptors::ConnectionLimits;
use super::tls::TlsAcceptor;
use super::{Limits, ServerOptions};
use crate::cql::Prepared;
use crate::db::{Db, DbError};
use crate::log_limited;
use crate::protocol::Cost;
use crate::protocol::memory::{Budget, ReplyBudget};

/// Large requests take several times their size while they are applied, so few are at once.
const HEAVY_CALLS: usize = 4;
/// Both are far fewer than the runtime has threads, so that those who wait cannot take them all.
const SLOW_CALLS: usize = 64;
const SCHEMA_CHANGES: usize = 64;
/// How long a connection over the limit has to send the request whose answer names the limit.
const REJECTION_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Thrift,
    Native,
    /// Only the Thrift calls that operate the server. A server without a Thrift port takes them on its native port, from
    /// its own machine.
    Admin,
}

/// What all connections have in common.
pub struct Shared {
    pub db: Arc<Db>,
    /// Cancelled by [`Self::begin_shutdown`].
    pub stopping: CancellationToken,
    is_stopping: AtomicBool,
    has_thrift_port: bool,
    tls: Option<TlsAcceptor>,
    limits: Limits,
    broadcast_address: Option<IpAddr>,
    budget: Arc<Budget>,
    prepared: Arc<Prepared>,
    admission: Admission,
    pub connection_limits: ConnectionLimits,
    connections: Arc<Semaphore>,
    heavy_calls: Semaphore,
    slow_calls: Semaphore,
    schema_changes: Semaphore,
    password_checks: Semaphore,
}

impl Shared {
    pub fn new(
        db: Arc<Db>,
        tls: Option<TlsAcceptor>,
        options: &ServerOptions,
        connection_limits: ConnectionLimits,
    ) -> anyhow::Result<Self> {
        let max_in_flight_bytes = options.limits.max_in_flight.as_u64().try_into()?;
        Ok(Self {
            db,
            stopping: CancellationToken::new(),
            is_stopping: false.into(),
            has_thrift_port: !options.no_thrift,
            tls,
            limits: options.limits.clone(),
            broadcast_address: options.broadcast_address,
            budget: Budget::new(max_in_flight_bytes),
            prepared: Arc::default(),
            admission: Admission::new(max_in_flight_bytes),
            connections: Semaphore::new(connection_limits.client_count).into(),
            connection_limits,
            heavy_calls: Semaphore::new(HEAVY_CALLS),
            slow_calls: Semaphore::new(SLOW_CALLS),
            schema_changes: Semaphore::new(SCHEMA_CHANGES),
            // Clients that have not logged in get at most half of the cores.
            password_checks: Semaphore::new((std::thread::available_parallelism()?.get() / 2).max(1)),
        })
    }

    #[cfg(feature = "metrics")]
    pub fn open_connections(&self) -> usize {
        self.connection_limits.client_count - self.connections.available_permits()
    }

    pub fn begin_shutdown(&self) {
        self.is_stopping.store(true, Relaxed);
        self.stopping.cancel();
        self.db.begin_shutdown();
    }

    /// A connection polls this for each request. Polling the token takes two locks, so that is done only to
    /// register a new waker.
    async fn wait_for_stop(&self) {
        let (mut cancelled, mut registered_waker) = (pin!(self.stopping.cancelled()), Waker::noop().clone());
        poll_fn(|context| {
            if !self.is_stopping.load(Relaxed) && registered_waker.will_wake(context.waker()) {
                return Poll::Pending;
            }
            registered_waker.clone_from(context.waker());
            cancelled.as_mut().poll(context)
        })
        .await
    }

    /// `None` at the limit of connections.
    pub fn try_admit_connection(&self) -> Option<OwnedSemaphorePermit> {
        self.connections.clone().try_acquire_owned().ok()
    }

    /// For one reply at a time.
    fn reply_budget(&self) -> ReplyBudget {
        ReplyBudget::new(self.limits.max_reply.as_u64() as usize, self.budget.lease())
    }

    /// Does light work at once. Other work waits for its turn, and has a thread to itself whenever it is polled.
    #[inline]
    async fn work<T>(&self, cost: Cost, mut work: Pin<&mut impl Future<Output = T>>) -> anyhow::Result<T> {
        let _turn = match cost {
            Cost::Light => return Ok(work.await),
            Cost::Heavy => self.heavy_calls.acquire().await,
            Cost::Slow => self.slow_calls.acquire().await,
            Cost::SchemaChange => self.schema_changes.acquire().await,
            // A queue of failed logins must not delay a stop.
            Cost::PasswordCheck => Box::pin(self.stopping.run_until_cancelled(self.password_checks.acquire()))
                .await
                .context("the server stopped before it checked the login")?,
        };
        Ok(poll_fn(|context| block_in_place(|| work.as_mut().poll(context))).await)
    }
}

/// What is known of a connection before it speaks.
struct ConnectionInfo {
    protocol: Protocol,
    /// Where this client can reach this server.
    address: SocketAddr,
    /// If set, the first request gets this for an answer, and is the last.
    rejection: Option<String>,
}

impl ConnectionInfo {
    /// A Thrift frame below 16 MiB starts with a zero, and a native frame with its version, from 1.
    fn detect_admin(&mut self, first_bytes: &[u8]) {
        if first_bytes.first() == Some(&0) {
            self.protocol = Protocol::Admin;
        }
    }

    #[inline]
    fn get_rejection(&self) -> Option<DbError> {
        self.rejection.clone().map(DbError::Overloaded)
    }
}

/// Without a `permit`, the first request gets an error that names the limit of connections.
pub async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    protocol: Protocol,
    shared: Arc<Shared>,
    permit: Option<OwnedSemaphorePermit>,
) {
    let Ok(local) = stream.local_addr() else { return };
    let address = (shared.broadcast_address.unwrap_or(local.ip().to_canonical()), local.port()).into();
    let rejection = permit.is_none().then(|| format!("the server is at its {}", shared.connection_limits));
    rejection.iter().for_each(|why| log_limited!(Warn, "refusing {peer}: {why}"));
    let is_local = peer.ip() == local.ip() || peer.ip().to_canonical().is_loopback();
    let allows_admin = is_local && !shared.has_thrift_port;
    let connection = secure(stream, &shared, ConnectionInfo { protocol, address, rejection }, allows_admin);
    let outcome = if permit.is_some() {
        connection.await
    } else {
        Box::pin(timeout(REJECTION_TIMEOUT, connection)).await.unwrap_or(Ok(()))
    };
    if let Err(error) = outcome {
        log_limited!(Warn, "closed the connection from {peer}: {error}");
    }
}

async fn secure(
    stream: TcpStream,
    shared: &Arc<Shared>,
    mut connection_info: ConnectionInfo,
    allows_admin: bool,
) -> anyhow::Result<()> {
    let Some(tls) = &shared.tls else {
        if allows_admin {
            let mut first_byte = [0];
            let Some(count) = Box::pin(shared.stopping.run_until_cancelled(stream.peek(&mut first_byte))).await else {
                return Ok(());
            };
            connection_info.detect_admin(&first_byte[..count?]);
        }
        return serve_connection(stream, shared, connection_info).await;
    };
    #[cfg(not(feature = "tls"))]
    match *tls {}
    // Boxed, so that a plain connection's task is not as large as this.
    #[cfg(feature = "tls")]
    Box::pin(async {
        let handshake = timeout(shared.limits.frame_time(), tls.accept(stream));
        let Some(stream) = shared.stopping.run_until_cancelled(handshake).await else { return Ok(()) };
        let mut stream = stream?.map_err(|error| anyhow::anyhow!("its TLS handshake failed: {error}"))?;
        if allows_admin {
            let received = tokio::io::AsyncBufReadExt::fill_buf(&mut stream);
            let Some(bytes) = shared.stopping.run_until_cancelled(received).await else { return Ok(()) };
            connection_info.detect_admin(bytes?);
        }
        serve_connection(stream, shared, connection_info).await
    })
    .await
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Arc<Shared>,
    connection_info: ConnectionInfo,
) -> anyhow::Result<()> {
    match connection_info.protocol {
        Protocol::Thrift | Protocol::Admin => thrift::run(stream, shared, connection_info).await,
        Protocol::Native => Box::pin(native::run(stream, shared, connection_info)).await,
    }
}
