//! The calls with which clients find their way.

use super::{Context, Handled, only_text, reply_struct, reply_structs, reply_text, success};
use crate::db::Split;
use crate::protocol::thrift::arguments::{fields, require};
use crate::protocol::thrift::failure::{Cause, Outcome};
use crate::protocol::thrift::generated::{self, CfSplit, EndpointDetails, TokenRange};
use crate::protocol::thrift::wire::{Reader, kind};
use crate::protocol::thrift::{Reply, definitions};

pub fn set_keyspace(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context.session.set_keyspace(only_text(r)?)?;
    Ok(None)
}

pub fn cluster_name(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.db().node.cluster_name)
}

pub fn version(_: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, generated::VERSION)
}

pub fn partitioner(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.db().partitioner.class_name())
}

pub fn snitch(_: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, "org.apache.cassandra.locator.SimpleSnitch")
}

pub async fn schema_versions(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    context.session.db().refresh_catalog().await;
    let out = success(reply, kind::MAP);
    out.map(kind::BINARY, kind::LIST, 1);
    out.binary(context.session.schema_version().as_bytes());
    out.list(kind::BINARY, 1);
    out.binary(context.address.to_string().as_bytes());
    Ok(None)
}

pub async fn keyspaces(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    context.session.db().refresh_catalog().await;
    reply_structs(reply, &context.session.catalog()?.keyspaces.values().map(definitions::to_ks_def).collect::<Vec<_>>())
}

pub async fn keyspace(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    context.session.db().refresh_catalog().await;
    let catalog = context.session.catalog()?;
    reply_struct(reply, &definitions::to_ks_def(catalog.keyspaces.get(only_text(r)?).ok_or(Cause::NotFound)?))
}

/// One node has one range, which starts where it ends.
pub fn ring(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    context.session.check_has_ring(only_text(r)?)?;
    let (db, host) = (context.session.db(), context.address.to_string());
    let details = EndpointDetails::new(host.clone(), db.node.datacenter.clone(), db.node.rack.clone());
    reply_structs(reply, &[TokenRange::new(db.token(), db.token(), vec![host.clone()], vec![host], vec![details])])
}

pub fn token_map(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let out = success(reply, kind::MAP);
    out.map(kind::BINARY, kind::BINARY, 1);
    out.binary(context.session.db().token().as_bytes());
    out.binary(context.address.to_string().as_bytes());
    Ok(None)
}

async fn find_splits(context: &Context, r: &mut Reader<'_>) -> Outcome<Vec<Split>> {
    fields!(r:
        1 BINARY cf_name = r.text(),
        2 BINARY start_token = r.text(),
        3 BINARY end_token = r.text(),
        4 I32 keys_per_split = r.i32(),
    );
    require!(cf_name, start_token, end_token, keys_per_split);
    Ok(context.session.splits(cf_name, start_token, end_token, keys_per_split).await?)
}

pub async fn splits(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let splits = find_splits(context, r).await?;
    let out = success(reply, kind::LIST);
    out.list(kind::BINARY, splits.len() + 1);
    let tokens =
        splits.iter().take(1).map(|first| &first.start_token).chain(splits.iter().map(|split| &split.end_token));
    tokens.for_each(|token| out.binary(token.as_bytes()));
    Ok(None)
}

pub async fn splits_ex(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let to_thrift = |split: Split| CfSplit::new(split.start_token, split.end_token, split.rows as i64);
    reply_structs(reply, &find_splits(context, r).await?.into_iter().map(to_thrift).collect::<Vec<_>>())
}

pub fn trace_next_query(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    success(reply, kind::BINARY).binary(context.next_trace.insert(context.session.new_trace_id()).as_bytes());
    Ok(None)
}
