//! The ten workloads that the speed targets are set on, and their data.

use super::family::{ColumnFamilySpec, Names, Values};
use super::workload::Columns::{All, Named, Slice};
use super::workload::Operation::{Add, Append, Get, Multiget, Page, Read};
use super::workload::{Group, Workload};

pub const SCORES: ColumnFamilySpec = ColumnFamilySpec {
    super_column: Some(b"Map"),
    names: Names::Scores,
    values: Values::Scores,
    ..ColumnFamilySpec::new("Scores", 1000, 2000)
};
pub const ROWS: ColumnFamilySpec = ColumnFamilySpec::new("Rows", 500_000, 5);
// The values repeat because that comes nearer to the 152 MB of Cassandra 1.2 that the disk target was set on. The
// whole set takes 137 MB there, and random hex in this family would bring it to about 170.
const WIDE: ColumnFamilySpec =
    ColumnFamilySpec { names: Names::Long, values: Values::RepeatedHex, ..ColumnFamilySpec::new("Wide", 10, 100_000) };
const COUNTERS: ColumnFamilySpec =
    ColumnFamilySpec { values: Values::Counter, loaded: false, ..ColumnFamilySpec::new("Counters", 10_000, 1) };

pub const GROUP: Group = Group {
    name: "standard",
    keyspace: "ilion_stress",
    workloads: &[
        Workload::new("super-get", &SCORES, Get, 8),
        Workload::new("super-slice", &SCORES, Read(Slice(1000)), 8),
        Workload::new("super-scan", &SCORES, Page(1000, Named(1)), 1),
        Workload::new("row-read", &ROWS, Read(All), 16),
        Workload::new("multiget", &ROWS, Multiget(100), 8),
        Workload::new("range-page", &ROWS, Page(1000, All), 4),
        Workload::new("wide-slice", &WIDE, Read(Slice(100)), 8),
        Workload::new("counter-add", &COUNTERS, Add, 16),
        Workload::new("row-write", &ROWS.empty_copy("NewRows"), Append, 16),
        Workload::new("super-write", &SCORES.empty_copy("NewScores"), Append, 4),
    ],
};
