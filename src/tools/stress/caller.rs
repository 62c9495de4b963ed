//! One connection's side of a workload: it picks each call, and checks the reply to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use super::request::{self, Selection};
use super::table::{self, DataSet};
use super::workload::{Columns, Operation, Workload};
use super::{cycle, reply};
use crate::client::{Call, CallError, open_reply};
use crate::protocol::thrift::wire::Writer;

/// What the connections of one run share.
pub struct ThriftPlan {
    pub workload: &'static Workload,
    pub table: DataSet,
    /// The rows in the server's order, if the workload pages through them.
    pub ring: Vec<u64>,
    /// Starts at the time in microseconds, which no earlier run's rows have caught up with.
    pub next_new_row: AtomicU64,
}

pub struct Caller {
    plan: Arc<ThriftPlan>,
    random: fastrand::Rng,
    sequence: i32,
    method: &'static str,
    expected: Expected,
    /// The rows that a reply must give in any order.
    rows: Vec<u64>,
    cycle_keyspace: String,
    /// The last row whose write the server acknowledged.
    pub written: Option<u64>,
}

#[derive(Clone, Copy)]
enum Expected {
    Void,
    Anything,
    Count(usize),
    RowSet,
    Written(u64),
    Column(u64, Selection),
    Slice(u64, Selection),
    RowMap { stride: u64 },
    Page { start: usize, count: usize, selection: Selection },
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Correct,
    TimedOut,
}

impl Caller {
    pub fn new(plan: Arc<ThriftPlan>) -> Self {
        let random = fastrand::Rng::new();
        let cycle_keyspace = format!("ilion_stress_{:08x}", fastrand::u32(..));
        Self {
            plan,
            random,
            cycle_keyspace,
            sequence: 0,
            method: "",
            expected: Expected::Void,
            rows: Vec::new(),
            written: None,
        }
    }

    /// Puts call number `step` of the next round in `out`.
    pub fn ask(&mut self, out: &mut Writer, step: usize) {
        let Self { plan, random, sequence, method, rows, cycle_keyspace, .. } = self;
        let ThriftPlan { workload, table, ring, next_new_row } = &**plan;
        *sequence = sequence.wrapping_add(1);
        let row = if workload.skewed { skewed_row(random, table.rows) } else { random.u64(..table.rows) };
        let mut write = |first_row, row_count, overwrite_timestamp: Option<i64>| {
            let get_timestamp = |row| overwrite_timestamp.unwrap_or_else(|| table::timestamp(row));
            let new_rows = first_row..first_row + row_count;
            let call = request::batch_mutate(table, new_rows, 0..table.family.columns, get_timestamp);
            *method = call.encode_frame(out, *sequence);
            Expected::Written(first_row + row_count - 1)
        };
        let operation = match workload.operation {
            Operation::Mixed if random.bool() => Operation::Read(Columns::All),
            other => other,
        };
        self.expected = match operation {
            Operation::Get => {
                let column = Selection::random(table, Columns::Named(1), random);
                *method = request::get(table, row, column).encode_frame(out, *sequence);
                Expected::Column(row, column)
            }
            Operation::Read(columns) => {
                let selection = Selection::random(table, columns, random);
                *method = request::get_slice(table, row, selection).encode_frame(out, *sequence);
                Expected::Slice(row, selection)
            }
            Operation::Multiget(count) => {
                // One row from each equal part of the table: they are distinct, and quick to look up.
                let count = count.min(table.rows);
                let stride = table.rows / count;
                rows.clear();
                rows.extend((0..count).map(|part| part * stride + random.u64(..stride)));
                *method = request::multiget_slice(table, rows).encode_frame(out, *sequence);
                Expected::RowMap { stride }
            }
            Operation::Page(count, columns) => {
                let count = count.min(ring.len());
                let start = random.usize(..=ring.len() - count);
                let selection = Selection::random(table, columns, random);
                let first = Some(ring[start]);
                *method = request::get_range_slices(table, first, count, selection).encode_frame(out, *sequence);
                Expected::Page { start, count, selection }
            }
            Operation::Add => {
                *method = request::add(table, row).encode_frame(out, *sequence);
                Expected::Void
            }
            Operation::Append => write(next_new_row.fetch_add(1, Ordering::Relaxed), 1, None),
            Operation::AppendRows(count) => write(next_new_row.fetch_add(count, Ordering::Relaxed), count, None),
            Operation::Overwrite | Operation::Mixed => write(row, 1, Some(table::now_micros().cast_signed())),
            Operation::Count(count) => {
                let selection = Selection::random(table, Columns::Slice(count), random);
                *method = request::get_count(table, row, selection).encode_frame(out, *sequence);
                Expected::Count(count)
            }
            Operation::Indexed => {
                rows.clear();
                rows.extend(table.rows_indexed_with(row));
                // One more than there are, to give a stray row room to show.
                *method = request::get_indexed_slices(table, row, rows.len() + 1).encode_frame(out, *sequence);
                Expected::RowSet
            }
            Operation::Cycle => {
                *method = cycle::ask(out, *sequence, table, cycle_keyspace, step);
                Expected::Anything
            }
            Operation::Cql(_) => unreachable!("the native protocol has its own caller"),
        };
    }

    /// Checks the reply to the last call. Any exception but a timeout is an error.
    pub fn check(&mut self, message: &[u8]) -> Result<Answer> {
        let reply = &mut match open_reply(message, self.method, self.sequence) {
            Err(CallError::TimedOut) => return Ok(Answer::TimedOut),
            other => other.context(self.method)?,
        };
        let ThriftPlan { table, ring, .. } = &*self.plan;
        let checked = match self.expected {
            Expected::Void => Ok(()),
            Expected::Anything => return Ok(Answer::Correct),
            Expected::Count(count) => reply::number("count", reply, count as i64),
            Expected::RowSet => reply::row_set(reply, table, &mut self.rows),
            Expected::Written(row) => {
                self.written = Some(row);
                Ok(())
            }
            Expected::Column(row, column) => reply::columns(reply, table, row, column),
            Expected::Slice(row, selection) => reply::slice(reply, table, row, selection),
            Expected::RowMap { stride } => reply::row_map(reply, table, &mut self.rows, stride),
            Expected::Page { start, count, selection } => reply::page(reply, table, &ring[start..][..count], selection),
        };
        checked.and_then(|()| reply::end(reply)).with_context(|| format!("wrong reply to {}", self.method))?;
        Ok(Answer::Correct)
    }
}

/// Zipf's law, near enough: a logarithm that is uniform gives a density of one over the number.
fn skewed_row(random: &mut fastrand::Rng, rows: u64) -> u64 {
    (((rows + 1) as f64).powf(random.f64()) as u64).min(rows) - 1
}
