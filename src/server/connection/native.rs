//! A connection of the native protocol, which has many requests at a time.
//!
//! A request starts as it is read, and the responses of those that finish at once go out together. One that has
//! to wait, for a cluster, a lock or a thread, continues as a task of its own. A write's response waits for the log.
//! None of them holds up the requests behind it.

use std::collections::{HashMap, VecDeque};
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;

use anyhow::Context;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::broadcast;
use tokio::task::{self, JoinSet};

use super::framed_stream::FramedStream;
use super::{ConnectionInfo, Shared};
use crate::db::activity::RunningCall;
use crate::db::{self, DbError, SchemaEvent, Session};
use crate::protocol::Cost;
use crate::protocol::memory::ReplyBudget;
use crate::protocol::native::{ConnectionState, Frame, FrameDecoder, FrameHeader, Response};
use crate::store::create_boxed;

/// At any of these, a connection reads no further until some of its requests are answered.
const MAX_WAITING_REQUESTS: usize = 1024;
const MAX_WAITING_BYTES: usize = 4 << 20;
const MAX_TASKS: usize = 256;
const MAX_SLOW_REQUESTS: usize = 32;
/// Responses are sent once this many bytes have gathered, even if more requests are there.
const SEND_BYTES: usize = 64 << 10;

type Acknowledgement<'a> = Pin<Box<dyn Future<Output = db::Result<()>> + Send + 'a>>;

struct Connection<'a, S> {
    shared: &'a Arc<Shared>,
    framed_stream: FramedStream<'a, S, FrameDecoder>,
    /// The state that a new request starts from.
    connection_state: ConnectionState,
    /// Reused for as long as requests finish at once.
    idle_executor: Option<Box<Executor>>,
    out: Vec<u8>,
    /// The size of the last group of responses, which the next is likely to have.
    last_send_bytes: usize,
    reply_budget: ReplyBudget,
    /// In order. `acknowledged` is for so many of the first.
    waiting: VecDeque<Waiting<'a>>,
    waiting_bytes: usize,
    acknowledged: Option<(Acknowledgement<'a>, usize)>,
    tasks: JoinSet<anyhow::Result<Executed>>,
    task_requests: HashMap<task::Id, InFlight<'a>>,
    slow_task_count: usize,
    events: Option<broadcast::Receiver<Arc<SchemaEvent>>>,
}

/// All that one request needs, so that it can leave the connection's task.
struct Executor {
    shared: Arc<Shared>,
    connection_state: ConnectionState,
    reply_budget: ReplyBudget,
    /// Passed to the future here, because capturing it makes the compiler copy the whole future.
    frame: Option<Frame>,
}

/// The response, or else the request and its cost if it must run as a slow one.
type Executed = (Box<Executor>, Result<Response, (Frame, Cost)>);

struct InFlight<'a> {
    request: FrameHeader,
    request_bytes: usize,
    is_slow: bool,
    running: RunningCall<'a>,
}

struct Waiting<'a> {
    request: FrameHeader,
    response: Response,
    /// Of the request and the response.
    bytes: usize,
    running: RunningCall<'a>,
}

pub async fn run<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    shared: &Arc<Shared>,
    connection_info: ConnectionInfo,
) -> anyhow::Result<()> {
    let (session, max_frame) = (Session::new(shared.db.clone()), shared.limits.max_frame.as_u64() as usize);
    let mut connection = Connection {
        shared,
        framed_stream: FramedStream::new(stream, shared, FrameDecoder::new(max_frame)),
        connection_state: ConnectionState::new(session, connection_info.address, shared.prepared.clone(), max_frame),
        idle_executor: None,
        out: Vec::new(),
        last_send_bytes: 0,
        reply_budget: shared.reply_budget(),
        waiting: VecDeque::new(),
        waiting_bytes: 0,
        acknowledged: None,
        tasks: JoinSet::new(),
        task_requests: HashMap::new(),
        slow_task_count: 0,
        events: None,
    };
    let outcome = connection.serve(&connection_info).await;
    // A schema change must not be cancelled midway, nor the store closed under it.
    while connection.tasks.join_next().await.is_some() {}
    outcome
}

