use super::{Context, Handled, success};
use crate::bail_invalid;
use crate::db::{self, Cas, Column, Consistency, Predicate, RowWrite, Write};
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::arguments::{self as decode, fields, require};
use crate::protocol::thrift::failure::Outcome;
use crate::protocol::thrift::reply::{RowOutput, RowShape};
use crate::protocol::thrift::wire::{Reader, kind};

async fn write_row<'a>(
    context: &Context,
    (family, key, level): (&str, &[u8], Option<Consistency>),
    mutate: impl FnOnce(&mut RowWrite<'_, '_, 'a>) -> db::Result<()>,
) -> Handled {
    Ok(Some(context.session.write(|write| write.row(family, key, mutate).map(|()| level.unwrap_or_default())).await?))
}

pub async fn insert(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY key = r.binary(),
        2 STRUCT column_parent = decode::parent(r),
        3 STRUCT column = decode::column(r),
        4 I32 level = decode::consistency(r),
    );
    require!(key, column_parent, column);
    write_row(context, (column_parent.family, key, level), |row| row.put(column_parent.super_column, &[column])).await
}

pub async fn add(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY key = r.binary(),
        2 STRUCT column_parent = decode::parent(r),
        3 STRUCT column = decode::increment(r),
        4 I32 level = decode::consistency(r),
    );
    require!(key, column_parent, column);
    write_row(context, (column_parent.family, key, level), |row| row.add(column_parent.super_column, &[column])).await
}

pub async fn remove(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY key = r.binary(),
        2 STRUCT column_path = decode::path(r),
        3 I64 timestamp = r.i64(),
        4 I32 level = decode::consistency(r),
    );
    require!(key, column_path, timestamp);
    write_row(context, (column_path.family, key, level), |row| row.remove(column_path, Some(timestamp))).await
}

pub async fn remove_counter(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    fields!(r: 1 BINARY key = r.binary(), 2 STRUCT path = decode::path(r), 3 I32 level = decode::consistency(r));
    require!(key, path);
    write_row(context, (path.family, key, level), |row| row.remove(path, None)).await
}

pub async fn cas(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    fields!(r:
        1 BINARY key = r.binary(),
        2 BINARY column_family = r.text(),
        3 LIST expected = decode::list(r, kind::STRUCT, decode::column),
        4 LIST updates = decode::list(r, kind::STRUCT, decode::column),
        5 I32 serial = decode::consistency(r),
        6 I32 commit = decode::consistency(r),
    );
    require!(key, column_family);
    let cas = Cas {
        family: column_family,
        key,
        expected: &expected.unwrap_or_default(),
        updates: &updates.unwrap_or_default(),
        serial: serial.unwrap_or(Consistency::Serial),
        commit: commit.unwrap_or(Consistency::Quorum),
    };
    // The current values come first, and their field is taken back if there are none to give.
    let start = success(reply, kind::STRUCT).bytes.len();
    reply.out.field(2, kind::LIST);
    let (applied, commit_token) =
        context.session.cas(&cas, &mut RowOutput::new(reply, RowShape::Columns, false)).await?;
    if applied {
        reply.out.bytes.truncate(start);
    }
    reply.out.field(1, kind::BOOL).bool(applied);
    reply.out.stop();
    Ok(Some(commit_token))
}

pub async fn batch_mutate(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context.session.write(|write| batch(write, r)).await.map(Some)
}

/// Every batch is atomic here. This one only differs in what Cassandra refuses.
pub async fn atomic_batch_mutate(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    context
        .session
        .write(|write| batch(write, r).and_then(|level| Ok(write.check_atomic().map(|()| level)?)))
        .await
        .map(Some)
}

