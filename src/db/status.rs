//! The state of the server at one moment, for nodetool and for Prometheus.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::activity::{Activity, CallStats, Distribution, Histogram};
use super::{ColumnFamily, Consistency, Db, Result};
use crate::model::ordered::ByteRange;
use crate::store::{LocalAdmin, ReadOptions, RowCursor, Store, StoreStats, TableHandle, TableStats};

/// The Cassandra release that ilion stands in for, then its own, in a form that old tools parse.
pub const RELEASE_VERSION: &str = concat!("1.2.19-ilion.", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub release_version: String,
    pub cluster_name: String,
    pub datacenter: String,
    pub rack: String,
    pub host_id: String,
    pub token: String,
    pub schema_version: String,
    pub serves_thrift: bool,
    pub serves_native_protocol: bool,
    /// Since 1970.
    pub start_second: i64,
    pub uptime_seconds: i64,
    pub resident_bytes: u64,
    pub machine_memory_bytes: u64,
    pub store: StoreStats,
    pub calls: Vec<CallStats>,
    pub keyspaces: BTreeMap<String, BTreeMap<String, ColumnFamilyStatus>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ColumnFamilyStatus {
    pub activity: Activity<Distribution>,
    pub data: TableStats,
    /// By the index's name.
    pub indexes: BTreeMap<String, TableStats>,
}

/// Of the rows that have live cells.
#[derive(Debug, Serialize, Deserialize)]
pub struct RowSizes {
    /// Of names and values.
    pub bytes: Distribution,
    pub columns: Distribution,
}

impl Status {
    /// Each with its keyspace and its name.
    pub fn families(&self) -> impl Iterator<Item = (&str, &str, &ColumnFamilyStatus)> {
        let keyspaces = self.keyspaces.iter();
        keyspaces.flat_map(|(keyspace, families)| families.iter().map(|(name, family)| (&**keyspace, &**name, family)))
    }

    /// What the table files take.
    pub fn load_bytes(&self) -> u64 {
        self.families().map(|(_, _, family)| family.total(|table_stats| table_stats.sstable_bytes)).sum()
    }
}

impl ColumnFamilyStatus {
    /// Over its data and its indexes.
    pub fn total(&self, statistic: impl Fn(&TableStats) -> u64) -> u64 {
        self.indexes.values().chain([&self.data]).map(statistic).sum()
    }
}

impl Db {
    /// It may wait for the disk.
    pub fn status(&self) -> Status {
        let catalog = self.catalog.load_full();
        let keyspaces = catalog.keyspaces.iter().map(|(name, keyspace)| {
            let families = keyspace.families.iter().map(|(name, family)| (name.clone(), self.family_status(family)));
            (name.clone(), families.collect())
        });
        let get_default_stats =
            || StoreStats { takes_writes: self.store.check_writable().is_ok(), ..Default::default() };
        let (resident_bytes, machine_memory_bytes) = read_memory_sizes().unwrap_or_default();
        Status {
            release_version: RELEASE_VERSION.into(),
            cluster_name: self.node.cluster_name.clone(),
            datacenter: self.node.datacenter.clone(),
            rack: self.node.rack.clone(),
            host_id: catalog.host_id.to_string(),
            token: self.token(),
            schema_version: catalog.version.to_string(),
            serves_thrift: self.node.serves_thrift,
            serves_native_protocol: self.node.serves_native_protocol,
            start_second: self.start_second,
            uptime_seconds: self.clock.second() - self.start_second,
            resident_bytes,
            machine_memory_bytes,
            store: self.store.get_local_admin().map_or_else(get_default_stats, LocalAdmin::get_stats),
            calls: self.calls.read(),
            keyspaces: keyspaces.collect(),
        }
    }

    /// All zeros if the store has no local files.
    pub(super) fn get_table_stats(&self, table: &TableHandle) -> TableStats {
        self.store.get_local_admin().map(|admin| admin.get_table_stats(table)).unwrap_or_default()
    }

    fn family_status(&self, family: &ColumnFamily) -> ColumnFamilyStatus {
        let indexes = family.def.get_indexed_columns().filter_map(|column| {
            let stored_name = family.def.stored_name(&column.name)?;
            let index = family.indexes.iter().find(|index| index.column == stored_name)?;
            Some((column.index_name.clone()?, self.get_table_stats(&index.table)))
        });
        ColumnFamilyStatus {
            activity: family.activity.read(),
            data: self.get_table_stats(&family.table),
            indexes: indexes.collect(),
        }
    }

    /// Tables do not record this, so it reads every row.
    pub(super) async fn row_sizes(&self, family: &ColumnFamily) -> Result<RowSizes> {
        self.get_local_admin()?;
        let (sizes, widths) = (Histogram::default(), Histogram::default());
        let (snapshot, now) = (self.store.pin_table(&family.table), self.client_second(self.clock.micros()));
        let mut cursor = self.store.open_cursor(&snapshot, ReadOptions { now, level: Consistency::One });
        cursor.start_scan(&[])?;
        while cursor.next_row().await? {
            let (mut bytes, mut columns) = (0, 0);
            cursor
                .slice(&ByteRange::all(), false, |name, cell| {
                    bytes += (name.len() + cell.value.map_or(0, <[u8]>::len)) as u64;
                    columns += 1;
                    true
                })
                .await?;
            if columns > 0 {
                sizes.record(bytes);
                widths.record(columns);
            }
        }
        Ok(RowSizes { bytes: sizes.read(), columns: widths.read() })
    }
}

/// Returns the resident bytes of this process and the total bytes of the machine.
fn read_memory_sizes() -> Option<(u64, u64)> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
    Some((system.process(pid)?.memory(), system.total_memory()))
}
