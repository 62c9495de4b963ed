use super::{Context, Handled, success};
use crate::db::{Consistency, Count, Expression, KeyRange, Path, Predicate, Read, Slice};
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::arguments::{self as decode, fields, require};
use crate::protocol::thrift::failure::{Cause, Outcome};
use crate::protocol::thrift::reply::{RowOutput, RowShape};
use crate::protocol::thrift::wire::{Reader, kind};

pub async fn get(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r: 1 BINARY key = r.binary(), 2 STRUCT column_path = decode::path(r), 3 I32 level = decode::consistency(r));
    require!(key, column_path);
    let read = context.session.read_path(column_path, level.unwrap_or_default())?;
    success(reply, kind::STRUCT);
    let mut output = RowOutput::new(reply, RowShape::Bare, read.is_counter());
    read.keys(&[key], &mut output).await?;
    if output.count == 0 { Err(Cause::NotFound.into()) } else { Ok(None) }
}

/// The arguments of the slice and count calls, which differ only in the first.
struct SliceCall<'a, K> {
    keys: K,
    parent: Path<'a>,
    predicate: Predicate<'a>,
    level: Consistency,
}

macro_rules! slice_call {
    ($r:ident, $kind:ident $key:ident = $read:expr) => {{
        fields!($r:
            1 $kind $key = $read,
            2 STRUCT column_parent = decode::parent($r),
            3 STRUCT predicate = decode::predicate($r),
            4 I32 level = decode::consistency($r),
        );
        require!($key, column_parent, predicate);
        Ok(SliceCall { keys: $key, parent: column_parent, predicate, level: level.unwrap_or_default() })
    }};
}

#[inline]
fn one_key<'a>(r: &mut Reader<'a>) -> Outcome<SliceCall<'a, &'a [u8]>> {
    slice_call!(r, BINARY key = r.binary())
}

fn many_keys<'a>(r: &mut Reader<'a>) -> Outcome<SliceCall<'a, Vec<&'a [u8]>>> {
    slice_call!(r, LIST keys = decode::binaries(r))
}

async fn reply_row(read: &Read<'_>, key: &[u8], reply: &mut Reply) -> Handled {
    success(reply, kind::LIST);
    read.keys(&[key], &mut RowOutput::new(reply, RowShape::List, read.is_counter())).await?;
    Ok(None)
}

pub async fn get_slice(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let call = one_key(r)?;
    reply_row(&context.session.read(call.parent, &call.predicate, call.level)?, call.keys, reply).await
}

pub async fn get_multi_slice<'a>(context: &mut Context, r: &mut Reader<'a>, reply: &mut Reply) -> Handled {
    let read_request = |r: &mut Reader<'a>| -> Outcome<_> {
        fields!(r:
            1 BINARY key = r.binary(),
            2 STRUCT column_parent = decode::parent(r),
            3 LIST slices = decode::list(r, kind::STRUCT, decode::bounds),
            4 BOOL reversed = r.bool(),
            5 I32 count = r.i32(),
            6 I32 level = decode::consistency(r),
        );
        require!(key, column_parent);
        let (slices, level) = (slices.unwrap_or_default(), level.unwrap_or_default());
        Ok((
            key,
            context.session.read_slices(
                column_parent,
                &slices,
                reversed.unwrap_or(false),
                count.unwrap_or(1000),
                level,
            )?,
        ))
    };
    fields!(r: 1 STRUCT request = read_request(r));
    require!(request);
    reply_row(&request.1, request.0, reply).await
}

pub async fn get_count(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let call = one_key(r)?;
    let mut output = Count::new(|_: &[u8], count| {
        success(reply, kind::I32).i32(count as i32);
        Ok(())
    });
    context.session.read_to_count(call.parent, &call.predicate, call.level)?.keys(&[call.keys], &mut output).await?;
    Ok(None)
}

pub async fn multiget_slice(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let call = many_keys(r)?;
    let read = context.session.read(call.parent, &call.predicate, call.level)?;
    let slot = success(reply, kind::MAP).open_map(kind::BINARY, kind::LIST);
    let rows = read.keys(&call.keys, &mut RowOutput::new(reply, RowShape::MapEntry, read.is_counter())).await?;
    reply.out.fill(slot, rows);
    Ok(None)
}

pub async fn multiget_count(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let call = many_keys(r)?;
    let slot = success(reply, kind::MAP).open_map(kind::BINARY, kind::I32);
    let mut output = Count::new(|key: &[u8], count| {
        reply.out.binary(key);
        reply.out.i32(count as i32);
        reply.check_size()
    });
    let rows = context.session.read(call.parent, &call.predicate, call.level)?.keys(&call.keys, &mut output).await?;
    reply.out.fill(slot, rows);
    Ok(None)
}

enum Scan<'a> {
    Range(KeyRange<'a>),
    Page { range: KeyRange<'a>, start_column: &'a [u8] },
    Indexed { expressions: Vec<Expression<'a>>, start_key: &'a [u8], count: i32 },
}

/// Replies with a `list<KeySlice>`.
async fn reply_rows(read: &Read<'_>, reply: &mut Reply, scan: Scan<'_>) -> Handled {
    let slot = success(reply, kind::LIST).open_list(kind::STRUCT);
    let output = &mut RowOutput::new(reply, RowShape::KeySlice, read.is_counter());
    let row_count = match scan {
        Scan::Range(range) => read.range(&range, output).await?,
        Scan::Page { range, start_column } => read.page(&range, start_column, output).await?,
        Scan::Indexed { expressions, start_key, count } => read.indexed(&expressions, start_key, count, output).await?,
    };
    reply.out.fill(slot, row_count);
    Ok(None)
}

pub async fn get_range_slices(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r:
        1 STRUCT column_parent = decode::parent(r),
        2 STRUCT predicate = decode::predicate(r),
        3 STRUCT range = decode::key_range(r),
        4 I32 level = decode::consistency(r),
    );
    require!(column_parent, predicate, range);
    let read = context.session.read(column_parent, &predicate, level.unwrap_or_default())?;
    reply_rows(&read, reply, Scan::Range(range)).await
}

pub async fn get_paged_slice(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY column_family = r.text(),
        2 STRUCT range = decode::key_range(r),
        3 BINARY start_column = r.binary(),
        4 I32 level = decode::consistency(r),
    );
    require!(column_family, range, start_column);
    let parent = Path { family: column_family, ..Path::default() };
    let read = context.session.read(parent, &Slice::all().into(), level.unwrap_or_default())?;
    reply_rows(&read, reply, Scan::Page { range, start_column }).await
}

pub async fn get_indexed_slices<'a>(context: &mut Context, r: &mut Reader<'a>, reply: &mut Reply) -> Handled {
    let clause = |r: &mut Reader<'a>| -> Outcome<_> {
        fields!(r: 1 LIST expressions = decode::expressions(r), 2 BINARY start_key = r.binary(), 3 I32 count = r.i32());
        require!(expressions, start_key);
        Ok((expressions, start_key, count.unwrap_or(100)))
    };
    fields!(r:
        1 STRUCT column_parent = decode::parent(r),
        2 STRUCT index_clause = clause(r),
        3 STRUCT column_predicate = decode::predicate(r),
        4 I32 level = decode::consistency(r),
    );
    require!(column_parent, index_clause, column_predicate);
    let (expressions, start_key, count) = index_clause;
    let read = context.session.read(column_parent, &column_predicate, level.unwrap_or_default())?;
    reply_rows(&read, reply, Scan::Indexed { expressions, start_key, count }).await
}
