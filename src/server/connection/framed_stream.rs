//! A connection's bytes in both directions, within the server's limits of memory and time.

use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use anyhow::{anyhow, bail};
use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::Shared;
use super::admission::BytePool;
use crate::db::DbError;
use crate::protocol::framing::{Framing, Incoming};
use crate::protocol::memory::{FREE_BYTES, Lease, ReplyBudget, SMALL_BUFFER_BYTES};
use crate::protocol::too_large;

/// How long a stopping server waits for a client to take its last reply.
const SHUTDOWN_SEND_TIMEOUT: Duration = Duration::from_secs(2);
/// A sender loses a reservation that others wait for if it sends less than `MIN_PROGRESS_BYTES` in `STALL_TIMEOUT`.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_PROGRESS_BYTES: usize = 256 << 10;
/// How often a request asks again for memory that replies hold.
const LEASE_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// Memory for the whole of one request.
struct Reservation<'a> {
    pool: &'a BytePool,
    _permit: OwnedSemaphorePermit,
    /// The sender is stalled if fewer than `expected_bytes` have arrived at `stall_deadline`.
    expected_bytes: usize,
    stall_deadline: Instant,
}

impl Reservation<'_> {
    fn restart_stall_timer(&mut self, received_bytes: usize) {
        (self.expected_bytes, self.stall_deadline) =
            (received_bytes + MIN_PROGRESS_BYTES, Instant::now() + STALL_TIMEOUT);
    }
}

/// Completes when the buffer may try to grow again, with a reservation if it waited for one.
type MemoryWait<'a> = Pin<Box<dyn Future<Output = Option<Reservation<'a>>> + Send + 'a>>;

/// The current request's state in the admission pools.
#[derive(Default)]
struct RequestMemory<'a> {
    unreserved: Option<OwnedSemaphorePermit>,
    reservation: Option<Reservation<'a>>,
    /// Stored here, so that a cancelled `fill` keeps its position in the queue.
    wait: Option<MemoryWait<'a>>,
    wait_deadline: Option<Instant>,
    /// Set if the wait timed out or the sender stalled.
    is_rejected: bool,
}

