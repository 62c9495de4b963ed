//! Decodes the structs of data calls, borrowing from the frame. Field ids and defaults are those
//! of thrift/cassandra.thrift.

use super::failure::Outcome;
use super::wire::{Reader, kind};
use crate::bail_invalid;
use crate::db::{Bounds, Column, Consistency, DbError, Expression, KeyRange, Operator, Path, Predicate, Slice};

/// No call needs more keys, names or expressions, and more would take much memory.
const MAX_LIST: usize = 1_000_000;

/// Reads a struct into one `Option` variable a field. Unknown fields are passed over, as are known
/// ones of another type.
macro_rules! fields {
    ($reader:ident: $($id:literal $kind:ident $name:ident = $read:expr),* $(,)?) => {
        $(let mut $name = None;)*
        while let Some(field) = $reader.field()? {
            match field {
                $(($id, $crate::protocol::thrift::wire::kind::$kind) => $name = Some($read?),)*
                (_, code) => $reader.skip(code)?,
            }
        }
    };
}

/// Unwraps the variables of fields that must be present.
macro_rules! require {
    ($($name:ident),*) => {
        $(let Some($name) = $name else {
            return Err($crate::protocol::thrift::arguments::missing(stringify!($name)).into());
        };)*
    };
}

pub(super) use {fields, require};

#[cold]
pub fn missing(field: &str) -> DbError {
    DbError::Invalid(format!("the required field '{field}' is missing"))
}

/// Appends a list's elements to `items`.
#[inline]
pub fn list_into<'a, T>(
    r: &mut Reader<'a>,
    element: u8,
    items: &mut Vec<T>,
    mut read: impl FnMut(&mut Reader<'a>) -> Outcome<T>,
) -> Outcome<()> {
    let count = r.list(element)?;
    if count > MAX_LIST {
        bail_invalid!("a list is longer than the limit of {MAX_LIST} elements");
    }
    for _ in 0..count {
        items.push(read(r)?);
    }
    Ok(())
}

pub fn list<'a, T>(
    r: &mut Reader<'a>,
    element: u8,
    read: impl FnMut(&mut Reader<'a>) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    let mut items = Vec::new();
    list_into(r, element, &mut items, read).map(|()| items)
}

pub fn binaries<'a>(r: &mut Reader<'a>) -> Outcome<Vec<&'a [u8]>> {
    list(r, kind::BINARY, |r| Ok(r.binary()?))
}

#[inline]
pub fn consistency(r: &mut Reader<'_>) -> Outcome<Consistency> {
    use Consistency::*;
    const FROM_1: [Consistency; 11] =
        [One, Quorum, LocalQuorum, EachQuorum, All, Any, Two, Three, Serial, LocalSerial, LocalOne];
    let code = r.i32()?;
    FROM_1
        .get((code as usize).wrapping_sub(1))
        .map_or_else(|| bail_invalid!("unknown consistency level {code}"), |&level| Ok(level))
}

/// A `ColumnPath`.
#[inline]
pub fn path<'a>(r: &mut Reader<'a>) -> Outcome<Path<'a>> {
    fields!(r: 3 BINARY column_family = r.text(), 4 BINARY super_column = r.binary(), 5 BINARY column = r.binary());
    require!(column_family);
    Ok(Path { keyspace: None, family: column_family, super_column, column })
}

/// A `ColumnParent`.
#[inline]
pub fn parent<'a>(r: &mut Reader<'a>) -> Outcome<Path<'a>> {
    path(r).map(|path| Path { column: None, ..path })
}

#[inline(always)]
pub fn column<'a>(r: &mut Reader<'a>) -> Outcome<Column<'a>> {
    fields!(r: 1 BINARY name = r.binary(), 2 BINARY value = r.binary(), 3 I64 timestamp = r.i64(), 4 I32 ttl = r.i32());
    require!(name);
    Ok(Column { name, value, timestamp, ttl })
}

/// A `CounterColumn`.
#[inline]
pub fn increment<'a>(r: &mut Reader<'a>) -> Outcome<(&'a [u8], i64)> {
    fields!(r: 1 BINARY name = r.binary(), 2 I64 value = r.i64());
    require!(name, value);
    Ok((name, value))
}

#[inline]
pub fn predicate<'a>(r: &mut Reader<'a>) -> Outcome<Predicate<'a>> {
    fields!(r: 1 LIST names = binaries(r), 2 STRUCT slice = slice_range(r));
    Ok(Predicate { names, slice })
}

#[inline]
fn slice_range<'a>(r: &mut Reader<'a>) -> Outcome<Slice<'a>> {
    fields!(r: 1 BINARY start = r.binary(), 2 BINARY finish = r.binary(), 3 BOOL reversed = r.bool(), 4 I32 count = r.i32());
    require!(start, finish);
    Ok(Slice { bounds: Bounds { start, finish }, reversed: reversed.unwrap_or(false), count: count.unwrap_or(100) })
}

/// A `ColumnSlice`.
pub fn bounds<'a>(r: &mut Reader<'a>) -> Outcome<Bounds<'a>> {
    fields!(r: 1 BINARY start = r.binary(), 2 BINARY finish = r.binary());
    Ok(Bounds { start: start.unwrap_or_default(), finish: finish.unwrap_or_default() })
}

pub fn key_range<'a>(r: &mut Reader<'a>) -> Outcome<KeyRange<'a>> {
    fields!(r:
        1 BINARY start_key = r.binary(),
        2 BINARY end_key = r.binary(),
        3 BINARY start_token = r.text(),
        4 BINARY end_token = r.text(),
        5 I32 count = r.i32(),
        6 LIST filter = expressions(r),
    );
    Ok(KeyRange {
        start_key,
        end_key,
        start_token,
        end_token,
        count: count.unwrap_or(100),
        filter: filter.unwrap_or_default(),
    })
}

pub fn expressions<'a>(r: &mut Reader<'a>) -> Outcome<Vec<Expression<'a>>> {
    use Operator::*;
    list(r, kind::STRUCT, |r| {
        fields!(r: 1 BINARY column_name = r.binary(), 2 I32 op = r.i32(), 3 BINARY value = r.binary());
        require!(column_name, op, value);
        let Some(&operator) = [Equal, AtLeast, Above, AtMost, Below].get(op as usize) else {
            bail_invalid!("unknown index operator {op}")
        };
        Ok(Expression { column: column_name, operator, value })
    })
}