/// Hands each mutation to `write` as it is decoded, so a large batch is not held twice.
fn batch<'a>(write: &mut Write<'_, 'a>, r: &mut Reader<'a>) -> Outcome<Consistency> {
    let mut subcolumns = Subcolumns::default();
    let mut read_map = |r: &mut Reader<'a>| -> Outcome<()> {
        for _ in 0..r.map(kind::BINARY, kind::MAP)? {
            let key = r.binary()?;
            for _ in 0..r.map(kind::BINARY, kind::LIST)? {
                write.row(r.text()?, key, |row| {
                    (0..r.list(kind::STRUCT)?).try_for_each(|_| mutation(r, row, &mut subcolumns))
                })?;
            }
        }
        Ok(())
    };
    fields!(r: 1 MAP mutation_map = read_map(r), 2 I32 level = decode::consistency(r));
    mutation_map.ok_or_else(|| decode::missing("mutation_map"))?;
    Ok(level.unwrap_or_default())
}

/// The columns of the super column that was decoded last.
#[derive(Default)]
struct Subcolumns<'a> {
    plain: Vec<Column<'a>>,
    counters: Vec<(&'a [u8], i64)>,
}

/// A `ColumnOrSuperColumn`.
enum Addition<'a> {
    Column(Column<'a>),
    Super(&'a [u8]),
    Counter((&'a [u8], i64)),
    CounterSuper(&'a [u8]),
}

struct Deletion<'a> {
    timestamp: Option<i64>,
    super_column: Option<&'a [u8]>,
    predicate: Option<Predicate<'a>>,
}

#[inline]
fn mutation<'a>(r: &mut Reader<'a>, row: &mut RowWrite<'_, '_, 'a>, subcolumns: &mut Subcolumns<'a>) -> Outcome<()> {
    fields!(r: 1 STRUCT added = addition(r, subcolumns), 2 STRUCT deleted = deletion(r));
    Ok(match (added, deleted) {
        (Some(Addition::Column(column)), None) => row.put(None, &[column]),
        (Some(Addition::Super(name)), None) => row.put(Some(name), &subcolumns.plain),
        (Some(Addition::Counter(counter)), None) => row.add(None, &[counter]),
        (Some(Addition::CounterSuper(name)), None) => row.add(Some(name), &subcolumns.counters),
        (None, Some(deletion)) => row.delete(deletion.super_column, deletion.predicate.as_ref(), deletion.timestamp),
        _ => bail_invalid!("a mutation needs exactly one of column_or_supercolumn and deletion"),
    }?)
}

#[inline]
fn addition<'a>(r: &mut Reader<'a>, subcolumns: &mut Subcolumns<'a>) -> Outcome<Addition<'a>> {
    fields!(r:
        1 STRUCT column = decode::column(r),
        2 STRUCT outer = super_column(r, &mut subcolumns.plain, decode::column),
        3 STRUCT counter = decode::increment(r),
        4 STRUCT counter_outer = super_column(r, &mut subcolumns.counters, decode::increment),
    );
    match (column, outer, counter, counter_outer) {
        (Some(column), None, None, None) => Ok(Addition::Column(column)),
        (None, Some(name), None, None) => Ok(Addition::Super(name)),
        (None, None, Some(counter), None) => Ok(Addition::Counter(counter)),
        (None, None, None, Some(name)) => Ok(Addition::CounterSuper(name)),
        _ => bail_invalid!("a ColumnOrSuperColumn needs exactly one of its four members"),
    }
}

/// Returns its name, and leaves its columns in `into`.
fn super_column<'a, T>(
    r: &mut Reader<'a>,
    into: &mut Vec<T>,
    read: impl Fn(&mut Reader<'a>) -> Outcome<T>,
) -> Outcome<&'a [u8]> {
    into.clear();
    fields!(r: 1 BINARY name = r.binary(), 2 LIST columns = decode::list_into(r, kind::STRUCT, into, &read));
    columns.ok_or_else(|| decode::missing("columns"))?;
    require!(name);
    Ok(name)
}

fn deletion<'a>(r: &mut Reader<'a>) -> Outcome<Deletion<'a>> {
    fields!(r: 1 I64 timestamp = r.i64(), 2 BINARY super_column = r.binary(), 3 STRUCT predicate = decode::predicate(r));
    Ok(Deletion { timestamp, super_column, predicate })
}
