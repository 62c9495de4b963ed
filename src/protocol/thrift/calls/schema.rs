use super::{Context, Handled, only_struct, only_text, reply_text};
use crate::db::CreatorGrants;
use crate::protocol::thrift::wire::Reader;
use crate::protocol::thrift::{Reply, definitions};

pub async fn truncate(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context.session.truncate(None, only_text(r)?).await?;
    Ok(None)
}

pub async fn add_keyspace(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let (keyspace, families) = definitions::from_ks_def(only_struct(r)?)?;
    reply_text(reply, &context.session.add_keyspace(keyspace, families, CreatorGrants::None).await?)
}

pub async fn update_keyspace(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let (keyspace, families) = definitions::from_ks_def(only_struct(r)?)?;
    reply_text(reply, &context.session.update_keyspace(keyspace, &families).await?)
}

pub async fn drop_keyspace(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.drop_keyspace(only_text(r)?).await?)
}

pub async fn add_family(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.add_family(definitions::from_cf_def(only_struct(r)?)?).await?)
}

pub async fn update_family(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.update_family(definitions::from_cf_def(only_struct(r)?)?).await?)
}

pub async fn drop_family(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    reply_text(reply, &context.session.drop_family(None, only_text(r)?).await?)
}