impl Executor {
    /// `permit` is held until a write is durable.
    fn execute(
        mut self: Box<Self>,
        frame: Frame,
        cost: Cost,
        may_be_slow: bool,
        permit: Option<impl Send + 'static>,
    ) -> BoxFuture<'static, anyhow::Result<Executed>> {
        self.frame = Some(frame);
        create_boxed(move || async move {
            let Self { shared, connection_state, reply_budget, frame } = &mut *self;
            let frame = frame.take().expect("it was just set");
            let result = shared.work(cost, pin!(connection_state.answer(&frame, reply_budget, may_be_slow))).await?;
            if let (Some(permit), Ok(Response { commit_token: Some(commit_token), .. })) = (permit, &result) {
                // In a separate task, because the connection may next wait for another permit or for its client.
                let (db, commit_token) = (shared.db.clone(), *commit_token);
                tokio::spawn(async move {
                    let _reported_by_connection = db.acknowledge(commit_token).await;
                    drop(permit);
                });
            }
            Ok((self, result.map_err(|cost| (frame, cost))))
        })
    }
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Connection<'a, S> {
    async fn serve(&mut self, connection_info: &ConnectionInfo) -> anyhow::Result<()> {
        let mut stopped = pin!(self.shared.wait_for_stop());
        let mut is_open = true;
        loop {
            while is_open
                && self.has_room()
                && let Some((frame, rejection)) = self.framed_stream.take()?
            {
                self.start(frame, connection_info.get_rejection().or(rejection)).await?;
                self.framed_stream.release()?;
                is_open = connection_info.rejection.is_none();
                if self.out.len() >= SEND_BYTES {
                    self.send().await?;
                }
            }
            self.send().await?;
            if !is_open && self.waiting.is_empty() && self.tasks.is_empty() {
                return Ok(());
            }
            if self.acknowledged.is_none()
                && let Some(commit_token) =
                    self.waiting.iter().filter_map(|waiting| waiting.response.commit_token).max()
            {
                self.acknowledged = Some((Box::pin(self.shared.db.acknowledge(commit_token)), self.waiting.len()));
            }

            let reads = is_open && self.has_room();
            tokio::select! {
                biased;
                () = &mut stopped, if is_open => is_open = false,
                outcome = or_never(self.acknowledged.as_mut().map(|(durable, _)| durable)) => self.record_sync_outcome(&outcome),
                Some(joined) = self.tasks.join_next_with_id() => {
                    let (id, executed) = joined?;
                    self.finish_task(id, executed?)?;
                }
                event = or_never(self.events.as_mut().map(broadcast::Receiver::recv)) => {
                    // Its driver then connects again, and reads the whole schema.
                    let event = event.context("it fell behind the changes of the schema")?;
                    self.out.extend(self.connection_state.event_frame(&event));
                }
                is_there = self.framed_stream.fill(), if reads => is_open = is_there?,
            }
        }
    }

    fn has_room(&self) -> bool {
        self.waiting.len() < MAX_WAITING_REQUESTS
            && self.waiting_bytes < MAX_WAITING_BYTES
            && self.tasks.len() < MAX_TASKS
            && self.slow_task_count < MAX_SLOW_REQUESTS
    }

    #[inline]
    async fn start(&mut self, frame: Frame, rejection: Option<DbError>) -> anyhow::Result<()> {
        let (shared, request) = (self.shared, frame.frame_header);
        let running = shared.db.calls.begin(request.call_name());
        let in_flight = InFlight { request, request_bytes: frame.body.len(), is_slow: false, running };
        if let Some(rejection) = rejection {
            self.finish_request(in_flight, Ok(self.connection_state.reject(request, rejection)));
            return Ok(());
        }
        let cost = self.connection_state.cost(&frame);
        let permit = shared.admission.admit_write(self.connection_state.get_request_size(&frame)).await;
        let mut executor = self.idle_executor.take().unwrap_or_else(|| self.create_executor());
        std::mem::swap(&mut executor.reply_budget, &mut self.reply_budget);
        let mut execution = executor.execute(frame, cost, false, permit);
        // A large request keeps the connection's read buffer, and later requests depend on a login.
        let executed = if cost == Cost::Light { (&mut execution).now_or_never() } else { Some((&mut execution).await) };
        let Some((mut executor, result)) = executed.transpose()? else {
            self.spawn_task(in_flight, execution);
            return Ok(());
        };
        std::mem::swap(&mut executor.reply_budget, &mut self.reply_budget);
        self.adopt_state(&mut executor.connection_state)?;
        self.idle_executor = Some(executor);
        self.finish_request(in_flight, result);
        Ok(())
    }

    fn create_executor(&self) -> Box<Executor> {
        let (shared, connection_state) = (self.shared.clone(), self.connection_state.clone());
        Box::new(Executor { reply_budget: shared.reply_budget(), shared, connection_state, frame: None })
    }

    /// Makes later requests see what a finished one has changed.
    #[inline]
    fn adopt_state(&mut self, connection_state: &mut ConnectionState) -> anyhow::Result<()> {
        if std::mem::take(&mut connection_state.is_modified) {
            (self.connection_state, self.idle_executor) = (connection_state.clone(), None);
            if connection_state.wants_schema_events && self.events.is_none() {
                self.events = Some(connection_state.session.schema_events()?);
            }
        }
        Ok(())
    }

    fn spawn_task(&mut self, in_flight: InFlight<'a>, execution: BoxFuture<'static, anyhow::Result<Executed>>) {
        self.waiting_bytes += in_flight.request_bytes;
        self.slow_task_count += usize::from(in_flight.is_slow);
        self.task_requests.insert(self.tasks.spawn(execution).id(), in_flight);
    }

    fn finish_task(&mut self, id: task::Id, (mut executor, result): Executed) -> anyhow::Result<()> {
        let in_flight = self.task_requests.remove(&id).expect("each task has a request");
        self.waiting_bytes -= in_flight.request_bytes;
        self.slow_task_count -= usize::from(in_flight.is_slow);
        self.adopt_state(&mut executor.connection_state)?;
        self.finish_request(in_flight, result);
        Ok(())
    }

    #[inline]
    fn finish_request(&mut self, in_flight: InFlight<'a>, result: Result<Response, (Frame, Cost)>) {
        let response = match result {
            Ok(response) => response,
            Err((frame, cost)) => {
                let mut lease = self.shared.budget.lease();
                let Err(rejection) = lease.resize(frame.body.len()) else {
                    // A copy, so that it does not keep the connection's whole buffer.
                    let frame = Frame { body: frame.body[..].into(), ..frame };
                    let execution = self.create_executor().execute(frame, cost, true, Some(lease));
                    self.spawn_task(InFlight { is_slow: true, ..in_flight }, execution);
                    return;
                };
                self.connection_state.reject(frame.frame_header, rejection)
            }
        };
        let InFlight { request, request_bytes, running, .. } = in_flight;
        self.deliver(Waiting { request, response, bytes: request_bytes, running });
    }

    #[inline]
    fn deliver(&mut self, mut waiting: Waiting<'a>) {
        if waiting.response.commit_token.is_none() {
            return self.push(waiting);
        }
        waiting.bytes += waiting.response.frame.len();
        self.waiting_bytes += waiting.bytes;
        self.waiting.push_back(waiting);
    }

    fn record_sync_outcome(&mut self, outcome: &db::Result<()>) {
        for _ in 0..self.acknowledged.take().map_or(0, |(_, count)| count) {
            let Some(mut waiting) = self.waiting.pop_front() else { break };
            self.waiting_bytes -= waiting.bytes;
            if let Err(error) = outcome {
                let failed = crate::store::StoreError::SyncFailed(error.to_string());
                let (failure, details) = (DbError::from(failed).into(), waiting.response.timeout_details);
                waiting.response = self.connection_state.build_error(waiting.request, failure, details);
            }
            self.push(waiting);
        }
    }

    #[inline]
    fn push(&mut self, Waiting { response, running, .. }: Waiting<'a>) {
        running.finish(response.fault);
        if self.out.is_empty() {
            self.out = response.frame;
        } else {
            self.out.reserve(self.last_send_bytes.saturating_sub(self.out.len()));
            self.out.extend_from_slice(&response.frame);
        }
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        if !self.out.is_empty() {
            self.last_send_bytes = self.out.len().min(SEND_BYTES);
            self.framed_stream.send(&mut std::mem::take(&mut self.out), &mut self.reply_budget).await?;
        }
        self.reply_budget.clear();
        Ok(())
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
