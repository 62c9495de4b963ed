//! A connection with several requests in flight, each stream in a closed loop of its own.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::BufMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::caller::{Caller, NativePlan};
use crate::client::CallError;
use crate::client::native::{append_frame, first_frame, open_response};
use crate::protocol::native::{FrameHeader, opcode};
use crate::tools::stress::driver::{Progress, Replies, Script, Totals};
use crate::tools::stress::window::Round;

const READ_BYTES: usize = 64 << 10;

impl Script for NativePlan {
    async fn run_connection(self: Arc<Self>, mut socket: TcpStream, progress: Arc<Progress>) -> Result<Totals> {
        let mut callers: Vec<_> = (0..self.streams).map(|_| Caller::default()).collect();
        let mut sent = vec![None; self.streams];
        let mut idle = Vec::from_iter(0..self.streams);
        let (mut requests, mut replies, mut totals) = (Vec::new(), Vec::new(), Totals::default());
        loop {
            if !progress.is_stopping() {
                // As in drivers, the requests that are ready together go out in one write.
                requests.clear();
                for &stream in &idle {
                    let frame_header =
                        FrameHeader { version: self.version, flags: 0, stream: stream as i16, opcode: opcode::EXECUTE };
                    append_frame(&mut requests, frame_header, false, |out| callers[stream].ask(out, &self));
                }
                let now = Instant::now();
                idle.drain(..).for_each(|stream| sent[stream] = Some(now));
                socket.write_all(&requests).await?;
            } else if idle.len() == self.streams {
                return Ok(Totals { last_written: callers.iter().filter_map(|caller| caller.written).max(), ..totals });
            }
            read_frames(&mut socket, &mut replies, |frame_header, body, arrived| {
                let stream = frame_header.stream as usize;
                let sent = sent.get_mut(stream).and_then(Option::take).ok_or(CallError::Unrelated)?;
                let mut round = Round { latency: arrived - sent, reply_bytes: body.len() as u64, timed_out: false };
                if progress.replies == Replies::Checked {
                    match open_response(frame_header, body) {
                        Err(CallError::TimedOut) => round.timed_out = true,
                        body => {
                            let body = body?;
                            ensure!(frame_header.opcode == opcode::RESULT, CallError::Unrelated);
                            callers[stream].check(body, &self).context("wrong result")?;
                        }
                    }
                }
                idle.push(stream);
                progress.record(&round, arrived, &mut totals)
            })
            .await?;
        }
    }

    async fn answer_as_floor(mut socket: TcpStream, reply_bytes: usize) -> Result<()> {
        let (mut requests, mut replies) = (Vec::new(), Vec::new());
        loop {
            replies.clear();
            read_frames(&mut socket, &mut requests, |frame_header, _, _| {
                append_frame(&mut replies, frame_header, true, |out| out.put_bytes(0, reply_bytes));
                Ok(())
            })
            .await?;
            socket.write_all(&replies).await?;
        }
    }
}

/// Waits for a whole frame, and hands over all that have come, with when. The start of the next stays in `buffer`.
async fn read_frames(
    socket: &mut TcpStream,
    buffer: &mut Vec<u8>,
    mut take: impl FnMut(FrameHeader, &[u8], Instant) -> Result<()>,
) -> Result<()> {
    while first_frame(buffer)?.is_none() {
        buffer.reserve(READ_BYTES);
        ensure!(socket.read_buf(buffer).await? > 0, "the connection was closed");
    }
    let (arrived, mut used) = (Instant::now(), 0);
    while let Some((frame_header, body)) = first_frame(&buffer[used..])? {
        take(frame_header, body, arrived)?;
        used += frame_header.size() + body.len();
    }
    buffer.drain(..used);
    Ok(())
}
