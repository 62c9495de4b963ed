//! A write of many rows in each call, as loaders send. A gateway makes many requests of it.

use super::standard::ROWS;
use super::workload::Operation::AppendRows;
use super::workload::{Group, Workload};

pub const GROUP: Group = Group {
    name: "bulk",
    keyspace: "ilion_stress_bulk",
    workloads: &[Workload::new("batch-write", &ROWS.empty_copy("BatchRows"), AppendRows(100), 4)],
};
