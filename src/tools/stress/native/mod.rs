//! The workloads of CQL's native protocol, on ordinary CQL 3 tables.

mod caller;
mod data;
mod streams;

use std::sync::Arc;

use anyhow::{Context, Result};

use self::caller::NativePlan;
pub use self::data::{drop_keyspace, load};
use super::Run;
use super::driver::{Replies, drive};
use super::family::ColumnFamilySpec;
use super::measure::{DATA_HINT, floor_rate};
use super::standard::ROWS;
use super::table::DataSet;
use super::window::Window;
use super::workload::Operation::Cql;
use super::workload::{Group, Workload};

/// What drivers ask for by default.
const PAGE_ROWS: usize = 5000;
const NEW_ROWS: ColumnFamilySpec = ROWS.empty_copy("NewRows");

pub const GROUP: Group = Group {
    name: "native",
    keyspace: "ilion_stress_native",
    workloads: &[
        Workload::new("cql-read", &ROWS, Cql(Query::Read), 16),
        Workload { streams: 64, ..Workload::new("cql-read-streams", &ROWS, Cql(Query::Read), 2) },
        Workload::new("cql-scan", &ROWS, Cql(Query::Scan), 1),
        Workload::new("cql-count", &ColumnFamilySpec::new("Counted", 100_000, 5), Cql(Query::Count), 1),
        Workload::new("cql-write", &NEW_ROWS, Cql(Query::Insert), 16),
        Workload { streams: 64, ..Workload::new("cql-write-streams", &NEW_ROWS, Cql(Query::Insert), 2) },
    ],
};

/// Each is a prepared statement.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Query {
    /// One whole row, by its key.
    Read,
    /// A new row.
    Insert,
    /// The next page of the whole table, which starts again at its end.
    Scan,
    /// `count(*)` of the whole table.
    Count,
}

/// Gives the timed window, and the floor's rate if that is asked for.
pub fn time(workload: &'static Workload, query: Query, connections: usize, run: &Run) -> Result<(Window, Option<f64>)> {
    let client = &mut run.target.connect_native()?;
    let table = DataSet::new(workload.family, run.target.scale);
    if table.family.loaded {
        data::read_back(client, &table, table.rows - 1).context(DATA_HINT)?;
    }
    let plan = Arc::new(NativePlan::prepare(client, table, query, workload.streams).context(DATA_HINT)?);
    let sockets = (0..connections).map(|_| Ok(run.target.connect_native()?.into_stream())).collect::<Result<_>>()?;
    let (window, totals) = drive(&plan, sockets, Replies::Checked, &run.timing, run.server_pid)?;
    for row in totals.iter().filter_map(|connection| connection.last_written) {
        data::read_back(client, &plan.table, row).context("reading back a written row")?;
    }
    let floor = run.floor.then(|| floor_rate(&plan, workload, connections, &window, &run.timing)).transpose()?;
    Ok((window, floor))
}
