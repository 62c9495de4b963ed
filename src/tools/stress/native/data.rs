//! A family as a CQL 3 table: its statements, its loading, and the check of its rows.

use anyhow::{Context, Result, ensure};

use super::GROUP;
use crate::client::CallError;
use crate::client::native::{Execute, NativeClient, NativeRows};
use crate::protocol::native::error_code;
use crate::protocol::native::wire::{Reader, Write};
use crate::tools::stress::Target;
use crate::tools::stress::load::{fill, retry};
use crate::tools::stress::reply::expect;
use crate::tools::stress::table::{DataSet, HexKey};

/// Cassandra 3 warns of a batch with more partitions.
const BATCH_ROWS: u64 = 10;

pub fn select(table: &DataSet, what: &str, rest: &str) -> String {
    format!("SELECT {what} FROM {} {rest}", name(table))
}

pub fn select_row(table: &DataSet) -> String {
    select(table, "*", "WHERE key = ?")
}

pub fn insert(table: &DataSet) -> String {
    let markers = ", ?".repeat(table.names.len());
    format!("INSERT INTO {} (key{}) VALUES (?{markers})", name(table), columns(table, ""))
}

fn name(table: &DataSet) -> String {
    format!("{}.\"{}\"", GROUP.keyspace, table.family.name)
}

/// Each name after a comma, and before `suffix`.
fn columns(table: &DataSet, suffix: &str) -> String {
    table.names.iter().map(|name| format!(", \"{}\"{suffix}", name.escape_ascii())).collect()
}

/// The values of [`insert`].
#[inline]
pub fn put_row(out: &mut Vec<u8>, table: &DataSet, row: u64) {
    out.put_sized(HexKey::from_row(row).bytes());
    (0..table.names.len()).for_each(|column| table.with_value(row, column, |value| out.put_sized(value)));
}

/// Checks that each of the rows holds the values of its key, and gives its number to `accept`.
#[inline]
pub fn check_rows(mut rows: NativeRows, table: &DataSet, mut accept: impl FnMut(u64) -> Result<()>) -> Result<()> {
    ensure!(rows.columns == 1 + table.names.len(), "the rows have {} columns", rows.columns);
    for _ in 0..rows.count {
        let key = rows.value()?;
        let row = HexKey::row(key).with_context(|| format!("row {} is unexpected", key.escape_ascii()))?;
        for column in 0..table.names.len() {
            let value = rows.value()?;
            table
                .with_value(row, column, |expected| expect("value", value, expected))
                .with_context(move || format!("in column {} of row {row:08x}", table.names[column].escape_ascii()))?;
        }
        accept(row)?;
    }
    check_end(rows.values)
}

/// Checks a result of [`select_row`].
#[inline]
pub fn check_row(body: Reader, table: &DataSet, row: u64) -> Result<()> {
    let rows = NativeRows::open(body)?;
    ensure!(rows.count == 1, "the reply for row {row:08x} has {} rows", rows.count);
    check_rows(rows, table, |found| {
        ensure!(found == row, "the reply has row {found:08x}, not {row:08x}");
        Ok(())
    })
}

pub fn check_end(Reader(rest): Reader) -> Result<()> {
    ensure!(rest.is_empty(), "{} bytes follow the end of the reply", rest.len());
    Ok(())
}

pub fn read_back(client: &mut NativeClient, table: &DataSet, row: u64) -> Result<()> {
    let id = &client.prepare(&select_row(table))?;
    let call = Execute { id, value_count: 1, ..Execute::default() };
    check_row(client.execute(call, |out| out.put_sized(HexKey::from_row(row).bytes()))?, table, row)
}

/// Cassandra 1.2 has no `IF EXISTS`.
pub fn drop_keyspace(target: &Target) -> Result<()> {
    match target.connect_native()?.run(&format!("DROP KEYSPACE {}", GROUP.keyspace)) {
        Err(CallError::Native { code: error_code::CONFIGURATION_ERROR | error_code::INVALID, .. }) => Ok(()),
        other => Ok(other?),
    }
}

pub fn load(target: &Target) -> Result<()> {
    drop_keyspace(target)?;
    let mut client = target.connect_native()?;
    let replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}";
    client.run(&format!("CREATE KEYSPACE {} WITH replication = {replication}", GROUP.keyspace))?;
    for family in GROUP.families() {
        let table = &DataSet::new(family, target.scale);
        client.run(&format!("CREATE TABLE {} (key text PRIMARY KEY{})", name(table), columns(table, " text")))?;
        if !family.loaded {
            continue;
        }
        let inserts = (insert(table) + "; ").repeat(BATCH_ROWS as usize);
        let id = &client.prepare(&format!("BEGIN UNLOGGED BATCH {inserts}APPLY BATCH"))?;
        let call = Execute { id, value_count: BATCH_ROWS as usize * (1 + family.columns), ..Execute::default() };
        let write = |client: &mut NativeClient, first: u64| {
            // The last batch is made up to its size with copies of the last row.
            let rows = || (first..first + BATCH_ROWS).map(|row| row.min(table.rows - 1));
            retry(table, || client.execute(call, |out| rows().for_each(|row| put_row(out, table, row))).map(drop))
        };
        fill(table, (0..table.rows).step_by(BATCH_ROWS as usize), || target.connect_native(), write)?;
    }
    Ok(())
}
