//! The calls of thrift/ilion.thrift that import and export use.

use super::{Context, Handled, reply_text, success};
use crate::bail_invalid;
use crate::db::ExactScan;
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::arguments::{self as decode, fields, require};
use crate::protocol::thrift::exact::{self, DecodeError, RowsEncoder};
use crate::protocol::thrift::failure::{Failure, Outcome};
use crate::protocol::thrift::wire::{Reader, kind};
use crate::store::Store;

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Malformed(error) => error.into(),
            DecodeError::Invalid(error) => error.into(),
        }
    }
}

pub fn is_gateway(context: &mut Context, _: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    success(reply, kind::BOOL).bool(context.session.db().store().is_shared());
    Ok(None)
}

pub async fn write_exact(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY keyspace = r.text(),
        2 BINARY column_family = r.text(),
        3 LIST rows = exact::skip_list(r),
        4 I32 consistency_level = decode::consistency(r),
    );
    require!(keyspace, column_family, rows, consistency_level);
    let (catalog, mut rows) = (context.session.catalog()?, rows);
    let mut write = context.session.begin_write(&catalog)?;
    for _ in 0..rows.list(kind::STRUCT)? {
        let (key, mut entries) = exact::decode_row(&mut rows)?;
        write.row_in(Some(keyspace), column_family, key, |row| -> Outcome<()> {
            entries.try_for_each(|entry| Ok(row.put_exact(entry?)?))
        })?;
    }
    Ok(Some(write.commit(consistency_level).await?))
}

pub async fn scan_exact(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY keyspace = r.text(),
        2 BINARY column_family = r.text(),
        3 STRUCT position = exact::decode_position(r),
        4 I32 max_bytes = r.i32(),
        5 BOOL use_view = r.bool(),
        6 I32 level = decode::consistency(r),
    );
    require!(keyspace, column_family, max_bytes, use_view, level);
    let view = context.view.as_deref().filter(|_| use_view);
    if use_view && view.is_none() {
        bail_invalid!("this connection has no view: call ilion_open_view first");
    }
    let max_bytes = usize::try_from(max_bytes).unwrap_or_default();
    let scan = ExactScan { keyspace, family: column_family, position: position.as_ref(), max_bytes, view, level };
    let mut rows = RowsEncoder::new(success(reply, kind::STRUCT).field(1, kind::LIST));
    let next_position = context.session.scan_exact(scan, &mut rows).await?;
    rows.finish();
    if let Some(position) = next_position {
        exact::encode_position(&position, reply.out.field(2, kind::STRUCT));
    }
    reply.out.stop();
    reply.check_size()?;
    Ok(None)
}

pub async fn open_view(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r: 1 LIST tables = decode::list(r, kind::BINARY, |r| Ok(r.text()?)));
    require!(tables);
    let view = context.session.open_view(&tables).await?;
    reply_text(reply, &context.view.insert(view.into()).schema_version)
}