pub struct FramedStream<'a, S, D> {
    stream: S,
    shared: &'a Shared,
    decoder: D,
    buffer: BytesMut,
    /// Covers `buffer`, and the message taken from it.
    lease: Lease,
    /// Set for a request above [`FREE_BYTES`].
    memory: Option<Box<RequestMemory<'a>>>,
    /// The size of the last request, which the next is likely to have.
    last_request: usize,
    /// By when the request that has begun must be whole.
    deadline: Option<Instant>,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin, D: Framing> FramedStream<'a, S, D> {
    pub fn new(stream: S, shared: &'a Shared, decoder: D) -> Self {
        let lease = shared.budget.lease();
        Self { stream, shared, decoder, buffer: BytesMut::new(), lease, memory: None, last_request: 0, deadline: None }
    }

    /// The next message that has arrived, or only its header and why it is refused. After `None`,
    /// the caller must [fill](Self::fill).
    #[inline]
    pub fn take(&mut self) -> anyhow::Result<Option<(D::Message, Option<DbError>)>> {
        let held = self.buffer.len();
        let taken = match self.decoder.decode(&mut self.buffer)? {
            Some(Incoming::Whole(message)) => (message, None),
            Some(Incoming::TooLarge(header, size)) => (header, Some(too_large(size, self.shared.limits.max_frame))),
            None => match self.grow_buffer() {
                Ok(()) => return Ok(None),
                Err(rejection) => {
                    (self.decoder.abandon(&mut self.buffer)?.ok_or_else(|| anyhow!("{rejection}"))?, Some(rejection))
                }
            },
        };
        (self.last_request, self.deadline) = (if taken.1.is_none() { held - self.buffer.len() } else { 0 }, None);
        Ok(Some(taken))
    }

    /// Gives back the memory of the message that was taken, keeping what has arrived after it.
    #[inline]
    pub fn release(&mut self) -> anyhow::Result<()> {
        let memory = self.memory.take();
        // Only when that is the smaller part, so that a run of small messages is not copied over and over.
        if self.lease.is_held() && self.buffer.len() <= self.last_request.max(FREE_BYTES) {
            self.buffer = BytesMut::from(&self.buffer[..]);
            self.lease.resize(self.buffer.len())?;
        }
        // A reservation means that memory is short, and the allocator keeps freed blocks resident for seconds.
        if memory.is_some_and(|memory| memory.reservation.is_some()) && self.last_request > SMALL_BUFFER_BYTES {
            #[cfg(feature = "tools")]
            mimalloc::collect(true);
        }
        Ok(())
    }

    /// Waits for more bytes. Returns false if the client has left. Nothing is lost if it is cancelled.
    #[inline]
    pub async fn fill(&mut self) -> anyhow::Result<bool> {
        if !self.decoder.is_inside_message(&self.buffer) {
            self.deadline = None;
            // A client that leaves between calls has done nothing wrong, however it leaves.
            return Ok(self.stream.read_buf(&mut self.buffer).await.unwrap_or(0) > 0);
        }
        if self.memory.is_some() && self.buffer.len() == self.buffer.capacity() {
            Box::pin(self.wait_for_memory()).await;
            return Ok(true);
        }
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + self.shared.limits.frame_time());
        let reservation = self.memory.as_mut().and_then(|memory| memory.reservation.as_mut());
        let wake_time = reservation.as_ref().map_or(deadline, |reservation| reservation.stall_deadline.min(deadline));
        let is_timed_out = tokio::select! {
            biased;
            read = self.stream.read_buf(&mut self.buffer) => match read? {
                0 => bail!("it ended in the middle of a request"),
                _ => false,
            },
            () = async { sleep_until(wake_time).await } => true,
        };
        if Instant::now() >= deadline {
            return Err(self.too_slow("send a request"));
        }
        if let Some(reservation) = reservation
            && (is_timed_out || self.buffer.len() >= reservation.expected_bytes)
        {
            reservation.restart_stall_timer(self.buffer.len());
            if is_timed_out && reservation.pool.has_waiters() {
                self.memory.get_or_insert_default().is_rejected = true;
            }
        }
        Ok(true)
    }

    /// A request waits for at most `--frame-timeout`, and then has that time again to arrive.
    async fn wait_for_memory(&mut self) {
        let Some(memory) = &mut self.memory else { return };
        let Some(wait) = &mut memory.wait else { return };
        let deadline = *memory.wait_deadline.get_or_insert_with(|| Instant::now() + self.shared.limits.frame_time());
        match timeout_at(deadline, wait).await {
            Ok(Some(reservation)) => memory.reservation = Some(reservation),
            Ok(None) => memory.is_rejected = Instant::now() >= deadline,
            Err(_) => memory.is_rejected = true,
        }
        if let Some(reservation) = &mut memory.reservation {
            reservation.restart_stall_timer(self.buffer.len());
        }
        (memory.wait, self.deadline) = (None, None);
    }

    /// Leases `buffer_bytes` for a request of at most `request_bytes`. Returns false if it has to wait first.
    fn try_lease(&mut self, buffer_bytes: usize, request_bytes: usize) -> Result<bool, DbError> {
        if buffer_bytes <= FREE_BYTES {
            return self.lease.resize(buffer_bytes).map(|()| true);
        }
        let Shared { budget, admission, .. } = self.shared;
        if !budget.can_fit(buffer_bytes) {
            return Err(budget.create_overload_error());
        }
        let memory = self.memory.get_or_insert_default();
        if memory.reservation.is_some() {
            memory.unreserved = None;
            if self.lease.resize(buffer_bytes).is_err() {
                memory.wait = Some(Box::pin(async {
                    sleep(LEASE_RETRY_INTERVAL).await;
                    None
                }));
            }
        } else if !admission.unreserved.try_grow(&mut memory.unreserved, buffer_bytes)
            || self.lease.resize(buffer_bytes).is_err()
        {
            let pool = admission.get_request_pool(request_bytes);
            memory.wait = Some(Box::pin(async move {
                let _permit = pool.reserve_bytes(request_bytes).await;
                Some(Reservation { pool, _permit, expected_bytes: 0, stall_deadline: Instant::now() })
            }));
        }
        Ok(memory.wait.is_none())
    }

    /// The buffer grows with what has arrived, in this request or the last, and never by a claim.
    fn grow_buffer(&mut self) -> Result<(), DbError> {
        match &self.memory {
            Some(memory) if memory.is_rejected => return Err(self.shared.budget.create_overload_error()),
            Some(memory) if memory.wait.is_some() => return Ok(()),
            _ => {}
        }
        let held = self.buffer.len();
        if held < self.buffer.capacity() && (held > 0 || self.buffer.try_reclaim(D::FIRST_BUFFER_BYTES)) {
            return Ok(());
        }
        let earned = (3 * held).max(self.last_request).max(D::FIRST_BUFFER_BYTES);
        let missing = self.decoder.missing(&self.buffer);
        let more = match missing {
            _ if !self.decoder.is_inside_message(&self.buffer) => earned.min(FREE_BYTES),
            Some(missing) => earned.min(missing).max(D::FIRST_BUFFER_BYTES),
            None => held.max(FREE_BYTES),
        };
        // An unframed Thrift message does not state its size.
        let request_bytes = missing.map_or(self.shared.limits.max_frame.as_u64() as usize, |missing| held + missing);
        if !self.try_lease(held + more, request_bytes)? {
            return Ok(());
        }
        let mut grown = BytesMut::with_capacity(held + more);
        grown.extend_from_slice(&self.buffer);
        self.buffer = grown;
        Ok(())
    }

    /// If the client is slow to take the bytes, `reply_budget` is made to cover all of them.
    #[inline]
    pub async fn send(&mut self, bytes: &mut Vec<u8>, reply_budget: &mut ReplyBudget) -> anyhow::Result<()> {
        let mut sent = 0;
        // Nearly always the socket takes it all at once, with no timer or budget needed.
        let stream = &mut self.stream;
        let is_done = std::future::poll_fn(|waker| {
            if let Poll::Ready(written) = Pin::new(&mut *stream).poll_write(waker, bytes) {
                sent = written?;
            }
            Poll::Ready(Ok::<_, std::io::Error>(
                sent == bytes.len() && Pin::new(&mut *stream).poll_flush(waker)?.is_ready(),
            ))
        });
        if is_done.await? {
            return Ok(());
        }
        // A client that does not read must not keep a reservation for its next request, or a position in a queue.
        if let Some(memory) = &mut self.memory {
            (memory.reservation, memory.wait) = (None, None);
        }
        bytes.shrink_to_fit();
        reply_budget.keep(bytes.len())?;
        let stall_timeout = async {
            let _in_time = timeout(self.shared.limits.frame_time(), async {
                self.shared.stopping.cancelled().await;
                tokio::time::sleep(SHUTDOWN_SEND_TIMEOUT).await;
            })
            .await;
        };
        let rest = async {
            self.stream.write_all(&bytes[sent..]).await?;
            self.stream.flush().await
        };
        tokio::select! {
            written = rest => Ok(written?),
            () = stall_timeout => Err(self.too_slow("take a reply")),
        }
    }

    fn too_slow(&self, to: &str) -> anyhow::Error {
        anyhow!("it took over the limit of {} s to {to} (--frame-timeout)", self.shared.limits.frame_timeout)
    }
}
