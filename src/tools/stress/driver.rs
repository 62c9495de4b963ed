//! Runs closed-loop connections on a few threads, and times their calls.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use super::caller::{Answer, Caller, ThriftPlan};
use super::window::{Round, Tally, Timing, Window};
use crate::client::frame_length;
use crate::protocol::thrift::wire::Writer;

/// How long after the end of a run its last replies may come.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(120);
const INITIAL_BUFFER_BYTES: usize = 16 << 10;

/// The floor's replies have a length but no meaning, so they cannot be checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Replies {
    Checked,
    Ignored,
}

/// What one connection did over the whole run, with its warm-up.
#[derive(Default)]
pub struct Totals {
    pub acknowledged: u64,
    pub timeouts: u64,
    pub last_written: Option<u64>,
}

/// Both ends of a workload's connections, in one protocol.
pub trait Script: Send + Sync + 'static {
    /// Makes calls and records them, until the run is stopping.
    fn run_connection(
        self: Arc<Self>,
        stream: tokio::net::TcpStream,
        progress: Arc<Progress>,
    ) -> impl Future<Output = Result<Totals>> + Send;

    /// Answers every call with this many bytes, until the connection fails.
    fn answer_as_floor(stream: tokio::net::TcpStream, reply_bytes: usize) -> impl Future<Output = Result<()>> + Send;
}

pub struct Progress {
    pub replies: Replies,
    tally: Mutex<Tally>,
    stopping: AtomicBool,
}

impl Progress {
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn record(&self, round: &Round, ended: Instant, totals: &mut Totals) -> Result<()> {
        *if round.timed_out { &mut totals.timeouts } else { &mut totals.acknowledged } += 1;
        self.tally.lock().record(round, ended)
    }
}

pub fn drive(
    script: &Arc<impl Script>,
    mut streams: Vec<TcpStream>,
    replies: Replies,
    timing: &Timing,
    server_pid: Option<u32>,
) -> Result<(Window, Vec<Totals>)> {
    let progress = &Arc::new(Progress { replies, tally: Tally::new(Instant::now()).into(), stopping: false.into() });
    thread::scope(|scope| {
        let spawn = |threads_left| {
            let portion = streams.split_off(streams.len() - streams.len() / threads_left);
            scope.spawn(move || {
                let totals =
                    run_connections(script, progress, portion, timing.warm_up + timing.duration + COMPLETION_TIMEOUT);
                totals.inspect_err(|_| progress.stopping.store(true, Ordering::Relaxed))
            })
        };
        let threads: Vec<_> = (1..=timing.threads.get()).rev().map(spawn).collect();
        let window = Window::observe(&progress.tally, &progress.stopping, timing, server_pid);
        progress.stopping.store(true, Ordering::Relaxed);
        let mut totals = Vec::new();
        for thread in threads {
            totals.extend(thread.join().expect("a client thread panicked")?);
        }
        Ok((window?, totals))
    })
}

fn run_connections(
    script: &Arc<impl Script>,
    progress: &Arc<Progress>,
    streams: Vec<TcpStream>,
    limit: Duration,
) -> Result<Vec<Totals>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut connections = JoinSet::new();
        for stream in streams {
            connections.spawn(script.clone().run_connection(asynchronous(stream)?, progress.clone()));
        }
        let deadline = tokio::time::Instant::now() + limit;
        let mut totals = Vec::new();
        while let Some(ended) =
            tokio::time::timeout_at(deadline, connections.join_next()).await.context("the server stopped answering")?
        {
            totals.push(ended??);
        }
        Ok(totals)
    })
}

/// Hands a socket to the current runtime.
pub fn asynchronous(stream: TcpStream) -> std::io::Result<tokio::net::TcpStream> {
    stream.set_nonblocking(true)?;
    tokio::net::TcpStream::from_std(stream)
}

/// Thrift: one call at a time on each connection.
impl Script for ThriftPlan {
    async fn run_connection(
        self: Arc<Self>,
        mut stream: tokio::net::TcpStream,
        progress: Arc<Progress>,
    ) -> Result<Totals> {
        let mut caller = Caller::new(self.clone());
        let (mut request, mut frame, mut totals) = (Writer::default(), Vec::new(), Totals::default());
        while !progress.is_stopping() {
            let mut round = Round::default();
            for step in 0..self.workload.calls_per_round() {
                caller.ask(&mut request, step);
                let sent = Instant::now();
                stream.write_all(&request.bytes).await?;
                let reply = read_frame(&mut stream, &mut frame).await?;
                round.latency += sent.elapsed();
                round.reply_bytes += reply.len() as u64;
                round.timed_out |= progress.replies == Replies::Checked && caller.check(reply)? == Answer::TimedOut;
            }
            progress.record(&round, Instant::now(), &mut totals)?;
        }
        Ok(Totals { last_written: caller.written, ..totals })
    }

    async fn answer_as_floor(mut stream: tokio::net::TcpStream, reply_bytes: usize) -> Result<()> {
        let (mut reply, mut frame) = (Writer::default(), Vec::new());
        reply.binary(&vec![0; reply_bytes]);
        loop {
            read_frame(&mut stream, &mut frame).await?;
            stream.write_all(&reply.bytes).await?;
        }
    }
}

/// Reads the one frame that the other side sends before it waits, and returns its message.
async fn read_frame<'a>(stream: &mut tokio::net::TcpStream, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    buffer.clear();
    let mut frame_bytes = 4;
    while buffer.len() < frame_bytes {
        // A read that leaves room tells tokio that the socket is drained, which saves a read that finds nothing.
        buffer.reserve(INITIAL_BUFFER_BYTES.max(frame_bytes + 1) - buffer.len());
        ensure!(stream.read_buf(buffer).await? > 0, "the connection was closed");
        if let Some(&prefix) = buffer.first_chunk() {
            frame_bytes = 4 + frame_length(prefix)?;
        }
    }
    ensure!(buffer.len() == frame_bytes, "bytes follow the end of a frame");
    Ok(&buffer[4..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::stress::table::DataSet;
    use crate::tools::stress::{floor, standard};

    fn drive_floor(replies: Replies) -> Result<(Window, Vec<Totals>)> {
        let workload = &standard::GROUP.workloads[0];
        let plan = ThriftPlan {
            workload,
            table: DataSet::new(workload.family, 1.0),
            ring: Vec::new(),
            next_new_row: 0.into(),
        };
        let timing = Timing {
            warm_up: Duration::ZERO,
            duration: Duration::from_millis(20),
            interval: None,
            threads: 2.try_into()?,
        };
        drive(&Arc::new(plan), floor::connect::<ThriftPlan>(3, 100_000)?, replies, &timing, None)
    }

    #[test]
    fn every_connection_runs_and_reads_whole_frames() {
        let (window, totals) = drive_floor(Replies::Ignored).unwrap();
        assert_eq!(totals.len(), 3);
        assert!(window.tally.calls() > 0);
        assert_eq!(window.tally.reply_bytes, window.tally.calls() * 100_000);
    }

    #[test]
    fn a_wrong_reply_fails_the_run() {
        let error = drive_floor(Replies::Checked).err().unwrap();
        assert_eq!(format!("{error:#}"), "get: the reply does not answer the call");
    }
}
