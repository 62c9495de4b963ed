//! Workloads that cover the rest of the API and other shapes of data, so that tuning does not stop at ten.

use super::family::{ColumnFamilySpec, Names, Values};
use super::workload::Columns::{All, Named, Reversed, Slice};
use super::workload::Operation::{Append, Count, Cycle, Get, Indexed, Mixed, Overwrite, Read};
use super::workload::{Group, Workload};

const YEAR_SECONDS: i32 = 365 * 24 * 3600;

const ROWS: ColumnFamilySpec = ColumnFamilySpec::new("Rows", 100_000, 5);
const SERIES: ColumnFamilySpec = ColumnFamilySpec { names: Names::Long, ..ColumnFamilySpec::new("Series", 10, 20_000) };
const COMPOSITE: ColumnFamilySpec = ColumnFamilySpec { name: "Composite", names: Names::Composite, ..SERIES };
const TIMELINE: ColumnFamilySpec = ColumnFamilySpec { name: "Timeline", names: Names::TimeUuid, ..SERIES };
const RARE: ColumnFamilySpec = ColumnFamilySpec {
    values: Values::Indexed { rows_per_value: 10 },
    ..ColumnFamilySpec::new("IndexRare", 30_000, 5)
};
const COMMON: ColumnFamilySpec =
    ColumnFamilySpec { name: "IndexCommon", values: Values::Indexed { rows_per_value: 1000 }, ..RARE };
const BLOBS: ColumnFamilySpec = ColumnFamilySpec { values: Values::Mebibyte, ..ColumnFamilySpec::new("Blobs", 64, 1) };
const MANY: ColumnFamilySpec =
    ColumnFamilySpec { copies: 500, rewritten: true, ..ColumnFamilySpec::new("Many", 50_000, 5) };
const EXPIRING: ColumnFamilySpec = ColumnFamilySpec { name: "Expiring", ttl_seconds: Some(YEAR_SECONDS), ..ROWS };
const QUEUE: ColumnFamilySpec =
    ColumnFamilySpec { names: Names::Long, deleted: 100_000, ..ColumnFamilySpec::new("Queue", 2, 100_100) };
const MIXED: ColumnFamilySpec = ColumnFamilySpec { name: "Mixed", rewritten: true, ..ROWS };
const HOT: ColumnFamilySpec = ColumnFamilySpec { rows: 1000, ..MIXED.empty_copy("Hot") };
const NEW_ROWS: ColumnFamilySpec = ROWS.empty_copy("NewRows");
const NEW_BLOBS: ColumnFamilySpec = ColumnFamilySpec { rewritten: true, ..BLOBS.empty_copy("NewBlobs") };

pub const GROUP: Group = Group {
    name: "extended",
    keyspace: "ilion_stress_extended",
    workloads: &[
        Workload::new("reversed-small", &SERIES, Read(Reversed(10)), 8),
        Workload::new("reversed-large", &SERIES, Read(Reversed(1000)), 8),
        Workload::new("named-small", &SERIES, Read(Named(3)), 8),
        Workload::new("named-large", &SERIES, Read(Named(100)), 8),
        Workload::new("composite-small", &COMPOSITE, Read(Slice(10)), 8),
        Workload::new("composite-large", &COMPOSITE, Read(Slice(1000)), 8),
        Workload::new("timeuuid-small", &TIMELINE, Read(Slice(10)), 8),
        Workload::new("timeuuid-large", &TIMELINE, Read(Slice(1000)), 8),
        Workload::new("count-small", &SERIES, Count(10), 8),
        Workload::new("count-large", &SERIES, Count(10_000), 8),
        Workload::new("index-small", &RARE, Indexed, 8),
        Workload::new("index-large", &COMMON, Indexed, 4),
        Workload::new("blob-read", &BLOBS, Get, 4),
        Workload::new("read-1-connection", &ROWS, Read(All), 1),
        Workload::new("read-1000-connections", &ROWS, Read(All), 1000),
        Workload::new("families-read", &MANY, Read(All), 16),
        Workload { skewed: true, ..Workload::new("skewed-read", &ROWS, Read(All), 16) },
        Workload::new("ttl-read", &EXPIRING, Read(All), 16),
        Workload::new("tombstone-slice", &QUEUE, Read(All), 4),
        // Writes come last, so that the compactions that they start do not slow the reads.
        Workload::new("test-cycle", &ColumnFamilySpec { copies: 10, ..ROWS.empty_copy("Test") }, Cycle, 1),
        Workload::new("mixed", &MIXED, Mixed, 16),
        Workload::new("overwrite", &HOT, Overwrite, 16),
        Workload::new("write-1-connection", &NEW_ROWS, Append, 1),
        Workload::new("write-1000-connections", &NEW_ROWS, Append, 1000),
        Workload::new(
            "composite-write",
            &ColumnFamilySpec { columns: 100, ..COMPOSITE.empty_copy("NewComposite") },
            Append,
            8,
        ),
        Workload::new(
            "timeuuid-write",
            &ColumnFamilySpec { columns: 100, ..TIMELINE.empty_copy("NewTimeline") },
            Append,
            8,
        ),
        Workload::new("index-write", &RARE.empty_copy("NewIndexed"), Append, 16),
        Workload::new("ttl-write", &EXPIRING.empty_copy("NewExpiring"), Append, 16),
        Workload::new("families-write", &MANY, Overwrite, 16),
        Workload::new("blob-write", &NEW_BLOBS, Overwrite, 4),
    ],
};
