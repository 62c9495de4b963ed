//! A Thrift connection, which has one call at a time.

use std::pin::pin;

use tokio::io::{AsyncRead, AsyncWrite};

use super::framed_stream::FramedStream;
use super::{ConnectionInfo, Protocol, Shared};
use crate::db::activity::Stage;
use crate::db::{DbError, Session};
use crate::protocol::Cost;
use crate::protocol::thrift::{Context, Message, MessageDecoder, Reply, Request};

pub async fn run(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Shared,
    connection_info: ConnectionInfo,
) -> anyhow::Result<()> {
    let mut framed_stream =
        FramedStream::new(stream, shared, MessageDecoder::new(shared.limits.max_frame.as_u64() as usize));
    let mut context =
        Context::new(Session::new(shared.db.clone()), connection_info.address.ip(), shared.prepared.clone());
    let mut reply = Reply::new(shared.reply_budget());
    // The size of the last reply, which the next is likely to have.
    let mut last_reply = 0;
    let mut stopped = pin!(shared.wait_for_stop());
    loop {
        let receive = async {
            loop {
                match framed_stream.take()? {
                    None if framed_stream.fill().await? => {}
                    taken => break anyhow::Ok(taken),
                }
            }
        };
        let (message, rejection) = tokio::select! {
            biased;
            () = &mut stopped => return Ok(()),
            received = receive => match received? {
                Some(received) => received,
                None => return Ok(()),
            },
        };
        reply.out.bytes.reserve(last_reply.clamp(192, 1 << 20) + 64);
        let rejection = connection_info.get_rejection().or(rejection);
        answer(shared, &mut context, connection_info.protocol, message, rejection, &mut reply).await?;
        framed_stream.release()?;
        framed_stream.send(&mut reply.out.bytes, &mut reply.reply_budget).await?;
        last_reply = reply.out.bytes.len();
        reply.clear();
        if connection_info.rejection.is_some() {
            return Ok(());
        }
    }
}

/// Whether `method` is of the kinds that `ilion nodetool` calls.
#[cold]
fn is_admin_call(method: &str) -> bool {
    matches!(method, "login" | "ilion_admin" | "ilion_checkpoint" | "ilion_rollback" | "ilion_advance_clock")
        || method.starts_with("describe_") && !method.starts_with("describe_splits")
}

#[inline]
async fn answer(
    shared: &Shared,
    context: &mut Context,
    protocol: Protocol,
    message: Message,
    mut rejection: Option<DbError>,
    reply: &mut Reply,
) -> anyhow::Result<()> {
    let mut request = Request::parse(&message)?;
    let running = shared.db.calls.begin(request.name());
    if protocol == Protocol::Admin && !is_admin_call(request.name().name) {
        rejection = Some(DbError::Invalid("this server does not serve Thrift, because start_rpc is false".into()));
    }
    if let Some(rejection) = rejection {
        request.reject(rejection, reply);
        running.finish(request.fault());
        return Ok(());
    }
    let cost = request.cost(context);
    let may_write = matches!(cost, Cost::Light | Cost::Heavy) && request.name().stage != Stage::Read;
    let _permit = shared.admission.admit_write(if may_write { message.bytes.len() } else { 0 }).await;
    let commit_token = shared.work(cost, pin!(request.answer(context, reply))).await?;
    // A trace ends only when the wait for the log has.
    let _tracer = context.session.take_tracer();
    if let Some(commit_token) = commit_token
        && let Err(error) = shared.db.acknowledge(commit_token).await
    {
        request.reject(error, reply);
    }
    running.finish(request.fault());
    Ok(())
}
