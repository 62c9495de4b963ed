//! Reports on column families.

use std::fmt::Display;

use anyhow::{bail, ensure};

use super::OutputLines;
use super::server::{OTHER_RELEASE, Server};
use crate::db::activity::{Activity, BOUNDS, Distribution};
use crate::db::admin::{Command, Report, Scope};
use crate::db::status::{ColumnFamilyStatus, Status};
use crate::store::TableStats;

/// `names` are keyspaces, or families as `KEYSPACE.FAMILY`.
pub fn statistics(status: &Status, names: &[String], all_but_those: bool) -> anyhow::Result<OutputLines> {
    for name in names {
        let is_family = status.families().any(|(keyspace, family, _)| *name == format!("{keyspace}.{family}"));
        ensure!(is_family || status.keyspaces.contains_key(name), "there is no keyspace or column family {name}");
    }
    let mut lines = OutputLines::new();
    for (keyspace, families) in &status.keyspaces {
        let is_shown = |family: &str| {
            names.is_empty()
                || all_but_those != (names.contains(keyspace) || names.contains(&format!("{keyspace}.{family}")))
        };
        let shown: Vec<_> = families.iter().filter(|(name, _)| is_shown(name)).collect();
        if shown.is_empty() {
            continue;
        }
        let total = |get_distribution: fn(&ColumnFamilyStatus) -> &Distribution| {
            shown.iter().fold((0, 0), |(count, sum), (_, family)| {
                (count + get_distribution(family).count(), sum + get_distribution(family).sum)
            })
        };
        let (reads, writes) = (total(|family| &family.activity.reads), total(|family| &family.activity.writes));
        lines.extend([
            format!("Keyspace: {keyspace}"),
            format!("\tRead Count: {}", reads.0),
            format!("\tRead Latency: {:?} ms.", mean_millis(reads)),
            format!("\tWrite Count: {}", writes.0),
            format!("\tWrite Latency: {:?} ms.", mean_millis(writes)),
            "\tPending Tasks: 0".into(),
        ]);
        for (name, family) in shown {
            for (index, table_stats) in &family.indexes {
                lines.extend(section(
                    "Column Family (index)",
                    &format!("{name}.{index}"),
                    table_stats,
                    &Activity::default(),
                ));
            }
            lines.extend(section("Column Family", name, &family.data, &family.activity));
        }
        lines.push("----------------".into());
    }
    Ok(lines)
}

/// Not a number, as in the stock tool, if nothing was counted.
fn mean_millis((count, micros): (u64, u64)) -> f64 {
    micros as f64 / count as f64 / 1000.0
}

fn section(heading: &str, name: &str, table_stats: &TableStats, activity: &Activity<Distribution>) -> OutputLines {
    let latency = |micros: &Distribution| format!("{:.3} ms.", mean_millis((micros.count(), micros.sum)));
    let fields: [(&str, &dyn Display); _] = [
        (heading, &name),
        ("SSTable count", &table_stats.sstables),
        ("Space used (live)", &table_stats.sstable_bytes),
        ("Space used (total)", &table_stats.sstable_bytes),
        ("SSTable Compression Ratio", &"0.0"),
        ("Number of Keys (estimate)", &table_stats.rows),
        ("Memtable Columns Count", &table_stats.memtable_entries),
        ("Memtable Data Size", &table_stats.memtable_bytes),
        ("Memtable Switch Count", &table_stats.flushes),
        ("Read Count", &activity.reads.count()),
        ("Read Latency", &latency(&activity.reads)),
        ("Write Count", &activity.writes.count()),
        ("Write Latency", &latency(&activity.writes)),
        // ilion keeps none of the rest.
        ("Pending Tasks", &0),
        ("Bloom Filter False Positives", &0),
        ("Bloom Filter False Ratio", &"0.00000"),
        ("Bloom Filter Space Used", &0),
        ("Compacted row minimum size", &0),
        ("Compacted row maximum size", &0),
        ("Compacted row mean size", &0),
        ("Average live cells per slice (last five minutes)", &"0.0"),
        ("Average tombstones per slice (last five minutes)", &"0.0"),
    ];
    fields.iter().map(|(label, value)| format!("\t\t{label}: {value}")).chain([String::new()]).collect()
}

pub fn histograms(server: &mut Server, keyspace: String, family: String) -> anyhow::Result<OutputLines> {
    let command = Command::RowSizes { keyspace: keyspace.clone(), family: family.clone() };
    let Report::RowSizes(sizes) = server.administer(&command)? else { bail!(OTHER_RELEASE) };
    let status = server.status(Scope::default())?;
    let Some(ColumnFamilyStatus { activity, .. }) = status.keyspaces.get(&keyspace).and_then(|all| all.get(&family))
    else {
        bail!("{keyspace}.{family} has just been dropped")
    };
    let columns = [&activity.sstables_per_read, &activity.writes, &activity.reads, &sizes.bytes, &sizes.columns];
    let row = |index: usize, offset: &dyn Display| {
        let [tables, writes, reads, bytes, columns] = columns.map(|column| column.bucket(index));
        format!("{offset:<10}{tables:10}{writes:18}{reads:18}{bytes:18}{columns:18}")
    };
    let mut lines = vec![
        format!("{keyspace}/{family} histograms"),
        "Offset      SSTables     Write Latency      Read Latency          Row Size      Column Count".into(),
    ];
    lines.extend(BOUNDS.iter().enumerate().map(|(index, bound)| row(index, bound)));
    if columns.iter().any(|column| column.bucket(BOUNDS.len()) > 0) {
        lines.push(row(BOUNDS.len(), &"more"));
    }
    Ok(lines)
}

pub fn compactions(status: &Status) -> OutputLines {
    let row = |[kind, keyspace, family, done, total, unit, share]: [&dyn Display; 7]| {
        format!("{kind:>25}{keyspace:>16}{family:>16}{done:>16}{total:>16}{unit:>10}{share:>10}")
    };
    let mut running = OutputLines::new();
    for (keyspace, name, family) in status.families() {
        let (done, total) = (
            family.total(|table_stats| table_stats.rows_merged),
            family.total(|table_stats| table_stats.rows_to_merge),
        );
        if total > 0 {
            let share = format!("{:.2}%", 100.0 * done as f64 / total as f64);
            running.push(row([&"Compaction", &keyspace, &name, &done, &total, &"keys", &share]));
        }
    }
    let pending: u64 = status.families().map(|(_, _, family)| family.total(TableStats::pending_compactions)).sum();
    let mut lines = vec![format!("pending tasks: {pending}")];
    if !running.is_empty() {
        lines.push(row([
            &"compaction type",
            &"keyspace",
            &"column family",
            &"completed",
            &"total",
            &"unit",
            &"progress",
        ]));
    }
    lines.append(&mut running);
    lines.push("Active compaction remaining time :        n/a".into());
    lines
}
