//! The calls of thrift/ilion.thrift.

use super::{Context, Handled, only_text, reply_text};
use crate::db::DbError;
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::arguments::{fields, require};
use crate::protocol::thrift::wire::Reader;

pub async fn administer(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let invalid = |error: serde_json::Error| DbError::Invalid(format!("invalid command: {error:.200}"));
    let report = context.session.administer(serde_json::from_str(only_text(r)?).map_err(invalid)?).await?;
    reply_text(reply, &serde_json::to_string(&report).map_err(invalid)?)
}

pub async fn checkpoint(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context.session.checkpoint(only_text(r)?).await?;
    Ok(None)
}

pub async fn rollback(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context.session.rollback(only_text(r)?).await?;
    Ok(None)
}

pub fn advance_clock(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r: 1 I64 seconds = r.i64());
    require!(seconds);
    context.session.advance_clock(seconds)?;
    Ok(None)
}
