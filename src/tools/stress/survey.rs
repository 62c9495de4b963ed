//! Untimed reads before and after a workload.

use anyhow::{Context, Result, ensure};
use thrift::protocol::TSerializable;

use super::reply;
use super::request::{self, Selection};
use super::table::DataSet;
use super::workload::Columns;
use crate::client::Client;
use crate::protocol::thrift::generated::ColumnOrSuperColumn;
use crate::protocol::thrift::wire::kind::STRUCT;

const PAGE_ROWS: usize = 1000;

/// Every row once, in the server's order. Asking for the order lets pages be checked under any partitioner.
pub fn ring(client: &mut Client, table: &DataSet) -> Result<Vec<u64>> {
    let selection = Selection::random(table, Columns::Named(1), &mut fastrand::Rng::new());
    let mut unseen: Vec<u64> = (0..table.rows).collect();
    let mut ring = Vec::with_capacity(unseen.len());
    loop {
        // A page starts with the last row of the one before.
        let start = ring.pop().inspect(|&row| unseen[row as usize] = row);
        let page = &mut client.send_raw(request::get_range_slices(table, start, PAGE_ROWS, selection))?;
        let count = page.list(STRUCT)?;
        for _ in 0..count {
            ring.push(reply::key_slice(page, table, selection, |key| reply::mark_seen(key, &mut unseen, |row| row))?);
        }
        if count < PAGE_ROWS {
            ensure!(ring.len() == unseen.len(), "a scan gave {} rows, not {}", ring.len(), unseen.len());
            return Ok(ring);
        }
    }
}

/// The sum of the table's counters.
pub fn counter_total(client: &mut Client, table: &DataSet) -> Result<i64> {
    let mut total = 0;
    for rows in Vec::from_iter(0..table.rows).chunks(PAGE_ROWS) {
        for (_, columns) in client.send(request::multiget_slice(table, rows))?.0 {
            for column in columns {
                total += column.counter_column.context("a column is not a counter")?.value;
            }
        }
    }
    Ok(total)
}

/// Checks that the server holds the whole of a row, written no earlier than the timestamp `since`.
pub fn read_back(client: &mut Client, table: &DataSet, row: u64, since: i64) -> Result<()> {
    let selection = Selection::all(table);
    let columns = client.send_raw(request::get_slice(table, row, selection))?;
    reply::slice(&mut { columns }, table, row, selection)?;
    // An overwrite changes nothing but the timestamps.
    let mut columns = columns;
    columns.list(STRUCT)?;
    let first = ColumnOrSuperColumn::read_from_in_protocol(&mut columns)?.column;
    ensure!(first.and_then(|column| column.timestamp) >= Some(since), "row {row:08x} has lost its last write");
    Ok(())
}
