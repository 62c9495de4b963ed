//! How a call reaches a server, and its reply comes back.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::Arc;

use tokio::runtime::Handle;

use super::socket::RetryingReader;
#[cfg(feature = "tls")]
use super::tls::TlsStream;
use super::{CallError, frame_length};
use crate::db::{Db, Session};
use crate::protocol::memory::{Budget, ReplyBudget};
use crate::protocol::thrift::{Context, Message, Reply, Request};

const PREFIX_BYTES: usize = 4;

pub enum Transport {
    Plain(TcpStream),
    #[cfg(feature = "tls")]
    Tls(Box<TlsStream>),
    InProcess(Box<Context>, Handle),
}

impl Transport {
    pub fn in_process(db: Arc<Db>, runtime: Handle) -> Self {
        Self::InProcess(Context::new(Session::trusted(db), Ipv4Addr::LOCALHOST.into(), Arc::default()).into(), runtime)
    }

    /// Sends one frame, and puts the answer in `reply` without its prefix. After a read times out,
    /// `should_wait` decides whether to go on waiting.
    pub fn exchange(
        &mut self,
        frame: &[u8],
        reply: &mut Vec<u8>,
        should_wait: &dyn Fn() -> bool,
    ) -> Result<(), CallError> {
        let (result, socket) = match self {
            Self::Plain(stream) => (over_stream(stream, frame, reply, should_wait), &*stream),
            #[cfg(feature = "tls")]
            Self::Tls(stream) => (over_stream(stream, frame, reply, should_wait), &stream.sock),
            Self::InProcess(context, runtime) => {
                return runtime.block_on(answer(context, frame)).map(|answer| *reply = answer);
            }
        };
        // A later call must not continue a partly sent frame, or read this call's late reply.
        result.inspect_err(|_| _ = socket.shutdown(Shutdown::Both))
    }
}

fn over_stream(
    stream: &mut (impl Read + Write),
    frame: &[u8],
    reply: &mut Vec<u8>,
    should_wait: &dyn Fn() -> bool,
) -> Result<(), CallError> {
    stream.write_all(frame)?;
    stream.flush()?;
    let (mut reader, mut prefix) = (RetryingReader { reader: stream, should_wait }, [0; PREFIX_BYTES]);
    reader.read_exact(&mut prefix)?;
    reply.resize(frame_length(prefix)?, 0);
    Ok(reader.reader.read_exact(reply)?)
}

async fn answer(context: &mut Context, frame: &[u8]) -> Result<Vec<u8>, CallError> {
    let message = Message { bytes: frame[PREFIX_BYTES..].into(), framed: false };
    let mut request = Request::parse(&message)?;
    let mut reply = Reply::new(ReplyBudget::new(super::MAX_REPLY_BYTES, Budget::new(usize::MAX).lease()));
    if let Some(token) = request.answer(context, &mut reply).await
        && let Err(error) = context.session.db().acknowledge(token).await
    {
        request.reject(error, &mut reply);
    }
    Ok(reply.out.bytes)
}
