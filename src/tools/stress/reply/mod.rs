//! Checks replies against the data set, in place and in one pass.
//!
//! Fields must come in the order of the IDL, as every Thrift library writes them.

#[cfg(test)]
mod tests;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::request::Selection;
use super::table::{DataSet, HexKey, timestamp};
use crate::protocol::thrift::wire::Reader;
use crate::protocol::thrift::wire::kind::{BINARY, I32, I64, LIST, STOP, STRUCT};

/// Takes the place of a row that a reply has already given.
const SEEN: u64 = u64::MAX;

/// The selected columns of one row, with no list around them.
#[inline]
pub fn columns(reply: &mut Reader, table: &DataSet, row: u64, selection: Selection) -> Result<()> {
    // A local copy can stay in registers.
    let mut cursor = *reply;
    for position in selection.columns() {
        column(&mut cursor, table, row, position)
            .with_context(move || format!("in column {} of row {row:08x}", table.names[position].escape_ascii()))?;
    }
    *reply = cursor;
    Ok(())
}

/// A list of the selected columns of one row.
pub fn slice(reply: &mut Reader, table: &DataSet, row: u64, selection: Selection) -> Result<()> {
    let count = reply.list(STRUCT)?;
    ensure!(count == selection.count, "row {row:08x} has {count} columns, not {}", selection.count);
    columns(reply, table, row, selection)
}

/// A list of exactly these rows, in this order.
pub fn page(reply: &mut Reader, table: &DataSet, rows: &[u64], selection: Selection) -> Result<()> {
    row_count(reply.list(STRUCT)?, rows.len())?;
    for &row in rows {
        key_slice(reply, table, selection, |key| {
            expect("key", key, HexKey::from_row(row).bytes())?;
            Ok(row)
        })?;
    }
    Ok(())
}

/// A map of whole rows, in any order. `rows` has one row from each run of `stride` rows, and is used up.
pub fn row_map(reply: &mut Reader, table: &DataSet, rows: &mut [u64], stride: u64) -> Result<()> {
    row_count(reply.map(BINARY, LIST)?, rows.len())?;
    for _ in 0..rows.len() {
        let row = mark_seen(reply.binary()?, rows, |row| row / stride)?;
        slice(reply, table, row, Selection::all(table))?;
    }
    Ok(())
}

/// A list of whole rows, in any order. `rows` are consecutive, and are used up.
pub fn row_set(reply: &mut Reader, table: &DataSet, rows: &mut [u64]) -> Result<()> {
    row_count(reply.list(STRUCT)?, rows.len())?;
    let first = rows.first().copied().unwrap_or_default();
    for _ in 0..rows.len() {
        key_slice(reply, table, Selection::all(table), |key| mark_seen(key, rows, |row| row.wrapping_sub(first)))?;
    }
    Ok(())
}

/// A `KeySlice`, whose row `identify` finds from its key.
#[inline]
pub fn key_slice(
    reply: &mut Reader,
    table: &DataSet,
    selection: Selection,
    identify: impl FnOnce(&[u8]) -> Result<u64>,
) -> Result<u64> {
    let row = identify(field(reply, 1, BINARY)?.binary()?)?;
    slice(field(reply, 2, LIST)?, table, row, selection)?;
    literal(reply, [STOP])?;
    Ok(row)
}

/// Finds the key's row at the index that `get_index` gives, and marks it so that it cannot come twice.
pub fn mark_seen(key: &[u8], rows: &mut [u64], get_index: impl Fn(u64) -> u64) -> Result<u64> {
    HexKey::row(key)
        .filter(|&row| row != SEEN)
        .and_then(|row| rows.get_mut(get_index(row) as usize).filter(|expected| **expected == row))
        .map(|expected| std::mem::replace(expected, SEEN))
        .with_context(|| format!("row {} is unexpected, or came twice", key.escape_ascii()))
}

pub fn end(reply: &Reader) -> Result<()> {
    ensure!(reply.remaining().is_empty(), "{} bytes follow the end of the reply", reply.remaining().len());
    Ok(())
}

fn row_count(found: usize, expected: usize) -> Result<()> {
    ensure!(found == expected, "the reply has {found} rows, not {expected}");
    Ok(())
}

#[inline(always)]
fn column(reply: &mut Reader, table: &DataSet, row: u64, position: usize) -> Result<()> {
    // Field 1 of the wrapper, and field 1 of the column in it.
    literal(reply, [STRUCT, 0, 1, BINARY, 0, 1])?;
    expect("name", reply.binary()?, &table.names[position])?;
    let value = field(reply, 2, BINARY)?.binary()?;
    table.with_value(
        row,
        position,
        #[inline(always)]
        |expected| expect("value", value, expected),
    )?;
    let (found, expected) = (field(reply, 3, I64)?.i64()?, timestamp(row));
    if found != expected && !(table.family.rewritten && found > expected) {
        return Err(wrong_number("timestamp", found, expected));
    }
    if let Some(expected) = table.family.ttl_seconds {
        number("TTL", field(reply, 4, I32)?, expected.into())?;
    }
    literal(reply, [STOP, STOP])
}

#[inline(always)]
fn field<'a, 'b>(reply: &'a mut Reader<'b>, id: u8, code: u8) -> Result<&'a mut Reader<'b>> {
    literal(reply, [code, 0, id])?;
    Ok(reply)
}

/// Passes over field headers and ends of structs, which is quicker than decoding them.
#[inline(always)]
fn literal<const N: usize>(reply: &mut Reader, expected: [u8; N]) -> Result<()> {
    match reply.remaining().split_first_chunk() {
        Some((found, rest)) if *found == expected => *reply = Reader::new(rest),
        _ => bail!("a struct lacks a field, or has an unexpected one"),
    }
    Ok(())
}

#[inline(always)]
pub fn number(what: &str, reply: &mut Reader, expected: i64) -> Result<()> {
    let found = reply.i32()?.into();
    if found == expected { Ok(()) } else { Err(wrong_number(what, found, expected)) }
}

#[inline(always)]
pub fn expect(what: &str, found: &[u8], expected: &[u8]) -> Result<()> {
    // Most names and values are too short to repay a call to `memcmp`.
    let same = found.len() == expected.len()
        && match expected.len() {
            1 => same_ends::<1>(found, expected),
            2..4 => same_ends::<2>(found, expected),
            4..8 => same_ends::<4>(found, expected),
            8..=16 => same_ends::<8>(found, expected),
            _ => found == expected,
        };
    if same { Ok(()) } else { Err(mismatch(what, found, expected)) }
}

#[inline(always)]
fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
    left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
}

#[cold]
fn mismatch(what: &str, found: &[u8], expected: &[u8]) -> Error {
    let show = |bytes: &[u8]| format!("\"{}\" ({} bytes)", bytes[..bytes.len().min(40)].escape_ascii(), bytes.len());
    anyhow!("the {what} is {}, not {}", show(found), show(expected))
}

#[cold]
fn wrong_number(what: &str, found: i64, expected: i64) -> Error {
    anyhow!("the {what} is {found}, not {expected}")
}
